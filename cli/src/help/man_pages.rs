//! The `manpages` command.

use std::path::Path;
use std::{fs, io};

use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use super::examples;
use super::layout::{Length, readable};
use crate::message::Failure;
use crate::options::cargo;

const EXIT_STATUS: &str = "A command that records gives the program's status: 128+N after signal N, 127 \
    for a program that is not found, and 126 for one that can't be run. It gives 125 if fntrace itself \
    fails before or while recording or attaching. Otherwise the status is 2 for a bad \
    command line, 1 for any other failure, and 0 for success. An option that means nothing to the \
    command is a bad command line. A trace that lacks what a view is about, such as allocations for \
    --leaks, is a failure. Filters that leave nothing are not.";

#[rustfmt::skip]
const ENVIRONMENT: [(&str, &str); 8] = [
    ("PAGER, LESS", "The pager for text on a terminal, by default less, and its options, by default FRSX."),
    ("NO_COLOR", "Unless it is empty, --color=auto uses no colour."),
    ("VISUAL, EDITOR", "The editor in which tui opens a function, by default vi."),
    ("TMPDIR", "Where live puts a trace that it does not keep, and --async the calls of a large trace."),
    ("XDG_CACHE_HOME", "The folder of the caches, by default ~/.cache."),
    ("DEBUGINFOD_URLS", "The servers to ask for debug files. Without it none is asked."),
    ("DEBUGINFOD_CACHE_PATH", "Where those files are kept."),
    ("DEBUGINFOD_TIMEOUT, DEBUGINFOD_MAXTIME, DEBUGINFOD_MAXSIZE",
        "Limits of a download: seconds without progress, seconds in all, and bytes."),
];

#[rustfmt::skip]
const FILES: [(&str, &str); 5] = [
    ("fntrace.data", "The trace's folder, unless -d names another."),
    ("fntrace.data.old", "The trace that the latest recording replaced."),
    ("~/.cache/fntrace", "Patch plans of large programs. It may be deleted at any time."),
    ("~/.cache/debuginfod_client", "Downloaded debug files, shared with gdb."),
    ("/usr/lib/debug", "Where the debug files of stripped programs are looked for."),
];

pub(crate) fn command(folder: &Path) -> Result<(), Failure> {
    write_all(folder).map_err(|error| {
        let folder = folder.display();
        let remedy = "name a folder that you can write to, such as ~/.local/share/man/man1";
        Failure::new(format!(
            "cannot write man pages to {folder}: {error}\n  {remedy}"
        ))
    })
}

fn write_all(folder: &Path) -> io::Result<()> {
    let mut root = readable(Length::Full).disable_help_subcommand(true);
    root.build();
    let cargo = cargo::definition();
    fs::create_dir_all(folder)?;
    for command in [&root, &cargo].into_iter().chain(root.get_subcommands()) {
        let title = command.get_display_name().unwrap_or(command.get_name());
        fs::write(folder.join(format!("{title}.1")), page(command, title)?)?;
    }
    Ok(())
}

fn page(command: &Command, title: &str) -> io::Result<Vec<u8>> {
    let man = Man::new(command.clone())
        .title(title.to_uppercase())
        .source(concat!("fntrace ", env!("CARGO_PKG_VERSION")))
        .manual("fntrace manual");
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;

    // The generated synopsis would list every option. Nothing is hyphenated: it is to be typed.
    let mut start = Roff::new();
    start.control("nh", []).control("ad", ["l"]);
    start.control("SH", ["SYNOPSIS"]);
    let usage = command.clone().render_usage().to_string();
    for line in usage.trim_start_matches("Usage:").lines() {
        start.text([bold(line.trim())]).control("br", []);
    }
    start.control("SH", ["DESCRIPTION"]);
    let texts = [command.get_about(), command.get_after_help()];
    for text in texts.into_iter().flatten() {
        let sentence = format!("{}.", text.to_string().trim_end_matches('.'));
        start.control("PP", []).text([roman(sentence)]);
    }
    start.to_writer(&mut page)?;
    man.render_options_section(&mut page)?;
    if command.has_subcommands() {
        man.render_subcommands_section(&mut page)?;
    }

    let mut end = Roff::new();
    list(&mut end, "EXAMPLES", examples::of(command.get_name()));
    let other = if command.has_subcommands() {
        end.control("SH", ["EXIT STATUS"])
            .text([roman(EXIT_STATUS)]);
        list(&mut end, "ENVIRONMENT", &ENVIRONMENT);
        list(&mut end, "FILES", &FILES);
        "cargo-fntrace"
    } else {
        "fntrace"
    };
    end.control("SH", ["SEE ALSO"])
        .text([bold(other), roman("(1)")]);
    end.to_writer(&mut page)?;
    Ok(page)
}

fn list(page: &mut Roff, heading: &str, entries: &[(&str, &str)]) {
    page.control("SH", [heading]);
    for &(term, meaning) in entries {
        (page.control("TP", []).text([bold(term)])).text([roman(meaning)]);
    }
}
