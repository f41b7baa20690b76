//! Reads an operand of an SDT probe, which is written in the assembler's AT&T syntax.

use fntrace_capture::ProbeSource;
use fntrace_patcher::Operand;

/// Gives a symbol's file address.
pub(super) type Symbols<'a> = &'a dyn Fn(&str) -> Option<u64>;

/// `spot` is where the hook will find the operand's word.
pub(super) fn locate(text: &str, spot: u32, symbols: Symbols) -> Option<(ProbeSource, Operand)> {
    if let Some(immediate) = text.strip_prefix('$') {
        return Some(match sum(immediate, symbols)? {
            (number, false) => (ProbeSource::Constant(number), Operand::Nothing),
            (address, true) => (ProbeSource::At(spot), Operand::Address(address)),
        });
    }
    if let Some(number) = text.strip_prefix("%xmm") {
        let number = number.parse().ok().filter(|&number| number < 16)?;
        return Some((ProbeSource::At(spot), Operand::Vector(number)));
    }
    let high_bytes = ["%ah", "%ch", "%dh", "%bh"];
    if let Some(number) = high_bytes.iter().position(|&name| name == text) {
        return Some((ProbeSource::At(spot + 1), Operand::register(number as u8)));
    }
    match text.starts_with('%') {
        true => Some((ProbeSource::At(spot), Operand::register(register(text)?))),
        false => Some((ProbeSource::Behind(spot), address(text, symbols)?)),
    }
}

/// Reads `displacement(base,index,scale)`.
fn address(text: &str, symbols: Symbols) -> Option<Operand> {
    let (displacement, registers) = text.split_once('(').unwrap_or((text, ")"));
    let (displacement, has_symbol) = sum(displacement, symbols)?;
    let mut parts = registers.strip_suffix(')')?.split(',');
    let (base, index) = (parts.next()?, parts.next());
    if matches!((base, index), ("%rip" | "", None)) {
        return has_symbol.then_some(Operand::Address(displacement));
    }
    let whole = |name: &str| register(name).filter(|_| is_whole(name));
    let scale = parts.next().unwrap_or("1");
    const SCALES: [&str; 4] = ["1", "2", "4", "8"];
    let shift = SCALES.iter().position(|&known| known == scale)? as u8;
    // Only position-dependent code adds a register to a symbol, so that needs no bias.
    Some(Operand::Sum {
        base: match base {
            "" => None,
            name => Some(whole(name)?),
        },
        index: match index {
            None => None,
            Some(name) => Some((whole(name).filter(|_| name != "%rsp")?, shift)),
        },
        displacement: displacement.cast_signed().try_into().ok()?,
    })
}

/// Adds up numbers and at most one symbol, and says whether there was one.
fn sum(text: &str, symbols: Symbols) -> Option<(u64, bool)> {
    let (mut total, mut has_symbol) = (0u64, false);
    let text = text.replace('-', "+-");
    for term in text.split('+').filter(|term| !term.is_empty()) {
        let digits = term.strip_prefix('-').unwrap_or(term);
        let number = match digits.strip_prefix("0x") {
            Some(hex) => u64::from_str_radix(hex, 16),
            None => digits.parse(),
        };
        total = match number {
            Ok(number) if digits == term => total.wrapping_add(number),
            Ok(number) => total.wrapping_sub(number),
            Err(_) if std::mem::replace(&mut has_symbol, true) => return None,
            Err(_) => total.wrapping_add(symbols(term)?),
        };
    }
    Some((total, has_symbol))
}

/// The number of a general register, by the name of any of its low parts.
fn register(text: &str) -> Option<u8> {
    const NAMES: [[&str; 2]; 8] = [
        ["ax", "al"],
        ["cx", "cl"],
        ["dx", "dl"],
        ["bx", "bl"],
        ["sp", "spl"],
        ["bp", "bpl"],
        ["si", "sil"],
        ["di", "dil"],
    ];
    let name = text.strip_prefix('%')?;
    let name = name.strip_prefix(['r', 'e']).unwrap_or(name);
    match NAMES.iter().position(|names| names.contains(&name)) {
        Some(number) => Some(number as u8),
        None => (name.trim_end_matches(['d', 'w', 'b']).parse().ok())
            .filter(|number| (8..16).contains(number)),
    }
}

fn is_whole(register: &str) -> bool {
    register.starts_with("%r") && !register.ends_with(['d', 'w', 'b'])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::features::probes::sdt::arguments;
    use fntrace_libmcount::plan::spot;

    fn read(text: &str) -> (ProbeSource, Operand) {
        let (arguments, operands) = arguments(text, &|name| (name == "table").then_some(0x4000));
        (arguments[0].source, operands[0])
    }

    #[test]
    fn reads_every_form_of_operand() {
        let at = ProbeSource::At(spot::STACK);
        let behind = ProbeSource::Behind(spot::STACK);
        let sum = |base, index, displacement| Operand::Sum {
            base,
            index,
            displacement,
        };
        for (text, source, operand) in [
            ("-4@%r13d", at, Operand::register(13)),
            ("1@%sil", at, Operand::register(6)),
            (
                "1@%bh",
                ProbeSource::At(spot::STACK + 1),
                Operand::register(3),
            ),
            ("8f@%xmm11", at, Operand::Vector(11)),
            ("-8@$-1", ProbeSource::Constant(u64::MAX), Operand::Nothing),
            ("8@$table+8", at, Operand::Address(0x4008)),
            ("8@-80(%rbx)", behind, sum(Some(3), None, -80)),
            ("8@(%rax,%r9,8)", behind, sum(Some(0), Some((9, 3)), 0)),
            ("4@table(,%rdi,4)", behind, sum(None, Some((7, 2)), 0x4000)),
            ("4@0x10+table(%rip)", behind, Operand::Address(0x4010)),
        ] {
            assert_eq!(read(text), (source, operand), "{text}");
        }
    }

    #[test]
    fn what_is_not_understood_has_no_place() {
        let texts =
            "4@%fs:x@tpoff 4@other(%rip) 4@8(%rip) 16@%rax 4@(%eax) 4@(%rax,%rsp) 4@ @ 8@%r7";
        for text in texts.split(' ') {
            assert_eq!(
                read(text),
                (ProbeSource::Unknown, Operand::Nothing),
                "{text}"
            );
        }
    }
}
