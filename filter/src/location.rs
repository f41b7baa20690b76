//! `-L`: filters by a function's source file.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use regex::Regex;

use crate::pattern::{self, Syntax};
use crate::rule::RuleError;
use crate::subject::Subject;

/// One `-L`.
#[derive(Clone, Debug)]
pub struct Location {
    text: String,
    regex: Regex,
    pub(crate) hides: bool,
    /// This flag and the next are shared by all clones.
    pub(crate) has_hidden: Arc<AtomicBool>,
    pub(crate) has_matched: Arc<AtomicBool>,
}

impl Location {
    /// Whether it has made the recorder skip a function, so that the trace can't show the match.
    pub fn has_hidden(&self) -> bool {
        self.has_hidden.load(Relaxed)
    }

    /// Whether a recorder has hooked a function that it matches, called or not.
    pub fn has_matched(&self) -> bool {
        self.has_matched.load(Relaxed)
    }

    /// Parses `PATH[@hide]`. A plain path must match whole parts of the file's.
    pub fn parse(text: &str, syntax: Syntax) -> Result<Self, RuleError> {
        let path = text.strip_suffix("@hide").unwrap_or(text);
        let parts = &tidy(path);
        if parts.is_empty() {
            return Err(RuleError::NoLocation(text.to_owned()));
        }
        let whole_parts = |expression: String| format!("(^|/){expression}($|/)");
        // Ordinary file names have dots, dashes and pluses.
        let expression = match syntax {
            Syntax::Regex => (path.contains(|c| r"?*^$|()[]{}\".contains(c))).then(|| path.into()),
            Syntax::Glob => pattern::glob_expression(parts).map(whole_parts),
        };
        let expression = expression.unwrap_or_else(|| whole_parts(regex::escape(parts)));
        Ok(Self {
            text: text.to_owned(),
            regex: pattern::compile(path, &expression)?,
            hides: path.len() < text.len(),
            has_hidden: Arc::default(),
            has_matched: Arc::default(),
        })
    }

    /// As it was typed.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether the function is known to be defined there.
    pub fn matches(&self, subject: &Subject) -> bool {
        subject.file.is_some_and(|file| self.regex.is_match(file))
    }
}

/// Without `.` and `..`, which the paths in debug info have lost too.
fn tidy(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::subject::tests::subject;

    #[test]
    fn a_path_matches_whole_parts() {
        for (text, syntax, file, other) in [
            ("a.c", Syntax::Regex, "/src/a.c", "/src/data.c"),
            ("./src/", Syntax::Regex, "/p/src/a.c", "/p/src2/a.c"),
            ("../x.c", Syntax::Regex, "/p/x.c", "/p/ax.c"),
            ("../a/../b//*.c", Syntax::Glob, "/p/b/x.c", "/p/a/x.c"),
            ("c++/x.h@hide", Syntax::Regex, "c++/x.h", "c/x.h"),
            ("lib.*\\.c$", Syntax::Regex, "/s-libmain.c", "/lib.cc"),
            ("*.h", Syntax::Glob, "/src/a.h", "/src/a.hpp"),
        ] {
            let location = Location::parse(text, syntax).unwrap();
            assert!(location.matches(&subject("f", Some(file))), "{text}");
            assert!(!location.matches(&subject("f", Some(other))), "{text}");
        }
    }
}
