//! `--libs`, globs for modules, the hints about libraries, and the start-up functions that are not traced.

use fntrace_tests::{Sample, Scratch, samples};

const LAYERED: &str = "libcalls/layered.c";

samples! {
    all_and_each_call_once: "libcalls/layered.c".with("flags: --libs")
        .with("calls: own=50 entry=50 exported=100 hidden=100 printf=1 getppid=0 _IO_file_xsputn=0")
        .with("inside: entry=own exported=entry hidden=exported printf=main");
    by_got: "libcalls/layered.c".built_by("gcc -fno-plt").with("flags: --libs").with("calls: entry=50 hidden=100 printf=1");
    with_musl: "libcalls/layered.c".built_by("musl-gcc").with("flags: --libs").with("calls: entry=50 hidden=100 vfprintf=0");
    with_their_library_calls: "libcalls/layered.c".with("flags: --libs -l").with("calls: own=50 exported=100 hidden=100 getppid=100");
    a_pattern_applies_to_all: "libcalls/layered.c".with("flags: --libs -P ^(own|hidden)$")
        .with("calls: main=0 own=50 exported=0 hidden=100").with("inside:");
    so_does_an_exclusion: "libcalls/layered.c".with("flags: --libs -U own -U exported")
        .with("calls: main=1 own=0 entry=50 exported=0 hidden=100").with("inside:");
    a_pattern_narrows_its_own_module: "libcalls/layered.c".with("flags: --libs -P hidden@liblayer")
        .with("calls: main=1 own=50 exported=0 hidden=100");
    a_pattern_adds_to_them: "libcalls/layered.c".with("flags: --libs -P getppid@libc.so")
        .with("calls: own=50 hidden=100 getppid=100");
    one_is_left_out: "libcalls/layered.c".with("flags: --libs -U .@liblayer").with("calls: own=50 entry=50 hidden=0");
    every_module: "libcalls/layered.c".with("flags: -P .@*").with("calls: own=50 entry=50 hidden=100 getppid=100");
    by_glob: "libcalls/layered.c".with("flags: -P .@*lay?r -U exported@lib[k-m]*")
        .with("calls: own=50 entry=50 exported=0 hidden=100 getppid=0");
    loaded_late: "modules/dlopen.c".with("flags: --libs");
    in_namespaces: "modules/namespaces.c".with("flags: --libs");
    exceptions: "unwinding/cxx_exception.cpp".with("flags: --libs");
    exceptions_in_every_module: "unwinding/cxx_exception.cpp".with("flags: -P .@*");
}

#[test]
fn the_libraries_of_a_program_that_is_executed_later_are_traced() {
    let scratch = Sample::named(LAYERED).build();
    let record = scratch.fntrace("record --libs sh -c").arg("./layered; :");
    record.finish().expect_status(0);
    assert_eq!(scratch.counts("").of("hidden"), 100);
}

#[test]
fn an_instrumented_module_keeps_its_own_choice() {
    let scratch = Scratch::with_file("lib.c", "void inner(void) {} void outer(void) { inner(); }");
    let main =
        "void outer(void); __attribute__((no_instrument_function)) void quiet(void) { outer(); }
        int main(void) { quiet(); }";
    scratch.write("app.c", main);
    scratch.run_script("gcc -shared -fPIC lib.c -o libx.so && gcc -pg app.c ./libx.so -o app");
    let traced = |options: &str| {
        scratch.record(&format!("{options} ./app"));
        let counts = scratch.counts("");
        ["main", "quiet", "outer", "inner"].map(|name| counts.of(name))
    };
    assert_eq!(traced(""), [1, 0, 1, 0]);
    assert_eq!(traced("--libs"), [1, 0, 1, 1]);
    assert_eq!(traced("--libs -P ."), [1, 1, 1, 1]);
}

#[test]
fn values_and_filters_take_a_glob_for_the_module() {
    let scratch = Sample::named(LAYERED).build();
    scratch.record("--libs -A ^(own|hidden)$@*.so,arg1 ./layered");
    let replay = scratch.view("replay");
    assert!(
        replay.contains("hidden(49)") && replay.contains("own()"),
        "{replay}"
    );
    let counts = scratch.counts("-H .@l?b*");
    assert_eq!([counts.of("own"), counts.of("hidden")], [50, 0]);
    for option in ["-P", "-A", "-F"] {
        let record = scratch.run(&format!("record {option} f@lib[z-a] ./layered"));
        record.expect_refusal(&["lib[z-a]"]);
    }
}

