//! `cargo xtask demo`. Each step can be repeated, so a second run finishes or repeats the first.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{cargo, host};

const NAME: &str = "demo.k8s.local";
const MANIFEST: &str = "examples/cluster.yaml";
const WORKLOAD: &str = "examples/hello.yaml";
/// These may name real clusters and their store, where the demo has no business.
const IGNORED: [&str; 4] = ["KEDGER_STATE_STORE", "KOPS_STATE_STORE", "KEDGER_CLUSTER_NAME", "KOPS_CLUSTER_NAME"];

struct Demo {
    assets: PathBuf,
    kedger: PathBuf,
    kubectl: PathBuf,
}

pub fn run() -> Result<()> {
    let assets = host::prepare_for_one_version()?;
    let demo =
        Demo { kedger: cargo::build_kedger("dev")?, kubectl: lab::kubernetes_program(&assets, "kubectl"), assets };
    let outcome = demo.show();
    println!("{}", demo.instructions(outcome.is_ok())?);
    outcome
}

impl Demo {
    fn show(&self) -> Result<()> {
        let look_up = self.command(&self.kedger).args(["get", "cluster", NAME]).output();
        if !look_up.context("cannot run kedger")?.status.success() {
            self.step(&self.kedger, &format!("create -f {MANIFEST}"))?;
        }
        self.step(&self.kedger, &format!("update cluster {NAME} --yes --admin"))?;
        self.step(&self.kedger, &format!("validate cluster {NAME} --wait 5m"))?;
        for arguments in [
            &format!("apply -f {WORKLOAD}"),
            "rollout status deployment/hello --timeout 3m",
            "get pods -o wide",
            // A Service answers a moment after its pods are ready.
            "exec deployment/hello -- timeout 60 sh -c 'until wget -qO- http://hello; do sleep 1; done'",
        ] {
            self.step(&self.kubectl, &format!("--context {NAME} {arguments}"))?;
        }
        Ok(())
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(cargo::workspace()).env("KEDGER_ASSETS", &self.assets);
        for name in IGNORED {
            command.env_remove(name);
        }
        command
    }

    fn step(&self, program: &Path, arguments: &str) -> Result<()> {
        eprintln!("\n$ {} {arguments}", program.file_name().unwrap_or_default().display());
        host::run(self.command(program).args(shlex::split(arguments).context("a quote is not closed")?))
    }

    fn instructions(&self, is_up: bool) -> Result<String> {
        let quoted = |path: &Path| anyhow::Ok(shlex::try_quote(&path.to_string_lossy())?.into_owned());
        let folder = |program: &Path| quoted(program.parent().context("a program has no folder")?);
        let set: Vec<_> = IGNORED.into_iter().filter(|name| std::env::var_os(name).is_some()).collect();
        let unset = if set.is_empty() { String::new() } else { format!("  unset {}\n", set.join(" ")) };
        let opening = if is_up {
            format!("{NAME} is running. To use it")
        } else {
            "The demo stopped. To look into it".to_owned()
        };
        Ok(format!(
            "
{opening}, as root:

{unset}  export KEDGER_ASSETS={}
  export PATH={}:{}:\"$PATH\"
  kedger validate cluster {NAME}
  kubectl --context {NAME} get pods --all-namespaces

To delete it, in the same shell:

  kedger delete cluster {NAME} --yes",
            quoted(&self.assets)?,
            folder(&self.kedger)?,
            folder(&self.kubectl)?,
        ))
    }
}

#[cfg(test)]
mod tests {
    use kedger_spec::{Input, Manifest, UnknownFields};

    use super::*;

    #[test]
    fn the_example_runs_with_the_name_and_version_that_the_demo_expects() {
        let bytes = std::fs::read(cargo::workspace().join(MANIFEST)).unwrap();
        let reading = kedger_spec::read(&[Input { name: MANIFEST.to_owned(), bytes }], UnknownFields::Error);
        assert!(!reading.diagnostics.has_errors());
        let mut groups = reading.objects;
        let cluster = groups.remove(0);
        assert_eq!(cluster.name(), NAME);
        assert_eq!(cluster.to_json()["spec"]["kubernetesVersion"], lab::KUBERNETES);
        assert!(!kedger_spec::resolve(&Manifest { cluster, groups, others: Vec::new() }, None).diagnostics.blocks());
    }
}
