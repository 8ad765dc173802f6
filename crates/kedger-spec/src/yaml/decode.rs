//! Bytes, as editors and shells save them, to UTF-8 with LF line ends.

use std::sync::Arc;

use crate::{Diagnostic, Input, Place, Severity, Source};

/// A manifest of 300 groups is about 100 KiB.
const MAX_INPUT_MIB: usize = 8;

pub(super) fn decode(input: &Input) -> Result<Arc<Source>, Box<Diagnostic>> {
    if input.bytes.len() > MAX_INPUT_MIB << 20 {
        let message = format!("{} is larger than the limit of {MAX_INPUT_MIB} MiB", input.name);
        let found = Diagnostic::new(Severity::Error, "limit", message, None);
        return Err(found.with_help("check that it is the right file, or split it into several").into());
    }
    let (text, whole) = match input.bytes[..] {
        [0xFF, 0xFE, ..] | [1..=0xFF, 0, ..] => utf16(&input.bytes, u16::from_le_bytes),
        [0xFE, 0xFF, ..] | [0, 1..=0xFF, ..] => utf16(&input.bytes, u16::from_be_bytes),
        _ => input
            .bytes
            .utf8_chunks()
            .next()
            .map_or((String::new(), true), |chunk| (chunk.valid().to_owned(), chunk.invalid().is_empty())),
    };
    // Files joined with `cat` carry a byte order mark at the start of each part.
    let mut text =
        text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n");
    // The parser takes a NUL for the end of the input, and would drop the rest in silence.
    let fault = text.find('\0').or((!whole).then_some(text.len()));
    if !text.ends_with('\n') {
        text.push('\n');
    }
    let source = Arc::new(Source { name: input.name.clone(), text });
    let Some(offset) = fault else { return Ok(source) };
    let before = source.text.get(..offset).unwrap_or_default();
    let line = before.split('\n').count();
    let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
    let place = Place { source, span: offset..offset, line, column };
    let found = Diagnostic::new(Severity::Error, "encoding", "this is not UTF-8 or UTF-16 text", Some(place));
    Err(found.with_help("save the file as UTF-8").into())
}

/// The text up to the first fault, and whether that is all of it.
fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> (String, bool) {
    let (pairs, rest) = bytes.as_chunks();
    let mut text = String::new();
    for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
        let Ok(character) = decoded else { return (text, false) };
        text.push(character);
    }
    (text, rest.is_empty())
}
