//! Development commands, run as `cargo xtask COMMAND`.

mod assets;

use std::path::PathBuf;

use clap::Parser;

/// kedger's development commands.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Fill a folder with the binaries, machine root and images of local clusters, and print its path.
    Assets {
        /// The folder [default: $KEDGER_ASSETS, or else $XDG_CACHE_HOME/kedger/assets]
        #[arg(long)]
        dir: Option<PathBuf>,
    },
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Assets { dir } => println!(
            "{}",
            assets::ensure(dir, &assets::KUBERNETES_VERSIONS)?.display()
        ),
    }
    Ok(())
}
