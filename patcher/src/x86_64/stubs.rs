//! Writes the code with which a stub calls its hook.
//!
//! ```text
//!       jmp short +0                  ; 2 bytes, only in a plan with switches
//!       mov dword [rsp-16], cookie    ; 8 bytes
//!       call [rip+hook]               ; 6 bytes
//!       jmp [rsp-56]                  ; 4 bytes
//! body: the moved instructions and a jump back, or `jmp [rip+slot]` for an import
//! ```
//!
//! The hook owes `body` every register and the stack as they were at the entry, except for the
//! arithmetic flags. At a probe it owes those too, and must not divert the return.
//!
//! The two hooks beside a `syscall` use no stack. They get the address after the instruction in rcx,
//! return by `jmp r11`, and owe the program every other register, the flags and the red zone:
//!
//! ```text
//!       lea rcx, [rip+end]            ; 7 bytes
//!       lea r11, [rip+back]           ; 7 bytes
//!       jmp [rip+hook]                ; 6 bytes
//! back: a jump to the `syscall`, or the moved instructions that follow it
//! ```

use super::instruction::{INT3, JMP, RET};
use crate::place::{Place, RelativePlace};
use crate::stub_area::{StubWriter, Target, update};

/// What a [switch](crate::Plan::switches) holds while its stub calls the hook, as it does at first.
pub const SWITCH_ON: u8 = 0;
/// What it holds to have the stub go straight to its body.
pub const SWITCH_OFF: u8 = 18;

/// From a cookie to the displacement in the `call` that follows it.
pub(crate) const COOKIE_TO_HOOK: u32 = 6;
/// How far a stub may be from what it refers to. A displacement counts from its instruction's end.
pub(crate) const STUB_REACH: i128 = i32::MAX as i128 - 16;
/// `mov dword [rsp-16], cookie`, without the cookie.
const STORE_COOKIE: [u8; 4] = [0xc7, 0x44, 0x24, 0xf0];

/// How many bytes of a stub [`cookie_of`] needs.
pub const COOKIE_END: usize = 10;

/// The cookie of the stub that `code` starts with, if that is the stub of a hook.
pub fn cookie_of(code: &[u8]) -> Option<u32> {
    let code = match code {
        [0xeb, SWITCH_ON | SWITCH_OFF, rest @ ..] => rest,
        _ => code,
    };
    let cookie = code.strip_prefix(&STORE_COOKIE)?.first_chunk()?;
    Some(u32::from_le_bytes(*cookie))
}

pub(crate) fn add_to_displacement(code: &mut [u8], at: u32, amount: u32) {
    update(code, at, |field| {
        u32::from_le_bytes(field).wrapping_add(amount).to_le_bytes()
    });
}

impl StubWriter {
    /// Pads to a fetch block, and returns the offset.
    pub(crate) fn align(&mut self) -> u32 {
        let len = self.area.bytes.len().next_multiple_of(16);
        self.area.bytes.resize(len, INT3);
        self.offset()
    }

    /// Writes an instruction that ends in a displacement.
    pub(super) fn linked(&mut self, opcode: &[u8], target: Target) {
        self.bytes(opcode);
        self.bytes(&[0; 4]);
        self.link(self.offset() - 4, target);
    }

    pub(crate) fn jump(&mut self, target: Target) {
        self.linked(&[JMP], target);
    }

    pub(crate) fn jump_through_slot(&mut self, slot: u64) {
        self.linked(&[0xff, 0x25], Target::Module(slot));
    }

    pub(crate) fn ret(&mut self) {
        self.bytes(&[RET]);
    }

    /// Writes the start of a function's or an import's stub.
    pub(crate) fn entry_hook(&mut self, request: u32, before: RelativePlace) {
        if self.has_switches {
            self.set_place(before);
            self.bytes(&[0xeb, SWITCH_ON]); // jmp short
            self.area.switches.push((self.offset() - 1, request));
        }
        self.hook_call(request, before);
    }

    /// Writes the three instructions that every hooked stub starts with.
    pub(crate) fn hook_call(&mut self, request: u32, before: RelativePlace) {
        self.set_place(before);
        self.bytes(&STORE_COOKIE);
        self.area.cookies.push((self.offset(), request));
        self.bytes(&[0; 4]);
        self.linked(&[0xff, 0x15], Target::Stub(0)); // call [rip+hook]
        self.set_place(RelativePlace::Known(Place::AtDispatch));
        self.bytes(&[0xff, 0x64, 0x24, 0xc8]); // jmp [rsp-56]
    }

    /// Writes the jump to the hook in `word`, beside a `syscall` that ends at `end`. The instruction
    /// overwrites rcx and r11, so they are free on both sides of it.
    pub(crate) fn syscall_hook(&mut self, word: u32, end: u64) {
        self.linked(&[0x48, 0x8d, 0x0d], Target::Module(end)); // lea rcx, [rip+end]
        self.bytes(&[0x4c, 0x8d, 0x1d, 6, 0, 0, 0]); // lea r11, [rip+back]
        self.linked(&[0xff, 0x25], Target::Stub(8 * word)); // jmp [rip+hook]
    }

    /// Tells a `std` that stands for a `ret` from a true entry, which goes on to `stub`. The `std`
    /// goes on to what is written next.
    pub(crate) fn flag_test(&mut self, entry: u64, stub: u32) {
        let before = RelativePlace::before_hook(entry);
        self.set_place(before);
        self.bytes(&[0x9c]); // pushfq
        self.set_moved_place(entry, 8);
        self.bytes(&[0xf6, 0x44, 0x24, 0x01, 0x04]); // test byte [rsp+1], 4
        self.bytes(&[0x48, 0x8d, 0x64, 0x24, 0x08]); // lea rsp, [rsp+8]
        self.set_place(before);
        self.linked(&[0x0f, 0x84], Target::Stub(stub)); // jz stub
        self.bytes(&[0xfc]); // cld
    }
}
