//! `fileAssets` and `hooks`.

use lab::wait_for;

use crate::standard::Standard;

/// Releases the kubelet, so it comes before the cluster can be healthy.
pub fn the_kubelet_waits_for_a_hook(it: &Standard) {
    let batch = &it.batch;
    // kube-proxy is let go together with the kubelet, and no hook holds it.
    wait_for("kube-proxy to run", || batch.sh("systemctl is-active kube-proxy").run().success());
    assert_eq!(batch.unit_property("hold-kubelet", "ActiveState"), "activating");
    assert_eq!(batch.unit_property("kubelet", "ActiveState"), "inactive");
    batch.sh("touch /run/release-kubelet").ok();
}

pub fn files_arrive_as_written(it: &Standard) {
    for machine in it.machines() {
        assert_eq!(machine.sh("cat /etc/example/greeting").ok().stdout, r#"it's "$HOME", `id` and 100%n"#);
        assert_eq!(machine.sh("stat -c %a /etc/example/greeting").ok().text(), "640");
    }
    assert_eq!(it.general.sh("cat /etc/example/workers-only").ok().stdout, "for workers");
    it.control_plane.sh("test ! -e /etc/example/workers-only").ok();
}
