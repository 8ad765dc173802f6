//! `kedger completion`.

use clap::{Command, CommandFactory};
use clap_complete::Shell;

use crate::cli::Cli;
use crate::error::CliError;
use crate::ui;

/// Print a script that completes kedger's commands and flags
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(kedger completion bash)")]
pub struct Args {
    /// The shell
    shell: Shell,
    /// Leave out the descriptions of commands and flags
    #[arg(long)]
    no_descriptions: bool,
}

impl Args {
    pub fn run(self) -> Result<(), CliError> {
        let mut tree = if self.no_descriptions { undescribed(Cli::command()) } else { Cli::command() };
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut tree, "kedger", &mut script);
        ui::print(String::from_utf8_lossy(&script))
    }
}

fn undescribed(command: Command) -> Command {
    command.about(None::<&str>).mut_args(|flag| flag.help(None::<&str>)).mut_subcommands(undescribed)
}
