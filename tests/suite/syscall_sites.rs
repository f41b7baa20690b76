//! The hooks beside system call instructions, against objdump's view of the same files.

use std::collections::BTreeSet;
use std::fs;

use fntrace_tests::{Sample, Scratch, require};

const LISTER: &str = "syscalls/hooked_sites.c";
/// Some of the calls that can wait: read, write, readv, writev, nanosleep, connect, accept, sendto,
/// recvfrom, sendmsg, recvmsg, rt_sigtimedwait, clock_nanosleep, epoll_wait and getrandom.
const WAITS: [u32; 15] = [0, 1, 19, 20, 35, 42, 43, 44, 45, 46, 47, 128, 230, 232, 318];
/// clone, execve, ptrace, prctl, arch_prctl, seccomp and execveat.
const ANNOUNCED: [u32; 7] = [56, 59, 101, 157, 158, 317, 322];
const MUNMAP: u32 = 11;
const RT_SIGRETURN: u32 = 15;
const GETPID: u32 = 39;

/// What the instructions just before a `syscall` leave in rax.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Number {
    Constant(u32),
    /// The function's first or second argument, as in `syscall()`.
    Argument,
    Unclear,
}

/// One module of a traced process.
struct Hooked {
    sites: Vec<(u64, Number)>,
    before: BTreeSet<u64>,
    after: BTreeSet<u64>,
}

impl Hooked {
    /// `listing` is the lister's output, and `name` is a part of the module's file name.
    #[track_caller]
    fn new(scratch: &Scratch, listing: &str, name: &str) -> Self {
        let lines = listing
            .lines()
            .map(|line| Vec::from_iter(line.splitn(3, ' ')));
        let is_its = |line: &Vec<&str>| line[2].rsplit('/').next().unwrap().contains(name);
        let lines: Vec<_> = lines.filter(is_its).collect();
        assert!(!lines.is_empty(), "{name} has no hooks:\n{listing}");
        let side = |side: &str| {
            let lines = lines.iter().filter(|line| line[0] == side);
            (lines.map(|line| u64::from_str_radix(line[1], 16).unwrap())).collect()
        };
        let objdump = scratch.command("objdump").words("-d --no-show-raw-insn");
        Self {
            sites: sites(&objdump.arg(lines[0][2]).stdout()),
            before: side("before"),
            after: side("after"),
        }
    }

    fn with(&self, number: Number) -> impl Iterator<Item = u64> {
        (self.sites.iter()).filter_map(move |site| (site.1 == number).then_some(site.0))
    }

    /// Whether each site of this number has the hook before it. There must be one.
    #[track_caller]
    fn has_all(&self, number: Number) -> bool {
        assert_ne!(self.with(number).count(), 0, "no site has {number:?}");
        self.with(number).all(|site| self.before.contains(&site))
    }

    #[track_caller]
    fn check(self) -> Self {
        let numbers = WAITS.into_iter().chain(ANNOUNCED).map(Number::Constant);
        let wanted = (numbers.chain([Number::Argument])).flat_map(|number| self.with(number));
        let wanted: BTreeSet<_> = wanted.collect();
        assert!(!wanted.is_empty());
        let missed = Vec::from_iter(wanted.difference(&self.before));
        assert!(missed.is_empty(), "no hook before {missed:x?}");
        let all = BTreeSet::from_iter(self.sites.iter().map(|site| site.0));
        assert!(self.before.is_subset(&all) && self.after.is_subset(&self.before));
        for number in [RT_SIGRETURN, GETPID].map(Number::Constant) {
            assert!(
                self.with(number).all(|site| !self.before.contains(&site)),
                "{number:?}"
            );
        }
        self
    }
}

fn sites(disassembly: &str) -> Vec<(u64, Number)> {
    let mut sites = Vec::new();
    let mut number = Number::Unclear;
    for (address, instruction) in disassembly
        .lines()
        .filter_map(|line| line.split_once(":\t"))
    {
        let mut words = instruction.split_whitespace();
        let (mnemonic, operands) = (words.next().unwrap_or(""), words.next().unwrap_or(""));
        let (from, to) = operands.rsplit_once(',').unwrap_or(("", operands));
        let constant = || u32::from_str_radix(from.strip_prefix("$0x")?, 16).ok();
        if mnemonic == "syscall" {
            sites.push((u64::from_str_radix(address.trim(), 16).unwrap(), number));
        }
        number = match (mnemonic, from, to) {
            ("syscall" | "call" | "ret" | "jmp", ..) => Number::Unclear,
            ("xor", "%eax", "%eax") => Number::Constant(0),
            ("mov", "%rdi" | "%rsi", "%rax") => Number::Argument,
            ("mov", _, "%al") if number != Number::Constant(0) => Number::Unclear,
            ("mov", _, "%al" | "%eax" | "%rax") => {
                constant().map_or(Number::Unclear, Number::Constant)
            }
            (.., "%al" | "%ax" | "%eax" | "%rax") if !from.is_empty() => Number::Unclear,
            _ => number,
        };
    }
    sites
}

