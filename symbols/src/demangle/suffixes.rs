//! The suffixes that optimisers append to a function's symbol.

use std::borrow::Cow;

use crate::arch::elf::is_processor_version;

/// The name of the function that a compiler cloned this one from: `f` for `f.constprop.0`, and for
/// its versions for particular features of the processor.
///
/// A `.part` is no clone. It is the outlined rest of a function, which may have called it.
pub fn without_clone_suffix(name: &str) -> &str {
    const CLONES: [&str; 9] = [
        "argelim",
        "argprom",
        "constprop",
        "isra",
        "lto_priv",
        "llvm",
        "localalias",
        "specialized",
        "__uniq",
    ];
    let is_clone = |suffix| CLONES.contains(&suffix) || is_processor_version(suffix);
    let mut rest = name;
    loop {
        let mut unnumbered = rest;
        while let Some((head, tail)) = unnumbered.rsplit_once('.')
            && tail.starts_with(|c: char| c.is_ascii_digit())
        {
            unnumbered = head;
        }
        match unnumbered.rsplit_once('.') {
            Some((head, tail)) if !head.is_empty() && is_clone(tail) => rest = head,
            _ => return rest,
        }
    }
}

pub(super) fn without_lto_hash(name: &str) -> Cow<'_, str> {
    let parts = name.rsplit_once(".llvm.");
    let Some((head, tail)) = parts.filter(|(head, _)| !head.is_empty()) else {
        return Cow::Borrowed(name);
    };
    match tail.split_once('.') {
        None if is_number(tail) => Cow::Borrowed(head),
        Some((hash, part)) if is_number(hash) => Cow::Owned(format!("{head}.{part}")),
        _ => Cow::Borrowed(name),
    }
}

pub(super) fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
