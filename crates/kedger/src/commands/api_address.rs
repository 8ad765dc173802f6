//! The flags that say where a cluster's API is.

use std::path::PathBuf;

use crate::error::CliError;
use crate::globals;

#[derive(clap::Args)]
pub struct ApiAddress {
    /// Reach the API at this URL
    #[arg(long, value_name = "URL")]
    api_server: Option<String>,
    /// Reach the API at the URL that your kubeconfig has for the cluster
    #[arg(long, conflicts_with = "api_server")]
    pub use_kubeconfig: bool,
}

impl ApiAddress {
    /// The URL to use instead of the provider's, if there is one.
    pub fn resolve(self, cluster: &str, kubeconfig: Option<PathBuf>) -> Result<Option<String>, CliError> {
        if self.use_kubeconfig {
            return Ok(Some(globals::kubeconfig_file(kubeconfig)?.server(cluster)?));
        }
        Ok(self.api_server)
    }
}
