//! The same command lines, given to uftrace and to fntrace, print the same text apart from times and ids.

use std::ffi::OsStr;

use fntrace_tests::{Sample, Scratch, binary, nanoseconds, require, samples};
use regex::{Captures, Regex};

samples! {
    layers_sample: "workloads/layers.c";
    turns_sample: "workloads/turns.cpp";
}

const TIME: &str = r"[ \d]{2}\d\.\d{3} (?:us|ms| s)";

/// Both tools, each with a folder of its own in which the sample is built.
struct Pair {
    folders: [Scratch; 2],
    faults: Vec<String>,
}

impl Pair {
    /// Builds the sample, and runs each of the lines of `setup`.
    fn new(sample: &str, setup: &[&str]) -> Self {
        let folders = [(); 2].map(|()| {
            // Built where the source is, a program has short paths in its debug info.
            let scratch = Scratch::empty();
            let sample = Sample::named(sample);
            let name = sample.source().file_name().unwrap().to_str().unwrap();
            scratch.write(name, std::fs::read(sample.source()).unwrap());
            sample.build_in(&scratch, name.as_ref());
            scratch
        });
        let pair = Self {
            folders,
            faults: Vec::new(),
        };
        setup.iter().for_each(|line| drop(pair.run(line)));
        pair
    }

    /// `{thread}` stands for the second thread's id. Gives uftrace's text, then fntrace's.
    fn run(&self, line: &str) -> [String; 2] {
        let tools = [OsStr::new("uftrace"), binary().as_os_str()];
        [0, 1].map(|index| {
            let run = |line: &str| {
                let command = self.folders[index].command(tools[index]);
                command
                    .words("--no-pager --no-sched -d trace")
                    .words(line)
                    .stdout()
            };
            if !line.contains("{thread}") {
                return run(line);
            }
            let tids = run("report --task -f tid -s tid");
            let thread = tids
                .lines()
                .nth(3)
                .unwrap()
                .split_whitespace()
                .next()
                .unwrap();
            run(&line.replace("{thread}", thread))
        })
    }

    /// Compares what each line prints, after `relax`.
    fn compare_with(mut self, lines: &[&str], relax: impl Fn(&str) -> String) -> Self {
        for line in lines {
            let [theirs, ours] = self
                .run(line)
                .map(|text| without_times_and_ids(&relax(&text)));
            assert!(
                theirs.lines().count() > 1,
                "`{line}` compares next to nothing:\n{theirs}"
            );
            if theirs != ours {
                self.faults.push(format!(
                    "`{line}`\n-- uftrace:\n{theirs}-- fntrace:\n{ours}"
                ));
            }
        }
        self
    }

    fn compare(self, lines: &[&str]) -> Self {
        self.compare_with(lines, str::to_owned)
    }

    /// Rows that are ordered by a time differ in their order, but that column must descend in both.
    fn compare_sorted_by(self, column: usize, lines: &[&str]) -> Self {
        let time = Regex::new(TIME).unwrap();
        self.compare_with(lines, |table| {
            let times = table
                .lines()
                .filter_map(|row| time.find_iter(row).nth(column));
            let times: Vec<_> = times.map(|time| nanoseconds(time.as_str())).collect();
            assert!(
                times.len() > 1 && times.is_sorted_by(|a, b| a >= b),
                "not in order:\n{table}"
            );
            in_any_order(table)
        })
    }

    fn conclude(self) {
        assert!(self.faults.is_empty(), "{}", self.faults.join("\n"));
    }
}

fn replace(text: &str, pattern: &str, with: &str) -> String {
    Regex::new(pattern)
        .unwrap()
        .replace_all(text, with)
        .into_owned()
}

/// Keeps every width, and which lines share a thread.
fn without_times_and_ids(text: &str) -> String {
    let text = replace(
        text,
        r"(?m)^(.*linux:task-exit|uftrace: install signal).*\n",
        "",
    );
    let text = replace(&text, "uftrace|fntrace", "TOOL");
    let text = replace(&text, TIME, "<  time  >");
    let text = replace(&text, r"[ \d]{7}\d\.\d{9}", "<    timestamp   >");
    let text = replace(&text, r"time \(\d+(:)?\d*\)", "time ($1)");
    let text = replace(&text, r"\b[0-9a-f]{12}\b", "< address  >");
    let text = replace(&text, r"task: \d+", "task: N");
    let mut tids = Vec::new();
    let number = |found: &Captures| {
        let tid = found[2].to_owned();
        let index = tids
            .iter()
            .position(|known| *known == tid)
            .unwrap_or(tids.len());
        tids.push(tid);
        format!("{}thread{index}{}", &found[1], &found[3])
    };
    let text = Regex::new(r"( \[|==> |<== ) *(\d{2,})(\] |/)")
        .unwrap()
        .replace_all(&text, number);
    // Ids of seven digits widen their column in fntrace, and stick out of it in uftrace.
    replace(&replace(&text, " +TID", " TID"), r"(?m) +$", "")
}

