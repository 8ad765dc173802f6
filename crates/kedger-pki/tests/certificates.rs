//! Certificates, judged by the verifier that rustls uses.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use kedger_pki::{Authority, CertificateInfo, PrivateKey, Profile, SigningRequest, Usage};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, UnixTime};
use x509_parser::extensions::ParsedExtension;
use x509_parser::pem::Pem;

const HOUR: i64 = 3600;
const TEN_YEARS: i64 = 3653 * 24 * HOUR;

fn at(offset: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + offset).unwrap()
}

fn authority() -> Authority {
    Authority::generate("kubernetes", at(0)).unwrap()
}

fn profile(usage: Usage) -> Profile {
    Profile {
        common_name: "system:node:i-1".into(),
        organization: Some("system:nodes".into()),
        usage,
        names: ["api.test", "10.0.0.1", "fd00::1"].map(String::from).into(),
        lifetime: Duration::from_secs(3600),
    }
}

/// Whether the certificate passes as a client, and as the server `host`.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, which plays no part in verifying")]
fn accepted(ca: &Authority, certificate: &str, host: &str, offset: i64) -> (bool, bool) {
    let der = |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
    let mut roots = rustls::RootCertStore::empty();
    roots.add(der(&ca.certificate)).unwrap();
    let (roots, ring) = (Arc::new(roots), Arc::new(rustls::crypto::ring::default_provider()));
    let now = UnixTime::since_unix_epoch(Duration::from_secs(at(offset).as_second().unsigned_abs()));
    let clients = rustls::server::WebPkiClientVerifier::builder_with_provider(roots.clone(), ring.clone());
    let servers = rustls::client::WebPkiServerVerifier::builder_with_provider(roots, ring);
    let (leaf, host) = (der(certificate), host.try_into().unwrap());
    (
        clients.build().unwrap().verify_client_cert(&leaf, &[], now).is_ok(),
        servers.build().unwrap().verify_server_cert(&leaf, &[], &host, &[], now).is_ok(),
    )
}

fn block(pem: &str) -> Pem {
    x509_parser::pem::parse_x509_pem(pem.as_bytes()).unwrap().1
}

fn with_flipped_bit(pem: &str, from_end: usize, bit: u8) -> String {
    let Pem { label, mut contents } = block(pem);
    let index = contents.len() - 1 - from_end % contents.len();
    contents[index] ^= 1 << bit;
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", BASE64_STANDARD.encode(contents))
}

#[test]
fn a_leaf_is_good_for_its_usage_names_time_and_authority_only() {
    let ca = authority();
    let issue = |usage| ca.issue(&profile(usage), at(0)).unwrap().certificate;
    assert_eq!(accepted(&ca, &issue(Usage::Client), "api.test", 0), (true, false));
    assert_eq!(accepted(&ca, &issue(Usage::Server), "api.test", 0), (false, true));
    let both = issue(Usage::Both);
    assert_eq!(accepted(&ca, &both, "10.0.0.1", -240), (true, true));
    assert_eq!(accepted(&ca, &both, "fd00::1", HOUR), (true, true));
    assert_eq!(accepted(&ca, &both, "other.test", 0), (true, false));
    assert_eq!(accepted(&ca, &both, "api.test", HOUR + 1), (false, false));
    assert_eq!(accepted(&authority(), &both, "api.test", 0), (false, false));
}

#[test]
fn a_leaf_names_its_authoritys_key_and_has_a_serial_of_its_own() {
    let ca = authority();
    let issue = || block(&ca.issue(&profile(Usage::Both), at(0)).unwrap().certificate);
    let blocks = [block(&ca.certificate), issue(), issue()];
    let [root, first, second] = blocks.each_ref().map(|block| block.parse_x509().unwrap());
    assert_ne!(first.raw_serial(), second.raw_serial());
    assert!(first.key_usage().unwrap().unwrap().value.digital_signature());
    assert!(root.key_usage().unwrap().unwrap().value.key_cert_sign());
    let own = root.extensions().iter().find_map(|extension| match extension.parsed_extension() {
        ParsedExtension::SubjectKeyIdentifier(id) => Some(id.0),
        _ => None,
    });
    let named = first.extensions().iter().find_map(|extension| match extension.parsed_extension() {
        ParsedExtension::AuthorityKeyIdentifier(id) => id.key_identifier.as_ref().map(|id| id.0),
        _ => None,
    });
    assert_eq!(named.unwrap(), own.unwrap());
}

#[test]
fn no_leaf_outlives_its_authority() {
    let ca = authority();
    for (lifetime, offset) in [(Duration::MAX, 0), (Duration::from_secs(3600), TEN_YEARS - 1)] {
        let leaf = ca.issue(&Profile { lifetime, ..profile(Usage::Both) }, at(offset)).unwrap();
        assert_eq!(CertificateInfo::parse(&leaf.certificate).unwrap().not_after, at(TEN_YEARS));
    }
}

