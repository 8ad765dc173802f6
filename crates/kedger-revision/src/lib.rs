//! Revisions: everything that a machine is built from, and the files and units that follow from it.
//! No I/O.

mod labels;
pub mod layout;
mod render;
mod revision;
mod secrets;

pub use labels::{GROUP_LABEL, UNBALANCED_LABEL, ZONE_LABEL, group_labels, role_label};
pub use render::{File, Machine, RenderError, Rendering, Unit, api_server_on_probation, render};
pub use revision::{AssetPin, PreloadedImage, Revision, parts_for};
pub use secrets::SecretName;