fn in_any_order(text: &str) -> String {
    let mut lines: Vec<_> = text.lines().map(without_times_and_ids).collect();
    lines.sort();
    lines.join("\n") + "\n"
}

fn without_numbers(text: &str) -> String {
    replace(text, r" *[-+]?\d+(\.\d+( us| ms)?)?", " N")
}

/// Filters that need no long call.
const FILTERS: [&str; 22] = [
    "-F parse",
    "-F check -F descend",
    "-F ^s -F k$",
    "-F check;finish",
    "-F load -N scan -F probe",
    "-F load -F scan -D 2",
    "-F parse@depth=1",
    "-F getpid@plt",
    "-F check@layers",
    "-N parse",
    "-N parse -F parse",
    "-C scan",
    "-C probe -N parse",
    "-D 3",
    "-Z 150",
    "--match glob -F [cd]*",
    "--no-libcall",
    "-D 2 -T load@depth=3",
    "-T parse@size=180",
    "-T parse@filter -T probe@notrace",
    "-T check@caller",
    "--opt-file options",
];

fn layers(setup: &[&str]) -> Pair {
    let pair = Pair::new("workloads/layers.c", setup);
    for folder in &pair.folders {
        folder.write(
            "options",
            "# only the middle\n-F load\n-D 3  # levels\n--notrace=check\n",
        );
    }
    pair
}

fn each_with(command: &str, filters: &[&str], end: &str, pair: Pair) -> Pair {
    let lines: Vec<_> = filters
        .iter()
        .map(|filter| format!("{command} {filter} {end}"))
        .collect();
    pair.compare(&lines.iter().map(String::as_str).collect::<Vec<_>>())
}

#[test]
fn filters_at_replay() {
    require!(Program("uftrace"));
    each_with(
        "replay",
        &FILTERS,
        "",
        layers(&["record --srcline ./layers pause"]),
    )
    .compare(&[
        "replay -H parse",
        "replay -H parse -D 3",
        "replay -T check@hide",
        "replay -C scan -D 3",
        "replay -t 250ms",
        "replay -t 250ms -C scan",
        "replay -t 250ms -T check@trace",
        "replay -T parse@time=250ms",
        "replay -t 250ms -T check@time=1ns",
        "replay -L layers.c --no-merge",
        "replay -L lower@hide --no-merge",
        "replay -T probe@backtrace -F check",
        "replay -T check@filter,color=red --color=yes -f tid",
        "replay -T check@trace_off -T descend@trace_on -N load",
        "replay -r ~150ms",
        "replay -r 150ms~ -f tid",
        "replay -r 150ms~60s -f none -N check",
    ])
    .compare_with(
        &["replay --disable -T descend@trace_on -F descend -f none"],
        |text| replace(text, "(?m)^ +", ""),
    )
    .conclude();
}

#[test]
fn filters_at_record() {
    require!(Program("uftrace"));
    each_with("live", &FILTERS, "./layers", layers(&[]))
        .compare(&[
            "-t 250ms ./layers pause",
            "-T parse@time=250ms ./layers pause",
            "-L layers.c ./layers",
            "-L helpers.c@hide ./layers",
            "--disable -T descend@trace_on -F descend ./layers",
            "-T check@finish ./layers",
            "--signal SIGUSR1@trace_on --disable -F check -F finish ./layers signal",
            "--signal SIGUSR1@trace_off -F parse -F finish ./layers signal",
            "--num-thread 2 --no-pltbind --max-stack 100 --libmcount-single -D 2 ./layers",
            "--report -C finish ./layers",
            "--record -F check ./layers",
            "replay",
        ])
        .compare_with(
            &["-F probe -T probe@read=proc/statm,read=page-fault -r ~150ms -f tid ./layers pause"],
            |text| without_numbers(&replace(text, r", [^,]* late", "")),
        )
        .conclude();
}

#[test]
fn layouts_of_replay() {
    require!(Program("uftrace"));
    layers(&["record --srcline ./layers"])
        .compare(&[
            "replay",
            "replay -f none",
            "replay -f +time,task,module",
            "replay -f elapsed,delta,tid",
            "replay -f addr --no-libcall",
            "replay --flat",
            "replay --no-merge",
            "replay --no-comment",
            "replay --libname --no-merge",
            "replay --srcline",
        ])
        .conclude();
}

