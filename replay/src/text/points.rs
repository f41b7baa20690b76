//! The text of a point, which every view shares.

use fntrace_format::{
    Counters, HeapAction, HeapApi, HeapEvent, Hit, KernelPlace, PointKind, Reading,
};

use crate::analysis::{View, escape};

impl View<'_> {
    /// The text of a point. `None` if it is malformed, or of a kind that has no line of its own.
    pub fn point_text(&self, kind: PointKind, payload: &[u8]) -> Option<String> {
        Some(match kind {
            PointKind::Hit => self.hit_text(Hit::from_point(kind, payload)?),
            PointKind::Reading(_) => reading_text(&Reading::from_point(kind, payload)?),
            PointKind::Heap => heap_text(HeapEvent::from_point(kind, payload)?),
            PointKind::Waking => {
                let tid = KernelPlace::from_bytes(payload)?.thread;
                format!("linux:sched-waking (tid={tid})")
            }
            PointKind::WaitsLost => "gap: context switches were lost".into(),
            PointKind::AsyncNote => escape(&String::from_utf8_lossy(payload)).into_owned(),
            PointKind::Backtrace
            | PointKind::HiddenCall
            | PointKind::Sample
            | PointKind::Unknown(_) => return None,
        })
    }

    /// Such as `shop:sold (arg1=3, arg2="pear")`.
    fn hit_text(&self, hit: Hit) -> String {
        let name = self.name(hit.site);
        let Some(signature) = self.signature(hit.site) else {
            return name.to_owned();
        };
        let arguments = signature.arguments(&self.metadata().types, hit.arguments);
        let pair = |(name, text): &(String, String)| format!("{name}={text}");
        let pairs = Vec::from_iter(arguments.iter().map(pair));
        format!("{name} ({})", pairs.join(", "))
    }
}

/// Such as `read:page-fault (major=0 minor=212)`.
fn reading_text(reading: &Reading) -> String {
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
    let verb = match reading.is_difference {
        true => "diff",
        false => "read",
    };
    let delay = match reading.delay.0.div_ceil(1000) {
        0 => String::new(),
        micros => format!(", {}.{:03} ms late", micros / 1000, micros % 1000),
    };
    format!("{verb}:{source} ({}){delay}", values.join(" "))
}

/// Such as `heap:malloc (size=24 address=0x55d0)`.
fn heap_text(event: HeapEvent) -> String {
    let HeapEvent { address, size, .. } = event;
    let (allocate, free) = match event.api {
        HeapApi::Malloc => ("malloc", "free"),
        HeapApi::New => ("new", "delete"),
        HeapApi::Rust => ("alloc", "dealloc"),
    };
    match event.action {
        HeapAction::Allocated | HeapAction::Carved => {
            format!("heap:{allocate} (size={size} address={address:#x})")
        }
        HeapAction::Freed | HeapAction::FreedWithin => {
            format!("heap:{free} (address={address:#x})")
        }
        HeapAction::Resizing => format!("heap:resize (address={address:#x})"),
        HeapAction::Kept => format!("heap:kept (address={address:#x})"),
        HeapAction::Failed => format!("heap:failed (size={size})"),
        HeapAction::Unknown => "gap: what the allocator did was not seen".into(),
    }
}
