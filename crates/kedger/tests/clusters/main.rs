//! Real clusters on local machines, and on the instances of the AWS lab. They need root and assets: run `cargo xtask test`.

mod agent;
mod assets;
mod backups;
mod changes;
mod commands;
mod dead_nodes;
mod diagnoses;
mod dump;
mod etcd;
mod extras;
mod healing;
mod host;
mod instances;
mod interruptions;
mod join;
mod machine_settings;
mod manifest;
mod nodes;
mod rehearsal;
mod renewal;
mod retiring;
mod rolling;
mod seats;
mod secrets;
mod security;
mod settings;
mod standard;
mod tutorials;
mod workloads;

/// Waits for this test's turn, which another may share.
fn sandbox() -> lab::Sandbox {
    lab::Sandbox::shared(env!("CARGO_BIN_EXE_kedger"))
}

/// For a test that another's boot could disturb by stalling etcd's disk.
/// Tests start in the order of their names: name it to run next to the others, or a place stands idle before it.
fn sole_sandbox() -> lab::Sandbox {
    lab::Sandbox::new(env!("CARGO_BIN_EXE_kedger"))
}
