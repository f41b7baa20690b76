use fntrace_patcher::{
    BodyKind, PlanOptions, Probe, Refusal, Request, Section, Syscall, Technique,
};

use crate::sample::{BODY, CODE, Patched, STUB, STUBS, Sample, hex, jump, moved, relative};

const HOOKED: Result<Technique, Refusal> = Ok(Technique::Syscall);
const WRITE: &str = "
    b8 01 00 00 00     ; mov eax, 1
    0f 05              ; syscall
    48 3d 00 f0 ff ff  ; cmp rax, -4096
    c3                 ; ret";

fn both(address: u64) -> [Request; 2] {
    [
        Request::BeforeSyscall { address },
        Request::AfterSyscall { address },
    ]
}

fn before(sample: &Sample, address: u64) -> Patched {
    sample.patch(&[Request::BeforeSyscall { address }])
}

/// The way to the hook in `word`, written at `address`, for a `syscall` that ends at `end`.
fn hook(address: u64, word: u64, end: u64) -> Vec<u8> {
    [
        relative("48 8d 0d", address, end),              // lea rcx, [end]
        relative("4c 8d 1d", address + 7, address + 20), // lea r11, [back]
        relative("ff 25", address + 14, STUBS + 8 * word), // jmp [hook]
    ]
    .concat()
}

fn numbers(sample: &Sample) -> Vec<Option<Vec<u32>>> {
    let sites = sample.survey().syscalls().into_iter();
    sites.map(|site| site.numbers).collect()
}

#[test]
fn the_stubs_follow_the_contract_and_the_instruction_stays() {
    let mut patched = Sample::new(WRITE).patch(&both(CODE + 5));
    let (site, end, after) = (CODE + 5, CODE + 7, STUB + 32);
    assert_eq!(patched.plan.outcomes(), [HOOKED; 2]);
    assert_eq!(patched.edits(), [jump(CODE, STUB), jump(end, after)]);
    let stubs = [
        hex("b8 01 00 00 00"),
        hook(STUB + 5, 2, end),
        jump(STUB + 25, site).1,
        hex("cc cc"),
        hook(after, 3, end),
        hex("48 3d 00 f0 ff ff"),
        jump(after + 26, end + 6).1,
    ];
    assert_eq!(patched.stubs_from(STUB), stubs.concat());
    for offset in [5, 12, 19, 25] {
        assert_eq!(patched.locate(STUB + offset), moved(site, 0));
        assert_eq!(patched.locate(after + offset - 5), moved(end, 0));
    }
    let leads = |address: u64| patched.plan.leads_to_syscall((address - STUBS) as u32);
    assert_eq!(
        [STUB, STUB + 5, after + 20].map(leads),
        [true, false, false]
    );

    patched.patches.set_syscall_hooks(7, 8);
    let words = [7u64, 8].map(u64::to_le_bytes);
    assert_eq!(patched.stubs_from(STUBS + 16)[..16], *words.as_flattened());
}

#[test]
fn a_functions_jump_is_shared() {
    let read = Sample::new(
        "
        80 3d 00 20 00 00 00  ; cmp byte [threads], 0
        74 05                 ; je 0x100e
        31 c0                 ; xor eax, eax
        0f 05                 ; syscall
        c3 c3                 ; ret, ret",
    );
    let patched = read.patch(&[both(CODE + 11)[0], Request::Function { entry: CODE }]);
    let outcomes = [HOOKED, Ok(Technique::Jump)];
    assert_eq!(patched.plan.outcomes(), outcomes);
    assert_eq!(patched.edits(), [jump(CODE, STUB)]);
    assert!((patched.stubs_from(BODY + 15)).starts_with(&hook(BODY + 15, 2, CODE + 13)));
}

#[test]
fn a_probes_jump_is_shared() {
    let mut sample = Sample::new("90  48 83 c7 01  b0 01  0f 05  c3");
    sample.probes.push(Probe {
        address: CODE,
        operands: Vec::new(),
    });
    let patched = sample.patch(&[both(CODE + 7)[0], Request::Probe { probe: 0 }]);
    assert_eq!(patched.plan.outcomes(), [HOOKED, Ok(Technique::Probe)]);
    assert_eq!(patched.edits(), [jump(CODE, STUB)]);
}

