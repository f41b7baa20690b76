//! The `completions` command.

use clap::Command;
use clap::builder::Resettable;
use clap_complete::aot;

use super::{Length, first_sentence, readable};
use crate::message::Failure;
use crate::options::{CompletionsArgs, Shell};
use crate::terminal;

pub(crate) fn command(args: &CompletionsArgs) -> Result<(), Failure> {
    let root = readable(Length::Full).mut_subcommands(|it| it.mut_args(first_sentence));
    // The options of `live` need no command word before them.
    let live = root.find_subcommand("live").into_iter();
    let options = (live.flat_map(Command::get_arguments)).filter(|it| !it.is_positional());
    let options = options.map(|it| it.clone().conflicts_with(Resettable::Reset));
    let mut root = root.clone().disable_help_flag(true).args(options);
    let shell = match args.shell {
        Shell::Bash => aot::Shell::Bash,
        Shell::Zsh => aot::Shell::Zsh,
        Shell::Fish => aot::Shell::Fish,
    };
    // The generator panics if it can't write.
    let mut script = Vec::new();
    aot::generate(shell, &mut root, "fntrace", &mut script);
    terminal::print(false, |out| out.write_all(&script))
}
