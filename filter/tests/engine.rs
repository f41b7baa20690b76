//! The engine, which decides as events come, against a model that sees whole trees.

use std::sync::Arc;

use fastrand::Rng;
use fntrace_filter::{Filter, Kind, Name, Policy, Rule, Rules, Scope, Subject, Switch, Syntax};
use fntrace_format::{Ending, Nanos, PointKind, Reading, Reopened, Sink, SiteId, Stall};
use fntrace_values::{Notation, Piece, Place, Signature, Type, TypeId, Value};

const NAMES: [&str; 5] = ["a", "b", "c", "d", "e"];

#[derive(Clone, Debug, PartialEq)]
enum Event {
    Enter(u32, u64, Vec<u8>),
    Exit(u64, Vec<u8>),
    Stall(u64, u64),
    Point(PointKind, u64, Vec<u8>),
}

#[derive(Default)]
struct Log(Vec<Event>);

impl Sink<Nanos> for Log {
    fn enter(&mut self, site: SiteId, time: Nanos) {
        self.enter_with(site, time, &[]);
    }
    fn enter_with(&mut self, site: SiteId, time: Nanos, arguments: &[u8]) {
        self.0.push(Event::Enter(site.0, time.0, arguments.into()));
    }
    fn exit(&mut self, ending: Ending, time: Nanos) {
        self.exit_with(ending, time, &[]);
    }
    fn exit_with(&mut self, _: Ending, time: Nanos, result: &[u8]) {
        self.0.push(Event::Exit(time.0, result.into()));
    }
    fn stall(&mut self, from: Nanos, to: Nanos, _: Stall) {
        self.0.push(Event::Stall(from.0, to.0));
    }
    fn point(&mut self, kind: PointKind, time: Nanos, payload: &[u8]) {
        self.0.push(Event::Point(kind, time.0, payload.into()));
    }
    fn reopen(&mut self, _: SiteId, _: Nanos, _: Reopened) {
        panic!("nothing was reopened");
    }
    fn gap(&mut self, _: Nanos) {
        panic!("nothing was lost");
    }
}

/// Each function is 10 bytes larger than the one before, and its first byte is `arg1`.
fn policy(mut rules: Rules, triggers: &[&str]) -> Arc<Policy> {
    let parse = |text: &&str| Rule::parse(text, Kind::Trigger, Syntax::Regex).unwrap();
    rules.functions = triggers.iter().flat_map(parse).collect();
    let policy = Policy::new(rules);
    for (name, size) in NAMES.into_iter().zip((10..).step_by(10)) {
        let mut summary = policy.rules().summary(&Subject {
            name: Name::new(name.into()),
            aliases: &[],
            module: "app",
            file: None,
            size,
            is_library_call: false,
            holds_own_code: false,
        });
        let mut signature = Signature::default();
        signature.entry.size = 1;
        signature.entry.values.push(Value {
            place: Place::Pieces(vec![Piece {
                at: 0,
                size: 1,
                from: 0,
                is_bit: false,
            }]),
            number: Some(1),
            ..Value::default()
        });
        let types = [(TypeId::default(), Type::Integer(1, Notation::Unsigned))];
        summary.read_arguments_by(signature, Arc::new(types.into()));
        policy.add_site(summary);
    }
    Arc::new(policy)
}

fn send(event: &Event, filter: &mut Filter<Log, Nanos>) -> Nanos {
    match *event {
        Event::Enter(site, time, ref bytes) => filter.enter_with(SiteId(site), Nanos(time), bytes),
        Event::Exit(time, ref bytes) => filter.exit_with(Ending::Returned, Nanos(time), bytes),
        Event::Stall(from, to) => filter.stall(Nanos(from), Nanos(to), Stall::RingFull),
        Event::Point(kind, time, ref bytes) => filter.point(kind, Nanos(time), bytes),
    }
    let (Event::Enter(_, time, _)
    | Event::Exit(time, _)
    | Event::Stall(_, time)
    | Event::Point(_, time, _)) = *event;
    Nanos(time)
}

