//! Whether an export is too much for its viewer, and which `-t` or `-D` would make it fit.
//!
//! What `-t` leaves of a timeline is added up while that is written. Any other advice is tried before
//! it is given, since other filters and triggers change what those two do.

use fntrace_filter::duration_text;
use fntrace_format::Nanos;

use super::{Export, ExportFormat};
use crate::analysis::{Call, CallTree, Options};
use crate::weights::Unit;

/// The values of `-t` on offer, in nanoseconds: 1, 2 and 5 times a power of ten, up to 5000 s.
const TIMES: [u64; 36] = {
    let mut times = [0; 36];
    let mut index = 0;
    while index < times.len() {
        times[index] = [10, 20, 50][index % 3] * 10u64.pow(index as u32 / 3);
        index += 1;
    }
    times
};

/// The size of an export, in the terms that limit its viewer.
#[derive(Clone, Debug)]
pub struct ExportSize {
    pub(super) bytes: u64,
    pub(super) edges: u64,
    /// The rows that it takes to draw.
    depth: usize,
    /// For a timeline: the bytes of its calls, by how many of [`TIMES`] they would survive.
    calls: [u64; TIMES.len() + 1],
    /// The part of those bytes that a later call would have to write, if the call were left out.
    pub(super) shared_bytes: u64,
    /// For folded stacks: the time of a sample, if no stack is as long.
    pub(super) unreached_sample: Option<u64>,
}

impl Default for ExportSize {
    fn default() -> Self {
        Self {
            bytes: 0,
            edges: 0,
            depth: 0,
            calls: [0; _],
            shared_bytes: 0,
            unreached_sample: None,
        }
    }
}

impl ExportSize {
    /// Whether it shows nothing at all.
    pub fn is_empty(&self) -> bool {
        self.depth == 0
    }

    pub(super) fn of_trees(trees: &[CallTree]) -> Self {
        let nodes = || trees.iter().flat_map(CallTree::nodes);
        Self {
            edges: (nodes().count() - trees.len()) as u64,
            // A root is there only for something below it, or for a weight of its own.
            depth: nodes().map(|node| node.depth.max(1)).max().unwrap_or(0),
            ..Self::default()
        }
    }

    #[inline(always)]
    pub(super) fn add_call(&mut self, call: &Call, bytes: u64) {
        self.reach(call.depth);
        // A call that the range cuts is judged by its whole time, and one that never ends is kept.
        let class = match call.frame.began_earlier || call.ending.is_none() {
            true => TIMES.len(),
            false => TIMES.iter().take_while(|&&at| at <= call.duration).count(),
        };
        self.calls[class] += bytes;
    }

    /// Something is drawn inside `depth` frames.
    #[inline(always)]
    pub(super) fn reach(&mut self, depth: usize) {
        self.depth = self.depth.max(depth + 1);
    }

    /// The first of [`TIMES`] that leaves some calls and at most `bytes`, unless triggers interfere.
    fn fitting_time(&self, bytes: u64) -> Option<usize> {
        // Interned ids change with the calls that are left, and may take a byte more.
        let room = bytes - bytes / 16;
        let mut left = self.bytes + self.shared_bytes;
        let index = (0..TIMES.len()).find(|&index| {
            left = left.saturating_sub(self.calls[index]);
            left <= room
        })?;
        (self.calls[index + 1..].iter().any(|&bytes| bytes > 0)).then_some(index)
    }
}

/// The most that a viewer copes with.
struct Capacity {
    viewer: &'static str,
    bytes: u64,
    edges: u64,
    depth: usize,
}

impl Capacity {
    fn of(format: ExportFormat) -> Option<Self> {
        let plenty = |viewer| Self {
            viewer,
            bytes: 250_000_000,
            edges: u64::MAX,
            depth: usize::MAX,
        };
        Some(match format {
            ExportFormat::Raw => return None,
            ExportFormat::Chrome | ExportFormat::Perfetto => Self {
                depth: 512,
                ..plenty("Perfetto in a browser")
            },
            ExportFormat::Folded(_) => plenty("a flame graph tool"),
            ExportFormat::Svg => Self {
                depth: 10_000,
                ..plenty("a browser")
            },
            ExportFormat::Graphviz => Self {
                edges: 2000,
                ..plenty("Graphviz")
            },
            // Its defaults for `maxTextSize` and `maxEdges`.
            ExportFormat::Mermaid => Self {
                bytes: 50_000,
                edges: 500,
                ..plenty("Mermaid")
            },
        })
    }