#[test]
fn signing_takes_only_the_key_from_a_request() {
    let (ca, key) = (authority(), PrivateKey::generate().unwrap());
    let pair = rcgen::KeyPair::from_pem(key.pem()).unwrap();
    let mut greedy = rcgen::CertificateParams::new(["other.test".to_owned()]).unwrap();
    greedy.distinguished_name.push(rcgen::DnType::CommonName, "admin");
    greedy.distinguished_name.push(rcgen::DnType::OrganizationName, "system:masters");
    greedy.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    let request = SigningRequest::parse(&greedy.serialize_request(&pair).unwrap().pem().unwrap()).unwrap();
    assert_eq!(request.common_name(), "admin");

    let certificate = ca.sign(&request, &profile(Usage::Both), at(0)).unwrap();
    let Profile { common_name, organization, names, .. } = profile(Usage::Both);
    let expected = CertificateInfo { common_name, organization, names, not_before: at(-300), not_after: at(HOUR) };
    assert_eq!(CertificateInfo::parse(&certificate).unwrap(), expected);
    assert_eq!(accepted(&ca, &certificate, "api.test", 0), (true, true));
    let signed = block(&certificate);
    let signed = signed.parse_x509().unwrap();
    assert!(!signed.is_ca());
    assert_eq!(signed.public_key().raw, block(&key.public_pem().unwrap()).contents);
}

#[test]
fn a_request_must_carry_its_keys_signature() {
    let request = PrivateKey::generate().unwrap().signing_request("i-1").unwrap();
    assert_eq!(SigningRequest::parse(&request).unwrap().common_name(), "i-1");
    let error = SigningRequest::parse(&with_flipped_bit(&request, 0, 0)).unwrap_err().to_string();
    assert!(error.contains("signature"), "{error}");
    assert!(SigningRequest::parse(&authority().certificate).is_err());
}

#[test]
fn useless_certificates_are_refused_with_the_reason() {
    let (ca, good) = (authority(), || profile(Usage::Server));
    let leaf = ca.issue(&good(), at(0)).unwrap();
    let named = |name: &str| Profile { names: vec![name.into()], ..good() };
    let cases = [
        (ca.issue(&named("api.test:443"), at(0)), "\"api.test:443\" is neither"),
        (ca.issue(&named(""), at(0)), "is neither"),
        (ca.issue(&Profile { names: vec![], ..good() }, at(0)), "a server needs"),
        (ca.issue(&Profile { lifetime: Duration::ZERO, ..good() }, at(0)), "at least a second"),
        (ca.issue(&Profile { common_name: String::new(), ..good() }, at(0)), "is empty"),
        (ca.issue(&good(), at(TEN_YEARS)), "check the clock"),
        (ca.issue(&good(), at(-HOUR)), "check the clock"),
        (Authority { key: authority().key, ..ca.clone() }.issue(&good(), at(0)), "does not belong"),
        (Authority { certificate: leaf.certificate, key: leaf.key }.issue(&good(), at(0)), "not a CA's"),
    ];
    for (outcome, expected) in cases {
        let error = outcome.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn keys_are_stored_as_pem_and_never_shown() {
    let ca = authority();
    let stored = serde_json::to_value(&ca).unwrap();
    assert!(stored["key"].as_str().unwrap().starts_with("-----BEGIN PRIVATE KEY-----"));
    assert_eq!(serde_json::from_value::<Authority>(stored).unwrap(), ca);
    assert!(serde_json::from_value::<PrivateKey>(ca.certificate.clone().into()).is_err());
    assert!(!format!("{ca:?}").contains(ca.key.pem().lines().nth(1).unwrap()));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_subject_is_read_back(common_name in "\\PC{1,80}", organization in prop::option::of("\\PC{1,20}")) {
        let profile = Profile { common_name, organization, ..profile(Usage::Client) };
        let info = CertificateInfo::parse(&authority().issue(&profile, at(0)).unwrap().certificate).unwrap();
        prop_assert_eq!((info.common_name, info.organization), (profile.common_name, profile.organization));
    }

    #[test]
    fn damage_never_changes_the_name_in_a_request(from_end in 0usize..256, bit in 0u8..8) {
        let request = PrivateKey::generate().unwrap().signing_request("system:node:i-1").unwrap();
        if let Ok(request) = SigningRequest::parse(&with_flipped_bit(&request, from_end, bit)) {
            prop_assert_eq!(request.common_name(), "system:node:i-1");
        }
    }
}
