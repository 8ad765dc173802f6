//! Extra user-data, volumes, and the settings of CoreDNS and etcd.

use kedger_spec::{Cluster, MachineVolume};
use serde_json::json;

use crate::{run, summary};

fn cluster(patch: &str) -> Cluster {
    let resolution = run(patch);
    resolution.cluster.unwrap_or_else(|| panic!("{}", resolution.diagnostics))
}

/// Each case is a value for `{}` in `frame`, and its one diagnostic, with `prefix` left out of the field.
#[track_caller]
fn expect(frame: &str, prefix: &str, cases: &[(&str, &str)]) {
    for (value, expected) in cases {
        let found = run(&frame.replace("{}", value)).diagnostics;
        assert_eq!(summary(&found).join("; ").replace(prefix, ""), *expected, "{value}");
        assert!(found.iter().all(|it| it.place.is_some()), "{value}");
    }
}

fn etcd(settings: &str) -> String {
    format!("cluster: {{etcdClusters: [{{name: main, etcdMembers: [{{name: a, instanceGroup: cp}}], {settings}}}]}}")
}

#[test]
fn faults_in_user_data_are_placed() {
    expect(
        "nodes: {additionalUserData: [{name: a/b, type: text/x-shellscript, content: '#!/bin/sh'}, {}]}",
        "spec.additionalUserData[1].",
        &[
            ("{name: b, type: text/html, content: a}", "error invalid-value type"),
            ("{name: .., type: text/cloud-boothook, content: a}", "error invalid-value name"),
            ("{name: a_b, type: text/x-shellscript, content: '#!'}", "error duplicate-name name"),
            ("{name: nodeup.sh, type: text/x-shellscript, content: '#!'}", "error duplicate-name name"),
            ("{name: b, type: text/x-shellscript}", "error missing-field content"),
            ("{name: b, type: text/x-shellscript, content: ls}", "warning invalid-value content"),
            ("{name: b, type: text/cloud-config, content: 'a: ['}", "warning invalid-value content"),
            ("{name: b, type: text/cloud-config, content: 'swap: 1'}", "note no-local-meaning content"),
            ("{name: b, type: text/cloud-config, content: 'runcmd: [ls]'}", ""),
            ("{name: b, type: text/upstart-job, content: a}", "warning obsolete type"),
        ],
    );
}

#[test]
fn faults_in_volumes_and_mounts_are_placed() {
    expect(
        "nodes: {volumes: [{device: /dev/sdf, size: 1}, {}]}",
        "spec.volumes[1].",
        &[
            ("{device: sdf, size: 1}", "error duplicate-name device"),
            ("{device: /dev/null, size: 1}", "error invalid-value device"),
            ("{device: /dev/sd/../x, size: 1}", "error invalid-value device"),
            ("{device: /dev/sdg}", "error missing-field size"),
            ("{device: /dev/sdg, size: 0}", "error invalid-value size"),
        ],
    );
    expect(
        "nodes: {volumes: [{device: sdf, size: 1}, {device: sdg, size: 1}], \
         volumeMounts: [{device: /dev/sdf, path: /a, filesystem: xfs}, {}]}",
        "spec.volumeMounts[1].",
        &[
            ("{device: /dev/sdg, path: /a/, filesystem: ext4}", "error duplicate-name path"),
            ("{device: /dev/sdf, path: /b, filesystem: ext4}", "error duplicate-name device"),
            ("{device: /dev/sdh, path: /b, filesystem: ext4}", "error invalid-value device"),
            ("{device: /dev/sdg, path: /b/../etc, filesystem: ext4}", "error invalid-value path"),
            ("{device: /dev/sdg, path: /opt, filesystem: ext4}", "error invalid-value path"),
            ("{device: /dev/sdg, path: /, filesystem: ext4}", "error invalid-value path"),
            ("{device: /dev/sdg, path: /b, filesystem: ntfs}", "error invalid-value filesystem"),
            ("{device: /dev/sdg, path: /opt/data, filesystem: ext4}", ""),
        ],
    );
}

#[test]
fn a_rehearsal_leaves_out_the_mount_of_an_instance_store() {
    let resolution = run("{cluster: {cloudProvider: aws, subnets: [{name: a, zone: eu-west-1a, type: Public}]}, \
        cp: {subnets: [a]}, nodes: {subnets: [a], volumes: [{device: xvdd, size: 5}], volumeMounts: [\
        {device: /dev/nvme1n1, path: /scratch, filesystem: ext4}, {device: /dev/xvdd, path: /data, filesystem: ext4}]}}");
    let found = summary(&resolution.diagnostics);
    assert!(found.contains(&"note no-local-meaning spec.volumeMounts[0].device".to_owned()), "{found:?}");
    let settings = &resolution.cluster.unwrap().groups[1].settings;
    assert_eq!(settings.volumes, [MachineVolume { device: "/dev/xvdd".into(), size_gib: 5 }]);
    assert_eq!(settings.mounts.iter().map(|it| &*it.path).collect::<Vec<_>>(), ["/data"]);
}

