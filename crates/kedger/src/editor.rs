//! Lets the user edit an object in their editor, until it is accepted or they give up.

use std::io::IsTerminal;
use std::path::Path;
use std::process::Command;

use kedger_spec::{Diagnostics, Input, Object, Severity};

use crate::error::CliError;
use crate::files::Validate;
use crate::ui;

/// Starts the lines that explain a refusal. They are taken out again before the text is read.
const REMARK: &str = "#! ";
/// A script that stands in for an editor never gives up by itself.
const MOST_ROUNDS_WITHOUT_TERMINAL: usize = 10;

/// The editor that a variable names.
pub fn configured() -> Option<String> {
    let named = |name| std::env::var(name).ok().filter(|editor| !editor.trim().is_empty());
    ["KEDGER_EDITOR", "KOPS_EDITOR", "KUBE_EDITOR", "EDITOR", "VISUAL"].into_iter().find_map(named)
}

/// What to edit.
pub struct Draft<'a> {
    pub text: &'a str,
    /// Whether saving the text as it is counts, as it does for a new object.
    pub is_new: bool,
    pub validate: Validate,
}

/// Opens the editor, and gives the result to `accept`. A refused manifest reopens with its errors on
/// top. `None` means that the user changed nothing. Whatever goes wrong, their text is kept in a file.
pub async fn edit<T>(
    draft: Draft<'_>,
    accept: impl AsyncFn(Object) -> Result<T, kedger_ops::Error>,
) -> Result<Option<T>, CliError> {
    let mut file = tempfile::Builder::new()
        .prefix("kedger-edit-")
        .suffix(".yaml")
        .tempfile()
        .map_err(scratch_error)?
        .into_temp_path();
    let (mut text, mut refusal) = (draft.text.to_owned(), None::<Diagnostics>);
    let mut rounds = 0;
    let error = loop {
        rounds += 1;
        let remarks = refusal.as_ref().map(remarks).unwrap_or_default();
        std::fs::write(&file, remarks + &text).map_err(scratch_error)?;
        let ran = run_editor(&file);
        let bytes = std::fs::read(&file).map_err(scratch_error)?;
        let Ok(saved) = String::from_utf8(bytes) else {
            break CliError::new("the edited file is not UTF-8", "set your editor's encoding");
        };
        let saved: String =
            saved.split_inclusive('\n').skip_while(|line| line.starts_with(REMARK.trim_end())).collect();
        let is_original = saved.trim_end() == draft.text.trim_end();
        match ran {
            Err(error) if is_original => return Err(error),
            Err(error) => break error,
            Ok(()) if (is_original && !draft.is_new) || saved.trim().is_empty() => return Ok(None),
            Ok(()) => {}
        }
        let has_given_up = saved == text || (rounds > MOST_ROUNDS_WITHOUT_TERMINAL && !std::io::stdin().is_terminal());
        text = saved;
        if let Some(refusal) = refusal.filter(|_| has_given_up) {
            std::fs::write(&file, &text).map_err(scratch_error)?;
            break refusal.into();
        }
        let outcome = match read(&file, &text, draft.validate) {
            Ok(object) => accept(object).await,
            Err(faults) => Err(faults.into()),
        };
        match outcome {
            Ok(value) => return Ok(Some(value)),
            Err(kedger_ops::Error::Manifest(faults)) => refusal = Some(faults),
            Err(error) => break error.into(),
        }
    };
    file.disable_cleanup(true);
    ui::say(format_args!("Your edit was not stored. It is kept in {}", file.display()));
    Err(error)
}

fn read(file: &Path, text: &str, validate: Validate) -> Result<Object, Diagnostics> {
    let mut reading =
        kedger_spec::read(&[Input { name: file.display().to_string(), bytes: text.into() }], validate.into());
    if let Some(extra) = reading.objects.get(1) {
        reading
            .diagnostics
            .0
            .push(extra.error("only one object can be edited at a time", "use `kedger replace -f` for several"));
    }
    match reading.objects.pop() {
        Some(object) if !reading.diagnostics.has_errors() => Ok(object),
        _ => Err(reading.diagnostics),
    }
}

/// The errors as comment lines, with line numbers that count those lines too.
fn remarks(faults: &Diagnostics) -> String {
    let errors: Vec<_> = faults.iter().filter(|fault| fault.severity == Severity::Error).collect();
    let height = 2 + errors.len() + errors.iter().filter(|fault| fault.help.is_some()).count();
    let mut lines = vec!["This was not stored. Mend it and save, or quit without a change to give up.".to_owned()];
    for fault in errors {
        let in_this_file = fault.place.as_ref().filter(|place| place.source.name.contains("kedger-edit-"));
        let line = in_this_file.map(|place| format!("line {}: ", place.line + height)).unwrap_or_default();
        lines.push(format!("error: {line}{}", fault.message));
        lines.extend(fault.help.iter().map(|help| format!("  help: {help}")));
    }
    lines.push(String::new());
    lines.iter().map(|line| format!("{REMARK}{}", ui::one_line(line)).trim_end().to_owned() + "\n").collect()
}

/// The variable is a command line, as for git. The path is an argument, so the shell never reads it.
fn run_editor(file: &Path) -> Result<(), CliError> {
    let editor = configured().unwrap_or_else(|| "vi".to_owned());
    let failure = match Command::new("sh").arg("-c").arg(format!("{editor} \"$@\"")).arg("sh").arg(file).status() {
        Ok(status) if status.success() => return Ok(()),
        Ok(status) => status.to_string(),
        Err(error) => error.to_string(),
    };
    Err(CliError::new(format!("the editor `{editor}` failed: {failure}"), "set EDITOR, or use --set and --unset"))
}

fn scratch_error(error: std::io::Error) -> CliError {
    CliError::new(
        format!("cannot use a file in {} for the editor: {error}", std::env::temp_dir().display()),
        "set TMPDIR",
    )
}
