//! Runs cargo on the workspace.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// The workspace's folder.
pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace")
}

/// `cargo`, as the user would run it.
pub fn command() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(workspace());
    // These describe xtask. Build scripts watch them, and would run again with every other build.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    cargo
}

// The kedger that a task runs. A doc comment would replace the task's help.
#[derive(clap::Args)]
pub struct Binary {
    /// Use this kedger instead of building one
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

impl Binary {
    /// The absolute path of the given one, or else of a build with the `dev` or `release` profile.
    pub fn or_build(self, profile: &str) -> Result<PathBuf> {
        let path = self.binary.map_or_else(|| build_kedger(profile), Ok)?;
        path.canonicalize().with_context(|| format!("cannot find {}", path.display()))
    }
}

/// Builds `kedger` with the `dev` or `release` profile, and returns its path.
pub fn build_kedger(profile: &str) -> Result<PathBuf> {
    // The tests' build has other features than the package's own, and the AWS SDK is too slow to build for both.
    let selection: &[&str] =
        if profile == "dev" { &["test", "--no-run", "--workspace"] } else { &["build", "--package", "kedger"] };
    let built = command()
        .args(selection)
        .args(["--locked", "--profile", profile, "--message-format", "json-render-diagnostics"])
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    ensure!(built.status.success(), "kedger does not build");
    let mut messages = serde_json::Deserializer::from_slice(&built.stdout).into_iter::<Value>().map_while(Result::ok);
    let is_kedger = |message: &Value| message["target"]["name"] == "kedger" && message["profile"]["test"] == false;
    let executable = messages.find_map(|it| it["executable"].as_str().filter(|_| is_kedger(&it)).map(PathBuf::from));
    executable.context("cargo named no executable")
}
