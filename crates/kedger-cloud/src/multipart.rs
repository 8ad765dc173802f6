//! User-data with the user's own parts, as the MIME archive that cloud-init reads.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kedger_spec::{BOOTSTRAP_PART, UserDataPart};

use crate::CloudError;

/// Base64 has no `-`, so no encoded part can hold this.
const BOUNDARY: &str = "kedger-part";
/// MIME's limit for a line that is not encoded.
const LONGEST_LINE: usize = 998;
/// These make MIME's 76 characters of base64.
const BYTES_A_LINE: usize = 57;

/// A machine's whole user-data: the `bootstrap` script alone, or an archive of it and the `extra` parts.
pub fn user_data(bootstrap: String, extra: &[UserDataPart]) -> Result<String, CloudError> {
    if extra.is_empty() {
        return Ok(bootstrap);
    }
    let own =
        UserDataPart { name: BOOTSTRAP_PART.into(), content_type: "text/x-shellscript".into(), content: bootstrap };
    let mut archive = format!("Content-Type: multipart/mixed; boundary=\"{BOUNDARY}\"\r\nMIME-Version: 1.0\r\n");
    for part in [&own].into_iter().chain(extra) {
        let (kind, name) = (&part.content_type, part.file_name());
        if !kind.strip_prefix("text/").is_some_and(|it| it.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')) {
            return Err(CloudError::permanent(format!("cannot write user-data: {name} has the type {kind:?}")));
        }
        let (encoding, body) = encode(&part.content);
        archive += &format!(
            "\r\n--{BOUNDARY}\r\n\
             Content-Type: {kind}\r\n\
             Content-Disposition: attachment; filename=\"{name}\"\r\n\
             Content-Transfer-Encoding: {encoding}\r\n\
             \r\n\
             {body}"
        );
    }
    Ok(format!("{archive}\r\n--{BOUNDARY}--\r\n"))
}

/// Text stays as it is where that is safe, since clouds allow little user-data and people read it.
fn encode(content: &str) -> (&'static str, String) {
    let is_plain = content.bytes().all(|byte| byte.is_ascii_graphic() || b" \t\n".contains(&byte))
        && content.lines().all(|line| line.len() <= LONGEST_LINE)
        && !content.contains(BOUNDARY);
    if is_plain {
        return ("7bit", content.to_owned());
    }
    let lines: Vec<String> = content.as_bytes().chunks(BYTES_A_LINE).map(|chunk| STANDARD.encode(chunk)).collect();
    ("base64", lines.join("\r\n"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn part(name: &str, content_type: &str, content: &str) -> UserDataPart {
        UserDataPart { name: name.into(), content_type: content_type.into(), content: content.into() }
    }

    /// Each part's content, as a reader finds it that takes any mention of the boundary for one.
    fn contents(archive: &str) -> Vec<String> {
        let parts = archive.strip_suffix("\r\n--kedger-part--\r\n").unwrap().split("--kedger-part").skip(1);
        let parts: Vec<&str> = parts.collect();
        let content = |(index, part): (usize, &&str)| {
            let part = if index + 1 < parts.len() { part.strip_suffix("\r\n").unwrap() } else { part };
            let (headers, body) = part.split_once("\r\n\r\n").unwrap();
            assert_eq!((headers.matches('\n').count(), headers.matches('"').count()), (3, 2), "{headers}");
            if headers.ends_with("7bit") {
                return body.to_owned();
            }
            String::from_utf8(STANDARD.decode(body.replace("\r\n", "")).unwrap()).unwrap()
        };
        parts.iter().enumerate().map(content).collect()
    }

    #[test]
    fn a_script_alone_stays_a_script() {
        assert_eq!(user_data("#!/bin/sh\n".into(), &[]).unwrap(), "#!/bin/sh\n");
    }

    #[test]
    fn a_type_cannot_add_a_header() {
        assert!(user_data(String::new(), &[part("a", "text/plain\r\nLaunch-Index: 9", "a")]).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_name_or_content_breaks_the_framing(
            name in "(a|\"|\r\n|/|é){1,6}",
            content in "(--kedger-part|--|\r|\n|\t|[ -~]{1,40}|é|\0){0,8}",
        ) {
            let extra = [part(&name, "text/cloud-config", &content), part("z", "text/x-shellscript", "last\n")];
            let archive = user_data("first\n".into(), &extra).unwrap();
            prop_assert!(archive.is_ascii());
            prop_assert_eq!(contents(&archive), ["first\n", &content, "last\n"]);
        }
    }
}
