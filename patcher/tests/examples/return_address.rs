use fntrace_patcher::{BodyKind, reads_return_address};

use crate::sample::{CODE, Sample, hex};

const REALIGN: &str = "
    4c 8d 54 24 08  ; lea r10, [rsp+8]
    48 83 e4 c0     ; and rsp, -64
    41 ff 72 f8     ; push [r10-8]
    55 48 89 e5     ; push rbp, mov rbp, rsp";

#[test]
fn uses_of_the_slot_are_found() {
    for listing in [
        "48 8b 04 24 c3 ; mov rax, [rsp], ret",
        "48 89 3c 24 c3 ; mov [rsp], rdi, ret",
        "48 89 e7 c3 ; mov rdi, rsp, ret",
        "5f 57 c3 ; pop rdi, push rdi, ret",
        "55 48 89 e5 48 8b 45 08 ; push rbp, mov rbp, rsp, mov rax, [rbp+8]",
        "53 48 83 ec 20 48 8d 7c 24 28 ; push rbx, sub rsp, 32, lea rdi, [rsp+40]",
        "85 ff 74 05     ; test edi, edi, je past the first ret
         53 ff d6 5b c3  ; push rbx, call rsi, pop rbx, ret
         48 8b 04 24 c3  ; mov rax, [rsp], ret",
        "53 ff e7        ; push rbx, jmp rdi
         5b c3           ; pop rbx, ret
         48 8b 44 24 08  ; mov rax, [rsp+8]",
        &format!("{REALIGN}\n 48 8b 45 08 ; mov rax, [rbp+8]"),
    ] {
        assert!(reads_return_address(&hex(listing)), "{listing}");
    }
}

#[test]
fn its_neighbours_do_not_count() {
    for listing in [
        "48 8b 44 24 08 c3 ; mov rax, [rsp+8], ret",
        "50 48 8b 04 24 59 c3 ; push rax, mov rax, [rsp], pop rcx, ret",
        "55 48 89 e5 48 8d 45 10 c9 c3 ; push rbp, mov rbp, rsp, lea rax, [rbp+16], leave, ret",
        "55 48 89 fd 48 8b 45 08 ; push rbp, mov rbp, rdi, mov rax, [rbp+8]",
        "f0 48 83 0c 24 00 c3 ; lock or qword [rsp], 0, ret",
        "49 89 e3 49 81 eb 00 80 00 00  ; mov r11, rsp, sub r11, 0x8000
         48 81 ec 00 10 00 00           ; sub rsp, 0x1000
         4c 39 dc 75 f4                 ; cmp rsp, r11, jne back
         48 8b 84 24 00 10 00 00        ; mov rax, [rsp+0x1000]",
        &format!("{REALIGN}\n c9 49 8d 62 f8 c3 ; leave, lea rsp, [r10-8], ret"),
    ] {
        assert!(!reads_return_address(&hex(listing)), "{listing}");
    }
}

#[test]
fn a_cold_part_is_read_in_its_functions_frame() {
    let reads = |cold| {
        let hot = "53 85 ff 78 02 5b c3 ; push rbx, test edi, edi, js cold, pop rbx, ret";
        let sample = Sample::new(hot).body(BodyKind::Part, cold);
        sample.survey().reads_return_address(CODE)
    };
    assert!(reads("48 8b 7c 24 08 0f 0b ; mov rdi, [rsp+8], ud2"));
    assert!(!reads("48 8b 3c 24 0f 0b ; mov rdi, [rsp], ud2"));
}
