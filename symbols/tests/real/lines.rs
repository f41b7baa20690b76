//! Source lines and references between entries, however the debug info is stored.

use std::collections::BTreeMap;
use std::sync::Arc;

use fntrace_symbols::{
    DebugContent, Demangle, Entry, Line, LocatedElf, NoDebugInfo, Search, demangle, hex,
};

use crate::tools::{Folder, number, open, open_with};

const CXX: &str = "src/main.cpp src/shapes.cpp -o prog";
const SPLIT_OFF: &str = "objcopy --only-keep-debug prog prog.debug; strip prog; objcopy --add-gnu-debuglink=prog.debug prog";

fn spell(line: Option<Line>) -> Option<String> {
    line.map(|Line { file, line }| format!("{file}:{line}"))
}

/// Each source marks the lines that define its functions.
fn check_definitions(folder: &Folder, elf: &LocatedElf, sources: &str) {
    let marks = folder.run(&format!("grep -Hn '// defines' {sources}"));
    let expected: BTreeMap<_, _> = (marks.lines())
        .map(|mark| {
            let place = mark.splitn(3, ':').take(2).collect::<Vec<_>>().join(":");
            let name = mark.split_once("// defines ").unwrap().1;
            let place = folder.path(&place).display().to_string();
            (name.to_owned(), Some(place))
        })
        .collect();
    let info = elf.debug_info().unwrap();
    let found: BTreeMap<_, _> = (folder.nm("whole", "tTW").iter())
        .map(|(entry, symbol)| {
            let name = demangle(symbol, Demangle::Simple).into_owned();
            (name, spell(info.definition(*entry, symbol)))
        })
        .filter(|(name, _)| expected.contains_key(name))
        .collect();
    assert_eq!(found, expected);
}

/// Compares the line of every call in the program with what `tool` finds in the copy `whole`.
fn check_calls(folder: &Folder, elf: &LocatedElf, whole: &str, tool: &str) {
    let after_calls = folder.run(&format!(
        "objdump -d -j .text --no-show-raw-insn {whole} | awk -F'[:\\t ]+' '/^ +[0-9a-f]+:/ {{ if (after) print $2; after = $3 ~ /^call/ }}'"
    ));
    let returns: Vec<_> = after_calls.lines().map(number).collect();
    let questions = returns.iter().map(|address| format!("{:#x}", address - 1));
    let answers = folder.ask(&format!("{tool} -e {whole}"), questions);
    let info = elf.debug_info().unwrap();
    let mut known = 0;
    for (&address, answer) in returns.iter().zip(&answers) {
        let answer = answer.split(" (discriminator").next().unwrap();
        let expected =
            (!answer.ends_with(":?") && !answer.ends_with(":0")).then(|| without_dots(answer));
        known += usize::from(expected.is_some());
        assert_eq!(spell(info.call_site(address)), expected, "at {address:#x}");
    }
    assert!(known >= 8, "only {known} calls have lines");
}

