//! The keywords of the options that take a list of them, which the views parse for themselves.

use fntrace_replay::{
    DiffPolicy, FieldError, GraphField, ReplayField, ReportField, SortKey, ThreadField, WaitReport,
};

/// A parser that is given this word says which ones it knows, so no second list can go stale.
const UNKNOWN: &str = "?";

/// Nothing, if the option takes no such list.
pub(super) fn of(command: &str, long: &str) -> Vec<&'static str> {
    let refusals = match (command, long) {
        ("live" | "replay", "output-fields") => vec![ReplayField::parse_list(UNKNOWN, &[]).err()],
        ("report", "output-fields") => vec![
            ReportField::parse_list(UNKNOWN, &[]).err(),
            ThreadField::parse_list(UNKNOWN).err(),
        ],
        ("graph", "output-fields") => vec![
            GraphField::of_functions(Some(UNKNOWN)).err(),
            GraphField::of_threads(Some(UNKNOWN)).err(),
        ],
        ("report", "sort") => vec![
            SortKey::parse_list(UNKNOWN, Some(ReportField::AVG_TOTAL)).err(),
            ThreadField::parse_keys(UNKNOWN).err(),
            WaitReport::parse_keys(UNKNOWN).err(),
        ],
        ("report", "diff-policy") => vec![DiffPolicy::parse(Some(UNKNOWN), 0).err()],
        _ => Vec::new(),
    };
    let choices = refusals.iter().flatten().flat_map(FieldError::choices);
    let mut words = Vec::from_iter(choices.copied());
    if long == "output-fields" {
        words.extend(["all", "none"]);
    }
    words.sort_unstable();
    words.dedup();
    words
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::fs;

    use clap::{Arg, CommandFactory};

    use crate::commands::Cli;

    /// What is set as code in the manual, word by word.
    fn typed_words() -> BTreeSet<String> {
        let pages = glob::glob(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/**/*.md"));
        let pages = pages.unwrap().map(Result::unwrap);
        // That page also names what fntrace lacks.
        let pages = pages.filter(|page| !page.ends_with("from-uftrace.md"));
        let mut words = BTreeSet::new();
        for page in pages {
            let text = fs::read_to_string(page).unwrap();
            let code = text.split('`').skip(1).step_by(2);
            let parts =
                code.flat_map(|span| span.split(|c: char| !c.is_alphanumeric() && c != '-'));
            words.extend(parts.map(str::to_owned));
        }
        words
    }

    /// Hidden ones too.
    fn spellings(command: &str, option: &Arg) -> Vec<String> {
        let longs = option.get_long().into_iter();
        let longs = longs.chain(option.get_all_aliases().unwrap_or_default());
        let mut all = Vec::from_iter(longs.map(|long| format!("--{long}")));
        all.extend(option.get_short().map(|short| format!("-{short}")));
        for value in option.get_possible_values() {
            all.extend(value.get_name_and_aliases().map(str::to_owned));
        }
        let listed = super::of(command, option.get_long().unwrap_or_default());
        all.extend(listed.into_iter().map(str::to_owned));
        all
    }

    #[test]
    fn the_manual_has_every_spelling_of_every_option_and_keyword() {
        let mut cli = Cli::command();
        cli.build();
        let mut accepted = BTreeSet::new();
        for command in cli.get_subcommands().chain([&cli]) {
            let options = command.get_arguments();
            accepted.extend(options.flat_map(|option| spellings(command.get_name(), option)));
        }
        for word in ["--disable", "never", "folded", "self-p99", "no-abs"] {
            assert!(accepted.contains(word), "{word}");
        }
        let documented = typed_words();
        let missing = Vec::from_iter(accepted.difference(&documented));
        assert!(missing.is_empty(), "docs/ lacks {missing:?}");
    }
}