#[test]
fn one_window_serves_the_call_before_it_and_the_call_after_it() {
    let sample = Sample::new("b8 01 00 00 00  0f 05  b8 01 00 00 00  0f 05  c3");
    let patched = sample.patch(&[both(CODE + 5), both(CODE + 12)].concat());
    assert_eq!(patched.plan.outcomes()[..3], [HOOKED; 3]);
    let second = STUB + 32;
    assert_eq!(patched.edits(), [jump(CODE, STUB), jump(CODE + 7, second)]);
    let stub = [
        hook(second, 3, CODE + 7),
        hex("b8 01 00 00 00"),
        hook(second + 25, 2, CODE + 14),
    ];
    assert!(patched.stubs_from(second).starts_with(&stub.concat()));
}

#[test]
fn a_branch_to_the_instruction_is_led_to_the_hook() {
    let retrying = Sample::new(
        "
        b8 01 00 00 00     ; mov eax, 1
        0f 05              ; syscall
        83 f8 fc           ; cmp eax, -4
        b8 01 00 00 00     ; mov eax, 1
        0f 84 f0 ff ff ff  ; je 0x1005
        c3                 ; ret",
    );
    let retargeted = (CODE + 17, relative("", CODE + 17, STUB + 5));
    assert_eq!(
        before(&retrying, CODE + 5).edits(),
        [jump(CODE, STUB), retargeted]
    );
}

#[test]
fn a_site_that_can_be_reached_past_the_hook_is_refused() {
    let after_call = Sample::new("48 89 f8  ff d6  0f 05  c3 ; mov rax, rdi, call rsi, syscall");
    for sample in [Sample::new(WRITE).landing(CODE + 5), after_call] {
        let patched = sample.patch(&both(CODE + 5));
        assert_eq!(patched.plan.outcomes(), [Err(Refusal::Crowded); 2]);
        assert_eq!(patched.edits(), []);
    }
    let inside = Sample::new("31 c0  b8 0f 05 00 00  c3 ; xor eax, eax, mov eax, 0x50f, ret");
    assert_eq!(inside.survey().syscalls(), []);
    assert_eq!(
        before(&inside, CODE + 3).outcome(),
        Err(Refusal::NotASyscall)
    );
}

#[test]
fn there_is_no_hook_after_it_where_other_code_lands() {
    let patched = Sample::new(WRITE).landing(CODE + 7).patch(&both(CODE + 5));
    assert_eq!(patched.plan.outcomes(), [HOOKED, Err(Refusal::Crowded)]);
}

#[test]
fn a_thread_in_the_call_stays_where_it_is() {
    let options = PlanOptions {
        page_size: Some(4096),
        has_switches: false,
    };
    let sample = Sample::new("31 ff  31 f6  31 c0  0f 05  31 ff  31 f6  31 d2  c3");
    let plan = sample.survey().plan_with(options, &both(CODE + 6));
    assert_eq!(plan.outcomes(), [HOOKED; 2]);
    let is_moved = |offset| plan.copy_of(CODE + offset).is_some();
    assert_eq!([4, 6, 8, 10].map(is_moved), [true, false, false, true]);
}

#[test]
fn numbers_are_followed_through_copies_branches_and_calls() {
    for (listing, expected) in [
        ("31 c0 ; xor eax, eax", Some(&[0][..])),
        ("31 c0  b0 38 ; xor eax, eax, mov al, 56", Some(&[56])),
        ("b0 38 ; mov al, 56", None),
        ("48 89 f8 ; mov rax, rdi", None),
        ("31 c0  ff c0 ; xor eax, eax, inc eax", None),
        ("31 c0  0f 44 c7 ; xor eax, eax, cmove eax, edi", None),
        (
            "31 c0  74 02  b0 07 ; xor eax, eax, je over mov al, 7",
            Some(&[0, 7]),
        ),
        (
            "bb 09 00 00 00  ff d6  89 d8 ; mov ebx, 9, call rsi, mov eax, ebx",
            Some(&[9]),
        ),
        (
            "ba 09 00 00 00  ff d6  89 d0 ; mov edx, 9, call rsi, mov eax, edx",
            None,
        ),
    ] {
        let sample = Sample::new(&format!("{listing}\n 0f 05 c3"));
        assert_eq!(numbers(&sample), [expected.map(Vec::from)], "{listing}");
    }
    let twice = Sample::new("31 c0  0f 05  0f 05  c3 ; the second has the first's result");
    assert_eq!(numbers(&twice), [Some(vec![0]), None]);
    assert_eq!(numbers(&Sample::new(WRITE).landing(CODE + 5)), [None]);
}

