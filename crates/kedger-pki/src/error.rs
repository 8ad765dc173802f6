//! What can go wrong with keys, certificates and kubeconfigs.

use jiff::Timestamp;

/// A failed step. No message quotes a key.
#[derive(Debug, thiserror::Error)]
pub enum PkiError {
    /// The crypto library refused.
    #[error("cannot {step}: {cause}")]
    Crypto { step: &'static str, cause: String },
    /// The text is no usable key.
    #[error("cannot read the private key: it must be unencrypted PKCS#8 in PEM (BEGIN PRIVATE KEY)")]
    ReadKey,
    /// The text is no usable certificate.
    #[error("cannot read the certificate: {0}")]
    ReadCertificate(String),
    /// The text is no signing request, or its signature is wrong.
    #[error("cannot accept the signing request: {0}")]
    ReadRequest(String),
    /// Nobody would trust what this authority signs.
    #[error("the CA {name:?} cannot sign: {reason}")]
    UnfitAuthority { name: String, reason: &'static str },
    /// The authority has expired, or the clock is wrong.
    #[error("the CA {name:?} is valid from {from} until {until}, and it is now {now:.0}; check the clock")]
    OutsideValidity { name: String, from: Timestamp, until: Timestamp, now: Timestamp },
    /// The certificate asked for would be of no use.
    #[error("cannot make a certificate for {name:?}: {reason}")]
    Profile { name: String, reason: String },
    /// The document to merge into is something else.
    #[error("this is not a kubeconfig: {0}; repair it, or name another file")]
    NotKubeconfig(String),
}

impl PkiError {
    pub(crate) fn crypto<E: ToString>(step: &'static str) -> impl FnOnce(E) -> Self {
        move |cause| Self::Crypto { step, cause: cause.to_string() }
    }
}
