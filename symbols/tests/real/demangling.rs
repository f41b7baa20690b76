//! Every function name of libstdc++, of the Rust compiler and of a legacy Rust program, against `c++filt`.

use fntrace_symbols::{Demangle, demangle};

use crate::tools::Folder;

/// Each function's symbol, with what `c++filt` makes of it.
fn names(folder: &Folder, nm: &str, prefix: &str, options: &str) -> Vec<(String, String)> {
    let mut symbols: Vec<_> = folder.nm(nm, "tTW").into_iter().map(|it| it.1).collect();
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
    let some: Vec<_> = wrong
        .iter()
        .step_by(wrong.len() / 12 + 1)
        .map(String::as_str)
        .collect();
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
    names(
        &folder,
        &format!("-D {}", folder.system_library("libstdc++.so.6")),
        "_Z",
        options,
    )
}

#[test]
fn full_cxx() {
    // These are other ways to write the same thing.
    let spellings = [
        (
            "std::basic_string<char, std::char_traits<char>, std::allocator<char> >",
            "std::string",
        ),
        (
            "std::basic_ostream<char, std::char_traits<char> >",
            "std::ostream",
        ),
        (" >", ">"),
        ("decltype(nullptr)", "std::nullptr_t"),
        ("::basic_string", "::string"),
        ("::~basic_string", "::~string"),
        ("::basic_ostream", "::ostream"),
        ("::~basic_ostream", "::~ostream"),
        ("(long)1,", "1l,"),
        ("(long)1>", "1l>"),
        ("(long)1000000000", "1000000000l"),
    ];
    let plain = |name: &str| {
        spellings
            .iter()
            .fold(name.to_owned(), |name, (long, short)| {
                name.replace(long, short)
            })
    };
    expect_all(&libstdcxx(""), 3000, Demangle::Full, |ours, theirs| {
        plain(ours) == plain(theirs)
    });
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
        name.replace("operator()", "operator call")
            .split('(')
            .next()
            .unwrap()
            .replace(' ', "")
    };
    bare(ours) == bare(theirs)
        && !ours
            .replace("operator<<", "")
            .replace("operator<", "")
            .contains('<')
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
    let path = words(&without(
        &full.replace("->", "").replace(".>", ""),
        '<',
        '>',
    ));
    !has_arguments
        && ours.iter().all(|word| theirs.contains(word))
        && (path.is_empty() || ours.last() == path.last())
}
