//! Real agents on the lab's instances: what they cost while idle, and a crowd of workers that join at once.

use std::time::{Duration, Instant};

use lab::{Cluster, KUBERNETES, Machine, SERVICES_ADDRESS, Sandbox, items, text};
use serde_json::{Map, Value, json};

use super::{Bench, Figure, traffic};

const REGION: &str = "eu-west-1";
const WINDOW: Duration = Duration::from_secs(10);
/// The cluster that the rates are scaled up to.
const WORKERS: f64 = 4995.0;
const SERVERS: f64 = 5.0;
const CROWD: usize = 500;

pub fn run(bench: &Bench) {
    let sandbox = Sandbox::new(&bench.kedger).with_instances(REGION);
    let cluster = sandbox.cluster("bench.k8s.local");
    cluster.kedger(&format!("create cluster --zones {REGION}a --kubernetes-version {KUBERNETES} --yes")).ok();
    cluster.await_healthy();
    let (server, worker) = (cluster.control_plane().remove(0), cluster.workers().remove(0));
    bench.table.repeat("idle agents", || idle(&sandbox, &server, &worker));
    let (crowd, mut round) = (crowd(&cluster, &server, &worker).to_string(), 0);
    bench.table.repeat(&format!("{CROWD} joins"), || {
        round += 1;
        join(&cluster, &crowd, &format!("joins-{round}"))
    });
}

fn idle(sandbox: &Sandbox, server: &Machine, worker: &Machine) -> Vec<Figure> {
    traffic::take(sandbox.moto());
    let start = Instant::now();
    std::thread::sleep(WINDOW);
    let (spans, seconds) = (traffic::take(sandbox.moto()), start.elapsed().as_secs_f64());
    let rate = |machine: &Machine| spans.iter().filter(|it| it.machine == machine.id).count() as f64 / seconds;
    let scaled = spans.iter().map(|it| (it, if it.machine == server.id { SERVERS } else { WORKERS } / seconds));
    vec![
        Figure::memory("resident on a worker", memory(worker, "VmRSS")),
        Figure::memory("of that, not the binary's pages", memory(worker, "RssAnon")),
        Figure::memory("resident on the control plane", memory(server, "VmRSS")),
        Figure::memory("of that, not the binary's pages", memory(server, "RssAnon")),
        Figure::new("calls of a worker", rate(worker), "/s"),
        Figure::new("calls of a control-plane machine", rate(server), "/s"),
        Figure::new("most of a rate limit used by 5,000", (100.0 * traffic::steady_share(scaled)).ceil(), "%"),
    ]
}

/// One of the kernel's figures for the agent, in KiB.
fn memory(machine: &Machine, figure: &str) -> f64 {
    let pid = machine.unit_property("kedger-agent", "MainPID");
    let status = machine.sh(r#"grep "$1" "/proc/$2/status""#).arg(figure).arg(pid);
    status.ok().stdout.split_whitespace().find_map(|it| it.parse().ok()).expect("there is no size")
}

/// Lists copies of the worker in the account, and gives each the credentials of its role.
fn crowd(cluster: &Cluster, server: &Machine, worker: &Machine) -> Value {
    let moto = cluster.sandbox.moto();
    let copies = moto.control("bench/copies", json!({"originals": [worker.id], "count": CROWD}));
    let session =
        |id| (text(id), moto.control("credentials", json!({"role": format!("nodes.{}", cluster.name), "name": id})));
    json!({
        "id": cluster.record_in_bucket("cluster.json")["id"],
        "authority": cluster.record_in_bucket("shared/trust.json")["caCertificate"],
        "host": format!("api.internal.{}", cluster.name),
        "server": server.address,
        "region": REGION,
        "sts": moto.url().replace("127.0.0.1", SERVICES_ADDRESS),
        "workers": Map::from_iter(items(&copies).iter().map(session)),
    })
}

fn join(cluster: &Cluster, crowd: &str, round: &str) -> Vec<Figure> {
    let (moto, mut outcome) = (cluster.sandbox.moto(), Value::Null);
    traffic::take(moto);
    let slowest = cluster.without_a_failure(round, None, || {
        outcome = serde_json::from_str(&moto.python("bench.joins", &[], crowd)).expect("the outcome is JSON");
    });
    let number = |name: &str| outcome[name].as_f64().expect("the outcome lacks a number");
    vec![
        Figure::new("all have certificates", number("seconds"), " s"),
        Figure::new("requests repeated", number("repeats"), ""),
        Figure::time("slowest write to the API", slowest),
        traffic::fullest_bucket(&traffic::take(moto)),
    ]
}
