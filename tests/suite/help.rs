//! The help, the man pages and the completions, in the real `man` and the real shells.

use std::collections::BTreeSet;
use std::fs;

use fntrace_tests::{Scratch, binary, require};
use regex::Regex;

const PAGES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/**/*.md");

fn text(line: &str) -> String {
    let scratch = Scratch::empty();
    in_shell(&scratch, line)
}

/// The output of a script that has the binaries on its `PATH`, and no complaints.
fn in_shell(scratch: &Scratch, script: &str) -> String {
    let run = scratch.shell(&format!("PATH=$FOLDER:$PATH; {script}"));
    let output = run.env("FOLDER", binary().parent().unwrap()).finish();
    assert!(output.stderr.is_empty(), "{output}");
    output.expect_status(0).stdout
}

fn section<'a>(help: &'a str, heading: &'a str) -> impl Iterator<Item = &'a str> {
    let lines = help.lines().skip_while(move |line| *line != heading);
    let entries = lines.skip(1).take_while(|line| !line.is_empty());
    let firsts = entries.filter(|line| !line.starts_with("   "));
    firsts.filter_map(|line| line.trim().split("  ").next())
}

/// Such as `fntrace record`.
fn commands() -> Vec<String> {
    let help = text("fntrace --help");
    let names = section(&help, "Commands:").filter(|&name| name != "help");
    let mut lines = Vec::from_iter(names.map(|name| format!("fntrace {name}")));
    assert!(lines.len() >= 10, "{help}");
    lines.push("cargo-fntrace".into());
    lines
}

/// Each option's letter, which may be empty, and its long spelling.
fn options(help: &str) -> BTreeSet<(String, String)> {
    let option = Regex::new(r"(?m)^  (?:(-\w), |    )(--[\w-]+)").unwrap();
    let pair = |found: regex::Captures| {
        (
            found.get(1).map_or("", |short| short.as_str()).into(),
            found[2].into(),
        )
    };
    option.captures_iter(help).map(pair).collect()
}

fn mentions(text: &str, option: &str) -> bool {
    let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '-');
    !option.is_empty() && words.into_iter().any(|word| word == option)
}

#[test]
fn every_command_has_a_short_help_and_a_grouped_one() {
    for command in commands() {
        let [short, full] = ["-h", "--help"].map(|flag| text(&format!("{command} {flag}")));
        assert!(short.lines().count() <= 50, "{short}");
        assert!(options(&short).is_subset(&options(&full)), "{short}");
        assert!(
            !full.contains("\nOptions:"),
            "an option has no group: {full}"
        );
        assert!(section(&short, "Examples:").count() > 0, "{short}");
        assert_eq!(text(&command.replace("fntrace", "fntrace help")), full);
    }
    let bare = Scratch::empty().run("").expect_status(2);
    assert_eq!(bare.stderr, text("fntrace -D 2 -h"));
}

#[test]
fn the_help_lists_only_what_a_command_takes() {
    for (command, own, foreign) in [
        ("record", "--filter", ["--compensate", "--tid", "--output"]),
        ("info", "--output", ["--filter", "--srcline", "--no-args"]),
    ] {
        let listed = options(&text(&format!("fntrace {command} --help")));
        let has = |long: &str| listed.iter().any(|option| option.1 == long);
        assert!(has(own) && !foreign.into_iter().any(has), "{listed:?}");
    }
    let refusal = Scratch::empty().run("replay -T f").stderr;
    let actions = refusal.split_once("choose from ").unwrap().1.trim();
    let help = text("fntrace record --help");
    let (_, entry) = help.split_once("--trigger").unwrap();
    for action in actions.split(", ") {
        let name = action.split(['=', ':']).next().unwrap();
        assert!(
            entry.split("--trace").next().unwrap().contains(name),
            "{action}"
        );
    }
}

#[test]
fn every_option_is_in_the_manual() {
    let pages = glob::glob(PAGES).unwrap().map(Result::unwrap);
    // That page also names options which fntrace lacks.
    let pages = pages.filter(|page| !page.ends_with("from-uftrace.md"));
    let manual = String::from_iter(pages.map(|page| fs::read_to_string(page).unwrap()));
    let mut missing = BTreeSet::new();
    for command in commands() {
        let all = options(&text(&format!("{command} --help"))).into_iter();
        missing.extend(
            all.filter(|(short, long)| !mentions(&manual, long) && !mentions(&manual, short)),
        );
    }
    assert!(missing.is_empty(), "docs/ lacks {missing:?}");
}

