//! Editing a kubeconfig that holds a user's other work.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use kedger_pki::{Authority, Credential, Identity, Kubeconfig, remove_from_kubeconfig};
use serde_json::{Value, json};

fn authority() -> Authority {
    Authority::generate("kubernetes", Timestamp::UNIX_EPOCH).unwrap()
}

fn ours() -> Kubeconfig {
    Kubeconfig {
        name: "c".into(),
        server: "https://c.test".into(),
        ca_certificate: authority().certificate,
        credential: Some(Credential::Files { certificate: "/c.crt".into(), key: "/c.key".into() }),
    }
}

fn theirs() -> Value {
    json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "work", "unknown": [1],
        "clusters": [{ "name": "work", "cluster": { "server": "https://work.test" } }],
        "contexts": [{ "name": "work", "context": { "cluster": "work", "user": "sso" } }],
        "users": [{ "name": "sso", "user": { "token": "t" } }],
    })
}

#[test]
fn every_kind_of_empty_document_gives_the_plain_one() {
    let Authority { certificate, key } = authority();
    let identity = Identity { certificate, key };
    let ours = Kubeconfig { credential: Some(Credential::Embedded(identity.clone())), ..ours() };
    for empty in [Value::Null, json!({}), json!({ "kind": "Config", "clusters": null, "users": [] })] {
        assert_eq!(ours.merge_into(empty).unwrap(), ours.to_json());
    }
    let expected = json!({
        "client-certificate-data": BASE64_STANDARD.encode(&identity.certificate),
        "client-key-data": BASE64_STANDARD.encode(identity.key.pem()),
    });
    assert_eq!(ours.to_json()["users"][0]["user"], expected);
}

#[test]
fn merging_twice_and_removing_leaves_what_was_there() {
    let ours = ours();
    let mut merged = ours.merge_into(theirs()).unwrap();
    assert_eq!(merged["current-context"], "c");
    assert_eq!(ours.merge_into(merged.clone()).unwrap().to_string(), merged.to_string());
    assert!(remove_from_kubeconfig(&mut merged, "c", &ours.ca_certificate.replace('\n', "\r\n")));
    assert_eq!(merged["current-context"], "");
    merged["current-context"] = "work".into();
    assert_eq!(merged, theirs());
}

#[test]
fn a_merge_drops_only_what_would_conflict() {
    let ours = ours();
    let existing = json!({
        "clusters": [{ "name": "c", "cluster": { "server": "old", "insecure-skip-tls-verify": true, "proxy-url": "p" } }],
        "contexts": [{ "name": "c", "context": { "cluster": "old", "user": "old", "namespace": "n" } }],
        "users": [{ "name": "c", "user": { "client-key-data": "old", "token": "old", "extensions": [] } }],
    });
    let mut expected = ours.to_json();
    expected["clusters"][0]["cluster"]["proxy-url"] = "p".into();
    expected["contexts"][0]["context"]["namespace"] = "n".into();
    expected["users"][0]["user"]["extensions"] = json!([]);
    assert_eq!(ours.merge_into(existing).unwrap(), expected);
}

#[test]
fn without_a_credential_the_user_stays() {
    let ours = ours();
    let mut existing = ours.merge_into(theirs()).unwrap();
    let bare = Kubeconfig { credential: None, ..ours };
    for user in ["c", "sso"] {
        existing["contexts"][1]["context"]["user"] = user.into();
        assert_eq!(bare.merge_into(existing.clone()).unwrap(), existing);
    }
}

#[test]
fn other_documents_are_refused() {
    let cases = [
        (json!("text"), "not a mapping"),
        (json!({ "apiVersion": "v1", "kind": "Pod" }), "its kind is \"Pod\""),
        (json!({ "name": "a package" }), "none of a kubeconfig's fields"),
        (json!({ "clusters": { "c": {} } }), "clusters is not a list"),
        (json!({ "users": [{ "name": "c", "user": 1 }] }), "users[0]"),
        (json!({ "contexts": [1] }), "contexts[0]"),
    ];
    let ours = ours();
    for (mut document, expected) in cases {
        assert!(!remove_from_kubeconfig(&mut document, "c", &ours.ca_certificate));
        let error = ours.merge_into(document).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn removal_needs_proof_and_spares_what_others_use() {
    let ours = ours();
    let mut document = ours.merge_into(theirs()).unwrap();
    document["contexts"][0]["context"]["user"] = "c".into();
    let before = document.clone();
    for (name, ca) in [("c", authority().certificate), ("c", String::new()), ("work", ours.ca_certificate.clone())] {
        assert!(!remove_from_kubeconfig(&mut document, name, &ca));
        assert_eq!(document, before);
    }
    assert!(remove_from_kubeconfig(&mut document, "c", &ours.ca_certificate));
    assert_eq!(document["users"], before["users"]);
}

#[test]
fn a_rehearsal_leaves_the_entries_of_the_real_cluster_alone() {
    let (production, rehearsal) = (ours(), ours());
    let before = production.merge_into(theirs()).unwrap();
    assert_eq!(production.name_in(&before), "c");
    assert_eq!(rehearsal.name_in(&theirs()), "c");

    let name = rehearsal.name_in(&before);
    assert!(name.starts_with("c-"), "{name}");
    let mut after = Kubeconfig { name: name.clone(), ..rehearsal.clone() }.merge_into(before.clone()).unwrap();
    assert_eq!(rehearsal.name_in(&after), name);

    assert!(remove_from_kubeconfig(&mut after, "c", &rehearsal.ca_certificate));
    for list in ["clusters", "contexts", "users"] {
        assert_eq!(after[list], before[list]);
    }
}
