//! What happens only on a terminal: Ctrl-C, Ctrl-Z, colour and the pager.

use std::fs;

use fntrace_tests::{Sample, Scratch, Terminal, wait_until};

const ESCAPE: &str = "\x1b[";

#[test]
fn ctrl_c_leaves_a_complete_trace() {
    let scratch = Sample::named("signals/echo.c").build();
    let mut terminal = Terminal::start(scratch.fntrace("record ./echo"));
    terminal.await_text("ready, terminal 1");
    terminal.press("one\n");
    terminal.await_text("heard <one>");
    terminal.press("\x03");
    assert_eq!(terminal.finish(), 130);
    assert_eq!(
        scratch.fntrace("replay").finish().expect_status(0).stderr,
        ""
    );
    assert_eq!(scratch.counts("").of("leaf"), 50_000);
}

#[test]
fn ctrl_z_and_fg() {
    let scratch = Sample::named("signals/echo.c").build();
    let mut terminal =
        Terminal::start(scratch.shell("HISTFILE= LC_ALL=C exec bash --norc --noediting -i"));
    terminal.press("$FNTRACE record ./echo\n");
    terminal.await_text("ready, terminal 1");
    let stat = format!("/proc/{}/stat", scratch.read_text("pid"));
    let state = || {
        fs::read_to_string(&stat)
            .unwrap()
            .split(' ')
            .nth(2)
            .unwrap()
            .to_lowercase()
    };
    for round in 0..3 {
        terminal.press("\x1a");
        terminal.await_text("Stopped");
        wait_until(
            || state() == "t",
            || "the program runs on while its job is stopped".to_owned(),
        );
        terminal.press("echo shell $((6 * 7))\n");
        terminal.await_text("shell 42");
        terminal.press(&format!("fg\nround {round}\n"));
        terminal.await_text(&format!("heard <round {round}>"));
    }
    terminal.press("\x04");
    terminal.await_text("served 3");
    terminal.press("exit $?\n");
    assert_eq!(terminal.finish(), 0);
    assert_eq!(scratch.counts("").of("leaf"), 150_000);
}

fn recorded() -> Scratch {
    Sample::named("workloads/tree.c").recorded("")
}

fn screen(scratch: &Scratch, script: &str) -> String {
    Terminal::start(scratch.shell(&format!("{script}; echo the end"))).await_text("the end")
}

#[test]
fn colour_is_for_terminals() {
    let scratch = recorded();
    let cases = [
        ("$FNTRACE replay --no-pager", true),
        ("$FNTRACE replay --no-pager --color no", false),
        ("NO_COLOR=1 $FNTRACE replay --no-pager", false),
        ("$FNTRACE replay | cat", false),
        ("$FNTRACE replay --color yes | cat", true),
    ];
    for (script, coloured) in cases {
        let shown = screen(&scratch, script);
        assert!(
            shown.contains("parse_line") && shown.contains(ESCAPE) == coloured,
            "{script}:\n{shown}"
        );
    }
}

#[test]
fn the_pager_is_for_terminals() {
    let scratch = recorded();
    let cases = [
        ("replay", true),
        ("report", true),
        ("replay --no-pager", false),
        ("replay | cat", false),
    ];
    for (command, paged) in cases {
        let shown = screen(
            &scratch,
            &format!("PAGER='sed s/^/paged:/' $FNTRACE {command}"),
        );
        assert!(
            shown.contains("parse_line") && shown.contains("paged:") == paged,
            "{command}:\n{shown}"
        );
    }
}

#[test]
fn a_missing_pager_loses_no_output() {
    let shown = screen(&recorded(), "PAGER=no-such-pager $FNTRACE replay");
    assert!(shown.contains("parse_line"), "{shown}");
}
