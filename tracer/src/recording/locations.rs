//! Finds what lies at the call sites and the sampled addresses, once the program has ended.

use fntrace_drain::Called;
use fntrace_format::{FileAddress, LocatedFunction, ModuleLocations, Source};
use fntrace_plan::File;
use fntrace_symbols::{DebugInfo, Line, SourceFrame};

/// `None` if there is nothing to tell of this file.
pub(super) fn locations(
    file: &File,
    info: Option<&DebugInfo>,
    called: &Called,
) -> Option<ModuleLocations> {
    let sampled = called.sampled.iter().filter(|sampled| sampled.0 == file.id);
    let mut addresses = Vec::from_iter(sampled.map(|sampled| sampled.1));
    let is_sampled = !addresses.is_empty();
    if !is_sampled && info.is_none() {
        return None;
    }
    let sites = called.sites.iter().filter(|site| site.0 == file.id);
    addresses.extend(sites.filter_map(|site| site.1.checked_sub(1)));
    addresses.sort_unstable();
    addresses.dedup();
    let frames = file.elf.locate(file.name(), &addresses, info);
    // A view needs the function around a call only if that is one which samples have found too.
    let needed =
        (addresses.into_iter().zip(frames)).filter(|found| is_sampled || found.1.len() > 1);
    let stored = |(address, frames): (u64, Vec<_>)| {
        (address, frames.into_iter().map(stored_frame).collect())
    };
    Some(ModuleLocations::new(file.id, needed.map(stored)))
}

fn stored_frame(frame: SourceFrame) -> (LocatedFunction, Option<Source>) {
    let source = |Line { file, line }| Source { file, line };
    let function = LocatedFunction {
        name: frame.name,
        address: FileAddress(frame.extent.0),
        size: frame.extent.1,
        source: frame.definition.map(source),
    };
    (function, frame.line.map(source))
}
