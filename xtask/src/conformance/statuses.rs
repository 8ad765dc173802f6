//! Every one of kOps' fields, commands and flags has a status.

use std::collections::BTreeMap;
use std::path::Path;

use kedger_spec::Kind;
use kedger_spec::table::{self, Field, Status, Target, Type};
use lab::Sandbox;

use super::files::text_of;

/// Flags that Kubernetes has renamed. Their fields set the flag under its present name.
const RENAMED: [(&str, &str); 4] = [
    ("admission-control", "enable-admission-plugins"),
    ("experimental-allowed-unsafe-sysctls", "allowed-unsafe-sysctls"),
    ("experimental-cluster-signing-duration", "cluster-signing-duration"),
    ("experimental-encryption-provider-config", "encryption-provider-config"),
];

pub fn fields(_: &Path, reference: &Path) {
    tally("fields", &rows(reference, "kops/fields.tsv"), |[kind, path, written, flag]| {
        let kinds = [Kind::Cluster, Kind::InstanceGroup, Kind::SshCredential];
        let kind = kinds.into_iter().find(|it| it.as_str() == kind).ok_or("there is no such kind")?;
        let field = table::find(&kind, path).ok_or("it is not in the table")?;
        if !is_type(&field.shape, written) {
            return Err(format!("its type is {:?}", field.shape));
        }
        check_flag(field, flag)?;
        Ok(match field.status {
            Status::Honoured if field.waits.is_some() => "honoured, no effect yet",
            Status::Honoured => "honoured",
            Status::AwsOnly => "honoured on AWS",
            Status::Obsolete(_) => "obsolete",
            Status::NotSupported(_) => "not supported yet",
        })
    });
}

/// Whether the table's type is the reference's, or a stricter form of it.
fn is_type(shape: &Type, written: &str) -> bool {
    match shape {
        Type::String | Type::Duration => written == "string",
        Type::Bool => written == "boolean",
        Type::Int => written == "integer",
        Type::IntOrString => written == "int-or-string",
        Type::Quantity | Type::Number => matches!(written, "string" | "int-or-string"),
        Type::Any | Type::Object => written == "object",
        Type::List(item) => written == "array" || written.strip_prefix("list of ").is_some_and(|it| is_type(item, it)),
        Type::Map(value) => written.strip_prefix("map of ").is_some_and(|it| is_type(value, it)),
    }
}

/// An honoured field that sets a flag sets kOps' flag. The others go to a file, or are wired by name.
fn check_flag(field: &Field, flag: &str) -> Result<(), String> {
    match (field.status, field.target, flag.strip_prefix("--")) {
        (Status::Honoured, Some(Target::Flag(ours)), Some(theirs))
            if ours != theirs && !RENAMED.contains(&(theirs, ours)) =>
        {
            Err(format!("it sets --{ours}"))
        }
        _ => Ok(()),
    }
}

pub fn commands(kedger: &Path, reference: &Path) {
    let sandbox = Sandbox::offline(kedger).with_stand_in_assets();
    tally("commands and flags", &rows(reference, "kops/commands.tsv"), |[command, flag, short, value]| {
        let command = command.trim_start_matches("(global)");
        let help = sandbox.kedger(command).arg("--help").run();
        let has_command =
            help.code == Some(0) && help.stdout.contains(format!("Usage: kedger {}", usage(command)).trim_end());
        let about = help.stdout.lines().next().unwrap_or_default();
        let description = if flag.is_empty() { Some(about.to_owned()) } else { describe(&help.stdout, flag, short) };
        let is_disclaimed = |text: &str| text.contains("Not supported yet") || text.contains("Not needed");
        if has_command && is_disclaimed(about) {
            return Ok("not supported yet");
        }
        if has_command && description.is_some_and(|text| !is_disclaimed(&text)) {
            return Ok("implemented");
        }
        // What is left must speak for itself. With no --yes and no network, nothing can come of trying it.
        let line = match command {
            "" => "version",
            "create cluster" => "create cluster a.k8s.local --zones us-east-1a --dry-run -o yaml",
            "create instancegroup" => "create instancegroup a",
            _ => command,
        };
        let answer = sandbox.kedger(line).args(flag).args(if value.is_empty() { "" } else { "1" }).run();
        let name = if has_command { flag } else { command };
        let says = |status| answer.stderr.lines().any(|line| line.contains(name) && line.contains(status));
        if says("not supported yet") && answer.code == Some(1) {
            Ok("not supported yet")
        } else if says("not needed") {
            Ok("not needed")
        } else {
            Err(format!("it has no status: {}", answer.stderr.lines().next().unwrap_or("nothing is said")))
        }
    });
}

/// A flag's entry in a command's help, if it has one with this short form.
fn describe(help: &str, flag: &str, short: &str) -> Option<String> {
    let is_entry = |line: &&str| line.starts_with("  -") || line.starts_with("      --");
    let is_ours = |line: &&str| {
        let names: Vec<&str> = line.split([' ', ',', '[', '=']).filter(|word| !word.is_empty()).take(2).collect();
        is_entry(line) && names.contains(&flag) && (short.is_empty() || names.contains(&short))
    };
    let mut lines = help.lines().skip_while(|line| !is_ours(line));
    Some(lines.next().into_iter().chain(lines.take_while(|line| !is_entry(line))).collect())
        .filter(|it: &String| !it.is_empty())
}

/// A command as its help names it. A shell is an argument.
fn usage(command: &str) -> &str {
    if command.starts_with("completion ") { "completion" } else { command }
}

/// The rows of a table of four columns, without its header.
fn rows(reference: &Path, name: &str) -> Vec<[String; 4]> {
    let path = reference.join(name);
    let text = text_of(&path);
    let row = |line: &str| {
        let mut cells = line.split('\t');
        std::array::from_fn(|_| cells.next().unwrap_or_default().to_owned())
    };
    text.lines().skip(1).map(row).collect()
}

/// Prints how many rows have each status, and fails with those that have none.
fn tally(what: &str, rows: &[[String; 4]], status: impl Fn(&[String; 4]) -> Result<&'static str, String>) {
    let (mut counts, mut faults) = (BTreeMap::<&str, usize>::new(), Vec::new());
    for row in rows {
        match status(row) {
            Ok(status) => *counts.entry(status).or_default() += 1,
            Err(fault) => faults.push(format!("{}: {fault}", row.join(" ").trim_end())),
        }
    }
    let counts: Vec<String> = counts.iter().map(|(status, count)| format!("{count} {status}")).collect();
    println!("{} {what}: {}", rows.len(), counts.join("; "));
    assert!(!rows.is_empty() && faults.is_empty(), "{} rows fail:\n{}", faults.len(), faults.join("\n"));
}
