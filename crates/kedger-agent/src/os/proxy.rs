//! Tells logins and package managers of the proxy. Units have it from systemd.

use std::path::Path;

use kedger_spec::Proxy;

use crate::system::files;

const ENVIRONMENT: &str = "/etc/environment";
const APT_CONFIG_DIR: &str = "/etc/apt/apt.conf.d";

/// dnf needs no file of its own: it follows the variables.
pub(super) fn announce(proxy: &Proxy) -> anyhow::Result<()> {
    let before = if Path::new(ENVIRONMENT).exists() { files::read(ENVIRONMENT)? } else { String::new() };
    files::write(ENVIRONMENT, with_variables(&before, proxy), 0o644)?;
    if Path::new(APT_CONFIG_DIR).is_dir() {
        let lines = ["http", "https"].map(|scheme| format!("Acquire::{scheme}::Proxy \"{}\";\n", proxy.url));
        files::write(format!("{APT_CONFIG_DIR}/30kedger-proxy"), lines.concat(), 0o644)?;
    }
    Ok(())
}

fn with_variables(environment: &str, proxy: &Proxy) -> String {
    let variables = proxy.variables();
    let is_ours = |line: &str| variables.iter().any(|(name, _)| line.split('=').next() == Some(name));
    let kept = environment.lines().filter(|line| !is_ours(line)).map(|line| format!("{line}\n"));
    kept.chain(variables.iter().map(|(name, value)| format!("{name}=\"{value}\"\n"))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_variables_stay_and_a_second_pass_changes_nothing() {
        let proxy = Proxy { url: "http://proxy.test:3128".into(), excludes: ["a.test".to_owned()].into() };
        let once = with_variables("http_proxy=old\nPATH=\"/bin\"", &proxy);
        assert!(once.starts_with("PATH=\"/bin\"\nHTTP_PROXY=\"http://proxy.test:3128\"\n"), "{once}");
        assert!(!once.contains("old"), "{once}");
        assert_eq!(with_variables(&once, &proxy), once);
    }
}
