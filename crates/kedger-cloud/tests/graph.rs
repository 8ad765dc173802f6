//! The planner and the executor, against a provider that is strict about order.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use kedger_cloud::{
    Action, Applier, CloudError, Ids, Observed, Plan, PlanError, Resource, ResourceKey, Step, StepFailure, execute,
    field_changes,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

fn key(name: impl ToString) -> ResourceKey {
    ResourceKey::new("Thing", &name.to_string())
}

fn thing(name: impl ToString, size: u8, needs: &[usize]) -> Resource {
    Resource::new(key(name), &json!({ "size": size })).unwrap().needing(needs.iter().map(key))
}

fn found(resources: impl IntoIterator<Item = Resource>) -> Vec<Observed> {
    resources.into_iter().map(|resource| Observed { id: format!("id-{}", resource.key.name), resource }).collect()
}

/// Each call takes a second, and fails if it comes out of order.
#[derive(Default)]
struct Cloud {
    things: Mutex<BTreeMap<ResourceKey, Resource>>,
    /// Errors to give first, by name.
    faults: Mutex<BTreeMap<String, Vec<CloudError>>>,
}

#[async_trait]
impl Applier for Cloud {
    async fn apply(&self, step: &Step, ids: &Ids) -> Result<String, CloudError> {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let Resource { key, needs, .. } = &step.resource;
        if let Some(fault) = self.faults.lock().unwrap().get_mut(&key.name).and_then(Vec::pop) {
            return Err(fault);
        }
        let mut things = self.things.lock().unwrap();
        if matches!(step.action, Action::Delete { .. }) {
            assert!(!things.values().any(|other| other.needs.contains(key)), "{key} is in use");
            things.remove(key);
        } else {
            for needed in needs {
                assert!(things.contains_key(needed), "{key} came before {needed}");
                assert_eq!(ids.get(needed)?, format!("id-{}", needed.name));
            }
            things.insert(key.clone(), step.resource.clone());
        }
        Ok(format!("id-{}", key.name))
    }
}

impl Cloud {
    fn observe(&self) -> Vec<Observed> {
        found(self.things.lock().unwrap().values().cloned())
    }

    /// Returns how long it took on the paused clock.
    fn run(&self, plan: &Plan) -> Result<Duration, StepFailure> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        runtime.block_on(async {
            let start = tokio::time::Instant::now();
            execute(plan, self, &|_, _| ()).await.map(|()| start.elapsed())
        })
    }
}

/// Graphs over the same names. As at a real provider, what a thing needs shows in its fields.
fn graph() -> impl Strategy<Value = Vec<Resource>> {
    proptest::collection::vec((0..3u8, proptest::collection::vec(any::<prop::sample::Index>(), 0..3)), 0..24).prop_map(
        |nodes| {
            let node = |(name, (size, picks)): (usize, (u8, Vec<prop::sample::Index>))| {
                let needs: Vec<usize> = picks.iter().filter(|_| name > 0).map(|pick| pick.index(name)).collect();
                Resource { fields: json!({ "size": size, "on": needs }), ..thing(name, size, &needs) }
            };
            nodes.into_iter().enumerate().map(node).rev().collect()
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_graph_becomes_any_other_and_then_nothing(first in graph(), second in graph()) {
        let cloud = Cloud::default();
        for desired in [first, second] {
            cloud.run(&Plan::diff(&desired, &cloud.observe()).unwrap()).unwrap();
            prop_assert_eq!(cloud.observe().len(), desired.len());
            prop_assert_eq!(Plan::diff(&desired, &cloud.observe()).unwrap().steps, []);
        }
        cloud.run(&Plan::teardown(&cloud.observe()).unwrap()).unwrap();
        prop_assert_eq!(cloud.observe(), []);
    }
}

#[test]
fn independent_steps_run_together() {
    let desired = [thing(0, 1, &[]), thing(1, 1, &[0]), thing(2, 1, &[0]), thing(3, 1, &[0])];
    let took = Cloud::default().run(&Plan::diff(&desired, &[]).unwrap()).unwrap();
    assert_eq!(took.as_secs(), 2);
}

#[test]
fn only_transient_errors_are_retried() {
    let plan = Plan::diff(&[thing(0, 1, &[]), thing(1, 1, &[0]), thing(2, 1, &[])], &[]).unwrap();
    let cloud = Cloud::default();
    cloud.faults.lock().unwrap().insert("0".into(), vec![CloudError::transient("busy"); 3]);
    cloud.run(&plan).unwrap();
    assert_eq!(cloud.observe().len(), 3);

    let cloud = Cloud::default();
    cloud.faults.lock().unwrap().insert("0".into(), vec![CloudError::permanent("denied")]);
    assert_eq!(cloud.run(&plan).unwrap_err().to_string(), "cannot create Thing/0: denied");
    assert_eq!(cloud.observe(), found([thing(2, 1, &[])]), "the call under way finishes, and no other starts");
}

#[test]
fn retries_end() {
    let cloud = Cloud::default();
    cloud.faults.lock().unwrap().insert("0".into(), vec![CloudError::transient("busy"); 1000]);
    assert!(cloud.run(&Plan::diff(&[thing(0, 1, &[])], &[]).unwrap()).unwrap_err().error.transient);
}

#[test]
fn what_holds_data_stays_with_all_that_it_rests_on() {
    let observed = found([thing(0, 1, &[]), thing(1, 1, &[0]), thing(2, 1, &[1]).precious(), thing(3, 1, &[0])]);
    let plan = Plan::diff(&[], &observed).unwrap();
    assert_eq!(plan.withheld, [key(2)]);
    assert_eq!(plan.steps.iter().map(|step| step.resource.key.clone()).collect::<Vec<_>>(), [key(3)]);
    assert_eq!(Plan::teardown(&observed).unwrap().steps.len(), 4);
}

#[test]
fn impossible_graphs_are_refused() {
    let fixed = Plan::diff(&[thing(0, 2, &[]).fixing(&["size"])], &found([thing(0, 1, &[])]));
    assert_eq!(fixed.unwrap_err().to_string(), "Thing/0: size cannot change from 1 to 2 once it exists");
    assert_eq!(Plan::diff(&[thing(0, 1, &[1]), thing(1, 1, &[0])], &[]), Err(PlanError::Cycle(key(0))));
    assert_eq!(Plan::diff(&[thing(0, 1, &[9])], &[]), Err(PlanError::Missing { key: key(0), needed: key(9) }));
    assert_eq!(Plan::diff(&[thing(0, 1, &[]), thing(0, 2, &[])], &[]), Err(PlanError::Duplicate(key(0))));
}

#[test]
fn a_removed_field_is_a_change() {
    let changes = field_changes(&json!({ "tags": { "a": "1", "b": "2" } }), &json!({ "tags": { "b": "3" } }));
    assert_eq!(
        json!(changes),
        json!([{ "field": "tags.a", "from": "1", "to": null }, { "field": "tags.b", "from": "2", "to": "3" }])
    );
}
