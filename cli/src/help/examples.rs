//! The examples that end each help and each man page.

/// A command line, and what it does.
pub(super) type Example = (&'static str, &'static str);

/// `command` is a command's name, or the program's.
#[rustfmt::skip]
pub(super) fn of(command: &str) -> &'static [Example] {
    match command {
        "fntrace" => &[
            ("fntrace profile ./prog", "show where the time of one run goes"),
            ("fntrace ./prog", "print the timed call tree of one run"),
            ("fntrace record -t 100us ./prog", "keep the calls that take 100 us or more"),
            ("fntrace report -s self", "list the functions that took the most time"),
            ("cargo fntrace --release", "build a Cargo project, and trace its own code"),
        ],
        "profile" => &[
            ("fntrace profile ./prog in.txt", "run a program, and show where its time went"),
            ("fntrace profile -p 4182 --duration 5s", "the same for a running process"),
            ("fntrace profile --format json", "write the last profile for a script"),
        ],
        "live" => &[
            ("fntrace -D 3 ./prog", "print the outermost three levels of calls"),
            ("fntrace -a -F parse ./prog", "print parse and its callees, with their arguments"),
            ("fntrace --force ./prog", "print the library calls alone"),
            ("fntrace --follow -t 1ms ./prog", "print the slow calls while the program runs"),
        ],
        "record" => &[
            ("fntrace record ./prog in.txt", "keep every call in fntrace.data"),
            ("fntrace record -P . -P .@libc ./prog", "trace the inside of a library too"),
            ("fntrace record -p 4182 --duration 5s", "trace a running process for a while"),
            ("fntrace record --flight 64m ./prog", "keep only the latest calls"),
        ],
        "replay" => &[
            ("fntrace replay -t 1ms", "print the calls that took 1 ms or more"),
            ("fntrace replay -C parse", "print the calls that lead to parse"),
            ("fntrace replay --fold -r 0ms~20ms", "print the first 20 ms, with repeats joined"),
        ],
        "report" => &[
            ("fntrace report -s self", "order by the time in each function itself"),
            ("fntrace report --record --lines ./prog", "sample, and list the hottest lines"),
            ("fntrace report --record ./prog", "record, and then report"),
            ("fntrace report -f +p99 --format csv", "add a column, and write for a spreadsheet"),
            ("fntrace report -d fntrace.data.old --diff fntrace.data", "show what the last run added"),
        ],
        "graph" => &[
            ("fntrace graph -D 4", "print the top of the call tree"),
            ("fntrace graph --min-share 2", "print the paths with 2% of the time or more"),
            ("fntrace graph parse", "show who calls parse, and what it calls"),
        ],
        "tui" => &[
            ("fntrace tui", "browse fntrace.data; ? lists the keys"),
            ("fntrace tui --record ./prog", "record, and then browse"),
        ],
        "info" => &[
            ("fntrace info", "print the command line, the machine and the exit status"),
            ("fntrace info --unpatched", "say which functions were missed, and why"),
            ("fntrace info --format json", "write the summary for a script"),
        ],
        "dump" => &[
            ("fntrace dump -o flame.svg", "draw a flame graph"),
            ("fntrace dump --format perfetto -o t.pftrace", "write a timeline for Perfetto"),
            ("fntrace dump --graphviz -D 3", "print the call graph for dot"),
        ],
        "completions" => &[
            ("source <(fntrace completions bash)", "in ~/.bashrc"),
            ("source <(fntrace completions zsh)", "in ~/.zshrc, after compinit"),
            ("fntrace completions fish | source", "in ~/.config/fish/config.fish"),
        ],
        "manpages" => &[
            ("fntrace manpages ~/.local/share/man/man1", "install them for yourself"),
        ],
        "cargo-fntrace" => &[
            ("cargo fntrace profile --release", "show where the time of a release build goes"),
            ("cargo fntrace -- in.txt", "print the calls of your own code in one run"),
            ("cargo fntrace record --release", "keep a trace of a release build"),
            ("cargo fntrace report -s self", "list the costliest functions of that trace"),
            ("cargo fntrace -a --test api -- parses", "show one test's calls, with their arguments"),
            ("cargo fntrace tui --record --example demo", "run an example, and browse its calls"),
        ],
        _ => &[],
    }
}
