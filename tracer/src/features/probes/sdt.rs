//! Reads the arguments of an SDT probe, which are the assembler's operands with their sizes.

use super::arch::{Symbols, locate};
use fntrace_capture::{ProbeArgument, ProbeSource};
use fntrace_libmcount::plan::spot;
use fntrace_patcher::{MAX_OPERANDS, Operand};
use fntrace_values::{Notation, Type};

/// What each argument is, and the word that the stub must hand over for it.
pub(super) fn arguments(text: &str, symbols: Symbols) -> (Vec<ProbeArgument>, Vec<Operand>) {
    let argument = |(index, text): (usize, &str)| {
        let ((of, size), operand) = match text.split_once('@') {
            Some((size, operand)) => (type_of(size).unwrap_or((Type::Unknown, 0)), operand),
            // The first version of the notes had no sizes.
            None => ((Type::Integer(8, Notation::Guessed), 8), text),
        };
        let found = locate(operand, spot::STACK + 8 * index as u32, symbols);
        let (source, operand) = (found.filter(|_| index < MAX_OPERANDS && size != 0))
            .unwrap_or((ProbeSource::Unknown, Operand::Nothing));
        let name = format!("arg{}", index + 1);
        let argument = ProbeArgument {
            name,
            of,
            size,
            source,
        };
        (argument, operand)
    };
    text.split_whitespace().enumerate().map(argument).unzip()
}

fn type_of(text: &str) -> Option<(Type, u8)> {
    let size = text.trim_start_matches('-').trim_end_matches('f');
    let size = size.parse().ok();
    let size = size.filter(|size| matches!(size, 1 | 2 | 4 | 8))?;
    let of = match size {
        _ if text.ends_with('f') => Type::Float(size),
        _ if text.starts_with('-') => Type::Integer(size, Notation::Signed),
        // Pointers look like this too.
        8 => Type::Integer(size, Notation::GuessedUnsigned),
        _ => Type::Integer(size, Notation::Unsigned),
    };
    Some((of, size))
}
