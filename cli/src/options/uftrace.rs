//! What uftrace has and fntrace lacks. `docs/guides/from-uftrace.md` lists the same.

use Handling::{Ignored, IgnoredWithValue, Refused};

const KERNEL: &str = "fntrace does not trace kernel functions\n  leave it out, or use perf ftrace";
const SCRIPTS: &str =
    "fntrace runs no scripts\n  read `fntrace report --format json` or `fntrace dump` from yours";
const NETWORK: &str =
    "fntrace does not record over a network\n  record with -d, and copy that folder";
const AGENT: &str = "fntrace has no agent\n  to control a running recording, use --signal";
const EVENTS: &str =
    "fntrace does not record these events\n  for counters, use -T FUNC@read=proc/statm";
const KEEP_PID: &str =
    "the program runs as a child of fntrace\n  `fntrace info --task` gives its pid";
const LOGFILE: &str =
    "fntrace writes its messages to stderr\n  redirect that; `fntrace info` repeats its notices";
const RANDOMIZE: &str = "fntrace leaves the address space as it is\n  run `setarch -R fntrace ...`";
const NOP: &str = "fntrace has no idle mode\n  to record nothing, use --trace=off";
const TIME: &str =
    "fntrace prints no times of its own\n  `fntrace info` gives the elapsed and processor times";

/// What becomes of an option that only uftrace has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Handling {
    /// It has no meaning here.
    Ignored,
    IgnoredWithValue,
    /// With the reason, and the way out.
    Refused(&'static str),
}

/// Each has its long spelling, and then any short one.
const OPTIONS: &[(&[&str], Handling)] = &[
    (&["--debug", "-v"], Ignored),
    (&["--debug-domain"], IgnoredWithValue),
    (&["--event-full"], Ignored),
    (&["--kernel-buffer"], IgnoredWithValue),
    (&["--kernel-skip-out"], Ignored),
    (&["--libmcount-path"], IgnoredWithValue),
    (&["--libmcount-single"], Ignored),
    (&["--max-stack"], IgnoredWithValue),
    (&["--no-pltbind"], Ignored),
    (&["--num-thread"], IgnoredWithValue),
    (&["--port"], IgnoredWithValue),
    (&["--rt-prio"], IgnoredWithValue),
    (&["--verbose"], Ignored),
    (&["--kernel", "-k"], Refused(KERNEL)),
    (&["--kernel-depth", "-K"], Refused(KERNEL)),
    (&["--kernel-full"], Refused(KERNEL)),
    (&["--kernel-only"], Refused(KERNEL)),
    (&["--script", "-S"], Refused(SCRIPTS)),
    (&["--host"], Refused(NETWORK)),
    (&["--run-cmd"], Refused(NETWORK)),
    (&["--agent", "-g"], Refused(AGENT)),
    (&["--watch", "-W"], Refused(EVENTS)),
    (&["--keep-pid"], Refused(KEEP_PID)),
    (&["--logfile"], Refused(LOGFILE)),
    (&["--no-randomize-addr"], Refused(RANDOMIZE)),
    (&["--nop"], Refused(NOP)),
    (&["--time"], Refused(TIME)),
];

pub(super) fn option(spelling: &str) -> Option<Handling> {
    let found = OPTIONS.iter().find(|(names, _)| names.contains(&spelling));
    found.map(|&(_, handling)| handling)
}

/// Why a command of uftrace's is refused.
pub(super) fn command(word: &str) -> Option<&'static str> {
    match word {
        "recv" => Some(NETWORK),
        "script" => Some(SCRIPTS),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_lists_them_all() {
        let path = concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../docs/guides/from-uftrace.md"
        );
        let page = std::fs::read_to_string(path).unwrap();
        for spelling in super::OPTIONS.iter().map(|(names, _)| names[0]) {
            assert!(page.contains(&format!("`{spelling}`")), "{spelling}");
        }
    }
}
