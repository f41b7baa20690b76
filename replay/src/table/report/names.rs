//! What ends each row of a report: the name of its function or thread, and the marks on its figures.

use std::collections::HashSet;
use std::io::{self, Write};

use crate::analysis::View;
use crate::table::{Format, Table};
use crate::text::Output;

/// Gives a row's name, escaped.
type Name<R> = fn(&R) -> &str;
/// Gives a row's `FILE:LINE`, escaped.
type Source<'a, R> = &'a dyn Fn(&R) -> Option<String>;

/// What the rows of a report stand for.
pub(super) enum Subject<'a, R> {
    Function(Name<R>, Source<'a, R>),
    Thread(Name<R>),
}

/// Writes the figures of `table` and each row's name. Marks compensated times, and the rows that
/// lack the calls of unpatched functions.
pub(super) fn write_named<'a, R: 'a>(
    mut table: Table<'a, R>,
    rows: &[R],
    subject: Subject<'a, R>,
    views: &[&'a View],
    format: Format,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (title, key, name, source) = match subject {
        Subject::Function(name, source) if views[0].options.srcline => {
            ("Function [Source]", "function", name, Some(source))
        }
        Subject::Function(name, _) => ("Function", "function", name, None),
        Subject::Thread(name) => ("Task name", "task", name, None),
    };
    let names = views.iter().flat_map(|view| view.names.all());
    let unpatched = names.filter(|name| name.is_partial);
    let unpatched: HashSet<&str> = unpatched.map(|name| &*name.text).collect();
    let has_partial = !unpatched.is_empty();
    // Nothing tells which threads went on to call an unpatched function.
    let is_thread = matches!(subject, Subject::Thread(_));
    let is_partial = move |row: &R| has_partial && (is_thread || unpatched.contains(name(row)));

    if views.iter().any(|view| view.costs.is_some()) {
        table.column("compensated", |_| true);
    }
    if has_partial {
        table.column("partial", is_partial.clone());
    }
    table.column(key, move |row| name(row).to_owned());
    if let Some(source) = source {
        table.column("source", source);
    }
    table.describe(title, move |row| {
        let mark = if is_partial(row) { " (partial)" } else { "" };
        vec![match source.and_then(|source| source(row)) {
            Some(source) => format!("{}{mark} [{source}]", name(row)),
            None => format!("{}{mark}", name(row)),
        }]
    });
    let prefaces = String::from_iter(views.iter().map(|view| view.preface()));
    table.preface.insert_str(0, &prefaces);
    table.fit(rows);
    let has_color = views.iter().all(|view| view.options.color);
    table.write(rows, format, &mut Output::new(out, has_color))
}
