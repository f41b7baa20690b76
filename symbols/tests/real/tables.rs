//! Headers, symbols, imports and unwind ranges, against `readelf` and `nm`.

use std::collections::{BTreeMap, BTreeSet};

use fntrace_symbols::{Elf, Kind, hex};

use crate::tools::{Folder, number, open};

fn rows(text: &str) -> impl Iterator<Item = Vec<&str>> {
    text.lines().map(|line| line.split_whitespace().collect())
}

fn check_headers(folder: &Folder, elf: &Elf, path: &str) {
    let said = folder.run(&format!("readelf -Whlnd {path} || true"));
    let after = |label| {
        let rest = said.split_once(label)?.1.trim_start();
        rest.split([']', '\n', ' ', '\t']).next()
    };
    assert_eq!(elf.build_id().map(hex).as_deref(), after("Build ID:"));
    assert_eq!(Some(elf.entry()), after("Entry point address:").map(number));
    let interpreter = after("program interpreter:");
    assert_eq!(elf.interpreter(), interpreter.map(str::as_bytes));
    assert_eq!(elf.soname(), after("Library soname: ["));
    let is_dynamic = after("Type:").unwrap() == "DYN";
    assert_eq!(elf.is_position_independent(), is_dynamic);
}

/// Every function symbol starts a routine that has that name, and no routine has any other name.
fn check_functions(folder: &Folder, elf: &Elf, path: &str) {
    let code = elf.code(&elf.layout());
    let mut pairs = code.routines.windows(2);
    assert!(pairs.all(|pair| pair[0].end() <= pair[1].address));
    let mut ours = BTreeSet::new();
    for routine in &code.routines {
        let names = routine.symbol.iter().chain(&routine.aliases);
        ours.extend(names.map(|name| (routine.address, str::from_utf8(name).unwrap())));
    }
    let said = folder.run(&format!("readelf -Ws {path}"));
    let (mut functions, mut all) = (BTreeSet::new(), BTreeSet::new());
    let self_named = code.routines.iter().filter(|routine| !routine.is_resolver);
    let self_named: BTreeSet<_> = self_named.map(|routine| routine.address).collect();
    for row in rows(&said) {
        if let [index, address, _, kind, _, _, section, name, ..] = row[..]
            && index != "Num:"
            && index.ends_with(':')
            && section != "UND"
        {
            let symbol = (number(address), name.split('@').next().unwrap());
            all.insert(symbol);
            // A resolver with a name of its own does not go by that of its ifunc.
            if kind == "FUNC" || (kind == "IFUNC" && !self_named.contains(&symbol.0)) {
                functions.insert(symbol);
            }
        }
    }
    assert!(functions.len() > 5);
    assert_eq!(functions.difference(&ours).next(), None, "missed");
    assert_eq!(ours.difference(&all).next(), None, "invented");
}

fn check_exports_and_imports(folder: &Folder, elf: &Elf, path: &str) {
    let text = |name: &[u8]| String::from_utf8(name.to_vec()).unwrap();
    let said = folder.run(&format!("readelf -W --dyn-syms {path}"));
    let exports = rows(&said).filter_map(|row| match row[..] {
        [_, address, _, "FUNC", _, _, section, name, ..] if section != "UND" => {
            Some((number(address), name.split('@').next()?.to_owned()))
        }
        _ => None,
    });
    let ours = (elf.exports()).map(|export| (export.address, text(export.name)));
    assert_eq!(BTreeSet::from_iter(ours), exports.collect());

    let said = folder.run(&format!("readelf -Wr {path}"));
    let imports = elf.imports().into_iter();
    let ours = BTreeMap::from_iter(imports.map(|import| (import.slot, text(import.name))));
    let mut slots = BTreeMap::new();
    for row in rows(&said) {
        if let [slot, _, kind, value, name, ..] = row[..]
            && matches!(kind, "R_X86_64_JUMP_SLOT" | "R_X86_64_GLOB_DAT")
        {
            let name = name.split('@').next().unwrap().to_owned();
            if kind.ends_with("SLOT") && value.bytes().all(|digit| digit == b'0') {
                assert_eq!(ours.get(&number(slot)), Some(&name));
            }
            slots.insert(number(slot), name);
        }
    }
    let is_wrong = |(slot, name): &(&u64, &String)| slots.get(slot) != Some(name);
    assert_eq!(ours.iter().find(is_wrong), None);
}

fn check(folder: &Folder, path: &str) {
    let elf = open(folder.path(path));
    check_headers(folder, &elf, path);
    check_functions(folder, &elf, path);
    check_exports_and_imports(folder, &elf, path);
}

#[test]
fn programs_of_every_kind() {
    let folder = Folder::new();
    folder.run("g++ -O2 -fPIC -c src/*.cpp");
    for linking in [
        "-pie",
        "-no-pie",
        "-static",
        "-static-pie",
        "-shared -Wl,-soname,libshapes.so.1",
    ] {
        folder.run(&format!("g++ *.o {linking} -o prog"));
        check(&folder, "prog");
    }
    folder.run("rustc -O src/main.rs -o prog");
    check(&folder, "prog");
}

#[test]
fn the_libraries_of_the_system() {
    let folder = Folder::new();
    for name in ["libc.so.6", "libstdc++.so.6", "libgcc_s.so.1"] {
        check(&folder, &folder.system_library(name));
    }
}

#[test]
fn a_stripped_program_has_the_functions_that_it_had_before() {
    let folder = Folder::new();
    folder.run("g++ -O2 src/*.cpp -o whole; strip -o prog whole");
    let (whole, stripped) = (open(folder.path("whole")), open(folder.path("prog")));
    let ranges = |elf: &Elf| -> Vec<_> {
        let routines = elf.code(&elf.layout()).routines;
        let described = routines
            .iter()
            .filter(|routine| routine.has_unwind_info && routine.kind != Kind::Outermost);
        described
            .map(|routine| routine.address..routine.end())
            .collect()
    };
    assert_eq!(ranges(&stripped), ranges(&whole));
    let frames = folder.run("readelf -wf prog");
    for range in ranges(&stripped) {
        let fde = format!("pc={:016x}..{:016x}", range.start, range.end);
        assert!(frames.contains(&fde), "{range:x?}");
    }
    // Late naming must give what a recording of the whole program would have.
    let names: BTreeMap<_, _> = whole.names_at(|_| true).collect();
    let routines = whole.code(&whole.layout()).routines;
    assert!(routines.len() > 5);
    for routine in routines {
        assert_eq!(names[&routine.address], routine.name("whole"));
    }
}
