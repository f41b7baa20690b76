//! What the filters can never show, and triggers nothing, is not patched.

use fntrace_tests::{Sample, Scratch};

/// Prints which of its functions begin with other bytes than in its file, and whether `getpid` is called directly.
const PROGRAM: &str = r#"#include <stdio.h>
#include <string.h>
extern char __executable_start[];
int leaf(int), library(int);
int branch(int n) { return leaf(n) + library(n); }
int leaf(int n) { return n + 1; }
int main(void) {
    static char file[1 << 20];
    FILE *self = fopen("/proc/self/exe", "r");
    fread(file, 1, sizeof file, self);
    char *functions[] = {(char *)branch, (char *)leaf, (char *)library};
    for (int i = 0; i < 3; i++)
        putchar(memcmp(functions[i], file + (functions[i] - __executable_start), 5) ? 'P' : '-');
    return branch(0) - 1;
}
"#;

fn build(padding: usize) -> Scratch {
    let scratch = Scratch::with_file("main.c", PROGRAM);
    let filler =
        (0..padding).map(|index| format!("int filler{index}(int n) {{ return n * {index}; }}\n"));
    scratch.write(
        "library.c",
        format!(
            "int library(int n) {{ return n; }}\n{}",
            String::from_iter(filler)
        ),
    );
    let build = "mkdir -p src/vendor && mv library.c src/vendor && gcc -g main.c src/vendor/library.c -o prog";
    scratch.run_script(build);
    scratch
}

#[test]
fn only_what_can_matter_is_patched() {
    // The plans of the larger program are cached, and each line finds those of the line before.
    let mut plans = Vec::new();
    for padding in [0, 3000] {
        let scratch = build(padding);
        for (filter, patched) in [
            ("", "PPP"),
            ("--own-code", "PP-"),
            ("--own-code", "PP-"),
            ("-H branch", "-PP"),
            ("-H leaf", "P-P"),
            ("-L library.c", "--P"),
            ("-L library.c@hide", "PP-"),
            ("-N leaf", "P-P"),
            ("-N branch", "PPP"),
            ("-H branch@depth=1", "PPP"),
            ("-H branch@if:arg1>0", "PPP"),
            ("--own-code -T library@trace_off", "PPP"),
            ("-H branch -T leaf@backtrace", "PPP"),
            ("", "PPP"),
        ] {
            let record = scratch.fntrace("record").words(filter).arg("./prog");
            let record = record.env("XDG_CACHE_HOME", scratch.path("cache")).finish();
            assert_eq!(
                (&*record.stdout, &*record.stderr),
                (patched, ""),
                "{filter}"
            );
        }
        plans.push(scratch.path("cache/fntrace").read_dir().unwrap().count());
    }
    assert!(plans[0] < plans[1], "{plans:?}");
}

#[test]
fn own_code_patches_as_much_of_a_rust_program_as_a_pattern_for_it() {
    let sample = Sample::named("workloads/conditions.rs");
    let by_pattern = sample.recorded("-P ^conditions:: -P main --no-libcall");
    let own = sample.recorded("--own-code");
    assert_eq!(
        (own.patched(), own.counts("")),
        ((6, 6), by_pattern.counts(""))
    );
}

#[test]
fn an_empty_trace_is_explained() {
    let record = build(0).run("record --no-libcall -P leaf -H leaf ./prog");
    record.expect_message(&["no function that the options select was called"]);
}
