//! What is accepted as a secret, and which changes of encryption are risks.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::docker;
use super::encryption::Encryption;
use super::readability::{Risk, risks};

fn aes(name: &str, byte: u8) -> Value {
    json!({"aescbc": {"keys": [{"name": name, "secret": STANDARD.encode([byte; 32])}]}})
}

fn plain() -> Value {
    json!({"identity": {}})
}

fn config(resource: &str, providers: &[Value]) -> String {
    let resources = json!([{"resources": [resource], "providers": providers}]);
    json!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration", "resources": resources})
        .to_string()
}

fn secrets(providers: &[Value]) -> Encryption {
    Encryption::parse(&config("secrets", providers)).unwrap()
}

#[track_caller]
fn assert_risks(old: &Encryption, new: &Encryption, expected: &[Risk]) {
    assert_eq!(Vec::from_iter(risks(old, new).into_iter().map(|(risk, _)| risk)), expected);
}

#[test]
fn a_rotation_in_steps_risks_only_its_last() {
    let (one, two) = (|| aes("one", 1), || aes("two", 2));
    assert_risks(&secrets(&[one()]), &secrets(&[one(), two()]), &[]);
    assert_risks(&secrets(&[one(), two()]), &secrets(&[two(), one()]), &[]);
    assert_risks(&secrets(&[two(), one()]), &secrets(&[two()]), &[Risk::DropsReader]);
    assert_risks(&secrets(&[one()]), &secrets(&[two(), one()]), &[Risk::WritesAhead]);
}

#[test]
fn a_writing_key_is_dropped_when_its_name_bytes_provider_or_resource_changes() {
    let old = secrets(&[aes("one", 1), plain()]);
    for other in [aes("renamed", 1), aes("one", 2), json!({"aesgcm": aes("one", 1)["aescbc"]})] {
        assert_risks(&old, &secrets(&[other, plain()]), &[Risk::DropsWritingKey, Risk::WritesAhead]);
    }
    assert_risks(&old, &Encryption::default(), &[Risk::DropsWritingKey]);
    for (pattern, keeps) in [("*.*", true), ("*.", true), ("secrets.", true), ("*.apps", false), ("configmaps", false)]
    {
        let new = Encryption::parse(&config(pattern, &[aes("one", 1), plain()])).unwrap();
        assert_eq!(risks(&old, &new).contains(&(Risk::DropsWritingKey, "secrets".into())), !keeps, "{pattern}");
    }
}

#[test]
fn switching_on_or_off_goes_through_identity() {
    let none = Encryption::default();
    assert_risks(&none, &secrets(&[aes("one", 1)]), &[Risk::DropsPlainText, Risk::WritesAhead]);
    assert_risks(&none, &secrets(&[plain(), aes("one", 1)]), &[]);
    assert_risks(&secrets(&[plain(), aes("one", 1)]), &none, &[Risk::DropsReader]);
}

#[test]
fn a_bad_encryption_config_is_placed_and_not_quoted() {
    let key = |key: Value| config("secrets", &[json!({"aescbc": {"keys": [key]}})]);
    for (text, fault) in [
        ("a: b\nhunter2: [".to_owned(), "not one YAML document at line"),
        ("hunter2".to_owned(), "kind: EncryptionConfiguration"),
        (config("Hunter2", &[plain()]), "resources[0].resources[0] is not a resource"),
        (config("*", &[plain()]), "is not a resource"),
        (config("secrets", &[]), "resources[0].providers must be a list"),
        (config("secrets", &[json!({"identity": null})]), "exactly one provider"),
        (config("secrets", &[json!({"kms": {"name": "a", "endpoint": "hunter2"}})]), "kms.endpoint must start"),
        (key(json!({"name": "a", "secret": "hunter2="})), "providers[0].aescbc.keys[0].secret is not 16, 24 or 32"),
        (key(json!({"name": "a", "hunter2": null})), "keys[0] must be a map with no other fields"),
    ] {
        let error = Encryption::parse(&text).err().unwrap();
        assert!(error.contains(fault) && !error.contains("unter2"), "{error}");
    }
}

#[test]
fn a_docker_config_needs_a_password_that_the_kubelet_can_read() {
    let check = |entries: Value| docker::check(&json!({"auths": entries}).to_string());
    assert_eq!(check(json!({"a": {"auth": "YTpiYw=="}, "b": {"auth": "YTpiYw"}})), Ok(vec![]));
    assert!(check(json!({"a": {"username": "a", "password": "b"}, "b": {}})).unwrap()[0].starts_with("entry 2 "));
    for (outcome, fault) in [
        (docker::check("{\n\"hunter2"), "not JSON at line 2"),
        (docker::check("\"hunter2\""), "no `auths`"),
        (check(json!({"hunter2": {}})), "credsStore"),
        (check(json!({"a": "hunter2"})), "is not an object"),
        (check(json!({"a": {"auth": "hunter2="}})), "entry 1 of `auths` has an `auth` that is not"),
    ] {
        let error = outcome.unwrap_err();
        assert!(error.contains(fault) && !error.contains("hunter2"), "{error}");
    }
}
