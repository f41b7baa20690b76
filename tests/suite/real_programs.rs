//! The machine's own programs give their untraced results with every function patched.

use fntrace_tests::{Sample, Scratch, require};

/// Runs a script twice, with `$RECORD` empty and then as a `record` command.
fn check(scratch: &Scratch, options: &str, script: &str) {
    let run = |record: &str| scratch.shell(&script.replace("$RECORD", record)).finish();
    let untraced = run("").expect_status(0);
    assert!(!untraced.stdout.is_empty(), "{untraced}");
    run(&format!("$FNTRACE record {options}")).expect_same_as(&untraced);
    let ((patched, selected), counts) = (scratch.patched(), scratch.counts(""));
    assert!(
        patched * 100 >= selected * 98,
        "{patched} of {selected} functions are patched"
    );
    assert!(counts.0.len() > 50, "{counts:?}");
}

fn check_git(options: &str) {
    require!(Program("git"));
    let scratch = Scratch::empty();
    let setup = "export GIT_CONFIG_GLOBAL=/dev/null; git init -q work && cd work
        git config user.name Tester && git config user.email tester@example.com
        for n in $(seq 20); do seq $n 3 400 >file$((n % 6)); git add . && git commit -qm \"Change $n\"; done
        git gc -q && echo more >>file1 && rm file2 && touch new";
    scratch.run_script(setup);
    check(
        &scratch,
        options,
        "$RECORD git -C work log --stat --patch --graph",
    );
    check(&scratch, options, "$RECORD git -C work status");
}

#[test]
fn git() {
    check_git("-P .");
}

#[test]
fn git_with_all_of_libc() {
    check_git("-P . -P .@libc.so");
}

#[test]
fn python() {
    require!(File("/usr/bin/python3"));
    let script = "
import json, subprocess, threading
results = {}
def work(n):
    try:
        results[n] = 100 // (n - 2)
    except ZeroDivisionError as error:
        results[n] = subprocess.run(['echo', str(error)], capture_output=True, text=True).stdout
threads = [threading.Thread(target=work, args=(n,)) for n in range(4)]
for thread in threads: thread.start()
for thread in threads: thread.join()
print(json.dumps(results, sort_keys=True))";
    let scratch = Scratch::with_file("script", script);
    check(
        &scratch,
        "-P . -P .@libpython",
        "$RECORD /usr/bin/python3 -I script",
    );
}

#[test]
fn bash() {
    let scratch = Sample::named("workloads/chores.sh").copied();
    check(&scratch, "-P .", "$RECORD bash chores.sh");
}

#[test]
fn bash_with_all_of_libc() {
    let scratch = Sample::named("workloads/chores.sh").copied();
    check(&scratch, "-P . -P .@libc.so", "$RECORD bash chores.sh");
}

#[test]
fn sqlite() {
    require!(Program("sqlite3"));
    let scratch = Sample::named("workloads/ledger.sql").copied();
    check(
        &scratch,
        "-P . -P .@libsqlite3",
        "rm -f db; $RECORD sqlite3 db <ledger.sql",
    );
}

#[test]
fn sqlite_with_its_libraries() {
    require!(Program("sqlite3"));
    let scratch = Sample::named("workloads/ledger.sql").copied();
    check(
        &scratch,
        "--libs",
        "rm -f db; $RECORD sqlite3 db <ledger.sql",
    );
    assert!(scratch.counts("").of("sqlite3VdbeExec") > 0);
}

#[test]
fn gcc() {
    let script =
        "rm -f program; $RECORD gcc -O1 calculator.c -o program && cksum program && ./program";
    let scratch = Sample::named("workloads/calculator.c").copied();
    check(&scratch, "-P . -D 12", script);
}
