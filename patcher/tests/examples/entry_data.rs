use fntrace_patcher::{BodyKind, Refusal, Technique, is_leaf};

use crate::sample::{BODY, CODE, STUB, Sample, hex, jump, relative};

/// What clang 14's `-fsanitize=function` starts a function with. Decoded, it swallows what follows.
const SIGNATURE: &str = "eb 06 76 32 88 3d 01 00";
const FRAMED: &str = "55  48 89 e5  31 c0  5d  c3";

#[test]
fn a_function_is_hooked_behind_the_data_at_its_entry() {
    for data in [
        SIGNATURE,
        "eb 06 76 32 88 3d 01 00  f3 0f 1e fa ; and endbr64",
        "eb 03 74 02 06 ; prologue data that seems to branch into the first instruction",
        "e9 04 00 00 00 01 02 03 04 ; the same behind a long jump",
        "0f 1f 80 de c0 ad 0b ; a NOP with a payload",
        "f3 0f 1e fa  eb 09 66 0f 1f 84 00 00 02 00 00 ; endbr64, and XRay's sled",
        "48 8d a4 24 00 00 00 00 ; lea rsp, [rsp+0]",
    ] {
        let patched = Sample::new(&format!("{data}\n{FRAMED}")).hook();
        let behind = CODE + hex(data).len() as u64;
        assert_eq!(patched.edits(), [jump(behind, STUB)], "{data}");
    }
}

#[test]
fn the_data_may_be_read_and_a_loop_to_it_skips_the_hook() {
    let sample = Sample::new(&format!(
        "
        {SIGNATURE}
        03 05 f6 ff ff ff  ; add eax, [0x1004]
        0f 85 ec ff ff ff  ; jne 0x1000
        c3                 ; ret"
    ));
    let past_the_hook = (CODE + 16, relative("", CODE + 16, BODY));
    assert_eq!(sample.hook().edits(), [jump(CODE + 8, STUB), past_the_hook]);
}

#[test]
fn a_first_jump_over_the_functions_own_code_is_moved() {
    let counting = "
        eb 03     ; jmp 0x1005
        83 c0 02  ; add eax, 2
        ff cf     ; dec edi
        75 f9     ; jne 0x1002
        c3        ; ret";
    let patched = Sample::new(counting).hook();
    assert_eq!(patched.edits(), [jump(CODE, STUB)]);
}

#[test]
fn what_another_body_jumps_into_is_no_data() {
    let sample = Sample::new(&format!("eb 02  31 ff  {FRAMED}")).function("eb f4 ; jmp 0x1002");
    assert_eq!(sample.hook().outcome(), Err(Refusal::LandingInside));
}

#[test]
fn a_lone_ret_behind_data_sets_the_direction_flag() {
    let sample = Sample::new(&format!("{SIGNATURE} c3")).function(&format!("{SIGNATURE} {FRAMED}"));
    let patched = sample.landing(CODE).hook();
    assert_eq!(patched.outcome(), Ok(Technique::DirectionFlag));
    assert_eq!(patched.edits()[0], (CODE + 8, hex("fd")));
}

#[test]
fn the_data_hides_no_call() {
    assert!(is_leaf(&hex(&format!("{SIGNATURE} {FRAMED}"))));
    assert!(!is_leaf(&hex("eb 01 b8  50 ff d6 59  c3")));
}

/// Whether a lone `ret` gets its jump from the `gap` between it and a function that can't help.
fn takes_room_from(gap: &str, change: fn(&mut Sample)) -> bool {
    let mut sample = Sample::new("c3").gap(gap).function("06").landing(CODE);
    change(&mut sample);
    sample.hook().outcome() == Ok(Technique::Jump)
}

#[test]
fn filler_is_padding_only_where_alignment_explains_it() {
    for (gap, is_padding) in [
        ("cc ".repeat(7), true),
        ("90 ".repeat(15), true),
        ("cc ".repeat(15) + "fe ca 05 c1 01 02 03 04", true),
        ("0f 1f 40 00  90 90 90 90 90".to_owned(), true),
        ("90 ".repeat(8), false),
        ("cc ".repeat(32), false),
        ("90 ".repeat(20) + "01 02", false),
    ] {
        assert_eq!(takes_room_from(&gap, |_| {}), is_padding, "{gap}");
    }
}

#[test]
fn a_sled_is_no_padding() {
    let has_sled = |sample: &mut Sample| sample.sleds.push(CODE + 3);
    assert!(!takes_room_from(&"90 ".repeat(7), has_sled));
}

#[test]
fn of_a_type_id_only_the_opcode_is_spare() {
    let edits = |has_type_ids| {
        let mut sample = Sample::new("c3")
            .gap("b8 ca 5a d5 3a ; mov eax, ID")
            .function("48 b8 01 02 03 04 05 06 07 08  c3 ; mov rax, 0x0807060504030201, ret")
            .landing(CODE);
        sample.has_type_ids = has_type_ids;
        sample.hook().edits()
    };
    assert_eq!(edits(false), []);
    let lent = jump(CODE + 6, STUB + 32);
    assert_eq!(
        edits(true),
        [(CODE, hex("eb 09")), lent, jump(CODE + 11, STUB)]
    );
}

#[test]
fn a_label_that_may_name_data_is_never_written_to() {
    let edits = |kind, bytes| {
        let sample = Sample::new("31 c0 c3 ; xor eax, eax, ret");
        let sample = sample.body(kind, bytes).landing(CODE).landing(CODE + 3);
        sample.hook().edits().len()
    };
    let roomy = "48 b8 01 02 03 04 05 06 07 08  c3";
    assert_eq!(
        [BodyKind::Unknown, BodyKind::Label].map(|kind| edits(kind, roomy)),
        [3, 0]
    );

    let into_the_head = |kind| {
        Sample::new(FRAMED)
            .body(kind, "e9 f4 ff ff ff ; jmp 0x1001")
            .hook()
    };
    assert_eq!(into_the_head(BodyKind::Unknown).edits().len(), 2);
    assert_eq!(into_the_head(BodyKind::Label).edits(), []);
}
