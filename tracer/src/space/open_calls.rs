//! Unwinds a thread's stack at an attach, to find the traced calls that it is in already.

use super::Space;
use crate::catalog::{File, Loaded};
use crate::drain::OpenCall;
use crate::process::{Stopped, context};
use fntrace_libmcount::IMAGE;
use fntrace_libmcount::layout::{POOL, POOL_SIZE, SLOTS, THUNK_SIZE};
use fntrace_symbols::program_header::PT_GNU_EH_FRAME;
use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{ExplicitModuleSectionInfo, FrameAddress, Module, Unwinder as _};
use std::ops::Deref;
use std::sync::Arc;

/// Bounds the pause on a stack that loops.
const MOST_FRAMES: usize = 1 << 20;

/// A file's bytes from an address on.
#[derive(Default)]
struct Section(Option<Arc<File>>, u64);

impl Deref for Section {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        let bytes = self.0.as_ref().and_then(|file| file.elf.bytes_from(self.1));
        bytes.unwrap_or_default()
    }
}

pub(super) struct Unwinder<'a> {
    space: &'a Space,
    tables: UnwinderX86_64<Section>,
    cache: CacheX86_64,
}

impl<'a> Unwinder<'a> {
    pub(super) fn new(space: &'a Space) -> Self {
        let mut tables = UnwinderX86_64::new();
        for loaded in space.modules.iter().flatten().map(|it| &it.loaded) {
            let file = &loaded.module.file;
            let mut segments = file.elf.program_headers().iter();
            let index = segments.find(|it| it.p_type == PT_GNU_EH_FRAME);
            let (index, records) = (index.map(|it| it.p_vaddr), file.elf.eh_frame_address());
            let sections = ExplicitModuleSectionInfo {
                eh_frame_hdr_svma: index.map(|start| start..start),
                eh_frame_hdr: index.map(|start| Section(Some(Arc::clone(file)), start)),
                eh_frame_svma: records.map(|start| start..start),
                eh_frame: records.map(|start| Section(Some(Arc::clone(file)), start)),
                ..Default::default()
            };
            tables.add_module(Module::new(
                String::new(),
                loaded.range(),
                loaded.bias,
                sections,
            ));
        }
        Self {
            space,
            tables,
            cache: CacheX86_64::new(),
        }
    }

    /// Innermost first.
    pub(super) fn open_calls(&mut self, thread: &Stopped) -> Vec<OpenCall> {
        let memory = &self.space.memory;
        let word = |address| {
            thread
                .word(address)
                .or_else(|| memory.read_word(address).ok())
        };
        let at = &thread.registers;
        let mut state = self.first_frame([at.rip, at.rsp, at.rbp], &word);
        let mut calls = Vec::new();
        for _ in 0..MOST_FRAMES {
            let Some((address, mut registers)) = state else {
                break;
            };
            let mut read = |address| word(address).ok_or(());
            let next =
                self.tables
                    .unwind_frame(address, &mut registers, &mut self.cache, &mut read);
            let Ok(Some(next)) = next else { break };
            let (thunk, return_address) = self.through_thunk(next);
            let (stack, function) = (
                registers.sp(),
                self.function_at(address.address_for_lookup()),
            );
            calls.extend(function.map(|function| OpenCall {
                function,
                thunk,
                return_address,
                stack: stack.wrapping_sub(8),
            }));
            state = if thread.has_context_at(stack) {
                let saved =
                    [context::RIP, context::RSP, context::RBP].map(|field| word(stack + field));
                self.first_frame(saved.map(Option::unwrap_or_default), &word)
            } else {
                FrameAddress::from_return_address(return_address).map(|next| (next, registers))
            };
        }
        calls
    }

    /// Where to begin for a thread that was interrupted, perhaps in what an earlier recording left.
    fn first_frame(
        &self,
        [rip, rsp, rbp]: [u64; 3],
        word: &dyn Fn(u64) -> Option<u64>,
    ) -> Option<(FrameAddress, UnwindRegsX86_64)> {
        let (region, mut stubs) = (self.space.region, self.space.stub_areas.iter());
        let (caller, stack) = if let (1.., caller) = self.through_thunk(rip) {
            let is_at_ret = rip % THUNK_SIZE as u64 == THUNK_SIZE as u64 - 1;
            (caller, rsp + 8 * u64::from(is_at_ret))
        } else if rip.wrapping_sub(region.base) < IMAGE.len() as u64 {
            // The hooks' frames are small, and hold no other word that leads to a thunk or a stub.
            let is_thunk = |at: &u64| word(*at).is_some_and(|it| self.through_thunk(it).0 != 0);
            let is_stub = |at: &u64| word(*at).is_some_and(|it| self.space.is_in_any_stubs(it));
            let mut words = (rsp..rsp + 512).step_by(8);
            let slot = words.find(|at| is_thunk(at) || is_stub(at))?;
            let slot = slot + 8 * u64::from(is_stub(&slot));
            (self.through_thunk(word(slot)?).1, slot + 8)
        } else if stubs.any(|area| (area.start..area.end).contains(&rip)) {
            // With the patches gone only imports' stubs are reached, and those push nothing.
            (self.through_thunk(word(rsp)?).1, rsp + 8)
        } else {
            let address = FrameAddress::from_instruction_pointer(rip);
            return Some((address, UnwindRegsX86_64::new(rip, rsp, rbp)));
        };
        let address = FrameAddress::from_return_address(caller)?;
        Some((address, UnwindRegsX86_64::new(caller, stack, rbp)))
    }

    /// The thunk's number, or 0 if the address is in none, and where it leads.
    fn through_thunk(&self, address: u64) -> (u32, u64) {
        let region = self.space.region;
        let offset = address.wrapping_sub(region.at(POOL)) as usize;
        if offset >= POOL_SIZE {
            return (0, address);
        }
        let thunk = offset / THUNK_SIZE;
        let real = self
            .space
            .memory
            .read_word(region.at(SLOTS + thunk * THUNK_SIZE));
        (thunk as u32, real.unwrap_or(0))
    }

    /// The runtime's number for the traced function at a live address.
    fn function_at(&self, address: u64) -> Option<u32> {
        let mut modules = self.space.modules.iter().flatten().map(|it| &it.loaded);
        let Loaded { module, bias } = modules.find(|it| it.range().contains(&address))?;
        let hook = module
            .prepared
            .recorded_hook_at(address.wrapping_sub(*bias))?;
        Some(module.first_function + hook)
    }
}
