//! Every function name of libstdc++, of the Rust compiler and of a legacy Rust program, against `c++filt`.

use fntrace_symbols::{Demangle, demangle};

use crate::tools::Folder;

/// Each function's symbol, with what `c++filt` makes of it.
fn names(folder: &Folder, nm: &str, prefix: &str, options: &str) -> Vec<(String, String)> {
    let symbols = folder.nm(nm, "tTW").into_iter();
    let mut symbols: Vec<_> = symbols.map(|(_, name)| name).collect();
    symbols.retain(|symbol| symbol.starts_with(prefix));
    symbols.sort_unstable();
    symbols.dedup();
    let answers = folder.ask(&format!("c++filt -r {options}"), symbols.iter().cloned());
    symbols.into_iter().zip(answers).collect()
}

#[track_caller]
fn expect_all(
    names: &[(String, String)],
    at_least: usize,
    style: Demangle,
    is_right: impl Fn(&str, &str) -> bool,
) {
    assert!(names.len() >= at_least, "only {} names", names.len());
    let wrong: Vec<_> = (names.iter())
        .filter_map(|(raw, theirs)| {
            assert_eq!(demangle(raw, Demangle::No), **raw);
            let ours = demangle(raw, style);
            (ours == **raw || !is_right(&ours, theirs))
                .then(|| format!("{raw}\n   ours {ours}\n theirs {theirs}"))
        })
        .collect();
    let some = wrong.iter().step_by(wrong.len() / 12 + 1);
    let some: Vec<_> = some.map(String::as_str).collect();
    assert!(
        wrong.is_empty(),
        "{} of {} are wrong:\n{}",
        wrong.len(),
        names.len(),
        some.join("\n")
    );
}

/// Drops whatever stands between a pair of brackets, and the brackets.
fn without(text: &str, open: char, close: char) -> String {
    let mut depth = 0;
    let outside = |&c: &char| {
        let was = depth;
        depth += i32::from(c == open) - i32::from(c == close && depth > 0);
        was == 0 && depth == 0
    };
    text.chars().filter(outside).collect()
}

fn libstdcxx(options: &str) -> Vec<(String, String)> {
    let folder = Folder::new();
    let library = folder.system_library("libstdc++.so.6");
    names(&folder, &format!("-D {library}"), "_Z", options)
}

#[test]
fn full_cxx() {
    // c++filt sets no space between two `>` if an empty pack stands there.
    let plain = |name: &str| name.replace(" >", ">");
    expect_all(&libstdcxx(""), 3000, Demangle::Full, |ours, theirs| {
        plain(ours) == plain(theirs)
    });
}

/// Symbols of gcc 16 and clang 23 that older compilers don't write, with their simple and full names.
const RECENT: [[&str; 3]; 12] = [
    [
        "_Z5twiceITkSt8integraliET_S0_",
        "twice",
        "int twice<int>(int)",
    ],
    ["_Z8constantITnDaLi3EEiv", "constant", "int constant<3>()"],
    [
        "_Z5countITpTkSt8integralJilEEiDpT_",
        "count",
        "int count<int, long>(int, long)",
    ],
    [
        "_Z4wrapITtTpTyESt6vectorJiSaIiEEEiRKT_IJDpT0_EE",
        "wrap",
        "int wrap<std::vector, int, std::allocator<int> >(std::vector<int, std::allocator<int> > const&)",
    ],
    [
        "_ZN3BoxIiEF4peekERKS0_Qsr3stdE8integralIT_E",
        "Box::peek",
        "Box<int>::peek[friend](Box<int> const&) requires std::integral<$T0>",
    ],
    [
        "_ZZ4mainENKUlTkSt8integralTniRAT0__T_T1_E_clIiLi2EiEEDaS1_S2_",
        "main::$_0::operator()",
        "auto main::{lambda<std::integral $T0, int $N1>($T0 (&) [$N1], auto:3)#1}::operator()<int, 2, int>(int (&) [2], int) const",
    ],
    [
        "_ZNH3BoxIiE3getERKS0_",
        "Box::get",
        "Box<int>::get(this Box<int> const&)",
    ],
    [
        "_ZN3geoW3geoW6shapes3useENS_S1_3BoxEPS2_",
        "geo::use",
        "geo::use@geo.shapes(geo::Box@geo.shapes, geo::Box@geo.shapes*)",
    ],
    [
        "_ZGIW3geoW6shapes",
        "initializer for module geo.shapes",
        "initializer for module geo.shapes",
    ],
    ["_Z5widenDB17_Du", "widen", "widen(_BitInt(17), char8_t)"],
    [
        "_Z3genP13_Z3genv.Frame.actor",
        "gen.actor",
        "gen(_Z3genv.Frame*) [clone .actor]",
    ],
    [
        "_ZNK1CcvT_IlEEv",
        "C::operator long",
        "C::operator long<long>() const",
    ],
];

#[test]
fn a_procedure_in_a_module_of_gfortran() {
    assert_eq!(
        demangle("__shapes_MOD_draw", Demangle::Simple),
        "shapes::draw"
    );
    assert_eq!(demangle("__SET_MOD_BIT", Demangle::Simple), "__SET_MOD_BIT");
}

