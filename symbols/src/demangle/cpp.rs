//! C++ names in the Itanium ABI.

use std::fmt::{self, Write};

use cpp_demangle::{BorrowedSymbol, DemangleNodeType, DemangleOptions, DemangleWrite};

use super::{BoundedText, is_number, mending, split_at_closing, without_clone_suffix};

const QUALIFIERS: [&str; 5] = [" const", " volatile", " restrict", " &&", " &"];

pub(super) fn demangle(raw: &str, simple: bool) -> Option<String> {
    if let Some(first_symbol) = raw.strip_prefix("_GLOBAL__sub_I_") {
        return Some(format!(
            "_GLOBAL__sub_I_{}",
            function(first_symbol, simple)?
        ));
    }
    match split_special(raw) {
        Some((kind, target)) => Some(format!(
            "{kind} {}",
            function(&format!("_Z{target}"), simple)?
        )),
        None => function(raw, simple),
    }
}

/// Splits the name of compiler-made code into c++filt's words for it and the encoding it serves.
/// A thunk keeps a name of its own, or each call through it would count twice.
fn split_special(raw: &str) -> Option<(&'static str, &str)> {
    fn skip_offset(text: &str) -> Option<&str> {
        let fields = match text.as_bytes().first()? {
            b'h' => 1,
            b'v' => 2,
            _ => return None,
        };
        text.splitn(fields + 1, '_').nth(fields)
    }
    if let Some(target) = raw.strip_prefix("_ZGTt") {
        return Some(("transaction clone for", target));
    }
    let rest = raw.strip_prefix("_ZT")?;
    match rest.as_bytes().first()? {
        b'h' => Some(("non-virtual thunk to", skip_offset(rest)?)),
        b'v' => Some(("virtual thunk to", skip_offset(rest)?)),
        b'c' => Some((
            "covariant return thunk to",
            skip_offset(skip_offset(&rest[1..])?)?,
        )),
        b'H' => Some(("TLS init function for", &rest[1..])),
        b'W' => Some(("TLS wrapper function for", &rest[1..])),
        _ => None,
    }
}

fn function(raw: &str, simple: bool) -> Option<String> {
    // The parser also takes bare types, and would turn a C function called `f` into `float`.
    if !raw.starts_with("_Z") {
        return None;
    }
    let raw = if simple {
        without_clone_suffix(raw)
    } else {
        raw
    };
    let (mangled, suffix) = raw.split_at(raw.find(['.', '@']).unwrap_or(raw.len()));
    if simple {
        return Some(path(&BorrowedSymbol::new(mangled.as_bytes()).ok()?)? + suffix);
    }
    let mended = mending::with_spare_return_type(mangled, path);
    let symbol = BorrowedSymbol::new(mended.as_deref().unwrap_or(mangled).as_bytes()).ok()?;
    let mut full = BoundedText::default();
    symbol
        .structured_demangle(&mut full, &DemangleOptions::new())
        .ok()?;
    let full = mending::with_declarators_last(&full.text);
    if suffix.starts_with('.') {
        return Some(format!("{full} [clone {suffix}]"));
    }
    Some(full + suffix)
}

/// The simple form.
fn path(symbol: &BorrowedSymbol<'_>) -> Option<String> {
    let mut name = WithoutTemplateArguments::default();
    let options = DemangleOptions::new().no_params().no_return_type();
    symbol.structured_demangle(&mut name, &options).ok()?;
    let name = without_signatures(&name.out.text)?;
    Some(mending::with_class_names(mending::with_literal_operator(
        name,
    )))
}

/// Drops template arguments by the parse tree: in text, `operator<` and `1 > 2` look like brackets.
#[derive(Default)]
struct WithoutTemplateArguments {
    out: BoundedText,
    depth: usize,
    /// The depth at which the outermost argument list opened.
    hidden_from: Option<usize>,
    /// The brackets are written just outside the node.
    awaits_closing_bracket: bool,
}

impl DemangleWrite for WithoutTemplateArguments {
    fn push_demangle_node(&mut self, node: DemangleNodeType) {
        if node == DemangleNodeType::TemplateArgs && self.hidden_from.is_none() {
            self.hidden_from = Some(self.depth);
            let text = &mut self.out.text;
            text.pop();
            text.truncate(text.trim_end_matches(' ').len());
        }
        self.depth += 1;
    }

    fn pop_demangle_node(&mut self) {
        self.depth = self.depth.saturating_sub(1);
        if self.hidden_from == Some(self.depth) {
            self.hidden_from = None;
            self.awaits_closing_bracket = true;
        }
    }

    fn write_string(&mut self, text: &str) -> fmt::Result {
        if self.hidden_from.is_some() || std::mem::take(&mut self.awaits_closing_bracket) {
            return self.out.skip(text);
        }
        // The abbreviations for the standard streams and strings come whole, arguments included.
        match text.split_once('<') {
            Some((name, _)) if name.starts_with("std::basic_") => self.out.write_str(name),
            _ => self.out.write_str(text),
        }
    }
}

/// Drops ABI tags and the signatures of enclosing functions, and names lambdas as clang does.
fn without_signatures(name: &str) -> Option<String> {
    const KEPT: [&str; 2] = ["(anonymous namespace)", "[]"];
    let mut out = String::with_capacity(name.len());
    let mut rest = name;
    while let Some(at) = rest.find(['(', '[', '{']) {
        out.push_str(&rest[..at]);
        rest = &rest[at..];
        if let Some(kept) = KEPT.iter().find(|kept| rest.starts_with(**kept)) {
            out.push_str(kept);
            rest = &rest[kept.len()..];
        } else if rest.starts_with("()") && ends_with_word(&out, "operator") {
            out.push_str("()");
            rest = &rest[2..];
        } else if let Some(after) = rest.strip_prefix('(') {
            rest = split_at_closing(after, b'(', b')')?.1;
            rest = QUALIFIERS
                .iter()
                .fold(rest, |rest, word| rest.strip_prefix(word).unwrap_or(rest));
        } else if let Some(after) = rest.strip_prefix("[abi:") {
            rest = after.split_once(']')?.1;
        } else if let Some(after) = rest.strip_prefix("{lambda") {
            let (inside, after) = split_at_closing(after, b'{', b'}')?;
            let number = inside.rsplit_once('#').filter(|(_, n)| is_number(n))?.1;
            write!(out, "$_{}", number.parse::<u64>().ok()?.saturating_sub(1)).ok()?;
            rest = after;
        } else {
            out.push_str(&rest[..1]);
            rest = &rest[1..];
        }
    }
    out.push_str(rest);
    // A member of a local class keeps its qualifiers even without its parameters.
    let bare = QUALIFIERS
        .iter()
        .rfold(&*out, |name, word| name.strip_suffix(word).unwrap_or(name));
    out.truncate(bare.len());
    Some(out)
}

fn ends_with_word(text: &str, word: &str) -> bool {
    text.strip_suffix(word)
        .is_some_and(|head| head.is_empty() || head.ends_with([':', ' ']))
}
