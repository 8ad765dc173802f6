//! Findings about a manifest, with the line that each is about.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use kedger_spec::{Diagnostic, Diagnostics, Severity};

use super::{one_line, say, use_colour};

/// Shows findings about a manifest that is accepted.
pub fn show(diagnostics: &Diagnostics) {
    for diagnostic in diagnostics {
        say(render(diagnostic));
    }
}

/// The same with the place of each note, for findings that span many files.
pub fn show_with_places(diagnostics: &Diagnostics) {
    for diagnostic in diagnostics {
        match diagnostic.place.as_ref().filter(|_| diagnostic.severity == Severity::Note) {
            Some(place) => say(format_args!("{}: {}", one_line(&place.to_string()), render(diagnostic))),
            None => say(render(diagnostic)),
        }
    }
}

/// Shows why a manifest is refused. Notes would only bury that.
pub fn show_refusal(diagnostics: &Diagnostics) {
    for diagnostic in diagnostics.iter().filter(|diagnostic| diagnostic.severity != Severity::Note) {
        say(render(diagnostic));
    }
    say("Nothing was changed.");
}

/// One finding as text. A note takes one line, as a rehearsal has many.
pub fn render(diagnostic: &Diagnostic) -> String {
    let level = match diagnostic.severity {
        Severity::Error => Level::ERROR,
        Severity::Blocker => Level::ERROR.with_name("cannot run"),
        Severity::Warning => Level::WARNING,
        Severity::Note => {
            let help = diagnostic.help.as_ref().map(|help| format!(" ({help})")).unwrap_or_default();
            return one_line(&format!("note: {}{help}", diagnostic.message));
        }
    };
    let mut group = Group::with_title(level.primary_title(&diagnostic.message));
    if let Some(place) = &diagnostic.place {
        // Only the one line is handed over, so that many findings in a long file stay cheap.
        let text = &place.source.text;
        let start = text.get(..place.span.start).and_then(|before| before.rfind('\n')).map_or(0, |at| at + 1);
        let line = text.get(start..).and_then(|rest| rest.split('\n').next()).unwrap_or_default();
        let within = |at: usize| line.floor_char_boundary(at.saturating_sub(start));
        let mark = AnnotationKind::Primary.span(within(place.span.start)..within(place.span.end));
        group = group.element(Snippet::source(line).line_start(place.line).path(&place.source.name).annotation(mark));
    }
    if let Some(help) = &diagnostic.help {
        group = group.element(Level::HELP.message(one_line(help)));
    }
    let renderer = if use_colour() { Renderer::styled() } else { Renderer::plain() };
    renderer.render(&[group]) + "\n"
}
