//! No damage to a program or its debug files makes anything panic or hang.
//!
//! `FNTRACE_ROUNDS` multiplies the number of seeds.

use std::fs::{self, File};
use std::ops::Range;
use std::panic::catch_unwind;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{env, thread};

use fastrand::Rng;
use fntrace_symbols::{Demangle, Elf, demangle};

use crate::tools::{Folder, number};

/// Asks everything, and counts the lines that were found.
fn interrogate(path: &Path, addresses: &[u64]) -> usize {
    let Ok(elf) = Elf::open(&File::open(path).unwrap()) else {
        return 0;
    };
    let elf = elf.located(path, &Arc::default());
    elf.recover_symbols();
    let _ = (
        elf.build_id(),
        elf.interpreter(),
        elf.soname(),
        elf.imports(),
        elf.exports().count(),
    );
    let _ = (
        elf.functions_named(&["main"]),
        elf.names_at(|_| true).count(),
        elf.indirect_functions(),
    );
    let layout = elf.layout();
    elf.pointers(|address| layout.is_code(address));
    for routine in elf.code(&layout).routines {
        demangle(&routine.name("prog"), Demangle::Simple);
    }
    let Ok(info) = elf.debug_info() else { return 0 };
    let lines = addresses.iter().flat_map(|&address| {
        for function in info.functions_at(address) {
            let result = function.inherited(gimli::DW_AT_type);
            let _ = result.and_then(|(unit, value)| unit.follow(value)?.read());
        }
        [
            info.definition(address, "main"),
            info.call_site(address + 9),
        ]
    });
    lines.flatten().count()
}

/// The headers and each section, so that a small table is hit as often as a large one.
fn regions(folder: &Folder, name: &str, size: usize) -> Vec<Range<usize>> {
    let sections = folder.run(&format!(
        "readelf -WS {name} | sed -n 's/^ *\\[ *[1-9][0-9]*\\]//p'"
    ));
    let sections = sections.lines().map(|line| {
        let row: Vec<_> = line.split_whitespace().collect();
        let start = number(row[3]) as usize;
        start..size.min(start + number(row[4]) as usize)
    });
    let headers = [0..64, 64..size.min(1024), size.saturating_sub(2560)..size];
    let regions = sections.chain(headers);
    regions.filter(|region| !region.is_empty()).collect()
}

fn mutate(bytes: &mut Vec<u8>, regions: &[Range<usize>], rng: &mut Rng) {
    for _ in 0..rng.usize(1..=12) {
        let mut region = rng.choice(regions).unwrap().clone();
        if rng.bool() {
            region.end = region.end.min(region.start + 48);
        }
        let at = rng.usize(region);
        let extreme = [
            0,
            1,
            0x7f,
            0x80,
            0xffff_fff0,
            0xffff_ffff,
            1 << 63,
            u64::MAX,
        ];
        let (value, width) = match rng.u8(..3) {
            0 => (u64::from(bytes[at] ^ 1 << rng.u8(..8)), 1),
            1 => (rng.u64(..), rng.usize(1..=8)),
            _ => (rng.choice(extreme).unwrap(), 1 << rng.u8(..4)),
        };
        for (byte, new) in bytes[at..].iter_mut().zip(&value.to_le_bytes()[..width]) {
            *byte = *new;
        }
    }
    if rng.u8(..20) == 0 {
        bytes.truncate(rng.usize(..bytes.len()));
    }
}

fn check(needs: &str, build: &str, victims: &[&str]) {
    let folder = Folder::new();
    if folder.lacks(needs) {
        return;
    }
    folder.run(&format!(
        "cxx() {{ \"$@\" src/main.cpp src/shapes.cpp -o prog; cp prog whole; }}; {build}"
    ));
    let symbols = folder.nm("whole", "tTW");
    let addresses: Arc<[u64]> = symbols.iter().map(|&(address, _)| address).collect();
    let program = folder.path("prog");
    let all = interrogate(&program, &addresses);
    let rounds: u64 = env::var("FNTRACE_ROUNDS").map_or(1, |text| text.parse().unwrap());
    let mut outcomes = [0; 2];
    for victim in victims {
        let sound = fs::read(folder.path(victim)).unwrap();
        let regions = regions(&folder, victim, sound.len());
        for seed in 0..300 * rounds {
            let mut bytes = sound.clone();
            mutate(&mut bytes, &regions, &mut Rng::with_seed(seed));
            fs::write(folder.path(victim), bytes).unwrap();
            let (done, result) = mpsc::channel();
            let (program, addresses) = (program.clone(), Arc::clone(&addresses));
            thread::spawn(move || {
                done.send(catch_unwind(|| interrogate(&program, &addresses)).ok())
            });
            let result = result.recv_timeout(Duration::from_secs(60));
            let Ok(Some(lines)) = result else {
                panic!("{victim} with seed {seed}: {result:?}");
            };
            outcomes[usize::from(lines == all)] += 1;
        }
        fs::write(folder.path(victim), sound).unwrap();
    }
    assert!(
        all > 8 && outcomes.iter().all(|&count| count > 0),
        "{all} lines, {outcomes:?}"
    );
}

#[test]
fn a_program() {
    check("true", "cxx g++ -O2 -g", &["prog"]);
}

#[test]
fn compressed_sections_and_a_supplement() {
    let build = "cxx g++ -O1 -gdwarf-4; cp prog twin; dwz -m shared -M shared prog twin
        objcopy --only-keep-debug --compress-debug-sections=zlib prog prog.debug
        strip prog; objcopy --add-gnu-debuglink=prog.debug prog";
    check("type dwz", build, &["prog", "prog.debug", "shared"]);
}

#[test]
fn split_units() {
    let build = "cxx g++ -O1 -gdwarf-4 -gsplit-dwarf -fdebug-types-section
        dwp -o prog.dwp prog-shapes.dwo; rm prog-shapes.dwo";
    check("type dwp", build, &["prog", "prog.dwp", "prog-main.dwo"]);
}

#[test]
fn packed_symbols() {
    let build = "cxx g++ -O1 -g; objcopy -S --keep-symbol=main --only-keep-debug prog mini; xz mini
        objcopy --compress-debug-sections=zstd --add-section .gnu_debugdata=mini.xz prog
        strip --keep-section='.debug_*' --keep-section=.gnu_debugdata prog";
    check("type xz", build, &["prog"]);
}