#[test]
fn start_up_functions_are_traced_only_by_their_names() {
    let scratch = Sample::named(LAYERED).build();
    let start_up = |options: &str| {
        let record = scratch.run(&format!(
            "record --no-sched --no-libcall {options} ./layered"
        ));
        assert_eq!(record.expect_status(0).stderr, "");
        let replay = scratch.view("replay -D 1");
        let counts = fntrace_tests::Tree::parse(&replay).counts().0;
        Vec::from_iter(counts.into_iter().filter(|(name, _)| name != "main"))
    };
    for options in ["", "-P .", "--libs", "-U ^_", "-P ^(main|.*dummy)$"] {
        assert_eq!(start_up(options), [], "{options}");
    }
    let once = [("frame_dummy".to_owned(), 1)];
    for options in [
        "-P frame_dummy",
        "-P ^(main|frame_dummy)$",
        "-F frame_dummy",
    ] {
        assert_eq!(start_up(options), once, "{options}");
    }
}

#[test]
fn a_pattern_that_misses_is_told_the_library_that_has_the_function() {
    let scratch = Sample::named(LAYERED).build();
    for (option, advice) in [
        ("-P hidden", "-P hidden@liblayer.so"),
        ("-P hidden@libc.so", "-P hidden@liblayer.so"),
        ("-A hidden", "-P . -P hidden@liblayer.so"),
        ("-R hidden", "-P . -P hidden@liblayer.so"),
        ("-F hidden", "-P . -P hidden@liblayer.so"),
    ] {
        let record = scratch.run(&format!("record {option} ./layered"));
        record.expect_message(&["liblayer.so has such a function", advice]);
        let record = scratch.run(&format!("record {advice} ./layered"));
        assert_eq!(record.expect_status(0).stderr, "");
        assert_eq!(scratch.counts("").of("hidden"), 100);
    }
    let record = scratch.run("record -P ^hid ./layered");
    record.expect_message(&["-P '^hid@liblayer.so'"]);
}

/// Each way to spend time takes 200 ms of the thread's own clock, however busy the machine is.
const BUSY_LIBRARY: &str = "#include <time.h>\n#include <unistd.h>
    static inline __attribute__((always_inline)) void spin(void) {
        struct timespec now = {0};
        while (now.tv_sec == 0 && now.tv_nsec < 200000000) {
            for (volatile int i = 0; i < 100000; i++) {}
            clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
        }
    }
    #ifdef LIB
    void work(void) { spin(); }
    void doze(void) { usleep(200000); }
    void call(void (*back)(void)) { back(); }
    #else
    #include <string.h>
    void work(void), doze(void), call(void (*)(void));
    void mine(void) { spin(); }
    char bytes[1 << 22];
    int main(int count, char **words) {
        switch (words[1][0]) {
            case 'w': work(); break;
            case 'd': doze(); break;
            case 'c': call(mine); break;
            case 'l': for (int i = 0; i < 1000; i++) memset(bytes, i, sizeof bytes);
        }
    }
    #endif";

#[test]
fn the_library_that_has_most_of_the_running_time_is_named() {
    let scratch = Scratch::with_file("busy.c", BUSY_LIBRARY);
    scratch.run_script(
        "gcc -DLIB -shared -fPIC busy.c -o libbusy.so && gcc busy.c ./libbusy.so -o busy",
    );
    let said = |line: &str| scratch.run(line).expect_status(0);
    for command in ["record", "record -P .", "live", "report --record"] {
        let output = said(&format!("{command} ./busy work"));
        let output = output.expect_message(&["libbusy.so", "--libs"]);
        assert_eq!(output.stderr.lines().count(), 1, "{output}");
    }
    for options in [
        "--libs ./busy work",
        "./busy doze",
        "--no-sched ./busy doze",
        "./busy callback",
        "-U mine ./busy callback",
        "-H mine ./busy callback",
        "-D 2 ./busy callback",
        "./busy libc",
    ] {
        assert_eq!(said(&format!("record {options}")).stderr, "", "{options}");
    }
}
