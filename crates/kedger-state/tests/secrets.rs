//! The stored form of secrets, and who may read it.

mod format;

use format::opens_whole;
use kedger_revision::SecretName;
use kedger_spec::Role;
use kedger_state::{ClusterStore, Secret, Secrets};
use kedger_store::{Access, Record, Store};
use serde_json::json;

#[test]
fn secrets_of_format_1_open_whole_and_are_never_logged() {
    let index: Secrets =
        opens_whole("Secrets", json!({ "current": { "dockerconfig": "0a", "encryptionconfig": "1b" } }));
    assert_eq!(Vec::from_iter(index.current.into_keys()), SecretName::ALL);
    let secret: Secret = opens_whole("Secret", json!({ "content": "hunter2\n" }));
    assert_eq!((format!("{secret:?}"), Secret::ACCESS), ("Secret { .. }".to_owned(), Access::Private));
}

#[test]
fn only_the_control_plane_reads_a_secret_and_no_machine_writes_one() {
    let store = ClusterStore::new(Store::file("/nowhere"), "dev").unwrap();
    for name in SecretName::ALL {
        let key = store.secret_key(name, "0a").unwrap();
        assert_eq!(key.as_str(), format!("dev/kedger/private/secrets/{name}/0a.json"));
        let covers = |folders: &[String]| folders.iter().any(|folder| key.as_str().starts_with(&format!("{folder}/")));
        for role in [Role::ControlPlane, Role::Node, Role::Bastion] {
            let grants = store.grants(role).unwrap();
            assert_eq!((covers(&grants.read), covers(&grants.write)), (role == Role::ControlPlane, false), "{role}");
        }
    }
}

#[test]
fn a_bastion_may_use_nothing_in_the_store() {
    let store = ClusterStore::new(Store::file("/nowhere"), "dev").unwrap();
    assert_eq!(store.grants(Role::Bastion).unwrap(), kedger_cloud::Grants::default());
}
