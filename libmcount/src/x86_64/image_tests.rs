//! Checks the machine code of the built runtime.

use crate::{DIRECTORY, IMAGE};
use goblin::elf::Elf;
use iced_x86::{Decoder, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess};

fn section(name: &str) -> std::ops::Range<usize> {
    let elf = Elf::parse(IMAGE).unwrap();
    let mut sections = elf.section_headers.iter();
    let found = sections
        .find(|section| &elf.shdr_strtab[section.sh_name] == name)
        .unwrap();
    assert_eq!(found.sh_addr, found.sh_offset);
    found.file_range().unwrap()
}

fn decode(range: std::ops::Range<usize>) -> Vec<Instruction> {
    let start = range.start as u64;
    Decoder::with_ip(64, &IMAGE[range], start, 0)
        .into_iter()
        .collect()
}

#[test]
fn changes_only_general_registers() {
    let mut factory = InstructionInfoFactory::new();
    let code = decode(section(".text"));
    assert!(code.len() > 300);
    for instruction in code {
        assert!(!instruction.is_invalid(), "at {:#x}", instruction.ip());
        for used in factory.info(&instruction).used_registers() {
            let register = used.register();
            let is_saved = instruction.mnemonic() == Mnemonic::Fxsave
                || instruction.mnemonic() == Mnemonic::Movups && used.access() == OpAccess::Read;
            assert!(
                is_saved || register.is_gpr() || register.is_segment_register(),
                "{register:?} at {:#x}",
                instruction.ip()
            );
        }
    }
}

#[test]
fn makes_system_calls_only_for_the_tracer_and_to_nap() {
    let remote = u64::from(DIRECTORY.remote_call.start)..u64::from(DIRECTORY.remote_call.end);
    let code = decode(section(".text"));
    let calls: Vec<_> = code
        .iter()
        .filter(|instruction| instruction.mnemonic() == Mnemonic::Syscall)
        .collect();
    let others = [DIRECTORY.finish_syscall.start, DIRECTORY.nap.end - 2].map(u64::from);
    let is_tracers = |at| remote.contains(&at) || others.contains(&at);
    assert_eq!(calls.len(), 4);
    assert!(calls.iter().all(|call| is_tracers(call.ip())));
}

#[test]
fn restartable_spans_commit_last_and_leave_the_stack_alone() {
    for span in DIRECTORY.restartable {
        let code = decode(span.start as usize..span.end as usize);
        let (commit, before) = code.split_last().unwrap();
        if span.start == DIRECTORY.nap.start {
            assert_eq!(commit.mnemonic(), Mnemonic::Syscall);
        } else {
            assert_eq!(commit.mnemonic(), Mnemonic::Add);
            assert_eq!(commit.segment_prefix(), iced_x86::Register::GS);
        }
        for instruction in before {
            assert_eq!(instruction.stack_pointer_increment(), 0);
            assert_ne!(instruction.flow_control(), FlowControl::Call);
        }
    }
}

#[test]
fn directory_finds_the_unwind_table() {
    assert_eq!(
        DIRECTORY.unwind_table as usize,
        section(".eh_frame_hdr").start
    );
}
