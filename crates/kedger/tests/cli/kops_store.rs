//! A cluster that kOps manages is never touched, in either store.

use std::fmt::Debug;
use std::fs;

use lab::{BUCKET, Sandbox};

use crate::{AWS_MANIFEST, NAME, files, sandbox};

const EXPORT: &str = "kops get all --name shop.example.com -o yaml";

/// `put` stores a file as kOps would, and `snapshot` changes with every write.
fn check<T: PartialEq + Debug>(sandbox: &Sandbox, put: impl Fn(&str, &str), snapshot: impl Fn() -> T) {
    let objects: Vec<&str> = AWS_MANIFEST.split("---\n").collect();
    for (key, object) in
        ["config", "instancegroup/control-plane-eu-west-1a", "instancegroup/storefront"].iter().zip(&objects)
    {
        put(&format!("{NAME}/{key}"), object);
    }
    let before = snapshot();
    let refuses = |command: &str, input: &str| {
        let output = sandbox.cluster(NAME).kedger(command).env("EDITOR", "true").stdin(input).exits(1);
        output.says("managed by kOps").says(EXPORT);
    };
    for command in [
        "get all",
        "get cluster",
        "get ig",
        "get instances",
        "validate cluster",
        "export kubeconfig --admin",
        "update cluster",
        "update cluster --yes",
        "edit cluster",
        "create cluster --cloud local",
        "delete ig storefront --yes",
        "delete cluster",
        "delete cluster --yes",
    ] {
        refuses(command, "");
    }
    for command in ["create -f -", "replace -f -", "replace --force -f -", "delete --yes -f -"] {
        refuses(command, AWS_MANIFEST);
        refuses(command, objects[2]);
    }
    sandbox.kedger("get clusters").exits(1).says(EXPORT);
    assert_eq!(snapshot(), before);

    sandbox.kedger("create cluster own.k8s.local --cloud local").ok();
    let listed = sandbox.kedger("get clusters").ok();
    assert!(!listed.prints("own.k8s.local").says(NAME).says("kOps").stdout.contains(NAME), "{listed}");
}

#[test]
fn in_a_folder() {
    let sandbox = sandbox();
    let put = |key: &str, content: &str| {
        let path = sandbox.state().join(key);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    };
    // A file that came and went would change its folder's time.
    let changed = || fs::metadata(sandbox.state().join(NAME)).unwrap().modified().unwrap();
    check(&sandbox, put, || (files(&sandbox), changed()));
}

#[test]
fn in_a_bucket() {
    let sandbox = sandbox().with_s3_store();
    let moto = sandbox.moto();
    // An object that came and went would leave versions.
    let versioning = "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>";
    moto.s3(&format!("PUT /{BUCKET}?versioning"), versioning);
    let put = |key: &str, content: &str| drop(moto.s3(&format!("PUT /{BUCKET}/clusters/{key}"), content));
    let versions = || moto.s3(&format!("GET /{BUCKET}?versions"), "").split_once("\r\n\r\n").unwrap().1.to_owned();
    check(&sandbox, put, versions);
}
