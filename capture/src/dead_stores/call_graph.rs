//! The functions of a module, with what each does to memory and who calls it.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::OnceLock;

use fntrace_symbols::{ControlFlow, Entry, Instruction, LocatedElf};

use crate::arch::calls::{kept_registers, possible_calls};
use crate::dataflow;
use crate::dataflow::event::{Call, Event};
use crate::dwarf::{self, Compiler, Producer};

/// The direct calls and jumps of a module, found when they are first needed.
#[derive(Default)]
pub(crate) struct CallIndex(OnceLock<Calls>);

struct Calls {
    /// The starts of all functions, sorted.
    starts: Vec<u64>,
    /// Each target with the address after the instruction, sorted. Some are other bytes that look alike.
    sites: Vec<(u64, u64)>,
    /// The read-only data.
    constants: Vec<Range<u64>>,
}

impl Calls {
    fn of(elf: &LocatedElf) -> Self {
        let named = elf.names_at(|_| true).map(|(start, _)| start);
        let described = elf.unwind_index().into_iter().map(|(start, _)| start);
        let mut starts: Vec<u64> = named.chain(described).collect();
        starts.sort_unstable();
        let mut sites = Vec::new();
        let layout = elf.layout();
        for range in &layout.code {
            let calls = possible_calls(elf.bytes_in(range).unwrap_or_default(), range.start);
            sites.extend(calls.filter(|(target, _)| starts.binary_search(target).is_ok()));
        }
        sites.sort_unstable();
        Calls {
            starts,
            sites,
            constants: layout.constants,
        }
    }
}

pub(super) struct Function<'a> {
    entry: Entry<'a>,
    pub(super) address: u64,
    pub(super) is_by_gcc: bool,
    /// Whether its optimiser may have seen the code of other units.
    sees_other_units: bool,
    /// Each with the address of its instruction, sorted.
    pub(super) events: Vec<(u64, Event)>,
    /// The names of its callees, by the address after each call, as far as DWARF gives them.
    callees: HashMap<u64, &'a str>,
}

impl Function<'_> {
    /// Whether a direct call is described without its callee, as gcc's link-time optimiser does for `delete`.
    pub(super) fn calls_nameless(&self, call: &Call) -> bool {
        !call.is_computed && self.callees.get(&call.end) == Some(&"")
    }

    pub(super) fn calls(&self) -> impl Iterator<Item = &Call> {
        self.events.iter().filter_map(|(_, event)| match event {
            Event::Call(call) => Some(&**call),
            _ => None,
        })
    }
}

/// What the compiler knew of the function that a call goes to.
#[derive(Clone)]
pub(super) enum Callee<'a> {
    /// The compiler had its code.
    Seen(Rc<Function<'a>>),
    /// It is `malloc` or the like.
    Allocates,
    /// It frees or fills what its first argument points to, and reads only behind the others.
    Overwrites,
    /// The compiler has added the call itself.
    ReadsNothing,
    /// It reads nothing but what its arguments point to.
    ReadsArguments,
    /// Nothing was known, so it may read any memory.
    Unknown,
}

impl Callee<'_> {
    fn named(name: &str) -> Self {
        const MATHEMATICS: [&str; 24] = [
            "sqrt", "cbrt", "pow", "exp", "exp2", "log", "log2", "log10", "sin", "cos", "tan",
            "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "hypot", "fmod", "round",
            "floor", "fmin", "fmax",
        ];
        const READ: [&str; 5] = ["mem", "str", "__ctype_", "__errno_location", "__builtin_"];
        let plain = name.trim_start_matches("__builtin_");
        let of_doubles = plain.strip_suffix(['f', 'l']).unwrap_or(plain);
        match plain {
            "malloc" | "calloc" | "aligned_alloc" => Callee::Allocates,
            "operator new" | "operator new []" => Callee::Allocates,
            "free" | "operator delete" | "operator delete []" => Callee::Overwrites,
            "memset" | "memcpy" | "memmove" | "mempcpy" => Callee::Overwrites,
            "strcpy" | "strncpy" | "stpcpy" => Callee::Overwrites,
            _ if MATHEMATICS.contains(&of_doubles) => Callee::ReadsArguments,
            _ if READ.iter().any(|prefix| name.starts_with(prefix)) => Callee::ReadsArguments,
            _ => Callee::Unknown,
        }
    }
}

