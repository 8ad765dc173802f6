//! Takes the programs out of a release archive.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use crate::AssetError;
use crate::staged::Staged;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const BUFFER_BYTES: usize = 256 * 1024;
const DOC_DIRS: [&str; 4] = ["doc", "docs", "documentation", "man"];
const DOC_PREFIXES: [&str; 7] = [".", "changelog", "copying", "licence", "license", "notice", "readme"];
const DOC_SUFFIXES: [&str; 4] = [".html", ".json", ".md", ".txt"];

/// Unpacks the regular files of a verified tar archive, plain or gzipped, flat into `dir` as
/// executables, and returns their sorted names. Docs and licences are left out. Blocking.
///
/// Each file appears atomically, and none before the whole archive has been read.
pub fn unpack_binaries(archive: &Path, dir: &Path) -> Result<Vec<String>, AssetError> {
    let bad = |cause: String| AssetError::BadArchive { archive: archive.to_owned(), cause };
    // The tar reader quotes the bytes of a header that it cannot read.
    let unreadable = |error: io::Error| bad(error.to_string().escape_debug().take(200).collect());
    let mut tar = tar::Archive::new(open(archive).map_err(AssetError::io("read", archive))?);
    let mut programs = BTreeMap::new();
    for entry in tar.entries().map_err(unreadable)? {
        let mut entry = entry.map_err(unreadable)?;
        let kind = entry.header().entry_type();
        let Some(name) = program_name(&entry.path().map_err(unreadable)?) else {
            continue;
        };
        if !kind.is_file() && !kind.is_gnu_sparse() {
            continue;
        }
        let dest = dir.join(&name);
        let staged = Staged::beside(&dest)?;
        let length = write(&mut entry, staged.file()).map_err(AssetError::io("unpack", &dest))?;
        if length != entry.size() {
            return Err(bad(format!("it ends in the middle of {name}")));
        }
        if programs.insert(name.clone(), staged).is_some() {
            return Err(bad(format!("it holds two files named {name}")));
        }
    }
    if programs.is_empty() {
        return Err(bad("it holds no program".to_owned()));
    }
    programs.into_iter().map(|(name, staged)| staged.commit(0o755).map(|()| name)).collect()
}

fn open(archive: &Path) -> io::Result<Box<dyn Read>> {
    let mut reader = BufReader::with_capacity(BUFFER_BYTES, File::open(archive)?);
    if reader.fill_buf()?.starts_with(&GZIP_MAGIC) {
        Ok(Box::new(MultiGzDecoder::new(reader)))
    } else {
        Ok(Box::new(reader))
    }
}

fn write(content: &mut impl Read, file: &File) -> io::Result<u64> {
    let mut writer = BufWriter::with_capacity(BUFFER_BYTES, file);
    let length = io::copy(content, &mut writer)?;
    writer.flush()?;
    Ok(length)
}

/// Only the last component is kept, so no entry can reach outside the directory.
fn program_name(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_str()?;
    let lower = name.to_ascii_lowercase();
    let is_doc = DOC_PREFIXES.iter().any(|prefix| lower.starts_with(prefix))
        || DOC_SUFFIXES.iter().any(|suffix| lower.ends_with(suffix))
        || path.iter().any(|component| DOC_DIRS.iter().any(|dir| component.eq_ignore_ascii_case(dir)));
    (!is_doc).then(|| name.to_owned())
}
