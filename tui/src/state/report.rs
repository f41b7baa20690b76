//! The table of functions, and the page of the one that is chosen.

use std::cmp::Reverse;
use std::collections::HashSet;

use fntrace_replay::{CoarseHistogram, Edge, NameId, Towards};

use super::keymap::{Action, Motion};
use super::list::List;
use super::loaded::Loaded;
use super::search::Matches;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Column {
    #[default]
    Total,
    SelfTime,
    Calls,
    Mean,
    Max,
    Function,
}

impl Column {
    pub(crate) const ALL: [Self; 6] = [
        Self::Total,
        Self::SelfTime,
        Self::Calls,
        Self::Mean,
        Self::Max,
        Self::Function,
    ];

    /// How many columns of the screen it takes, with the space before it.
    pub(crate) fn width(self) -> u16 {
        match self {
            Self::Calls => 7,
            Self::Function => u16::MAX,
            _ => 8,
        }
    }

    /// `None` for the name, for calls that were not counted, and for a figure of single calls until
    /// the index has found one.
    pub(crate) fn value(self, loaded: &Loaded, name: NameId) -> Option<u64> {
        let totals = loaded.totals[name]?;
        let durations = loaded.durations(name).filter(|calls| calls.count > 0);
        match self {
            Self::Total => Some(totals.total),
            Self::SelfTime => Some(totals.self_time),
            Self::Calls => Some(totals.calls)
                .filter(|&calls| loaded.is_counted(name, calls, totals.is_sampled)),
            Self::Mean => durations.map(CoarseHistogram::mean),
            Self::Max => durations.map(|durations| durations.max),
            Self::Function => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum PageRow {
    Heading(Towards),
    Edge(Edge),
}

pub(crate) struct Page {
    pub(crate) function: NameId,
    pub(crate) rows: Vec<PageRow>,
    /// The `name` and the `callee` of each edge whose time comes from samples.
    sampled: HashSet<(NameId, NameId)>,
    pub(crate) list: List,
}

impl Page {
    fn new(loaded: &Loaded, function: NameId) -> Self {
        let mut rows = Vec::new();
        for towards in [Towards::Callers, Towards::Callees] {
            rows.push(PageRow::Heading(towards));
            let edges = loaded.tree.edges(function, towards);
            rows.extend(edges.into_iter().map(PageRow::Edge));
        }
        let (tree, mut sampled) = (&loaded.tree, HashSet::new());
        for node in tree.nodes().iter().filter(|node| node.is_sampled) {
            let caller = node.parent.and_then(|parent| tree[parent].name_id());
            if let Some((caller, callee)) = caller.zip(node.name_id()) {
                sampled.extend((callee == function).then_some((caller, callee)));
                sampled.extend((caller == function).then_some((callee, callee)));
            }
        }
        Self {
            function,
            rows,
            sampled,
            list: List::default(),
        }
    }

    pub(crate) fn is_sampled(&self, edge: Edge) -> bool {
        self.sampled.contains(&(edge.name, edge.callee))
    }

    /// How many rows the name, the figures and the histogram take of a page that has `height`.
    pub(crate) fn top_rows(height: u16) -> u16 {
        (height / 2).min(12)
    }
}

#[derive(Default)]
pub(crate) struct Report {
    pub(crate) sort: Column,
    pub(crate) rows: Vec<NameId>,
    pub(crate) list: List,
    pub(crate) page: Option<Page>,
    /// Whether the keys go to the page. Until then it follows the cursor, if there is room for it.
    pub(crate) is_on_page: bool,
    /// The pages that led to this one.
    history: Vec<NameId>,
}

impl Report {
    /// Lists the functions again, or only those that match. The cursor stays with its function.
    pub(crate) fn refill(&mut self, loaded: &Loaded, matches: Option<&Matches>) {
        let kept = self.rows.get(self.list.cursor).copied();
        let kept = kept.filter(|_| self.list.cursor > 0 || self.is_on_page);
        let (totals, view) = (&loaded.totals, &loaded.view);
        self.rows = (0..totals.len())
            .filter(|&name| totals[name].is_some())
            .filter(|&name| matches.is_none_or(|matches| matches.contains(name)))
            .collect();
        let key = |&name: &NameId| (Reverse(self.sort.value(loaded, name)), view.name_at(name));
        self.rows.sort_by_cached_key(key);
        self.page = None;
        if !kept.is_some_and(|name| self.select(name)) {
            (self.list.cursor, self.is_on_page) = (0, false);
        }
    }

    pub(crate) fn select(&mut self, name: NameId) -> bool {
        let row = self.rows.iter().position(|&row| row == name);
        row.inspect(|&row| self.list.jump(row)).is_some()
    }

    pub(crate) fn selected(&self) -> Option<NameId> {
        match self.page.as_ref().filter(|_| self.is_on_page) {
            Some(page) => match page.rows[page.list.cursor] {
                PageRow::Edge(edge) => Some(edge.name),
                PageRow::Heading(_) => Some(page.function),
            },
            None => self.rows.get(self.list.cursor).copied(),
        }
    }

    fn open_page(&mut self, loaded: &Loaded, function: NameId) {
        self.select(function);
        (self.page, self.is_on_page) = (Some(Page::new(loaded, function)), true);
    }

    /// Returns false if there was no page to leave.
    pub(crate) fn leave_page(&mut self, loaded: &Loaded) -> bool {
        if !std::mem::take(&mut self.is_on_page) {
            return false;
        }
        if let Some(earlier) = self.history.pop() {
            self.open_page(loaded, earlier);
        }
        true
    }

    pub(crate) fn apply(&mut self, loaded: &Loaded, action: Action) {
        let motion = match action {
            Action::Move(motion) => motion,
            Action::Enter | Action::Right | Action::LongestChild => {
                let from = self.page.as_ref().filter(|_| self.is_on_page);
                let from = from.map(|page| page.function);
                if let Some(function) = self.selected().filter(|&name| Some(name) != from) {
                    match from {
                        Some(from) => self.history.push(from),
                        None => self.history.clear(),
                    }
                    self.open_page(loaded, function);
                }
                return;
            }
            Action::Left | Action::Parent => {
                self.leave_page(loaded);
                return;
            }
            _ => Motion::Lines(0),
        };
        match self.page.as_mut().filter(|_| self.is_on_page) {
            Some(page) => page.list.apply(motion, page.rows.len()),
            None => self.list.apply(motion, self.rows.len()),
        }
    }

    /// `page_height` is `None` if no page is in sight.
    pub(crate) fn fit(&mut self, loaded: &Loaded, height: usize, page_height: Option<u16>) {
        self.list.fit(self.rows.len(), height);
        let shown = self.page.as_ref().map(|page| page.function);
        let selected = self.rows.get(self.list.cursor).copied();
        if page_height.is_some() && (shown.is_none() || !self.is_on_page && shown != selected) {
            self.page = selected.map(|function| Page::new(loaded, function));
        }
        if let (Some(page), Some(height)) = (&mut self.page, page_height) {
            let height = height - Page::top_rows(height);
            page.list.fit(page.rows.len(), height.into());
        }
    }
}
