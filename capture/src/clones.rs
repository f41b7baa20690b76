//! What a symbol's name tells of code that the compiler made from a function of the source.

use fntrace_symbols::is_processor_version;

/// How the code under a symbol relates to the function that DWARF describes there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Relation {
    /// It is that function.
    Same,
    /// It may have lost or changed some parameters, or the result.
    Rewritten,
    /// It may take and return anything, as the parts of a coroutine do.
    Unknown,
}

/// What optimisers append to the name of a function whose signature they may have changed.
const REWRITTEN: [&str; 6] = [
    "isra",
    "constprop",
    "part",
    "cold",
    "specialized",
    "argprom",
];

/// What is appended only to keep names apart.
const RENAMED: [&str; 5] = ["llvm", "lto_priv", "localalias", "__uniq", "cfi"];

pub(crate) fn relation(symbol: &str) -> Relation {
    // A clone of `declare simd` takes vectors where the function takes numbers.
    if symbol.starts_with("_ZGV") {
        return Relation::Unknown;
    }
    let of_suffix = |suffix: &str| match suffix {
        _ if REWRITTEN.contains(&suffix) => Relation::Rewritten,
        _ if RENAMED.contains(&suffix)
            || suffix.starts_with(|c: char| c.is_ascii_digit())
            || is_processor_version(suffix) =>
        {
            Relation::Same
        }
        _ => Relation::Unknown,
    };
    let suffixes = without_path(symbol).split('.').skip(1);
    suffixes.map(of_suffix).max().unwrap_or(Relation::Same)
}

/// Rust's older mangling writes `::` as `..` within a path, which ends with a hash.
fn without_path(symbol: &str) -> &str {
    const HASH: usize = "17h0123456789abcdef".len();
    let after_hash = |(at, _)| symbol.get(at + HASH..)?.strip_prefix('E');
    let mut ends = symbol.match_indices("17h").filter_map(after_hash);
    let without_version = || symbol.split('@').next().unwrap_or(symbol);
    ends.next().unwrap_or_else(without_version)
}

#[cfg(test)]
mod tests {
    use super::{Relation, relation};

    #[test]
    fn only_known_suffixes_keep_the_signature() {
        for (symbol, expected) in [
            ("parse", Relation::Same),
            ("parse.lto_priv.0", Relation::Same),
            ("parse.avx2.1", Relation::Same),
            ("memcpy@GLIBC_2.2.5", Relation::Same),
            (
                "_ZN9$LT$a..B$GT$1f17h0123456789abcdefE.llvm.7",
                Relation::Same,
            ),
            (
                "_ZN1a1f17h0123456789abcdefE.specialized.1",
                Relation::Rewritten,
            ),
            ("parse.part.0.lto_priv.1", Relation::Rewritten),
            ("_Z3jobi.resume", Relation::Unknown),
            ("parse.isra.0.novel", Relation::Unknown),
            ("_ZGVbN4v_scale", Relation::Unknown),
        ] {
            assert_eq!(relation(symbol), expected, "{symbol}");
        }
    }
}
