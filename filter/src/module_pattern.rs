//! The `MODULE` of `PATTERN@MODULE`.

use regex::Regex;

use crate::pattern::{PatternError, compile, glob_expression};

/// The start of a module's file name, or a glob for that start.
#[derive(Clone, Debug)]
pub struct ModulePattern {
    text: String,
    glob: Option<Regex>,
}

impl ModulePattern {
    /// Only the last part of a path counts, as one path has many spellings.
    pub fn new(text: &str) -> Result<Self, PatternError> {
        let text = file_name(text);
        let glob = glob_expression(text).map(|glob| compile(text, &format!("^{glob}")));
        Ok(Self {
            text: text.to_owned(),
            glob: glob.transpose()?,
        })
    }

    /// As it was typed, without folders.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether it names the module with this path, file name or soname.
    pub fn matches(&self, path: &str) -> bool {
        let name = file_name(path);
        name.starts_with(&self.text) || self.glob.iter().any(|glob| glob.is_match(name))
    }
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::ModulePattern;

    #[test]
    fn a_name_or_a_glob_matches_the_start_of_a_file_name() {
        for (text, path, other) in [
            ("libz.so", "/lib/libz.so.1", "/libz.so/libzstd.so"),
            ("./out/libz", "libz.so.1", "mylibz.so"),
            ("*sql*", "/lib/libsqlite3.so.0", "/sql/libz.so"),
            ("libplug?.so", "libplug1.so.2", "libplug.so"),
            ("lib[a-c].so", "libb.so", "libd.so"),
            ("a[1]", "a[1].so", "a[2].so"),
        ] {
            let module = ModulePattern::new(text).unwrap();
            assert!(module.matches(path) && !module.matches(other), "{text}");
        }
        assert!(ModulePattern::new("lib[z-a]").is_err());
    }
}
