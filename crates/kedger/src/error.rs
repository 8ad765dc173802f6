//! How a command ends: its error, and its exit code.

use std::process::ExitCode;

use crate::ui;

/// How a command that ran to its end came out. An error exits with 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Done,
    /// The command worked, and its answer is no.
    No,
}

impl From<Outcome> for ExitCode {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Done => Self::SUCCESS,
            Outcome::No => Self::from(2),
        }
    }
}

/// Why a command failed.
#[derive(Debug)]
pub enum CliError {
    Usage(clap::Error),
    Operation(Box<kedger_ops::Error>),
}

impl CliError {
    /// An error with what to do about it.
    pub fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        kedger_ops::Error::refused(message, help).into()
    }

    /// Writes it to stderr.
    pub fn show(&self) {
        match self {
            Self::Usage(error) => drop(error.print()),
            Self::Operation(error) => match &**error {
                kedger_ops::Error::Manifest(diagnostics) => ui::diagnostics::show_refusal(diagnostics),
                error => ui::error(&error.to_string(), error.help()),
            },
        }
    }
}

impl<E: Into<kedger_ops::Error>> From<E> for CliError {
    fn from(error: E) -> Self {
        Self::Operation(Box::new(error.into()))
    }
}
