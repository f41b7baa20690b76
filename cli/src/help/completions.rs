//! The `completions` command.

use clap::builder::{PossibleValuesParser, Resettable};
use clap::{Arg, Command, ValueHint};
use clap_complete::aot;

use super::keywords;
use super::layout::{Length, first_sentence, readable};
use crate::commands::Shell;
use crate::message::Failure;
use crate::output::terminal;

/// For bash and zsh: whether the words before the cursor hold a program. Bash makes a word of each
/// `=`, `:` and `@`.
const HAS_PROGRAM: &str = r#"_fntrace_has_program() {
    local command='' records='' is_value='' word
    for word in "$@"; do
        case $is_value,$word in
            *,[=:@]) is_value=1 ;;
            1,*) is_value='' ;;
            ,--record) records=1 ;;
            VALUED) is_value=1 ;;
            ,-*) ;;
            *) case $command,$word in
                ,live|,record) command=$word records=1 ;;
                COMMANDS) command=$word ;;
                *) [[ -z $command || -n $records ]] && return 0 ;;
            esac ;;
        esac
    done
    return 1
}
"#;

/// The same for fish, which asks only once it has seen a command.
const FISH_HAS_PROGRAM: &str = r#"function __fish_fntrace_has_program
    set -l operands 0
    set -l records
    set -l previous
    for word in (commandline -opc)[2..-1]
        if not contains -- "$previous" VALUED
            contains -- $word live record --record; and set records 1
            string match -q -- '-*' $word; or set operands (math $operands + 1)
        end
        set previous $word
    end
    test -n "$records" -a $operands -gt 1
end
"#;

pub(crate) fn command(shell: Shell) -> Result<(), Failure> {
    let root = readable(Length::Full).mut_subcommands(|command| {
        let name = command.get_name().to_owned();
        command.mut_args(|arg| with_choices(&name, first_sentence(arg)))
    });
    // The options of `live` need no command word before them.
    let live = root.find_subcommand("live").into_iter();
    let options = (live.flat_map(Command::get_arguments)).filter(|arg| !arg.is_positional());
    let options = options.map(|arg| arg.clone().conflicts_with(Resettable::Reset));
    let mut root = root.clone().disable_help_flag(true).args(options);
    let generator = match shell {
        Shell::Bash => aot::Shell::Bash,
        Shell::Zsh => aot::Shell::Zsh,
        Shell::Fish => aot::Shell::Fish,
    };
    // The generator panics if it can't write.
    let mut script = Vec::new();
    aot::generate(generator, &mut root, "fntrace", &mut script);
    // Fish's script would give up at an option that precedes the command and still lacks its value.
    let script = String::from_utf8_lossy(&script).replace("    or return\n", "    or return 0\n");
    let script = stop_at_program(&script, shell, &root);
    terminal::print(false, |out| out.write_all(script.as_bytes()))
}

/// Left to itself, a shell offers files for every value.
fn with_choices(command: &str, arg: Arg) -> Arg {
    let keywords = keywords::of(command, arg.get_long().unwrap_or_default());
    let names = arg.get_value_names().unwrap_or_default();
    let paths = ["FILE", "DIR", "PATH", "PROGRAM"];
    if !keywords.is_empty() {
        arg.value_parser(PossibleValuesParser::new(keywords))
    } else if !arg.get_action().takes_values()
        || !arg.get_possible_values().is_empty()
        || (names.iter()).any(|name| paths.iter().any(|path| name.starts_with(path)))
    {
        arg
    } else {
        arg.value_hint(ValueHint::Other)
    }
}

/// What follows the program is the program's, which the generated scripts don't know.
fn stop_at_program(script: &str, shell: Shell, root: &Command) -> String {
    let options = root.get_subcommands().flat_map(Command::get_arguments);
    let mut valued = Vec::new();
    for option in options.filter(|arg| arg.get_action().takes_values()) {
        valued.extend(option.get_short().map(|short| format!("-{short}")));
        valued.extend(option.get_long().map(|long| format!("--{long}")));
    }
    valued.sort_unstable();
    valued.dedup();
    let commands = Vec::from_iter(root.get_subcommands().map(Command::get_name));
    let function = match shell {
        Shell::Fish => FISH_HAS_PROGRAM.replace("VALUED", &valued.join(" ")),
        _ => (HAS_PROGRAM.replace("VALUED", &format!(",{}", valued.join("|,"))))
            .replace("COMMANDS", &format!(",{}", commands.join("|,"))),
    };
    let (start, guard) = match shell {
        Shell::Bash => (
            "_fntrace() {\n",
            r#"_fntrace_has_program "${COMP_WORDS[@]:1:COMP_CWORD-1}" && { COMPREPLY=(); return; }"#,
        ),
        Shell::Zsh => (
            "_fntrace() {\n",
            r#"_fntrace_has_program "${(@)words[2,CURRENT-1]}" && { _files; return; }"#,
        ),
        Shell::Fish => (
            "function __fish_fntrace_using_subcommand\n",
            "__fish_fntrace_has_program; and return 1",
        ),
    };
    script.replacen(start, &format!("{function}\n{start}    {guard}\n"), 1)
}