#[test]
fn faults_in_dns_settings_are_placed() {
    expect(
        "cluster: {kubeDNS: {}}",
        "spec.kubeDNS.",
        &[
            ("{stubDomains: {'a {': [10.0.0.2]}}", "error invalid-value stubDomains.a {"),
            ("{stubDomains: {a: [\"10.0.0.2\\n}\"]}}", "error invalid-value stubDomains.a[0]"),
            ("{stubDomains: {a: []}}", "error missing-field stubDomains.a"),
            ("{stubDomains: {a: [10.0.0.2], A.: [10.0.0.2]}}", "error duplicate-name stubDomains.A."),
            ("{stubDomains: {cluster.local: [10.0.0.2]}}", "error conflict stubDomains.cluster.local"),
            ("{upstreamNameservers: ['{$HOME}']}", "error invalid-value upstreamNameservers[0]"),
            ("{upstreamNameservers: [100.64.0.10]}", "error conflict upstreamNameservers[0]"),
            ("{memoryRequest: 1Gi}", "error conflict memoryRequest"),
            ("{podAnnotations: {'a b': c}}", "error invalid-value podAnnotations.a b"),
            ("{externalCoreFile: '. { health }'}", "warning invalid-value externalCoreFile"),
            ("{externalCoreFile: 'health ready', cacheMaxSize: 9}", "warning conflict cacheMaxSize"),
            ("{tolerations: [{value: a}]}", "error missing-field tolerations[0].key"),
            ("{tolerations: [{key: a, tolerationSeconds: 5}]}", "error conflict tolerations[0].tolerationSeconds"),
            (
                "{affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{namespaces: [a]}]}}}",
                "error missing-field affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].topologyKey",
            ),
        ],
    );
}

#[test]
fn dns_settings_keep_their_types() {
    let dns = cluster(
        "cluster: {kubeDNS: {upstreamNameservers: [10.0.0.2, 'tls://fd00::1', /etc/resolv.conf], \
         tolerations: [{key: a, value: '1', effect: NoExecute, tolerationSeconds: 5}], affinity: {podAntiAffinity: \
         {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: a, namespaceSelector: {}}]}}}}",
    )
    .dns;
    let upstreams: Vec<String> = dns.upstreams.iter().map(ToString::to_string).collect();
    assert_eq!(upstreams, ["10.0.0.2:53", "tls://[fd00::1]:853", "/etc/resolv.conf"]);
    assert_eq!(
        dns.tolerations,
        Some(json!([{"key": "a", "value": "1", "effect": "NoExecute", "tolerationSeconds": 5}]))
    );
    let terms = &dns.affinity.unwrap()["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    assert_eq!(*terms, json!([{"topologyKey": "a", "namespaceSelector": {}}]));
}

#[test]
fn settings_that_would_stop_etcd_are_placed() {
    expect(
        &etcd("{}"),
        "spec.etcdClusters[0].",
        &[
            ("heartbeatInterval: 250ms", "error conflict heartbeatInterval"),
            ("heartbeatInterval: 0s", "error invalid-value heartbeatInterval"),
            ("leaderElectionTimeout: 1m", "error invalid-value leaderElectionTimeout"),
            ("manager: {env: [{name: ETCD_ELECTION_TIMEOUT, value: '400'}]}", "error conflict manager.env[0].value"),
            ("manager: {env: [{name: ETCD_LOG_LEVEL, value: loud}]}", "error invalid-value manager.env[0].value"),
            ("manager: {listenMetricsURLs: ['http://name:8081']}", "error invalid-value manager.listenMetricsURLs[0]"),
            ("manager: {listenMetricsURLs: ['http://0.0.0.0:2381']}", "error conflict manager.listenMetricsURLs[0]"),
            ("manager: {listenMetricsURLs: ['http://localhost:8081']}", ""),
        ],
    );
}

#[test]
fn two_etcd_clusters_share_a_version_and_no_port() {
    let member = "etcdMembers: [{name: a, instanceGroup: cp}], manager: {listenMetricsURLs: ['http://0.0.0.0:8081']}";
    let patch = format!(
        "cluster: {{etcdClusters: [{{name: main, version: 3.5.16, {member}}}, {{name: events, version: 3.5.17, {member}}}]}}"
    );
    let mut found = summary(&run(&patch).diagnostics);
    found.sort();
    let field = "error conflict spec.etcdClusters[1]";
    assert_eq!(found, [format!("{field}.manager.listenMetricsURLs[0]"), format!("{field}.version")]);
}

#[test]
fn spelled_out_defaults_change_nothing() {
    assert_eq!(cluster(&etcd("heartbeatInterval: 100ms, leaderElectionTimeout: 1s")), cluster("{}"));
    assert_eq!(cluster("cluster: {kubeDNS: {cpuRequest: 0.1, memoryLimit: 170Mi, tolerations: []}}"), cluster("{}"));
}
