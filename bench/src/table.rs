//! Prints the figures.

use crate::Result;
use crate::tracer::Tracer;

pub(crate) fn heading(title: &str, columns: &[&str]) {
    println!("\n{title}");
    row("", columns);
}

pub(crate) fn row(label: &str, cells: &[impl AsRef<str>]) {
    let cells: String = cells
        .iter()
        .map(|cell| format!("{:>15}", cell.as_ref()))
        .collect();
    println!("  {label:<20}{cells}");
}

pub(crate) fn milliseconds(seconds: f64) -> String {
    format!("{:.1} ms", seconds * 1e3)
}

/// A failure of the peer is a result, and no reason to stop.
pub(crate) fn tolerate<T>(result: Result<T>) -> Option<T> {
    result.map_err(|error| println!("  {error}")).ok()
}

/// The columns of [`cost`].
pub(crate) const COSTS: &[&str] = &["wall time", "added ns/call", "bytes/call", "calls"];

/// Prints what a recording cost, and gives the nanoseconds that it added to each call.
pub(crate) fn cost(tracer: &Tracer, traced: f64, untraced: f64, calls: u64) -> Result<f64> {
    let added = (traced - untraced) * 1e9 / calls as f64;
    let bytes = tracer.bytes()? as f64 / calls as f64;
    let cells = [
        milliseconds(traced),
        format!("{added:.1}"),
        format!("{bytes:.2}"),
        calls.to_string(),
    ];
    row(tracer.name, &cells);
    Ok(added)
}
