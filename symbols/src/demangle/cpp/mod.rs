//! C++ names in the Itanium ABI, with what gcc and clang add to it up to C++26.
//!
//! A symbol is parsed into a tree, which is then printed. The full spelling is that of `c++filt`.

mod operators;
mod parse;
mod print;
mod tree;

use super::suffixes::{is_number, without_clone_suffix};

pub(super) fn demangle(raw: &str, simple: bool) -> Option<String> {
    for prefix in ["_GLOBAL__sub_I_", "_GLOBAL__sub_D_"] {
        if let Some(first_symbol) = raw.strip_prefix(prefix) {
            return Some(format!("{prefix}{}", function(first_symbol, simple)?));
        }
    }
    if let Some(block) = raw.strip_prefix("__") {
        let (owner, _number) = block.rsplit_once("_block_invoke")?;
        let owner = function(owner, simple)?;
        return Some(format!("invocation function for block in {owner}"));
    }
    function(raw, simple)
}

fn function(raw: &str, simple: bool) -> Option<String> {
    let (tree, root, suffix) = parse::symbol(raw.strip_prefix("_Z")?)?;
    let mut text = print::spell(&tree, root, simple)?;
    if !suffix.starts_with('.') {
        return Some(text + suffix);
    }
    if simple {
        return Some(without_clone_suffix(&(text + suffix)).to_owned());
    }
    let mut parts = suffix[1..].split('.').peekable();
    while let Some(part) = parts.next() {
        text.extend([" [clone .", part]);
        while let Some(number) = parts.next_if(|part| is_number(part)) {
            text.extend([".", number]);
        }
        text.push(']');
    }
    Some(text)
}
