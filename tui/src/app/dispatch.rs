//! Hands each key to the prompt, the menu, the help or the view that takes it.

use fntrace_replay::{Direction, Towards};
use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind};
use ratatui::layout::Rect;

use super::{App, Mode, Request, Step};
use crate::jobs::Reply;
use crate::state::{Action, Column, Motion, PromptKind, ROOT, Row, Tab, cycle};

impl<'t> App<'t> {
    pub(crate) fn handle(&mut self, event: Event) {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.press_or_hold(key),
            Event::Paste(text) => self.paste_or_hold(&text),
            Event::Mouse(mouse) => self.mouse(mouse),
            Event::Resize(width, height) => self.screen = Rect::new(0, 0, width, height),
            _ => {}
        }
        self.refresh();
        self.press_held();
    }

    pub(crate) fn receive(&mut self, reply: Reply<'t, Self>) {
        if let Some(update) = self.jobs.accept(reply) {
            update(self);
        }
        self.refresh();
        self.press_held();
    }

    pub(super) fn press(&mut self, key: KeyEvent) {
        let (action, message) = (Action::of(key), self.message.take());
        match (std::mem::take(&mut self.mode), action) {
            (Mode::Prompt(prompt), _) => {
                self.message = message
                    .filter(|_| key.code == KeyCode::Enter && prompt.kind == PromptKind::Search);
                self.type_key(prompt, key);
            }
            (Mode::Help(top), Some(Action::Move(motion))) => {
                self.mode = Mode::Help(match motion {
                    Motion::Lines(lines) => top.saturating_add_signed(lines),
                    Motion::HalfPages(1..) | Motion::Last => usize::MAX,
                    _ => 0,
                });
            }
            (Mode::FilterMenu, _) if !Action::is_control(key) => {
                self.choose_filter(key.code.as_char().unwrap_or_default());
            }
            (Mode::Browse, Some(action)) => self.act(action),
            _ => {}
        }
    }

    pub(super) fn act(&mut self, action: Action) {
        match action {
            Action::Show(tab) => self.show(tab),
            Action::NextTab(direction) => {
                self.show(Tab::ALL[cycle(self.tab as usize, Tab::ALL.len(), direction)]);
            }
            Action::WholeTree => self.go_to_whole_tree(),
            Action::Callees => self.go_to_tree_of_function(Towards::Callees),
            Action::Callers => self.go_to_tree_of_function(Towards::Callers),
            Action::InReport => self.go_to_report(),
            Action::InTimeline => self.go_to_timeline(),
            Action::Slowest => self.go_to_slowest(false),
            Action::SlowestOnPath => self.go_to_slowest(true),
            Action::NextCall(direction) => {
                if let Some((wanted, site)) = self.need_function() {
                    self.go_to_nearest(move |name| name == wanted, Some(site), direction);
                }
            }
            Action::Search => self.open_prompt(PromptKind::Search, String::new()),
            Action::NextMatch(direction) => self.go_to_match(Some(direction)),
            Action::FilterMenu => self.mode = Mode::FilterMenu,
            Action::UndoFilter => self.undo_filter(),
            Action::SwitchMeasure => self.switch_measure(),
            Action::Source => self.sources.is_shown ^= true,
            Action::Edit => self.edit(),
            Action::Help => self.mode = Mode::Help(0),
            Action::Back => self.go_back(),
            Action::Redraw => self.request = Some(Request::Redraw),
            Action::Suspend => self.request = Some(Request::Suspend),
            Action::Quit => self.request = Some(Request::Quit),
            _ => self.act_in_view(action),
        }
    }

    fn act_in_view(&mut self, action: Action) {
        self.outline.is_touched |= self.is_on_outline();
        match (self.tab, action) {
            (Tab::Tree, _) => self.outline.apply(action),
            (Tab::Flame, _) => self.flame.apply(&mut self.outline, action),
            (Tab::Report, Action::Sort) => {
                let (column, count) = (self.report.sort as usize, Column::ALL.len());
                self.sort_by(Column::ALL[cycle(column, count, Direction::Forward)]);
            }
            (Tab::Report, _) => self.report.apply(&self.loaded, action),
            (Tab::Calls, Action::LongestChild) => {
                if let Some(inside) = self.calls.selected().and_then(Row::inside) {
                    self.go_to_longest(inside);
                }
            }
            (Tab::Calls, _) => self.calls.apply(action),
            (Tab::Timeline, Action::Enter | Action::Mark) if self.timeline.mark.is_some() => {
                let range = self.timeline.marked().unwrap_or_default();
                self.timeline.mark = None;
                self.filter_range(range.start, range.end);
            }
            (Tab::Timeline, Action::Mark) => self.timeline.mark = Some(self.timeline.time),
            (Tab::Timeline, Action::Enter) => self.open_bar(true),
            (Tab::Timeline, _) => self.timeline.apply(action),
            (Tab::Info, Action::Move(motion)) => {
                self.info.list.apply(motion, self.info.lines.len())
            }
            (Tab::Info, _) => {}
        }
    }

    pub(super) fn sort_by(&mut self, column: Column) {
        (self.report.sort, self.report.is_on_page) = (column, false);
        self.report.list.cursor = 0;
        self.refill_report();
    }

    /// Esc undoes one thing: pending work first, then a search, a zoom, or a change of view.
    fn go_back(&mut self) {
        let is_undone = self.drop_held() | self.cancel_lookup()
            || self.cancel_filtering()
            || self.timeline.mark.take().is_some()
            || self.tab == Tab::Report && self.report.leave_page(&self.loaded);
        if is_undone {
            return;
        }
        if self.search_in(self.tab).is_some() {
            return self.set_search("");
        }
        match (self.tab, self.outline.root, self.outline.flame_root) {
            (Tab::Tree, ROOT, _) | (Tab::Flame, _, ROOT) => {}
            (Tab::Tree | Tab::Flame, ..) => return self.act_in_view(Action::ZoomReset),
            _ => {}
        }
        match self.history.pop() {
            Some(Step::Left(tab)) => self.tab = tab,
            Some(Step::OpenedFunctionTree(tab)) => {
                if let Some(outer) = self.outer.pop() {
                    self.outline = outer;
                }
                self.tab = tab;
            }
            None => self.set_search(""),
        }
    }
}
