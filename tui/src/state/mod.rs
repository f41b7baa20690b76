//! What is shown, and how events change that. Nothing here touches the terminal or starts a thread.

mod action;
mod calls;
mod filters;
mod flame;
pub(crate) mod help;
mod info;
mod jobs;
pub(crate) mod layout;
mod links;
mod list;
mod load;
mod mouse;
mod outline;
mod prompt;
mod report;
mod settle;
mod sources;
mod timeline;
mod type_ahead;

use std::collections::VecDeque;
use std::sync::Arc;

use fntrace_format::{Source, Trace};
use fntrace_replay::{Options, View, escape};
use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind};
use ratatui::layout::Rect;

pub(crate) use self::action::Tab;
use self::action::{Action, Motion};
use self::calls::Calls;
pub(crate) use self::calls::{Kind, Row};
use self::filters::Filter;
pub(crate) use self::filters::MENU;
use self::flame::Flame;
use self::info::Info;
use self::jobs::Jobs;
pub(crate) use self::jobs::Reply;
use self::layout::Layout;
use self::links::{Ranking, Waiting};
use self::list::cycle;
pub(crate) use self::load::Limits;
use self::load::{Loaded, Progress};
pub(crate) use self::outline::Outline;
use self::prompt::{Prompt, Question, Search};
use self::report::Report;
pub(crate) use self::report::{Column, Page, PageRow};
pub(crate) use self::sources::NO_LINES;
use self::sources::Sources;
use self::timeline::Timeline;
pub(crate) use self::timeline::{GUTTER, Line};
use self::type_ahead::Held;
use crate::data::{Direction, Profile, ROOT, Spot, Towards};

/// How many steps Esc can go back.
const MAX_TRAIL: usize = 100;

#[derive(Default)]
pub(crate) enum Mode {
    #[default]
    Browse,
    /// With the first row that is shown.
    Help(usize),
    FilterMenu,
    Prompt(Prompt),
}

pub(crate) struct Message {
    pub(crate) text: String,
    pub(crate) is_complaint: bool,
}

/// What only the owner of the terminal can do.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Request {
    Edit(Source),
    Redraw,
    Suspend,
    Quit,
}

/// Something that Esc undoes, with the view that the user came from.
#[derive(Clone, Copy)]
enum Step {
    Left(Tab),
    Regrouped(Tab),
}

pub(crate) struct App<'t> {
    trace: &'t Trace,
    /// What the command line asked for.
    options: Options,
    /// Warnings, for the Info view.
    notes: &'t [String],
    limits: Limits,
    /// Those of `loaded` catch up with these.
    pub(crate) filters: Vec<Filter>,
    pub(crate) loaded: Loaded<'t>,
    /// Whether any tree has been read, if only of the trace's start.
    has_tree: bool,
    /// Whether any survey has come to its end.
    has_surveyed: bool,
    progress: Option<Progress<'t>>,
    pub(crate) jobs: Jobs<'t>,
    question: Option<Waiting<'t>>,
    /// Whether the search has no match in what is shown, and is to be tried on the tree to come.
    awaits_match: bool,
    typed_ahead: VecDeque<Held>,

    pub(crate) tab: Tab,
    trail: Vec<Step>,
    pub(crate) outline: Outline,
    /// The trees from which the user went to that of one function, the whole first.
    outer: Vec<Outline>,
    pub(crate) flame: Flame,
    pub(crate) report: Report,
    pub(crate) calls: Calls,
    /// Where the cursor of Calls was before the filters changed.
    place: Option<Spot>,
    ranking: Option<Ranking>,
    pub(crate) timeline: Timeline,
    /// The time on the timeline at which the mouse's button went down.
    drag_from: Option<u64>,
    pub(crate) info: Info,
    pub(crate) sources: Sources,

    pub(crate) mode: Mode,
    pub(crate) search: Option<Search>,
    pub(crate) message: Option<Message>,
    pub(crate) request: Option<Request>,
    pub(crate) screen: Rect,
    pub(crate) layout: Layout,
}