#[test]
fn the_examples_work() {
    let program = "#include <unistd.h>\nint parse(int n) { return usleep(n); }\nint main() { return parse(2000); }";
    let scratch = Scratch::with_file("prog.c", program);
    scratch.run_script("gcc -g prog.c -o prog && $FNTRACE record ./prog");
    for command in commands() {
        // These need a terminal, another process, a home folder, a shell or a project.
        let others = ["tui", " -p ", "~/", "completions", "cargo"];
        let help = text(&format!("{command} --help"));
        for line in section(&help, "Examples:")
            .filter(|line| !others.iter().any(|other| line.contains(other)))
        {
            let output = scratch.run(line.strip_prefix("fntrace").unwrap());
            output.expect_status(0);
        }
    }
}

#[test]
fn man_shows_each_command_with_all_its_options() {
    require!(Program("man"), Program("groff"));
    let scratch = Scratch::empty();
    in_shell(&scratch, "fntrace manpages man/man1");
    let man = |page: &str| in_shell(&scratch, &format!("LC_ALL=C man --warnings -M man {page}"));
    let first = man("fntrace");
    for command in commands() {
        let name = command.replace(' ', "-");
        assert!(first.contains(&format!("{name}(1)")), "{name}: {first}");
        let (page, help) = (man(&name), text(&format!("{command} --help")));
        for (_, long) in options(&help) {
            assert!(mentions(&page, &long), "{long}: {page}");
        }
        for example in section(&help, "Examples:") {
            assert!(page.contains(example), "{example}: {page}");
        }
    }
    for heading in ["EXIT STATUS", "ENVIRONMENT", "FILES"] {
        assert!(first.contains(&format!("\n{heading}\n")), "{first}");
    }
    assert!(man("fntrace record").contains("\nARGUMENTS AND RESULTS\n"));
    let blocked = scratch.run("manpages man/man1/fntrace.1");
    blocked.expect_refusal(&["cannot write man pages", "fntrace.1"]);
}

/// What has been typed, and what it can only become.
const COMPLETIONS: [(&str, &str); 10] = [
    ("fntrace rec", "record"),
    ("fntrace report -s bloc", "blocked"),
    ("fntrace -f ela", "elapsed"),
    ("fntrace record -d out --fli", "--flight"),
    ("fntrace graph main --own", "--own-code"),
    ("fntrace --auto-a", "--auto-args"),
    ("fntrace record --fli", "--flight"),
    ("fntrace report --own", "--own-code"),
    ("fntrace dump --format perf", "perfetto"),
    ("fntrace completions z", "zsh"),
];

/// These end in a word of the program's, which is no option of fntrace's.
const AFTER_THE_PROGRAM: [&str; 3] = [
    "fntrace -D 2 ./prog --fli",
    "fntrace record -a ./prog --fli",
    "fntrace report --record ./prog x --own",
];

#[test]
fn bash_completes() {
    for (typed, completed) in COMPLETIONS
        .into_iter()
        .chain(AFTER_THE_PROGRAM.map(|word| (word, "")))
    {
        let script = format!(
            r#"source <(fntrace completions bash); read -ra spec < <(complete -p fntrace)
            COMP_WORDS=({typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            "${{spec[-2]}}" fntrace "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}""#
        );
        assert_eq!(text(&script).trim(), completed);
    }
}

#[test]
fn fish_completes() {
    require!(Program("fish"));
    for (typed, completed) in COMPLETIONS[..9]
        .iter()
        .chain(&AFTER_THE_PROGRAM.map(|word| (word, "")))
    {
        let script = format!("fntrace completions fish | source; complete -C \"{typed}\"");
        let offered = text(&format!(
            "HOME=$PWD fish --no-config -c '{script}' | cut -f1"
        ));
        assert_eq!(offered.trim(), *completed);
    }
}

#[test]
fn zsh_completes() {
    require!(Program("zsh"));
    // It completes only on a terminal. The completed line is run, by a function that echoes it.
    let script = r#"zmodload zsh/zpty; zpty inner zsh -f
        zpty -w inner 'autoload compinit; compinit -uD; source <(fntrace completions zsh)'
        zpty -w inner 'fntrace() { print -r -- "$@" >>completed }; print ready$((1 + 1))'
        zpty -r inner seen '*ready2*'
        for typed; do zpty -w inner "$typed"$'\t'; done
        zpty -w inner 'print done$((1 + 1))'; zpty -r inner seen '*done2*'; zpty -d inner"#;
    let scratch = Scratch::with_file("drive.zsh", script);
    let unchanged = AFTER_THE_PROGRAM.map(|word| (word, word.rsplit(' ').next().unwrap()));
    let (typed, completed): (Vec<_>, Vec<_>) = COMPLETIONS.into_iter().chain(unchanged).unzip();
    let typed = format!("'{}'", typed.join("' '"));
    let lines = in_shell(
        &scratch,
        &format!("TERM=dumb zsh -f drive.zsh {typed}; cat completed"),
    );
    let last_words = lines
        .lines()
        .filter_map(|line| line.trim_end_matches('=').split(' ').next_back());
    assert_eq!(Vec::from_iter(last_words), completed);
}
