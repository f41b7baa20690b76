use fntrace_format::{FileAddress, Module, ModuleId, Record, Session, Unpatched};
use fntrace_replay::{Format, unpatched_list};
use fntrace_symbols::Demangle;

use crate::script::{assert_text, record, text};

fn module(id: u32, selected: u64, unpatched: &[&str]) -> Record {
    let missed = |&name: &&str| Unpatched {
        name: name.into(),
        address: FileAddress(0x1040),
        reason: "too small".into(),
    };
    Record::Module(Module {
        id: ModuleId(id),
        path: format!("/lib/{id}.so"),
        build_id: None,
        selected,
        unpatched: unpatched.iter().map(missed).collect(),
    })
}

#[test]
fn coverage_is_summed_over_modules() {
    let trace = record(&[], &[module(1, 10, &[]), module(2, 5, &["_ZN2ns1fEi"])]).trace();
    let info = text(|out| fntrace_replay::info(trace.metadata(), Format::Text, out));
    assert!(
        info.contains("\n# patched             : 14 of 15\n"),
        "{info}"
    );
    assert_text(
        &text(|out| unpatched_list(trace.metadata(), Demangle::Simple, Format::Text, out)),
        "
# patched             : 14 of 15
#
# module              : /lib/2.so
            1040  ns::f: too small
",
    );
}

#[test]
fn each_value_stays_on_its_line() {
    let command_line = vec!["echo".into(), "a\nb\x07".into()];
    let session = Record::Session(Session {
        command_line,
        ..Session::default()
    });
    let notice = Record::Notice("missed\n  see info".into());
    let trace = record(&["", ""], &[session, notice]).trace();
    let info = text(|out| fntrace_replay::info(trace.metadata(), Format::Text, out));
    for line in [
        r"# cmdline             : echo a\nb\x07",
        "# task list           : 100(thread0), 101(thread1)",
        "# notice              : missed; see info",
    ] {
        assert!(
            info.lines().any(|found| found == line),
            "{line} is not in\n{info}"
        );
    }
}
