//! `create`.

use std::fs;

use lab::items;

use crate::{AWS_MANIFEST, KEDGER, NAME, files, sandbox, sandbox_with_manifest};

const NOBODY: u32 = 65534;

#[test]
fn a_dry_run_prints_a_manifest_that_create_takes_and_stores_nothing() {
    let sandbox = sandbox();
    let flags = "a.k8s.local --cloud local --node-count 5 --control-plane-count 3 --kubernetes-version 1.33.4";
    let manifest = sandbox.kedger(&format!("create cluster {flags} --dry-run -o yaml")).ok().stdout;
    assert!(files(&sandbox).is_empty());

    sandbox.kedger("create -f -").stdin(&manifest).ok();
    assert_eq!(sandbox.kedger("get all a.k8s.local -o yaml").ok().stdout, manifest);
    let objects = sandbox.kedger("get all a.k8s.local -o json").ok().json();
    assert_eq!(objects[0]["spec"]["kubernetesVersion"], "1.33.4");
    let sizes: Vec<_> = items(&objects)[1..].iter().map(|group| &group["spec"]["minSize"]).collect();
    assert_eq!(sizes, [1, 1, 1, 5]);
}

#[test]
fn the_default_version_is_the_newest_at_hand() {
    let objects = sandbox().kedger("create cluster a.k8s.local --cloud local --dry-run -o json").ok().json();
    assert_eq!(objects[0]["spec"]["kubernetesVersion"], lab::KUBERNETES);
}

#[test]
fn a_file_is_stored_as_written_in_the_layout_of_kops() {
    let sandbox = sandbox();
    fs::write(sandbox.path("shop.yaml"), AWS_MANIFEST).unwrap();
    let created = sandbox.kedger("create -f shop.yaml --cloud local").ok();
    assert_eq!(
        created.rows(),
        [
            "Created cluster/shop.example.com",
            "Created instancegroup/control-plane-eu-west-1a",
            "Created instancegroup/storefront"
        ]
    );
    let stored = ["config", "instancegroup/control-plane-eu-west-1a", "instancegroup/storefront"]
        .map(|key| fs::read_to_string(sandbox.cluster(NAME).stored(key)).unwrap());
    assert_eq!(stored.join("---\n"), AWS_MANIFEST);
}

#[test]
fn an_existing_cluster_is_not_overwritten() {
    let sandbox = sandbox_with_manifest();
    let changed = AWS_MANIFEST.replace("maxPods: 57", "maxPods: 58");
    sandbox.kedger("create -f - --cloud local").stdin(changed).exits(1).says("already exists").says("kedger replace");
    assert_eq!(sandbox.kedger("get all -o yaml").arg(NAME).ok().stdout, AWS_MANIFEST);
}

#[test]
fn an_unknown_field_is_named_and_nothing_is_stored() {
    let sandbox = sandbox();
    let misspelt = AWS_MANIFEST.replace("nodeLabels:", "nodeLabls:");
    sandbox.kedger("create -f - --cloud local").stdin(misspelt).exits(1).says("nodeLabls").says("nodeLabels");
    assert!(files(&sandbox).is_empty());
}

#[test]
fn a_user_who_is_not_root_is_told_before_anything_is_stored() {
    let sandbox = sandbox();
    // The checkout and the cache may be in a home that only root can enter.
    let expose =
        r#"touch kedger && mkdir assets && chmod 777 . && mount --bind "$1" kedger && mount --bind "$2" assets"#;
    sandbox.program("sh").arg("-c").arg(expose).arg("sh").arg(KEDGER).arg(lab::assets_folder()).ok();
    let before = files(&sandbox);
    let create = sandbox.program(sandbox.path("kedger")).args("create cluster a.k8s.local --cloud local --yes");
    create.env("KEDGER_ASSETS", sandbox.path("assets")).user(NOBODY).exits(1).says("need root");
    assert_eq!(files(&sandbox), before);
}
