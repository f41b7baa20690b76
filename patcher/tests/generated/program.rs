//! Generates programs whose first instructions are as awkward as can be.
//!
//! They end, because a function only calls those of a higher number and every backward branch
//! spends some of r15. Addresses of code go only to r10 to r12 and the last cell, on which no
//! branch depends, so the counting build takes the same paths although its addresses differ.

use fastrand::Rng;
use fntrace_patcher::{Body, BodyKind, Module, Section};

use crate::assembler::{Item, Label, assemble};
use crate::machine::{
    CELLS, CODE, COUNTS, FIRST_SYSCALL_COUNTER, IDLE_COUNTER, MOST_SYSCALLS, PLT, SLOT, TABLES,
};

const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];
const GREATER: u8 = 0xf;
const NOT_GREATER: u8 = 0xe;
const SPEND: [u8; 3] = [0x49, 0xff, 0xcf]; // dec r15
/// Two system calls whose results never change.
pub(crate) const GETPID: u8 = 39;
pub(crate) const GETPPID: u8 = 110;

#[derive(Default)]
pub(crate) struct Program {
    items: Vec<Item>,
    labels: Vec<u64>,
    entries: Vec<Label>,
    roots: Vec<Label>,
    bodies: Vec<(Label, Label, BodyKind)>,
    /// Two entries each.
    tables: Vec<[Label; 2]>,
    /// Stands for `mcount`.
    idle: Label,
    idle_calls: Vec<Label>,
    syscalls: Vec<Label>,
}

pub(crate) struct Image {
    pub(crate) counting: bool,
    pub(crate) code: Vec<u8>,
    pub(crate) plt: Vec<u8>,
    pub(crate) tables: Vec<u8>,
    pub(crate) entries: Vec<u64>,
    pub(crate) roots: Vec<u64>,
    pub(crate) idle_calls: Vec<u64>,
    pub(crate) syscalls: Vec<u64>,
    bodies: Vec<Body>,
}

impl Image {
    pub(crate) fn module(&self) -> Module<'_> {
        let section = |address, bytes| vec![Section { address, bytes }];
        Module {
            code: section(CODE, &self.code),
            plt: section(PLT, &self.plt),
            data: section(TABLES, &self.tables),
            bodies: self.bodies.clone(),
            landings: self.roots.clone(),
            import_slots: vec![SLOT],
            ..Module::default()
        }
    }
}

impl Program {
    pub(crate) fn generate(rng: &mut Rng) -> Self {
        let mut program = Self::default();
        program.entries = (0..rng.usize(2..14)).map(|_| program.label()).collect();
        program.idle = program.label();
        let mut order: Vec<usize> = (0..program.functions()).collect();
        rng.shuffle(&mut order);
        let padded = rng.u8(..4);
        let mut cold_parts = Vec::new();
        for number in order {
            let mut function = Function {
                program: &mut program,
                rng,
                number,
                steps: Vec::new(),
                cold: Vec::new(),
            };
            function.generate();
            cold_parts.push(function.cold);
            if rng.u8(..3) < padded {
                program.bytes(&vec![[0x90, 0xcc][rng.usize(..2)]; rng.usize(..16)]);
            }
            if number == 0 || rng.u8(..3) == 0 {
                program.roots.push(program.entries[number]);
            }
        }
        for cold in cold_parts.into_iter().filter(|cold| !cold.is_empty()) {
            let start = program.here();
            program.items.extend(cold);
            program.end_body(start, BodyKind::Part);
        }
        program.push(Item::Label(program.idle));
        program.relative(&[0x48, 0xff, 0x05], COUNTS + 8 * IDLE_COUNTER as u64, &[]); // inc [counter]
        program.bytes(&[0xc3]);
        program.end_body(program.idle, BodyKind::Function);
        program
    }

    pub(crate) fn functions(&self) -> usize {
        self.entries.len()
    }

