//! A snapshot of each view.

use fntrace_format::{AutoUnpatched, Nanos};

use super::driver::Driver;
use super::script::Script;

#[track_caller]
fn after(keys: &str, rows: u16, snapshot: &str) {
    let trace = Script::shop().end();
    Driver::new(&trace, 72, rows)
        .press(keys)
        .looks_like(snapshot);
}

#[test]
fn tree() {
    after(
        "",
        18,
        "
 1 Tree  2 Report  3 Calls  4 Flame  5 Timeline  6 Info            shop
   Total    Self Calls Share    Function
 5.80 ms               100%████ ▾ shop
 4.30 ms    0 ns     1  74%███  ├─▾ main
 3.60 ms  400 us     1  62%██▌  │ ├─▾ serve
 3.20 ms    0 ns     3  55%██▎  │ │ ▾ order
 2.60 ms  200 us     2  44%█▊   │ │ ├─▾ price
 2.40 ms 2.40 ms     3  41%█▋   │ │ │ · lookup
  400 us  400 us     3   6%▎    │ │ ├─· parse
  200 us  200 us     1   3%▏    │ │ └─· log
  400 us  400 us     1   6%▎    │ ├─· setup
  300 us  300 us     1   5%▎    │ └─· log
 1.50 ms  200 us     2  25%█    └─▸ flush


─ 2.400 ms ─ self 2.400 ms ─ 3 calls ──────────────────────────── shop ─
lookup
 Enter fold  / search  w slowest call  i callers         ? help  q quit",
    );
}

#[test]
fn callers() {
    after(
        "/log\ni",
        10,
        "
 1 Tree  2 Report  3 Calls  4 Flame  5 Timeline  6 Info            shop
   Total    Self Calls Share    Callers of log                      Esc
  500 us  500 us     2 100%████ ▾ log
  300 us  300 us     1  60%██▍  ├─· main
  200 us  200 us     1  40%█▋   └─▾ order
  200 us  200 us     1  40%█▋     ▾ serve
  200 us  200 us     1  40%█▋     · main
─ 500.000 us ─ self 500.000 us ─ 2 calls ──────────────────────── shop ─
log
 N P match  Enter fold  w slowest call  i callers        ? help  q quit",
    );
}

#[test]
fn report() {
    after(
        "2s",
        12,
        "
 1 Tree  2 Report  3 Calls  4 Flame  5 Timeline  6 Info            shop
   Total   ▾Self  Calls    Mean     Max  Function
 2.40 ms 2.40 ms      3  800 us 1.90 ms  lookup
 1.30 ms 1.30 ms      2  650 us  900 us  write
  500 us  500 us      2  250 us  300 us  log
  400 us  400 us      3  133 us  200 us  parse
 3.60 ms  400 us      1 3.60 ms 3.60 ms  serve
  400 us  400 us      1  400 us  400 us  setup
 1.50 ms  200 us      2  750 us 1.00 ms  flush
─ 2.400 ms ─ self 2.400 ms ─ 3 calls ──────────────────────────── shop ─
lookup
 Enter details  s sort  / search  w slowest call         ? help  q quit",
    );
}

#[test]
fn page_of_a_function() {
    after(
        "2/price\n\n",
        17,
        "
 1 Tree  2 Report  3 Calls  4 Flame  5 Timeline  6 Info            shop
price                                                               Esc
2 calls  min 300 us  mean 1.30 ms  max 2.30 ms
    1 ████                                                        ████
      ████                                                        ████
      ████                                                        ████
      ▏300 us   ▏393 us   ▏524 us   ▏786 us   ▏1.04 ms  ▏1.57 ms
Callers
 2.60 ms     2× ████ order
Callees
 2.40 ms     3× ███▊ lookup



─ 2.600 ms ─ self 200.000 us ─ 2 calls ────────────────────────── shop ─
price
 N P match  Enter details  s sort  w slowest call        ? help  q quit",
    );
}

#[test]
fn calls() {
    after(
        "/order\n]]]E",
        18,
        "
 1 Tree  2 Report  3 Calls  4 Flame  5 Timeline  6 Info            shop
   Duration      Calls, in order of time
   4.300 ms      ▾ 500 shop  16 calls
   4.300 ms ████ │ ▾ main()
 400.000 us ▍    │ │   setup()
   3.600 ms ███▍ │ │ ▾ serve()
 400.000 us ▌    │ │ │ ▸ order(1) = 5
   2.600 ms ██▉  │ │ │ ▸ order(2) = 7
 200.000 us ▎    │ │ │ ▾ order(3) = 0
 200.000 us ████ │ │ │ │   parse() /* unwound */
 500.000 us      │ │ │ │   /* stalled by fntrace: patching */
 300.000 us ▎    │ │   log()
   1.500 ms      ▸ 501 writer  4 calls


─ 500 shop ─ at 3.400000 ms ─ depth 2 ─────────────────────────── shop ─
order(id=3) = 0
 Enter fold  l longest child  w slowest                  ? help  q quit",
    );
}

