//! Writes the stub area: hook calls, and copies of moved instructions.

use iced_x86::{Code, ConstantOffsets, Encoder, Instruction, Mnemonic, Register};

use crate::arch::{branch_target, is_call};
use crate::marks::{Mark, Place};
use crate::plan::{Plan, SWITCH_ON, add};

const INT3: u8 = 0xcc;

/// What a displacement in a stub leads to.
#[derive(Clone, Copy, Debug)]
pub(super) enum Target {
    /// An address in the module, whatever is patched there.
    Module(u64),
    /// Wherever the program's branch at `source` must now go to reach `target`.
    Branch { source: u64, target: u64 },
    /// An offset in the stub area.
    Stub(u32),
}

/// A 32-bit displacement that is filled in once all stubs are laid out.
#[derive(Clone, Copy, Debug)]
pub(super) struct Link {
    at: u32,
    /// The end of its instruction.
    from: u32,
    pub(super) target: Target,
}

pub(super) struct StubWriter {
    pub(super) plan: Plan,
    pub(super) links: Vec<Link>,
    has_switches: bool,
}

impl StubWriter {
    pub(super) fn new(has_switches: bool) -> Self {
        let plan = Plan {
            stubs: vec![0; 8 * crate::HOOK_WORDS],
            ..Plan::default()
        };
        Self {
            plan,
            links: Vec::new(),
            has_switches,
        }
    }

    pub(super) fn offset(&self) -> u32 {
        self.plan.stubs.len() as u32
    }

    /// Pads to a fetch block, and returns the offset.
    pub(super) fn align(&mut self) -> u32 {
        let len = self.plan.stubs.len().next_multiple_of(16);
        self.plan.stubs.resize(len, INT3);
        self.offset()
    }

    pub(super) fn mark(&mut self, mark: Mark) {
        self.plan.marks.push(self.offset(), mark);
    }

    pub(super) fn mark_moved(&mut self, original: u64, stack_bytes: u8) {
        self.mark(Mark::moved(original, stack_bytes));
    }

    pub(super) fn bytes(&mut self, bytes: &[u8]) {
        self.plan.stubs.extend_from_slice(bytes);
    }

    /// Writes an instruction that ends in a displacement.
    pub(super) fn linked(&mut self, opcode: &[u8], target: Target) {
        self.bytes(opcode);
        self.bytes(&[0; 4]);
        let from = self.offset();
        self.links.push(Link {
            at: from - 4,
            from,
            target,
        });
    }

    pub(super) fn jump(&mut self, target: Target) {
        self.linked(&[0xe9], target);
    }

    /// Writes the start of a function's or an import's stub.
    pub(super) fn entry_hook(&mut self, request: u32, before: Mark) {
        if self.has_switches {
            self.mark(before);
            self.bytes(&[0xeb, SWITCH_ON]); // jmp short
            self.plan.switches.push((self.offset() - 1, request));
        }
        self.hook_call(request, before);
    }

    /// Writes the three instructions that every hooked stub starts with.
    pub(super) fn hook_call(&mut self, request: u32, before: Mark) {
        self.mark(before);
        self.bytes(&[0xc7, 0x44, 0x24, 0xf0]); // mov dword [rsp-16], cookie
        self.plan.cookies.push((self.offset(), request));
        self.bytes(&[0; 4]);
        self.linked(&[0xff, 0x15], Target::Stub(0)); // call [rip+hook]
        self.mark(Mark::Known(Place::AtDispatch));
        self.bytes(&[0xff, 0x64, 0x24, 0xc8]); // jmp [rsp-56]
    }

    /// Writes the jump to the hook in `word`, beside a `syscall` that ends at `end`. The instruction
    /// overwrites rcx and r11, so they are free on both sides of it.
    pub(super) fn syscall_hook(&mut self, word: u32, end: u64) {
        self.linked(&[0x48, 0x8d, 0x0d], Target::Module(end)); // lea rcx, [rip+end]
        self.bytes(&[0x4c, 0x8d, 0x1d, 6, 0, 0, 0]); // lea r11, [rip+back]
        self.linked(&[0xff, 0x25], Target::Stub(8 * word)); // jmp [rip+hook]
    }

    /// Tells a `std` that stands for a `ret` from a true entry, which goes on to `stub`. The `std`
    /// goes on to what is written next.
    pub(super) fn flag_test(&mut self, entry: u64, stub: u32) {
        let before = Mark::Known(Place::BeforeHook { entry });
        self.mark(before);
        self.bytes(&[0x9c]); // pushfq
        self.mark_moved(entry, 8);
        self.bytes(&[0xf6, 0x44, 0x24, 0x01, 0x04]); // test byte [rsp+1], 4
        self.bytes(&[0x48, 0x8d, 0x64, 0x24, 0x08]); // lea rsp, [rsp+8]
        self.mark(before);
        self.linked(&[0x0f, 0x84], Target::Stub(stub)); // jz stub
        self.bytes(&[0xfc]); // cld
    }

