//! Runs an image in this process.

use std::arch::naked_asm;

use fntrace_patcher::{Patches, Placement};

use crate::program::Image;

// File addresses. What is written lies on pages apart from what is run.
pub(crate) const CODE: u64 = 0x1000;
pub(crate) const PLT: u64 = 0x4000;
/// The imported function, outside the module.
const IMPORT: u64 = 0x4800;
const HOOK: u64 = 0x4900;
const BEFORE_SYSCALL: u64 = 0x4a00;
const AFTER_SYSCALL: u64 = 0x4b00;
pub(crate) const STUBS: u64 = 0x5000;
pub(crate) const TABLES: u64 = 0x8000;
pub(crate) const SLOT: u64 = 0x9000;
pub(crate) const CELLS: u64 = 0x9100;
/// Where the hooks beside a `syscall` keep rax.
const SAVED_RAX: u64 = 0x9180;
pub(crate) const COUNTS: u64 = 0x9200;
const SIZE: usize = 0xa000;

pub(crate) const COUNTERS: usize = FIRST_SYSCALL_COUNTER + MOST_SYSCALLS;
pub(crate) const IMPORT_COUNTER: usize = 18;
/// Counts the calls that are to be silenced.
pub(crate) const IDLE_COUNTER: usize = 19;
/// The sums of the addresses that the hooks before and after a `syscall` are given.
pub(crate) const SYSCALL_SUMS: [usize; 2] = [20, 21];
/// In the counting build each `syscall` has a counter.
pub(crate) const FIRST_SYSCALL_COUNTER: usize = 22;
pub(crate) const MOST_SYSCALLS: usize = 12;

/// Every register but rsp, whose place is unused, and the memory that programs write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct State {
    registers: [u64; 16],
    cells: [u64; 4],
}

impl State {
    pub(crate) fn random(rng: &mut fastrand::Rng) -> Self {
        let mut registers = [0; 16].map(|_: u64| rng.u64(..) >> rng.u32(..64));
        registers[1] %= 3; // rcx, for `jrcxz` and `loop`
        registers[15] = 40; // how many backward branches may be taken
        Self {
            registers,
            cells: [0; 4].map(|_: u64| rng.u64(..)),
        }
    }
}

pub(crate) struct Run {
    pub(crate) state: State,
    pub(crate) counts: [u64; COUNTERS],
}

pub(crate) struct Machine {
    memory: *mut u8,
}

impl Machine {
    pub(crate) fn new() -> Self {
        let access = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new anonymous mapping touches nothing that exists.
        let memory = unsafe { libc::mmap(std::ptr::null_mut(), SIZE, access, flags, -1, 0) };
        assert_ne!(memory, libc::MAP_FAILED);
        Self {
            memory: memory.cast(),
        }
    }

    pub(crate) fn base(&self) -> u64 {
        self.memory as u64
    }

    pub(crate) fn placement(&self) -> Placement {
        Placement {
            stub_area: STUBS,
            load_bias: self.base(),
            hook: self.base() + HOOK,
        }
    }

    /// Calls each of the image's roots in turn.
    pub(crate) fn run(&mut self, image: &Image, patches: Option<&Patches>, start: &State) -> Run {
        self.write(CODE, &image.code);
        self.write(PLT, &image.plt);
        self.write(TABLES, &image.tables);
        self.write(SLOT, &(self.base() + IMPORT).to_le_bytes());
        self.write(CELLS, start.cells.map(u64::to_le_bytes).as_flattened());
        self.write(COUNTS, &[0; COUNTERS * 8]);
        self.write(IMPORT, &self.import(image.counting));
        self.write(HOOK, &self.counting_hook());
        self.write(BEFORE_SYSCALL, &self.summing_hook(SYSCALL_SUMS[0]));
        self.write(AFTER_SYSCALL, &self.summing_hook(SYSCALL_SUMS[1]));
        if let Some(patches) = patches {
            let mut patches = patches.clone();
            patches.set_syscall_hooks(self.base() + BEFORE_SYSCALL, self.base() + AFTER_SYSCALL);
            self.write(STUBS, &patches.stubs);
            for edit in &patches.edits {
                self.write(edit.address, edit.bytes());
            }
        }
        let mut registers = start.registers;
        for &root in &image.roots {
            // SAFETY: generated functions return, keep the stack balanced and write only to the
            // mapping and the red zone. `enter` restores the registers that the ABI preserves.
            unsafe { enter(&mut registers, self.base() + root) };
        }
        Run {
            state: State {
                registers,
                cells: self.read(CELLS),
            },
            counts: self.read(COUNTS),
        }
    }

