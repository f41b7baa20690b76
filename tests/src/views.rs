//! Reads `report`, `replay`, `info` and `dump` of the trace in a scratch folder.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{Scratch, Terminal, Tree};

/// Calls by function name.
#[derive(Debug, Default, PartialEq)]
pub struct Counts(pub BTreeMap<String, u64>);

impl Counts {
    /// Parses the output of `report -f call`. Waits are no calls.
    pub fn parse(report: &str) -> Self {
        let mut counts = Self::with_waits(report);
        counts.0.retain(|name, _| !is_wait(name));
        counts
    }

    /// Like [`parse`](Self::parse), with the rows of waits.
    pub fn with_waits(report: &str) -> Self {
        let mut counts = Self::default();
        for (count, name) in report
            .lines()
            .filter_map(|line| line.trim().split_once(' '))
        {
            if let Ok(count) = count.parse() {
                counts.add(name.trim(), count);
            }
        }
        counts
    }

    /// Counts further calls of a function.
    pub fn add(&mut self, name: &str, calls: u64) {
        *self.0.entry(name.to_owned()).or_default() += calls;
    }

    /// The calls of one function.
    pub fn of(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or(0)
    }

    /// The calls of all functions.
    pub fn total(&self) -> u64 {
        self.0.values().sum()
    }
}

/// Whether a row or a frame of this name is a wait. Any run may have some, anywhere.
fn is_wait(name: &str) -> bool {
    ["linux:schedule", "linux:schedule (pre-empted)"].contains(&name)
}

/// Parses a time such as `12.345 us`.
#[track_caller]
pub fn nanoseconds(time: &str) -> f64 {
    let parsed = time.trim().split_once(' ').and_then(|(number, unit)| {
        let units = [
            ("ns", 1.0),
            ("us", 1e3),
            ("ms", 1e6),
            ("s", 1e9),
            ("m", 60e9),
        ];
        Some(number.parse::<f64>().ok()? * units.iter().find(|(name, _)| *name == unit.trim())?.1)
    });
    parsed.unwrap_or_else(|| panic!("{time:?} is not a time"))
}

/// The whole number under a key of a JSON row.
#[track_caller]
pub fn number(row: &Value, key: &str) -> u64 {
    let number = row[key].as_u64();
    number.unwrap_or_else(|| panic!("no {key} in {row}"))
}

/// The first JSON row for a function.
#[track_caller]
pub fn row_of<'a>(rows: &'a [Value], function: &str) -> &'a Value {
    let row = rows.iter().find(|row| row["function"] == function);
    row.unwrap_or_else(|| panic!("no {function} in {rows:#?}"))
}

impl Scratch {
    /// What a viewing command prints. It must succeed.
    #[track_caller]
    pub fn view(&self, words: &str) -> String {
        self.fntrace(words).stdout()
    }

    /// What `report` counts, with these options.
    #[track_caller]
    pub fn counts(&self, options: &str) -> Counts {
        Counts::parse(&self.fntrace("report -f call").words(options).stdout())
    }

    /// What `report` counts, with the rows of waits.
    #[track_caller]
    pub fn counts_with_waits(&self, options: &str) -> Counts {
        Counts::with_waits(&self.fntrace("report -f call").words(options).stdout())
    }

    /// The rows of `report --format json`, with these options.
    #[track_caller]
    pub fn rows(&self, options: &str) -> Vec<Value> {
        let report = self.fntrace("report --format json").words(options);
        serde_json::from_str(&report.stdout()).expect("the report is a JSON list")
    }

    /// Checks that `tui` comes to show the text, and can then be left.
    #[track_caller]
    pub fn expect_in_tui(&self, options: &str, text: &str) {
        let script = format!("stty rows 24 cols 120; $FNTRACE tui {options}");
        let mut tui = Terminal::start(self.shell(&script));
        tui.await_text(text);
        tui.press("q");
        assert_eq!(tui.finish(), 0);
    }

    /// What `replay` shows, with these options.
    #[track_caller]
    pub fn replay(&self, options: &str) -> Tree {
        Tree::parse(&self.fntrace("replay").words(options).stdout())
    }

    /// The value on one line of `info`.
    #[track_caller]
    pub fn info(&self, key: &str) -> String {
        let info = self.fntrace("info").stdout();
        let value = info
            .lines()
            .find_map(|line| line.strip_prefix(&format!("# {key:<20}: ")));
        value
            .unwrap_or_else(|| panic!("no {key:?} in\n{info}"))
            .to_owned()
    }

    /// How many functions were patched, and how many selected.
    #[track_caller]
    pub fn patched(&self) -> (u64, u64) {
        let line = self.info("patched");
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [patched, "of", selected, ..] => (patched.parse().unwrap(), selected.parse().unwrap()),
            _ => panic!("{line:?} is not `N of M`"),
        }
    }

    /// The events of `dump --chrome`.
    #[track_caller]
    pub fn chrome_events(&self) -> Vec<Value> {
        self.shell("$FNTRACE dump --chrome >dump.json").stdout();
        let mut dump: Value =
            serde_json::from_slice(&self.read("dump.json")).expect("the dump is JSON");
        serde_json::from_value(dump["traceEvents"].take()).expect("the dump has a list of events")
    }
}