#[test]
fn threads_and_cpp_names() {
    require!(Program("uftrace"));
    Pair::new("workloads/turns.cpp", &["record --no-libcall ./turns"])
        .compare(&[
            "replay",
            "replay --column-view",
            "replay --column-view --column-offset 3",
            "replay --task-newline -f duration",
            "replay --tid {thread}",
            "replay -F crew::work",
            "replay --demangle=no",
            "replay --demangle=full",
            "report --tid {thread} -s func",
            "report --task -f total,self,func -s func",
        ])
        .compare_with(
            &["report --task -s tid", "info --task", "graph --task -f tid"],
            without_numbers,
        )
        .conclude();
}

#[test]
fn reports() {
    require!(Program("uftrace"));
    let changes = |text: &str| {
        let text = replace(text, r"(?m)\(from .*", "");
        let text = replace(&text, r"[-+]?\d+\.\d+( us| ms|%)|0 us", "CHANGE");
        in_any_order(&replace(&text, " +", " "))
    };
    layers(&[
        "record --srcline ./layers",
        "record -d other -N check ./layers",
    ])
    .compare(&[
        "report -s func",
        "report -s call,func",
        "report -f none -s func",
        "report -f +total-avg,self-max -s func",
        "report -f all -s size,func -N main -F main -H main",
        "report --srcline -s func",
        "report -F parse -H scan -s func",
        "report -C probe -D 4 -s func",
    ])
    .compare_sorted_by(0, &["report", "report --avg-total", "report --avg-self"])
    .compare_sorted_by(
        0,
        &[
            "report -f total-avg -s total-avg",
            "report -f total-min -s total-min",
        ],
    )
    .compare_sorted_by(
        0,
        &[
            "report -f total-max -s total-max",
            "report -f self-avg -s self-avg",
        ],
    )
    .compare_sorted_by(
        0,
        &[
            "report -f self-min -s self-min",
            "report -f self-max -s self-max",
        ],
    )
    .compare_sorted_by(1, &["report -s self", "report --avg-total -s min"])
    .compare_sorted_by(2, &["report --avg-self -s max"])
    .compare_with(
        &[
            "report --diff other -f call -s call,func",
            "report --diff other -f call -s call,func --diff-policy no-abs",
            "report --diff other -f call -s call,func --diff-policy full --sort-column 0",
        ],
        |text| replace(text, r"(?m)\(from .*", ""),
    )
    .compare_with(
        &[
            "report --diff other",
            "report --diff other --diff-policy full",
        ],
        changes,
    )
    .compare_with(
        &[
            "report --diff other --diff-policy percent,full",
            "report --diff other --diff-policy percent,compact --avg-self",
        ],
        // One pre-emption makes a change of over 1000%, which widens its column.
        |text| replace(&changes(text), "=+", "="),
    )
    .conclude();
}

#[test]
fn graphs() {
    require!(Program("uftrace"));
    layers(&["record --srcline ./layers"])
        .compare_with(
            &[
                "graph",
                "graph -f none",
                "graph -f total,self -D 3",
                "graph finish",
                "graph parse",
                "graph -N probe",
                "graph -H parse",
                "graph -C check",
                "graph --srcline --no-libcall",
            ],
            |text| {
                replace(
                    &replace(text, r"\(session: .*", ""),
                    r" ?\(0x[0-9a-f]+\)",
                    "",
                )
            },
        )
        .conclude();
}

#[test]
fn info() {
    require!(Program("uftrace"));
    let only = |wanted: &'static str| {
        move |text: &str| {
            let lines = Regex::new(wanted).unwrap();
            lines
                .captures_iter(text)
                .map(|found| format!("{}\n", &found[1]))
                .collect()
        }
    };
    let shared_labels = |text: &str| {
        let text = replace(
            text,
            r"(?m)^# (pattern|clock|patched|notice|hook overhead) .*\n",
            "",
        );
        only(r"(?m)^(#[^:\n]*)")(&text)
    };
    layers(&["record ./layers"])
        .compare_with(&["info"], shared_labels)
        .compare_with(
            &["info"],
            only(r"(?m)^(# (number of|exit status|hostname|kernel|distro).*)"),
        )
        .compare_with(
            &["info --symbols"],
            only(r"(?m)(^\w+ symbols|^=+|0x\w+: (parse|load|scan|check) .*|getpid)"),
        )
        .conclude();
}
