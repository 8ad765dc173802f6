//! `fileAssets`, and the role filter that it shares with `hooks`.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::cursor::Cursor;
use crate::manifest::parse_role;
use crate::names::clean_path;
use crate::{Content, Diagnostics, FileAsset, Role};

const DEFAULT_FOLDER: &str = "/srv/kubernetes/assets";
const DEFAULT_MODE: u32 = 0o440;

/// An item of a list, with the roles that it is for.
pub(super) struct ForRoles<'a, T> {
    pub item: T,
    pub at: Cursor<'a>,
    /// `None` for every role.
    roles: Option<Vec<Role>>,
}

impl<'a, T> ForRoles<'a, T> {
    pub fn new(item: T, at: Cursor<'a>, found: &mut Diagnostics) -> Self {
        let written = at.get("roles").items();
        let role = |field: &Cursor| {
            let role = field.text().and_then(parse_role);
            if role.is_none() && field.text() != Some("APIServer") {
                found.push(field.invalid("a role", "write ControlPlane, Node or Bastion"));
            }
            role
        };
        Self { item, at, roles: (!written.is_empty()).then(|| written.iter().filter_map(role).collect()) }
    }

    pub fn reaches(&self, role: Role) -> bool {
        self.roles.as_ref().is_none_or(|roles| roles.contains(&role))
    }
}

/// The valid items of `spec.fileAssets`.
pub(super) fn list<'a>(spec: &Cursor<'a>, found: &mut Diagnostics) -> Vec<ForRoles<'a, FileAsset>> {
    let file = |at: Cursor<'a>| {
        let (path, mode, content) = (path(&at, found), mode(&at.get("mode"), found), content(&at, found));
        Some(ForRoles::new(FileAsset { path: path?, mode: mode?, content: content? }, at, found))
    };
    spec.get("fileAssets").items().into_iter().filter_map(file).collect()
}

/// The files of one group, sorted by path. A later list's file replaces an earlier one's.
pub(super) fn merge(lists: [&[ForRoles<FileAsset>]; 2], role: Role, found: &mut Diagnostics) -> Vec<FileAsset> {
    let mut files = BTreeMap::new();
    for (layer, list) in lists.into_iter().enumerate() {
        for file in list.iter().filter(|file| file.reaches(role)) {
            let path = file.item.path.as_str();
            if files.insert(path, (layer, file)).is_some_and(|(earlier, _)| earlier == layer) {
                found.push(file.at.error(
                    "duplicate-name",
                    format!("writes {path} a second time"),
                    "keep one of the two",
                ));
            }
        }
    }
    for (path, (_, file)) in &files {
        let mut folders = path.match_indices('/').filter_map(|(end, _)| path.get(..end));
        if let Some(folder) = folders.find(|folder| files.contains_key(folder)) {
            found.push(file.at.error(
                "conflict",
                format!("is inside {folder}, which is another file"),
                "move one of the two",
            ));
        }
    }
    files.values().map(|(_, file)| file.item.clone()).collect()
}

fn path(item: &Cursor, found: &mut Diagnostics) -> Option<String> {
    let (field, prefix, help) = match item.find("path") {
        Some(path) => (path, String::new(), "write a file's whole path, from `/` and without `..`"),
        None => (item.get("name"), format!("{DEFAULT_FOLDER}/"), "give it a file name without `..`, or a path"),
    };
    let path = field.text().and_then(|text| clean_path(&format!("{prefix}{text}")));
    if path.is_none() {
        found.push(field.invalid("a safe path", help));
    }
    path
}

fn mode(field: &Cursor, found: &mut Diagnostics) -> Option<u32> {
    let Some(text) = field.text() else { return Some(DEFAULT_MODE) };
    let mode = u32::from_str_radix(text.strip_prefix("0o").unwrap_or(text), 8).ok().filter(|mode| *mode <= 0o7777);
    if mode.is_none() {
        found.push(field.invalid("a file mode", "write it in octal, such as \"0644\""));
    }
    mode
}

fn content(item: &Cursor, found: &mut Diagnostics) -> Option<Content> {
    let field = item.get("content");
    let text = field.text().unwrap_or_default();
    if item.get("isBase64").bool() != Some(true) {
        return Some(Content::Text(text.to_owned()));
    }
    match STANDARD.decode(text.split_ascii_whitespace().collect::<String>()).map(String::from_utf8) {
        Ok(Ok(text)) => Some(Content::Text(text)),
        Ok(Err(binary)) => Some(Content::Base64(STANDARD.encode(binary.as_bytes()))),
        Err(_) => {
            found.push(field.error("invalid-value", "is not base64", "encode it, or remove isBase64"));
            None
        }
    }
}