pub(super) struct CallGraph<'a> {
    elf: &'a LocatedElf,
    index: &'a CallIndex,
    known: HashMap<Entry<'a>, Option<Rc<Function<'a>>>>,
}

impl<'a> CallGraph<'a> {
    pub(super) fn new(elf: &'a LocatedElf, index: &'a CallIndex) -> Self {
        CallGraph {
            elf,
            index,
            known: HashMap::new(),
        }
    }

    fn calls(&self) -> &'a Calls {
        self.index.0.get_or_init(|| Calls::of(self.elf))
    }

    fn entry_at(&self, start: u64) -> Option<Entry<'a>> {
        self.elf.debug_info().ok()?.functions_at(start).next()
    }

    /// The function of which some part starts here.
    pub(super) fn at(&mut self, start: u64) -> Option<Rc<Function<'a>>> {
        let (entry, elf) = (self.entry_at(start)?, self.elf);
        let constants = &self.calls().constants;
        let read = || read(elf, entry, constants).map(Rc::new);
        self.known.entry(entry).or_insert_with(read).clone()
    }

    pub(super) fn callee(&mut self, caller: &Function<'a>, call: &Call) -> Callee<'a> {
        let is_seen = |entry: Entry<'a>| caller.sees_other_units || entry.unit == caller.entry.unit;
        let seen = (call.target).filter(|&target| self.entry_at(target).is_some_and(is_seen));
        let name = caller.callees.get(&call.end);
        match (name.map(|name| Callee::named(name)), seen) {
            (Some(named @ (Callee::Allocates | Callee::Overwrites)), _) => named,
            (_, Some(target)) => self.at(target).map_or(Callee::Unknown, Callee::Seen),
            (Some(named), None) => named,
            // gcc describes every call but those that it adds itself, such as the stack protector's.
            (None, None) if caller.is_by_gcc && !call.is_computed => Callee::ReadsNothing,
            (None, None) => Callee::Unknown,
        }
    }

    /// For each place that may call this address, the start of its code and the address after it.
    pub(super) fn sites(&self, target: u64) -> impl Iterator<Item = (u64, u64)> + use<'a> {
        let calls = self.calls();
        let first = calls.sites.partition_point(|site| site.0 < target);
        let sites = calls.sites[first..].iter();
        let sites = sites.take_while(move |site| site.0 == target);
        sites.filter_map(|&(_, end)| {
            let after = calls.starts.partition_point(|&start| start < end);
            Some((*calls.starts[..after].last()?, end))
        })
    }

    /// The calls of a function by those that were compiled with knowledge of its code, each as the
    /// caller and the index of the event.
    pub(super) fn callers(&mut self, callee: &Function<'a>) -> Vec<(Rc<Function<'a>>, usize)> {
        let sites = self.sites(callee.address);
        let find = |(start, end)| {
            let unit = self.entry_at(start)?.unit;
            let start = (callee.sees_other_units || unit == callee.entry.unit).then_some(start)?;
            let caller = self.at(start)?;
            let after = caller.events.partition_point(|&(address, _)| address < end);
            let is_call =
                |(_, event): &(u64, Event)| matches!(event, Event::Call(call) if call.end == end);
            let index = caller.events[..after].iter().rposition(is_call)?;
            Some((caller, index))
        };
        sites.filter_map(find).collect()
    }
}

fn read<'a>(
    elf: &'a LocatedElf,
    entry: Entry<'a>,
    constants: &[Range<u64>],
) -> Option<Function<'a>> {
    let producer = Producer::of(entry.unit)?;
    let is_by_gcc = producer.compiler() == Compiler::Gcc;
    let code = |range: gimli::Range| {
        let size = range.end.checked_sub(range.begin)?.try_into().ok()?;
        Some((range.begin, elf.bytes_at(range.begin, size)?))
    };
    let parts: Vec<_> = entry.code_ranges().filter_map(code).collect();
    let callees = dwarf::callee_names(entry);
    let code_from = |address| elf.bytes_from(address);
    let keeps_registers = |call: &Instruction| match is_by_gcc {
        true => kept_registers(call, callees.contains_key(&call.end()), &code_from),
        false => 0,
    };
    Some(Function {
        entry,
        address: parts.first()?.0,
        is_by_gcc,
        // LLVM does not say when it has optimised at link time.
        sees_other_units: !is_by_gcc || producer.is_gccs_link_time_optimiser(),
        events: dataflow::events(&parts, constants, keeps_registers)?,
        callees,
    })
}
