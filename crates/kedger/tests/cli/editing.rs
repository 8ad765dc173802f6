//! `edit`, `replace`, `create ig`, `delete ig` and `delete -f`, on a cluster that was never applied.

use lab::{Cluster, Cmd, Sandbox};

use crate::{AWS_MANIFEST, NAME, files, sandbox, sandbox_with_manifest};

/// Runs a command whose editor is a shell script. `$1` is the file.
fn with_editor<'a>(cluster: &Cluster<'a>, arguments: &str, script: &str) -> Cmd<'a> {
    let path = cluster.sandbox.path("the editor.sh");
    std::fs::write(&path, script).unwrap();
    let editor = format!("sh -e '{}'", path.display());
    cluster.kedger(arguments).env("EDITOR", editor).env("TMPDIR", cluster.sandbox.folder())
}

fn stored(cluster: &Cluster) -> String {
    cluster.kedger("get all -o yaml").ok().stdout
}

/// The text that a failed edit left for the user.
fn kept_edit(sandbox: &Sandbox) -> String {
    let is_edit = |path: &std::path::PathBuf| path.to_string_lossy().contains("kedger-edit-");
    std::fs::read_to_string(lab::files_under(sandbox.folder()).into_iter().find(is_edit).expect("a kept edit")).unwrap()
}

#[test]
fn set_and_unset_change_only_what_they_name() {
    let sandbox = sandbox_with_manifest();
    let cluster = sandbox.cluster(NAME);
    cluster.kedger("edit cluster --set spec.kubelet.maxPods=60").ok();
    cluster.kedger("edit ig storefront --set spec.minSize=1,spec.maxSize=2 --unset spec.nodeLabels").ok();
    let expected = AWS_MANIFEST.replace("maxPods: 57", "maxPods: 60").replace(
        "minSize: 40\n  maxSize: 90\n  nodeLabels:\n    example.com/tier: storefront",
        "minSize: 1\n  maxSize: 2",
    );
    assert_eq!(stored(&cluster), expected);

    cluster.kedger("edit ig storefront --set spec.minSize=3").exits(1).says("minSize");
    cluster.kedger("edit cluster --set metadata.name=other.example.com").exits(1).says("cannot become");
    cluster.kedger("edit ig nothing --set spec.minSize=3").exits(1).says("storefront");
    assert_eq!(stored(&cluster), expected);
}

#[test]
fn the_editor_reopens_on_an_error_with_the_edit_in_it() {
    let sandbox = sandbox_with_manifest();
    let cluster = sandbox.cluster(NAME);
    let script = r#"
        if line=$(sed -n 's/^#! error: line \([0-9]*\): spec.kubelet.maxPod is not a known field/\1/p' "$1" | grep .); then
          sed -i "${line}s/maxPod: 61/maxPods: 61/" "$1"
        else
          sed -i 's/maxPods: 57/maxPod: 61/' "$1"
        fi"#;
    with_editor(&cluster, "edit cluster", script).ok().prints("Edited cluster/");
    assert_eq!(stored(&cluster), AWS_MANIFEST.replace("maxPods: 57", "maxPods: 61"));
    with_editor(&cluster, "edit cluster", "true").ok().says("no changes made");
}

#[test]
fn an_edit_that_is_given_up_is_kept() {
    for script in
        ["sed -i 's/maxPods: 57/maxPods: many/' \"$1\"", "sed -i 's/maxPods: 57/maxPods: many/' \"$1\"; exit 3"]
    {
        let sandbox = sandbox_with_manifest();
        let cluster = sandbox.cluster(NAME);
        with_editor(&cluster, "edit cluster", script).exits(1).says("It is kept in");
        assert!(kept_edit(&sandbox).contains("maxPods: many"));
        assert_eq!(stored(&cluster), AWS_MANIFEST);
    }
}

/// A second edit runs to its end while the first is in its editor. Then many run at once.
fn no_edit_is_lost(sandbox: &Sandbox) {
    let cluster = sandbox.cluster(NAME);
    cluster.kedger("create -f -").stdin(AWS_MANIFEST).ok();
    let script = format!(
        "sed -i 's/maxPods: 57/maxPods: 61/' \"$1\"\n'{}' edit cluster {NAME} --set spec.kubelet.maxPods=62",
        crate::KEDGER
    );
    with_editor(&cluster, "edit cluster", &script).exits(1).says("was changed by someone else");
    assert!(kept_edit(sandbox).contains("maxPods: 61"));
    assert_eq!(stored(&cluster), AWS_MANIFEST.replace("maxPods: 57", "maxPods: 62"));

    let racers: Vec<_> = (0..6)
        .map(|n| cluster.kedger(&format!("edit ig storefront --set spec.nodeLabels.racer{n}=ran")).spawn())
        .collect();
    let outputs: Vec<_> = racers.into_iter().map(|racer| racer.finish()).collect();
    let group = stored(&cluster);
    assert!(outputs.iter().any(|output| output.code == Some(0)));
    for (n, output) in outputs.iter().enumerate() {
        assert_eq!(group.contains(&format!("racer{n}: ran")), output.code == Some(0), "{output}");
        assert!(output.code == Some(0) || output.stderr.contains("edit"), "the loser is told who won: {output}");
    }
}

