//! The whole browser, and what each key, click and finished job does to it. Nothing here touches the
//! terminal or starts a thread.

mod dispatch;
mod filter_menu;
mod load;
mod measure;
mod mouse;
mod navigation;
mod prompt;
mod refresh;
mod search;
mod selection;
mod source_pane;
mod type_ahead;

use std::collections::VecDeque;
use std::sync::Arc;

use fntrace_format::{Source, Trace};
use fntrace_replay::{
    CallPath, CallTree, Measure, Options, Searcher, ThreadPosition, View, escape,
};
use ratatui::crossterm::event::KeyEvent;
use ratatui::layout::Rect;

use crate::jobs::{Jobs, RunningJob};
use crate::state::filters::Filter;
use crate::state::{
    Calls, Flame, Info, Layout, Limits, Loaded, Outline, Progress, Prompt, Report, Search,
    SourceFiles, Tab, Timeline,
};

/// How many steps Esc can go back.
const MAX_HISTORY: usize = 100;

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
    pub(crate) is_error: bool,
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
    OpenedFunctionTree(Tab),
}

/// How far down the slowest calls of a path the user has gone, and the call that is there.
struct Ranking {
    path: CallPath,
    rank: u64,
    duration: u64,
    position: ThreadPosition,
}

/// Input that waits for a job to end.
enum Held {
    Key(KeyEvent),
    Paste(String),
}

type Job<'a, 't> = RunningJob<'a, 't, App<'t>>;
type Lookup<'t> = Box<dyn FnOnce(Searcher, &Job<'_, 't>) + Send + 't>;

pub(crate) struct App<'t> {
    trace: &'t Trace,
    /// What the command line asked for, but with the weight that the user has switched to.
    options: Options,
    given_weight: Option<&'static Measure>,
    /// Warnings, for the Info view.
    notes: &'t [String],
    limits: Limits,
    /// What the user has asked for. The filters of `loaded` catch up with them.
    pub(crate) filters: Vec<Filter>,
    pub(crate) loaded: Loaded<'t>,
    /// Whether any tree has been read, if only of the trace's start.
    has_tree: bool,
    /// Whether any index has been built.
    has_indexed: bool,
    progress: Option<Progress<'t>>,
    pub(crate) jobs: Jobs<'t, Self>,
    /// A search for a call that waits for the index.
    pending_lookup: Option<Lookup<'t>>,
    /// Whether the search has no match in this tree, and is to be tried again on the next.
    awaits_match: bool,
    typed_ahead: VecDeque<Held>,

    pub(crate) tab: Tab,
    history: Vec<Step>,
    pub(crate) outline: Outline,
    /// The trees that the user left for one function's tree, the whole tree first.
    outer: Vec<Outline>,
    pub(crate) flame: Flame,
    pub(crate) report: Report,
    pub(crate) calls: Calls,
    /// Where the cursor of Calls was before the filters changed.
    position_to_restore: Option<ThreadPosition>,
    ranking: Option<Ranking>,
    pub(crate) timeline: Timeline,
    /// The timeline from before the measure changed, until the index is there.
    timeline_to_restore: Option<Timeline>,
    /// The time on the timeline at which the mouse's button went down.
    drag_from: Option<u64>,
    pub(crate) info: Info,
    pub(crate) sources: SourceFiles,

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
        let loaded = Loaded::preview(Arc::new(view), CallTree::empty());
        let mut app = Self {
            trace,
            options: loaded.view.options().clone(),
            given_weight: loaded.view.options().weight,
            notes,
            limits,
            filters: loaded.filters.clone(),
            has_tree: false,
            has_indexed: false,
            outline: loaded.outline(),
            loaded,
            progress: None,
            jobs: Jobs::new(),
            pending_lookup: None,
            awaits_match: false,
            typed_ahead: VecDeque::new(),
            tab: Tab::Tree,
            history: Vec::new(),
            outer: Vec::new(),
            flame: Flame::default(),
            report: Report::default(),
            calls: Calls::default(),
            position_to_restore: None,
            ranking: None,
            timeline: Timeline::default(),
            timeline_to_restore: None,
            drag_from: None,
            info: Info::default(),
            sources: SourceFiles::default(),
            mode: Mode::Browse,
            search: None,
            message: None,
            request: None,
            screen,
            layout: Layout::default(),
        };
        if let Some(note) = notes.first() {
            app.show_error(note);
        }
        app.refresh();
        app
    }

    fn show(&mut self, tab: Tab) {
        if tab != self.tab {
            let surplus = self.history.len().saturating_sub(MAX_HISTORY);
            self.history.drain(..surplus);
            self.history.push(Step::Left(self.tab));
            self.tab = tab;
        }
    }

    fn show_message(&mut self, text: String) {
        let is_error = false;
        self.message = Some(Message { text, is_error });
    }

    /// The text may have several lines, and anything in them.
    pub(crate) fn show_error(&mut self, text: &str) {
        let lines: Vec<_> = text.lines().map(|line| escape(line.trim())).collect();
        let (text, is_error) = (lines.join(": "), true);
        self.message = Some(Message { text, is_error });
    }
}