    fn import(&self, counting: bool) -> Vec<u8> {
        let displacement = (COUNTS + 8 * IMPORT_COUNTER as u64 - (IMPORT + 7)) as u32;
        let count = [&[0x48, 0xff, 0x05][..], &displacement.to_le_bytes()].concat(); // inc [counter]
        let body = [0x48, 0x8d, 0x44, 0x47, 0x01, 0xc3]; // lea rax, [rdi+rax*2+1]; ret
        [if counting { &count[..] } else { &[] }, &body].concat()
    }

    /// Counts the cookie, and sends the stub on to its body.
    fn counting_hook(&self) -> Vec<u8> {
        let parts: [&[u8]; _] = [
            &[0x48, 0x89, 0x44, 0x24, 0xf0], // mov [rsp-16], rax
            &[0x48, 0x89, 0x4c, 0x24, 0xe8], // mov [rsp-24], rcx
            &[0x8b, 0x4c, 0x24, 0xf8],       // mov ecx, [rsp-8]
            &[0x48, 0xb8],                   // mov rax, counts
            &(self.base() + COUNTS).to_le_bytes(),
            &[0x48, 0xff, 0x04, 0xc8],       // inc qword [rax+rcx*8]
            &[0x48, 0x8b, 0x04, 0x24],       // mov rax, [rsp]
            &[0x48, 0x83, 0xc0, 0x04],       // add rax, 4
            &[0x48, 0x89, 0x44, 0x24, 0xd0], // mov [rsp-48], rax
            &[0x48, 0x8b, 0x44, 0x24, 0xf0], // mov rax, [rsp-16]
            &[0x48, 0x8b, 0x4c, 0x24, 0xe8], // mov rcx, [rsp-24]
            &[0xc3],
        ];
        parts.concat()
    }

    /// Adds rcx to a counter, without the stack or the flags.
    fn summing_hook(&self, counter: usize) -> Vec<u8> {
        let saved = (self.base() + SAVED_RAX).to_le_bytes();
        let sum = (self.base() + COUNTS + 8 * counter as u64).to_le_bytes();
        let (load, store) = ([0x48, 0xa1], [0x48, 0xa3]); // mov rax, [address]; mov [address], rax
        let parts: [&[u8]; _] = [
            &[&store[..], &saved, &load, &sum].concat(),
            &[0x48, 0x8d, 0x04, 0x08], // lea rax, [rax+rcx]
            &[&store[..], &sum, &load, &saved].concat(),
            &[0x41, 0xff, 0xe3], // jmp r11
        ];
        parts.concat()
    }

    fn write(&mut self, address: u64, bytes: &[u8]) {
        // SAFETY: the mapping has `SIZE` bytes, and nothing else refers to it now.
        let memory = unsafe { std::slice::from_raw_parts_mut(self.memory, SIZE) };
        memory[address as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    fn read<const N: usize>(&self, address: u64) -> [u64; N] {
        assert!(address as usize + 8 * N <= SIZE);
        let words = self.memory.wrapping_add(address as usize);
        // SAFETY: the range was just checked, and any bytes make a `u64`.
        unsafe { words.cast::<[u64; N]>().read_unaligned() }
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and no code runs in it any more.
        unsafe { libc::munmap(self.memory.cast(), SIZE) };
    }
}

/// Loads every register from `registers`, calls `function`, and stores them back.
#[unsafe(naked)]
unsafe extern "C" fn enter(registers: &mut [u64; 16], function: u64) {
    naked_asm!(
        ".irp r, rbx, rbp, r12, r13, r14, r15, rdi, rsi",
        "push \\r",
        ".endr",
        ".irp n, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 3, 2, 1, 0",
        "push qword ptr [rdi + 8 * \\n]",
        ".endr",
        ".irp r, rax, rcx, rdx, rbx, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15",
        "pop \\r",
        ".endr",
        "call qword ptr [rsp]",
        ".irp r, r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp, rbx, rdx, rcx, rax",
        "push \\r",
        ".endr",
        "mov rdi, [rsp + 8 * 16]",
        ".irp n, 0, 1, 2, 3, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        "pop qword ptr [rdi + 8 * \\n]",
        ".endr",
        ".irp r, rsi, rdi, r15, r14, r13, r12, rbp, rbx",
        "pop \\r",
        ".endr",
        "ret",
    )
}
