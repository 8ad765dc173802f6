//! The user's own units.

use kedger_spec::Hook;

use super::{File, Rendering};

pub(super) fn render(hooks: &[Hook], out: &mut Rendering) {
    for hook in hooks {
        if hook.disabled {
            out.masked.push(hook.unit.clone());
        } else {
            out.files.push(File::unit(&hook.unit, text(hook)));
            out.hooks.push(hook.unit.clone());
        }
    }
}

/// A hook's manifest is systemd's own syntax, so it is written as it is.
fn text(hook: &Hook) -> String {
    if hook.raw {
        return hook.manifest.clone();
    }
    let requires = hook.requires.iter().map(|unit| format!("Requires={unit}\n"));
    let before = hook.before.iter().map(|unit| format!("Before={unit}\n"));
    let ordering: String = requires.chain(before).collect();
    format!("[Unit]\nDescription=Hook {}\n{ordering}\n[Service]\n{}\n", hook.unit, hook.manifest)
}
