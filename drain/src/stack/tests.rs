use super::*;
use fntrace_format::Stall;

/// Writes events as text. A function is one letter, which is also its site, thunk and address.
#[derive(Default)]
struct Text {
    words: Vec<String>,
    depth: usize,
    last: Ticks,
}

impl Text {
    fn push(&mut self, word: String, time: Ticks) {
        assert!(time >= self.last);
        self.last = time;
        self.words.push(word);
    }
}

impl Sink for Text {
    fn enter(&mut self, site: SiteId, time: Ticks) {
        self.depth += 1;
        self.push(format!("{}(", site.0 as u8 as char), time);
    }
    fn reopen(&mut self, site: SiteId, time: Ticks, _: Reopened) {
        self.depth += 1;
        self.push(format!("^{}(", site.0 as u8 as char), time);
    }
    fn exit(&mut self, ending: Ending, time: Ticks) {
        self.depth = self.depth.checked_sub(1).unwrap();
        let mark = [
            ")",
            "unwound)",
            "suspended)",
            "estimated)",
            "replaced)",
            "exec)",
        ];
        self.push(mark[ending as usize].into(), time);
    }
    fn stall(&mut self, _: Ticks, _: Ticks, _: Stall) {}
    fn gap(&mut self, _: Ticks) {}
}

const HOME: u64 = 0x7000_0000;

struct Thread {
    stack: Stack,
    parked: Parked,
    out: Text,
    now: u64,
}

fn call(function: char, caller: Option<char>) -> Call {
    Call {
        site: SiteId(function.into()),
        op: CallOp::of(SiteId(function.into())),
        thunk: function.into(),
        function: function.into(),
        entry: function.into(),
        caller: caller.map_or(0, u64::from),
        origin: Origin::Call,
        timed: true,
        role: super::Role::Function,
        usual_distances: [Call::NO_DISTANCE; 2],
        result_layout: 0,
        has_names: false,
    }
}

impl Thread {
    fn new() -> Self {
        Self {
            stack: Stack::new(HOME - (8 << 20)..HOME),
            parked: Parked::default(),
            out: Text::default(),
            now: 0,
        }
    }

    fn on(
        &mut self,
        stack: u64,
        step: impl FnOnce(&mut Stack, &mut Event<Text>) -> Result<(), OutOfTurn>,
    ) -> &mut Self {
        self.now += 10;
        let mut event = Event {
            stack,
            time: Ticks(self.now),
            previous: Ticks(self.now - 10),
            parked: &mut self.parked,
            evidence: &mut NoEvidence,
            in_turn: true,
            values: None,
            out: &mut self.out,
        };
        step(&mut self.stack, &mut event).unwrap();
        assert_eq!(self.out.depth + 1, self.stack.frames.len());
        self
    }

    fn enter_as(&mut self, mut call: Call, stack: u64) -> &mut Self {
        self.on(stack, |frames, event| frames.enter(&mut call, event))
    }

    fn enter(&mut self, function: char, caller: Option<char>, stack: u64) -> &mut Self {
        self.enter_as(call(function, caller), stack)
    }

    fn start(&mut self, function: char, origin: Origin, stack: u64) -> &mut Self {
        let mut call = call(function, None);
        call.origin = origin;
        self.enter_as(call, stack)
    }

    fn enter_untimed(&mut self, function: char, caller: Option<char>, stack: u64) -> &mut Self {
        let mut call = call(function, caller);
        call.timed = false;
        self.enter_as(call, stack)
    }

    fn tail(&mut self, function: char, stack: u64) -> &mut Self {
        let mut call = call(function, None);
        self.on(stack, |frames, event| {
            frames.tail_call(&mut call, false, event)
        })
    }

    fn exit(&mut self, function: char, stack: u64) -> &mut Self {
        self.on(stack, |frames, event| {
            frames.exit(&call(function, None), event)
        })
    }

    fn text(&self) -> String {
        self.out.words.concat()
    }
}

fn in_main() -> Thread {
    let mut thread = Thread::new();
    thread.enter('m', None, HOME - 100);
    thread
}

#[test]
fn a_return_closes_the_frames_that_were_jumped_over() {
    let mut thread = in_main();
    thread.enter('a', Some('m'), HOME - 200);
    thread.enter('b', Some('a'), HOME - 300);
    assert_eq!(
        thread.exit('m', HOME - 100).text(),
        "m(a(b(unwound)unwound))"
    );
}

