//! What the commands do, without a terminal: each operation takes a [`Context`] and returns data.

pub mod catalog;
mod context;
pub mod create;
pub mod delete;
mod error;
pub mod instances;
pub mod kubeconfig;
pub mod replace;
pub mod update;
pub mod validate;

pub use context::{Clouds, Context, Progress};
pub use error::Error;
