//! Hostile names stay text.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use fntrace_tests::{Scratch, require};

use super::{ENGINE, TIMELINES, box_names, browse, query};

/// Symbols, and how they are shown.
const NAMES: [(&[u8], &str); 8] = [
    (br#"q"uo'te\"#, r#"q"uo'te\"#),
    (b"a;b 12", "a;b 12"),
    (
        b"</title><script>alert(1)</script>",
        "</title><script>alert(1)</script>",
    ),
    (b"]]>&amp;<!--", "]]>&amp;<!--"),
    (b"\x1b[2J\n\x01", r"\x1b[2J\n\x01"),
    (b"bad\xff\xc3", "bad\u{fffd}\u{fffd}"),
    (br"%1\N`*x*`#9;|", r"%1\N`*x*`#9;|"),
    ("日本🦀".as_bytes(), "日本🦀"),
];

/// The program's name, which is also its thread's and part of the command line.
const PROGRAM: (&[u8], &str) = (b"p\"<&;\n\xff", r#"p"<&;\n\xff"#);

fn shown() -> Vec<&'static str> {
    NAMES.iter().map(|name| name.1).collect()
}

/// `main` calls a function of each name once.
fn recorded(names: &[&[u8]]) -> Scratch {
    let scratch = Scratch::empty();
    let numbers = || 0..names.len();
    let functions: String = numbers()
        .map(|n| format!("void f{n}(void) {{ usleep(2000); }}\n"))
        .collect();
    let calls: String = numbers().map(|n| format!("f{n}(); ")).collect();
    scratch.write(
        "p.c",
        format!("#include <unistd.h>\n{functions}int main(void) {{ {calls}}}\n"),
    );
    scratch.command("gcc").words("p.c -o p").stdout();
    let mut rename = scratch.command("objcopy");
    for (n, name) in names.iter().enumerate() {
        let pair = [format!("f{n}=").as_bytes(), name].concat();
        rename = rename.arg("--redefine-sym").arg(OsStr::from_bytes(&pair));
    }
    let program = [b"./", PROGRAM.0].concat();
    let program = OsStr::from_bytes(&program);
    rename.arg("p").arg(program).stdout();
    scratch
        .fntrace("record --no-libcall --no-sched")
        .arg(program)
        .arg("\\")
        .stdout();
    scratch
}

fn hostile() -> Scratch {
    recorded(&NAMES.map(|name| name.0))
}

/// The label of each node, as Graphviz draws it.
fn drawn_labels(scratch: &Scratch) -> Vec<String> {
    let drawn = scratch
        .shell("$FNTRACE dump -F main --graphviz | dot -Tsvg >dot.svg")
        .finish();
    assert_eq!((drawn.status, &*drawn.stderr), (0, ""));
    super::xml_texts(
        scratch,
        "dot.svg",
        "//*[@class='node']/*[local-name()='text']",
    )
}

#[test]
fn in_perfetto() {
    require!(Program("node"), File(ENGINE));
    let scratch = hostile();
    for extension in TIMELINES {
        let file = format!("trace.{extension}");
        scratch.fntrace("dump -F main -o").arg(&file).stdout();
        let sql = "select name from slice where depth = 1 and category is not 'fntrace' \
            union all select name from thread where tid > 0";
        let mut rows = query(&scratch, &file, sql);
        assert!(rows.pop().unwrap().ends_with(PROGRAM.1));
        let mut expected = shown();
        if extension == "json" {
            expected[0] = r#"q"uo'te\x5c"#;
            let events = scratch.chrome_events();
            assert!(
                expected
                    .iter()
                    .all(|name| events.iter().any(|event| event["name"] == *name))
            );
            // This engine undoes JSON's escapes only in strings that hold a quote.
            rows = rows.iter().map(|row| row.replace(r"\\", r"\")).collect();
        }
        assert_eq!(rows, expected);
    }
}

#[test]
fn in_graphviz() {
    require!(Program("dot"), Program("xmllint"));
    assert_eq!(
        drawn_labels(&hostile()),
        [&[PROGRAM.1, "main"], &*shown()].concat()
    );
}

#[test]
fn in_the_flame_graph_with_and_without_its_script() {
    require!(Program("chromium"), Program("xmllint"));
    let scratch = hostile();
    scratch.view("dump -F main -o flame.svg");
    browse(&scratch, "search=</title><");
    for file in ["flame.svg", "shown.svg"] {
        assert_eq!(
            box_names(&scratch, file, ""),
            [&[PROGRAM.1, "main"], &*shown()].concat()
        );
    }
    let matches = box_names(&scratch, "shown.svg", "[contains(@class, 'match')]");
    assert_eq!(matches, [NAMES[2].1]);
}

#[test]
fn a_huge_name_and_a_noncharacter_get_through_xml_and_graphviz() {
    require!(Program("dot"), Program("xmllint"));
    let huge = "w\\".repeat(20_000);
    let scratch = recorded(&[huge.as_bytes(), "no\u{ffff}".as_bytes()]);
    let cut = format!("{}…", &huge[..499]);
    assert_eq!(drawn_labels(&scratch)[2..], [&cut, r"no\u{ffff}"]);
    scratch.view("dump -F main -o flame.svg");
    assert_eq!(
        box_names(&scratch, "flame.svg", "")[2..],
        [&huge, r"no\u{ffff}"]
    );
}

#[test]
fn in_folded_stacks() {
    let folded = hostile().view("dump -F main --flame-graph");
    let stacks = folded.lines().map(|line| line.rsplit_once(' ').unwrap().0);
    let frames: Vec<_> = stacks
        .filter_map(|stack| stack.strip_prefix("main;"))
        .collect();
    let mut expected = shown();
    (expected[1], expected[3], expected[6]) = ("a；b\u{a0}12", "]]>&amp；<!--", r"%1\N`*x*`#9；|");
    assert_eq!(frames, expected);
}

#[test]
fn in_mermaid() {
    let chart = hostile().view("dump -F main --mermaid");
    let edge =
        regex::Regex::new(r#"^  1_1\["main"\] -->\|1\| 2_\d\["((?:[a-zA-Z0-9]|#\d+;)+)"\];$"#);
    let (edge, entity) = (edge.unwrap(), regex::Regex::new(r"#(\d+);").unwrap());
    let decode = |found: &regex::Captures| {
        char::from_u32(found[1].parse().unwrap())
            .unwrap()
            .to_string()
    };
    let label = |line| {
        entity
            .replace_all(&edge.captures(line).expect(line)[1], decode)
            .into_owned()
    };
    assert_eq!(
        chart.lines().skip(2).map(label).collect::<Vec<_>>(),
        shown()
    );
}
