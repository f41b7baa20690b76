//! The parser that judges most replays in this suite must be able to find fault.

use fntrace_tests::Tree;

const SOUND: &str = "\
# DURATION     TID     FUNCTION
            [     7] | main() {
   2.000 us [     7] |   leaf();
   1.000 us [     8] | leaf(); /* resumed */
   3.000 us [     7] |   /* linux:schedule */
   6.000 us [     7] | } /* main: unwound */
";

#[test]
fn a_sound_replay_is_read() {
    let tree = Tree::parse(SOUND);
    assert_eq!(tree.outline(), [(0, "main"), (1, "leaf"), (0, "leaf")]);
    assert_eq!((tree.counts().of("leaf"), tree.waits.len()), (1, 1));
    assert!(tree.frames[0].is_marked("unwound"));
}

#[test]
fn each_kind_of_fault_is_found() {
    for (sound, faulty, complaint) in [
        ("# DURATION", "#", "headings"),
        ("leaf();\n", "leaf();\n\n", "after an empty line"),
        ("[     8]", "[      ]", "columns"),
        ("|   leaf", "|     leaf", "2 deep under 1"),
        ("|   /* linux", "| /* linux", "0 deep under 1"),
        ("| }", "|   }", "but its frame 0"),
        ("7] | }", "8] | }", "not open"),
        ("main: ", "leaf: ", "should close main"),
        ("main: ", "main2: ", "should close main"),
        ("leaf();\n", "leaf\n", "not a call"),
        ("6.000", "4.900", "less than its children's"),
    ] {
        let fault = Tree::read(&SOUND.replace(sound, faulty)).expect_err(faulty);
        assert!(fault.contains(complaint), "{fault}");
    }
}
