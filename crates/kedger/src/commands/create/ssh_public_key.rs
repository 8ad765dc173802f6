//! `kedger create sshpublickey`.

use std::path::PathBuf;

use kedger_ops::ssh_keys;
use kedger_spec::Cloud;

use crate::error::CliError;
use crate::globals::Globals;
use crate::ui::table::cell;
use crate::{files, ui};

/// Store the SSH public key that may log in to a cluster's machines on AWS
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kedger create sshpublickey shop.example.com -i ~/.ssh/id_ed25519.pub")]
pub struct Args {
    /// The cluster's name
    cluster: Option<String>,
    /// An RSA or Ed25519 public key in OpenSSH's format, or - for stdin
    #[arg(short = 'i', long, value_name = "FILE")]
    ssh_public_key: PathBuf,
}

impl Args {
    pub async fn run(self, globals: &Globals) -> Result<(), CliError> {
        let cluster = globals.required_cluster(self.cluster.as_deref())?;
        let input = files::read(&self.ssh_public_key, "give -i the path of a .pub file, or - for stdin")?;
        let text = String::from_utf8_lossy(&input.bytes);
        let (stored, key) = ssh_keys::create(&globals.context()?, &cluster, &text).await?;
        if stored.cloud() == Cloud::Local.as_str() {
            ui::say("note: local machines have no SSH, so the key takes effect only on AWS");
        }
        ui::line(format_args!("Stored the SSH public key {}", cell(key.fingerprint)))
    }
}
