//! What the keys and the mouse do, from one view to the next.

use ratatui::crossterm::event::{MouseButton, MouseEventKind};
use ratatui::style::Color;

use super::driver::Driver;
use super::script::Script;
use crate::app::Request;
use crate::state::{Limits, Tab};

fn in_shop(act: impl FnOnce(&mut Driver)) {
    let trace = Script::shop().end();
    act(&mut Driver::new(&trace, 80, 24));
}

#[test]
fn the_keys_of_uftrace_move_in_the_tree() {
    in_shop(|tui| {
        tui.press("⇱l").is_on("▾ main").press("l").is_on("▾ serve");
        tui.press("n").is_on("setup").press("pu").is_on("main");
        tui.press("c").lacks("order").press("j").is_on("▸ serve");
        tui.press("ue").shows("order");
        tui.press("E").shows("lookup").press("C").lacks("order");
        tui.press("\n").is_on("▸ main");
        tui.press("→→+").shows("Zoomed in on serve");
        tui.lacks("flush").press("⎋").shows("flush").press("q");
        assert_eq!(tui.app.request, Some(Request::Quit));
    });
}

#[test]
fn the_slowest_the_next_and_the_previous_call() {
    in_shop(|tui| {
        tui.press("/order\nw").is_on("2.600 ms ▾ order(2) = 7");
        tui.shows("the slowest call of 3");
        tui.press("w").is_on("order(1) = 5");
        tui.press("w").is_on("order(3) = 0");
        tui.press("w").shows("no faster call");
        tui.press("[").is_on("order(2) = 7");
        tui.press("]]").is_on("order(1) = 5");
        tui.shows("no later call").press("ll").is_on("lookup()");
        tui.press("⎋").shows("Total    Self Calls");
    });
}

#[test]
fn the_slowest_on_a_path_is_not_the_slowest_of_all() {
    in_shop(|tui| {
        tui.press("/log\nN").shows("match 2 of 2");
        tui.press("W").shows("200.000 us");
        assert!(tui.cursor().starts_with("200.000 us"));
        assert!(tui.press("w").cursor().starts_with("300.000 us"));
    });
}

#[test]
fn a_search_that_is_given_up_leaves_no_trace() {
    in_shop(|tui| {
        let before = tui.press("j").screen();
        tui.press("/wr").is_on("write");
        tui.press("x").shows("no function has 'wrx'");
        assert_eq!(tui.press("⎋").screen(), before);
        tui.press("3/look").is_on("lookup()");
        tui.press("↓").shows("order(2)");
    });
}

#[test]
fn the_report_leads_from_page_to_page_and_back() {
    in_shop(|tui| {
        tui.press("/price\nr\nj").is_on("order");
        tui.press("\n").shows("3 calls  min 200 us");
        tui.press("⎋").shows("2 calls  min 300 us");
        tui.press("⎋").is_on("ms price");
        tui.click(22, 1).is_on("lookup").shows("▾Calls");
    });
}

#[test]
fn each_filter_narrows_every_view_and_can_be_undone() {
    in_shop(|tui| {
        tui.press("/price\nff⎋").shows("-F price").lacks("main");
        tui.shows("lookup");
        tui.press("2").lacks("order");
        tui.press("⌫").shows("order").lacks("-F");
        tui.press("fHpr.*\n").shows("lookup").lacks("price");
        tui.press("fc");
        tui.press("fNpr.*\n").lacks("lookup").press("fc");
        tui.press("fTwriter\n").shows("--tid 501").lacks("main");
        tui.press("fc");
        tui.press("/order\nwwfr1").shows("--tid 500 -r 400us~800us");
        tui.shows("400 us");
        tui.press("ft1s\n").lacks("price");
    });
}

#[test]
fn a_bad_filter_stays_to_be_mended() {
    in_shop(|tui| {
        tui.press("ft5 parsecs\n").shows("its unit is not known");
        tui.shows("100us: 5 parsecs");
        tui.press("⎋fFordr\n").shows("did you mean 'order'");
        tui.press("⌫er\n").shows("-F order");
    });
}

#[test]
fn a_range_that_is_dragged_narrows_the_tree() {
    in_shop(|tui| {
        let button = MouseButton::Left;
        tui.click(38, 0).mouse(MouseEventKind::Down(button), 28, 2);
        tui.mouse(MouseEventKind::Drag(button), 40, 2)
            .shows("range of 945.453 us");
        tui.mouse(MouseEventKind::Up(button), 40, 2)
            .shows("-r 1.01");
        tui.press("2").shows("lookup").shows("write").lacks("setup");
        tui.lacks("parse");
    });
}

#[test]
fn the_timeline_and_calls_show_each_other_the_same_call() {
    in_shop(|tui| {
        tui.press("/flush\nwt").is_on("flush").shows("1.50 ms wide");
        tui.press("]↓\n").is_on("write()");
        tui.shows("501 writer ─ at 3.000000 ms");
    });
}

#[test]
fn a_click_zooms_the_flame_graph_and_the_tree_follows_the_cursor() {
    in_shop(|tui| {
        tui.press("4");
        tui.click(70, 3).is_on("flush");
        tui.click(70, 3).shows("Zoomed in on flush");
        tui.press("↓1").is_on("write").lacks("Zoomed");
        tui.press("4-").shows("main");
    });
}

