//! How soon the browser shows a tree, how fast it answers keys, and how much memory it takes.
//!
//! It runs on a pseudo-terminal, and every time is taken when the emulated screen has changed.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use nix::pty::{Winsize, openpty};

use crate::Result;
use crate::bench::Bench;
use crate::command::Job;
use crate::table::{self, milliseconds, tolerate};
use crate::tracer::Tracer;

const ROWS: u16 = 40;
const COLUMNS: u16 = 120;
const PATIENCE: Duration = Duration::from_secs(30);
/// Each changes the screen, and together they leave it as it was.
const WHILE_LOADING: &str = "jk241";
/// Through every view: the slowest and next calls, unfolding, zooming, callers and a search.
const TOUR: &str = "jjjwwl]][uuEjjt-+0jj2j\r1ij4kG/m\r6";

pub(crate) fn run(bench: &Bench) -> Result<()> {
    let program = Job::new(bench.compile("fib")?);
    let record = |tracer: &Tracer, n| tracer.record("-P .", &program.clone().arg(n));
    let title = |calls| format!("browsing {calls} calls on {COLUMNS}x{ROWS}");

    record(&bench.fntrace, "33")?;
    table::heading(&title(bench.fntrace.calls(None)?), &["fntrace", "uftrace"]);
    tolerate(record(&bench.uftrace, "33"));
    let [ours, theirs] =
        bench.race_tracers(|tracer| Browser::start(tracer)?.await_screen(has_tree));
    let times = [Some(ours?), tolerate(theirs)].into_iter().flatten();
    table::row("first tree", &Vec::from_iter(times.map(milliseconds)));

    record(&bench.fntrace, "38")?;
    table::heading(&title(bench.fntrace.calls(None)?), &["median", "worst"]);
    let figures = RefCell::new(Figures::default());
    let [visits] = bench.race([&|| figures.borrow_mut().visit(&bench.fntrace)]);
    visits?;
    figures.into_inner().print();
    Ok(())
}

fn has_tree(screen: &str) -> bool {
    screen
        .lines()
        .any(|row| row.trim_end().ends_with(" fib") && row.contains("s "))
}

/// What the top row says is being done.
fn progress(screen: &str) -> Option<&str> {
    let top = screen.lines().next()?;
    Some(&top[top.find("reading").or(top.find("indexing"))?..])
}

/// Times are in seconds.
#[derive(Default)]
struct Figures {
    first_tree: Vec<f64>,
    loaded: Vec<f64>,
    keys_while_loading: Vec<f64>,
    keys: Vec<f64>,
    searches: Vec<f64>,
    megabytes: Vec<f64>,
}

impl Figures {
    fn visit(&mut self, tracer: &Tracer) -> Result<f64> {
        let mut browser = Browser::start(tracer)?;
        self.first_tree.push(browser.await_screen(has_tree)?);
        let mut stages = Vec::new();
        while let Some(stage) = progress(&browser.screen()) {
            stages.push(stage.to_owned());
            for key in WHILE_LOADING.chars() {
                self.keys_while_loading.push(browser.press(key)?.0);
            }
        }
        stages.dedup();
        if stages.len() < 2 {
            return Err("the browser showed no progress while it loaded".into());
        }
        let loaded = browser.started.elapsed().as_secs_f64();
        self.loaded.push(loaded);
        for key in TOUR.chars() {
            let (answered, done) = browser.press(key)?;
            self.keys.push(answered);
            self.searches.extend("wl][t".contains(key).then_some(done));
        }
        self.megabytes.push(browser.peak_megabytes()?);
        Ok(loaded)
    }

    fn print(self) {
        let row = |label, mut figures: Vec<f64>, text: fn(f64) -> String| {
            figures.sort_by(f64::total_cmp);
            let (median, worst) = (figures[figures.len() / 2], figures[figures.len() - 1]);
            table::row(label, &[text(median), text(worst)]);
        };
        row("first tree", self.first_tree, milliseconds);
        row("all loaded", self.loaded, milliseconds);
        row("key, loading", self.keys_while_loading, milliseconds);
        row("key, loaded", self.keys, milliseconds);
        row("call found", self.searches, milliseconds);
        row("peak memory", self.megabytes, |size| {
            format!("{size:.0} MB")
        });
    }
}

struct Browser {
    child: Child,
    keyboard: File,
    output: Receiver<Vec<u8>>,
    emulator: vt100::Parser,
    started: Instant,
}

impl Browser {
    fn start(tracer: &Tracer) -> Result<Self> {
        let size = Winsize {
            ws_row: ROWS,
            ws_col: COLUMNS,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        let pty = openpty(&size, None)?;
        let started = Instant::now();
        // Without a session of its own it would ask our terminal for the size.
        let child = Command::new("setsid")
            .arg("--ctty")
            .args(tracer.command("tui").line())
            .env("TERM", "xterm-256color")
            .stdin(pty.slave.try_clone()?)
            .stdout(pty.slave.try_clone()?)
            .stderr(pty.slave)
            .spawn()?;
        let keyboard = File::from(pty.master);
        let (mut display, (sender, output)) = (keyboard.try_clone()?, mpsc::channel());
        thread::spawn(move || {
            let mut bytes = [0; 1 << 16];
            while let Ok(length @ 1..) = display.read(&mut bytes)
                && sender.send(bytes[..length].to_vec()).is_ok()
            {}
        });
        Ok(Self {
            child,
            keyboard,
            output,
            emulator: vt100::Parser::new(ROWS, COLUMNS, 0),
            started,
        })
    }

    fn screen(&self) -> String {
        Vec::from_iter(self.emulator.screen().rows(0, COLUMNS)).join("\n")
    }

    fn read(&mut self) -> Result<()> {
        let bytes = self.output.recv_timeout(PATIENCE);
        let bytes = bytes.map_err(|_| format!("the screen stays at\n{}", self.screen()))?;
        self.emulator.process(&bytes);
        Ok(())
    }

    /// Gives the seconds since the start.
    fn await_screen(&mut self, holds: impl Fn(&str) -> bool) -> Result<f64> {
        while !holds(&self.screen()) {
            self.read()?;
        }
        Ok(self.started.elapsed().as_secs_f64())
    }

    /// Gives the seconds until the screen changed, the progress aside, and until a search was over.
    fn press(&mut self, key: char) -> Result<(f64, f64)> {
        let below_tabs = |browser: &Self| {
            Vec::from_iter(browser.emulator.screen().rows_formatted(0, COLUMNS).skip(1))
        };
        let (before, pressed) = (below_tabs(self), Instant::now());
        write!(self.keyboard, "{key}")?;
        while below_tabs(self) == before {
            self.read()?;
        }
        let answered = pressed.elapsed();
        self.await_rest();
        let mut done = answered;
        if self.screen().contains("Looking") {
            self.await_screen(|screen| !screen.contains("Looking"))?;
            done = pressed.elapsed();
            self.await_rest();
        }
        Ok((answered.as_secs_f64(), done.as_secs_f64()))
    }

    /// What is still to come of one key must not pass for the answer to the next.
    fn await_rest(&mut self) {
        let is_loading = progress(&self.screen()).is_some();
        thread::sleep(Duration::from_millis(if is_loading { 30 } else { 300 }));
        for bytes in self.output.try_iter() {
            self.emulator.process(&bytes);
        }
    }

    fn peak_megabytes(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        let kilobytes: f64 = peak
            .ok_or("it has ended")?
            .trim_end_matches("kB")
            .trim()
            .parse()?;
        Ok(kilobytes * 1024.0 / 1e6)
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // It may have ended by itself.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
