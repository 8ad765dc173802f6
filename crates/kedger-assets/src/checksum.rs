//! Reads checksum files.

use crate::{AssetError, Digest};

/// Whom a checksum file speaks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Covers {
    /// The file that it is named after, even if that was renamed since its checksum was made.
    OneFile,
    /// The files that it lists.
    ListedFiles,
}

/// Finds the digest of `file` in a bare hash or in `sha256sum` output. Other lines, such as PGP
/// armour, are passed over; a signature is not verified.
pub(crate) fn parse(text: &str, file: &str, covers: Covers, place: &str) -> Result<Digest, AssetError> {
    let entries: Vec<(Digest, &str)> = text.lines().filter_map(entry).collect();
    let mut named = entries.iter().filter(|(_, name)| *name == file).map(|(digest, _)| *digest);
    match (named.next(), entries.as_slice()) {
        (Some(digest), _) if named.all(|other| other == digest) => Ok(digest),
        (None, [(digest, _)]) if covers == Covers::OneFile => Ok(*digest),
        _ => Err(AssetError::BadChecksum { place: place.to_owned(), file: file.to_owned() }),
    }
}

fn entry(line: &str) -> Option<(Digest, &str)> {
    let line = line.trim();
    let (hash, path) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let name = path.trim_start().trim_start_matches('*').rsplit('/').next()?;
    Some((hash.parse().ok()?, name))
}

#[cfg(test)]
mod tests {
    use super::Covers::{ListedFiles, OneFile};
    use super::*;

    #[test]
    fn finds_the_digest_only_where_it_is_unambiguous() {
        let (right, other) = (Digest::of(b"right"), Digest::of(b"other"));
        let signed = format!(
            "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n{other}  runc.arm64\n{right}  runc.amd64\n\
             -----BEGIN PGP SIGNATURE-----\n\nc2lnbmF0dXJl\n-----END PGP SIGNATURE-----\n"
        );
        let cases = [
            (format!("{right}"), OneFile, Some(right)),
            (format!("{right}\r\n"), OneFile, Some(right)),
            (format!("{right}  runc.amd64\n"), OneFile, Some(right)),
            (format!("{right}  name before renaming\n"), OneFile, Some(right)),
            (format!("{other} *runc.amd64.asc\n{right} *dist/runc.amd64\n"), ListedFiles, Some(right)),
            (signed, ListedFiles, Some(right)),
            (format!("{other}  runc.arm64\n"), ListedFiles, None),
            (format!("{right}\n{other}\n"), OneFile, None),
            (format!("{right}  runc.amd64\n{other}  runc.amd64\n"), ListedFiles, None),
            ("<html>Sign in</html>".to_owned(), OneFile, None),
            (String::new(), OneFile, None),
        ];
        for (text, covers, expected) in cases {
            assert_eq!(parse(&text, "runc.amd64", covers, "here").ok(), expected, "{text}");
        }
    }
}
