//! A pattern finds a function by the name in the source, whatever symbol its calls reach.

use fntrace_tests::{Sample, Scratch, require};

/// Gives the names and calls in the trace, and what `record` said.
#[track_caller]
fn record(scratch: &Scratch, words: &str) -> (Vec<(String, u64)>, String) {
    let output = scratch.fntrace("record").words(words).finish();
    let said = output.expect_status(0).stderr;
    (scratch.counts("").0.into_iter().collect(), said)
}

fn only(name: &str, calls: u64) -> (Vec<(String, u64)>, String) {
    (vec![(name.into(), calls)], String::new())
}

fn check_own_ifuncs(compiler: &str) {
    let scratch = Sample::named("names/indirect.c").built_by(compiler).build();
    let record = |options| record(&scratch, &format!("--no-libcall {options} ./indirect"));
    assert_eq!(record("-P add"), only("add", 7));
    assert_eq!(record("-F add"), only("add", 7));
    assert_eq!(record("-P add_quickly"), only("add_quickly", 7));
    for options in ["-P scale -A scale@arg1", "-F scale"] {
        let (calls, said) = record(options);
        let is_version = |name: &str| name.starts_with("scale.") && !name.contains("resolver");
        assert!(
            matches!(&calls[..], [(name, 7)] if is_version(name)),
            "{calls:?}"
        );
        assert_eq!(said, "");
    }
    let said = record("-P negate").1;
    assert!(
        said.contains("calls of negate in indirect may be missing"),
        "{said}"
    );
    assert!(!said.contains("matched no function"), "{said}");
}

#[test]
fn own_ifuncs_by_gcc() {
    check_own_ifuncs("gcc");
    check_own_ifuncs("gcc -fno-pie -no-pie");
}

#[test]
fn own_ifuncs_unoptimised_by_gcc() {
    let sample = Sample::named("names/indirect.c").with("build:gcc {src} -o {out}");
    let calls = record(&sample.build(), "--no-libcall -P add ./indirect");
    assert_eq!(calls, only("add", 7));
}

#[test]
fn own_ifuncs_by_clang() {
    require!(Program("clang"));
    check_own_ifuncs("clang");
}

/// The C library calls these functions a few times itself.
fn check_ifuncs_of_libc(scratch: &Scratch, module: &str) {
    let record = |pattern| {
        record(
            scratch,
            &format!("--no-libcall -P {pattern}{module} ./indirect"),
        )
    };
    let (calls, _) = record("memcmp");
    assert!(
        matches!(&calls[..], [(name, 1000..1100)] if name == "memcmp"),
        "{calls:?}"
    );
    assert_eq!(scratch.counts("-F memcmp").of("memcmp"), calls[0].1);
    let (calls, said) = record("memmove");
    assert!(
        matches!(&calls[..], [(name, 2000..2100)] if name == "memmove"),
        "{calls:?}"
    );
    assert!(said.contains("memmove and memcpy in"), "{said}");
}

#[test]
fn ifuncs_of_libc_by_gcc() {
    let scratch = Sample::named("names/indirect.c").build();
    check_ifuncs_of_libc(&scratch, "@libc");
    let said = record(&scratch, "-P gettimeofday@libc ./indirect").1;
    assert!(said.contains("-F gettimeofday@plt"), "{said}");
    record(&scratch, "-P main -P memcpy@libc ./indirect");
    assert_eq!(scratch.counts("-F memmove@plt").of("memmove"), 2000);
    let (calls, _) = record(&scratch, "-P main -P memcmp@libc -F memcmp ./indirect");
    assert!(matches!(&calls[..], [(_, 1000..1100)]), "{calls:?}");
}

#[test]
fn ifuncs_of_a_libc_without_a_debug_file_by_gcc() {
    let sample = Sample::named("names/indirect.c").built_by("gcc -Wl,-rpath,{dir}");
    let scratch = sample.build();
    // With another build id and no link, no debug file is its own.
    scratch.run_script(
        r#"cp -L "$(gcc -print-file-name=libc.so.6)" .
            at=$(objdump -h libc.so.6 | awk '$2 == ".note.gnu.build-id" { print $6 }')
            printf other | dd of=libc.so.6 bs=1 seek=$((0x$at + 16)) conv=notrunc"#,
    );
    check_ifuncs_of_libc(&scratch, "@libc");
}

#[test]
fn ifuncs_of_a_static_libc_by_gcc() {
    let sample = Sample::named("names/indirect.c").built_by("gcc -static");
    check_ifuncs_of_libc(&sample.build(), "");
}

#[test]
fn an_alias_is_shown_as_it_was_asked_for_by_gcc() {
    let scratch = Sample::named("self_aware/retaddr.c").build();
    for alias in ["real_name", "other_name", "weak_name"] {
        for option in ["-P", "-F"] {
            record(&scratch, &format!("{option} {alias} ./retaddr"));
            let counts = scratch.counts(&format!("-F {alias} -D 1"));
            assert_eq!(counts.0, [(alias.into(), 300)].into(), "{option}");
        }
    }
    record(&scratch, "-P real_name -N ^other ./retaddr");
    assert_eq!(scratch.counts("").of("real_name"), 300);
}

#[test]
fn redirected_library_calls_by_gcc() {
    let scratch = Sample::named("names/redirected.c").recorded("-a --no-sched");
    for (written, shown) in [
        ("snprintf", r#", 16, "%d", ...) = 2"#),
        ("strtol", r#"strtol("42", 0, 10) = 42"#),
        ("sscanf", r#"_sscanf("42", "%d", ...) = 1"#),
        ("open", r#"open64("/dev/zero", O_RDONLY"#),
        ("pread", "16, 0, 16) = 16"),
    ] {
        let replay = scratch.fntrace("replay -F").arg(written).stdout();
        assert!(replay.contains(shown), "{written}: {replay}");
    }

    let options = "--no-sched -F snprintf@if:arg2==16 -A snprintf@arg3/s,arg4/i32 ./redirected";
    assert_eq!(record(&scratch, options), only("__snprintf_chk", 1));
    let replay = scratch.view("replay");
    assert!(
        replay.contains(r#""%d", "#) && replay.contains("42)"),
        "{replay}"
    );

    let calls = record(&scratch, "--no-libcall -P strtol@libc ./redirected").0;
    assert!(
        matches!(&calls[..], [(name, 1)] if name.ends_with("strtol")),
        "{calls:?}"
    );
}
