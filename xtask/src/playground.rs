//! `cargo xtask lab`: the AWS lab, for commands typed by hand.

use std::fs;

use anyhow::{Context, Result};
use lab::Sandbox;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use crate::{cargo, host, moto};

const ZONE: &str = "example.com";

/// Start an AWS account whose instances boot on this host, and say how to use it
#[derive(clap::Args)]
pub struct Args {
    /// The account's one region
    #[arg(long, default_value = "us-east-1")]
    region: String,
    #[command(flatten)]
    binary: cargo::Binary,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let assets = host::prepare_for_one_version()?;
        moto::ensure()?;
        let kedger = self.binary.or_build("dev")?;
        let runtime = tokio::runtime::Runtime::new()?;
        let _context = runtime.enter();
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);

        let sandbox = Sandbox::new(kedger).with_instances(&self.region);
        sandbox.add_stand_in_networks();
        sandbox.moto().call("route53", "CreateHostedZone", json!({"Name": ZONE, "CallerReference": ZONE}));
        std::os::unix::fs::symlink(lab::kubernetes_program(&assets, "kubectl"), sandbox.path("kubectl"))?;
        let mut exports = String::new();
        for (name, value) in sandbox.program("env").ok().stdout.lines().filter_map(|line| line.split_once('=')) {
            let value =
                if name == "PATH" { format!("{}:{value}", sandbox.folder().display()) } else { value.to_owned() };
            exports += &format!("export {name}={}\n", shlex::try_quote(&value)?);
        }
        let (file, region) = (sandbox.path("environment"), &self.region);
        fs::write(&file, &exports).with_context(|| format!("cannot write {}", file.display()))?;
        println!(
            "\
The lab runs, in a network of its own, with the hosted zone {ZONE}. Open a shell in it, as root:

  {} env -i TERM=\"$TERM\" bash --rcfile {}

That shell has:

{exports}
For example:

  kedger create cluster lab.k8s.local --zones {region}a --networking kubenet --kubernetes-version {} --yes
  kedger validate cluster lab.k8s.local --wait 5m

Ctrl-C here ends the lab, and all that is in it.",
            sandbox.entrance(),
            shlex::try_quote(&file.to_string_lossy())?,
            lab::KUBERNETES,
        );
        runtime.block_on(async {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        });
        sandbox.moto().violations().iter().for_each(|violation| eprintln!("violation: {violation}"));
        Ok(())
    }
}
