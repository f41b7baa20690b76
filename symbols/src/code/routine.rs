//! One contiguous piece of code, and its names.

use std::borrow::Cow;

/// What the file says about the first byte of a routine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It is the entry of a function.
    Function,
    /// It has no function symbol, and the unwind tables don't rule out an entry. The cold part of a
    /// function without a frame looks the same, so only the way it is reached can tell.
    Unproven,
    /// It is a part of another function: named as one, or entered with a frame already built.
    Part,
    /// It has no caller: a program's or a thread's first instruction, or a signal restorer.
    Outermost,
}

/// One contiguous piece of code: a function or a part of one.
#[derive(Clone, Debug)]
pub struct Routine<'a> {
    /// The address of the first byte.
    pub address: u64,
    /// The size in bytes, never 0. Where the file gives none, it runs up to whatever comes next.
    pub size: u64,
    /// What it is.
    pub kind: Kind,
    /// The best of its symbols: exported before local, then by fewest leading underscores, then
    /// global before weak.
    pub symbol: Option<&'a [u8]>,
    /// Its other symbols.
    pub aliases: Vec<&'a [u8]>,
    /// Whether its symbols are those of an ifunc, of which it is only the resolver.
    pub is_resolver: bool,
    /// Whether the unwind tables describe it. Compiled code nearly always is, assembly often not.
    pub has_unwind_info: bool,
    /// If it is a part, the entry of its function. Without symbols this rests on GCC listing a cold
    /// part's FDE after its function's and placing its code before, which real functions can mimic.
    pub owner: Option<u64>,
}

impl<'a> Routine<'a> {
    /// The address after the last byte.
    pub fn end(&self) -> u64 {
        self.address + self.size
    }

    /// The raw name, or `module+0xADDRESS` if there is no symbol.
    pub fn name(&self, module: &str) -> Cow<'a, str> {
        match self.symbol {
            Some(symbol) => text_of(symbol, self.is_resolver),
            None => format!("{module}+{:#x}", self.address).into(),
        }
    }

    /// The other raw names.
    pub fn other_names(&self) -> impl Iterator<Item = Cow<'a, str>> {
        (self.aliases.iter()).map(|alias| text_of(alias, self.is_resolver))
    }
}

pub(super) fn text_of(symbol: &[u8], is_resolver: bool) -> Cow<'_, str> {
    // Checking alone is several times faster than the lossy conversion.
    let text = str::from_utf8(symbol).map_or_else(|_| String::from_utf8_lossy(symbol), Cow::from);
    // The one call that picks `strlen` must not pass for a call of it.
    if is_resolver {
        text + ".resolver"
    } else {
        text
    }
}
