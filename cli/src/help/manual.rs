//! The `manpages` command.

use std::path::Path;
use std::{fs, io};

use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use super::{Length, examples, readable};
use crate::cargo_options;
use crate::message::Failure;
use crate::options::ManualArgs;

const EXIT_STATUS: &str = "A command that records gives the program's status: 128+N after signal N, 127 \
    for a program that is not found, and 126 for one that can't be run. Otherwise it is 2 for a bad \
    command line, 1 for any other failure, and 0 for success.";

pub(crate) fn command(args: &ManualArgs) -> Result<(), Failure> {
    write_all(&args.folder).map_err(|error| {
        let folder = args.folder.display();
        let remedy = "name a folder that you can write to, such as ~/.local/share/man/man1";
        Failure::new(
            format!("cannot write man pages to {folder}: {error}\n  {remedy}"),
            1,
        )
    })
}

fn write_all(folder: &Path) -> io::Result<()> {
    let mut root = readable(Length::Full).disable_help_subcommand(true);
    root.build();
    let cargo = cargo_options::definition();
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
    start
        .control("nh", [])
        .control("ad", ["l"])
        .control("SH", ["SYNOPSIS"]);
    let usage = command.clone().render_usage().to_string();
    for line in usage.trim_start_matches("Usage:").lines() {
        start.text([bold(line.trim())]).control("br", []);
    }
    start.control("SH", ["DESCRIPTION"]);
    for text in [command.get_about(), command.get_after_help()]
        .into_iter()
        .flatten()
    {
        let sentence = format!("{}.", text.to_string().trim_end_matches('.'));
        start.control("PP", []).text([roman(sentence)]);
    }
    start.to_writer(&mut page)?;
    man.render_options_section(&mut page)?;
    if command.has_subcommands() {
        man.render_subcommands_section(&mut page)?;
    }

    let mut end = Roff::new();
    end.control("SH", ["EXAMPLES"]);
    for &(line, effect) in examples::of(command.get_name()) {
        end.control("TP", [])
            .text([bold(line)])
            .text([roman(effect)]);
    }
    let other = if command.has_subcommands() {
        end.control("SH", ["EXIT STATUS"])
            .text([roman(EXIT_STATUS)]);
        "cargo-fntrace"
    } else {
        "fntrace"
    };
    end.control("SH", ["SEE ALSO"])
        .text([bold(other), roman("(1)")]);
    end.to_writer(&mut page)?;
    Ok(page)
}