#[test]
fn the_source_and_the_editor() {
    let text = "int price() {\n\treturn 3;\n}\nint order() {\n\tprice();\n}\n";
    let mut script = Script::shop().source("price", text, 1, 5);
    let trace = script.end();
    let tui = &mut Driver::new(&trace, 80, 24);
    tui.press("SO").shows("no source line is known");
    tui.press("/price\n");
    tui.shows("▶ 1  int price() {\n  2      return 3;")
        .lacks("called at");
    tui.press("w").shows("called at").shows("▶ 5      price();");
    tui.press("O");
    assert!(matches!(&tui.app.request, Some(Request::Edit(source)) if source.line == 1));
    std::fs::remove_file(script.folder.path().join("shop.c")).unwrap();
    tui.app.sources.forget();
    tui.press("z").shows("cannot read it: No such file");
}

#[test]
fn a_source_file_that_is_newer_than_the_trace_is_marked() {
    let mut script = Script::shop().source("price", "int price();\n", 1, 1);
    let mut trace = script.end();
    for (recorded_at, mark) in [(1, true), (u64::from(u32::MAX), false)] {
        trace.metadata_mut().session.as_mut().unwrap().recorded_at = recorded_at;
        let tui = &mut Driver::new(&trace, 120, 24);
        tui.press("S/price\n").shows("▶ 1  int price();");
        match mark {
            true => tui.shows("file changed since the recording"),
            false => tui.lacks("file changed"),
        };
    }
}

#[test]
fn without_colour_no_view_has_any() {
    in_shop(|tui| {
        for keys in ["/o\n", "2\n", "3", "4", "5 →", "6", "?"] {
            let has_color = |with| {
                let cells = tui.buffer(with).content;
                let mut colors = cells.iter().flat_map(|cell| [cell.fg, cell.bg]);
                colors.any(|color| color != Color::Reset)
            };
            assert!(has_color(true) && !has_color(false));
            tui.press(keys);
        }
    });
}

#[test]
fn empty_and_cut_traces_open() {
    let trace = Script::new().end();
    let tui = &mut Driver::new(&trace, 80, 24);
    for view in ["1", "2", "3", "4", "5"] {
        tui.press(view).shows("There are no calls");
    }
    let trace = Script::new().thread("shop", "main{ setup:5 serve{").cut();
    let tui = &mut Driver::new(&trace, 80, 24);
    tui.shows("the trace is not whole");
    tui.press("3jE").shows("serve() /* still open */");
    tui.press("I").shows("warnings\n the trace ");
}

#[test]
fn a_large_trace_is_shown_early_and_work_can_be_cancelled() {
    let script = Script::new().thread("shop", &"early:1 / ".repeat(50));
    let trace = script.thread("late", "900 late:1").end();
    let limits = Limits {
        preview_bytes: 100,
        ..Limits::default()
    };
    let tui = &mut Driver::unloaded(&trace, limits, 80, 24);
    tui.shows("Reading the trace").shows("reading  0%");
    let mut screens = Vec::new();
    tui.run_jobs(|tui| screens.push(tui.screen()));
    assert!(screens[0].contains("so far") && !screens[0].contains("late"));
    tui.shows("late").shows("indexing").press_only('w');
    tui.shows("Looking…").press("⎋");
    assert_eq!(tui.app.tab, Tab::Tree);
    tui.press_at_once("fo").shows("Esc cancels");
    tui.press("⎋").lacks("--own-code").shows("early");
}

#[test]
fn short_calls_give_way_when_there_are_too_many_paths() {
    let words: String = (0..200).map(|index| format!("f{index}:0 ")).collect();
    let trace = Script::new().thread("shop", &(words + "slow:5")).end();
    let limits = Limits {
        paths: 100,
        ..Limits::default()
    };
    let tui = &mut Driver::unloaded(&trace, limits, 80, 24);
    tui.press("z").shows("-t 1us (to fit in memory)");
    tui.shows("slow").lacks("f1");
}

#[test]
fn a_long_loop_is_read_from_either_end_and_not_kept() {
    let words = format!("main{{ first:1 {} last:1 }}", "step:1 ".repeat(60_000));
    let trace = Script::new().thread("shop", &words).end();
    let tui = &mut Driver::new(&trace, 80, 1000);
    tui.press("3j\nj").is_on("first()");
    tui.press("⇲").is_on("last()");
    // A page is 996 rows here, and the last call is at 60,001 microseconds.
    tui.press(&"⇞".repeat(30)).shows("at 30.121000 ms");
    assert!(tui.app.calls.rows.len() < 21_000);
}

#[test]
fn a_stack_of_100_000_frames() {
    let words = "down{ 1 ".repeat(100_000) + "bottom:9 " + &"} ".repeat(100_000);
    let trace = Script::new().thread("shop", &words).end();
    let tui = &mut Driver::new(&trace, 80, 24);
    tui.press("/bottom\n").is_on("bottom");
    tui.press("4").is_on("bottom");
    tui.press("W").is_on("bottom()").shows("depth 100000");
    tui.press("t").is_on("100000 bottom");
    tui.press("i").shows("Callers of bottom");
}
