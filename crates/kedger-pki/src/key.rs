//! Private keys.

use std::fmt;

use rcgen::{CertificateParams, KeyPair, PKCS_ECDSA_P256_SHA256};
use serde::{Deserialize, Serialize};

use crate::PkiError;
use crate::authority::subject;

/// A private key, serialized as PKCS#8 PEM. `Debug` does not show it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct PrivateKey(String);

impl PrivateKey {
    /// A new ECDSA P-256 key.
    pub fn generate() -> Result<Self, PkiError> {
        let pair = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).map_err(PkiError::crypto("generate a key"))?;
        Ok(Self(pair.serialize_pem()))
    }

    /// Reads an unencrypted PKCS#8 key.
    pub fn from_pem(pem: &str) -> Result<Self, PkiError> {
        Ok(Self(read_pair(pem)?.serialize_pem()))
    }

    /// The key itself, as PKCS#8.
    pub fn pem(&self) -> &str {
        &self.0
    }

    /// The public half, as a `PUBLIC KEY` block.
    pub fn public_pem(&self) -> Result<String, PkiError> {
        Ok(self.pair()?.public_key_pem())
    }

    /// A signing request that proves possession of this key.
    pub fn signing_request(&self, common_name: &str) -> Result<String, PkiError> {
        let mut params = CertificateParams::default();
        params.distinguished_name = subject(common_name, None)?;
        let request = params.serialize_request(&self.pair()?).and_then(|request| request.pem());
        request.map_err(PkiError::crypto("make a signing request"))
    }

    pub(crate) fn pair(&self) -> Result<KeyPair, PkiError> {
        read_pair(&self.0)
    }
}

/// The parser's own error is dropped, since it may quote the text.
fn read_pair(pem: &str) -> Result<KeyPair, PkiError> {
    KeyPair::from_pem(pem).map_err(|_| PkiError::ReadKey)
}

impl TryFrom<String> for PrivateKey {
    type Error = PkiError;

    fn try_from(pem: String) -> Result<Self, PkiError> {
        Self::from_pem(&pem)
    }
}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("PrivateKey(..)")
    }
}
