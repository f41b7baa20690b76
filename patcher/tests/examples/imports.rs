use fntrace_patcher::{Callee, Place, Refusal, Request, Technique};

use crate::sample::{BODY, CODE, PLT, Patched, SLOT, STUB, Sample, hex, jump, relative};

const LOAD_RBX: &str = "48 8b 1d f9 2f 00 00 ; mov rbx, [slot]";

fn hook_import(sample: &Sample) -> Patched {
    sample.patch(&[Request::Import { slot: SLOT }])
}

fn callers(sample: &Sample) -> Vec<u64> {
    let sites = sample.survey().callers(Callee::Import(SLOT));
    sites.iter().map(|site| site.address).collect()
}

#[test]
fn the_plt_entries_of_every_linker_are_patched() {
    for (lead, opcode, rest) in [
        (
            "",
            "ff 25",
            "68 00 00 00 00 e9 e0 ff ff ff ; lazy: push 0, jmp plt0",
        ),
        (
            "f3 0f 1e fa ; endbr64",
            "f2 ff 25",
            "0f 1f 44 00 00 ; .plt.sec",
        ),
        (
            "f3 0f 1e fa 41 bb 00 00 00 00 ; endbr64, mov r11d, 0",
            "ff 25",
            "; mold",
        ),
    ] {
        let mut sample = Sample::new("e8 fb 0f 00 00 c3 ; call plt, ret");
        let at = PLT + hex(lead).len() as u64;
        sample.plt = [hex(lead), relative(opcode, at, SLOT), hex(rest)].concat();
        let patched = hook_import(&sample);
        assert_eq!(patched.edits(), [jump(at, STUB)], "{rest}");
        assert_eq!(patched.stubs_from(BODY), relative("ff 25", BODY, SLOT));
        assert_eq!(patched.locate(STUB), Some(Place::BeforeHook { entry: at }));
        assert_eq!(callers(&sample), [CODE]);
    }
}

#[test]
fn a_call_through_the_slot_keeps_its_return_address() {
    let sample = Sample::new(
        "
        ff 15 fa 2f 00 00  ; call [slot]
        ff 25 f4 2f 00 00  ; jmp [slot]",
    );
    let patched = hook_import(&sample);
    assert_eq!(
        patched.outcome(),
        Ok(Technique::Import {
            sites: 2,
            missed: 0
        })
    );
    assert_eq!(
        patched.edits(),
        [(CODE, relative("2e e8", CODE, STUB)), jump(CODE + 6, STUB)]
    );
    assert_eq!(callers(&sample), [CODE]);
}

#[test]
fn a_load_that_is_only_called_yields_the_stub() {
    let sample = Sample::new(&format!(
        "{LOAD_RBX}
        ff d3        ; call rbx
        ff cd 75 fa  ; dec ebp, jne 0x1007
        48 89 d8 5b  ; mov rax, rbx, pop rbx
        ff e0        ; jmp rax"
    ));
    assert_eq!(
        hook_import(&sample).edits(),
        [(CODE, relative("48 8d 1d", CODE, STUB))]
    );
    assert_eq!(callers(&sample), [CODE + 7]);
}

#[test]
fn a_load_that_the_program_could_notice_is_left_alone() {
    for escape in [
        "48 39 fb ; cmp rbx, rdi",
        "48 89 1f ; mov [rdi], rbx",
        "8b 03 ; mov eax, [rbx]",
        "89 d8 ; mov eax, ebx",
        "48 89 df ff d3 ; mov rdi, rbx, call rbx",
        "48 89 d8 ; mov rax, rbx",
        "74 02 5b c3 53 ; je over the return, to push rbx",
        "ff e1 ; jmp rcx",
    ] {
        let sample = Sample::new(&format!(
            "{LOAD_RBX}\n ff d3 ; call rbx\n {escape}\n 5b c3 ; pop rbx, ret"
        ));
        let patched = hook_import(&sample);
        assert_eq!(patched.outcome(), Err(Refusal::AddressEscapes), "{escape}");
        assert_eq!(patched.edits(), []);
    }
}

#[test]
fn an_unused_import_gets_no_stub() {
    assert_eq!(
        hook_import(&Sample::new("c3")).outcome(),
        Err(Refusal::NeverCalled)
    );
}
