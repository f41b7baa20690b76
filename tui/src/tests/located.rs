//! Inlined functions, what only samples have found, and the shares of source lines.

use fntrace_format::{
    AddressId, FileAddress, FrameKind, LocatedFunction, ModuleId, ModuleLocations, SampledAddress,
    Sampling, Source, Trace,
};
use fntrace_replay::add_located_frames;

use super::driver::Driver;
use super::script::Script;
use crate::app::Request;

const LONG: &str = "warehouse::shelves::inventory::count_every_item_on_the_shelf_once_more";

/// `main` runs for 1 ms. It calls `work` twice, by way of the inlined `wrap`. Samples find it in the
/// inlined `scan` and [`LONG`], in the untraced `helper`, and at a line far from its definition.
pub(super) fn sampled() -> (Script, Trace) {
    let words =
        "main{ @0=100 @1=100 @1=100 @1=100 work:60 work:40 @2,3=100 @4=100 @4=100 @4=100 @5=100 }";
    let text: String = (1..=99).map(|line| format!("code{line};\n")).collect();
    let mut script = (Script::new().thread("shop", words)).source("main", &text, 19, 1);
    let mut trace = script.end();
    let path = script.folder.path().join("shop.c");
    let at = |line| {
        let file = path.to_str().unwrap().into();
        Some(Source { file, line })
    };
    let frame = |name: &str, address, defined, line| {
        let function = LocatedFunction {
            name: name.into(),
            address: FileAddress(address),
            size: address.min(0x100),
            source: at(defined),
        };
        (function, at(line))
    };
    let main = |line| frame("main", 0x100, 19, line);
    let locations = [
        (0x110, vec![main(20), frame("scan", 0, 4, 5)]),
        (0x111, vec![main(20), frame("scan", 0, 4, 6)]),
        (0x112, vec![main(22)]),
        (0x113, vec![frame("helper", 0x300, 13, 14)]),
        (0x114, vec![main(70)]),
        (0x115, vec![main(23), frame(LONG, 0, 16, 17)]),
        (0x120, vec![main(21), frame("wrap", 0, 9, 10)]),
    ];
    let (module, metadata) = (ModuleId::default(), trace.metadata_mut());
    (metadata.locations).insert(module, ModuleLocations::new(module, locations.into_iter()));
    for id in 0..6 {
        let address = SampledAddress::Module(module, FileAddress(0x110 + u64::from(id)));
        metadata.sampled_addresses.insert(AddressId(id), address);
    }
    let main = metadata.functions.values_mut().next().unwrap();
    (main.address, main.size) = (FileAddress(0x100), 0x100);
    metadata.sites.values_mut().nth(1).unwrap().caller = Some((module, FileAddress(0x121)));
    metadata.sampling = Some(Sampling {
        frequency: 10_000,
        has_waits: false,
    });
    add_located_frames(metadata, true);
    (script, trace)
}

fn in_sampled(act: impl FnOnce(&mut Driver)) {
    let (_script, trace) = sampled();
    act(&mut Driver::new(&trace, 80, 30));
}

#[test]
fn every_tab_has_the_marks_and_no_count_that_no_hook_made() {
    in_sampled(|tui| {
        tui.press("/scan\n").shows("sampled: no single calls");
        tui.is_on("400 us 400 us - 40% ├─· scan (inlined) (sampled)");
        tui.shows("…nce_more (inlined) (sampled)\n");
        tui.press("/wrap\n").shows("calls not counted");
        tui.is_on("100 us 0 ns - 10% ├─▾ wrap (inlined)");
        tui.press("2/helper\n");
        tui.is_on("100 us 100 us - - - helper (sampled)");
        tui.press("\n").shows("only samples have found it");
        tui.press("⇲k").is_on("100 us - main (sampled)");
        tui.press("4").shows("▏scan (inlined) (sampled)");
        tui.shows("▏wr… (i)▏he… (s)▏… (i,s)");
        tui.press("3jE").shows("▾ wrap (inlined)\n");
        tui.shows("3 calls").lacks("scan");
        tui.press("/work\nt").shows("▏wrap (inlined)");
    });
}

#[test]
fn keys_that_need_a_call_say_why_there_is_none() {
    for keys in ["w", "W", "]", "[", "t"] {
        in_sampled(|tui| {
            tui.press("/scan\n").press(keys);
            tui.shows("only samples have found it").shows("Share");
        });
    }
    in_sampled(|tui| {
        tui.press("3/helper\n").shows("only samples have found the");
        tui.press("1/wrap\nw").shows("it is inlined, so it has no");
        tui.press("]").is_on("60.000 us ▸ wrap (inlined)");
        tui.shows("not a call");
        tui.press("1/work\nW").is_on("60.000 us work()");
    });
}

#[test]
fn the_filter_menu_takes_inlined_and_sampled_functions() {
    in_sampled(|tui| {
        tui.press("/scan\nff").shows("-F scan").lacks("main");
        tui.is_on("scan (inlined) (sampled)");
        tui.press("⌫/wrap\nfh").lacks("wrap (").shows("work");
    });
}

#[test]
fn the_source_pane_has_the_shares_of_lines_and_shows_the_hottest() {
    in_sampled(|tui| {
        tui.press("/scan\nS").shows("% of running time");
        tui.shows(" 10%    5  code5;").shows(" 30%    6  code6;");
        tui.press("O");
        let request = tui.app.request.take();
        assert!(matches!(request, Some(Request::Edit(source)) if source.line == 6));
        tui.press("/main\n").shows(" 40%   20  code20;");
        // Without `helper` as a frame of its own, its line is that of its call.
        tui.press("fHhelper\n").shows(" 10%   22  code22;");
        tui.press("fc/scan\nff").shows(" 75%    6  code6;");
    });
    let (_script, mut trace) = sampled();
    let addresses = &mut trace.metadata_mut().located_sites.of_samples;
    let far = addresses[&AddressId(4)].clone();
    addresses.insert(AddressId(1), far);
    let mut tui = Driver::new(&trace, 80, 30);
    tui.press("/main\nS").shows(" 60%   70  code70;");
    tui.lacks("code19;");
}

#[test]
fn an_untraced_frame_has_no_count_though_its_function_has_one_elsewhere() {
    let (_script, mut trace) = sampled();
    let mut functions = trace.metadata_mut().functions.values_mut();
    let wrap = functions.find(|function| function.name == "wrap").unwrap();
    (wrap.name, wrap.kind) = ("main".into(), FrameKind::Untraced(ModuleId::default()));
    let mut tui = Driver::new(&trace, 80, 24);
    tui.press("/work\nu").is_on("100 us 0 ns - 10% ├─▾ main");
    tui.press("3jE").shows("main /* not traced */");
}
