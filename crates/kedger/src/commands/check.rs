//! `kedger check`.

use std::path::PathBuf;

use kedger_spec::{Cloud, Diagnostic, Report, Severity};
use serde_json::{Value, json};

use crate::error::{CliError, Outcome};
use crate::files::{self, Validate};
use crate::{clouds, ui};

/// Check manifests, with no store, credentials or network; exits with 2 if they are wrong or cannot run
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kedger check -f cluster.yaml groups/*.yaml -o json")]
pub struct Args {
    /// Manifests, or - for stdin; may be repeated
    #[arg(short, long, value_name = "FILE", value_delimiter = ',', num_args = 1.., required = true)]
    filename: Vec<PathBuf>,
    /// With `local`, check a manifest written for AWS as a rehearsal
    #[arg(long, value_parser = clouds::parse)]
    cloud: Option<Cloud>,
    /// What an unknown field is
    #[arg(long, value_enum, default_value_t)]
    validate: Validate,
    /// The form of the result
    #[arg(short, long, value_enum, default_value_t)]
    output: Output,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Output {
    #[default]
    Text,
    Json,
}

impl Args {
    pub fn run(self) -> Result<Outcome, CliError> {
        let report = kedger_spec::check(&files::inputs(&self.filename)?, self.validate.into(), self.cloud);
        match self.output {
            Output::Text => {
                ui::diagnostics::show_with_places(&report.diagnostics);
                ui::line(summary(&report))?;
            }
            Output::Json => ui::line(format_args!("{:#}", data(&report)))?,
        }
        Ok(if report.diagnostics.blocks() { Outcome::No } else { Outcome::Done })
    }
}

fn counts(report: &Report) -> [(Severity, usize); 4] {
    [Severity::Error, Severity::Blocker, Severity::Warning, Severity::Note]
        .map(|severity| (severity, report.diagnostics.iter().filter(|found| found.severity == severity).count()))
}

fn summary(report: &Report) -> String {
    let some = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let findings = counts(report).map(|(severity, count)| some(count, &severity.to_string())).join(", ");
    format!("Checked {} and {}: {findings}", some(report.clusters, "cluster"), some(report.groups, "group"))
}

/// Scripts rely on this form: keys may be added, and none is ever left out.
fn data(report: &Report) -> Value {
    let finding = |found: &Diagnostic| {
        let place = found.place.as_ref();
        json!({
            "file": place.map(|place| &place.source.name),
            "line": place.map(|place| place.line),
            "column": place.map(|place| place.column),
            "severity": found.severity.to_string(),
            "code": found.code,
            "field": found.field,
            "message": found.message,
            "help": found.help,
        })
    };
    json!({
        "ok": !report.diagnostics.blocks(),
        "clusters": report.clusters,
        "groups": report.groups,
        "counts": Value::from_iter(counts(report).map(|(severity, count)| (severity.to_string(), count))),
        "findings": Value::from_iter(report.diagnostics.iter().map(finding)),
    })
}
