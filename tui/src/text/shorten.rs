//! Shortens a Rust or C++ name by giving up its least telling parts first.

use std::collections::HashMap;

use super::fit::{fitting, keep_start, width};

/// An ending that this many names share, as `new` or `fmt` do, needs the part before it.
const COMMON: usize = 3;

/// Knows which endings are common among the names of a trace.
#[derive(Default)]
pub(crate) struct Shortener {
    endings: HashMap<String, usize>,
}

impl Shortener {
    pub(crate) fn new<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let mut endings = HashMap::new();
        for name in names {
            let parts = split_outside_brackets(name, "::");
            if let Some(ending) = parts.into_iter().rfind(|part| !is_nameless(part)) {
                *endings.entry(emptied(ending)).or_default() += 1;
            }
        }
        endings.retain(|_, &mut names| names >= COMMON);
        Self { endings }
    }

    pub(crate) fn shorten(&self, name: &str, columns: usize) -> String {
        if width(name) <= columns {
            return name.into();
        }
        let parts = split_outside_brackets(name, "::").into_iter();
        let mut parts: Vec<_> = parts.map(str::to_owned).collect();
        let fitted =
            |parts: &[String]| Some(parts.join("::")).filter(|text| width(text) <= columns);
        let steps: [fn(&mut Vec<String>); 3] = [empty_brackets, drop_trait, drop_wrappers];
        for step in steps {
            step(&mut parts);
            if let Some(text) = fitted(&parts) {
                return text;
            }
        }
        let named = parts.iter().rposition(|part| !is_nameless(part));
        let ending = named.unwrap_or(0);
        let telling = ending.saturating_sub(self.endings.contains_key(&parts[ending]).into());
        let from = |first: usize| format!("…{}", parts[first..].join("::"));
        if let Some(text) = (1..=telling).map(from).find(|text| width(text) <= columns) {
            return text;
        }
        match &parts[telling..] {
            [only] => without_middle(only, columns),
            several => keep_start(&several.join("::"), columns),
        }
    }
}

/// Closures, operators and the like, which say nothing without the part before them.
fn is_nameless(part: &str) -> bool {
    let starts = ["{", "<", "$_", "operator", "__rust_"];
    starts.iter().any(|start| part.starts_with(start))
}

/// Follows `<`, `(` and `[`, but not those in the name of an operator, nor an arrow.
fn with_depths(text: &str) -> impl Iterator<Item = (usize, char, usize)> {
    let mut depth = 0usize;
    text.char_indices().map(move |(at, c)| {
        let before = &text[..at];
        let without_signs = || before.trim_end_matches(['<', '>', '=']);
        match c {
            '<' | '>' if without_signs().ends_with("operator") || before.ends_with('-') => {}
            '<' | '(' | '[' => {
                depth += 1;
                return (at, c, depth - 1);
            }
            '>' | ')' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        (at, c, depth)
    })
}

fn split_outside_brackets<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for (at, _, depth) in with_depths(text) {
        if depth == 0 && at >= start && text[at..].starts_with(separator) {
            parts.push(&text[start..at]);
            start = at + separator.len();
        }
    }
    parts.push(&text[start..]);
    parts
}

fn emptied(part: &str) -> String {
    let mut text = String::new();
    for (_, c, depth) in with_depths(part) {
        if depth == 0 {
            text.push(c);
        } else if !text.ends_with('…') {
            text.push('…');
        }
    }
    text
}

/// The two halves of `<Type as Trait>`, or the one of `<Type>`.
fn qualified(part: &str) -> Option<Vec<&str>> {
    let inside = part.strip_prefix('<')?.strip_suffix('>')?;
    Some(split_outside_brackets(inside, " as "))
}

