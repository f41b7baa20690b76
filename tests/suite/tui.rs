//! The browser, on a pseudo-terminal whose screen is emulated.

use std::cell::RefCell;
use std::fs;

use fntrace_tests::{Sample, Scratch, Terminal, nanoseconds, wait_until};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// The shell tells the browser's pid, its status, and whether it left the terminal's modes alone.
const AROUND: &str = r#"
    stty rows 24 cols 80; before=$(stty -g)
    (echo $BASHPID >pid; exec "$FNTRACE" tui $OPTIONS); echo "status $?"
    [ "$(stty -g)" = "$before" ] && echo restored; read -r"#;

struct Browser<'a> {
    scratch: &'a Scratch,
    terminal: Terminal,
    emulator: vt100::Parser,
}

impl<'a> Browser<'a> {
    fn start(scratch: &'a Scratch, options: &str) -> Self {
        Self::in_shell(scratch, &format!("OPTIONS='{options}'; {AROUND}"))
    }

    fn in_shell(scratch: &'a Scratch, script: &str) -> Self {
        Self {
            scratch,
            terminal: Terminal::start(scratch.shell(script)),
            emulator: vt100::Parser::new(24, 80, 0),
        }
    }

    /// Types the keys, waits for the text, and gives the row that it is in.
    #[track_caller]
    fn after(&mut self, keys: &str, text: &str) -> String {
        self.terminal.press(keys);
        let emulator = RefCell::new(&mut self.emulator);
        let screen = || {
            emulator
                .borrow()
                .screen()
                .rows(0, u16::MAX)
                .collect::<Vec<_>>()
        };
        let row = || screen().into_iter().find(|row| row.contains(text));
        wait_until(
            || {
                emulator.borrow_mut().process(&self.terminal.take_output());
                row().is_some()
            },
            || format!("no {text:?} in\n{}", screen().join("\n")),
        );
        row().unwrap()
    }

    fn pid(&self) -> Pid {
        let pid = self.scratch.read_text("pid");
        Pid::from_raw(pid.trim().parse().unwrap())
    }

    #[track_caller]
    fn assert_given_back(&self) {
        let screen = self.emulator.screen();
        assert!(!screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste());
        assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
    }

    #[track_caller]
    fn ends_after(mut self, keys: &str, status: i32) {
        self.after(keys, "restored");
        self.after("", &format!("status {status}"));
        self.assert_given_back();
    }

    fn has_color(&self) -> bool {
        let screen = self.emulator.screen();
        let mut cells =
            (0..24).flat_map(|row| (0..80).flat_map(move |column| screen.cell(row, column)));
        cells.any(|cell| cell.fgcolor() != vt100::Color::Default)
    }
}

fn recorded() -> Scratch {
    Sample::named("workloads/tree.c").recorded("")
}

#[test]
fn from_the_first_screen_to_the_slowest_call_and_its_source() {
    let scratch = Sample::named("workloads/tree.c").build();
    let mut browser = Browser::start(&scratch, "--record ./tree");
    browser.after("", "usleep");
    browser.after("", "▸ parse_file");
    assert!(browser.has_color());
    browser.after("/doze\rw", "the slowest call of 2");
    let row = browser.after("", "▾ doze()");
    let replay = scratch.view("replay -f duration");
    let ends = replay.lines().filter(|line| line.ends_with("/* doze */"));
    let slowest = ends.map(|line| nanoseconds(&line[..11])).reduce(f64::max);
    assert_eq!(Some(nanoseconds(&row[..11])), slowest);
    browser.after("S", "KEEP int doze(void)");
    // A click on the second tab.
    browser.after("\x1b[<0;12;1M\x1b[<0;12;1m", "Mean");
    browser.ends_after("q", 0);
}

#[test]
fn filters_of_the_command_line_and_of_the_menu_add_up() {
    let scratch = recorded();
    let mut browser = Browser::start(&scratch, "-F parse_file -N no_such");
    browser.after("", "'no_such' matches no function");
    browser.after("", "quick");
    browser.after("fNquick\r", "· parse_line");
    assert!(!browser.emulator.screen().contents().contains("main"));
    browser.ends_after("\x03", 0);
}

#[test]
fn pasted_text_is_never_keys() {
    let scratch = recorded();
    let mut browser = Browser::start(&scratch, "");
    browser.after("", "usleep");
    assert!(browser.emulator.screen().bracketed_paste());
    browser.after("\x1b[200~quick\x1b[201~", "nowhere to paste");
    browser.after("/\x1b[200~quick\rq\x1b[201~\rw", "the slowest call of 6");
    browser.ends_after("q", 0);
}

#[test]
fn no_color_and_a_new_size() {
    let scratch = recorded();
    let mut browser = Browser::in_shell(&scratch, &format!("export NO_COLOR=1; {AROUND}"));
    browser.after("2", "Mean");
    assert!(!browser.has_color());
    browser.emulator.screen_mut().set_size(30, 160);
    let resize = format!("stty -F /proc/{}/fd/0 rows 30 cols 160", browser.pid());
    scratch.run_script(&resize);
    browser.after("", "Callees");
    browser.ends_after("q", 0);
}

