use fntrace_patcher::{BodyKind, CallSite, Callee, Entered, Refusal};

use crate::sample::{CODE, Sample};

#[test]
fn the_ways_into_a_body_are_told_apart() {
    let sample = Sample::new(
        "
            e8 0b 00 00 00        ; call 0x1010
            74 0a                 ; je 0x1011
            48 8d 05 05 00 00 00  ; lea rax, [0x1013]
            eb 04                 ; jmp 0x1014",
    )
    .function("c3")
    .body(BodyKind::Unknown, "31 c0 ; xor eax, eax")
    .function("c3")
    .function("c3");
    let survey = sample.survey();
    let no = Entered::default();
    assert_eq!(survey.entered(CODE), no);
    let called = Entered {
        by_call: true,
        ..no
    };
    let branched_to = Entered {
        by_conditional_jump: true,
        ..no
    };
    let run_into = Entered {
        by_falling_through: true,
        address_taken: true,
        ..no
    };
    let jumped_to = Entered {
        by_jump: true,
        ..no
    };
    let found = [0x1010, 0x1011, 0x1013, 0x1014].map(|start| survey.entered(start));
    assert_eq!(found, [called, branched_to, run_into, jumped_to]);
    let (body, address) = (CODE, CODE);
    let callers = survey.callers(Callee::Address(0x1010));
    assert_eq!(callers, [CallSite { body, address }]);
}

#[test]
fn a_final_call_does_not_fall_through() {
    let sample = Sample::new("50 ff d0 ; push rax, call rax")
        .gap("90")
        .function("c3");
    assert!(!sample.survey().entered(CODE + 4).by_falling_through);
}

#[test]
fn gs_is_noticed_in_code_but_not_in_text() {
    let read = "65 48 8b 00 c3 ; mov rax, gs:[rax], ret";
    let uses_gs = |sample: Sample| sample.survey().uses_reserved_register();
    assert!(uses_gs(Sample::new(read)));
    assert!(uses_gs(Sample::new(
        "f3 48 0f ae df c3 ; wrgsbase rdi, ret"
    )));
    assert!(!uses_gs(Sample::new(
        "64 48 8b 00 c3 ; mov rax, fs:[rax], ret"
    )));
    assert!(!uses_gs(Sample::new("c3").gap(read)));
    assert!(!uses_gs(Sample::new("c3 65 20 61 20 61 ; ret, \"e a a\"")));
}

#[test]
fn branches_hidden_by_data_or_in_gaps_are_found() {
    let framed = "55 48 89 e5 5d c3 ; push rbp, mov rbp, rsp, pop rbp, ret";
    let in_gap = Sample::new(framed).gap("eb f9 ; jmp 0x1001");
    assert_eq!(in_gap.hook().outcome(), Err(Refusal::LandingInside));
    let after_data = Sample::new(framed).function(
        "
        06 c3 c3 b8  ; data, whose last byte would swallow the jump
        eb f5 90 90  ; jmp 0x1001",
    );
    assert_eq!(after_data.hook().outcome(), Err(Refusal::LandingInside));
}
