//! Sets the variables by which a program decides whether to reach a probe, and puts them back.
//!
//! Either can be done again without harm, and a later tracer can tell what a killed one left.

use super::hooks::ModuleProbes;
use super::probe::Kind;
use fntrace_patcher::Technique;
use fntrace_plan::Loaded;
use fntrace_process::Memory;
use fntrace_symbols::{Elf, Tracepoint};
use std::io;
use std::ops::Range;

/// Our bit in the high byte of a semaphore. Other tracers count in the low bits, and the kernel
/// takes the top one for an overflow.
const OUR_BIT: u8 = 0x40;

/// Enables the hooked probes, and returns notices. `stubs` is the stubs' live address, or 0.
pub(crate) fn switch_on(memory: &Memory, loaded: &Loaded, stubs: u64) -> io::Result<Vec<String>> {
    let Some(probes) = loaded.module.feature::<ModuleProbes>() else {
        return Ok(Vec::new());
    };
    let mut notices = probes.notices.clone();
    for (_, probe, technique) in probes.hooked.iter().filter(|_| stubs != 0) {
        if let Kind::Sdt { semaphore, .. } = probe.kind
            && let Some(semaphore) = semaphore
        {
            set_bit(memory, loaded.bias.wrapping_add(semaphore), OUR_BIT)?;
        } else if let Technique::Callback { table } = *technique {
            let tracepoint = loaded.bias.wrapping_add(probe.address);
            let table = stubs + u64::from(table);
            match memory.read_word(tracepoint + Tracepoint::CALLBACKS)? {
                0 => {
                    memory.write_words(tracepoint + Tracepoint::CALLBACKS, &[table])?;
                    memory.write(tracepoint + Tracepoint::STATE, &[1])?;
                }
                present if present == table => {}
                _ => notices.push(format!(
                    "hits of {} are missing while an LTTng session records it",
                    probe.name.escape_debug()
                )),
            }
        }
    }
    Ok(notices)
}

/// Disables the probes. It needs only the file, and the live addresses of all stub areas.
pub(crate) fn switch_off(
    memory: &Memory,
    elf: &Elf,
    bias: u64,
    stubs: &[Range<u64>],
) -> io::Result<()> {
    for semaphore in elf.sdt_notes().iter().filter_map(|note| note.semaphore) {
        set_bit(memory, bias.wrapping_add(semaphore), 0)?;
    }
    for Tracepoint { address, .. } in elf.tracepoints() {
        let tracepoint = bias.wrapping_add(address);
        let callbacks = memory.read_word(tracepoint + Tracepoint::CALLBACKS)?;
        if stubs.iter().any(|area| area.contains(&callbacks)) {
            memory.write(tracepoint + Tracepoint::STATE, &[0])?;
            memory.write_words(tracepoint + Tracepoint::CALLBACKS, &[0])?;
        }
    }
    Ok(())
}

fn set_bit(memory: &Memory, semaphore: u64, bit: u8) -> io::Result<()> {
    match memory.read(semaphore + 1, 1)?[..] {
        [high] if high & OUR_BIT != bit => memory.write(semaphore + 1, &[high ^ OUR_BIT]),
        _ => Ok(()),
    }
}
