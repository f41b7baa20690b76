//! Which functions the words of a search match.

use std::sync::Arc;

use fntrace_replay::NameId;

use super::keymap::Tab;
use super::loaded::Loaded;

pub(crate) struct Search {
    pub(crate) text: String,
    pub(crate) matches: Arc<Matches>,
    /// Where it was typed.
    pub(crate) tab: Tab,
}

pub(crate) struct Matches {
    by_name: Vec<bool>,
    pub(crate) count: usize,
}

impl Matches {
    /// The functions whose names hold every word. Case counts only if the text has a capital.
    pub(crate) fn of(text: &str, loaded: &Loaded) -> Arc<Self> {
        let words: Vec<_> = text.split_whitespace().collect();
        let minds_case = text.contains(char::is_uppercase);
        let names = loaded.view.names().zip(&loaded.lower_case_names);
        let names = names.map(|(name, lower_case)| if minds_case { name } else { lower_case });
        let by_name: Vec<_> = (names.zip(&loaded.totals))
            .map(|(name, totals)| totals.is_some() && words.iter().all(|word| name.contains(word)))
            .collect();
        let count = by_name.iter().filter(|&&is_match| is_match).count();
        Arc::new(Self { by_name, count })
    }

    pub(crate) fn contains(&self, name: NameId) -> bool {
        self.by_name.get(name) == Some(&true)
    }
}
