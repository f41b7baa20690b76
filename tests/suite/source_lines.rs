//! Source lines get into the trace unasked, and are found later when they did not.

use fntrace_tests::{Output, Sample, Scratch};

const MAIN: &str = "int helper(int);
static int local(int n)
{
    return helper(n);
}
int main(void) { return local(0); }
";
const LIBRARY: &str = "\n\nint helper(int n) { return n; }\n";
const DEFINED: [&str; 3] = ["main.c:6", "main.c:2", "lib/helper.c:3"];
const RECORD: &str = "record --no-libcall -P main -P local -P helper@libhelper";

fn build(options: &str) -> Scratch {
    let scratch = Scratch::empty();
    scratch.write("main.c", MAIN);
    scratch.write("helper.c", LIBRARY);
    let build = format!(
        "mkdir lib && mv helper.c lib && gcc {options} -shared -fPIC lib/helper.c -o libhelper.so \
         && gcc {options} main.c -L. -lhelper -Wl,-rpath,$PWD -o prog"
    );
    scratch.run_script(&build);
    scratch
}

fn record(scratch: &Scratch, options: &str) -> Output {
    let record = scratch.fntrace(RECORD).words(options).arg("./prog");
    record.finish().expect_status(0)
}

fn replay(scratch: &Scratch, options: &str) -> Output {
    let replay = scratch.fntrace("replay --srcline").words(options);
    replay.finish().expect_status(0)
}

fn lines(output: &Output) -> Vec<&str> {
    let words = output.stdout.split_whitespace();
    words.filter(|word| word.contains(".c:")).collect()
}

#[test]
fn a_plain_recording_keeps_its_lines_when_the_files_are_gone() {
    for options in ["-g", "-gdwarf-4 -gz", "-g -gsplit-dwarf"] {
        let scratch = build(options);
        assert_eq!(record(&scratch, "").stderr, "");
        scratch.run_script("rm -f prog *.so *.dwo");
        let shown = replay(&scratch, "");
        assert_eq!(
            (lines(&shown), &*shown.stderr),
            (DEFINED.into(), ""),
            "{options}"
        );
    }
}

#[test]
fn live_shows_lines() {
    let scratch = build("-g");
    let live = scratch.fntrace(&RECORD.replace("record", "live --srcline"));
    assert_eq!(
        lines(&live.arg("./prog").finish().expect_status(0)),
        DEFINED
    );
}

#[test]
fn lines_that_the_trace_lacks_come_from_the_same_build_only() {
    let scratch = build("-g");
    record(&scratch, "--no-srcline");
    assert_eq!(lines(&replay(&scratch, "")), DEFINED);

    let rebuild = "mkdir old && mv prog old && sed -i '1s/^/\\n/' main.c && gcc -g main.c -L. -lhelper -o prog";
    scratch.run_script(rebuild);
    let shown = replay(&scratch, "").expect_message(&["no source lines for", "prog"]);
    assert_eq!(lines(&shown), ["lib/helper.c:3"]);
    assert_eq!(lines(&replay(&scratch, "--with-syms old")), DEFINED);
}

#[test]
fn missing_debug_info_costs_one_message_to_those_who_ask() {
    let scratch = build("");
    assert_eq!(record(&scratch, "").stderr, "");
    assert_eq!(scratch.fntrace("replay").finish().stderr, "");
    let live = scratch.fntrace(&RECORD.replace("record", "live --srcline"));
    for output in [
        replay(&scratch, ""),
        record(&scratch, "--srcline"),
        live.arg("./prog").finish(),
    ] {
        let output =
            output.expect_message(&["no debug info", "1 other module", "-g", "debug = true"]);
        assert_eq!(output.stderr.matches("fntrace: ").count(), 1, "{output}");
    }
}

#[test]
fn the_standard_librarys_lines_do_not_hide_that_a_rust_program_has_none() {
    let scratch = Sample::named("fibonacci.rs")
        .with("build:rustc {src} -o {out}")
        .recorded("");
    replay(&scratch, "").expect_message(&["no source lines", "debug = true"]);
}

#[test]
fn damaged_debug_info_costs_only_lines() {
    let scratch = build("-g");
    scratch.write("noise", [0xfe; 300]);
    scratch.run_script("objcopy --update-section .debug_info=noise prog");
    assert_eq!(record(&scratch, "").stderr, "");
    let shown = replay(&scratch, "").expect_message(&["prog", "damaged"]);
    assert_eq!(lines(&shown), ["lib/helper.c:3"]);
    assert_eq!(scratch.counts("").total(), 3);
}

#[test]
fn a_file_that_is_overwritten_during_the_recording_is_not_read() {
    let scratch = build("-g");
    let record = scratch
        .fntrace(RECORD)
        .words("sh -c")
        .arg("./prog; : >libhelper.so");
    record.stdout();
    assert_eq!(lines(&replay(&scratch, "")), DEFINED[..2]);
}

#[test]
fn stacks_for_programs_keep_names_and_lines_apart() {
    let program = "#include <stdlib.h>\nint main(void) {\n    return !malloc(77);\n}\n";
    let scratch = Scratch::with_file("p.c", program);
    scratch.run_script("gcc -g p.c -o p && $FNTRACE record --allocs ./p");
    let [plain, lined] =
        ["--leaks", "--leaks --srcline"].map(|options| scratch.rows(options).remove(0));
    assert_eq!(plain["stack"], lined["stack"]);
    assert_eq!(plain.get("sources"), None);
    let sources = lined["sources"].as_array().unwrap();
    assert_eq!(sources.len(), lined["stack"].as_array().unwrap().len());
    assert!(sources[0].as_str().unwrap().ends_with("p.c:3"), "{lined}");
    let csv = scratch.view("report --leaks --srcline --format csv");
    let (head, row) = csv.split_once('\n').unwrap();
    assert!(head.ends_with(",stack,label,sources"), "{csv}");
    assert!(row.contains("p.c:3") && !row.contains('['), "{csv}");
}
