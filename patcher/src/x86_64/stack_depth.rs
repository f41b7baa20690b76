//! Follows the stack depth through a body, to see whether it touches its return address.
//!
//! It rides on the survey's one linear pass. A forward branch hands its frame to its target; code
//! that no forward branch reaches (table cases, landing pads) is taken to run in the full frame.

use iced_x86::{Instruction, Mnemonic, OpKind, Register};

use super::instruction::{decoder, ends_flow};

/// How far rsp and rbp are below the return address, where that is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Frame {
    rsp: Option<i32>,
    rbp: Option<i32>,
}

impl Frame {
    pub(crate) const AT_ENTRY: Self = Self {
        rsp: Some(0),
        rbp: None,
    };

    /// How far rsp is below the return address.
    pub(crate) fn depth(self) -> Option<u32> {
        self.rsp?.try_into().ok()
    }
}

impl Default for Frame {
    fn default() -> Self {
        Self::AT_ENTRY
    }
}

/// How high a body reaches on the stack. It spares most cold parts a second pass.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reach {
    from_rsp: i32,
    past_saved_rbp: bool,
}

impl Reach {
    pub(crate) fn may_touch_return_address(self, frame: Frame) -> bool {
        frame.rsp.is_some_and(|depth| self.from_rsp >= depth)
            || (frame.rbp == Some(8) && self.past_saved_rbp)
    }
}

#[derive(Default)]
pub(crate) struct FrameTracker {
    start: u64,
    now: Frame,
    full: Frame,
    /// Whether `full` was seen at a call, where it may include stack arguments.
    full_at_call: bool,
    /// The depth at which a stack-probing loop stops, which compilers keep in r11.
    probe: Option<i32>,
    /// For each byte of the body, 0 or the number of the frame that a branch brings there.
    arrivals: Vec<u8>,
    frames: Vec<Frame>,
    pub(crate) reach: Reach,
    pub(crate) touches_return_address: bool,
}

impl FrameTracker {
    /// Starts on a new body, keeping the buffers.
    pub(crate) fn begin(&mut self, start: u64, len: usize, frame: Frame) {
        let mut arrivals = std::mem::take(&mut self.arrivals);
        let mut frames = std::mem::take(&mut self.frames);
        arrivals.clear();
        arrivals.resize(len, 0);
        frames.clear();
        *self = Self {
            start,
            now: frame,
            full: frame,
            arrivals,
            frames,
            ..Self::default()
        };
    }

    pub(crate) fn frame(&self) -> Frame {
        self.now
    }

    /// The deepest frame in which the body has branched so far.
    pub(crate) fn full_frame(&self) -> Frame {
        self.full
    }

    /// Notes that a branch reaches `target` with `frame`.
    pub(crate) fn arrive(&mut self, target: u64, frame: Frame) {
        let offset = target.wrapping_sub(self.start) as usize;
        let Some(arrival) = self.arrivals.get_mut(offset) else {
            return;
        };
        let known = self.frames.iter().rposition(|&other| other == frame);
        if let Ok(number) = u8::try_from(known.unwrap_or(self.frames.len()) + 1) {
            *arrival = number;
            if known.is_none() {
                self.frames.push(frame);
            }
        }
    }

    /// Follows the next instruction. If that is a branch, `frame` then holds at its target too.
    #[inline(always)]
    pub(crate) fn step(&mut self, instruction: &Instruction, after_end_of_flow: bool) {
        match self.arrivals.get((instruction.ip() - self.start) as usize) {
            Some(&number @ 1..) => self.now = self.frames[usize::from(number) - 1],
            _ if after_end_of_flow => self.now = self.full,
            _ => {}
        }
        if matches!(instruction.memory_base(), Register::RSP | Register::RBP) {
            self.access(instruction);
        }
        match instruction.mnemonic() {
            Mnemonic::Push | Mnemonic::Pushfq => self.push(instruction),
            Mnemonic::Pop | Mnemonic::Popfq => self.pop(instruction.op0_register()),
            Mnemonic::Leave => {
                self.now.rsp = self.now.rbp;
                self.pop(Register::RBP);
            }
            Mnemonic::Call => {
                if self.full == Frame::AT_ENTRY {
                    self.full_at_call = true;
                    self.full = self.now;
                }
            }
            _ if instruction.op0_kind() == OpKind::NearBranch64 => {
                self.arrive(instruction.near_branch64(), self.now);
                self.deepen();
            }
            Mnemonic::Jmp => self.deepen(),
            _ => self.assign(instruction),
        }
    }

