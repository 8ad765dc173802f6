//! `kedger create instancegroup`.

use std::io::IsTerminal;

use kedger_ops::{catalog, create};
use kedger_spec::{GroupTemplate, Input, Kind, Object, Role};

use crate::editor::{self, Draft};
use crate::error::CliError;
use crate::files::{self, Validate};
use crate::globals::Globals;
use crate::ui;
use crate::ui::format::Format;

/// Store a new instance group, with the image and machine type of one that exists
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kedger create ig batch --name dev.k8s.local --edit=false")]
pub struct Args {
    /// The group's name
    group: String,
    /// node, control-plane or bastion
    #[arg(long, default_value = "node", value_parser = role)]
    role: Role,
    /// Its subnets; by default all that suit its role
    #[arg(long, value_delimiter = ',')]
    subnet: Vec<String>,
    /// Use only the subnets of these zones
    #[arg(long, value_delimiter = ',')]
    zone: Vec<String>,
    /// Whether to open your editor first [default: true, if there is a terminal or EDITOR]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    edit: Option<bool>,
    /// Print the manifest and store nothing
    #[arg(long)]
    dry_run: bool,
    /// The form of the manifest that --dry-run prints: yaml or json
    #[arg(short, long, value_enum, requires = "dry_run", hide_possible_values = true)]
    output: Option<Format>,
}

fn role(text: &str) -> Result<Role, &'static str> {
    GroupTemplate::role_named(text).ok_or(if text.eq_ignore_ascii_case("apiserver") {
        "APIServer groups are not supported yet; use control-plane"
    } else {
        "write node, control-plane or bastion"
    })
}

impl Args {
    pub async fn run(self, globals: &Globals) -> Result<(), CliError> {
        let context = globals.context()?;
        let name = globals.cluster(&context, None).await?;
        let template = GroupTemplate { name: self.group, role: self.role, subnets: self.subnet, zones: self.zone };
        let text = template.to_yaml(&catalog::load(&context.store, &name).await?.manifest);
        let input = Input { name: "<the manifest made from the flags>".to_owned(), bytes: text.clone().into_bytes() };
        let objects = files::objects(&[input], Validate::Strict)?;
        let options = create::Options { cluster: Some(&name), ..Default::default() };
        let mut creations = create::prepare(&context, objects.clone(), options).await?;
        if self.dry_run {
            let format = self.output.filter(|format| *format == Format::Json).unwrap_or(Format::Yaml);
            return format.print_objects(&Vec::from_iter(&objects), true, String::new);
        }

        let store = async |creations: Vec<create::Creation>| {
            for creation in &creations {
                creation.store().await?;
            }
            Ok(creations)
        };
        if self.edit.unwrap_or_else(|| std::io::stdin().is_terminal() || editor::configured().is_some()) {
            let accept = async |edited: Object| {
                if *edited.kind() != Kind::InstanceGroup || edited.cluster_name().is_some_and(|other| other != name) {
                    let fault =
                        edited.error(format!("this is no longer a group of {name}"), "put the kind and the label back");
                    return Err(kedger_spec::Diagnostics::from(fault).into());
                }
                store(create::prepare(&context, vec![edited], options).await?).await
            };
            let draft = Draft { text: &text, is_new: true, validate: Validate::Strict };
            creations = editor::edit(draft, accept).await?.unwrap_or_default();
        } else {
            creations = store(creations).await?;
        }
        if creations.is_empty() {
            ui::say("The file was empty, so no group was created.");
        }
        creations.iter().try_for_each(|it| super::report("Created", &name, &it.objects, &it.diagnostics))
    }
}
