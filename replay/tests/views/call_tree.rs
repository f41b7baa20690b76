use std::collections::BTreeMap;

use fastrand::Rng;
use fntrace_format::{Nanos, Record, ThreadId, Trace};
use fntrace_replay::{Call, CallTree, Frame, FunctionTree, Options, TimeRange, View, Visitor};

use crate::script::{START, assert_text, random_script, record};

/// Calls, total and self time by path.
type Sums = BTreeMap<String, [u64; 3]>;

/// The oracle: one plain reading, with each path spelt out.
struct Paths<'a>(&'a View<'a>, Vec<&'a str>, &'a mut Sums);

impl Visitor for Paths<'_> {
    fn open(&mut self, frame: &Frame, _depth: usize) {
        self.1.push(self.0.name(frame.site));
    }

    fn close(&mut self, call: &Call) {
        let [calls, total, self_time] = self.2.entry(self.1.join(" ")).or_default();
        *calls += u64::from(call.frame.reopened.is_none());
        *total += call.duration;
        *self_time += call.self_time();
        self.1.pop();
    }
}

fn assert_agrees_with_one_reading(view: &View) {
    let mut expected = Sums::new();
    for thread in view.threads() {
        (view.walk(thread, Paths(view, Vec::new(), &mut expected))).finish();
    }
    let tree = CallTree::new(view);
    let sums = tree.nodes().iter().enumerate().skip(1).map(|(id, node)| {
        let mut path: Vec<_> = tree.ancestry(id).map(|id| tree.name(view, id)).collect();
        path.pop();
        path.reverse();
        (path.join(" "), [node.calls, node.total, node.self_time])
    });
    assert_eq!(tree.nodes().len(), 1 + expected.len());
    assert_eq!(sums.collect::<Sums>(), expected);
}

fn outline(view: &View, tree: &CallTree) -> String {
    let lines = tree.nodes().iter().enumerate().map(|(id, node)| {
        let (indent, name) = (" ".repeat(node.depth), tree.name(view, id));
        let (total, self_time) = (node.total / 1000, node.self_time / 1000);
        format!("{indent}{name} x{} {total} {self_time}\n", node.calls)
    });
    lines.collect()
}

#[test]
fn threads_merge_and_siblings_are_in_order_of_their_first_calls() {
    let trace = record(&["main +5 b . a . .", "inherited:main a a . . ."], &[]).trace();
    let view = View::new(&trace, Options::default());
    let tree = CallTree::new(&view);
    assert_text(
        &outline(&view, &tree),
        "
? x1 15 0
 main x1 15 10
  a x2 4 3
   a x1 1 1
  b x1 1 1
",
    );
    assert_eq!(tree.children(1).collect::<Vec<_>>(), [2, 4]);
}

#[test]
fn a_function_becomes_the_root_of_all_that_it_calls() {
    let trace = record(&["main f g . . h f f . g . . . ."], &[]).trace();
    let view = View::new(&trace, Options::default());
    let tree = CallTree::new(&view);
    let f = view.names().position(|name| name == "f").unwrap();
    assert_eq!(Vec::from_iter(tree.outermost_nodes(f)), [2, 5]);
    let rooted = tree.rooted_at(FunctionTree::of_callees(f)).unwrap();
    assert_text(
        &outline(&view, &rooted),
        "\nf x2 8 5\n g x2 2 2\n f x1 1 1\n",
    );
}

#[test]
fn exec_begins_another_tree() {
    let exec = Record::Exec {
        thread: ThreadId(0),
        time: Nanos(START + 4000),
        module: None,
        path: "/bin/next".into(),
    };
    let trace = record(&["main execv exec exec main ."], &[exec]).trace();
    let view = View::new(&trace, Options::default());
    let trees = CallTree::per_program(&view);
    let outlines: Vec<_> = trees.iter().map(|tree| outline(&view, tree)).collect();
    let before = "? x1 3 0\n main x1 3 2\n  execv x1 1 1\n";
    let after = "next x1 1 0\n main x1 1 1\n";
    assert_eq!(outlines, [before, after]);
}

fn assert_many_cores_agree_with_one_reading(trace: &Trace) {
    assert!(trace.parts(ThreadId(0), 1 << 18).len() > 3);
    let filtered = crate::script::filtered(4000, Some(4), "");
    let threads = rayon::ThreadPoolBuilder::new().num_threads(8).build();
    threads.unwrap().install(|| {
        assert_agrees_with_one_reading(&View::new(trace, Options::default()));
        assert_agrees_with_one_reading(&View::new(trace, filtered));
    });
}

#[test]
fn reading_in_parallel_changes_nothing() {
    let mut rng = Rng::with_seed(5);
    let mut script = String::from("main ");
    for _ in 0..130 {
        // Closing often keeps the paths short and few.
        let piece = format!("x {} . . . . . . . . . . . . ", random_script(&mut rng, 12));
        script += &piece.replace('/', "").replace("gap", "").repeat(1000);
        script += &format!("y z {} / ", random_script(&mut rng, 4));
    }
    let recording = record(&[&script, &random_script(&mut rng, 300)], &[]);
    assert_many_cores_agree_with_one_reading(&recording.trace());
}

#[test]
fn nor_does_it_where_a_cut_falls_in_a_corrupt_chunk() {
    let chunk = "a b . . ".repeat(3000) + "stall:50000 / ";
    let recording = record(&[&format!("main {}.", chunk.repeat(130))], &[]);
    let mut rng = Rng::with_seed(6);
    let spoil = |body: &mut Vec<u8>| {
        if rng.bool() {
            body.truncate(body.len() / 2);
        }
    };
    crate::bytes::edit_packed(&recording, "events.0", |_| {}, spoil);
    let trace = recording.trace();
    assert_many_cores_agree_with_one_reading(&trace);
    assert!(!trace.damage().is_empty());
}

#[test]
fn nor_does_it_after_a_stall_before_the_range() {
    let chunks = ("a b . . ".repeat(3000) + "stall:7 / ").repeat(50);
    let trace = record(&[&format!("main stall:5000 {chunks} .")], &[]).trace();
    let mut range = TimeRange::ALL;
    range.start = Nanos(START + 20_000_000);
    assert_agrees_with_one_reading(&View::new(&trace, Options::default()).within(range));
}

#[test]
fn a_very_deep_stack_is_no_trouble() {
    let trace = record(&[&"f ".repeat(200_000)], &[]).trace();
    let view = View::new(&trace, Options::default());
    let tree = CallTree::new(&view);
    let rooted = tree.rooted_at(FunctionTree::of_callees(1)).unwrap();
    assert_eq!(rooted.nodes().last().unwrap().depth, 199_999);
}
