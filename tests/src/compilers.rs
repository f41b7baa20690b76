//! Proves that the compilers which `tests/toolchains` means to try are the ones that built the samples.

use std::env;
use std::path::Path;

use crate::Scratch;

/// How each compiler signs a program's `.comment` section.
const SIGNATURES: [(&str, &str); 3] = [
    ("rustc", "rustc version "),
    ("clang", "clang version "),
    ("gcc", "GCC: "),
];

/// The version of this compiler that `FNTRACE_COMPILERS` asks for, if any.
pub fn wanted_version(compiler: &str) -> Option<String> {
    let list = env::var("FNTRACE_COMPILERS").ok()?;
    let mut pairs = list.split_whitespace();
    let version = pairs.find_map(|pair| pair.strip_prefix(compiler)?.strip_prefix('='));
    version.map(str::to_owned)
}

/// Checks that each compiler that signed the program is of the wanted version. Gives the names of those that signed it.
#[track_caller]
pub fn check_compilers(program: &Path) -> Vec<&'static str> {
    let scratch = Scratch::empty();
    let readelf = scratch.command("readelf").words("-p .comment");
    let comments = readelf.arg(program).finish().stdout;
    let mut signers = Vec::new();
    for (compiler, signature) in SIGNATURES {
        let signed = || comments.lines().filter(|line| line.contains(signature));
        if signed().next().is_none() {
            continue;
        }
        signers.push(compiler);
        // One is enough, as the C library's start files may be an older gcc's.
        if let Some(version) = wanted_version(compiler) {
            assert!(
                signed().any(|line| line.split_whitespace().any(|word| word == version)),
                "{} was not built by {compiler} {version}: {comments}",
                program.display()
            );
        }
    }
    signers
}
