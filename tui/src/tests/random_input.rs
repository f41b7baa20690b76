//! Random keys, clicks and sizes, while jobs end at random moments.

use fastrand::Rng;
use ratatui::crossterm::event::{Event, MouseButton, MouseEventKind};

use super::driver::Driver;
use super::script::Script;
use crate::state::Limits;

const KEYS: &str = "\n\n←→↑↓↓↓⇥⌫⎋⇞⇟⇱⇲ jkhlzunpceCE+-0s123456GgirtwW][/NPfFHdToSO?am";
const NAMES: [&str; 6] = [
    "\x1b]0;title\x07\u{9b}2J",
    "日本語::とても長い名前の関数::{{closure}}",
    "<alloc::vec::Vec<T>~as~core::iter::FromIterator<T>>::from_iter",
    "e\u{301}\u{202e}@[;*",
    "a",
    "linux:schedule",
];

#[test]
fn nothing_panics_and_no_control_character_is_drawn() {
    for seed in 0..60 {
        println!("seed {seed}");
        let rng = &mut Rng::with_seed(seed);
        let mut script = Script::random(rng, &NAMES).thread("b", "a:1");
        script = script.source("a", "\x1b[2J\t日本\n\0\n", 1, rng.u32(..5));
        let (_files, sampled) = super::located::sampled();
        let trace = match rng.u8(..5) {
            0 => sampled,
            1 | 2 => script.end(),
            _ => script.cut(),
        };
        let limits = Limits {
            preview_bytes: rng.u64(1..400),
            paths: rng.usize(..1000),
        };
        let mut driver = Driver::unloaded(&trace, limits, 80, 24);
        let keys: Vec<_> = KEYS.chars().collect();
        let resize =
            |driver: &mut Driver, columns, rows| driver.app.handle(Event::Resize(columns, rows));
        for _ in 0..600 {
            let button = MouseButton::Left;
            let kinds = [
                MouseEventKind::Down(button),
                MouseEventKind::Drag(button),
                MouseEventKind::Up(button),
                MouseEventKind::ScrollUp,
                MouseEventKind::ScrollDown,
            ];
            match rng.u8(..40) {
                0 => resize(&mut driver, rng.u16(..20), rng.u16(..8)),
                1..3 => resize(&mut driver, rng.u16(20..200), rng.u16(8..50)),
                3..7 => {
                    driver.mouse(kinds[rng.usize(..5)], rng.u16(..90), rng.u16(..25));
                }
                7..14 => driver.run_jobs(|driver| driver.press_only(keys[rng.usize(..keys.len())])),
                _ => driver.press_only(keys[rng.usize(..keys.len())]),
            }
            let screen = driver.screen();
            let is_active = |c: char| c.is_control() && c != '\n' || c == '\u{202e}';
            assert!(!screen.contains(is_active), "{screen:?}");
        }
        driver.finish_jobs();
    }
}
