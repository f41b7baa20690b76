use fntrace_patcher::{Operand, PROBE_FRAME, Probe, Refusal, Request, Technique};

use crate::sample::{BIAS, CODE, DATA, Patched, STUB, Sample, hex, jump, moved};

/// Further than the first bytes of a function, for which the survey keeps branches in any case.
const DEEP: u64 = CODE + 120;

/// A function that has `listing` at `DEEP`, just after a call.
fn deep(listing: &str) -> Sample {
    Sample::new(&format!("{} ff d0 {listing}", "31 c0 ".repeat(59)))
}

fn patch(mut sample: Sample, probes: &[u64], others: &[Request]) -> Patched {
    let probe = |&address| Probe {
        address,
        operands: Vec::new(),
    };
    sample.probes.extend(probes.iter().map(probe));
    let requests = (0..sample.probes.len()).map(|probe| Request::Probe { probe });
    sample.patch(&Vec::from_iter(requests.chain(others.iter().copied())))
}

#[test]
fn a_stub_keeps_the_flags_and_the_red_zone_and_reads_no_memory() {
    let mut sample = deep("90  48 83 c0 01  c3");
    let indexed = Operand::Sum {
        base: None,
        index: Some((12, 2)),
        displacement: -8,
    };
    let (rsp, xmm9) = (Operand::register(4), Operand::Vector(9));
    sample.probes.push(Probe {
        address: DEEP,
        operands: vec![rsp, Operand::Nothing, indexed, xmm9],
    });
    let patched = patch(sample, &[], &[]);
    assert_eq!(patched.outcome(), Ok(Technique::Probe));
    assert_eq!(patched.edits(), [jump(DEEP, STUB)]);
    let start = hex("
        48 8d a4 24 10 ff ff ff  ; lea rsp, [rsp-240]
        48 89 84 24 68 00 00 00  ; mov [rsp+104], rax
        48 8d 84 24 f0 00 00 00  ; lea rax, [rsp+240]
        48 89 84 24 08 00 00 00  ; mov [rsp+8], rax
        48 8b 84 24 68 00 00 00  ; mov rax, [rsp+104]
        4a 8d 04 a5 f8 ff ff ff  ; lea rax, [r12*4-8]
        48 89 84 24 18 00 00 00  ; mov [rsp+24], rax
        48 8b 84 24 68 00 00 00  ; mov rax, [rsp+104]
        66 4c 0f 7e c8           ; movq rax, xmm9");
    assert_eq!(patched.stubs_from(STUB)[..start.len()], start);

    let places = [STUB, STUB + 8].map(|at| patched.locate(at));
    assert_eq!(places, [moved(DEEP, 0), moved(DEEP, PROBE_FRAME)]);
}

#[test]
fn a_probe_among_a_functions_first_bytes_shares_its_jump() {
    let sample = Sample::new("90  8d 47 01  c3");
    let patched = patch(sample, &[CODE], &[Request::Function { entry: CODE }]);
    let outcomes = [Ok(Technique::Probe), Ok(Technique::Jump)];
    assert_eq!(patched.plan.outcomes(), outcomes);
    assert_eq!(patched.edits(), [jump(CODE, STUB)]);
}

#[test]
fn a_jump_starts_before_the_probe_rather_than_cover_a_landing_place() {
    let listing = "
        85 ff        ; test edi, edi
        74 01        ; je +1
        90           ; the probe
        48 83 c0 01  ; add rax, 1
        c3";
    let patched = patch(deep(listing), &[DEEP + 4], &[]);
    assert_eq!(patched.edits(), [jump(DEEP, STUB)]);
}

#[test]
fn a_loop_that_begins_after_a_probe_is_moved_with_it() {
    let listing = "
        90     ; the probe
        ff cf  ; dec edi
        31 c0  ; xor eax, eax
        75 fa  ; jne to the dec
        c3";
    let patched = patch(deep(listing), &[DEEP], &[]);
    assert_eq!(patched.outcome(), Ok(Technique::Probe));
    assert_eq!(patched.edits(), [jump(DEEP, STUB)]);

    let end = STUB + patched.stubs_from(STUB).len() as u64;
    assert_eq!(patched.locate(end - 5), moved(DEEP + 7, 0));
}

#[test]
fn neighbouring_probes_share_a_jump_where_the_second_has_no_room() {
    let sample = deep("90  48 83 c0 01  90  c3").landing(DEEP + 6);
    let patched = patch(sample, &[DEEP, DEEP + 5], &[]);
    assert_eq!(patched.plan.outcomes(), [Ok(Technique::Probe); 2]);
    assert_eq!(patched.edits(), [jump(DEEP, STUB)]);
}

#[test]
fn two_free_bytes_take_a_short_jump() {
    let sample = deep("90  5b  c3").landing(DEEP + 2).gap("cc cc cc cc cc");
    let short = (DEEP, hex("eb 01"));
    assert_eq!(
        patch(sample, &[DEEP], &[]).edits(),
        [short, jump(DEEP + 3, STUB)]
    );
}

#[test]
fn what_has_no_room_or_is_no_nop_is_refused() {
    let sample = deep("90  48 83 c0 90  c3").landing(DEEP + 1);
    let patched = patch(sample, &[DEEP, DEEP + 4, DATA], &[]);
    let refusals = [Refusal::Crowded, Refusal::NotANop, Refusal::UnknownCode];
    assert_eq!(patched.plan.outcomes(), refusals.map(Err));
    assert_eq!(patched.edits(), []);
}

#[test]
fn a_callback_has_a_table_with_its_live_address() {
    let patched = Sample::new("c3").patch(&[Request::Callback]);
    let table = (STUB + 32 - crate::sample::STUBS) as u32;
    assert_eq!(patched.outcome(), Ok(Technique::Callback { table }));
    let words = [BIAS + STUB, 0, 0, 0].map(u64::to_le_bytes);
    assert_eq!(patched.stubs_from(STUB + 32), words.as_flattened());
}
