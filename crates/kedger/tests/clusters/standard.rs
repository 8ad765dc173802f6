//! The cluster of `fixtures/standard.yaml`. A boot is costly, so many subjects share this one.

use lab::{Cluster, Machine, require, wait_for};

use crate::{agent, commands, join, nodes, security, settings, workloads};

pub struct Standard<'a> {
    pub cluster: Cluster<'a>,
    pub control_plane: Machine<'a>,
    /// A plain worker, but for its hostname.
    pub general: Machine<'a>,
    /// A worker with labels and a taint.
    pub batch: Machine<'a>,
}

impl<'a> Standard<'a> {
    pub fn machines(&self) -> [&Machine<'a>; 3] {
        [&self.control_plane, &self.general, &self.batch]
    }
}

#[test]
fn one_control_plane_machine_and_two_workers() {
    let sandbox = crate::sandbox();
    let cluster = sandbox.cluster("standard.k8s.local");
    cluster.kedger("create -f -").stdin(include_str!("fixtures/standard.yaml")).ok();
    cluster.update().ok();
    let machines = wait_for("three machines", || {
        let machines = cluster.machines();
        require(machines.len() == 3, &machines).map(|()| machines)
    });
    let of = |group| machines.iter().find(|machine| machine.group == group).expect(group).clone();
    let it = Standard { cluster, control_plane: of("control-plane"), general: of("general"), batch: of("batch") };

    settings::the_kubelet_waits_for_a_hook(&it);
    it.cluster.await_healthy();

    nodes::are_ready_and_named_by_instance_id(&it);
    nodes::have_their_labels_and_taints(&it);
    settings::files_arrive_as_written(&it);
    workloads::reach_each_other_and_give_logs(&it);
    join::ignores_the_hostname(&it);
    join::refuses_all_but_a_new_workers_own_request(&it);
    security::anonymous_callers_are_refused(&it);
    security::the_api_server_verifies_kubelets(&it);
    security::a_kubelet_has_power_over_its_own_node_only(&it);
    security::etcd_wants_a_client_certificate(&it);
    security::keys_are_private(&it);
    commands::get_lists_the_machines(&it);
    commands::a_second_update_has_nothing_to_do(&it);
    commands::export_keeps_other_entries(&it);
    agent::restarts_without_disturbing_anything(&it);
    agent::reports_a_stopped_etcd_member(&it);
}
