//! Sets kernel parameters.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use kedger_spec::Sysctl;
use kedger_state::problem;

use crate::report::diagnosed;
use crate::system::units::once_a_boot;

/// Sets all that it can, and names the rest. Once all are set, a restarted agent leaves them alone.
pub(super) async fn apply(sysctls: &[Sysctl]) -> anyhow::Result<()> {
    once_a_boot("sysctls", async { apply_under(Path::new("/proc/sys"), sysctls) }).await
}

fn apply_under(root: &Path, sysctls: &[Sysctl]) -> anyhow::Result<()> {
    let mut failures = Vec::new();
    for Sysctl { path, value, optional } in sysctls {
        for file in expand(root, path) {
            if let Some(error) = set(&file, value).err().filter(|_| !optional) {
                let cause = match error.kind() {
                    io::ErrorKind::NotFound => "this machine has no such parameter".to_owned(),
                    _ => error.to_string(),
                };
                failures.push(format!("cannot set the sysctl {} to {value:?}: {cause}", path.replace('/', ".")));
            }
        }
    }
    if failures.is_empty() { Ok(()) } else { Err(diagnosed(problem::SYSCTL, failures.join("; "))) }
}

/// Writing some parameters resets others, so one that is right already is left as it is.
fn set(file: &Path, value: &str) -> io::Result<()> {
    if fs::read_to_string(file).is_ok_and(|found| found.trim_end().replace('\t', " ") == value) {
        return Ok(());
    }
    OpenOptions::new().write(true).truncate(true).open(file)?.write_all(format!("{value}\n").as_bytes())
}

/// The files that a path names, where a part may be `*`.
fn expand(root: &Path, path: &str) -> Vec<PathBuf> {
    let children = |folder: &PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    path.split('/').fold(vec![root.to_owned()], |folders, part| match part {
        "*" => folders.iter().flat_map(children).collect(),
        _ => folders.iter().map(|folder| folder.join(part)).collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_parameter_is_named_and_holds_no_other_back() {
        let root = tempfile::tempdir().unwrap();
        let files = ["eth0", "lo"].map(|link| root.path().join(format!("conf/{link}/rp_filter")));
        files.iter().for_each(|file| crate::system::files::write(file, "2\n", 0o644).unwrap());
        let sysctls = [("conf/typo", false), ("conf/newer", true), ("conf/*/rp_filter", false)]
            .map(|(path, optional)| Sysctl { path: path.into(), value: "0".into(), optional });

        let error = apply_under(root.path(), &sysctls).unwrap_err().to_string();
        assert_eq!(error, "cannot set the sysctl conf.typo to \"0\": this machine has no such parameter");
        assert_eq!(files.map(|file| fs::read_to_string(file).unwrap()), ["0\n", "0\n"]);
    }
}
