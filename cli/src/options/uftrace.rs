//! What uftrace has and fntrace lacks. `docs/guides/from-uftrace.md` lists the same.

const KERNEL: &str = "fntrace does not trace kernel functions\n  leave it out, or use perf ftrace";
const SCRIPTS: &str =
    "fntrace runs no scripts\n  read `fntrace report --format json` or `fntrace dump` from yours";
const NETWORK: &str =
    "fntrace does not record over a network\n  record with -d, and copy that folder";
const AGENT: &str = "fntrace has no agent\n  to control a running recording, use --signal";
const EVENTS: &str =
    "fntrace does not record these events\n  for counters, use -T FUNC@read=proc/statm";

/// An option that only uftrace has.
pub(crate) struct UftraceOption {
    /// The long one, then any short one.
    spellings: &'static [&'static str],
    pub(crate) takes_value: bool,
    /// Why it is refused, and the way out. Without this it has no meaning here, and is ignored.
    pub(crate) refusal: Option<&'static str>,
}

const fn ignored(spellings: &'static [&str], takes_value: bool) -> UftraceOption {
    UftraceOption {
        spellings,
        takes_value,
        refusal: None,
    }
}

const fn refused(spellings: &'static [&str], why: &'static str) -> UftraceOption {
    UftraceOption {
        spellings,
        takes_value: false,
        refusal: Some(why),
    }
}

const OPTIONS: &[UftraceOption] = &[
    ignored(&["--debug", "-v"], false),
    ignored(&["--debug-domain"], true),
    ignored(&["--event-full"], false),
    ignored(&["--kernel-buffer"], true),
    ignored(&["--kernel-skip-out"], false),
    ignored(&["--libmcount-path"], true),
    ignored(&["--libmcount-single"], false),
    ignored(&["--max-stack"], true),
    ignored(&["--no-pltbind"], false),
    ignored(&["--num-thread"], true),
    ignored(&["--port"], true),
    ignored(&["--rt-prio"], true),
    ignored(&["--verbose"], false),
    refused(&["--kernel", "-k"], KERNEL),
    refused(&["--kernel-depth", "-K"], KERNEL),
    refused(&["--kernel-full"], KERNEL),
    refused(&["--kernel-only"], KERNEL),
    refused(&["--script", "-S"], SCRIPTS),
    refused(&["--host"], NETWORK),
    refused(&["--run-cmd"], NETWORK),
    refused(&["--agent", "-g"], AGENT),
    refused(&["--watch", "-W"], EVENTS),
    refused(
        &["--keep-pid"],
        "the program runs as a child of fntrace\n  `fntrace info --task` gives its pid",
    ),
    refused(
        &["--logfile"],
        "fntrace writes its messages to stderr\n  redirect that; `fntrace info` repeats its notices",
    ),
    refused(
        &["--no-randomize-addr"],
        "fntrace leaves the address space as it is\n  run `setarch -R fntrace ...`",
    ),
    refused(
        &["--nop"],
        "fntrace has no idle mode\n  to record nothing, use --trace=off",
    ),
    refused(
        &["--time"],
        "fntrace prints no times of its own\n  `fntrace info` gives the elapsed and processor times",
    ),
];

pub(crate) fn option(spelling: &str) -> Option<&'static UftraceOption> {
    OPTIONS
        .iter()
        .find(|option| option.spellings.contains(&spelling))
}

/// Why a command of uftrace's is refused.
pub(crate) fn command(word: &str) -> Option<&'static str> {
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
        for spelling in super::OPTIONS.iter().map(|option| option.spellings[0]) {
            assert!(page.contains(&format!("`{spelling}`")), "{spelling}");
        }
    }
}