#[test]
fn code_without_a_symbol_is_hooked() {
    let stripped = Sample::default()
        .gap("e8 02 00 00 00  c3  90 ; call 0x1007, ret")
        .gap(WRITE);
    let (address, numbers) = (CODE + 12, Some(vec![1]));
    assert_eq!(stripped.survey().syscalls(), [Syscall { address, numbers }]);
    assert_eq!(stripped.patch(&both(address)).plan.outcomes(), [HOOKED; 2]);

    // The FDE of glibc's `clone` ends just before the instruction.
    let clone = Sample::new("b8 38 00 00 00 ; mov eax, 56").gap("0f 05 c3");
    assert_eq!(before(&clone, CODE + 5).edits(), [jump(CODE, STUB)]);
}

#[test]
fn data_is_not_taken_for_system_instructions() {
    let table = "b8 01 00 00 00  0f 05  8e e8  c3";
    let pointed_to = format!("48 8d 05 01 00 00 00  c3  {table}");
    let labelled = Sample::new("c3").body(BodyKind::Label, table);
    for sample in [
        Sample::new("c3").gap(table).gap("06 07 00 00"),
        Sample::new(&format!("{table} 06")),
        Sample::new(&pointed_to),
        Sample::new("c3").gap(table).landing(CODE + 1),
        labelled.landing(CODE + 1),
    ] {
        let survey = sample.survey();
        assert_eq!(
            (survey.syscalls(), survey.sets_reserved_register()),
            (vec![], false)
        );
    }
}

#[test]
fn setting_gs_is_told_from_using_it() {
    for (listing, sets) in [
        ("f3 48 0f ae df c3 ; wrgsbase rdi", true),
        ("f3 0f ae df c3 ; wrgsbase edi", true),
        ("8e ef c3 ; mov gs, edi", true),
        ("8e 2f c3 ; mov gs, [rdi]", true),
        ("57 0f a9 c3 ; push rdi, pop gs", true),
        ("0f b5 07 c3 ; lgs eax, [rdi]", true),
        ("f3 48 0f ae d7 c3 ; wrfsbase rdi", false),
        ("65 48 8b 07 c3 ; mov rax, gs:[rdi]", false),
        ("b8 8e e8 0f a9 c3 ; mov eax, 0xa90fe88e", false),
    ] {
        let sample = Sample::new(listing);
        assert_eq!(sample.survey().sets_reserved_register(), sets, "{listing}");
    }
}

#[test]
fn what_is_out_of_focus_is_never_moved() {
    let outcome = |focus: Option<std::ops::Range<u64>>| {
        let mut sample = Sample::new("31 c0  0f 05  c3 ; xor eax, eax, syscall, ret")
            .function("48 b8 01 02 03 04 05 06 07 08  c3 ; mov rax, 0x0807060504030201, ret");
        sample.focus = focus.map(|focus| vec![focus]);
        before(&sample, CODE + 2).outcome()
    };
    assert_eq!(outcome(None), HOOKED);
    assert_eq!(outcome(Some(CODE..CODE + 5)), Err(Refusal::Crowded));
}

#[test]
fn a_search_finds_what_straddles_its_blocks() {
    const BLOCK: usize = 128 << 10;
    let target = CODE + 3;
    for at in BLOCK - 8..BLOCK + 2 {
        let (mut bytes, place) = (vec![0x90; BLOCK + 32], CODE + at as u64);
        let code = [hex("0f 05"), relative("0f 84", place + 2, target)].concat();
        bytes[at..][..code.len()].copy_from_slice(&code);
        let section = Section {
            address: CODE,
            bytes: &bytes,
        };
        assert_eq!(section.system_opcodes(), [place]);
        let into = |start| section.branches_into(std::slice::from_ref(&(start..CODE + 8)));
        assert_eq!([into(CODE), into(target)], [vec![place + 4], vec![]]);
    }
}

#[test]
fn in_running_code_the_jump_keeps_clear_of_a_pages_end() {
    let options = PlanOptions {
        page_size: Some(8),
        has_switches: false,
    };
    let sample = Sample::new("48 89 f7  48 89 d6  b8 01 00 00 00  0f 05  c3");
    let plan = sample.survey().plan_with(options, &both(CODE + 11)[..1]);
    assert_eq!(plan.outcomes(), [HOOKED]);
    let is_moved_behind_the_jump = |offset| plan.copy_of(CODE + offset).is_some();
    assert_eq!([3, 6].map(is_moved_behind_the_jump), [false, true]);
}