#[test]
fn of_two_concurrent_edits_one_wins_in_a_folder() {
    no_edit_is_lost(&sandbox());
}

#[test]
fn of_two_concurrent_edits_one_wins_in_s3() {
    no_edit_is_lost(&sandbox().with_s3_store());
}

#[test]
fn a_group_is_created_from_its_neighbours_and_deleted() {
    let sandbox = sandbox_with_manifest();
    let cluster = sandbox.cluster(NAME);
    let before = files(&sandbox);
    let spec = cluster.kedger("create ig batch --dry-run -o json").ok().json()["spec"].take();
    assert_eq!(
        (&spec["machineType"], &spec["subnets"]),
        (&"c7i.2xlarge".into(), &vec!["private-a", "private-b"].into())
    );
    let bastion = cluster.kedger("create ig jump --role Bastion --zone eu-west-1b --dry-run -o json").ok().json();
    assert_eq!(bastion["spec"]["subnets"], serde_json::json!(["utility-b"]));
    cluster.kedger("create ig batch --subnet nowhere").exits(1).says("nowhere");
    cluster.kedger("create ig storefront").exits(1).says("already exists");
    assert_eq!(files(&sandbox), before);

    with_editor(&cluster, "create ig batch", "sed -i 's/maxSize: 2/maxSize: 7/' \"$1\"").ok();
    assert_eq!(cluster.kedger("get ig batch -o json").ok().json()["spec"]["maxSize"], 7);
    cluster.kedger("delete ig batch").ok().prints("Must specify --yes");
    cluster.kedger("delete ig batch --yes").ok();
    cluster.kedger("delete ig control-plane-eu-west-1a --yes").exits(1).says("only control-plane group");
    assert_eq!(stored(&cluster), AWS_MANIFEST);
}

#[test]
fn delete_f_deletes_what_a_file_names() {
    let sandbox = sandbox_with_manifest();
    let (rest, group) = AWS_MANIFEST.rsplit_once("---\n").unwrap();
    sandbox.kedger("delete -f -").stdin(AWS_MANIFEST).ok().prints("Will delete cluster/");
    let unknown = group.replace("name: storefront", "name: other");
    sandbox.kedger("delete -f - --yes").stdin(format!("{group}---\n{unknown}")).exits(1).says("\"other\" not found");
    assert_eq!(stored(&sandbox.cluster(NAME)), AWS_MANIFEST);

    sandbox.kedger("delete -f - --yes").stdin(group).ok();
    assert_eq!(stored(&sandbox.cluster(NAME)), rest);
    sandbox.kedger("replace -f -").stdin(group).exits(1).says("--force");
    sandbox.kedger("replace -f - --force").stdin(group).ok();
    sandbox.kedger("delete -f - --yes").stdin(AWS_MANIFEST).ok().prints("Deleted cluster");
    assert_eq!(sandbox.stored_clusters(), [""; 0]);
}

#[test]
fn a_file_for_another_cluster_than_the_named_one_is_refused() {
    let sandbox = sandbox_with_manifest();
    for command in ["delete -f - --yes", "replace -f -", "create -f -"] {
        sandbox
            .cluster("other.example.com")
            .kedger(command)
            .stdin(AWS_MANIFEST)
            .exits(1)
            .says("belongs to the cluster");
    }
    assert_eq!(stored(&sandbox.cluster(NAME)), AWS_MANIFEST);
}

#[test]
fn replace_writes_nothing_unless_every_cluster_is_right() {
    let sandbox = sandbox_with_manifest();
    let second = AWS_MANIFEST.replace(NAME, "zoo.example.com");
    sandbox.kedger("create -f -").stdin(&second).ok();
    let (good, bad) =
        (AWS_MANIFEST.replace("minSize: 40", "minSize: 41"), second.replace("minSize: 40", "minSize: 99"));
    sandbox.kedger("replace -f -").stdin(format!("{good}---\n{bad}")).exits(1).says("Nothing was changed");
    assert_eq!(stored(&sandbox.cluster(NAME)), AWS_MANIFEST);
}

#[test]
fn a_group_that_etcd_names_stays() {
    let sandbox = sandbox();
    let cluster = sandbox.cluster("three.k8s.local");
    cluster.create("--control-plane-count 3").ok();
    cluster.kedger("delete ig control-plane-local-b --yes").exits(1).says("spec.etcdClusters has members");
}

#[test]
fn update_names_an_unknown_field_that_was_let_in() {
    let sandbox = sandbox();
    let cluster = sandbox.cluster(NAME);
    cluster.kedger("create -f - --cloud local --validate=warn").stdin(AWS_MANIFEST.replace("maxPods", "maxpods")).ok();
    cluster.kedger("update cluster").ok().says("spec.kubelet.maxpods is not a known field");
}
