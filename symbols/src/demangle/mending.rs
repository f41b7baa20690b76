//! Mends the places where cpp_demangle and the C++ language disagree.

use cpp_demangle::BorrowedSymbol;

use super::split_at_closing;

/// `operator""_km` comes out as a scope.
pub(super) fn with_literal_operator(name: String) -> String {
    let parts = name
        .strip_suffix("::operator \"\"")
        .and_then(|head| head.rsplit_once("operator"));
    match parts {
        Some((scope, suffix)) => format!("{scope}operator\"\" {suffix}"),
        None => name,
    }
}

/// Two of the standard abbreviations come out as typedefs, which no class is called.
pub(super) fn with_class_names(mut name: String) -> String {
    for (typedef, short) in [("std::ostream::", "ostream"), ("std::string::", "string")] {
        if let Some(member) = name.strip_prefix(typedef) {
            name = match member.strip_suffix(short) {
                Some(tilde @ ("" | "~")) => format!("std::basic_{short}::{tilde}basic_{short}"),
                _ => format!("std::basic_{short}::{member}"),
            };
        }
    }
    name
}

/// The first parameter of a constructor template is taken for a return type, and lost. Gives the
/// symbol with a return type to lose instead, if it is one of those.
pub(super) fn with_spare_return_type(
    mangled: &str,
    path: fn(&BorrowedSymbol<'_>) -> Option<String>,
) -> Option<String> {
    // Finding the end of the name takes time in the square of its length.
    const LONGEST: usize = 4096;
    let is_constructor_template = |bytes: &[u8]| matches!(bytes, [b'C', b'1'..=b'5', b'I']);
    let at = mangled
        .as_bytes()
        .windows(3)
        .position(is_constructor_template)?;
    let ends = mangled
        .match_indices("EE")
        .flat_map(|(end, _)| [end + 2, end + 3]);
    let (name, path, parameters) =
        ends.filter(|&end| at < end && end < LONGEST)
            .find_map(|end| {
                let (name, parameters) = mangled.split_at_checked(end)?;
                let alone = format!("{name}v");
                Some((
                    name,
                    path(&BorrowedSymbol::new(alone.as_bytes()).ok()?)?,
                    parameters,
                ))
            })?;
    let mut segments = path.rsplit("::");
    (segments.next() == segments.next()).then(|| format!("{name}v{parameters}"))
}

/// A reference to a nested class can come out as `Outer&::Inner`.
pub(super) fn with_declarators_last(text: &str) -> String {
    const DECLARATORS: [&str; 4] = ["&", "*", " const", " volatile"];
    let mut out = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((head, tail)) = rest.split_once("::") {
        let mut class = head;
        while let Some(shorter) = DECLARATORS.iter().find_map(|it| class.strip_suffix(it)) {
            class = shorter;
        }
        rest = tail;
        // After a parameter list they qualify the function that a local name is in.
        if class.len() == head.len() || class.trim_end().ends_with(')') {
            out.extend([head, "::"]);
            continue;
        }
        let name;
        (name, rest) = tail.split_at(length_of_name(tail));
        out.extend([class, "::", name, &head[class.len()..]]);
    }
    out + rest
}

fn length_of_name(text: &str) -> usize {
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_alphanumeric() || "_:$".contains(c));
        match rest
            .strip_prefix('<')
            .and_then(|it| split_at_closing(it, b'<', b'>'))
        {
            Some((_, after)) => rest = after,
            None => return text.len() - rest.len(),
        }
    }
}
