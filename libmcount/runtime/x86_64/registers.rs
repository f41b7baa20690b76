//! The registers that a capture plan reads.

use super::EntryFrame;
use crate::layout::kind;
use crate::plan::spot;
use core::arch::asm;
use core::mem::{MaybeUninit, offset_of};

/// What the hooks with values call. The parameters are in the registers where the hooks have them.
pub(super) extern "C" fn capture(
    frame: *const EntryFrame,
    function: u32,
    rdi: u64,
    kind: u32,
    r8: u64,
    r9: u64,
) {
    let offset = match kind {
        kind::RESULT => offset_of!(EntryFrame, stub_return),
        _ => offset_of!(EntryFrame, return_address),
    };
    let stack = frame as u64 + offset as u64;
    crate::capture::record(function, kind, stack, |registers, kept, needs_x87| {
        // SAFETY: both hooks have filled these fields.
        let [rsi, rdx, rcx, rax] =
            unsafe { [(*frame).rsi, (*frame).rdx, (*frame).rcx, (*frame).rax] };
        registers.set(0, [rdi, rsi, rdx, rcx, r8, r9, rax, kept]);
        registers.save_vectors();
        registers.set(spot::X87, [0; 4]);
        if needs_x87 {
            registers.save_x87();
        }
    });
}

/// By their [`spot`]s. Clearing them would take a `memset`, which the runtime lacks.
#[repr(transparent)]
pub(crate) struct Registers([MaybeUninit<u64>; spot::END as usize / 8]);

impl Registers {
    pub(crate) const UNSAVED: Self = Self([MaybeUninit::uninit(); _]);

    fn set<const N: usize>(&mut self, spot: u32, words: [u64; N]) {
        for (register, word) in self.0.iter_mut().skip(spot as usize / 8).zip(words) {
            register.write(word);
        }
    }

    /// The word that holds a spot.
    pub(crate) fn word(&self, spot: u32) -> Option<u64> {
        // SAFETY: `capture` fills them all before a plan is followed.
        Some(unsafe { self.0.get(spot as usize / 8)?.assume_init() })
    }

    fn save_vectors(&mut self) {
        let first = &raw mut self.0[spot::XMM as usize / 8];
        // SAFETY: there is room for all eight, and they are only read.
        unsafe {
            asm!(
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
                "movups [{0}+16*\\n], xmm\\n",
                ".endr",
                in(reg) first,
                options(nostack, preserves_flags),
            );
        }
    }

    /// Any other way to read the x87's registers changes its state.
    #[inline(never)]
    fn save_x87(&mut self) {
        #[repr(align(16))]
        struct Area {
            _bytes: [u8; 512],
        }
        /// A number that the x87 itself would reject.
        const EMPTY: [u64; 2] = [0, 1];
        let mut area = MaybeUninit::<Area>::uninit();
        let start = area.as_mut_ptr().cast::<u64>();
        // SAFETY: the area has the size and the alignment that the instruction needs. It fills the
        // first word with the status and the tags, and those from the fifth with the registers.
        let (state, numbers) = unsafe {
            asm!("fxsave [{}]", in(reg) start, options(nostack, preserves_flags));
            (start.read(), start.add(4).cast::<[[u64; 2]; 2]>().read())
        };
        let (top, in_use) = (state >> 27 & 7, state >> 32);
        for (index, number) in (0..2).zip(numbers) {
            let is_there = in_use >> ((top + index) & 7) & 1 != 0;
            self.set(
                spot::X87 + 16 * index as u32,
                if is_there { number } else { EMPTY },
            );
        }
    }
}
