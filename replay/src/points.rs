//! How every view words a point.

use fntrace_format::{Counters, Hit, PointKind, Reading};

use crate::view::View;

impl View<'_> {
    /// Words a point, if its kind is known. A hit reads `shop:sold (arg1=3, arg2="pear")`.
    pub fn point_text(&self, kind: PointKind, payload: &[u8]) -> Option<String> {
        let Some(hit) = Hit::from_point(kind, payload) else {
            return plain_text(kind, payload);
        };
        let name = self.name(hit.site);
        let Some(signature) = self.signature(hit.site) else {
            return Some(name.to_owned());
        };
        let arguments = signature.arguments(&self.metadata().types, hit.arguments);
        let arguments = Vec::from_iter(
            arguments
                .iter()
                .map(|(name, text)| format!("{name}={text}")),
        );
        Some(format!("{name} ({})", arguments.join(", ")))
    }
}

/// Such as `read:page-fault (major=0 minor=212)`. `None` for a kind that is not known.
fn plain_text(kind: PointKind, payload: &[u8]) -> Option<String> {
    if let Some(text) = crate::waits::point_text(kind, payload) {
        return Some(text);
    }
    if let Some(text) = crate::heap::point_text(kind, payload) {
        return Some(text);
    }
    if let Some(text) = crate::tasks::point_text(kind, payload) {
        return Some(text);
    }
    let reading = Reading::from_point(kind, payload)?;
    let (source, labels, unit): (_, &[_], _) = match reading.counters {
        Counters::Memory => ("proc/statm", &["vmsize", "vmrss", "shared"], "KB"),
        Counters::PageFaults => ("page-fault", &["major", "minor"], ""),
    };
    let values: Vec<_> = (labels.iter().zip(&reading.values))
        .map(|(label, value)| match reading.is_difference {
            true => format!("{label}={value:+}{unit}"),
            false => format!("{label}={value}{unit}"),
        })
        .collect();
    let verb = if reading.is_difference {
        "diff"
    } else {
        "read"
    };
    let delay = match reading.delay.0.div_ceil(1000) {
        0 => String::new(),
        micros => format!(", {}.{:03} ms late", micros / 1000, micros % 1000),
    };
    Some(format!("{verb}:{source} ({}){delay}", values.join(" ")))
}
