//! A group's `additionalUserData`.

use crate::cursor::Cursor;
use crate::{BOOTSTRAP_PART, Cloud, Diagnostics, Input, Severity, UserDataPart, yaml_to_json};

const SCRIPT: &str = "text/x-shellscript";
const CLOUD_CONFIG: &str = "text/cloud-config";
const UPSTART: &str = "text/upstart-job";
const TYPES: [&str; 11] = [
    SCRIPT,
    CLOUD_CONFIG,
    "text/cloud-boothook",
    "text/cloud-config-archive",
    "text/jinja2",
    "text/part-handler",
    "text/x-include-once-url",
    "text/x-include-url",
    "text/x-shellscript-per-boot",
    "text/x-shellscript-per-instance",
    "text/x-shellscript-per-once",
];
/// The keys of the cloud-init modules that local machines run, and those that steer cloud-init itself.
const LOCAL_KEYS: &str = "bootcmd write_files ca_certs ca-certs users user groups timezone runcmd packages \
    package_update package_upgrade final_message output merge_how merge_type";

/// The parts in the order written, which is the order in which cloud-init merges them.
pub(super) fn parts(group: &Cursor, cloud: Cloud, found: &mut Diagnostics) -> Vec<UserDataPart> {
    let mut parts: Vec<UserDataPart> = Vec::new();
    for item in group.get("additionalUserData").items() {
        let [name, kind, content] = ["name", "type", "content"].map(|key| item.get(key));
        let text = |field: &Cursor| field.text().unwrap_or_default().to_owned();
        let part = UserDataPart { name: text(&name), content_type: text(&kind), content: text(&content) };
        if part.content_type == UPSTART {
            let predicate = "is obsolete: cloud-init no longer runs Upstart jobs, so the part is left out";
            found.push(kind.about(Severity::Warning, "obsolete", predicate).with_help("write the job as a hook"));
            continue;
        }
        if !TYPES.contains(&part.content_type.as_str()) {
            found.push(kind.invalid("a type of user-data", format!("write one of {}", TYPES.join(", "))));
        }
        check_name(&name, &part, &parts, found);
        check_content(&content, &part, cloud, found);
        parts.push(part);
    }
    parts
}

fn check_name(field: &Cursor, part: &UserDataPart, earlier: &[UserDataPart], found: &mut Diagnostics) {
    let file = part.file_name();
    // Configurations are merged whatever their names, but scripts of one name overwrite each other.
    let overwrites = |other: &UserDataPart| other.content_type == part.content_type && other.file_name() == file;
    if !file.contains(|c| c != '.') || file.len() > 255 {
        found.push(field.invalid("a file name", "use 1 to 255 letters, digits, `.`, `-` and `_`"));
    } else if file == BOOTSTRAP_PART {
        let predicate = format!("is {file}, the name of the script that starts kedger's agent");
        found.push(field.error("duplicate-name", predicate, "choose another name"));
    } else if part.content_type != CLOUD_CONFIG && earlier.iter().any(overwrites) {
        found.push(field.error("duplicate-name", format!("names {file} a second time"), "give each part its own name"));
    }
}

fn check_content(field: &Cursor, part: &UserDataPart, cloud: Cloud, found: &mut Diagnostics) {
    let warning =
        |predicate: &str, help: &str| field.about_key(Severity::Warning, "invalid-value", predicate).with_help(help);
    if part.content.is_empty() {
        found.push(field.invalid("content", "write the part's text, or remove the part"));
    } else if part.content_type.starts_with(SCRIPT) && !part.content.starts_with('#') {
        found.push(warning("has no `#!` line, so cloud-init cannot run it", "start it with #!/bin/sh"));
    } else if part.content_type == CLOUD_CONFIG && !part.content.starts_with("## template:") {
        let input = Input { name: part.name.clone(), bytes: part.content.clone().into() };
        // Only a warning, since cloud-init's parser forgives more than ours.
        let Ok(serde_json::Value::Object(config)) = yaml_to_json(&input) else {
            let help = "check it with `cloud-init schema --config-file FILE`";
            return found.push(warning("is not a well-formed YAML map, so cloud-init may skip it", help));
        };
        let is_skipped = |key: &&str| cloud == Cloud::Local && !LOCAL_KEYS.split(' ').any(|known| known == *key);
        let skipped: Vec<&str> = config.keys().map(String::as_str).filter(is_skipped).collect();
        if !skipped.is_empty() {
            let predicate = format!("has keys with no meaning on local machines: {}", skipped.join(", "));
            found.push(field.about_key(Severity::Note, "no-local-meaning", predicate));
        }
    }
}
