//! What `perf record` makes of an untraced program, by the innermost inlined function of each sample.
//!
//! `perf report --inline` takes minutes on a large program, and splits a function without a symbol
//! into its addresses. So perf gives the addresses, and LLVM's symbolizer what is inlined at them.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use fntrace_symbols::program_header::PT_LOAD;
use fntrace_symbols::{Demangle, Elf, Kind, Routine, Search, demangle};

use crate::Result;
use crate::bench::Bench;
use crate::command::Job;
use crate::shares::Shares;

/// Samples the job so many times a second. A sample in the kernel counts for the code that entered it.
pub(crate) fn profile(bench: &Bench, job: &Job, frequency: u32) -> Result<Shares> {
    let mut samples = BTreeMap::<String, BTreeMap<u64, f64>>::new();
    let data = bench.path("perf.data");
    let perf = |words: &str| Job::new("perf").words(words).arg(&data);
    let options = format!("record -q -N -e task-clock -F {frequency} -g --user-callchains -o");
    perf(&options).around(job).time()?;
    let script = perf("script -F ip,dso --max-stack 1 --no-inline -i").run()?;
    for line in script.stdout.lines() {
        if let Some((offset, file)) = line.trim().split_once(" (") {
            let of_file = samples
                .entry(file.trim_end_matches(')').into())
                .or_default();
            *of_file.entry(u64::from_str_radix(offset, 16)?).or_default() += 1.0;
        }
    }
    let mut amounts = Vec::new();
    for (file, counts) in samples {
        let names = match Path::new(&file).is_file() {
            true => names(bench, Path::new(&file), counts.keys().copied())?,
            false => vec![file; counts.len()],
        };
        amounts.extend(names.into_iter().zip(counts.into_values()));
    }
    Ok(Shares::new(amounts.into_iter()))
}

/// What both profiles call a function.
pub(crate) fn label(name: &str, is_inlined: bool) -> String {
    format!("{name}{}", if is_inlined { " (inlined)" } else { "" })
}

/// The innermost function at each offset in a file. One that is not inlined has the symbol that
/// fntrace prefers among its aliases.
fn names(bench: &Bench, path: &Path, offsets: impl Iterator<Item = u64>) -> Result<Vec<String>> {
    let search = Arc::new(Search::new(Vec::new(), |_| {}));
    let elf = Elf::open(&File::open(path)?)?.located(path, &search);
    elf.recover_symbols();
    let address_of = |offset: u64| {
        let mut segments = elf.segments(PT_LOAD);
        let segment = segments.find(|load| offset.wrapping_sub(load.p_offset) < load.p_filesz);
        segment.map_or(offset, |load| offset - load.p_offset + load.p_vaddr)
    };
    let addresses = Vec::from_iter(offsets.map(address_of));
    let layout = elf.layout();
    let routines = elf.code(&layout).routines;
    let around = |address: u64| {
        let after = routines.partition_point(|routine| routine.address <= address);
        routines[..after]
            .last()
            .filter(|routine| address < routine.end())
    };
    let module = path.file_name().unwrap_or_default().to_string_lossy();
    let name = |(&address, inlined): (&u64, Option<String>)| {
        let owner = |part: &Routine| part.owner.filter(|_| part.kind == Kind::Part);
        let function = around(address).map(|part| owner(part).and_then(around).unwrap_or(part));
        let outermost = function.map_or("<plt>".into(), |function| function.name(&module));
        let symbol = inlined.as_deref().unwrap_or(&outermost);
        label(&demangle(symbol, Demangle::Simple), inlined.is_some())
    };
    let inlined = innermost_inlined(bench, path, &addresses)?;
    Ok(addresses.iter().zip(inlined).map(name).collect())
}

fn innermost_inlined(bench: &Bench, path: &Path, addresses: &[u64]) -> Result<Vec<Option<String>>> {
    let list = bench.path("addresses");
    fs::write(
        &list,
        String::from_iter(addresses.iter().map(|address| format!("{address:#x}\n"))),
    )?;
    let symbolizer = Job::new("llvm-symbolizer").words("--no-demangle --output-style=JSON --obj");
    let found = symbolizer
        .arg(path)
        .arg(format!("@{}", list.display()))
        .run()?;
    let found: Vec<serde_json::Value> = serde_json::from_str(&found.stdout)?;
    let innermost = |address: &serde_json::Value| {
        let frames = address["Symbol"]
            .as_array()
            .filter(|frames| frames.len() > 1)?;
        Some(frames[0]["FunctionName"].as_str()?.to_owned())
    };
    Ok(found.iter().map(innermost).collect())
}
