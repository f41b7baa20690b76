//! Which code is the user's, and what is said of filters that match none of a trace.

use fntrace_tests::{Sample, Scratch};

#[test]
fn a_project_may_lie_in_a_folder_that_is_named_like_a_dependencys() {
    let scratch = Scratch::empty();
    scratch
        .shell("mkdir -p src/vendor/app/third_party")
        .stdout();
    let main = "void theirs(void); void mine(void) { theirs(); } int main(void) { mine(); }";
    scratch.write("src/vendor/app/app.c", main);
    scratch.write("src/vendor/app/third_party/z.c", "void theirs(void) {}");
    let build = "cd src/vendor/app && gcc -g app.c third_party/z.c -o app && cp app ../../..";
    scratch.shell(build).stdout();
    for program in ["src/vendor/app/app", "./app"] {
        for (recording, view) in [("--own-code", ""), ("", "--own-code")] {
            scratch
                .fntrace(&format!("record {recording} {program}"))
                .stdout();
            let tree = scratch.replay(view);
            assert_eq!(
                tree.outline(),
                [(0, "main"), (1, "mine")],
                "{program} {view}"
            );
        }
    }
    assert_eq!(
        scratch.replay("-L ../third_party/z.c").outline(),
        [(0, "theirs")]
    );
}

#[test]
fn a_function_that_another_filter_hides_is_not_said_to_be_missing() {
    let scratch = Sample::named("workloads/layers.c").build();
    let output = scratch.fntrace("record -N main -F parse ./layers").finish();
    output.expect_message(&["'parse'", "has such a function", "-N"]);
}