    /// Writes a copy of an instruction. `import` is the stub that stands for its GOT operand.
    pub(super) fn moved(
        &mut self,
        instruction: &Instruction,
        bytes: &[u8],
        offsets: ConstantOffsets,
        import: Option<u32>,
    ) {
        let source = instruction.ip();
        self.mark_moved(source, 0);
        let direct = branch_target(instruction).map(|target| Target::Branch { source, target });
        let target = import.map(Target::Stub).or(direct);
        match (instruction.mnemonic(), target) {
            _ if is_call(instruction) => self.call(instruction, target),
            (Mnemonic::Jmp, Some(target)) => self.jump(target),
            (Mnemonic::Mov, Some(target)) => {
                self.linked(&load_to_lea(bytes)[..bytes.len() - 4], target)
            }
            (_, Some(target)) => self.conditional(instruction, bytes, target),
            (_, None) => self.copy(instruction, bytes, offsets),
        }
    }

    fn copy(&mut self, instruction: &Instruction, bytes: &[u8], offsets: ConstantOffsets) {
        let at = self.offset() + offsets.displacement_offset() as u32;
        self.bytes(bytes);
        if instruction.memory_base() == Register::RIP {
            self.plan.stubs[at as usize..][..4].fill(0);
            let target = Target::Module(instruction.memory_displacement64());
            self.links.push(Link {
                at,
                from: self.offset(),
                target,
            });
        }
    }

    fn conditional(&mut self, instruction: &Instruction, bytes: &[u8], target: Target) {
        let len = bytes.len();
        if instruction.is_jcc_near() {
            self.linked(&[0x0f, bytes[len - 5]], target);
        } else if instruction.is_jcc_short() {
            self.linked(&[0x0f, bytes[len - 2] + 0x10], target);
        } else {
            // `loop` and `jrcxz` have no long form: branch over a short jump, to a long one.
            self.bytes(&bytes[..len - 1]);
            self.bytes(&[2]);
            self.mark_moved(instruction.next_ip(), 0);
            self.bytes(&[0xeb, 5]);
            self.mark_moved(instruction.near_branch64(), 0);
            self.jump(target);
        }
    }

    /// Pushes the original return address, by which exception tables know the call, and jumps.
    fn call(&mut self, call: &Instruction, target: Option<Target>) {
        self.bytes(&[0xff, 0x35, 0, 0, 0, 0]); // push [rip+word]
        let pushed = self.offset();
        self.mark_moved(call.ip(), 8);
        match target {
            Some(target) => self.jump(target),
            None => self.jump_like(call),
        }
        let word = self.offset();
        add(&mut self.plan.stubs, pushed - 4, word - pushed);
        self.plan.words.push(word);
        self.bytes(&call.next_ip().to_le_bytes());
    }

    /// Jumps to where an indirect call leads, with its return address already pushed.
    fn jump_like(&mut self, call: &Instruction) {
        let mut jump = *call;
        jump.set_code(Code::Jmp_rm64);
        if jump.memory_base() == Register::RSP {
            jump.set_memory_displacement64(jump.memory_displacement64() + 8);
            jump.set_memory_displ_size(8);
        }
        let mut encoder = Encoder::new(64);
        encoder
            .encode(&jump, call.ip())
            .expect("`jmp` takes every operand that `call` takes");
        let offsets = encoder.get_constant_offsets();
        self.copy(&jump, &encoder.take_buffer(), offsets);
    }

    /// Fills in a link that leads to an offset in the stub area.
    pub(super) fn resolve_within(&mut self, link: Link, offset: u32) {
        add(
            &mut self.plan.stubs,
            link.at,
            offset.wrapping_sub(link.from),
        );
    }

    /// Fills in a link that leads to the module.
    pub(super) fn resolve_to_module(&mut self, link: Link, address: u64) {
        add(
            &mut self.plan.stubs,
            link.at,
            (address as u32).wrapping_sub(link.from),
        );
        self.plan.to_module.push(link.at);
        self.must_reach(address);
    }

    pub(super) fn must_reach(&mut self, address: u64) {
        let address = address as i64;
        let (low, high) = self.plan.span.unwrap_or((address, address));
        self.plan.span = Some((low.min(address), high.max(address)));
    }
}

/// Turns `mov reg, [rip+x]` into `lea reg, [rip+x]`.
pub(super) fn load_to_lea(load: &[u8]) -> [u8; 15] {
    let mut lea = [0; 15];
    lea[..load.len()].copy_from_slice(load);
    lea[load.len() - 6] = 0x8d;
    lea
}
