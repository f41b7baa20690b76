//! Puts a module's stubs near it, and patches its code.

use super::region::{REACH, Region};
use fntrace_filter::Effect;
use fntrace_libmcount::DIRECTORY;
use fntrace_libmcount::layout::{FUNCTION_BITS, Mode};
use fntrace_patcher::{Edit, Patches};
use fntrace_plan::Loaded;
use fntrace_plan::{self as plan, Hook};
use fntrace_process::{Maps, Memory, Remote, Tid, page_size};
use std::io;
use std::ops::Range;

/// Another thread may take a free place between our look and our call.
const MAP_ATTEMPTS: usize = 4;
/// The most code to patch with one read and one write.
const LONGEST_RUN: u64 = 1 << 20;

/// Maps the module's stub area. With `above`, it leaves the module the first thing in the maps.
pub(super) fn map_stubs(
    tid: Tid,
    remote: &mut Remote,
    loaded: &Loaded,
    above: bool,
) -> io::Result<Range<u64>> {
    let size = (loaded.module.plan.stub_size() as u64).next_multiple_of(page_size());
    let module = loaded.range();
    let mut error = io::Error::other("there is no free memory within 2 GiB of it");
    for _ in 0..MAP_ATTEMPTS {
        let mut places = Maps::read(tid)?
            .places_near(&module, size, REACH)
            .into_iter();
        let place = if above {
            places.next_back()
        } else {
            places.min_by_key(|place| place.abs_diff(module.start))
        };
        let Some(place) = place else { break };
        match remote.map(place, size, libc::PROT_READ | libc::PROT_EXEC) {
            Ok(start) => return Ok(start..start + size),
            Err(taken) if taken.kind() == io::ErrorKind::AlreadyExists => error = taken,
            Err(other) => return Err(other),
        }
    }
    Err(error)
}

/// The stubs and edits for a stub area at the live address `stubs`.
pub(super) fn emit(region: Region, loaded: &Loaded, stubs: u64) -> io::Result<Patches> {
    let Loaded { module, bias } = loaded;
    let cookie = |index: usize| {
        cookie(
            &module.plan.hooks[index],
            module.effects.of(index),
            module.first_function + index as u32,
        )
    };
    let mut patches = module
        .plan
        .emit(stubs.wrapping_sub(*bias), *bias, region.hook(), cookie)
        .map_err(io::Error::other)?;
    patches.set_syscall_hooks(
        region.at(DIRECTORY.before_syscall.start as usize),
        region.at(DIRECTORY.after_syscall.start as usize),
    );
    let plan = &module.plan;
    let has_plan =
        |index| module.values.of(index).is_some_and(|it| it.entry.is_some()) && cookie(index) != 0;
    plan.divert(&mut patches, (1, region.hook_with_values()), has_plan);
    Ok(patches)
}

pub(super) fn patch(memory: &Memory, loaded: &Loaded, edits: &[Edit]) -> io::Result<()> {
    let Loaded { module, bias } = loaded;
    // Pages that hold no edit stay shared with other processes.
    let is_one_run = |a: &Edit, b: &Edit| {
        b.address / page_size() - a.address / page_size() <= 1
            && (a.address / LONGEST_RUN == b.address / LONGEST_RUN || b.address - a.address < 256)
    };
    for run in edits.chunk_by(is_one_run) {
        let (first, last) = (run[0], run[run.len() - 1]);
        let size = (last.address - first.address) as usize + last.bytes().len();
        let mut code = memory.read(bias.wrapping_add(first.address), size)?;
        if module
            .file
            .elf
            .bytes_at(first.address, size)
            .is_some_and(|stored| stored != code)
        {
            return Err(io::Error::other(
                "its code in memory is not that of its file",
            ));
        }
        for edit in run {
            let offset = (edit.address - first.address) as usize;
            code[offset..][..edit.bytes().len()].copy_from_slice(edit.bytes());
        }
        memory.write(bias.wrapping_add(first.address), &code)?;
    }
    Ok(())
}

/// Takes back whichever of the edits have been made. Other changes are the program's, and stay.
pub(super) fn restore(memory: &Memory, loaded: &Loaded, edits: &[Edit]) -> io::Result<()> {
    let Loaded { module, bias } = loaded;
    for edit in edits {
        let (address, size) = (bias.wrapping_add(edit.address), edit.bytes().len());
        if let Some(stored) = module.file.elf.bytes_at(edit.address, size)
            && memory.read(address, size)? == edit.bytes()
        {
            memory.write(address, stored)?;
        }
    }
    Ok(())
}

fn cookie(hook: &Hook, effect: Effect, number: u32) -> u32 {
    let mode = match hook.mode {
        plan::Mode::Timed => match effect {
            Effect::Hidden => return 0,
            Effect::Plain => Mode::Timed,
            Effect::Opens => Mode::Opens,
            Effect::Seals => Mode::Seals,
        },
        plan::Mode::EntryOnly => Mode::EntryOnly,
        plan::Mode::CallerModule => Mode::CallerModule,
        plan::Mode::ModulesChanged => Mode::ModulesChanged,
        plan::Mode::Backtrace => Mode::Backtrace,
        plan::Mode::FrameAddress => Mode::FrameAddress,
        plan::Mode::SanitizerStack => Mode::SanitizerStack,
    };
    (mode as u32) << FUNCTION_BITS | if hook.function.is_some() { number } else { 0 }
}
