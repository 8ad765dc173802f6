//! The clock and automatic updates, on a machine that has its own kernel.

use std::path::Path;

use anyhow::Context;
use kedger_spec::System;

use super::{has_program, packages};
use crate::system::units::once_a_boot;
use crate::system::{files, systemctl};

const TIMESYNCD: [&str; 2] = ["/usr/lib/systemd/systemd-timesyncd", "/lib/systemd/systemd-timesyncd"];
/// It sorts after the distribution's own `20auto-upgrades`.
const APT_PERIODIC: &str = "/etc/apt/apt.conf.d/21kedger-updates";

/// Runs the time service that the image has, or else chrony.
pub(super) async fn keep_time(system: &System) -> anyhow::Result<()> {
    if system.unmanaged_clock {
        return Ok(());
    }
    let work = async {
        let service = if !has_program("chronyd") && TIMESYNCD.iter().any(|path| Path::new(path).exists()) {
            if let Some(server) = &system.time_server {
                files::write("/etc/systemd/timesyncd.conf.d/kedger.conf", format!("[Time]\nNTP={server}\n"), 0o644)?;
            }
            "systemd-timesyncd"
        } else {
            packages::install(["chrony"], system.proxy.as_ref()).await?;
            let (service, config) = if packages::is_debian() {
                ("chrony", "/etc/chrony/chrony.conf")
            } else {
                ("chronyd", "/etc/chrony.conf")
            };
            if let Some(server) = &system.time_server {
                files::write(config, with_server(&files::read(config)?, server), 0o644)?;
            }
            service
        };
        systemctl(["enable", service]).await?;
        systemctl(["restart", service]).await.map(drop)
    };
    once_a_boot("clock", work).await.context("cannot keep the clock right; `ntp.managed: false` leaves it to the image")
}

fn with_server(chrony: &str, server: &str) -> String {
    if chrony.lines().any(|line| line.split_whitespace().take(2).eq(["server", server])) {
        return chrony.to_owned();
    }
    format!("server {server} prefer iburst\n{chrony}")
}

/// Turns Debian's and Ubuntu's automatic security updates on or off. Other distributions are left as they are.
pub(super) async fn set_update_policy(system: &System) -> anyhow::Result<()> {
    if !packages::is_debian() {
        return Ok(());
    }
    if system.external_updates {
        return files::write(APT_PERIODIC, "APT::Periodic::Enable \"0\";\n", 0o644);
    }
    let days = [("Update-Package-Lists", 1), ("Unattended-Upgrade", 1), ("AutocleanInterval", 7)];
    files::write(
        APT_PERIODIC,
        days.map(|(task, days)| format!("APT::Periodic::{task} \"{days}\";\n")).concat(),
        0o644,
    )?;
    let installed = packages::install(["unattended-upgrades"], system.proxy.as_ref()).await;
    installed.context("cannot turn automatic updates on; `updatePolicy: external` does without them")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clouds_time_server_is_added_once() {
        let once = with_server("# server time.test\nrtcsync\n", "time.test");
        assert_eq!(once, "server time.test prefer iburst\n# server time.test\nrtcsync\n");
        assert_eq!(with_server(&once, "time.test"), once);
    }
}