/// Generic arguments and parameters go, and so do the paths in `<Type as Trait>`.
fn empty_brackets(parts: &mut Vec<String>) {
    let last_part = |path: &&str| {
        let mut parts = split_outside_brackets(path, "::");
        emptied(parts.pop().unwrap_or_default())
    };
    for (index, part) in std::mem::take(parts).iter().enumerate() {
        parts.push(match qualified(part).filter(|_| index == 0) {
            Some(halves) => {
                let halves: Vec<_> = halves.iter().map(last_part).collect();
                format!("<{}>", halves.join(" as "))
            }
            None => emptied(part),
        });
    }
}

/// The method's name mostly gives the trait away. Where the type is `T` or the like, it goes instead.
fn drop_trait(parts: &mut Vec<String>) {
    if let Some(halves) = qualified(&parts[0]) {
        let is_telling = |half: &&&str| half.chars().filter(|c| c.is_alphanumeric()).count() > 1;
        let kept = halves.iter().find(is_telling).unwrap_or(&halves[0]);
        parts.splice(..1, [kept.to_string()]);
    }
}

fn drop_wrappers(parts: &mut Vec<String>) {
    let is_wrapper = |part: &str| part == "<…>" || part.ends_with("_short_backtrace");
    // In `std::sys::backtrace` the wrapper is the function itself.
    if parts.len() > 1 && !parts.iter().any(|part| part == "backtrace") {
        let rest = parts.split_off(1);
        parts.extend(rest.into_iter().filter(|part| !is_wrapper(part)));
    }
    let is_closure = |part: &&mut String| part.starts_with("{{closure");
    for part in parts.iter_mut().filter(is_closure) {
        *part = "{{…}}".into();
    }
}

fn without_middle(text: &str, columns: usize) -> String {
    // In a few columns, one long piece says more than two short ones.
    if width(text) <= columns || columns < 16 {
        return keep_start(text, columns);
    }
    let end = &text[text.len() - fitting(text.chars().rev(), columns / 3)..];
    keep_start(text, columns - width(end)) + end
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAMES: [&str; 7] = [
        "<rustc_codegen_llvm::LlvmCodegenBackend as rustc_codegen_ssa::traits::backend::CodegenBackend>::link",
        "rustc_query_impl::query_impl::typeck::invoke_provider_fn::__rust_begin_short_backtrace",
        "rustc_hir_typeck::typeck_with_inspect::{{closure}}",
        "std::vector<std::pair<int, long>, std::allocator<int> >::operator<<(std::string const&) const",
        "<&T as core::fmt::Display>::fmt",
        "a_function_in_c_whose_name_goes_on_and_on_until_slow",
        "名前空間::とても長い関数の名前::{{closure}}",
    ];

    fn shorten(name: &str, columns: usize) -> String {
        Shortener::default().shorten(name, columns)
    }

    #[test]
    fn an_ending_that_many_share_is_not_telling() {
        let names =
            ["lex", "parse", "check"].map(|query| format!("query::{query}::invoke_provider_fn"));
        let shortener = Shortener::new(names.iter().map(String::as_str));
        assert_eq!(shortener.shorten(&names[1], 20), "parse::invoke_provi…");
        assert_eq!(shorten(&names[1], 20), "…invoke_provider_fn");
    }

    #[test]
    fn the_telling_part_stays() {
        assert_eq!(
            NAMES.map(|name| shorten(name, 30)),
            [
                "LlvmCodegenBackend::link",
                "…typeck::invoke_provider_fn",
                "…typeck_with_inspect::{{…}}",
                "vector<…>::operator<<(…) const",
                "<&T as Display>::fmt",
                "a_function_in_c_who…until_slow",
                "…とても長い関数の名前::{{…}}",
            ]
        );
        assert_eq!(
            shorten(NAMES[0], 50),
            "<LlvmCodegenBackend as CodegenBackend>::link"
        );
    }

    #[test]
    fn any_name_fits_any_width() {
        let malformed = ["<", "<>", "::", "a::<", ")>::<as>", "< as >::"];
        for name in NAMES.into_iter().chain(malformed) {
            for columns in 0..100 {
                assert!(
                    width(&shorten(name, columns)) <= columns,
                    "{name} {columns}"
                );
            }
        }
    }
}
