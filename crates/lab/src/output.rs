//! What a command did, and assertions on it.

use std::fmt;

use serde_json::Value;

/// A command that has ended.
#[derive(Debug, Clone)]
pub struct Output {
    pub command: String,
    /// Absent if it was killed.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Itself if the command succeeded, in the form that [`wait_for`](crate::wait_for) takes.
    pub fn success(self) -> Result<Self, String> {
        if self.code == Some(0) { Ok(self) } else { Err(self.to_string()) }
    }

    /// Asserts that stdout holds `text`.
    #[track_caller]
    pub fn prints(&self, text: &str) -> &Self {
        assert!(self.stdout.contains(text), "stdout lacks {text:?}: {self}");
        self
    }

    /// Asserts that stderr holds `text`.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "stderr lacks {text:?}: {self}");
        self
    }

    /// Stdout without the white space around it.
    pub fn text(&self) -> String {
        self.stdout.trim().to_owned()
    }

    /// Stdout as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("stdout is not JSON ({error}): {self}"),
        }
    }

    /// The lines of stdout, each with one space between its cells.
    pub fn rows(&self) -> Vec<String> {
        self.stdout.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect()
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.code {
            Some(code) => writeln!(f, "`{}` exited with {code}", self.command)?,
            None => writeln!(f, "`{}` was killed", self.command)?,
        }
        for (name, text) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            if !text.is_empty() {
                writeln!(f, "--- {name}\n{}", text.trim_end())?;
            }
        }
        Ok(())
    }
}

/// The items of a JSON list. An absent list has none.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A JSON string.
#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().expect("the JSON value is no string").to_owned()
}