/// Builds the lister, and gives what it prints under `record` with these options.
fn list(compiler: &str, options: &str) -> (Scratch, String) {
    let scratch = Sample::named(LISTER).built_by(compiler).build();
    let listing = list_in(&scratch, options);
    (scratch, listing)
}

fn list_in(scratch: &Scratch, options: &str) -> String {
    let record = scratch.fntrace(&format!("record {options} ./hooked_sites"));
    (record.env("ASAN_OPTIONS", "detect_leaks=0"))
        .env("LSAN_OPTIONS", "detect_leaks=0")
        .stdout()
}

#[test]
fn glibc_and_its_loader_are_hooked_whatever_is_selected() {
    let scratch = Sample::named(LISTER).build();
    for options in ["", "-P main --no-libcall", "-P .@libc -P .@ld-linux"] {
        let listing = list_in(&scratch, options);
        Hooked::new(&scratch, &listing, "ld-linux").check();
        let libc = Hooked::new(&scratch, &listing, "libc.so").check();
        assert!(libc.has_all(Number::Argument));
        assert!(!libc.has_all(Number::Constant(MUNMAP)));
        let mut reads = libc.with(Number::Constant(0));
        assert!(reads.all(|site| libc.after.contains(&site)));
    }
    assert_ne!(scratch.counts("").of("read"), 0);
}

#[test]
fn calls_that_unmap_are_hooked_while_values_are_recorded() {
    let (scratch, listing) = list("gcc", "-A main@arg1");
    let libc = Hooked::new(&scratch, &listing, "libc.so").check();
    assert!(libc.has_all(Number::Constant(MUNMAP)));
}

#[test]
fn a_process_is_hooked_while_it_waits_in_a_call() {
    let scratch = Sample::named(LISTER).build();
    let mut lister = scratch
        .command("./hooked_sites")
        .arg("got")
        .with_input()
        .start();
    lister.send("first\n");
    lister.await_message("got first");
    let recording = scratch
        .fntrace(&format!("record -p {} -P main", lister.pid()))
        .start();
    recording.await_message("attached to");
    lister.send("second\n");
    lister.await_message("got second");
    lister.close_input();
    let listing = lister.finish().expect_status(0).stdout;
    recording.finish().expect_status(0);
    Hooked::new(&scratch, &listing, "libc.so").check();
}

fn check_module(compiler: &str, name: &str) {
    require!(Compiler(compiler));
    let (scratch, listing) = list(compiler, "-P main");
    Hooked::new(&scratch, &listing, name).check();
}

#[test]
fn static_glibc() {
    check_module("gcc -static", "hooked_sites");
    check_module("gcc -static-pie -s", "hooked_sites");
}

#[test]
fn musl() {
    check_module("musl-gcc", "libc.so");
    check_module("musl-gcc -static", "hooked_sites");
    check_module("musl-gcc -static -s", "hooked_sites");
}

#[test]
fn sanitizer_runtimes() {
    check_module("gcc -fsanitize=address", "libasan");
    check_module("gcc -fsanitize=leak", "liblsan");
    check_module("clang -fsanitize=address", "hooked_sites");
}

#[test]
fn inline_calls_in_a_library_are_hooked_even_if_it_uses_gs() {
    let sources = [Sample::named("syscalls/plugin.c"), Sample::named(LISTER)];
    let scratch = Scratch::empty();
    for flags in [
        "-O2",
        "-O2 -s",
        "-Os -s -fno-asynchronous-unwind-tables",
        "-O2 -DUSES_GS",
    ] {
        let build = format!(
            "gcc {flags} -shared -fPIC \"$PLUGIN\" -o libplugin.so && \
             gcc -O2 \"$LISTER\" -Wl,--no-as-needed ./libplugin.so -o hooked_sites"
        );
        let build = scratch.shell(&build).env("PLUGIN", sources[0].source());
        build.env("LISTER", sources[1].source()).stdout();
        for options in ["", "-P .@libplugin"] {
            let plugin = Hooked::new(&scratch, &list_in(&scratch, options), "libplugin").check();
            assert_eq!(plugin.before.len(), plugin.sites.len(), "{flags} {options}");
        }
    }
}

#[test]
fn a_librarys_plan_is_kept_whatever_is_selected_elsewhere() {
    let (scratch, listing) = list("gcc", "-P main");
    let entries_of_libc = || {
        let entries = fs::read_dir(scratch.path(".cache/fntrace")).unwrap();
        let texts = entries.map(|entry| fs::read(entry.unwrap().path()).unwrap());
        (texts.filter(|text| String::from_utf8_lossy(text).contains("/libc.so"))).count()
    };
    assert_eq!(entries_of_libc(), 1);
    let again = list_in(&scratch, "-P print -U main");
    let hooks = |listing| Hooked::new(&scratch, listing, "libc.so").before;
    assert_eq!(hooks(&again), hooks(&listing));
    assert_eq!(entries_of_libc(), 1);
}
