//! Writes copies of instructions that work the same from a stub.

use iced_x86::{Code, Encoder, Instruction, Mnemonic, Register};

use super::instruction::{branch_target, decoder, is_call};
use super::stubs::add_to_displacement;
use crate::request::Refusal;
use crate::stub_area::{StubWriter, Target};

pub(crate) fn check_movable(instruction: &Instruction) -> Result<(), Refusal> {
    let movable = match instruction.mnemonic() {
        Mnemonic::INVALID => return Err(Refusal::NotInstructions),
        // Threads block in these and are interrupted there, and the kernel shows their address.
        Mnemonic::Syscall
        | Mnemonic::Sysenter
        | Mnemonic::Int
        | Mnemonic::Int1
        | Mnemonic::Int3 => false,
        Mnemonic::Xbegin => false,
        _ if instruction.memory_base() == Register::EIP => false,
        Mnemonic::Call => match instruction.code() {
            Code::Call_rel32_64 => true,
            Code::Call_rm64 => survives_push(instruction),
            _ => false,
        },
        _ => true,
    };
    movable.then_some(()).ok_or(Refusal::Unmovable)
}

/// A moved call pushes its return address before it reads its operand.
fn survives_push(call: &Instruction) -> bool {
    match call.memory_base() {
        Register::RSP => {
            let offset = call.memory_displacement64();
            call.memory_index() == Register::None && offset < i32::MAX as u64 - 8
        }
        Register::ESP => false,
        _ => call.op0_register() != Register::RSP,
    }
}

impl StubWriter {
    /// Writes a copy of an instruction. `import` is the stub that stands for its GOT operand.
    pub(crate) fn relocate(
        &mut self,
        instruction: &Instruction,
        bytes: &[u8],
        import: Option<u32>,
    ) {
        let source = instruction.ip();
        self.set_moved_place(source, 0);
        let direct = branch_target(instruction).map(|target| Target::Branch { source, target });
        let target = import.map(Target::Stub).or(direct);
        match (instruction.mnemonic(), target) {
            _ if is_call(instruction) => self.call(instruction, target),
            (Mnemonic::Jmp, Some(target)) => self.jump(target),
            (Mnemonic::Mov, Some(target)) => {
                self.linked(&load_to_lea(bytes)[..bytes.len() - 4], target)
            }
            (_, Some(target)) => self.conditional(instruction, bytes, target),
            (_, None) => self.copy(instruction, bytes),
        }
    }

    fn copy(&mut self, instruction: &Instruction, bytes: &[u8]) {
        let start = self.offset();
        self.bytes(bytes);
        if instruction.memory_base() == Register::RIP {
            let mut decoder = decoder(bytes, 0);
            let decoded = decoder.decode();
            let at = start + decoder.get_constant_offsets(&decoded).displacement_offset() as u32;
            self.area.bytes[at as usize..][..4].fill(0);
            self.link(at, Target::Module(instruction.memory_displacement64()));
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
            self.set_moved_place(instruction.next_ip(), 0);
            self.bytes(&[0xeb, 5]);
            self.set_moved_place(instruction.near_branch64(), 0);
            self.jump(target);
        }
    }

    /// Pushes the original return address, by which exception tables know the call, and jumps.
    fn call(&mut self, call: &Instruction, target: Option<Target>) {
        self.bytes(&[0xff, 0x35, 0, 0, 0, 0]); // push [rip+word]
        let pushed = self.offset();
        self.set_moved_place(call.ip(), 8);
        match target {
            Some(target) => self.jump(target),
            None => self.jump_like(call),
        }
        let word = self.offset();
        add_to_displacement(&mut self.area.bytes, pushed - 4, word - pushed);
        self.area.words.push(word);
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
        self.copy(&jump, &encoder.take_buffer());
    }
}

/// Turns `mov reg, [rip+x]` into `lea reg, [rip+x]`.
pub(super) fn load_to_lea(load: &[u8]) -> [u8; 15] {
    let mut lea = [0; 15];
    lea[..load.len()].copy_from_slice(load);
    lea[load.len() - 6] = 0x8d;
    lea
}