#[test]
fn flame() {
    after(
        "4",
        11,
        "
 1 Tree  2 Report  3 Calls  4 Flame  5 Timeline  6 Info            shop
 Callers above callees, as wide as their time            41% of 5.80 ms
▏shop
▏main                                                ▏flush
▏serve                                       ▏set…▏  ▏write
▏order
▏price                          ▏par…▏
▏lookup
─ 2.400 ms ─ self 2.400 ms ─ 3 calls ──────────────────────────── shop ─
lookup
 Enter zoom in  - out  / search  w slowest call          ? help  q quit",
    );
}

#[test]
fn timeline() {
    after(
        "5 →→",
        12,
        "
 1 Tree  2 Report  3 Calls  4 Flame  5 Timeline  6 Info            shop
 4.80 ms wide ▏0 ms       ▏1 ms       ▏2 ms━━━━━━━━━━▼        ▏4 ms
500 shop      ▏set… ▏ ▏  ▏lookup                ▏  ▏ ▏ ▏ ▏order ▏se…▏log
           0  ▏main
           1  ▏set…▏serve                                           ▏log
           2       ▏ord…▏order                         ▏order
           3        ▏pr… ▏price                      ▏ ▏
           4        ▏    ▏lookup                ▏    ┊
501 writer                ▏write                  ▏wri…
─ 500 shop ─ at 3.26 ms ─ range of 951.723 us ─────────────────── shop ─
order
 ← → widen the range  Space narrow to it  Esc cancel     ? help  q quit",
    );
}

#[test]
fn info() {
    after(
        "6",
        11,
        "
 1 Tree  2 Report  3 Calls  4 Flame  5 Timeline  6 Info            shop

coverage: functions patched, of those selected
  97% 39 of 40         /bin/shop
system information
 program version     : fntrace
 recorded on         : Thu Jan  1 00:00:00 1970
 cmdline             :
────────────────────────────────────────────────────────────────────────

 / search  Tab next view                                 ? help  q quit",
    );
}

#[test]
fn help() {
    after(
        "5?",
        12,
        "
╭ Keys ────────────────────────────────────────────────────────────────╮
│ Timeline                                                             │
│   ← →  n p  move in time (PgUp, PgDn by a screen); next, previous th…│
│   + - 0  t  zoom in, out (or the wheel), all the way; to this call   │
│      Space  begin a range, and end it (or drag): all views narrow to…│
│      Enter  show this call in Calls                                  │
│ From the function under the cursor                                   │
│       w  W  its slowest call, the slowest on this path; again for th…│
│       ]  [  its next, previous call                                  │
│       g  i  the tree of what it calls, of who calls it               │
│    G  r  t  show it in the whole tree, the report, the timeline    ↓ │
╰──────────────────────────────────────────────────────────────────────╯",
    );
}

#[test]
fn filters() {
    after(
        "ft200us\nfd2\nf",
        16,
        "
 1 Tree  2 Report  3 Calls  4 Flame  5 Timeline  6 Info            shop
 -t 20╭ Filter ──────────────────────────────────────────────────╮ndoes
   Tot│ f  only this function and what it calls               -F │
 5.80 │ n  not this function, nor what it calls               -N │
 4.30 │ h  hide this function, keep what it calls             -H │
 3.60 │ F  like f, for a pattern…                             -F │
  400 │ N  like n, for a pattern…                             -N │
  300 │ H  like h, for a pattern…                             -H │
 1.50 │ t  only calls that last at least…                     -t │
      │ d  only calls down to a depth…                        -D │
      │ T  only one thread…                                --tid │
      │ r  only this call, or the timeline in sight           -r │
      │ o  only the program's own code                --own-code │
─ 3.60│ u  undo the last filter (also Backspace)                 │shop ─
serve │ c  clear them all                                        │
 Enter╰──────────────────────────────────────────────────────────╯ quit",
    );
}

#[test]
fn every_count_of_an_unpatched_function_is_marked() {
    let mut trace = Script::shop().end();
    let metadata = trace.metadata_mut();
    let mut functions = metadata.functions.values();
    let log = functions.find(|function| function.name == "log");
    let (function, time, calls) = (log.unwrap().id, Nanos(0), 2);
    let unpatched = AutoUnpatched {
        function,
        time,
        calls,
    };
    metadata.auto_unpatched.insert(function, unpatched);
    for (keys, texts) in [
        ("/log\ni", &["─ 2+ calls ─", "1+  60%"][..]),
        ("2/log\n\n", &["2+ calls  min", "1+× "]),
        ("2/order\n\n", &["3 calls  min", "1+× ", " 3× "]),
    ] {
        let screen = Driver::new(&trace, 72, 30).press(keys).screen();
        assert!(texts.iter().all(|text| screen.contains(text)), "{screen}");
    }
}
