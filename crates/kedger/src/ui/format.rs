//! The forms that `-o` chooses between.

use kedger_spec::Object;
use serde_json::Value;

use super::{line, print};
use crate::error::CliError;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Yaml,
    Json,
}

impl Format {
    /// Prints data, or the table that `table` makes.
    pub fn print(self, value: &Value, table: impl FnOnce() -> String) -> Result<(), CliError> {
        match self {
            Self::Table => print(table()),
            Self::Yaml => print(kedger_spec::to_yaml(value)),
            Self::Json => line(format_args!("{value:#}")),
        }
    }

    /// Prints manifests: as YAML, just as they were written. JSON is a list, unless `single` says
    /// that the user asked for one object by name.
    pub fn print_objects(
        self,
        objects: &[&Object],
        single: bool,
        table: impl FnOnce() -> String,
    ) -> Result<(), CliError> {
        match (self, objects) {
            (Self::Yaml, _) => {
                let ended = |text: &str| {
                    if text.ends_with('\n') { text.to_owned() } else { format!("{text}\n") }
                };
                print(objects.iter().map(|object| ended(object.text())).collect::<Vec<_>>().join("---\n"))
            }
            (_, [object]) if single => self.print(&object.to_json(), table),
            _ => self.print(&objects.iter().map(|object| object.to_json()).collect(), table),
        }
    }
}
