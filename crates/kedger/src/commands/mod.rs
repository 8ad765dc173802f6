//! One file for each command.

pub mod create;
pub mod delete;
pub mod export_kubeconfig;
pub mod get;
pub mod node;
pub mod replace;
pub mod update_cluster;
pub mod validate_cluster;
pub mod version;
