//! What to tell a user whose pattern names an inlined function, or one in a library that is not traced.

use std::collections::BTreeSet;

use fntrace_symbols::{Elf, InlinedCopy};

use crate::module_pattern::file_name;
use crate::pattern::{Name, Pattern};

/// Further places and modules are only counted.
const MAX_LISTED: usize = 3;

impl Pattern {
    /// Like [`matches`](Self::matches), for a name that is not demangled yet.
    pub fn matches_raw(&self, raw_name: &str) -> bool {
        self.matches(&Name::new(raw_name.into()))
    }

    /// Whether it matches the symbol of a function that the file defines.
    pub fn is_defined_in(&self, elf: &Elf) -> bool {
        elf.has_function(|name| self.matches_raw(name))
    }

    /// As the argument of an option, limited to a module, and quoted for a shell if need be.
    pub fn argument_for(&self, module: &str) -> String {
        quoted(&format!("{}@{module}", self.text()))
    }

    /// The way to see the functions that it matches, which are inlined.
    pub fn advice_for_inlined(&self) -> String {
        format!(
            "to see inlined code, record with --sample or `fntrace profile`, then give report or graph --inlined -F {}",
            quoted(self.text())
        )
    }
}

/// An indented line for each of the first few copies, each after a line break.
pub fn inlined_places(copies: &[InlinedCopy]) -> String {
    let simple = |raw: &str| Name::new(raw.into()).simple().to_owned();
    let describe = |InlinedCopy { name, host, line }: &InlinedCopy| {
        let place = line.as_ref().map_or(String::new(), |line| {
            let file = file_name(&line.file);
            format!(" at {file}:{}", line.line)
        });
        format!(
            "\n  {} is inlined into {}{place}",
            simple(name),
            simple(host)
        )
    };
    let lines = BTreeSet::from_iter(copies.iter().map(describe));
    let more = match lines.len().saturating_sub(MAX_LISTED) {
        0 => String::new(),
        count => format!("\n  and so on for {count} more"),
    };
    String::from_iter(lines.into_iter().take(MAX_LISTED).chain([more]))
}

/// An indented line for each of the first few modules, with its `advice`, each after a line break.
pub fn modules_with_function<'a>(
    names: impl IntoIterator<Item = &'a str>,
    advice: impl Fn(&str) -> String,
) -> String {
    let names = BTreeSet::from_iter(names).into_iter().take(MAX_LISTED);
    let line = |name| format!("\n  {name} has such a function: {}", advice(name));
    names.map(line).collect()
}

fn quoted(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_:.@+-".contains(c);
    match text.chars().all(is_plain) {
        true => text.to_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
