//! `dump` and `graph`, judged by the programs that read their output.

mod files;
mod fit;
mod names;
mod timelines;
mod trees;

use fntrace_tests::{Sample, Scratch};

pub(crate) const ENGINE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/perfetto");
const PERFETTO_SQL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tools/perfetto_sql.js");

/// The extensions that choose a timeline.
const TIMELINES: [&str; 2] = ["json", "pftrace"];

/// For tests that expect exact output. A thread may be pre-empted anywhere.
fn recorded(sample: &str, arguments: &str) -> Scratch {
    recorded_with("--no-sched", sample, arguments)
}

fn recorded_with(options: &str, sample: &str, arguments: &str) -> Scratch {
    let sample = Sample::named(sample);
    let scratch = sample.build();
    let program = sample.program();
    scratch.run(&format!("record {options} {program} {arguments}"));
    scratch
}

/// The rows that Perfetto's engine answers with. It must have loaded the file without complaint.
#[track_caller]
pub(crate) fn query(scratch: &Scratch, file: &str, sql: &str) -> Vec<String> {
    let complaints =
        "select 'complaint: ' || name from stats where severity != 'info' and value > 0";
    let run = scratch
        .command("node")
        .arg(PERFETTO_SQL)
        .arg(ENGINE)
        .arg(file);
    let rows = run.arg(format!("{complaints} union all {sql}")).stdout();
    assert!(!rows.contains("complaint: "), "{file}: {rows}");
    rows.lines().map(str::to_owned).collect()
}

/// The text of each element that an XPath finds, as libxml2 reads it.
#[track_caller]
fn xml_texts(scratch: &Scratch, file: &str, path: &str) -> Vec<String> {
    let ask = |xpath: String| {
        let run = scratch
            .command("xmllint")
            .arg("--xpath")
            .arg(xpath)
            .arg(file);
        run.stdout().trim_end_matches('\n').to_owned()
    };
    let count: usize = ask(format!("count({path})")).parse().unwrap();
    (1..=count)
        .map(|n| ask(format!("string(({path})[{n}])")))
        .collect()
}

/// The names on the boxes of a flame graph that also meet `condition`, such as `[@class]`.
#[track_caller]
fn box_names(scratch: &Scratch, file: &str, condition: &str) -> Vec<String> {
    let path = format!("//*[@id='boxes']/*{condition}/*[local-name()='title']");
    let titles = xml_texts(scratch, file, &path);
    let name = |title: &String| title.rsplit_once(" (").unwrap().0.to_owned();
    titles.iter().map(name).collect()
}

/// Writes to `shown.svg` what Chromium has made of `flame.svg` at this address. It gets no network.
#[track_caller]
fn browse(scratch: &Scratch, fragment: &str) {
    let script = format!(
        "HOME=$PWD chromium --headless --no-sandbox --disable-gpu --user-data-dir=profile \
        --disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND' --window-size=1200,800 \
        --dump-dom \"file://$PWD/flame.svg#{fragment}\" >shown.svg"
    );
    scratch.shell(&script).finish().expect_status(0);
}
