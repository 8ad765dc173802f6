//! `kedger edit`.

use kedger_ops::{catalog, edit};

use crate::commands::create;
use crate::editor::{self, Draft};
use crate::error::CliError;
use crate::files::Validate;
use crate::globals::Globals;
use crate::ui;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Change a cluster's manifest, in your editor or with --set and --unset
    #[command(after_help = "Example:\n  kedger edit cluster dev.k8s.local --set spec.kubelet.maxPods=50")]
    Cluster {
        /// The cluster's name
        cluster: Option<String>,
        #[command(flatten)]
        changes: Changes,
    },
    /// Change a group's manifest, in your editor or with --set and --unset
    #[command(
        visible_aliases = ["instancegroups", "ig"],
        after_help = "Example:\n  kedger edit ig nodes --name dev.k8s.local --set spec.minSize=3,spec.maxSize=3"
    )]
    Instancegroup {
        /// The group's name
        group: String,
        #[command(flatten)]
        changes: Changes,
    },
}

#[derive(clap::Args)]
pub struct Changes {
    /// Set a field, or add to a list; may be repeated
    #[arg(long, value_name = "FIELD=VALUE")]
    set: Vec<String>,
    /// Remove a field, before any is set; may be repeated
    #[arg(long, value_name = "FIELD")]
    unset: Vec<String>,
    /// What an unknown field in the edited text is
    #[arg(long, value_enum, default_value_t)]
    validate: Validate,
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<(), CliError> {
        let (cluster, group, changes) = match self {
            Self::Cluster { cluster, changes } => (cluster, None, changes),
            Self::Instancegroup { group, changes } => (None, Some(group), changes),
        };
        let context = globals.context()?;
        let (name, group) = (globals.cluster(&context, cluster.as_deref()).await?, group.as_deref());
        if !changes.set.is_empty() || !changes.unset.is_empty() {
            let apply = |object: &_| Ok(kedger_spec::edit::apply_flags(object, &changes.set, &changes.unset)?);
            let (object, diagnostics) = edit::change(&context, &name, group, apply).await?;
            return create::report("Edited", &name, &[object], &diagnostics);
        }
        let stored = catalog::load(&context.store, &name).await?;
        let original = edit::object(&stored, group)?;
        let draft = Draft { text: original.text(), is_new: false, validate: changes.validate };
        match editor::edit(draft, async |edited| edit::save(&context, &name, original, edited).await).await? {
            Some(diagnostics) => create::report("Edited", &name, std::slice::from_ref(original), &diagnostics),
            None => {
                ui::say("Edit cancelled, no changes made.");
                Ok(())
            }
        }
    }
}
