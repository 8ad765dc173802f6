//! Reading certificates.

use std::net::IpAddr;

use jiff::Timestamp;
use x509_parser::certificate::X509Certificate;
use x509_parser::extensions::GeneralName;
use x509_parser::pem::Pem;
use x509_parser::time::ASN1Time;
use x509_parser::x509::AttributeTypeAndValue;

use crate::PkiError;

/// What a certificate claims. Nothing here shows who signed it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CertificateInfo {
    /// Empty if the subject has none.
    pub common_name: String,
    pub organization: Option<String>,
    /// DNS names and IP addresses, in the certificate's order.
    pub names: Vec<String>,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
}

impl CertificateInfo {
    /// Reads the first certificate in the text.
    pub fn parse(pem: &str) -> Result<Self, PkiError> {
        with_certificate(pem, Self::of)
    }

    pub(crate) fn of(certificate: &X509Certificate<'_>) -> Result<Self, PkiError> {
        let timestamp = |time: ASN1Time| Timestamp::from_second(time.timestamp()).map_err(unreadable);
        let names = certificate.subject_alternative_name().map_err(unreadable)?;
        Ok(Self {
            common_name: first_text(certificate.subject().iter_common_name()).unwrap_or_default(),
            organization: first_text(certificate.subject().iter_organization()),
            names: names.iter().flat_map(|names| &names.value.general_names).filter_map(host).collect(),
            not_before: timestamp(certificate.validity().not_before)?,
            not_after: timestamp(certificate.validity().not_after)?,
        })
    }
}

/// Parses the first certificate in the text, for as long as `read` runs.
pub(crate) fn with_certificate<T>(
    pem: &str,
    read: impl FnOnce(&X509Certificate<'_>) -> Result<T, PkiError>,
) -> Result<T, PkiError> {
    let block = blocks(pem.as_bytes(), "CERTIFICATE").next();
    let block = block.ok_or_else(|| unreadable("it holds no whole CERTIFICATE block"))?;
    read(&block.parse_x509().map_err(unreadable)?)
}

/// The PEM blocks with this label, up to the first damage.
pub(crate) fn blocks(text: &[u8], label: &str) -> impl Iterator<Item = Pem> {
    Pem::iter_from_buffer(text).map_while(Result::ok).filter(move |block| block.label == label)
}

pub(crate) fn first_text<'a>(mut values: impl Iterator<Item = &'a AttributeTypeAndValue<'a>>) -> Option<String> {
    values.next()?.as_str().ok().map(str::to_owned)
}

fn host(name: &GeneralName<'_>) -> Option<String> {
    match *name {
        GeneralName::DNSName(name) => Some(name.to_owned()),
        GeneralName::IPAddress(bytes) => {
            let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
            let address = v4.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from));
            address.ok().map(|address| address.to_string())
        }
        _ => None,
    }
}

fn unreadable(cause: impl ToString) -> PkiError {
    PkiError::ReadCertificate(cause.to_string())
}