    /// In the counting build each function counts its own calls.
    pub(crate) fn assemble(&self, counting: bool) -> Image {
        let mut labels = self.labels.clone();
        let code = assemble(&self.items, CODE, &mut labels, counting);
        let addresses = |list: &[Label]| list.iter().map(|&label| labels[label]).collect();
        let tables = self.tables.iter().zip((TABLES..).step_by(8));
        let entry = |label: Label, table| (labels[label].wrapping_sub(table) as u32).to_le_bytes();
        let body = |&(start, end, kind): &(Label, Label, _)| Body {
            start: labels[start],
            size: labels[end] - labels[start],
            kind,
        };
        let to_slot = ((SLOT - (PLT + 11)) as u32).to_le_bytes();
        Image {
            counting,
            code,
            plt: [&ENDBR64[..], &[0xf2, 0xff, 0x25], &to_slot].concat(), // bnd jmp [slot]
            tables: tables
                .flat_map(|(cases, table)| cases.map(|case| entry(case, table)))
                .flatten()
                .collect(),
            entries: addresses(&self.entries),
            roots: addresses(&self.roots),
            idle_calls: addresses(&self.idle_calls),
            syscalls: addresses(&self.syscalls),
            bodies: self.bodies.iter().map(body).collect(),
        }
    }

    fn label(&mut self) -> Label {
        self.outside(0)
    }

    fn outside(&mut self, address: u64) -> Label {
        self.labels.push(address);
        self.labels.len() - 1
    }

    fn here(&mut self) -> Label {
        let label = self.label();
        self.push(Item::Label(label));
        label
    }

    fn end_body(&mut self, start: Label, kind: BodyKind) {
        let end = self.here();
        self.bodies.push((start, end, kind));
    }

    fn push(&mut self, item: Item) {
        self.items.push(item);
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.push(Item::Bytes(bytes.to_vec()));
    }

    fn relative(&mut self, before: &[u8], address: u64, after: &[u8]) {
        let label = self.outside(address);
        self.push(Item::Relative(before.to_vec(), label, after.to_vec()));
    }

    fn refer(&mut self, opcode: &[u8], label: Label) {
        self.push(Item::Relative(opcode.to_vec(), label, Vec::new()));
    }
}

struct Function<'p> {
    program: &'p mut Program,
    rng: &'p mut Rng,
    number: usize,
    /// A label before each step, and one before the epilogue. Flags are dead at all of them.
    steps: Vec<Label>,
    cold: Vec<Item>,
}

