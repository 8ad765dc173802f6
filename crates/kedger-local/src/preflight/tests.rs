use super::*;
use crate::provider::fixtures;

fn good_host() -> Facts {
    Facts {
        is_root: true,
        capabilities: CAPABILITIES.into(),
        namespaces: NAMESPACES.map(String::from).into(),
        missing_modules: Vec::new(),
        has_loop_control: true,
        has_bridge_netfilter: true,
        cgroups: Cgroups { is_v2: true, is_writable: true, controllers: CONTROLLERS_V2.map(String::from).into() },
        programs: vec!["ip", "losetup", "tar", "cp"],
        data: "/data".into(),
        data_fault: None,
        free_disk: 3 * DISK_PER_MACHINE,
        free_memory: CONTROL_PLANE_MEMORY + 2 * WORKER_MEMORY,
        inotify_instances: 128,
        inotify_watches: 8192,
    }
}

fn demand(world: &World, uplink: bool) -> Demand {
    Demand::of(&fixtures::blueprint().cluster, world, uplink)
}

#[test]
fn a_host_with_just_enough_passes() {
    assert_eq!(check(&good_host(), &demand(&World::default(), false)), Ok(()));
}

#[test]
fn everything_missing_is_named_at_once_with_its_remedy() {
    let mut facts = good_host();
    facts.capabilities.retain(|name| *name != "SYS_ADMIN");
    facts.cgroups.controllers.retain(|name| name != "memory");
    facts.missing_modules = vec!["vxlan"];
    facts.has_bridge_netfilter = false;
    facts.data_fault = Some("is on an overlay");
    facts.free_disk -= 1;
    facts.free_memory -= 1;
    facts.inotify_instances = 8;
    let message = check(&facts, &demand(&World::default(), true)).unwrap_err().message;
    let expected = [
        "SYS_ADMIN are missing: run kedger",
        "CONFIG_VXLAN",
        "`modprobe br_netfilter`",
        "controllers memory are",
        "package xz-utils",
        "package nftables",
        "/data is on an overlay: set KEDGER_LOCAL_DIR",
        "need 3.0 GiB in /data",
        "need 1.2 GiB of memory",
        "`sysctl fs.inotify.max_user_instances=128`",
    ];
    assert_eq!(message.lines().count(), expected.len() + 1, "{message}");
    for (line, expected) in message.lines().skip(1).zip(expected) {
        assert!(line.contains(expected), "{line}");
    }
}

#[test]
fn a_plain_user_is_told_to_be_root_and_not_about_each_capability() {
    let facts = Facts { is_root: false, capabilities: Vec::new(), ..good_host() };
    let message = check(&facts, &demand(&World::default(), false)).unwrap_err().message;
    assert!(message.contains("as root") && !message.contains("SYS_ADMIN"), "{message}");
}

#[test]
fn running_machines_need_no_more_room() {
    let instances = [Role::ControlPlane, Role::Node, Role::Node].map(|role| fixtures::instance("i-1", role));
    let world = World { instances: instances.into(), ..World::default() };
    let full = Facts { free_disk: 0, free_memory: 0, inotify_instances: 0, ..good_host() };
    assert_eq!(check(&full, &demand(&world, false)), Ok(()));
}
