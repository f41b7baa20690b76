//! The scheduler's tracepoints, and names for the kernel's stacks.

use fntrace_format::{KernelPlace, Record, TraceWriter};
use std::collections::HashMap;
use std::path::Path;
use std::{fs, io, ptr};

const TRACEFS: [&str; 2] = ["/sys/kernel/tracing", "/sys/kernel/debug/tracing"];

/// Offsets of the fields that every tracepoint has.
const COMMON_FLAGS: usize = 2;
const COMMON_PID: usize = 4;
/// In a hard interrupt or an NMI.
const IN_INTERRUPT: u8 = 0x08 | 0x40;
const IN_SOFT_INTERRUPT: u8 = 0x10;

/// A call chain has markers from here up, which say whose frames follow.
const FIRST_MARKER: u64 = -4095i64 as u64;

/// What a hit of a tracepoint means.
pub(super) enum Hit {
    Leaving(KernelPlace),
    Waking(KernelPlace),
}

pub(super) struct Kernel {
    /// Of `sched_switch` and `sched_waking`.
    pub(super) ids: [u16; 2],
    /// The offset of the thread that `sched_waking` is about.
    woken_at: usize,
    /// In order of address.
    symbols: Vec<(u64, Box<str>)>,
    stacks: HashMap<Box<[u64]>, Stack>,
}

#[derive(Clone, Copy)]
struct Stack {
    id: u32,
    /// It tells the tracer of a stop.
    is_ptrace: bool,
    /// It delivers a packet that the thread itself is sending.
    is_loopback: bool,
}

impl Kernel {
    /// May move the calling thread to a mount namespace of its own, so that thread should end.
    pub(super) fn load() -> io::Result<Self> {
        let is_mounted = |root: &&Path| root.join("events").exists();
        let root = match TRACEFS.map(Path::new).into_iter().find(is_mounted) {
            Some(root) => root,
            None => mount_privately()?,
        };
        let format = |name| fs::read_to_string(root.join(format!("events/sched/{name}/format")));
        let (switch, waking) = (format("sched_switch")?, format("sched_waking")?);
        let symbols = fs::read("/proc/kallsyms").unwrap_or_default();
        Ok(Self {
            ids: [number(&switch, "ID: ")?, number(&waking, "ID: ")?],
            woken_at: number(&waking, " pid;\toffset:")?.into(),
            symbols: functions(&String::from_utf8_lossy(&symbols)),
            stacks: HashMap::new(),
        })
    }

    /// Returns `None` for a wake-up that is not the thread's doing.
    pub(super) fn read(
        &mut self,
        chain: &[u64],
        fields: &[u8],
        to: &mut TraceWriter,
    ) -> Option<Hit> {
        let thread_at = |at: usize| Some(u32::from_le_bytes(*fields.get(at..)?.first_chunk()?));
        if u16::from_le_bytes(*fields.first_chunk()?) == self.ids[0] {
            let (thread, stack) = (thread_at(COMMON_PID)?, self.stack(chain, to).id);
            return Some(Hit::Leaving(KernelPlace { thread, stack }));
        }
        let (thread, flags) = (thread_at(self.woken_at)?, *fields.get(COMMON_FLAGS)?);
        // An interrupt borrows whichever thread is running.
        if flags & IN_INTERRUPT != 0 {
            return None;
        }
        let found = self.stack(chain, to);
        let is_own = (flags & IN_SOFT_INTERRUPT == 0 || found.is_loopback) && !found.is_ptrace;
        let stack = found.id;
        is_own.then_some(Hit::Waking(KernelPlace { thread, stack }))
    }

    fn stack(&mut self, chain: &[u64], writer: &mut TraceWriter) -> Stack {
        if let Some(&stack) = self.stacks.get(chain) {
            return stack;
        }
        let addresses = chain.iter().filter(|&&address| address < FIRST_MARKER);
        let is_tracing = |name: &String| name.starts_with("perf_") || name.starts_with("__trace");
        let names = addresses.map(|&address| self.name(address));
        let frames = Vec::from_iter(names.skip_while(is_tracing));
        let has = |part| frames.iter().any(|name| name.contains(part));
        let id = self.stacks.len() as u32;
        let stack = Stack {
            id,
            is_ptrace: has("ptrace_stop") || has("do_notify_parent_cldstop"),
            is_loopback: has("dev_queue_xmit") && !has("irq_exit"),
        };
        writer.describe(&Record::KernelStack { id, frames });
        self.stacks.insert(chain.into(), stack);
        stack
    }

    /// The address is one that a call returns to, which may be the first of the next function.
    fn name(&self, address: u64) -> String {
        let after = self.symbols.partition_point(|symbol| symbol.0 < address);
        // The address itself would give away where the kernel is loaded.
        (self.symbols[..after].last()).map_or("?".into(), |symbol| symbol.1.to_string())
    }
}

fn mount_privately() -> io::Result<&'static Path> {
    let (none, kind) = (ptr::null(), c"tracefs".as_ptr());
    let private = libc::MS_REC | libc::MS_PRIVATE;
    // SAFETY: each pointer is a C string, or null where the call allows it.
    unsafe {
        nix::Error::result(libc::unshare(libc::CLONE_NEWNS))?;
        // Otherwise the mount would spread to the namespace that this one was copied from.
        nix::Error::result(libc::mount(none, c"/".as_ptr(), none, private, ptr::null()))?;
        let target = c"/sys/kernel/tracing".as_ptr();
        nix::Error::result(libc::mount(kind, target, kind, 0, ptr::null()))?;
    }
    Ok(Path::new(TRACEFS[0]))
}

fn number(format: &str, label: &str) -> io::Result<u16> {
    let rest = format.split_once(label).map_or("", |(_, rest)| rest);
    let digits = rest.split(|c: char| !c.is_ascii_digit()).next();
    let number = digits.and_then(|digits| digits.parse().ok());
    number.ok_or_else(|| io::Error::other("a tracepoint's format is not understood"))
}

/// Where `kernel.kptr_restrict` hides the addresses they are all 0, and there are none.
fn functions(kallsyms: &str) -> Vec<(u64, Box<str>)> {
    let function = |line: &str| {
        let mut words = line.split_ascii_whitespace();
        let address = u64::from_str_radix(words.next()?, 16).ok()?;
        let is_code = matches!(words.next()?, "t" | "T" | "w" | "W") && address != 0;
        // The padding before a function has a symbol of its own.
        let name = (words.next()).filter(|name| is_code && !name.starts_with("__pfx_"))?;
        Some((address, name.into()))
    };
    let mut functions: Vec<_> = kallsyms.lines().filter_map(function).collect();
    functions.sort_by_key(|function| function.0);
    functions
}