impl Function<'_> {
    fn generate(&mut self) {
        let entry = self.program.entries[self.number];
        let counter = self.program.outside(COUNTS + 8 * self.number as u64);
        self.program.push(Item::Label(entry));
        self.program.push(Item::Count(counter));
        if self.rng.u8(..10) == 0 {
            let data = self.rng.u32(..).to_le_bytes();
            self.program.bytes(&[0xeb, 6, b'v', b'2']); // jmp over `-fsanitize=function`'s data
            self.program.bytes(&data);
        }
        if self.rng.u8(..6) == 0 {
            self.program.bytes(&ENDBR64);
        }
        let steps = [0, 0, 1, 1, 2, 3, 5, 9][self.rng.usize(..8)];
        self.steps = (0..=steps).map(|_| self.program.label()).collect();
        let saved = (self.rng.u8(..3) == 0).then(|| self.register());
        if let Some(register) = saved {
            self.program.bytes(&[0x50 + register]); // push
        }
        for step in 0..steps {
            self.program.push(Item::Label(self.steps[step]));
            self.step(step, saved.is_some());
        }
        self.program.push(Item::Label(self.steps[steps]));
        if let Some(register) = saved {
            self.program.bytes(&[0x58 + register]); // pop
        }
        match (self.rng.u8(..8), self.callee()) {
            (0 | 1, Some(callee)) => self.branch(None, callee),
            (2, _) => self.program.relative(&[0xff, 0x25], SLOT, &[]), // jmp [slot]
            _ => self.program.bytes(&[0xc3]),
        }
        self.program.end_body(entry, BodyKind::Function);
    }

    fn step(&mut self, step: usize, has_frame: bool) {
        let (a, b) = (self.register(), self.register());
        let pair = 0xc0 | a << 3 | b;
        let cell = CELLS + 8 * self.rng.u64(..3);
        let earlier = self.steps[self.rng.usize(..=step.min(2))];
        let later = self.steps[self.rng.usize(step + 1..self.steps.len())];
        let condition = Some([2, 4, 5, 8, 9, 0xc][self.rng.usize(..6)]);
        let (choice, callee) = (self.rng.u8(..28), self.callee());
        let program = &mut *self.program;
        match (choice, callee) {
            (0, _) => program.bytes(&[0x90 + a]),             // xchg eax, a
            (1, _) => program.bytes(&[0x48, 0x31, pair]),     // xor b, a
            (2, _) => program.bytes(&[0x48, 0x6b, pair, 37]), // imul a, b, 37
            (3, _) => program.bytes(&[0x0f, 0x1f, 0x44, 0, 0]), // nop
            (4, _) => program.relative(&[0x48, 0x83, 0x05], cell, &[3]), // add qword [cell], 3
            (5, _) => program.relative(&[0x03, a << 3 | 5], cell, &[]), // add a, [cell]
            (6, _) => {
                program.bytes(&[0x89, 0x44 | a << 3, 0x24, 0xf8]); // mov [rsp-8], a
                program.bytes(&[0x03, 0x44 | b << 3, 0x24, 0xf8]); // add b, [rsp-8]
            }
            (7 | 8, _) => {
                program.bytes(&[0x39, pair]); // cmp b, a
                self.branch(condition, later);
            }
            // jrcxz or loop, over add b, a
            (9, _) => program.bytes(&[0xe2 + a % 2, 2, 0x01, pair]),
            (10 | 11, _) => {
                program.bytes(&SPEND);
                self.branch(Some(GREATER), earlier);
            }
            (12, _) => {
                let cold = program.label();
                program.bytes(&[0x39, pair]); // cmp b, a
                self.branch(condition, cold);
                let short = self.rng.bool();
                self.cold.extend([
                    Item::Label(cold),
                    Item::Bytes([[0x48, 0x11, pair], SPEND].concat()), // adc b, a
                    Item::Branch(Some(GREATER), earlier, short),
                    Item::Branch(None, later, short),
                ]);
            }
            (13, _) => self.switch(a, [earlier, later]),
            (14, _) => program.relative(&[0xff, 0x15], SLOT, &[]), // call [slot]
            (15, _) => program.relative(&[0xe8], PLT, &[]),
            (16, _) => {
                program.relative(&[0x4c, 0x8b, 0x25], SLOT, &[]); // mov r12, [slot]
                program.bytes(&[0x41, 0xff, 0xd4, 0x45, 0x31, 0xe4]); // call r12; xor r12d, r12d
            }
            (17, _) => {
                let call = program.here();
                program.idle_calls.push(call);
                program.refer(&[0xe8], program.idle);
            }
            (18, _) => {
                // mov r11, [return address]; add [last cell], r11
                program.bytes(&[0x4c, 0x8b, 0x5c, 0x24, 8 * u8::from(has_frame)]);
                program.relative(&[0x4c, 0x01, 0x1d], CELLS + 24, &[]);
            }
            (19..=21, Some(callee)) => program.refer(&[0xe8], callee),
            (22, Some(callee)) => {
                program.refer(&[0x4c, 0x8d, 0x1d], callee); // lea r11, [callee]
                program.bytes(&[0x41, 0xff, 0xd3]); // call r11
            }
            (23, Some(callee)) => {
                program.refer(&[0x4c, 0x8d, 0x1d], callee); // lea r11, [callee]
                program.bytes(&[0x41, 0x53, 0xff, 0x14, 0x24, 0x41, 0x5b]); // push r11; call [rsp]; pop r11
            }
            (24, Some(callee)) if !has_frame => {
                program.bytes(&[0x39, pair]); // cmp b, a
                self.branch(condition, callee);
            }
            (25 | 26, _) if program.syscalls.len() < MOST_SYSCALLS => self.syscall(pair, condition),
            _ => program.bytes(&[0x01, pair]), // add b, a
        }
    }

    fn syscall(&mut self, pair: u8, condition: Option<u8>) {
        let number = |number: u8| [0xb8, number, 0, 0, 0]; // mov eax, number
        let (site, end) = (self.program.label(), self.program.label());
        let shape = self.rng.u8(..7);
        // The carry is used afterwards, which shows whether the hooks have kept the flags.
        let sets_flags = shape > 1 || self.rng.bool();
        if sets_flags {
            self.program.bytes(&[0x39, pair]); // cmp b, a
        }
        self.program.bytes(&number(GETPID));
        match shape {
            1 => self.program.bytes(&[0x89, 0xc1, 0x89, 0xc8]), // mov ecx, eax; mov eax, ecx
            2 => {
                self.branch(condition, site);
                self.program.bytes(&[0xb0, GETPPID]); // mov al, number
            }
            3 => {
                self.branch(None, site);
                self.program.bytes(&vec![0x90; self.rng.usize(..8)]);
            }
            4 => self.branch(condition, end),
            _ => {}
        }
        let counter = FIRST_SYSCALL_COUNTER + self.program.syscalls.len();
        let counter = self.program.outside(COUNTS + 8 * counter as u64);
        self.program.syscalls.push(site);
        self.program.items.extend([
            Item::Label(site),
            Item::Count(counter),
            Item::Bytes(vec![0x0f, 0x05]),
            Item::Label(end),
        ]);
        if sets_flags {
            self.program.bytes(&[0x11, 0xc2]); // adc edx, eax
        }
        // Where the `syscall` can be jumped over, rcx is live behind it.
        if shape == 4 {
            self.program.bytes(&[0x49, 0x01, 0xca]); // add r10, rcx
        }
        self.program.bytes(&[0x89, 0xc1, 0x41, 0x89, 0xc3]); // mov ecx, eax; mov r11d, eax
        if shape == 5 {
            self.program.bytes(&[&number(GETPPID)[..], &SPEND].concat());
            self.branch(Some(GREATER), site);
        }
    }

    fn switch(&mut self, register: u8, cases: [Label; 2]) {
        self.program.bytes(&SPEND);
        self.branch(Some(NOT_GREATER), cases[1]);
        let program = &mut *self.program;
        let table = TABLES + 8 * program.tables.len() as u64;
        program.tables.push(cases);
        program.bytes(&[0x41, 0x89, 0xc3 | register << 3]); // mov r11d, register
        program.bytes(&[0x41, 0x83, 0xe3, 0x01]); // and r11d, 1
        program.relative(&[0x4c, 0x8d, 0x15], table, &[]); // lea r10, [table]
        program.bytes(&[0x4f, 0x63, 0x1c, 0x9a]); // movsxd r11, [r10+r11*4]
        program.bytes(&[0x4d, 0x01, 0xd3, 0x41, 0xff, 0xe3]); // add r11, r10; jmp r11
    }

    fn branch(&mut self, condition: Option<u8>, target: Label) {
        let short = self.rng.u8(..4) > 0;
        self.program.push(Item::Branch(condition, target, short));
    }

    /// One of the first eight registers, but not rsp.
    fn register(&mut self) -> u8 {
        [0, 1, 2, 3, 5, 6, 7][self.rng.usize(..7)]
    }

    fn callee(&mut self) -> Option<Label> {
        let later = &self.program.entries[self.number + 1..];
        self.rng.choice(later).copied()
    }
}
