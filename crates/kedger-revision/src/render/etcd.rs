//! etcd's units.

use kedger_spec::{Component, ControlPlane};

use super::{Machine, RenderError, Rendering, Unit};
use crate::layout::{Etcd, authority, certificate, key, leaf};

pub(super) fn render(settings: &ControlPlane, machine: &Machine, out: &mut Rendering) -> Result<(), RenderError> {
    for (name, component) in &settings.etcd {
        let etcd = Etcd::named(name).ok_or_else(|| RenderError::UnknownEtcd(name.clone()))?;
        out.add(&member(etcd, component, machine));
    }
    Ok(())
}

/// All goes through the environment: etcd exits when a flag and a user's variable name one setting.
fn member(etcd: Etcd, component: &Component, machine: &Machine) -> Unit {
    let identity = leaf::etcd_member(etcd.name);
    let client_url = format!("https://{}:{}", machine.address, etcd.client_port);
    let mut unit = Unit::binary(&etcd.unit(), "etcd")
        .env("ETCD_DATA_DIR", etcd.data_dir())
        .env("ETCD_LISTEN_CLIENT_URLS", format!("{},{client_url}", etcd.local_url()))
        .env("ETCD_ADVERTISE_CLIENT_URLS", client_url)
        .env("ETCD_LISTEN_PEER_URLS", format!("https://{}:{}", machine.address, etcd.peer_port))
        .env("ETCD_CERT_FILE", certificate(&identity))
        .env("ETCD_KEY_FILE", key(&identity))
        .env("ETCD_CLIENT_CERT_AUTH", true)
        .env("ETCD_TRUSTED_CA_FILE", certificate(&leaf::etcd_trust(etcd.name)))
        .env("ETCD_PEER_CERT_FILE", certificate(&identity))
        .env("ETCD_PEER_KEY_FILE", key(&identity))
        .env("ETCD_PEER_CLIENT_CERT_AUTH", true)
        .env("ETCD_PEER_TRUSTED_CA_FILE", certificate(&authority::etcd(etcd.name)))
        // Optional, because the file does not exist yet while the unit waits for its gate.
        .directive(format!("EnvironmentFile=-{}", etcd.membership_file()));
    for (flag, values) in &component.flags {
        unit = unit.env(&format!("ETCD_{}", flag.to_uppercase().replace('-', "_")), values.join(","));
    }
    unit.configured(&Component { flags: Default::default(), ..component.clone() })
}