fn random_call(rng: &mut Rng, depth: u32, time: &mut u64, events: &mut Vec<Event>) {
    let bytes = |rng: &mut Rng| vec![rng.u8(..); rng.usize(..3)];
    *time += rng.u64(1..10);
    events.push(Event::Enter(rng.u32(..5), *time, bytes(rng)));
    for _ in 0..rng.u32(..=6 - depth) {
        *time += 20;
        match rng.u32(..8) {
            0 => events.push(Event::Stall(*time - 15, *time)),
            1 => events.push(Event::Point(PointKind::WaitsLost, *time, bytes(rng))),
            _ => random_call(rng, depth + 1, time, events),
        }
    }
    *time += rng.u64(1..10);
    events.push(Event::Exit(*time, bytes(rng)));
}

#[derive(Clone, Copy)]
struct Around {
    is_muted: bool,
    is_inside: bool,
    levels: u32,
    time: u64,
    size: u64,
}

struct Model<'a> {
    policy: &'a Policy,
    events: std::slice::Iter<'a, Event>,
    is_on: bool,
    stalled: u64,
}

impl Model<'_> {
    /// Reads the call that `entry` opens. Gives what is shown of it, and whether it keeps its callers.
    fn call(&mut self, entry: &Event, mut around: Around) -> (Vec<Event>, bool) {
        let &Event::Enter(site, start, _) = entry else {
            panic!("no call")
        };
        let (rules, summary) = (self.policy.rules(), self.policy.summary(SiteId(site)));
        let actions = summary.actions;
        around.is_muted |= actions.scope == Some(Scope::Notrace);
        if actions.scope == Some(Scope::Filter) {
            (around.is_inside, around.levels) = (true, rules.max_depth.unwrap_or(u32::MAX));
        }
        let acts = around.is_inside && !around.is_muted;
        if acts {
            around.levels = actions.depth.unwrap_or(around.levels);
            around.time = actions.time.map_or(around.time, |limit| limit.0);
            around.size = actions.size.unwrap_or(around.size);
            let turns_on = actions.switch.map(|switch| switch == Switch::On);
            self.is_on = turns_on.unwrap_or(self.is_on);
        }
        let counts = acts && self.is_on;
        let is_visible =
            counts && !actions.hide && summary.size >= around.size && around.levels > 0;
        around.levels -= u32::from(is_visible);

        let (mut shown, mut is_kept, start) = (vec![entry.clone()], false, start - self.stalled);
        let end = loop {
            let event = self.events.next().unwrap();
            match *event {
                Event::Enter(..) => {
                    let (inner, keeps) = self.call(event, around);
                    shown.extend(inner);
                    is_kept |= keeps;
                    continue;
                }
                Event::Stall(from, to) => self.stalled += to - from,
                Event::Point(..) if !is_visible => continue,
                Event::Point(..) => {}
                Event::Exit(time, _) => {
                    shown.push(event.clone());
                    break time - self.stalled;
                }
            }
            shown.push(event.clone());
        };
        let is_wanted = actions.caller || !rules.shows_only_callers();
        is_kept |= counts && (actions.trace || (is_wanted && end - start >= around.time));
        if !is_kept {
            shown.retain(|event| matches!(event, Event::Stall(..)));
        } else if !is_visible {
            shown = shown[1..shown.len() - 1].to_vec();
        }
        (shown, is_kept)
    }
}

