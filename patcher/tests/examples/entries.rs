use fntrace_patcher::{BodyKind, OutOfReach, Place, Placement, Refusal, Request, Technique};

use crate::sample::{BIAS, BODY, CODE, DATA, STUB, STUBS, Sample, hex, jump, moved, relative};

const FRAMED: &str = "
    55            ; push rbp
    48 89 e5      ; mov rbp, rsp
    31 c0         ; xor eax, eax
    5d            ; pop rbp
    c3            ; ret";
const PADDING: &str = "cc cc cc cc cc";

#[test]
fn a_stub_follows_the_contract() {
    let patched = Sample::new(FRAMED).hook();
    assert_eq!(patched.outcome(), Ok(Technique::Jump));
    assert_eq!(patched.edits(), [jump(CODE, STUB)]);
    assert_eq!(patched.plan.stub_area_size(), patched.patches.stubs.len());
    let stubs = hex("
        88 77 66 55 44 33 22 11  ; the hook's address
        00 00 00 00 00 00 00 00  ; room for those of three more
        00 00 00 00 00 00 00 00
        00 00 00 00 00 00 00 00
        c7 44 24 f0 c0 00 00 00  ; mov dword [rsp-16], 0xc0
        ff 15 d2 ff ff ff        ; call [hook]
        ff 64 24 c8              ; jmp [rsp-56]
        55 48 89 e5 31 c0        ; the first three instructions
        e9 d9 8f ff ff           ; jmp 0x1006");
    assert_eq!(patched.patches.stubs, stubs);
}

#[test]
fn every_instruction_of_a_stub_has_a_place() {
    let patched = Sample::new(FRAMED).hook();
    let before = Some(Place::BeforeHook { entry: CODE });
    assert_eq!([STUB, STUB + 8].map(|at| patched.locate(at)), [before; 2]);
    assert_eq!(patched.locate(STUB + 14), Some(Place::AtDispatch));
    for offset in [0, 1, 4, 6] {
        assert_eq!(patched.locate(BODY + offset), moved(CODE + offset, 0));
    }
    assert_eq!(
        [CODE, STUBS, BODY + 11].map(|at| patched.locate(at)),
        [None; 3]
    );
}

#[test]
fn a_stub_area_may_lie_below_the_module_but_not_far_from_it() {
    let plan = Sample::new(FRAMED).hook().plan;
    let emit = |stub_area| {
        let placement = Placement {
            stub_area,
            load_bias: BIAS,
            hook: 0,
        };
        plan.emit(placement, |_| 0)
    };
    let below = 0x10_0000u64.wrapping_neg();
    assert_eq!(
        emit(below).unwrap().edits[0].bytes(),
        jump(CODE, below + 32).1
    );
    assert_eq!(plan.locate(below, below + 46), Some(Place::AtDispatch));
    assert_eq!(emit(3 << 30).err(), Some(OutOfReach));
    assert_eq!(emit((3u64 << 30).wrapping_neg()).err(), Some(OutOfReach));
}

#[test]
fn endbr_stays_and_nops_are_dropped() {
    let listing = "
        f3 0f 1e fa     ; endbr64
        90 90 90 90 90  ; nop
        c3              ; ret";
    let patched = Sample::new(listing).hook();
    assert_eq!(patched.edits(), [jump(CODE + 4, STUB)]);
    assert_eq!(patched.stubs_from(BODY), jump(BODY, CODE + 9).1);
}

#[test]
fn endbr_goes_when_there_is_no_other_room() {
    let patched = Sample::new("f3 0f 1e fa c3 ; endbr64, ret").hook();
    assert_eq!(patched.edits(), [jump(CODE, STUB)]);
}

#[test]
fn a_moved_call_pushes_its_original_return_address() {
    let listing = "
        50           ; push rax
        ff 54 24 10  ; call [rsp+16]
        59 c3        ; pop rcx, ret";
    let patched = Sample::new(listing).hook();
    let body = hex("
        50                    ; push rax
        ff 35 07 00 00 00     ; push [word]
        ff a4 24 18 00 00 00  ; jmp [rsp+24]");
    assert_eq!(
        patched.stubs_from(BODY),
        [body, (BIAS + CODE + 5).to_le_bytes().to_vec()].concat()
    );
    assert_eq!(patched.locate(BODY + 1), moved(CODE + 1, 0));
    assert_eq!(patched.locate(BODY + 7), moved(CODE + 1, 8));
}

#[test]
fn a_call_never_returns_into_the_jump() {
    let early_call = "
        50 ff d6  ; push rax, call rsi
        59 c3     ; pop rcx, ret";
    assert_eq!(
        Sample::new(early_call).hook().outcome(),
        Err(Refusal::LandingInside)
    );
    let patched = Sample::new(early_call).gap(PADDING).hook();
    assert_eq!(patched.outcome(), Ok(Technique::ShortJump));
    assert_eq!(
        patched.edits(),
        [(CODE, hex("eb 03")), jump(CODE + 5, STUB)]
    );
    assert_eq!(
        patched.locate(CODE + 5),
        Some(Place::BeforeHook { entry: CODE })
    );
}

#[test]
fn only_dead_padding_is_used() {
    let outcome = |sample: Sample| sample.landing(CODE).hook().outcome();
    let short = "31 c0 c3 ; xor eax, eax, ret";
    assert_eq!(
        outcome(Sample::new(short).gap("66 90")),
        Ok(Technique::Jump)
    );
    assert!(outcome(Sample::new(short).gap("66 90").landing(CODE + 3)).is_err());
    // Code without a symbol, which opens with NOPs.
    assert_eq!(
        outcome(Sample::new(short).gap("90 90 c3")),
        Err(Refusal::TooSmall)
    );
    // Running on through the padding.
    let runs_on = Sample::new("31 c0 ; xor eax, eax").gap("90 90 90 90 90 90");
    assert_eq!(outcome(runs_on), Err(Refusal::TooSmall));
}

#[test]
fn a_neighbour_gives_up_bytes_for_a_hop() {
    let neighbour = "
        48 b8 01 02 03 04 05 06 07 08  ; mov rax, 0x0807060504030201
        c3                             ; ret";
    let sample = Sample::new("31 c0 c3 ; xor eax, eax, ret").function(neighbour);
    let patched = sample.hook();
    assert_eq!(patched.outcome(), Ok(Technique::ShortJump));
    let lent = STUB + 32;
    assert_eq!(
        patched.edits(),
        [
            (CODE, hex("eb 06")),
            jump(CODE + 3, lent),
            jump(CODE + 8, STUB)
        ]
    );
    assert!(patched.stubs_from(lent).starts_with(&hex("48 b8")));
    assert_eq!(patched.locate(lent), moved(CODE + 3, 0));
}

#[test]
fn a_loop_to_the_entry_skips_the_hook() {
    let listing = "
        48 8b 3f           ; mov rdi, [rdi]
        ff ce              ; dec esi
        0f 85 f5 ff ff ff  ; jne 0x1000
        c3                 ; ret";
    let patched = Sample::new(listing).hook();
    assert_eq!(patched.outcome(), Ok(Technique::RetargetedBranches));
    assert_eq!(
        patched.edits(),
        [jump(CODE, STUB), (CODE + 7, relative("", CODE + 7, BODY))]
    );
}

#[test]
fn a_short_loop_without_room_for_a_hop_is_moved_whole() {
    let listing = "
        48 8b 3f  ; mov rdi, [rdi]
        ff ce     ; dec esi
        75 f9     ; jne 0x1000
        c3        ; ret";
    let patched = Sample::new(listing).hook();
    assert_eq!(patched.edits(), [jump(CODE, STUB)]);
    let back = relative("0f 85", BODY + 5, BODY);
    assert!(patched.stubs_from(BODY + 5).starts_with(&back));
}

#[test]
fn a_jump_to_the_entry_is_a_loop_only_from_the_functions_own_part() {
    let outcome = |kind| {
        let hot = "
            ff cf 0f 88 01 00 00 00  ; dec edi, js 0x1009
            c3                       ; ret";
        let sample = Sample::new(hot).body(kind, "e9 f2 ff ff ff ; jmp 0x1000");
        sample.hook().outcome()
    };
    assert_eq!(outcome(BodyKind::Part), Ok(Technique::RetargetedBranches));
    assert_eq!(
        outcome(BodyKind::Unknown),
        Ok(Technique::RetargetedBranches)
    );
    assert_eq!(outcome(BodyKind::Function), Ok(Technique::Jump));
    let stranger = Sample::new(FRAMED).body(BodyKind::Part, "eb f6 ; jmp 0x1000");
    assert_eq!(stranger.hook().outcome(), Ok(Technique::Jump));
}

#[test]
fn relative_jump_tables_are_read() {
    let outcome = |case: u64| {
        let listing = "
            53 31 c0              ; push rbx, xor eax, eax
            48 8d 15 f6 1f 00 00  ; lea rdx, [0x3000]
            48 63 04 ba           ; movsxd rax, [rdx+rdi*4]
            48 01 d0 ff e0        ; add rax, rdx, jmp rax
            5b c3                 ; pop rbx, ret";
        let mut sample = Sample::new(listing).gap(PADDING);
        let entry = |case: u64| ((CODE + case).wrapping_sub(DATA) as u32).to_le_bytes();
        sample.data = [19, case].map(entry).concat();
        sample.hook().outcome()
    };
    assert_eq!(outcome(19), Ok(Technique::Jump));
    assert_eq!(outcome(3), Ok(Technique::ShortJump));
    assert_eq!(outcome(1), Err(Refusal::LandingInside));
    assert_eq!(outcome(0), Err(Refusal::LoopToEntry));
}

#[test]
fn absolute_pointers_count_in_a_position_dependent_module() {
    let mut sample = Sample::new(FRAMED);
    sample.data = (CODE + 1).to_le_bytes().to_vec();
    assert_eq!(sample.hook().outcome(), Ok(Technique::Jump));
    sample.position_dependent = true;
    assert_eq!(sample.hook().outcome(), Err(Refusal::LandingInside));
}

#[test]
fn a_lone_ret_is_hooked_at_its_callers() {
    let caller = "e8 fa ff ff ff c3 ; call 0x1000, ret";
    let patched = Sample::new("c3").function(caller).hook();
    assert_eq!(patched.outcome(), Ok(Technique::RetargetedCalls));
    assert_eq!(patched.edits(), [(CODE + 2, relative("", CODE + 2, STUB))]);
    assert_eq!(
        patched.locate(STUB + 8),
        Some(Place::BeforeHook { entry: STUB })
    );
}

#[test]
fn tiny_functions_that_jump_to_each_other_need_no_room() {
    let sample = Sample::new("8d 47 01 c3 ; lea eax, [rdi+1], ret")
        .function("eb fa ; jmp 0x1000")
        .function("e8 f9 ff ff ff c3 ; call 0x1004, ret");
    let patched = sample.patch(&[CODE, CODE + 4].map(|entry| Request::Function { entry }));
    assert_eq!(patched.plan.outcomes(), [Ok(Technique::RetargetedCalls); 2]);
    let second = BODY + 32;
    assert_eq!(patched.stubs_from(second), jump(second, STUB).1);
}

#[test]
fn a_lone_ret_whose_address_is_taken_sets_the_direction_flag() {
    let patched = Sample::new("c3").function(FRAMED).landing(CODE).hook();
    assert_eq!(patched.outcome(), Ok(Technique::DirectionFlag));
    let test = STUB + 16;
    assert_eq!(patched.edits(), [(CODE, hex("fd")), jump(CODE + 1, test)]);
    assert_eq!(patched.locate(test + 1), moved(CODE + 1, 8));
    let last = Sample::new("c3").landing(CODE).hook();
    assert_eq!(last.outcome(), Err(Refusal::TooSmall));
}

#[test]
fn doubtful_code_is_refused_and_left_alone() {
    for (listing, refusal) in [
        (
            "06 07 06 07 06 c3 ; no instructions",
            Refusal::NotInstructions,
        ),
        (
            "8b 05 fa ff ff ff c3 ; mov eax, [0x1000], ret",
            Refusal::NotInstructions,
        ),
        (
            "0f 05 31 c0 c3 ; syscall, xor eax, eax, ret",
            Refusal::Unmovable,
        ),
        (
            "ff 54 24 f8 31 c0 c3 ; call [rsp-8], xor eax, eax, ret",
            Refusal::Unmovable,
        ),
        (
            "c3 31 c0 ff c0 c3 ; ret, then code that nothing seems to reach",
            Refusal::LandingInside,
        ),
    ] {
        let patched = Sample::new(listing).gap(PADDING).hook();
        assert_eq!(patched.outcome(), Err(refusal), "{listing}");
        assert_eq!(patched.edits(), []);
    }
}

#[test]
fn a_branch_past_a_lock_prefix_is_not_moved() {
    let listing = "
        85 f6 74 01  ; test esi, esi, je 0x1005
        f0 ff 07 c3  ; lock inc dword [rdi], ret";
    let patched = Sample::new(listing).hook();
    assert_eq!(patched.outcome(), Err(Refusal::LandingInside));
}

#[test]
fn a_silenced_call_is_dropped_when_moved_and_a_nop_otherwise() {
    let sample = Sample::new(
        "
        55 48 89 e5        ; push rbp, mov rbp, rsp
        ff 15 f6 2f 00 00  ; call [mcount]
        5d c3              ; pop rbp, ret",
    );
    let silence = Request::Silence { call: CODE + 4 };
    assert_eq!(
        sample.patch(&[silence]).edits(),
        [(CODE + 4, hex("66 0f 1f 44 00 00"))]
    );
    let patched = sample.patch(&[silence, Request::Function { entry: CODE }]);
    assert_eq!(patched.edits(), [jump(CODE, STUB)]);
    assert_eq!(patched.stubs_from(BODY + 4), jump(BODY + 4, CODE + 10).1);
    assert_eq!(
        sample.patch(&[Request::Silence { call: CODE }]).outcome(),
        Err(Refusal::NotACall)
    );
}

#[test]
fn requests_for_one_place_conflict() {
    let hook = Request::Function { entry: CODE };
    let sample = Sample::new(FRAMED);
    assert_eq!(
        sample.patch(&[hook, hook]).plan.outcomes(),
        [Ok(Technique::Jump), Err(Refusal::Conflict)]
    );
    let patched = sample.patch(&[hook, Request::ReturnAtOnce { entry: CODE }]);
    assert_eq!(
        patched.plan.outcomes(),
        [Err(Refusal::Conflict), Ok(Technique::ReturnsAtOnce)]
    );
    assert_eq!(patched.edits(), [(CODE, hex("c3"))]);
    let inside = sample.patch(&[Request::Function { entry: CODE + 1 }]);
    assert_eq!(inside.outcome(), Err(Refusal::UnknownCode));
}
