//! The facts about a function that rules and locations are matched against.

use crate::pattern::Name;

/// A function, as rules see it.
pub struct Subject<'a> {
    /// Its symbol.
    pub name: Name<'a>,
    /// Its other symbols. Only a pattern that spells one out matches it: `-N ^__` is not meant for
    /// `write`, which is also `__write`.
    pub aliases: &'a [String],
    /// The path of its executable or library; for a library call, of the caller's.
    pub module: &'a str,
    /// The source file that defines it. It is looked at only if
    /// [`Rules::needs_sources`](crate::Rules::needs_sources).
    pub file: Option<&'a str>,
    /// In bytes.
    pub size: u64,
    /// Whether it stands for calls into a library.
    pub is_library_call: bool,
    /// Whether code of the user's was inlined into it, though it is not the user's itself.
    pub holds_own_code: bool,
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub(crate) fn subject<'a>(name: &'a str, file: Option<&'a str>) -> Subject<'a> {
        Subject {
            name: Name::new(name.into()),
            aliases: &[],
            module: "/home/me/app",
            file,
            size: 64,
            is_library_call: false,
            holds_own_code: false,
        }
    }
}
