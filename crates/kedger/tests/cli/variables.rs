//! How the store and the cluster are chosen.

use crate::sandbox;

#[test]
fn a_flag_beats_kedgers_variable_which_beats_that_of_kops() {
    let sandbox = sandbox();
    let store = |name: &str| format!("file://{}", sandbox.path(name).display());
    // Each store has one cluster, so a look-up succeeds only if name and store come from one source.
    for source in ["flag", "kedger", "kops"] {
        sandbox.kedger(&format!("create cluster {source}.k8s.local --cloud local --state")).arg(store(source)).ok();
    }
    let chosen = |flags: &str, kedger_name: &str, kedger_store: &str| {
        let get = sandbox.kedger("get cluster -o json").args(flags);
        let get = get.env("KEDGER_CLUSTER_NAME", kedger_name).env("KEDGER_STATE_STORE", kedger_store);
        let get = get.env("KOPS_CLUSTER_NAME", "kops.k8s.local").env("KOPS_STATE_STORE", store("kops"));
        lab::text(&get.ok().json()["metadata"]["name"])
    };
    let flags = format!("--name flag.k8s.local --state '{}'", store("flag"));
    assert_eq!(chosen(&flags, "kedger.k8s.local", &store("kedger")), "flag.k8s.local");
    assert_eq!(chosen("", "kedger.k8s.local", &store("kedger")), "kedger.k8s.local");
    assert_eq!(chosen("", "", ""), "kops.k8s.local");
}

#[test]
fn the_default_store_is_in_the_users_state_directory() {
    let sandbox = sandbox();
    let create = || sandbox.kedger("create cluster a.k8s.local --cloud local").without("KEDGER_STATE_STORE");
    create().ok();
    assert!(sandbox.path("home/.local/state/kedger/a.k8s.local/config").exists());
    create().env("XDG_STATE_HOME", sandbox.path("xdg")).ok();
    assert!(sandbox.path("xdg/kedger/a.k8s.local/config").exists());
}

#[test]
fn delete_never_guesses_the_cluster() {
    let sandbox = crate::sandbox_with_manifest();
    std::fs::write(sandbox.kubeconfig(), format!("current-context: {}\n", crate::NAME)).unwrap();
    sandbox.kedger("get ig").ok().says("Using cluster from kubectl context");
    sandbox.kedger("delete cluster --yes").exits(1).says("no cluster is named");
    assert_eq!(sandbox.stored_clusters(), [crate::NAME]);
}
