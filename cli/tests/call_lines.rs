//! The trace says from which line each call was made.

use std::fs;
use std::process::Command;

use fntrace_format::Trace;

const PROGRAM: &str = r#"#include <stdio.h>
__attribute__((noipa)) int leaf(int n) { return n; }
static inline __attribute__((always_inline)) int inlined(int n) {
    return leaf(n) + 1;
}
int main(int count, char **words) {
    int first = leaf(count);
    int second = inlined(count);
    puts(words[0]);
    return second - first - 1;
}
"#;

#[test]
fn each_site_has_the_line_of_its_call() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("prog.c"), PROGRAM).unwrap();
    let script = r#"gcc -O2 -g prog.c -o prog && timeout -s KILL 60 "$0" record -P leaf ./prog"#;
    let output = (Command::new("sh").current_dir(&folder))
        .args(["-c", script, env!("CARGO_BIN_EXE_fntrace")])
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");

    let trace = Trace::open(folder.path().join("fntrace.data")).unwrap();
    let metadata = trace.metadata();
    let calls: Vec<_> = (metadata.sites.values())
        .filter_map(|site| {
            let source = site.source.as_ref();
            let source = source.filter(|source| source.file.ends_with("/prog.c"))?;
            Some((&*metadata.functions[&site.function].name, source.line))
        })
        .collect();
    assert_eq!(calls, [("leaf", 7), ("leaf", 4), ("puts", 9)]);
}
