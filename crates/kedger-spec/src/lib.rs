//! Manifests: read, default, validate and write. No I/O.

mod machine;
mod model;
mod version;

pub use machine::*;
pub use model::*;
pub use version::{ParseVersionError, Version};
