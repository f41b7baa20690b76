//! Patch plans of large modules are kept between recordings, and never used where they don't hold.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;

use fntrace_tests::Scratch;

/// Builds a program with enough code to be kept, in which `step` is called three times.
fn build(scratch: &Scratch, step: &str) {
    let source = format!(
        "__attribute__((noipa)) int {step}(int n) {{ return n + 1; }}\n\
         void ballast(void) {{ __asm__(\".rept 100000; inc %eax; dec %ecx; .endr\"); }}\n\
         int main(void) {{ return {step}({step}({step}(-3))); }}"
    );
    scratch.write("large.c", source);
    scratch.run_script("gcc -O1 large.c -o large");
}

/// Those of the program. The loader has some too.
fn entries(scratch: &Scratch) -> Vec<PathBuf> {
    let listed = fs::read_dir(scratch.path(".cache/fntrace")).into_iter();
    let is_its =
        |path: &PathBuf| String::from_utf8_lossy(&fs::read(path).unwrap()).contains("/large");
    (listed
        .flatten()
        .map(|entry| entry.unwrap().path())
        .filter(is_its))
    .collect()
}

/// Records, and gives the inode of the one entry. That changes whenever the entry is written.
fn record(scratch: &Scratch, step: &str) -> u64 {
    let said = scratch.run("record -P . -U typo ./large");
    let said = said.expect_message(&["typo"]);
    assert_eq!(said.stderr.matches("fntrace:").count(), 1, "{said}");
    said.expect_status(0);
    assert_eq!(scratch.counts("").of(step), 3);
    let [entry] = &entries(scratch)[..] else {
        panic!("{:?}", entries(scratch));
    };
    entry.metadata().unwrap().ino()
}

#[test]
fn a_plan_is_used_again_until_the_program_changes() {
    let scratch = Scratch::empty();
    build(&scratch, "first");
    let written = record(&scratch, "first");
    assert_eq!(record(&scratch, "first"), written);
    // This keeps the size and the build id.
    scratch.run_script("sed -i s/first/other/ large");
    assert_ne!(record(&scratch, "other"), written);
}

#[test]
fn other_options_get_another_plan() {
    let scratch = Scratch::empty();
    build(&scratch, "step");
    for (options, calls) in [("", 3), ("-U step", 0), ("-Z 9", 0), ("--force", 0)].repeat(2) {
        scratch.record(&format!("{options} ./large"));
        assert_eq!(scratch.counts("").of("step"), calls, "{options}");
    }
    assert_eq!(entries(&scratch).len(), 4);
}

#[test]
fn a_damaged_entry_or_one_that_others_can_write_is_replaced() {
    let scratch = Scratch::empty();
    build(&scratch, "step");
    let mut written = record(&scratch, "step");
    let entry = &entries(&scratch)[0];
    let whole = fs::read(entry).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() - 200] ^= 1;
    let cases = [
        (&[][..], 0o600),
        (&whole[..99], 0o600),
        (&flipped, 0o600),
        (&whole, 0o622),
    ];
    for (bytes, mode) in cases {
        fs::write(entry, bytes).unwrap();
        fs::set_permissions(entry, fs::Permissions::from_mode(mode)).unwrap();
        let before = std::mem::replace(&mut written, record(&scratch, "step"));
        assert_ne!(written, before);
    }
}

#[test]
fn a_match_in_one_library_is_not_kept_with_another() {
    let scratch = Scratch::with_file("empty.c", "int main(void) { return 0; }");
    let build = "gcc empty.c -o without && gcc empty.c -o with -Wl,--no-as-needed -lc -lm";
    scratch.run_script(build);
    for (program, is_missed) in [("with", false), ("without", true)] {
        let said = scratch.run(&format!("record -P cbrtl@lib ./{program}"));
        assert_eq!(said.stderr.contains("matched no"), is_missed, "{said}");
    }
}

#[test]
fn recording_needs_no_cache() {
    let scratch = Scratch::empty();
    build(&scratch, "step");
    scratch.record("--no-cache ./large");
    assert!(!scratch.path(".cache").exists());
    scratch.write(".cache", "a file in the folder's place");
    let said = scratch.run("record ./large").expect_status(0);
    assert_eq!(
        (said.stderr.as_str(), scratch.counts("").of("step")),
        ("", 3)
    );
}
