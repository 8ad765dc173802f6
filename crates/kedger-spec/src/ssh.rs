//! SSH public keys, and the SSHCredential object that holds one.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use md5::{Digest, Md5};
use serde_json::json;

use crate::manifest::{API_VERSION, CLUSTER_LABEL};
use crate::read::read_one;
use crate::{Diagnostic, Diagnostics, Object, Severity, to_yaml};

const ED25519_BYTES: usize = 32;

/// The SSHCredential `admin` of a cluster, from the text of a `.pub` file.
///
/// An error never quotes the text, which may be a private key.
pub fn ssh_credential(cluster_name: &str, key_text: &str) -> Result<Object, Diagnostics> {
    let line = only_key(key_text).map_err(|fault| {
        let help =
            "give one RSA or Ed25519 public key, such as ~/.ssh/id_ed25519.pub; `ssh-keygen -y -f PRIVATE` prints one";
        Diagnostic::new(Severity::Error, "invalid-key", format!("the SSH key {fault}"), None).with_help(help)
    })?;
    let object = json!({
        "apiVersion": API_VERSION,
        "kind": "SSHCredential",
        "metadata": {"labels": {CLUSTER_LABEL: cluster_name}, "name": "admin"},
        "spec": {"publicKey": line},
    });
    read_one("the SSHCredential", to_yaml(&object))
}

/// The bytes of an RSA or Ed25519 public key, of which fingerprints are made. `None` unless it is whole.
pub fn ssh_key_bytes(line: &str) -> Option<Vec<u8>> {
    let mut words = line.split_whitespace();
    let (algorithm, bytes) = (words.next()?, STANDARD.decode(words.next()?).ok()?);
    let is_whole = match (algorithm, fields(&bytes)?.as_slice()) {
        ("ssh-rsa", [b"ssh-rsa", exponent, modulus]) => !exponent.is_empty() && !modulus.is_empty(),
        ("ssh-ed25519", [b"ssh-ed25519", point]) => point.len() == ED25519_BYTES,
        _ => false,
    };
    is_whole.then_some(bytes)
}

/// The MD5 fingerprint of those bytes, by which kOps knows a key.
pub fn ssh_key_id(bytes: &[u8]) -> String {
    Vec::from_iter(Md5::digest(bytes).iter().map(|byte| format!("{byte:02x}"))).join(":")
}

fn only_key(text: &str) -> Result<&str, &'static str> {
    if text.contains("PRIVATE KEY-") || text.contains("PRIVATE KEY -") || text.contains("PuTTY-User-Key-File") {
        return Err("is a private key, which must stay with you");
    }
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let lines: Vec<&str> = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    match lines[..] {
        [] => Err("is empty"),
        [line] if ssh_key_bytes(line).is_some() => Ok(line),
        [line] if ["ecdsa-", "sk-", "ssh-dss "].iter().any(|other| line.starts_with(other)) => {
            Err("is of a type that EC2 does not import")
        }
        [_] => Err("is cut short, or is not in OpenSSH's format"),
        _ => Err("is not a single line: it is several keys, a wrapped one, or not in OpenSSH's format"),
    }
}

/// Splits SSH's wire format, in which each field follows its length.
fn fields(mut rest: &[u8]) -> Option<Vec<&[u8]>> {
    let mut fields = Vec::new();
    while !rest.is_empty() {
        let (length, tail) = rest.split_first_chunk()?;
        let (field, tail) = tail.split_at_checked(usize::try_from(u32::from_be_bytes(*length)).ok()?)?;
        fields.push(field);
        rest = tail;
    }
    Some(fields)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(algorithm: &str, fields: &[&[u8]]) -> String {
        let all = [algorithm.as_bytes()].into_iter().chain(fields.iter().copied());
        let bytes: Vec<u8> = all.flat_map(|field| [&(field.len() as u32).to_be_bytes(), field].concat()).collect();
        format!("{algorithm} {}", STANDARD.encode(bytes))
    }

    #[test]
    fn a_public_key_becomes_the_admin_credential() {
        for key in [key("ssh-ed25519", &[&[7; 32]]), key("ssh-rsa", &[&[1, 0, 1], &[9; 257]])] {
            let line = format!("{key} it's: \"mine\" #1");
            let object = ssh_credential("dev.k8s.local", &format!("\u{feff}{line}\r\n\r\n")).unwrap();
            assert_eq!((object.name(), object.cluster_name()), ("admin", Some("dev.k8s.local")));
            assert_eq!(object.to_json()["spec"]["publicKey"], line);
            assert!((0..key.len()).all(|end| ssh_key_bytes(&key[..end]).is_none()));
        }
    }

    #[test]
    fn anything_else_is_refused_and_not_quoted() {
        let good = key("ssh-ed25519", &[&[7; 32]]);
        for (text, fault) in [
            ("-----BEGIN OPENSSH PRIVATE KEY-----\nAAAA\n".to_owned(), "is a private key"),
            (" \n".to_owned(), "is empty"),
            ("ssh-rsa AAAA...".to_owned(), "is cut short"),
            (good.replace("ssh-ed25519", "ssh-rsa"), "is cut short"),
            (key("ecdsa-sha2-nistp256", &[b"nistp256", &[4; 65]]), "EC2 does not import"),
            (format!("{good}\n{good}"), "several keys"),
        ] {
            let error = ssh_credential("dev", &text).unwrap_err().to_string();
            assert!(error.contains(fault) && !error.contains("AAAA"), "{error}");
        }
    }
}