#[test]
fn recent_cxx() {
    for [raw, simple, full] in RECENT {
        assert_eq!(demangle(raw, Demangle::Simple), simple);
        assert_eq!(demangle(raw, Demangle::Full), full);
    }
}

#[test]
fn cxx_that_nests_or_expands_without_bound_stays_as_it_is() {
    let deep = ["P", "N1aI", "DTng", "Z", "J", "Ul", "Tp", "A_"];
    let mut symbols = Vec::from(deep.map(|code| format!("_Z1fI{}iEv", code.repeat(100_000))));
    let digits = ('0'..='9').chain('A'..='Z');
    let doubling: String = digits
        .map(|digit| format!("FvS{digit}_S{digit}_E"))
        .collect();
    symbols.push(format!("_Z1fPPi{doubling}"));
    symbols.push(format!("_ZN{}Ev", "1a".repeat(100_000)));
    symbols.push(format!("_ZN1a{}Ev", "C1".repeat(100_000)));
    for symbol in symbols {
        assert!(demangle(&symbol, Demangle::Full) == symbol, "{symbol:.30}");
    }
}

#[test]
fn damaged_cxx_is_spelt_or_left_alone() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut outcomes = [0; 2];
    for _ in 0..100_000 {
        let [mut symbol, donor] =
            [(); 2].map(|()| RECENT[random.usize(..RECENT.len())][0].to_owned());
        let (at, from) = (random.usize(2..symbol.len()), random.usize(..donor.len()));
        let graft = &donor[from..random.usize(from..=donor.len())];
        let graft = if random.u8(..20) == 0 { "é" } else { graft };
        symbol.replace_range(at..symbol.len().min(at + random.usize(..4)), graft);
        for style in [Demangle::Simple, Demangle::Full] {
            outcomes[usize::from(demangle(&symbol, style) == symbol)] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 1000), "{outcomes:?}");
}

#[test]
fn simple_cxx() {
    expect_all(&libstdcxx("-p"), 3000, Demangle::Simple, is_simple_cxx);
}

fn is_simple_cxx(ours: &str, theirs: &str) -> bool {
    let bare = |name: &str| {
        let name = name
            .replace("operator<<", "operator shl")
            .replace("operator<", "operator lt");
        let name = without(&without(&name, '<', '>'), '[', ']');
        // c++filt keeps the parameters of what a thunk leads to.
        let name = name.replace("operator()", "operator call");
        name.split('(').next().unwrap().replace(' ', "")
    };
    let without_operators = ours.replace("operator<<", "").replace("operator<", "");
    bare(ours) == bare(theirs) && !without_operators.contains('<')
}

#[test]
fn simple_cxx_of_llvm() {
    let folder = Folder::new();
    let library = "$(rustc --print sysroot)/lib/libLLVM.so.*";
    if !folder.lacks(&format!("ls {library}")) {
        let names = names(&folder, &format!("-D {library}"), "_Z", "-p");
        expect_all(&names, 20_000, Demangle::Simple, is_simple_cxx);
    }
}

#[test]
fn rust_v0() {
    let folder = Folder::new();
    let mut names = names(&folder, &folder.rustc_driver(), "_R", "-i");
    expect_all(&names, 20_000, Demangle::Simple, is_simple_form);
    // c++filt garbles constants of more than 64 bits, and drops suffixes such as `.cold`.
    names.retain(|(_, theirs)| !theirs.contains("0x"));
    expect_all(&names, 20_000, Demangle::Full, |ours, theirs| {
        ours.strip_prefix(theirs)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    });
}

#[test]
fn rust_legacy() {
    let folder = Folder::new();
    folder.run("RUSTC_BOOTSTRAP=1 rustc -Z unstable-options -C symbol-mangling-version=legacy src/main.rs -o prog");
    let names = names(&folder, "prog", "_ZN", "");
    expect_all(&names, 20, Demangle::Full, |ours, theirs| ours == theirs);
    expect_all(&names, 20, Demangle::Simple, |ours, theirs| {
        is_simple_form(ours, theirs.rsplit_once("::h").unwrap().0)
    });
}

/// A simple name has no generic arguments, ends as the full one does, and has no word of its own.
fn is_simple_form(simple: &str, full: &str) -> bool {
    let has_arguments = (simple.as_bytes().windows(2))
        .any(|pair| pair[1] == b'<' && (pair[0].is_ascii_alphanumeric() || pair[0] == b':'));
    let simple = simple.trim_end_matches(".cold").trim_end_matches(".warm");
    let words = |text: &str| -> Vec<String> {
        let text = without(text, '{', '}');
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        words
            .filter(|word| !matches!(*word, "" | "_" | "as"))
            .map(String::from)
            .collect()
    };
    let (ours, theirs) = (words(simple), words(full));
    let without_arrows = full.replace("->", "").replace(".>", "");
    let path = words(&without(&without_arrows, '<', '>'));
    !has_arguments
        && ours.iter().all(|word| theirs.contains(word))
        && (path.is_empty() || ours.last() == path.last())
}
