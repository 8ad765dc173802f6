//! Pods, Services, DNS, logs and exec.

use lab::{Cluster, Machine, text, wait_for};

use crate::standard::Standard;

const SERVE: &str = "mkdir /www && echo hello > /www/index.html && echo serving && exec httpd -f -p 8080 -h /www";

pub fn reach_each_other_and_give_logs(it: &Standard) {
    connect(&it.cluster, &it.general, &it.batch);
    assert_eq!(it.cluster.kubectl("logs server").ok().stdout, "serving\n");
    assert_eq!(it.cluster.kubectl("exec -i server -- cat").stdin("echoed").ok().stdout, "echoed");
}

/// Shows that a pod on one machine reaches a pod on another, by address and by its Service's name.
pub fn connect(cluster: &Cluster, from: &Machine, to: &Machine) {
    assert_ne!(from.id, to.id);
    let server = cluster.start_pod("server", to, SERVE);
    cluster.kubectl("expose pod server --port 80 --target-port 8080").ok();
    cluster.start_pod("client", from, "exec sleep 86400");
    let address = format!("{}:8080", text(&server["status"]["podIP"]));
    for host in [&address, "server.default.svc.cluster.local", "server"] {
        let fetch = format!("exec client -- timeout 5 wget -qO- http://{host}/");
        assert_eq!(wait_for(host, || cluster.kubectl(&fetch).run().success()).text(), "hello");
    }
}