#[test]
fn a_handler_that_pushes_arguments_is_not_taken_for_the_dead_frame() {
    let mut thread = in_main();
    thread.enter('a', Some('m'), HOME - 200);
    thread.enter('b', Some('m'), HOME - 216);
    assert_eq!(thread.text(), "m(a(unwound)b(");
}

#[test]
fn a_huge_frame_is_still_on_the_home_stack() {
    let mut thread = in_main();
    thread.enter('a', None, HOME - (4 << 20));
    thread.exit('m', HOME - 100);
    assert_eq!(thread.text(), "m(a(unwound))");
}

#[test]
fn a_fiber_is_suspended_and_resumed_wherever_its_stack_lies() {
    for fiber in [0x1000_0000, HOME - 1000, HOME + (1 << 30)] {
        let mut thread = in_main();
        let switch = HOME - 70_000;
        thread.enter('s', Some('m'), switch);
        thread.start('f', Origin::Fiber, fiber);
        thread.enter('y', Some('f'), fiber - 50).exit('s', switch);
        thread.enter('s', Some('m'), switch);
        thread.exit('y', fiber - 50);
        thread.exit('f', fiber);
        let expected = "m(s(f(y(suspended)suspended))s(^f(^y()))";
        assert_eq!(thread.exit('s', switch).text(), expected, "{fiber:#x}");
    }
}

#[test]
fn fibers_that_switch_inline_are_told_apart_by_address() {
    let (first, second) = (0x1000_4000, 0x1000_2000);
    let mut thread = in_main();
    thread.start('f', Origin::Fiber, first);
    thread.start('f', Origin::Fiber, second);
    thread.enter('a', Some('f'), first - 50);
    thread.exit('a', first - 50);
    thread.enter('b', Some('f'), second - 50);
    assert_eq!(
        thread.text(),
        "m(f(suspended)f(suspended)^f(a()suspended)^f(b("
    );
}

#[test]
fn a_handler_left_by_a_long_jump_is_unwound() {
    let mut thread = in_main();
    thread.enter('a', Some('m'), HOME - 200);
    thread.start('h', Origin::Signal, 0x2000_0000);
    assert_eq!(
        thread.enter('b', Some('m'), HOME - 200).text(),
        "m(a(h(unwound)unwound)b("
    );
}

#[test]
fn a_second_return_is_not_a_call() {
    let mut thread = in_main();
    thread.enter('j', Some('m'), HOME - 200);
    thread.exit('j', HOME - 200);
    thread.enter('a', Some('m'), HOME - 200);
    thread.exit('j', HOME - 200);
    assert_eq!(thread.text(), "m(j()a(unwound)^j()");
}

#[test]
fn tail_calls_nest_but_not_for_ever() {
    let mut thread = in_main();
    thread.enter('a', Some('m'), HOME - 200);
    thread.tail('b', HOME - 200);
    thread.exit('b', HOME - 200);
    assert_eq!(thread.text(), "m(a(b())");
    thread.enter('a', Some('m'), HOME - 200);
    for _ in 0..1000 {
        thread.tail('b', HOME - 200);
    }
    assert_eq!(thread.out.depth, 1 + usize::from(MAX_CHAIN));
    assert_eq!(thread.exit('b', HOME - 200).out.depth, 1);
}

#[test]
fn an_unseen_return_is_put_halfway_to_the_next_event() {
    let mut thread = in_main();
    thread.enter_untimed('a', Some('m'), HOME - 200);
    thread.on(0, |frames, event| {
        frames.close_all(None, event);
        Ok(())
    });
    assert_eq!(
        (thread.text().as_str(), thread.out.last),
        ("m(a(estimated)", Ticks(25))
    );
}

/// The checks are those in `Text` and `Thread::on`.
#[test]
fn any_events_give_nested_frames_in_time_order() {
    let mut random = fastrand::Rng::with_seed(1);
    let origins = [Origin::Signal, Origin::Fiber];
    for _ in 0..300 {
        let mut thread = Thread::new();
        for _ in 0..300 {
            let top = [HOME, HOME + 64, HOME - 5000, 0x1000_0000][random.usize(..4)];
            let stack = top - 16 * random.u64(..8);
            let function = random.char('a'..='d');
            let caller = random.bool().then(|| random.char('a'..='d'));
            match random.u8(..10) {
                0..3 => thread.enter(function, caller, stack),
                3..6 => thread.exit(function, stack),
                6 => thread.tail(function, stack),
                7 => thread.enter_untimed(function, caller, stack),
                8 => thread.on(stack, |frames, event| frames.unhook(event)),
                _ => thread.start(function, origins[random.usize(..2)], stack),
            };
        }
        assert!(thread.out.words.len() > 100);
    }
}
