//! Keys do the same however early they are typed.

use fastrand::Rng;
use fntrace_format::Trace;
use ratatui::crossterm::event::Event;

use super::driver::Driver;
use super::script::Script;
use crate::app::Request;
use crate::state::Limits;

fn typed_at_once<'t>(trace: &'t Trace, limits: Limits, keys: &str) -> Driver<'t> {
    let mut driver = Driver::unloaded(trace, limits, 80, 24);
    driver.press_at_once(keys);
    driver
}

#[test]
fn a_quick_typist_ends_where_a_patient_one_does() {
    let trace = Script::shop().end();
    let moves = [
        "/order\n",
        "/lookup\n",
        "/parse\n",
        "j",
        "k",
        "u",
        "g",
        "i",
        "G",
        "r",
        "1",
        "2",
        "4",
        "6/shop\n1",
    ];
    let searches = ["w", "W", "]", "[", "ww", "wl", "]]", "wt"];
    for seed in 0..100 {
        let mut rng = Rng::with_seed(seed);
        let mut steps =
            Vec::from_iter((0..rng.usize(..6)).map(|_| moves[rng.usize(..moves.len())]));
        steps.push(searches[rng.usize(..searches.len())]);
        let keys = steps.concat();
        let mut quick = typed_at_once(&trace, Limits::default(), &keys);
        let mut patient = Driver::new(&trace, 80, 24);
        for step in steps {
            if patient.press(step).screen().contains("no match is in") {
                break;
            }
        }
        assert_eq!(quick.finish_jobs().screen(), patient.screen(), "{keys:?}");
    }
}

#[test]
fn a_search_waits_for_the_part_of_the_trace_that_is_not_read_yet() {
    let script = Script::new().thread("shop", &"early:1 / ".repeat(50));
    let trace = script.thread("other", "900 late:1").end();
    let limits = Limits {
        preview_bytes: 100,
        ..Limits::default()
    };
    let mut driver = typed_at_once(&trace, limits, "/late\nw");
    driver.run_jobs(|driver| _ = driver.lacks("no function has"));
    driver.finish_jobs().is_on("late()");
    let mut driver = typed_at_once(&trace, limits, "/never\n");
    driver.finish_jobs().shows("no function has 'never'");
}

#[test]
fn keys_behind_a_search_act_on_its_match_or_not_at_all() {
    let trace = Script::shop().end();
    let mut driver = typed_at_once(&trace, Limits::default(), "/never\nw");
    driver.finish_jobs().shows("no function has 'never'");
    for view in 1..=5 {
        let mut driver = typed_at_once(&trace, Limits::default(), &format!("{view}/"));
        driver.app.handle(Event::Paste("lookup\nq".into()));
        driver.press_at_once("\nw");
        driver
            .finish_jobs()
            .shows("the slowest call of 3")
            .shows("lookup");
    }
}

#[test]
fn a_paste_waits_for_its_prompt_and_is_never_keys() {
    let trace = Script::shop().end();
    let paste = |keys, text: &str| {
        let mut driver = typed_at_once(&trace, Limits::default(), keys);
        driver.app.handle(Event::Paste(text.into()));
        driver.finish_jobs();
        driver
    };
    paste("fN", "price").press("\n").shows("-N price");
    let mut driver = paste("/⌫", "quick");
    assert_eq!(driver.shows("nowhere to paste").app.request, None);
}

#[test]
fn keys_after_a_change_of_filters_find_what_it_brings_back() {
    let trace = Script::shop().end();
    let mut driver = Driver::new(&trace, 80, 24);
    driver.press("fNprice\n").lacks("lookup");
    driver.press_at_once("⌫/lookup\nw");
    driver
        .finish_jobs()
        .shows("the slowest call of 3")
        .is_on("lookup()");
}

#[test]
fn leaving_never_waits_but_a_letter_of_a_name_does() {
    let trace = Script::shop().end();
    let request = |keys| typed_at_once(&trace, Limits::default(), keys).app.request;
    assert_eq!(request("jwq"), Some(Request::Quit));
    assert_eq!(request("/order\nq"), Some(Request::Quit));
    assert_eq!([request("/q"), request("?q")], [None, None]);
    let mut driver = typed_at_once(&trace, Limits::default(), "/lookup\nw⎋");
    driver.finish_jobs();
    assert_eq!(driver.screen(), Driver::new(&trace, 80, 24).screen());
}
