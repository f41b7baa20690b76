//! The language of a unit, who compiled it, and the options that bear on its values.

use fntrace_symbols::Unit;
use fntrace_values::Language;

use super::die::Die;
use crate::arch::dwarf::BINARY128_OPTION;

/// Compilers, by what their optimisers may do to a call without recording it in DWARF.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Compiler {
    /// Passes every argument, and gives a function with another signature another name.
    Gcc,
    /// Leaves unused arguments out of calls, and marks a function whose signature it changes.
    Llvm,
    /// LLVM before version 15, which did not mark such functions.
    OldLlvm,
}

/// What the root entry of a unit says.
#[derive(Clone, Copy)]
pub(crate) struct Producer<'a> {
    /// The compiler's name and version. gcc adds its options.
    text: &'a str,
    language: gimli::DwLang,
}

impl<'a> Producer<'a> {
    /// Gives nothing for a partial unit, which has the language of the units that import it.
    pub(crate) fn of(unit: Unit<'a>) -> Option<Self> {
        let root = Die::read(unit.root())?;
        let language = root.raw.attr_value_raw(gimli::DW_AT_language)?;
        Some(Producer {
            text: root.text(gimli::DW_AT_producer).unwrap_or_default(),
            language: gimli::DwLang(language.u16_value()?),
        })
    }

    /// The name of the language, without its version.
    pub(crate) fn language_name(self) -> &'static str {
        match self.language.0 {
            // Zig has long called its units C99.
            _ if self.text.starts_with("zig ") => "Zig",
            // These are newer than gimli's list: C23, C++23 and Fortran 2023.
            0x3e => "C",
            0x3a => "C++",
            0x3f => "Fortran",
            _ if self.language == gimli::DW_LANG_Mips_Assembler => "Assembly",
            _ => {
                let name = self.language.static_string().unwrap_or_default();
                let name = name.trim_start_matches("DW_LANG_");
                match name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_') {
                    "" => "an unknown language",
                    "C_plus_plus" => "C++",
                    name => name,
                }
            }
        }
    }

    /// Gives nothing for a language whose types and calling convention we don't know.
    pub(crate) fn language(self) -> Option<Language> {
        match self.language_name() {
            "C" | "C++" => Some(Language::C),
            "Rust" => Some(Language::Rust),
            _ => None,
        }
    }

    pub(crate) fn compiler(self) -> Compiler {
        let number_after = |words| {
            let (_, rest) = self.text.split_once(words)?;
            rest.split('.').next()?.parse::<u32>().ok()
        };
        let marks_changes = number_after("clang version ").is_some_and(|major| major >= 15)
            || number_after("rustc version 1.").is_some_and(|minor| minor >= 65);
        match self.text {
            text if text.starts_with("GNU ") => Compiler::Gcc,
            _ if marks_changes => Compiler::Llvm,
            _ => Compiler::OldLlvm,
        }
    }

    pub(crate) fn is_gccs_link_time_optimiser(self) -> bool {
        self.text.starts_with("GNU GIMPLE")
    }

    /// Whether gcc's options, if it has recorded them, ask for optimisation.
    pub(super) fn asks_for_optimisation(self) -> bool {
        let level = self.text.rsplit(' ').find(|word| word.starts_with("-O"));
        level.is_some_and(|level| level != "-O0")
    }

    /// Whether gcc has put a call of mcount in each function.
    pub(super) fn calls_mcount(self) -> bool {
        self.has_option("-p") || self.has_option("-pg")
    }

    /// Whether we know the compiler, and no option has changed how it passes values.
    pub(super) fn follows_known_conventions(self) -> bool {
        (self.text.starts_with("GNU ") || self.text.contains("clang"))
            && !self.has_option("-fpcc-struct-return")
    }

    pub(super) fn has_binary128_long_double(self) -> bool {
        self.has_option(BINARY128_OPTION)
    }

    fn has_option(self, option: &str) -> bool {
        self.text.split(' ').any(|word| word == option)
    }
}
