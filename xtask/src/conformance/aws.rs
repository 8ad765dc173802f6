//! What the suites on the `aws` provider share: a cluster's way from `update` to `delete`.

use std::path::Path;

use lab::{Cluster, Sandbox};
use serde_json::Value;

pub fn sandbox(kedger: &Path, region: &str) -> Sandbox {
    Sandbox::offline(kedger).with_aws(region).with_stand_in_assets()
}

/// From now on, commands may do only what `toolbox iam-policy` allows.
pub fn enforce_printed_policy(cluster: &Cluster) -> Result<(), String> {
    cluster.sandbox.moto().enforce_policy(&cluster.kedger("toolbox iam-policy").run().success()?.json());
    Ok(())
}

/// Plans an applied cluster again, and deletes it. Returns all that is wrong, given the account as it was `before`.
pub fn faults_after_apply(cluster: &Cluster, before: &Value) -> Vec<String> {
    let moto = cluster.sandbox.moto();
    let mut faults = Vec::new();
    let second = cluster.kedger("update cluster --deep").run();
    if second.code != Some(0) || !second.stdout.contains("No changes need to be applied") {
        faults.push(format!("there is a second diff: {second}"));
    }
    match cluster.kedger("delete cluster --yes --delete-volumes").run().success() {
        Ok(_) => faults.extend(moto.changes_since(before).iter().map(|it| format!("after delete, {it}"))),
        Err(failure) => faults.push(failure),
    }
    faults.extend(moto.violations());
    faults
}

/// Prints a case's verdict and faults. Returns whether it has passed.
pub fn report(title: &str, faults: &[String]) -> bool {
    println!("{title} ... {}", if faults.is_empty() { "ok" } else { "FAILED" });
    faults.iter().flat_map(|fault| fault.lines()).for_each(|line| println!("    {line}"));
    faults.is_empty()
}
