//! The measures that `--weight` takes.

use fntrace_format::Wait;

use super::unit::Unit;

/// Something that stacks can be weighed by.
#[derive(Debug)]
pub struct Measure {
    /// As `--weight` takes it.
    pub name: &'static str,
    /// What is weighed, as in "no blocked time to show".
    pub noun: &'static str,
    /// What must have been recorded, as in "the trace has no waits".
    needs: &'static str,
    /// How to record that.
    remedy: &'static str,
    /// Of the amounts.
    pub unit: Unit,
    /// Whether it joins events of different threads, and so can't be shown by async task.
    pub needs_threads: bool,
    /// The title of the column that counts the weights of a stack.
    pub(crate) counted: &'static str,
    /// Whether the measure is what the weights leave of each frame's time.
    pub(crate) is_remainder: bool,
    pub(crate) kind: Kind,
}

impl PartialEq for Measure {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// Which events a measure weighs.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    Waited(Wait),
    /// Every wait and await.
    NotRunning,
    Wakers,
    Hits,
    Blocks(Blocks),
}

/// What is weighed of allocated blocks.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Blocks {
    Bytes,
    Count,
    AtPeak,
    Leaked,
}

impl Measure {
    /// The time that threads were blocked.
    pub const BLOCKED: &Self = &Self {
        name: "blocked",
        noun: "blocked time",
        needs: "waits",
        remedy: "record without --no-sched and --no-event, where perf events are allowed",
        unit: Unit::Nanos,
        counted: "Waits",
        needs_threads: false,
        is_remainder: false,
        kind: Kind::Waited(Wait::Blocked),
    };

    /// Blocked time, by the stack that blocked and the stack that woke it.
    pub const WAKERS: &Self = &Self {
        name: "wakers",
        noun: "blocked time with wakers",
        needs: "wakers",
        remedy: "record with --wakers, as root",
        needs_threads: true,
        kind: Kind::Wakers,
        ..*Self::BLOCKED
    };

    /// The bytes of every block, by the stack that allocated it.
    pub const ALLOCATED: &Self = &Self {
        name: "allocated",
        noun: "allocated bytes",
        needs: "allocations",
        remedy: "record with --allocs",
        unit: Unit::Bytes,
        counted: "Blocks",
        needs_threads: true,
        is_remainder: false,
        kind: Kind::Blocks(Blocks::Bytes),
    };

    /// Likewise, of the blocks that were never freed.
    pub const LEAKED: &Self = &Self {
        name: "leaked",
        noun: "bytes that were never freed",
        kind: Kind::Blocks(Blocks::Leaked),
        ..*Self::ALLOCATED
    };

    /// The hits of probes, each with the probe for its innermost frame.
    pub const EVENTS: &Self = &Self {
        name: "events",
        noun: "hits of probes",
        needs: "hits of probes",
        remedy: "record with -E PROVIDER:NAME",
        unit: Unit::Count,
        counted: "Hits",
        needs_threads: false,
        is_remainder: false,
        kind: Kind::Hits,
    };

    const PREEMPTED: &Self = &Self {
        name: "preempted",
        noun: "pre-empted time",
        needs: "waits of pre-empted threads",
        remedy: "record without --no-sched and --no-sched-preempt, where perf events are allowed",
        kind: Kind::Waited(Wait::Preempted),
        ..*Self::BLOCKED
    };

    /// The time that threads ran.
    pub const RUNNING: &Self = &Self {
        name: "running",
        noun: "running time",
        counted: "Frames",
        is_remainder: true,
        kind: Kind::NotRunning,
        ..*Self::BLOCKED
    };

    const ALLOCATIONS: &Self = &Self {
        name: "allocations",
        noun: "allocations",
        unit: Unit::Count,
        kind: Kind::Blocks(Blocks::Count),
        ..*Self::ALLOCATED
    };

    const PEAK: &Self = &Self {
        name: "peak",
        noun: "bytes that were live at the heap's peak",
        kind: Kind::Blocks(Blocks::AtPeak),
        ..*Self::ALLOCATED
    };

    /// Every measure.
    pub const ALL: &[&Self] = &[
        Self::RUNNING,
        Self::PREEMPTED,
        Self::BLOCKED,
        Self::WAKERS,
        Self::EVENTS,
        Self::ALLOCATED,
        Self::ALLOCATIONS,
        Self::PEAK,
        Self::LEAKED,
    ];

    /// The flag of `record` that it needs, if one is enough.
    pub fn recorded_with(&self) -> Option<&'static str> {
        match self.kind {
            Kind::Blocks(_) => Some("--allocs"),
            Kind::Wakers => Some("--wakers"),
            Kind::Waited(_) | Kind::NotRunning | Kind::Hits => None,
        }
    }

    /// The kind of wait without which a trace can't be weighed by it.
    pub fn needed_wait(&self) -> Option<Wait> {
        match self.kind {
            Kind::Waited(wait) => Some(wait),
            Kind::NotRunning | Kind::Wakers => Some(Wait::Blocked),
            Kind::Hits | Kind::Blocks(_) => None,
        }
    }

    /// The message for a trace that lacks what it weighs.
    pub fn missing_message(&self) -> String {
        format!("the trace has no {}\n  {}", self.needs, self.remedy)
    }
}
