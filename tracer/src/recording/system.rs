//! Facts about the machine and the run, for `fntrace info`.

use fntrace_format::{Nanos, System, Usage};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::{TimeVal, TimeValLike};
use nix::unistd::{SysconfVar, sysconf};
use std::fs;

fn read(path: &str) -> String {
    fs::read_to_string(path).unwrap_or_default().trim().into()
}

/// The value of the first line that has this key.
fn field(text: &str, key: &str, separator: char) -> String {
    let mut pairs = text.lines().filter_map(|line| line.split_once(separator));
    let (_, value) = (pairs.find(|(name, _)| name.trim() == key)).unwrap_or_default();
    value.trim().trim_matches('"').into()
}

/// What can't be found out is left empty.
pub(crate) fn describe() -> System {
    let memory = read("/proc/meminfo");
    let bytes = |key| {
        let amount = field(&memory, key, ':');
        amount.trim_end_matches(" kB").parse().unwrap_or(0u64) << 10
    };
    let count = |variable| sysconf(variable).ok().flatten().unwrap_or(0) as u32;
    let load = read("/proc/loadavg");
    let mut load = load.split(' ').map(|word| word.parse().unwrap_or(0.0));
    System {
        cpu: field(&read("/proc/cpuinfo"), "model name", ':'),
        cpus_online: count(SysconfVar::_NPROCESSORS_ONLN),
        cpus_possible: count(SysconfVar::_NPROCESSORS_CONF),
        memory_free: bytes("MemFree"),
        memory_total: bytes("MemTotal"),
        load: std::array::from_fn(|_| load.next().unwrap_or(0.0)),
        kernel: format!("Linux {}", read("/proc/sys/kernel/osrelease")),
        hostname: read("/proc/sys/kernel/hostname"),
        distro: field(&read("/etc/os-release"), "PRETTY_NAME", '='),
    }
}

/// What the program and the children that it waited for have used.
pub(crate) fn usage() -> Usage {
    let Ok(usage) = getrusage(UsageWho::RUSAGE_CHILDREN) else {
        return Usage::default();
    };
    let nanos = |time: TimeVal| Nanos(time.num_nanoseconds() as u64);
    Usage {
        user: nanos(usage.user_time()),
        system: nanos(usage.system_time()),
        voluntary_switches: usage.voluntary_context_switches() as u64,
        involuntary_switches: usage.involuntary_context_switches() as u64,
        max_rss_kb: usage.max_rss() as u64,
        major_faults: usage.major_page_faults() as u64,
        minor_faults: usage.minor_page_faults() as u64,
        blocks_read: usage.block_reads() as u64,
        blocks_written: usage.block_writes() as u64,
    }
}