fn without_dots(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "." => {}
            ".." if parts.last().is_some_and(|&last| last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

/// `square` returns a `Shape`, whose entry may be in another unit or another file.
fn check_references(folder: &Folder, elf: &LocatedElf) {
    let (square, _) = folder.find_symbol("whole", "T", |name| name == "_Z6squarei");
    let info = elf.debug_info().unwrap();
    let function = info.functions_at(square).next().unwrap();
    fn follow(entry: Entry<'_>, name: gimli::DwAt) -> Option<Entry<'_>> {
        let (unit, value) = entry.inherited(name)?;
        Some(unit.follow(value).unwrap())
    }
    let shape = follow(function, gimli::DW_AT_type).unwrap();
    let shape = follow(shape, gimli::DW_AT_signature).unwrap_or(shape);
    let (unit, name) = shape.inherited(gimli::DW_AT_name).unwrap();
    assert_eq!(unit.gimli().attr_string(name).unwrap().slice(), b"Shape");
    let (_, size) = shape.inherited(gimli::DW_AT_byte_size).unwrap();
    assert_eq!(size.udata_value(), Some(56));
}

/// Builds `prog`, keeps a copy as `whole`, and then stores its debug info in some other way.
fn check(needs: &str, compiler: &str, store: &str) {
    let folder = Folder::new();
    if folder.lacks(needs) {
        return;
    }
    let is_rust = compiler.starts_with("rustc");
    let sources = if is_rust { "src/main.rs -o prog" } else { CXX };
    folder.run(&format!("{compiler} {sources}; cp prog whole; {store}"));
    let search = Arc::<Search>::default();
    let elf = open_with(&folder.path("prog"), &search);
    if compiler.contains("line-tables-only") {
        check_own_files(&folder, &elf);
    } else if is_rust {
        check_definitions(&folder, &elf, "src/main.rs");
    } else {
        check_definitions(&folder, &elf, "src/*.cpp src/*.h");
        check_references(&folder, &elf);
    }
    check_calls(&folder, &elf, "whole", "llvm-addr2line");
    assert_eq!(search.take_warnings(), [""; 0]);
}

/// Line tables don't say where a function is defined, but they do lead into its own body.
fn check_own_files(folder: &Folder, elf: &LocatedElf) {
    let (entry, symbol) = folder.find_symbol("whole", "tT", |name| name.contains("starts_inlined"));
    let info = elf.debug_info().unwrap();
    let Line { file, line } = info.definition(entry, &symbol).unwrap();
    assert_eq!(&*file, folder.path("src/main.rs").to_str().unwrap());
    assert!((10..=11).contains(&line), "{line}");
}

macro_rules! stored {
    ($($test:ident: $tools:literal, $compiler:literal, $store:expr;)+) => {$(
        #[test]
        fn $test() {
            check(concat!("type llvm-addr2line ", $tools), $compiler, $store);
        }
    )+};
}

const DWZ: &str = "cp prog twin; dwz -m shared -M shared prog twin";

stored! {
    dwarf_5: "", "g++ -O2 -g", "";
    dwarf_4_unoptimised: "", "g++ -gdwarf-4", "";
    dwarf_64: "", "g++ -O1 -g -gdwarf64", "";
    link_time_optimised: "", "g++ -O2 -g -flto", "";
    type_units: "", "g++ -O1 -gdwarf-4 -fdebug-types-section", "";
    discarded_code: "ld.lld", "g++ -O1 -g -ffunction-sections -fuse-ld=lld -Wl,--gc-sections", "";
    clang_without_aranges: "clang++", "clang++ -O2 -g", "";
    zlib: "", "g++ -O1 -g", "objcopy --compress-debug-sections=zlib prog";
    zdebug: "", "g++ -O1 -g", "objcopy --compress-debug-sections=zlib-gnu prog";
    zstd: "", "g++ -O1 -g", "objcopy --compress-debug-sections=zstd prog";
    debug_link: "", "g++ -O1 -g", SPLIT_OFF;
    debug_link_by_checksum: "", "g++ -O1 -g -Wl,--build-id=none", &format!("{SPLIT_OFF}; mkdir .debug; mv prog.debug .debug");
    debug_link_of_elfutils: "eu-strip", "g++ -O1 -g", "eu-strip -f prog.debug prog";
    dwz_5: "dwz", "g++ -O1 -g", &format!("{DWZ}; {SPLIT_OFF}");
    dwz_4: "dwz", "g++ -O1 -gdwarf-4", DWZ;
    dwz_with_debug_sup: "dwz", "g++ -O1 -g", &DWZ.replace("dwz", "dwz -5");
    dwo_5: "", "g++ -O2 -g -gsplit-dwarf", "";
    dwo_4: "", "g++ -O2 -gdwarf-4 -gsplit-dwarf", "";
    dwo_with_type_units: "", "g++ -O1 -g -gsplit-dwarf -fdebug-types-section", "";
    dwp_4: "dwp", "g++ -O2 -gdwarf-4 -gsplit-dwarf", "dwp -e prog; rm *.dwo";
    dwp_with_type_units: "dwp", "g++ -O1 -gdwarf-4 -gsplit-dwarf -fdebug-types-section", "dwp -e prog; rm *.dwo";
    dwp_5: "clang++ llvm-dwp", "clang++ -O2 -gdwarf-5 -gsplit-dwarf", "llvm-dwp -e prog -o prog.dwp; rm *.dwo";
    rust: "", "rustc -O -g", "";
    rust_line_tables_only: "", "rustc -O -C debuginfo=line-tables-only", "";
    rust_unpacked: "", "rustc -O -g -C split-debuginfo=unpacked", "ls *.dwo";
    rust_packed: "", "rustc -O -g -C split-debuginfo=packed", "ls prog.dwp";
    rust_packed_5: "", "rustc -g -C dwarf-version=5 -C split-debuginfo=packed", "ls prog.dwp";
}

#[test]
fn calls_agree_with_binutils() {
    let folder = Folder::new();
    folder.run(&format!("g++ -O2 -gdwarf-4 {CXX}"));
    check_calls(&folder, &open(folder.path("prog")), "prog", "addr2line");
}

#[test]
fn the_debug_package_of_the_c_library() {
    let folder = Folder::new();
    let libc = folder.system_library("libc.so.6");
    let id = hex(open(&libc).build_id().unwrap());
    let debug_file = format!("/usr/lib/debug/.build-id/{}/{}.debug", &id[..2], &id[2..]);
    if folder.lacks(&format!("type llvm-addr2line && test -e {debug_file}")) {
        return;
    }
    let search = Arc::new(Search::new(Vec::new(), drop));
    search.go_offline();
    let elf = open_with(libc.as_ref(), &search);
    assert_eq!(elf.symbol("_int_malloc"), None);
    assert!(elf.recover_symbols());
    let (entry, name) = folder.find_symbol(&debug_file, "t", |name| name == "_int_malloc");
    assert_eq!(elf.symbol(&name), Some(entry));
    let line = elf.debug_info().unwrap().definition(entry, &name).unwrap();
    assert_eq!(&*line.file, "malloc/malloc.c");
}

#[test]
fn a_debug_file_of_another_build_is_refused_by_name() {
    for (linking, fault) in [
        ("", "its build id is"),
        ("-Wl,--build-id=none", "its checksum"),
    ] {
        let folder = Folder::new();
        let build = |level| format!("gcc {linking} -g -O{level} one.c");
        folder.run(&format!(
            "echo 'int main() {{}}' >one.c; {} -o prog; {SPLIT_OFF}; {} -o prog.debug",
            build(0),
            build(1)
        ));
        let search = Arc::<Search>::default();
        let elf = open_with(&folder.path("prog"), &search);
        assert!(!elf.recover_symbols());
        assert_eq!(elf.debug_info().err(), Some(NoDebugInfo::Missing));
        let warnings = search.take_warnings();
        assert!(
            matches!(&warnings[..], [one] if one.contains("prog.debug is not used") && one.contains(fault)),
            "{warnings:?}"
        );
    }
}

#[test]
fn split_units_of_another_build_are_not_used() {
    let folder = Folder::new();
    let build = "gcc -g -gsplit-dwarf one.c -o prog";
    folder.run(&format!(
        "echo 'int main() {{}}' >one.c; {build}; mv prog old; echo -e '\\nint main() {{ int other; }}' >one.c; {build}"
    ));
    let search = Arc::<Search>::default();
    let elf = open_with(&folder.path("old"), &search);
    let main = elf.symbol("main").unwrap();
    let line = elf.debug_info().unwrap().definition(main, "main");
    assert_eq!(line.unwrap().line, 1);
    assert!(search.take_warnings()[0].contains("from another build"));
}

#[test]
fn a_module_is_found_again_in_every_layout_of_folder() {
    let folder = Folder::new();
    folder.run(&format!(
        "echo 'int main() {{}}' >one.c; gcc -g one.c -o prog; cp prog whole; {SPLIT_OFF}"
    ));
    let id = open(folder.path("prog")).build_id().unwrap().to_vec();
    let by_id = format!("syms/.build-id/{}/{}.debug", hex(&id[..1]), hex(&id[1..]));
    let layouts = [
        ("syms", format!("install -D prog.debug {by_id}")),
        ("syms", "install -D prog.debug syms/prog.debug".into()),
        ("syms", "install -D whole syms/opt/far/prog".into()),
        (
            "syms",
            "install -D whole syms/renamed; mkfifo syms/pipe".into(),
        ),
        (
            "syms",
            "install -D prog syms/prog; install -D prog.debug syms/.debug/prog.debug".into(),
        ),
        ("syms/file", "install -D prog.debug syms/file".into()),
    ];
    for (given, layout) in layouts {
        folder.run(&format!("rm -rf syms; {layout}"));
        let search = Arc::new(Search::new(vec![folder.path(given)], drop));
        search.go_offline();
        let module = "/opt/far/prog".as_ref();
        let find = |wanted| search.module(&id, module, wanted).expect(&layout);
        let main = find(DebugContent::Symbols).symbol("main").expect(&layout);
        let elf = find(DebugContent::Dwarf);
        let line = elf.debug_info().unwrap().definition(main, "main");
        let expected = format!("{}:1", folder.path("one.c").display());
        assert_eq!(spell(line), Some(expected));
        assert_eq!(search.take_warnings(), [""; 0]);
    }
}