    /// Runs over a whole body.
    pub(crate) fn run(&mut self, code: &[u8]) -> bool {
        let mut after_end_of_flow = false;
        for instruction in decoder(code, self.start) {
            self.step(&instruction, after_end_of_flow);
            after_end_of_flow = ends_flow(&instruction);
        }
        self.touches_return_address
    }

    fn deepen(&mut self) {
        let is_deeper = match (self.now.rsp, self.full.rsp) {
            (Some(now), _) if self.full_at_call => now > 0,
            (Some(now), Some(full)) => now >= full,
            (now, _) => now.is_none(),
        };
        if is_deeper {
            (self.full, self.full_at_call) = (self.now, false);
        }
    }

    fn access(&mut self, instruction: &Instruction) {
        // `lock or [rsp], 0` is how compilers write a fence.
        let is_fence =
            instruction.has_lock_prefix() && matches!(instruction.try_immediate(1), Ok(0));
        if is_fence
            || instruction.memory_index() != Register::None
            || instruction.mnemonic() == Mnemonic::Nop
            || instruction.op0_register() == Register::RSP
        {
            return;
        }
        let offset = displacement(instruction);
        let depth = if instruction.memory_base() == Register::RSP {
            self.reach.from_rsp = self.reach.from_rsp.max(offset);
            self.now.rsp
        } else {
            self.reach.past_saved_rbp |= offset == 8;
            self.now.rbp
        };
        self.touches_return_address |= depth == Some(offset);
    }

    fn push(&mut self, instruction: &Instruction) {
        // After realigning the stack gcc pushes a copy of the return address, and reads that copy.
        let is_copy = (self.now.rsp, self.now.rbp) == (None, None)
            && instruction.op0_kind() == OpKind::Memory
            && displacement(instruction) == -8;
        self.now.rsp = if is_copy {
            Some(0)
        } else {
            deeper(self.now.rsp, 8)
        };
    }

    fn pop(&mut self, register: Register) {
        self.touches_return_address |= self.now.rsp == Some(0);
        self.now.rsp = deeper(self.now.rsp, -8);
        match register {
            Register::RBP => self.now.rbp = None,
            Register::RSP => self.now.rsp = None,
            _ => {}
        }
    }

    #[inline(always)]
    fn assign(&mut self, instruction: &Instruction) {
        let mnemonic = instruction.mnemonic();
        let from = instruction.op1_register();
        match instruction.op0_register() {
            Register::RSP if mnemonic == Mnemonic::Cmp => {
                if from == Register::R11 {
                    self.now.rsp = self.probe;
                }
            }
            Register::RSP => self.now.rsp = self.result(instruction, self.now.rsp),
            Register::RBP | Register::EBP => {
                if !matches!(mnemonic, Mnemonic::Cmp | Mnemonic::Test) {
                    self.now.rbp = self.result(instruction, None);
                }
            }
            Register::R11 => self.probe = self.result(instruction, self.probe),
            _ => {
                self.touches_return_address |=
                    from == Register::RSP && mnemonic == Mnemonic::Mov && self.now.rsp == Some(0);
            }
        }
    }

    /// The depth that `instruction` leaves in its destination, which held `before`.
    fn result(&self, instruction: &Instruction, before: Option<i32>) -> Option<i32> {
        let depth_in = |register| match register {
            Register::RSP => self.now.rsp,
            Register::RBP => self.now.rbp,
            _ => None,
        };
        let immediate = || instruction.try_immediate(1).ok().map(|value| value as i32);
        match instruction.mnemonic() {
            Mnemonic::Sub => deeper(before, immediate()?),
            Mnemonic::Add => before?.checked_sub(immediate()?),
            Mnemonic::Mov => depth_in(instruction.op1_register()),
            Mnemonic::Lea if instruction.memory_index() == Register::None => {
                depth_in(instruction.memory_base())?.checked_sub(displacement(instruction))
            }
            _ => None,
        }
    }
}

fn deeper(depth: Option<i32>, by: i32) -> Option<i32> {
    depth?.checked_add(by)
}

fn displacement(instruction: &Instruction) -> i32 {
    instruction.memory_displacement64() as i32
}

/// Whether the function made of `code` reads, writes, pops or takes the address of its return
/// address.
pub fn reads_return_address(code: &[u8]) -> bool {
    let code = &code[super::entry_data::data_len(code)..];
    let mut tracker = FrameTracker::default();
    tracker.begin(0, code.len(), Frame::AT_ENTRY);
    tracker.run(code)
}
