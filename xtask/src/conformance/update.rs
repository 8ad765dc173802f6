//! `update cluster` makes kOps' resources for each of kOps' own cases, and `delete cluster` takes them away.
//!
//! The deliberate differences are the rules in crates/lab/aws_lab/account/intended.py.

use std::collections::BTreeSet;
use std::path::Path;

use lab::{STAND_IN_KUBERNETES, Sandbox, items, text};
use serde_json::{Value, json};

use super::aws;
use super::files::{cases, text_of};

const REGION: &str = "us-east-1";
/// Stopped cases that alone have much else, so that they also run mended: how, and which fields of the spec that takes out.
const MENDED: [(&str, &str, &[&str]); 2] = [
    ("complex", "without those", &["authentication", "serviceOIDCProvider", "target"]),
    ("private-shared-subnet", "with its zone", &[]),
];
/// The codes of findings that stop a case. Any other that blocks it is a failure.
const STOPPING: [&str; 2] = ["not-supported", "unknown-field"];

pub fn run(kedger: &Path, reference: &Path) {
    let folder = reference.join("kops/update");
    let cases = cases(&folder);
    let mut suite = Suite { sandbox: aws::sandbox(kedger, REGION), needed_rules: BTreeSet::new() };
    // A made-up release, which one case names.
    suite.sandbox.add_stand_in("etcd/3.6.99", "etcd.tar");
    let (mut passed, mut stopped, mut failed) = (0, 0, Vec::new());
    for case in &cases {
        let name = case.file_name().unwrap_or_default().to_string_lossy();
        let manifest = with_version_at_hand(&text_of(&case.join("manifest.yaml")));
        let fields = suite.stopping_fields(&manifest);
        let (title, without) = if fields.is_empty() {
            (name.to_string(), &[][..])
        } else {
            stopped += 1;
            println!("{name} ... stopped by {}", fields.join(", "));
            let Some((_, how, without)) = MENDED.iter().find(|it| it.0 == name) else { continue };
            (format!("{name}, counted as stopped, {how}"), *without)
        };
        let faults = suite.faults(case, &manifest, without).unwrap_or_else(|failure| vec![failure]);
        if !aws::report(&title, &faults) {
            failed.push(name);
        } else if fields.is_empty() {
            passed += 1;
        }
    }

    let rules = suite.sandbox.moto().account_step("rules", &json!({}));
    let mut unneeded = Vec::new();
    println!("These differences from kOps are intended:");
    for (rule, reason) in rules.as_object().expect("the rules have names") {
        println!("    {rule}: {}", text(reason));
        if !suite.needed_rules.contains(rule) {
            unneeded.push(rule);
        }
    }
    println!("{passed} of {} cases pass, and {stopped} need something that is not supported", cases.len());
    assert!(failed.is_empty(), "these cases failed: {}", failed.join(", "));
    assert!(unneeded.is_empty(), "no case needs these rules, so remove them: {unneeded:?}");
}

struct Suite {
    sandbox: Sandbox,
    needed_rules: BTreeSet<String>,
}

impl Suite {
    fn stopping_fields(&self, manifest: &str) -> Vec<String> {
        let report = self.sandbox.kedger("check -o json -f -").stdin(manifest).run().json();
        let stops = |finding: &&Value| {
            ["error", "blocker"].iter().any(|it| finding["severity"] == *it)
                && STOPPING.iter().any(|it| finding["code"] == *it)
        };
        let fields = items(&report["findings"]).iter().filter(stops).map(|finding| text(&finding["field"]));
        BTreeSet::from_iter(fields).into_iter().collect()
    }

    /// All that is wrong with a case, or else the command that kept it from being applied.
    fn faults(&mut self, case: &Path, manifest: &str, without: &[&str]) -> Result<Vec<String>, String> {
        let (sandbox, moto) = (&self.sandbox, self.sandbox.moto());
        moto.reset();
        let resources: Value =
            serde_json::from_str(&text_of(&case.join("resources.json"))).expect("resources are JSON");
        let case = sandbox
            .moto()
            .account_step("prepare-case", &json!({"manifest": manifest, "resources": resources, "without": without}));
        let before = moto.inventory();

        let cluster = sandbox.cluster(&text(&case["name"]));
        aws::enforce_printed_policy(&cluster)?;
        sandbox.kedger("create -f -").stdin(text(&case["manifest"])).run().success()?;
        if let Some(key) = case["ssh_key"].as_str() {
            cluster.kedger("create sshpublickey -i -").stdin(key).run().success()?;
        }
        cluster.kedger("update cluster --yes").run().success()?;

        let (manifest, resources, after) = (&case["manifest"], &case["resources"], moto.inventory());
        let sides = json!({"manifest": manifest, "resources": resources, "before": before, "after": after});
        let comparison = sandbox.moto().account_step("compare", &sides);
        self.needed_rules.extend(items(&comparison["needed_rules"]).iter().map(text));
        let differences = items(&comparison["differences"]).iter().map(text);
        Ok(differences.chain(aws::faults_after_apply(&cluster, &before)).collect())
    }
}

/// Names a release of the same minor version for which the lab has assets.
fn with_version_at_hand(manifest: &str) -> String {
    let line = manifest.lines().find_map(|line| line.trim().strip_prefix("kubernetesVersion: "));
    let theirs = line.expect("a case names its version");
    let minor = |version: &'_ str| version.split('.').nth(1).map(str::to_owned);
    let ours = STAND_IN_KUBERNETES.into_iter().find(|ours| minor(ours) == minor(theirs)).unwrap_or(theirs);
    manifest.replace(&format!("kubernetesVersion: {theirs}"), &format!("kubernetesVersion: {ours}"))
}
