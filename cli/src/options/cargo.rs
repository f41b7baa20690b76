//! The options of `cargo fntrace` itself, and how they are told from fntrace's.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use clap::builder::ValueParser;
use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Command};

use super::table::named;

pub(crate) const ALL_CODE: &str = "all-code";
pub(crate) const TARGET: &str = "target";
pub(crate) const UNIT_TEST: &str = "unit-test";
pub(crate) const RELEASE: &str = "release";
pub(crate) const PROFILE: &str = "profile";

/// An option, its letter, the name of its value or nothing, and its help.
type CargoOption = (&'static str, Option<char>, &'static str, &'static str);

#[rustfmt::skip]
const TARGETS: [CargoOption; 6] = [
    ("bin", None, "NAME", "Trace this binary; the default is the one that `cargo run` runs"),
    ("example", None, "NAME", "Trace this example"),
    ("test", None, "NAME", "Trace this integration test"),
    ("bench", None, "NAME", "Trace this benchmark"),
    ("lib", None, "", "Trace the library's unit tests"),
    (UNIT_TEST, None, "NAME", "Trace this binary's unit tests"),
];

#[rustfmt::skip]
const PROFILES: [CargoOption; 2] = [
    (RELEASE, None, "", "Build as the release profile does, with debug info"),
    (PROFILE, None, "NAME", "Build as this profile does, with debug info"),
];

/// These go to Cargo as they are.
#[rustfmt::skip]
const PASSED_ON: [CargoOption; 14] = [
    ("package", Some('p'), "SPEC", "The package that has the target"),
    ("manifest-path", None, "FILE", "The Cargo.toml to use"),
    ("features", None, "FEATURES", "Turn these features on"),
    ("all-features", None, "", "Turn every feature on"),
    ("no-default-features", None, "", "Leave the default features off"),
    (TARGET, None, "TRIPLE", "Build for this x86-64 Linux target, such as musl's"),
    ("target-dir", None, "DIR", "The folder to build in"),
    ("config", None, "KEY=VALUE", "Override a setting of Cargo's"),
    ("jobs", Some('j'), "N", "Run this many compilers at once"),
    ("quiet", Some('q'), "", "Don't print Cargo's progress"),
    ("locked", None, "", "Fail if Cargo.lock would change"),
    ("offline", None, "", "Don't use the network"),
    ("frozen", None, "", "The same as --locked --offline"),
    ("ignore-rust-version", None, "", "Build even if a package asks for a newer Rust"),
];

/// Cargo's options that choose several targets, or some that have no executable.
pub(crate) const FOR_SEVERAL: [&str; 9] = [
    "--workspace",
    "--all",
    "--exclude",
    "--bins",
    "--examples",
    "--tests",
    "--benches",
    "--all-targets",
    "--doc",
];

const OTHER_OPTIONS: &str = "\
COMMAND is one of fntrace's, by default live. profile, live and record build and run the program. The others \
show the last trace, or with --record make a new one first. Every option of the command may be given \
too: see `fntrace COMMAND --help`. Here -p is Cargo's, -F is fntrace's, and -r is --release unless a \
range follows.";

pub(crate) fn definition() -> Command {
    let all_code = "Trace the standard library, dependencies and library calls too";
    let targets = TARGETS.map(|row| match option(row) {
        // Without a name, Cargo lists those that there are.
        arg if arg.get_action().takes_values() => arg.num_args(0..=1),
        arg => arg,
    });
    Command::new("cargo-fntrace")
        .bin_name("cargo fntrace")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Build a target of a Cargo project with debug info, and trace it")
        .override_usage("cargo fntrace [COMMAND] [OPTIONS] [-- ARGS...]")
        .after_help(OTHER_OPTIONS)
        .args_override_self(true)
        .next_help_heading("What to trace")
        .args(targets)
        .group(ArgGroup::new("targets").args(TARGETS.map(|(long, ..)| long)))
        .arg(option((ALL_CODE, None, "", all_code)))
        .next_help_heading("Building")
        .args(PROFILES.map(option))
        .group(ArgGroup::new("profiles").args(PROFILES.map(|(long, ..)| long)))
        .args(PASSED_ON.map(option))
        .next_help_heading("General")
        .disable_help_flag(true)
        .disable_version_flag(true)
        .arg(option(("help", Some('h'), "", "Print help")).action(ArgAction::Help))
        .arg(option(("version", Some('V'), "", "Print version")).action(ArgAction::Version))
}

fn option((long, short, value, help): CargoOption) -> Arg {
    let arg = Arg::new(long).long(long).short(short).help(help);
    if value.is_empty() {
        return arg.action(ArgAction::SetTrue);
    }
    let arg = arg.value_name(value).value_parser(ValueParser::os_string());
    arg.action(ArgAction::Append)
}

/// A command line, sorted by whom each word is for.
#[derive(Default)]
pub(crate) struct Words {
    pub(crate) own: Vec<OsString>,
    pub(crate) fntrace: Vec<OsString>,
    pub(crate) program: Vec<OsString>,
}

/// No option of `fntrace` takes a separate word that begins with `-`. So sorting needs to know only
/// which of its letters take no value, and may have other letters joined to them.
pub(crate) fn sort(words: &[OsString], fntrace: &Command) -> Words {
    let mut definition = definition();
    definition.build();
    let is_flag = |letter: &str| {
        let commands = [&definition, fntrace].into_iter();
        let mut commands = commands.chain(fntrace.get_subcommands());
        let arg = commands.find_map(|command| named(command, letter));
        arg.is_some_and(|arg| !arg.get_action().takes_values())
    };
    let is_value = |word: &OsStr| !word.as_bytes().starts_with(b"-");
    let mut sorted = Words::default();
    let mut words = VecDeque::from(words.to_vec());
    while let Some(word) = words.pop_front_if(|word| word != "--") {
        let text = word.to_string_lossy();
        let (name, has_value) = match text.split_once('=') {
            Some((name, _)) if text.starts_with("--") => (name, true),
            _ if text.starts_with("--") => (&*text, false),
            _ => (text.get(..2).unwrap_or_default(), text.len() > 2),
        };
        if let [b'-', letter, rest @ ..] = word.as_bytes()
            && rest.first().is_some_and(u8::is_ascii_alphabetic)
            && (*letter == b'r' || (letter.is_ascii_alphabetic() && is_flag(name)))
        {
            words.push_front(OsStr::from_bytes(&[b"-", rest].concat()).into());
            words.push_front(name.into());
            continue;
        }
        // A range of time always has a tilde.
        let is_range = |next: &OsString| is_value(next) && next.as_bytes().contains(&b'~');
        if word == "-r" && !words.front().is_some_and(is_range) {
            sorted.own.push(format!("--{RELEASE}").into());
            continue;
        }
        let Some(arg) = named(&definition, name) else {
            sorted.fntrace.push(word);
            continue;
        };
        sorted.own.push(word);
        if arg.get_action().takes_values() && !has_value {
            sorted.own.extend(words.pop_front_if(|next| is_value(next)));
        }
    }
    sorted.program.extend(words.into_iter().skip(1));
    sorted
}

/// Cargo's command and its options, all but the profile.
pub(crate) fn for_cargo(matches: &ArgMatches) -> (&'static str, Vec<OsString>) {
    let mut command = "run";
    let mut words = Vec::new();
    for (long, _, value, _) in TARGETS.into_iter().chain(PASSED_ON) {
        let is_given = match value {
            "" => matches.get_flag(long),
            _ => matches.contains_id(long),
        };
        if !is_given {
            continue;
        }
        command = match long {
            "test" | "lib" | UNIT_TEST => "test",
            "bench" => "bench",
            _ => command,
        };
        let spelling = match long {
            UNIT_TEST => OsString::from("--bin"),
            _ => format!("--{long}").into(),
        };
        let values = (!value.is_empty()).then(|| matches.get_many::<OsString>(long));
        let values = Vec::from_iter(values.flatten().into_iter().flatten());
        if values.is_empty() {
            words.push(spelling.clone());
        }
        for value in values {
            words.push([&*spelling, value].join("=".as_ref()));
        }
    }
    (command, words)
}

#[cfg(test)]
mod tests {
    use super::*;
    use clap::CommandFactory;

    #[test]
    fn each_word_goes_to_whom_it_is_for() {
        for (typed, meant) in [
            ("", "run |  | "),
            (
                "report -papp -F f --features a -s self --features=b -- --lib -- x",
                "run --package=app --features=a --features=b | report -F f -s self | --lib -- x",
            ),
            (
                "-D2 --test api -q -r ~1ms",
                "test --test=api --quiet | -D2 -r ~1ms | ",
            ),
            ("-rq", "run --quiet |  | "),
            (
                "-aqj2 -rFq -r1ms~ -qr ~2ms",
                "run --jobs=2 --quiet | -a -Fq -r1ms~ -r ~2ms | ",
            ),
            ("--unit-test app -r", "test --bin=app |  | "),
            (
                "--bench --libname é -é",
                "bench --bench | --libname é -é | ",
            ),
        ] {
            let words = Vec::from_iter(typed.split_whitespace().map(Into::into));
            let words = sort(&words, &crate::commands::Cli::command());
            let matches = definition()
                .no_binary_name(true)
                .get_matches_from(words.own);
            let (command, mut cargo) = for_cargo(&matches);
            cargo.insert(0, command.into());
            let parts = [cargo, words.fntrace, words.program].map(|words| words.join(" ".as_ref()));
            assert_eq!(parts.join(" | ".as_ref()), meant);
        }
    }
}