#[test]
fn the_editor_gets_the_line_and_the_terminal() {
    let scratch = recorded();
    scratch.write("edit", r#"echo "editing $1 ${2##*/}"; read -r; exit 3"#);
    let script = format!("export VISUAL= EDITOR='bash edit'; {AROUND}");
    let mut browser = Browser::in_shell(&scratch, &script);
    browser.after("", "usleep");
    browser.after("/doze\rO", "editing +10 tree.c");
    browser.assert_given_back();
    browser.after("\r", "'bash edit' failed");
    browser.after("", "parse_file");
    browser.ends_after("q", 0);
}

#[test]
fn a_signal_ends_it_with_the_terminal_restored() {
    let scratch = recorded();
    for signal in [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP] {
        let mut browser = Browser::in_shell(&scratch, &format!("trap : INT; {AROUND}"));
        browser.after("", "usleep");
        kill(browser.pid(), signal).unwrap();
        browser.ends_after("", 128 + signal as i32);
    }
}

#[test]
fn ctrl_z_gives_the_terminal_back_until_it_is_continued() {
    let scratch = recorded();
    let mut browser = Browser::in_shell(&scratch, &format!("echo shell; {AROUND}"));
    browser.after("", "usleep");
    browser.after("\x1a", "shell");
    let stat = format!("/proc/{}/stat", browser.pid());
    let is_stopped = || fs::read_to_string(&stat).unwrap().contains(") T ");
    wait_until(is_stopped, || "it does not stop".into());
    kill(browser.pid(), Signal::SIGCONT).unwrap();
    browser.after("", "usleep");
    browser.ends_after("q", 0);
}

#[test]
fn a_cut_trace_opens_and_says_so() {
    let scratch = recorded();
    scratch.run_script("truncate -s -9 fntrace.data/meta");
    let mut browser = Browser::start(&scratch, "");
    browser.after("", "the trace is not whole");
    browser.after("I", "warnings");
    browser.ends_after("q", 0);
}

#[test]
fn without_a_terminal_nothing_is_run() {
    let scratch = Sample::named("workloads/tree.c").build();
    let output = scratch.run("tui --record ./tree");
    output.expect_refusal(&["not a terminal", "fntrace report"]);
    assert!(!scratch.path("fntrace.data").exists());
}

#[test]
fn hits_of_probes_show_among_calls_and_as_weights() {
    fntrace_tests::require!(Command(crate::probes::HAS_SDT));
    let scratch = Sample::named("probes/paths.c").build();
    let record = scratch.fntrace("record --no-sched -E shop:closed ./paths");
    record.stdout();
    let mut browser = Browser::start(&scratch, "--weight events");
    browser.after("", "shop:closed");
    browser.ends_after("q", 0);
    let mut browser = Browser::start(&scratch, "-F close_up");
    // Before the first tree, perhaps. Keys wait for it.
    browser.after("", "1 Tree");
    browser.after("/close_up\rw", "shop:closed (arg1=57)");
    browser.ends_after("q", 0);
}

#[test]
fn a_row_of_functions_from_several_lines_has_none_of_them() {
    let scratch = Sample::named("sources/namesakes.cpp").recorded("--no-libcall");
    for (options, place) in [
        ("-N alone", "defined in several places"),
        ("-F alone", "namesakes.cpp:4"),
    ] {
        let mut browser = Browser::start(&scratch, options);
        browser.after("", "1 Tree");
        browser.after("/work\r", place);
        browser.ends_after("q", 0);
    }
}

#[test]
fn a_sampled_trace_has_marks_and_the_shares_of_lines() {
    fntrace_tests::require!(Command(crate::waits::HAS_PERF));
    let scratch = Sample::named("inlined/shares.c").recorded("--sample");
    let mut browser = Browser::start(&scratch, "");
    browser.after("", "heavy (inlined) (sampled)");
    browser.after("/heavy\r", "sampled: no single calls");
    browser.after("w", "only samples have found it");
    browser.after("S", "% of running time");
    let mut share = |text| {
        let row = browser.after("", text);
        let (figure, _) = row.split_once('%').unwrap();
        figure.trim().parse::<f64>().unwrap()
    };
    let ratio = share("%   13      SPIN(4") / share("%   14      SPIN(2");
    assert!((1.2..3.2).contains(&ratio), "{ratio}");
    browser.ends_after("q", 0);
}

#[test]
fn by_running_time_a_call_is_without_its_sleep() {
    fntrace_tests::require!(Command(crate::waits::HAS_PERF));
    let scratch = Sample::named("inlined/shares.c").recorded("");
    let mut browser = Browser::start(&scratch, "");
    browser.after("", "m wall time");
    let wall = browser.after("/usleep\rw", "▾ usleep(");
    browser.after("m", "Running");
    browser.after("", "usleep() /* waited");
    let running = browser.after("", "usleep(");
    let [wall, running] = [wall, running].map(|row| nanoseconds(&row[..11]));
    assert!(wall >= 200e6 && running < wall - 150e6, "{wall} {running}");
    browser.after("1/request\rw", "of 100 by running time");
    browser.ends_after("q", 0);
}
