//! `create`, `get` and `delete` for secrets and SSH keys.

use std::os::unix::fs::PermissionsExt;

use lab::files_under;

use crate::{NAME, files, sandbox_with_manifest};

const DOCKER: &str = r#"{"auths": {"registry.example.com": {"username": "ci", "password": "hunter2"}}}"#;
const ENCRYPTION: &str = "
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- resources: [secrets]
  providers:
  - aescbc: {keys: [{name: one, secret: hunter2hunter2hunter2A==}]}
";
const KEY: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIK4+sLBljY3I//k6CjVcjD9jsdi3VVjJGD9PBgQqjbkG ops@example.com";
/// As `ssh-keygen -l` prints them, with and without `-E md5`.
const FINGERPRINTS: &str =
    "73:60:28:69:c2:2f:1b:f2:7d:9a:2e:0b:30:d2:ad:cf SHA256:GdUyaaRwBaqc1jby1QrGWOYP4TbqLokJUbmEIMlJ6Ow";

fn credential(key: &str) -> String {
    format!("{{apiVersion: kops/v1alpha2, kind: SSHCredential, metadata: {{name: admin}}, spec: {{publicKey: {key}}}}}")
}

#[test]
fn a_secret_is_stored_privately_replaced_by_force_and_never_shown() {
    let sandbox = sandbox_with_manifest();
    let cluster = sandbox.cluster(NAME);
    let version = || cluster.kedger("get secret dockerconfig -o json").ok().json()[0]["version"].clone();
    cluster.kedger("get secrets").exits(1).says("no secrets found");
    sandbox.kedger("create secret dockerconfig -f -").arg(NAME).stdin(DOCKER).ok().prints("Stored");
    cluster.kedger("create secret encryptionconfig -f -").stdin(ENCRYPTION).ok().says("no effect until");
    assert_eq!(cluster.kedger("get secrets").ok().rows(), ["NAME", "dockerconfig", "encryptionconfig"]);
    for format in ["yaml", "json"] {
        assert!(!cluster.kedger("get secrets").arg("-o").arg(format).ok().to_string().contains("hunter2"));
    }
    let holders: Vec<_> = files(&sandbox).into_iter().filter(|(_, content)| content.contains("hunter2")).collect();
    assert_eq!(holders.len(), 2);
    for (file, _) in holders {
        assert!(file.starts_with(cluster.stored("kedger/private")));
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }

    let (first, other) = (version(), DOCKER.replace("ci", "cd"));
    cluster.kedger("create secret dockerconfig -f -").stdin(DOCKER).ok().prints("Unchanged");
    cluster.kedger("create secret dockerconfig -f -").stdin(&other).exits(1).says("--force");
    cluster.kedger("delete secret dockerconfig admin").exits(1).says(r#""admin" not found"#);
    assert_eq!(version(), first);
    cluster.kedger("create secret dockerconfig --force -f -").stdin(&other).ok();
    assert_ne!(version(), first);

    cluster.kedger("delete secret dockerconfig encryptionconfig").ok();
    assert!(files(&sandbox).values().all(|content| !content.contains("hunter2")));
    cluster.kedger("create secret dockerconfig -f -").stdin(DOCKER).ok();
    assert_ne!(version(), first, "a version must not follow from the content");
}

#[test]
fn bad_input_is_not_echoed_and_changes_nothing() {
    let sandbox = sandbox_with_manifest();
    let (cluster, before) = (sandbox.cluster(NAME), files(&sandbox));
    for (command, input, fault) in [
        ("secret dockerconfig -f -", &DOCKER[..DOCKER.len() - 1], "not JSON at line 1"),
        ("secret encryptionconfig -f -", DOCKER, "kind: EncryptionConfiguration"),
        ("secret encryptionconfig -f -", &ENCRYPTION.replace("A==", ""), "keys[0].secret is not"),
        ("secret encryptionconfig -f -", &ENCRYPTION.replace("]}", ""), "not one YAML document"),
        ("secret ciliumpassword -f -", "", "Cilium is not supported yet"),
        ("secret ciliumpassword", "", "Cilium is not supported yet"),
        ("sshpublickey -i -", "-----BEGIN RSA PRIVATE KEY-----\nhunter2\n", "is a private key"),
        ("sshpublickey -i -", "ssh-rsa hunter2", "cut short"),
    ] {
        let output = cluster.kedger("create").args(command).stdin(input).exits(1);
        assert!(!output.says(fault).to_string().contains("hunter2"), "{output}");
    }
    sandbox.kedger("create secret dockerconfig other -f -").stdin(DOCKER).exits(1).says("not found");
    assert_eq!(files(&sandbox), before);
}

#[test]
fn an_ssh_public_key_is_an_ssh_credential() {
    let sandbox = sandbox_with_manifest();
    let cluster = sandbox.cluster(NAME);
    for _ in 0..2 {
        sandbox.kedger("create sshpublickey -i -").arg(NAME).stdin(KEY).ok().says("local machines have no SSH");
    }
    assert_eq!(cluster.kedger("get sshpublickeys").ok().rows(), ["ID FINGERPRINT", FINGERPRINTS]);
    assert_eq!(files_under(&cluster.stored("objects")).len(), 1);
    cluster.kedger("create -f -").stdin(credential(KEY)).exits(1).says("already exists");
    cluster
        .kedger("create sshpublickey -i -")
        .stdin(KEY.replace("jbkG", "jbkH"))
        .exits(1)
        .says("another SSH public key");
    cluster.kedger("delete sshpublickey").ok();
    cluster.kedger("get ssh").exits(1).says("no SSH public key");

    cluster.kedger("create -f -").stdin(credential("ssh-rsa AAA...")).ok();
    let listed = cluster.kedger("get sshpublickey -o json").ok();
    assert_eq!(listed.says("is not a whole").json()[0]["publicKey"], "ssh-rsa AAA...");
    cluster.kedger("delete sshpublickey").ok();
    cluster.kedger("delete sshpublickey").exits(1).says("no SSH public key");
}
