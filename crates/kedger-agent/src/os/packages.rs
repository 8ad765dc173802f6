//! Installs the distribution's packages, with apt or dnf.

use kedger_spec::Proxy;
use kedger_state::problem;

use super::has_program;
use crate::report::diagnosed;
use crate::system::{run, run_with_variables};

/// Keeps a file that `fileAssets` wrote, and waits for cloud-init or an automatic update to finish.
const APT_INSTALL: [&str; 7] = [
    "install",
    "--yes",
    "--no-remove",
    "--no-install-recommends",
    "--option=Dpkg::Options::=--force-confold",
    "--option=DPkg::Lock::Timeout=60",
    "--",
];

/// Installs the packages that are missing. With none missing, it uses no network.
pub(super) async fn install(packages: impl IntoIterator<Item = &str>, proxy: Option<&Proxy>) -> anyhow::Result<()> {
    let is_debian = is_debian();
    let mut missing = Vec::new();
    for package in packages {
        if !is_installed(package, is_debian).await {
            missing.push(package);
        }
    }
    if missing.is_empty() {
        return Ok(());
    }
    let mut variables = proxy.map(Proxy::variables).unwrap_or_default();
    variables.push(("DEBIAN_FRONTEND", "noninteractive".to_owned()));
    let mut failures = Vec::new();
    let mut stale_lists = None;
    if is_debian {
        // An installation that was cut short blocks all others. If this cannot finish it, apt says why.
        let _ = run_with_variables("dpkg", ["--force-confold", "--configure", "--pending"], &variables).await;
        // One broken source fails the update, though the others may have the package.
        stale_lists = run_with_variables("apt-get", ["update"], &variables).await.err();
    }
    // One at a time, so that a failure has a name.
    for package in missing {
        let installed = if is_debian {
            run_with_variables("apt-get", APT_INSTALL.into_iter().chain([package]), &variables).await
        } else {
            run_with_variables("dnf", ["install", "--assumeyes", &rpm_name(package)], &variables).await
        };
        failures.extend(installed.err().map(|error| format!("cannot install the package {package}: {error:#}")));
    }
    if failures.is_empty() {
        return Ok(());
    }
    failures.extend(stale_lists.map(|error| format!("before that: {error:#}")));
    Err(diagnosed(problem::PACKAGE, failures.join("; ")))
}

/// Whether the distribution is of Debian's family. Any other is taken to have dnf.
pub(super) fn is_debian() -> bool {
    has_program("dpkg-query") && (has_program("apt-get") || !has_program("dnf"))
}

async fn is_installed(package: &str, is_debian: bool) -> bool {
    if !is_debian {
        let name = rpm_name(package);
        return run("rpm", ["--query", &name]).await.is_ok()
            || run("rpm", ["--query", "--whatprovides", &name]).await.is_ok();
    }
    let (name, version) = package.split_once('=').map_or((package, None), |(name, version)| (name, Some(version)));
    let shown = run("dpkg-query", ["--show", "--showformat=${db:Status-Status} ${Version}\\n", "--", name]).await;
    shown.is_ok_and(|shown| dpkg_has(&shown, version))
}

fn dpkg_has(shown: &str, version: Option<&str>) -> bool {
    let mut installed = shown.lines().filter_map(|line| line.strip_prefix("installed "));
    installed.any(|found| version.is_none_or(|version| version == found))
}

fn rpm_name(package: &str) -> String {
    package.replace('=', "-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_finished_installation_of_the_right_version_counts() {
        assert!(dpkg_has("not-installed \ninstalled 1:2.3-1\n", None));
        assert!(dpkg_has("installed 1:2.3-1\n", Some("1:2.3-1")));
        assert!(!dpkg_has("installed 1:2.3-1\n", Some("1:2.3")));
        assert!(!dpkg_has("half-installed 1\nconfig-files 1\n", None));
    }
}
