//! The manifests that `-f` names.

use std::io::Read;
use std::path::{Path, PathBuf};

use kedger_spec::{Input, Object, Severity, UnknownFields};

use crate::error::CliError;
use crate::ui;

// The flags of the commands that store a new cluster from files. A doc comment would replace their help.
#[derive(clap::Args)]
pub struct Manifests {
    /// A manifest, or - for stdin; may be repeated
    #[arg(short, long, value_name = "FILE", value_delimiter = ',', required = true)]
    pub filename: Vec<PathBuf>,
    /// With `local`, rehearse a manifest written for AWS on this host
    #[arg(long, value_parser = crate::clouds::parse)]
    pub cloud: Option<kedger_spec::Cloud>,
    /// What an unknown field is
    #[arg(long, value_enum, default_value_t)]
    validate: Validate,
}

impl Manifests {
    pub fn objects(&self) -> Result<Vec<Object>, CliError> {
        objects(&inputs(&self.filename)?, self.validate)
    }
}

/// Above the reader's own limit, so that it is the reader that explains a file too large.
const MOST_BYTES: u64 = 256 << 20;

/// What to do about a field that kOps does not have.
#[derive(Debug, Clone, Copy, Default, clap::ValueEnum)]
pub enum Validate {
    /// It is an error
    #[default]
    Strict,
    /// It is a warning
    Warn,
}

impl From<Validate> for UnknownFields {
    fn from(validate: Validate) -> Self {
        match validate {
            Validate::Strict => Self::Error,
            Validate::Warn => Self::Warn,
        }
    }
}

/// Reads files, or stdin for `-`.
pub fn inputs(paths: &[PathBuf]) -> Result<Vec<Input>, CliError> {
    paths.iter().map(|path| read(path, "give -f the path of a manifest, or - for stdin")).collect()
}

/// Reads one file, or stdin for `-`. `help` says what to give instead of one that cannot be read.
pub fn read(path: &Path, help: &str) -> Result<Input, CliError> {
    let mut bytes = Vec::new();
    let (name, read) = if path == Path::new("-") {
        ("<stdin>".to_owned(), std::io::stdin().take(MOST_BYTES).read_to_end(&mut bytes))
    } else {
        (
            path.display().to_string(),
            std::fs::File::open(path).and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes)),
        )
    };
    read.map_err(|error| CliError::new(format!("cannot read {name}: {error}"), help))?;
    Ok(Input { name, bytes })
}

/// The objects in the inputs. Warnings are shown, and any error refuses them all.
pub fn objects(inputs: &[Input], validate: Validate) -> Result<Vec<Object>, CliError> {
    let reading = kedger_spec::read(inputs, validate.into());
    if reading.diagnostics.has_errors() {
        // Faults across fields come in the same round. Which cloud is right, only the command knows.
        let mut found = kedger_spec::check(inputs, validate.into(), None).diagnostics;
        found.0.retain(|found| {
            let is_cloud_unnamed =
                found.code == "missing-field" && found.field.as_deref() == Some("spec.cloudProvider");
            (found.severity == Severity::Error && !is_cloud_unnamed) || reading.diagnostics.0.contains(found)
        });
        return Err(found.into());
    }
    if reading.objects.is_empty() {
        let names: Vec<&str> = inputs.iter().map(|input| &*input.name).collect();
        return Err(CliError::new(
            format!("there is no object in {}", names.join(", ")),
            "give a manifest with a Cluster or an InstanceGroup",
        ));
    }
    ui::diagnostics::show(&reading.diagnostics);
    Ok(reading.objects)
}