impl<'t> App<'t> {
    pub(crate) fn new(
        trace: &'t Trace,
        view: View<'t>,
        notes: &'t [String],
        limits: Limits,
        screen: Rect,
    ) -> Self {
        let loaded = Loaded::preview(Arc::new(view), Profile::empty());
        let mut app = Self {
            trace,
            options: loaded.view.options().clone(),
            notes,
            limits,
            filters: loaded.filters.clone(),
            has_tree: false,
            has_surveyed: false,
            outline: Outline::new(Arc::clone(&loaded.catalog.profile), None),
            loaded,
            progress: None,
            jobs: Jobs::default(),
            question: None,
            awaits_match: false,
            typed_ahead: VecDeque::new(),
            tab: Tab::Tree,
            trail: Vec::new(),
            outer: Vec::new(),
            flame: Flame::default(),
            report: Report::default(),
            calls: Calls::default(),
            place: None,
            ranking: None,
            timeline: Timeline::default(),
            drag_from: None,
            info: Info::default(),
            sources: Sources::default(),
            mode: Mode::Browse,
            search: None,
            message: None,
            request: None,
            screen,
            layout: Layout::default(),
        };
        if let Some(note) = notes.first() {
            app.complain(note);
        }
        app.settle();
        app
    }

    pub(crate) fn handle(&mut self, event: Event) {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.press_or_hold(key),
            Event::Paste(text) => self.paste_or_hold(&text),
            Event::Mouse(mouse) => self.mouse(mouse),
            Event::Resize(width, height) => self.screen = Rect::new(0, 0, width, height),
            _ => {}
        }
        self.settle();
        self.press_held();
    }

    pub(crate) fn receive(&mut self, reply: Reply<'t>) {
        if let Some(update) = self.jobs.accept(reply) {
            update(self);
        }
        self.settle();
        self.press_held();
    }

    fn press(&mut self, key: KeyEvent) {
        let (action, message) = (Action::of(key), self.message.take());
        match (std::mem::take(&mut self.mode), action) {
            (Mode::Prompt(prompt), _) => {
                self.message = message
                    .filter(|_| key.code == KeyCode::Enter && prompt.question == Question::Search);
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

    fn act(&mut self, action: Action) {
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
                if let Some((wanted, _)) = self.need_subject() {
                    self.go_to_nearest(move |name| name == wanted, direction);
                }
            }
            Action::Search => self.ask(Question::Search, String::new()),
            Action::NextMatch(direction) => self.go_to_match(Some(direction)),
            Action::FilterMenu => self.mode = Mode::FilterMenu,
            Action::UndoFilter => self.undo_filter(),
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
                let next = cycle(
                    self.report.sort as usize,
                    Column::ALL.len(),
                    Direction::Forward,
                );
                self.sort_by(Column::ALL[next]);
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
            (Tab::Info, Action::Move(motion)) => self.info.scroll(motion),
            (Tab::Info, _) => {}
        }
    }

    fn sort_by(&mut self, column: Column) {
        (self.report.sort, self.report.is_on_page) = (column, false);
        self.report.list.cursor = 0;
        self.refill_report();
    }

    fn show(&mut self, tab: Tab) {
        if tab != self.tab {
            self.trail
                .drain(..self.trail.len().saturating_sub(MAX_TRAIL));
            self.trail.push(Step::Left(self.tab));
            self.tab = tab;
        }
    }

    /// Undoes the most recent and least lasting thing that it can.
    fn go_back(&mut self) {
        let is_undone = self.drop_held() | self.cancel_question()
            || self.cancel_filtering()
            || self.timeline.mark.take().is_some()
            || self.tab == Tab::Report && self.report.leave_page(&self.loaded);
        if is_undone {
            return;
        }
        if self
            .search
            .as_ref()
            .is_some_and(|search| search.tab == self.tab)
        {
            return self.set_search("");
        }
        match (self.tab, self.outline.root, self.outline.flame_root) {
            (Tab::Tree, ROOT, _) | (Tab::Flame, _, ROOT) => {}
            (Tab::Tree | Tab::Flame, ..) => return self.act_in_view(Action::ZoomReset),
            _ => {}
        }
        match self.trail.pop() {
            Some(Step::Left(tab)) => self.tab = tab,
            Some(Step::Regrouped(tab)) => {
                if let Some(outer) = self.outer.pop() {
                    self.outline = outer;
                }
                self.tab = tab;
            }
            None => self.set_search(""),
        }
    }

    fn say(&mut self, text: String) {
        let is_complaint = false;
        self.message = Some(Message { text, is_complaint });
    }

    /// The text may have several lines, and anything in them.
    pub(crate) fn complain(&mut self, text: &str) {
        let lines: Vec<_> = text.lines().map(|line| escape(line.trim())).collect();
        let (text, is_complaint) = (lines.join(": "), true);
        self.message = Some(Message { text, is_complaint });
    }
}
