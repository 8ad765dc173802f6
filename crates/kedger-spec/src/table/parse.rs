//! The text format of the field table.

use std::collections::HashMap;

use super::{Encoding, Field, Status, Target, Type};

/// The lines of each `[section]`, and the text of each `$reason`.
pub(super) struct Sections {
    lines: HashMap<&'static str, Vec<&'static str>>,
    reasons: HashMap<&'static str, &'static str>,
}

impl Sections {
    pub fn new(files: &[&'static str]) -> Self {
        let mut sections = Self { lines: HashMap::new(), reasons: HashMap::new() };
        let mut current = "";
        for line in files.iter().flat_map(|file| file.lines()) {
            if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                current = name;
            } else if let Some((name, text)) = line.split_once(' ').filter(|_| line.starts_with('$')) {
                sections.reasons.insert(name, text.trim());
            } else if !line.is_empty() && !line.trim_start().starts_with('#') {
                sections.lines.entry(current).or_default().push(line);
            }
        }
        sections
    }

    pub fn fields(&self, section: &str) -> Result<Vec<Field>, String> {
        self.block(self.section(section)?, Status::Honoured)
    }

    fn section(&self, name: &str) -> Result<&[&'static str], String> {
        self.lines.get(name).map(Vec::as_slice).ok_or_else(|| format!("there is no section [{name}]"))
    }

    fn block(&self, mut lines: &[&'static str], inherited: Status) -> Result<Vec<Field>, String> {
        let indent = |line: &str| line.len() - line.trim_start().len();
        let mut fields = Vec::new();
        while let Some((line, rest)) = lines.split_first() {
            let (below, after) = rest.split_at(rest.iter().take_while(|next| indent(next) > indent(line)).count());
            fields.push(self.field(line, below, inherited).map_err(|fault| format!("`{}`: {fault}", line.trim()))?);
            lines = after;
        }
        Ok(fields)
    }

    fn field(&self, line: &'static str, below: &[&'static str], inherited: Status) -> Result<Field, String> {
        let (head, reason) = line.split_once(" | ").map_or((line, None), |(head, reason)| (head, Some(reason)));
        let reason = || match reason.ok_or("this status needs a reason")? {
            name if name.starts_with('$') => self.reasons.get(name).copied().ok_or("there is no such reason"),
            text => Ok(text),
        };
        let mut words = head.split_whitespace();
        let (name, written) = words.next().zip(words.next()).ok_or("a field needs a name and a type")?;
        let mut field = Field {
            name,
            shape: shape(written)?,
            status: inherited,
            warns: false,
            waits: None,
            accepts: Vec::new(),
            choices: Vec::new(),
            selects: false,
            target: None,
            encoding: Encoding::Plain,
            default: None,
            since: None,
            until: None,
            gone: false,
            children: Vec::new(),
        };
        for word in words {
            let minor = |text: &str| format!("{text}.0").parse().map_err(|_| format!("{text} is no minor version"));
            match word.split_once('=').unwrap_or((word, "")) {
                ("honoured", "") => field.status = Status::Honoured,
                ("aws", "") => field.status = Status::AwsOnly,
                ("obsolete", "") => field.status = Status::Obsolete(reason()?),
                ("unsupported", "") => field.status = Status::NotSupported(reason()?),
                ("waits", "") => field.waits = Some(reason()?),
                ("gone", "") => field.gone = true,
                ("warn", "") => field.warns = true,
                ("selects", "") => field.selects = true,
                ("accepts", values) => field.accepts = values.split(',').collect(),
                ("oneof", values) => field.choices = values.split(',').collect(),
                ("flag", flag) => field.target = Some(Target::Flag(flag)),
                ("config", path) => field.target = Some(Target::Config(path)),
                ("resource", "cpu-request") => field.target = Some(Target::CpuRequest),
                ("resource", "cpu-limit") => field.target = Some(Target::CpuLimit),
                ("resource", "memory-request") => field.target = Some(Target::MemoryRequest),
                ("resource", "memory-limit") => field.target = Some(Target::MemoryLimit),
                ("as", "repeat") => field.encoding = Encoding::Repeat,
                ("as", "set") => field.encoding = Encoding::Set,
                ("as", "switches") => field.encoding = Encoding::Switches,
                ("as", "amounts") => field.encoding = Encoding::Amounts,
                ("as", "thresholds") => field.encoding = Encoding::Thresholds,
                ("as", "periods") => field.encoding = Encoding::Periods,
                ("as", "millis") => field.encoding = Encoding::Millis,
                ("default", value) => field.default = Some(value),
                ("since", version) => field.since = Some(minor(version)?),
                ("until", version) => field.until = Some(minor(version)?),
                _ => return Err(format!("`{word}` is no attribute")),
            }
        }
        if let Some((_, section)) = written.split_once('@') {
            field.children = self.block(self.section(section)?, field.status)?;
        }
        field.children.extend(self.block(below, field.status)?);
        field.children.iter_mut().for_each(|child| child.waits = child.waits.or(field.waits));
        Ok(field)
    }
}

fn shape(written: &str) -> Result<Type, String> {
    if let Some(item) = written.strip_prefix("[]") {
        return Ok(Type::List(Box::new(shape(item)?)));
    }
    if let Some(value) = written.strip_prefix("{}") {
        return Ok(Type::Map(Box::new(shape(value)?)));
    }
    Ok(match written {
        "string" => Type::String,
        "bool" => Type::Bool,
        "int" => Type::Int,
        "int-or-string" => Type::IntOrString,
        "duration" => Type::Duration,
        "quantity" => Type::Quantity,
        "number" => Type::Number,
        "any" => Type::Any,
        "object" => Type::Object,
        _ if written.starts_with('@') => Type::Object,
        _ => return Err(format!("`{written}` is no type")),
    })
}