#[test]
fn any_mix_of_rules_shows_what_the_model_shows() {
    let actions = "filter notrace hide caller trace depth=1 depth=3 time=0 time=90 size=25 \
                   trace_on trace_off";
    let actions: Vec<_> = actions.split_whitespace().collect();
    let mut shown = 0;
    for seed in 0..3000 {
        let mut rng = Rng::with_seed(seed);
        let triggers: Vec<_> = (0..rng.u32(..4))
            .map(|_| (NAMES[rng.usize(..5)], rng.choice(&actions).unwrap()))
            .map(|(name, action)| format!("{name}@{action}"))
            .collect();
        let triggers: Vec<_> = triggers.iter().map(String::as_str).collect();
        let rules = Rules {
            min_duration: Nanos(rng.choice([0, 0, 30, 200]).unwrap()),
            max_depth: rng.bool().then(|| rng.u32(1..5)),
            min_size: rng.choice([0, 0, 0, 15, 35]).unwrap(),
            starts_off: rng.u32(..8) == 0,
            ..Rules::default()
        };
        let policy = policy(rules, &triggers);
        let mut events = Vec::new();
        random_call(&mut rng, 0, &mut 0, &mut events);

        let rules = policy.rules();
        let mut model = Model {
            policy: &policy,
            events: events[1..].iter(),
            is_on: !rules.starts_off,
            stalled: 0,
        };
        let around = Around {
            is_muted: false,
            is_inside: !rules.is_opt_in(),
            levels: rules.max_depth.unwrap_or(u32::MAX),
            time: rules.min_duration.0,
            size: rules.min_size,
        };
        let (expected, _) = model.call(&events[0], around);

        let mut filter = Filter::new(Log::default(), Arc::clone(&policy));
        for event in &events {
            let now = send(event, &mut filter);
            if rng.u32(..10) == 0 {
                filter.release(now);
            }
        }
        assert_eq!(filter.into_sink().0, expected, "seed {seed}: {triggers:?}");
        shown += expected.len();
    }
    assert!(shown > 50_000, "only {shown} events were compared");
}

fn filtered(policy: &Arc<Policy>, events: &[Event]) -> Vec<Event> {
    let mut filter = Filter::new(Log::default(), Arc::clone(policy));
    let mut faults = 0;
    filter.set_sampler(Box::new(move |_| {
        faults = 2 * faults + 3;
        Some((vec![0, faults], 15))
    }));
    events.iter().for_each(|event| _ = send(event, &mut filter));
    filter.release_all();
    filter.into_sink().0
}

fn call(site: u32, time: u64, arguments: &[u8]) -> [Event; 2] {
    [
        Event::Enter(site, time, arguments.into()),
        Event::Exit(time + 1, vec![]),
    ]
}

#[test]
fn an_open_frame_is_released_once_it_has_run_long_enough() {
    let rules = Rules {
        min_duration: Nanos(50),
        ..Rules::default()
    };
    let mut filter = Filter::new(Log::default(), policy(rules, &[]));
    filter.set_rate(2_000_000_000);
    let events = [
        Event::Enter(1, 0, vec![]),
        Event::Stall(10, 60),
        Event::Enter(2, 70, vec![]),
    ];
    events.iter().for_each(|event| _ = send(event, &mut filter));
    filter.release(Nanos(149));
    assert_eq!(filter.sink().0, []);
    filter.release(Nanos(150));
    assert_eq!(filter.sink().0, events[..2]);
}

#[test]
fn a_condition_needs_its_argument() {
    let policy = policy(Rules::default(), &["a@filter,if:arg1>3"]);
    let events = [call(0, 10, &[3]), call(0, 20, &[4]), call(0, 30, &[])].concat();
    assert_eq!(filtered(&policy, &events), call(0, 20, &[4]));
}

#[test]
fn a_switch_acts_on_other_threads_from_its_own_time() {
    let policy = policy(Rules::default(), &["a@trace_off", "b@trace_on", "c@finish"]);
    let switching = [call(0, 20, &[]), call(1, 40, &[]), call(2, 60, &[])].concat();
    assert_eq!(filtered(&policy, &switching), switching[2..5]);
    let other = [10, 30, 50, 70].map(|time| call(4, time, &[]));
    assert_eq!(
        filtered(&policy, &other.concat()),
        [&other[0][..], &other[2]].concat()
    );
    policy.switches().forget_before(25);
    assert_eq!(filtered(&policy, &other[1..].concat()), other[2]);
}

#[test]
fn a_read_trigger_gives_the_values_and_then_their_change() {
    let policy = policy(Rules::default(), &["a@read=page-fault"]);
    let readings: Vec<_> = (filtered(&policy, &call(0, 10, &[])).iter())
        .filter_map(|event| match event {
            Event::Point(kind, _, payload) => Reading::from_point(*kind, payload),
            _ => None,
        })
        .map(|reading| (reading.is_difference, reading.delay.0, reading.values))
        .collect();
    assert_eq!(readings, [(false, 5, vec![0, 3]), (true, 4, vec![0, 6])]);
}
