//! Where an export goes.

use fntrace_tests::Terminal;

use super::recorded;

#[test]
fn every_spelling_of_a_format_gives_the_same_bytes() {
    let scratch = recorded("fib.c", "10");
    for (format, flag, extension) in [
        ("raw", "", "txt"),
        ("chrome", "--chrome", "json"),
        ("perfetto", "--format=perfetto -o -", "pftrace"),
        ("folded", "--flame-graph", "folded"),
        ("svg", "--format svg -o /dev/stdout", "SVG"),
        ("graphviz", "--graphviz", "dot"),
        ("mermaid", "--mermaid", "mmd"),
    ] {
        let script = format!(
            "$FNTRACE dump --format {format} >a && $FNTRACE dump {flag} >b && \
            $FNTRACE dump -o c.{extension} && test -s a && cmp a b && cmp a c.{extension}"
        );
        scratch.run_script(&script);
    }
}

#[test]
fn a_failed_export_leaves_the_old_file_and_nothing_else() {
    let scratch = recorded("fib.c", "18");
    scratch.write("old.json", "precious");
    let listing = || scratch.shell("ls -A . fntrace.data").stdout();
    let before = listing();
    for (script, phrase) in [
        ("$FNTRACE dump -d nowhere -o old.json", "nowhere"),
        (
            "trap '' XFSZ; ulimit -f 50; $FNTRACE dump -o old.json",
            "-t or -D",
        ),
        ("$FNTRACE dump --chrome --mermaid -o old.json", "--mermaid"),
        ("$FNTRACE dump --sample-time 0 -o old.json", "1ns or more"),
        ("$FNTRACE dump -o old.png", "add --format"),
        ("$FNTRACE dump -o missing/new.json", "make its folder"),
        ("$FNTRACE dump -o missing/", "directory"),
        ("$FNTRACE dump -o .", "directory"),
        ("$FNTRACE dump -o fntrace.data/meta", "the trace's folder"),
    ] {
        scratch.shell(script).finish().expect_refusal(&[phrase]);
    }
    let killed = scratch.shell("ulimit -c 0 -f 50; $FNTRACE dump -o old.json");
    assert_ne!(killed.finish().status, 0);
    assert_eq!(
        (scratch.read("old.json"), listing()),
        (b"precious".into(), before)
    );
}

#[test]
fn links_modes_and_pipes_survive() {
    let script = "set -e; umask 022; echo old >real; chmod 640 real; ln -s real link; mkfifo pipe
        $FNTRACE dump -o new; $FNTRACE dump -o link; cmp new real
        $FNTRACE dump -o pipe & cmp new pipe; wait $!
        echo first >log; $FNTRACE dump -o /dev/stdout >>log; head -n 1 log
        stat -c %A new real link pipe";
    assert_eq!(
        recorded("fib.c", "5").shell(script).stdout(),
        "first\n-rw-r--r--\n-rw-r-----\nlrwxrwxrwx\nprw-r--r--\n"
    );
}

#[test]
fn a_reader_that_leaves_early_is_no_error() {
    let script = "set -o pipefail; $FNTRACE dump --format perfetto | head -c 1";
    let output = recorded("fib.c", "22").shell(script).finish();
    assert_eq!((output.status, &*output.stderr), (0, ""));
}

#[test]
fn binary_output_is_kept_from_a_terminal() {
    let scratch = recorded("fib.c", "5");
    let mut terminal = Terminal::start(scratch.fntrace("dump --format perfetto"));
    terminal.await_text("add -o trace.pftrace");
    assert_eq!(terminal.finish(), 2);
}

#[test]
fn a_long_job_shows_a_bar_and_then_takes_it_away() {
    let scratch = recorded("fib.c", "30");
    // The job is stopped for a while as soon as it has begun, so it is long on any machine.
    let script = "TERM=xterm $FNTRACE dump -o /dev/null &
        until [[ $(ls -l /proc/$!/fd) == *'/dev/null'*'/dev/null'* ]]; do :; done
        sleep 0.05; kill -STOP $!; sleep 0.6; kill -CONT $!; wait $!; echo over";
    let mut terminal = Terminal::start(scratch.shell(script));
    terminal.await_text("exporting [");
    terminal.await_text("\r\x1b[K\x1b[?7l\x1b[?7hover");
    assert_eq!(terminal.finish(), 0);
}
