//! What a filter or a trigger does when its function is entered.

use fntrace_format::Nanos;

/// What happens to a call together with everything inside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// `-F`: it is shown, and the depth limit counts afresh from it.
    Filter,
    /// `-N`: it is left out, and no trigger inside it acts.
    Notrace,
}

/// A change that holds for all threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch {
    /// Calls that begin from now on are shown.
    On,
    /// Calls that begin from now on are left out.
    Off,
    /// The trace ends here.
    Finish,
}

/// A colour for a name in `replay`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Color(&'static str);

impl Color {
    pub(crate) const NAMED: [(&str, Self); 8] = [
        ("red", Self("\x1b[91m")),
        ("green", Self("\x1b[32m")),
        ("blue", Self("\x1b[94m")),
        ("yellow", Self("\x1b[33m")),
        ("magenta", Self("\x1b[95m")),
        ("cyan", Self("\x1b[36m")),
        ("bold", Self("\x1b[1m")),
        ("gray", Self("\x1b[90m")),
    ];

    /// What selects it on a terminal.
    pub fn code(self) -> &'static str {
        self.0
    }
}

/// The default does nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Actions {
    /// `-F` or `-N`.
    pub scope: Option<Scope>,
    /// The call is left out, but not the calls inside it. It does not count as a level.
    pub hide: bool,
    /// `-C`: once any function has this, only such calls and those around them are shown.
    pub caller: bool,
    /// The call and those around it are shown, however short they are.
    pub trace: bool,
    /// How many levels are shown from this call on, itself included.
    pub depth: Option<u32>,
    /// The time filter for this call and those inside it.
    pub time: Option<Nanos>,
    /// A flight recording takes a snapshot if the call lasts longer than this.
    pub snapshot: Option<Nanos>,
    /// The size filter for this call and those inside it.
    pub size: Option<u64>,
    /// `trace_on`, `trace_off` or `finish`.
    pub switch: Option<Switch>,
    /// The whole stack is noted, hidden frames included.
    pub backtrace: bool,
    /// `read=proc/statm`.
    pub read_memory: bool,
    /// `read=page-fault`.
    pub read_page_faults: bool,
    /// The colour of the name.
    pub color: Option<Color>,
}

impl Actions {
    /// Adds those of a later rule, which win where the two differ.
    pub(crate) fn add(&mut self, later: &Self) {
        *self = Self {
            scope: later.scope.or(self.scope),
            hide: later.hide | self.hide,
            caller: later.caller | self.caller,
            trace: later.trace | self.trace,
            depth: later.depth.or(self.depth),
            time: later.time.or(self.time),
            snapshot: later.snapshot.or(self.snapshot),
            size: later.size.or(self.size),
            switch: later.switch.or(self.switch),
            backtrace: later.backtrace | self.backtrace,
            read_memory: later.read_memory | self.read_memory,
            read_page_faults: later.read_page_faults | self.read_page_faults,
            color: later.color.or(self.color),
        };
    }
}
