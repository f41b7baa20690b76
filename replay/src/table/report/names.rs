//! What ends each row of a report: the name of its function or thread, and the marks on its figures.

use std::collections::HashSet;
use std::io::{self, Write};

use crate::analysis::{Name, View, sampled_mark};
use crate::table::{Format, Table};
use crate::text::Output;

const PARTIAL: &str = " (partial)";

/// Gives a row's function, and whether the row's times come from samples.
type Function<R> = fn(&R) -> (&Name<'_>, bool);
/// Gives a row's `FILE:LINE`, escaped.
type Source<'a, R> = &'a dyn Fn(&R) -> Option<String>;

/// What the rows of a report stand for.
pub(super) enum Subject<'a, R> {
    Function(Function<R>, Source<'a, R>),
    /// Gives the thread's name, escaped.
    Thread(fn(&R) -> &str),
}

/// Writes the figures of `table` and each row's name. Marks compensated and sampled times, inlined
/// functions, and the rows that lack the calls of unpatched functions.
pub(super) fn write_named<'a, R: 'a>(
    mut table: Table<'a, R>,
    rows: &[R],
    subject: Subject<'a, R>,
    views: &[&'a View],
    format: Format,
    out: &mut dyn Write,
) -> io::Result<()> {
    let names = views.iter().flat_map(|view| view.names.all());
    let unpatched = names.filter(|name| name.is_partial);
    let unpatched: HashSet<&str> = unpatched.map(Name::label).collect();
    let has_partial = !unpatched.is_empty();
    if views.iter().any(|view| view.costs.is_some()) {
        table.column("compensated", |_| true);
    }
    match subject {
        Subject::Function(function, source) => {
            let is_partial = move |row: &R| unpatched.contains(function(row).0.label());
            if has_partial {
                table.column("partial", is_partial.clone());
            }
            if views.iter().any(|view| view.is_located()) {
                table.column("inlined", move |row| function(row).0.is_inlined());
            }
            if views.iter().any(|view| view.is_sampled()) {
                table.column("sampled", move |row| function(row).1);
            }
            table.column("function", move |row| function(row).0.text.clone());
            let source = Some(source).filter(|_| views[0].options.srcline);
            source.map(|source| table.column("source", source));
            let title = source.map_or("Function", |_| "Function [Source]");
            table.describe(title, move |row| {
                let (name, is_sampled) = function(row);
                // Samples make up for the calls that were not recorded.
                let mark = match is_partial(row) && !is_sampled {
                    true => PARTIAL,
                    false => sampled_mark(is_sampled),
                };
                let source = source.and_then(|source| source(row));
                let source = source.map_or(String::new(), |source| format!(" [{source}]"));
                vec![format!("{}{mark}{source}", name.label())]
            });
        }
        // Nothing tells which threads went on to call an unpatched function.
        Subject::Thread(name) => {
            if has_partial {
                table.column("partial", |_| true);
            }
            table.column("task", move |row| name(row).to_owned());
            let mark = if has_partial { PARTIAL } else { "" };
            table.describe("Task name", move |row| vec![format!("{}{mark}", name(row))]);
        }
    }
    let prefaces = String::from_iter(views.iter().map(|view| view.preface()));
    table.preface.insert_str(0, &prefaces);
    table.fit(rows);
    let has_color = views.iter().all(|view| view.options.color);
    table.write(rows, format, &mut Output::new(out, has_color))
}
