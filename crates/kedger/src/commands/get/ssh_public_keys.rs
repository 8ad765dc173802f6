//! `kedger get sshpublickeys`.

use kedger_ops::{catalog, ssh_keys};
use serde_json::json;

use crate::error::CliError;
use crate::globals::Globals;
use crate::ui::format::Format;
use crate::ui::table::cell;
use crate::ui::{self, table};

/// Show a cluster's SSH public key, by its MD5 and SHA-256 fingerprints
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kedger get sshpublickeys shop.example.com")]
pub struct Args {
    /// The cluster's name
    cluster: Option<String>,
}

impl Args {
    pub async fn run(self, globals: &Globals, format: Format) -> Result<(), CliError> {
        let context = globals.context()?;
        let cluster = globals.cluster(&context, self.cluster.as_deref()).await?;
        let keys = ssh_keys::list(&catalog::load(&context.store, &cluster).await?.manifest);
        if keys.is_empty() && format == Format::Table {
            return Err(ssh_keys::none_found(&cluster).into());
        }
        if keys.iter().any(|key| key.id.is_none()) {
            ui::say("warning: a stored key is not a whole RSA or Ed25519 public key, so nobody can log in with it");
        }
        let data =
            keys.iter().map(|key| json!({"id": key.id, "publicKey": key.public_key, "fingerprint": key.fingerprint}));
        let rows = keys.iter().map(|key| [cell(key.id.as_ref()), cell(key.fingerprint.as_ref())]);
        format.print(&data.collect(), || table::render(["ID", "FINGERPRINT"], rows))
    }
}
