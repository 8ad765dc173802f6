//! What to do about a syntax error, when pasting has left a trace that the parser cannot name.

/// Help for an error at the byte `offset`. The parser often stumbles a line after the cause.
pub(super) fn for_syntax(text: &str, offset: usize) -> &'static str {
    let (before, after) = text.split_at_checked(offset).unwrap_or_default();
    let near = || before.rsplit('\n').take(2).chain(after.split('\n').take(1));
    if near().any(|line| line.contains(|c: char| c.is_whitespace() && !c.is_ascii())) {
        "this line or the one above has a no-break space or the like, as text from a web page does: type plain spaces"
    } else if near().any(|line| line.starts_with("```")) {
        "remove the lines of backticks, which belong to Markdown"
    } else {
        "indent with spaces, and quote values that hold `: ` or start with a symbol"
    }
}
