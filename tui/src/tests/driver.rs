//! Uses the browser as a person would, but runs its jobs at once.

use std::sync::Mutex;

use fntrace_format::Trace;
use fntrace_replay::{Options, View};
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::{
    Event, KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::layout::Rect;
use ratatui::style::Modifier;

use crate::app::App;
use crate::draw::{Theme, draw};
use crate::state::Limits;
use crate::text::width;

pub(super) struct Driver<'t> {
    pub(super) app: App<'t>,
}

impl<'t> Driver<'t> {
    pub(super) fn new(trace: &'t Trace, columns: u16, rows: u16) -> Self {
        let mut driver = Self::unloaded(trace, Limits::default(), columns, rows);
        driver.finish_jobs();
        driver
    }

    pub(super) fn unloaded(trace: &'t Trace, limits: Limits, columns: u16, rows: u16) -> Self {
        let screen = Rect::new(0, 0, columns, rows);
        Self::given(trace, Options::default(), limits, screen)
    }

    /// As if the command line had these options.
    pub(super) fn given(trace: &'t Trace, options: Options, limits: Limits, screen: Rect) -> Self {
        let app = App::new(trace, View::new(trace, options), &[], limits, screen);
        Self { app }
    }

    /// Runs the jobs that there are now, and calls `watch` after each of their replies.
    pub(super) fn run_jobs(&mut self, mut watch: impl FnMut(&mut Self)) {
        let replies = Mutex::new(Vec::new());
        for job in self.app.jobs.take_unstarted() {
            job.run(&|reply| replies.lock().unwrap().push(reply));
        }
        for reply in replies.into_inner().unwrap() {
            self.app.receive(reply);
            watch(self);
        }
    }

    pub(super) fn finish_jobs(&mut self) -> &mut Self {
        for round in 0.. {
            if self.app.jobs.is_idle() {
                break;
            }
            assert!(round < 100, "the jobs never end");
            self.run_jobs(|_| {});
        }
        self
    }

    /// Arrows stand for themselves, `⇥ ⌫ ⎋ ⇞ ⇟ ⇱ ⇲` for the keys that bear them, and `\n` for Enter.
    pub(super) fn press_only(&mut self, key: char) {
        let code = match key {
            '\n' => KeyCode::Enter,
            '←' => KeyCode::Left,
            '→' => KeyCode::Right,
            '↑' => KeyCode::Up,
            '↓' => KeyCode::Down,
            '⇥' => KeyCode::Tab,
            '⌫' => KeyCode::Backspace,
            '⎋' => KeyCode::Esc,
            '⇞' => KeyCode::PageUp,
            '⇟' => KeyCode::PageDown,
            '⇱' => KeyCode::Home,
            '⇲' => KeyCode::End,
            _ => KeyCode::Char(key),
        };
        self.app.handle(Event::Key(code.into()));
    }

    /// Types ahead: no job runs between the keys.
    pub(super) fn press_at_once(&mut self, keys: &str) -> &mut Self {
        keys.chars().for_each(|key| self.press_only(key));
        self
    }

    pub(super) fn press(&mut self, keys: &str) -> &mut Self {
        for key in keys.chars() {
            self.press_only(key);
            self.finish_jobs();
        }
        self
    }

    pub(super) fn mouse(&mut self, kind: MouseEventKind, column: u16, row: u16) -> &mut Self {
        let modifiers = KeyModifiers::NONE;
        self.app.handle(Event::Mouse(MouseEvent {
            kind,
            column,
            row,
            modifiers,
        }));
        self.finish_jobs()
    }

    pub(super) fn click(&mut self, column: u16, row: u16) -> &mut Self {
        self.mouse(MouseEventKind::Down(MouseButton::Left), column, row);
        self.mouse(MouseEventKind::Up(MouseButton::Left), column, row)
    }

    pub(super) fn buffer(&self, has_color: bool) -> Buffer {
        let mut buffer = Buffer::empty(self.app.screen);
        draw(&self.app, Theme { has_color }, &mut buffer);
        buffer
    }

    /// The rows as text, of the cells that have this look.
    fn rows(&self, look: Modifier) -> Vec<String> {
        let buffer = self.buffer(true);
        let text = |row: Rect| {
            let (mut text, mut x) = (String::new(), 0);
            while let Some(cell) = buffer.cell((x, row.y)) {
                text.extend(cell.modifier.contains(look).then_some(cell.symbol()));
                x += width(cell.symbol()).max(1) as u16;
            }
            text.trim_end().to_owned()
        };
        buffer.area.rows().map(text).collect()
    }

    pub(super) fn screen(&self) -> String {
        self.rows(Modifier::empty()).join("\n")
    }

    /// What is marked as the cursor, below the tabs, with single spaces.
    pub(super) fn cursor(&self) -> String {
        let text = self.rows(Modifier::REVERSED)[1..].join(" ");
        let words = text.split([' ', '▏', '│']).filter(|word| !word.is_empty());
        words.collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub(super) fn is_on(&mut self, ending: &str) -> &mut Self {
        let (cursor, screen) = (self.cursor(), self.screen());
        assert!(cursor.ends_with(ending), "it is on {cursor:?}\n{screen}");
        self
    }

    #[track_caller]
    pub(super) fn shows(&mut self, text: &str) -> &mut Self {
        let screen = self.screen();
        assert!(screen.contains(text), "no {text:?} in\n{screen}");
        self
    }

    #[track_caller]
    pub(super) fn lacks(&mut self, text: &str) -> &mut Self {
        let screen = self.screen();
        assert!(!screen.contains(text), "{text:?} is in\n{screen}");
        self
    }

    /// The snapshot begins on a line of its own.
    #[track_caller]
    pub(super) fn looks_like(&mut self, snapshot: &str) -> &mut Self {
        let screen = self.screen();
        let is_same = snapshot.strip_prefix('\n') == Some(&screen);
        assert!(is_same, "the screen is\n{screen}\n");
        self
    }
}