    /// What there is too much of, and how much would do.
    fn excess(&self, size: &ExportSize) -> Option<(String, String)> {
        let text = |bytes: u64| match self.bytes {
            ..1_000_000 => format!("{} kB", bytes.div_ceil(1000)),
            _ => format!("{} MB", bytes.div_ceil(1_000_000)),
        };
        if size.depth > self.depth {
            let fault = format!("is {} calls deep", size.depth);
            Some((fault, self.depth.to_string()))
        } else if size.edges > self.edges {
            Some((format!("has {} edges", size.edges), self.edges.to_string()))
        } else if size.bytes > self.bytes {
            Some((format!("has {}", text(size.bytes)), text(self.bytes)))
        } else {
            None
        }
    }
}

/// Values for `-t` and `-D`, in place of the user's.
#[derive(Clone, Copy, Default)]
struct Limits {
    time: Option<u64>,
    depth: Option<usize>,
}

impl Limits {
    fn apply(self, options: &Options) -> Options {
        let mut options = options.clone();
        let rules = &mut options.rules;
        rules.min_duration = self.time.map_or(rules.min_duration, Nanos);
        rules.max_depth = self.depth.map(|depth| depth as u32).or(rules.max_depth);
        options
    }

    fn as_options(self) -> String {
        let time_text = |nanos| format!("-t {}", duration_text(Nanos(nanos)));
        let time = self.time.map(time_text);
        let depth = self.depth.map(|depth| format!("-D {depth}"));
        Vec::from_iter(time.into_iter().chain(depth)).join(" ")
    }
}

impl Export<'_> {
    /// A message, if there were calls to write and yet an export of this `size` holds none of them.
    pub fn empty_message(&self, size: &ExportSize) -> Option<String> {
        let sample = size.unreached_sample?;
        let total = CallTree::total_of(self.trees()?);
        let fitting = 10u64.pow((total / 1000).max(1).ilog10());
        Some(format!(
            "no stack is as long as one sample of {}: all calls together took {}\n  \
             give --sample-time {}",
            Unit::Nanos.text(sample),
            Unit::Nanos.text(total),
            duration_text(Nanos(fitting))
        ))
    }

    /// A warning, if the `size` that writing it gave is too much for its viewer.
    ///
    /// `measure` must give the size of the same export with other options.
    pub fn warning(
        &self,
        size: &ExportSize,
        mut measure: impl FnMut(Options) -> ExportSize,
    ) -> Option<String> {
        let capacity = Capacity::of(self.format)?;
        let (fault, most) = capacity.excess(size)?;
        let options = self.view.options();
        let mut measure = |limits: Limits| measure(limits.apply(options));
        let remedy = match search(&capacity, size.clone(), options, &mut measure) {
            Some(limits) => format!("it fits with {}", limits.as_options()),
            None => "no -t or -D makes it fit: pick a part of it with -r, --tid or -F".into(),
        };
        let viewer = capacity.viewer;
        Some(format!(
            "the export {fault}, and {viewer} copes with {most}\n  {remedy}"
        ))
    }
}

/// Cuts what is too deep with `-D`. For what is too large it prefers `-t`, which keeps the calls
/// that matter at any depth.
fn search(
    capacity: &Capacity,
    mut size: ExportSize,
    options: &Options,
    measure: &mut dyn FnMut(Limits) -> ExportSize,
) -> Option<Limits> {
    let mut limits = Limits::default();
    if size.depth > capacity.depth {
        // A stall takes a row of its own.
        limits.depth = Some(capacity.depth - 1);
        size = measure(limits);
        if capacity.excess(&size).is_none() {
            return Some(limits);
        }
    }
    let likely = size.fitting_time(capacity.bytes);
    let rules = &options.rules;
    if let Some(index) = likely.filter(|_| !rules.needs_history() && !rules.has_switches())
        && size.depth <= capacity.depth
    {
        limits.time = Some(TIMES[index]);
        return Some(limits);
    }
    let mut mildest = |candidates: Vec<Limits>, is_first_likely: bool| {
        let (mut low, mut high, mut found) = (0, candidates.len(), None);
        let mut next = if is_first_likely { 0 } else { high / 2 };
        while low < high {
            let size = measure(candidates[next]);
            match capacity.excess(&size) {
                Some(_) => low = next + 1,
                None => (high, found) = (next, Some(candidates[next]).filter(|_| !size.is_empty())),
            }
            next = (low + high) / 2;
        }
        found
    };
    let times = TIMES[likely.unwrap_or(0)..].iter();
    let times = times.filter(|&&time| time > options.rules.min_duration.0);
    let by_time = times.map(|&time| Limits {
        time: Some(time),
        ..limits
    });
    let depths = 1..limits.depth.unwrap_or(size.depth);
    let by_depth = depths.rev().map(|depth| Limits {
        time: None,
        depth: Some(depth),
    });
    mildest(by_time.collect(), likely.is_some()).or_else(|| mildest(by_depth.collect(), false))
}
