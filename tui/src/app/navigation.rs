//! The keys that lead from what the cursor is on to a call, or to the same function in another view.

use std::sync::Arc;

use fntrace_format::{FrameKind, SiteId, ThreadId};
use fntrace_replay::{
    CallPath, CallStack, Direction, FunctionTree, Measure, NameId, Position, Searcher,
    SiblingRange, ThreadPosition, Towards,
};

use super::{App, Job, Ranking, Step};
use crate::jobs::Slot;
use crate::state::{Outline, ROOT, Tab, why_no_calls};
use crate::text::count;

const NO_CALL_ON_PATH: &str = "none of its calls begins on this path: w looks on all paths";
const NO_RUNNING_TIME: &str = "a wait has no running time: m switches to wall time";
const ONLY_SAMPLED: &str = "only samples have found the matches, so they have no single calls";
const NO_LATER_CALL: &str = "no later call: this is the first";
const NO_EARLIER_CALL: &str = "no earlier call: this is the last";
/// The lightest paths of a larger tree of one function are left out.
const MAX_NODES: usize = 400_000;

impl<'t> App<'t> {
    /// `find` gives a call or says why there is none, and `then` is given the call.
    fn find(
        &mut self,
        find: impl FnOnce(Searcher) -> Result<CallStack, &'static str> + Send + 't,
        then: impl FnOnce(&mut Self, &CallStack) + Send + 't,
    ) {
        let work = |searcher: Searcher, job: &Job<'_, 't>| match find(searcher) {
            Ok(found) => job.update(move |app| then(app, &found)),
            Err(why) => job.update(move |app| app.show_error(why)),
        };
        match self.loaded.index.is_some() && !self.is_provisional() {
            true => self.start_lookup(Slot::Lookup, work),
            false => self.pending_lookup = Some(Box::new(work)),
        }
    }

    pub(crate) fn is_finding(&self) -> bool {
        self.pending_lookup.is_some() || self.awaits_match || self.jobs.has(Slot::Lookup)
    }

    /// Returns whether there was one.
    pub(super) fn cancel_lookup(&mut self) -> bool {
        std::mem::take(&mut self.awaits_match)
            | self.pending_lookup.take().is_some()
            | self.jobs.cancel(Slot::Lookup)
    }

    /// The timeline can show a call itself. The other views send the user to Calls.
    fn show_call(&mut self, found: &CallStack) {
        match self.tab {
            Tab::Timeline => self.show_in_timeline(found, false),
            _ => self.show_in_calls(found),
        }
    }

    fn show_in_calls(&mut self, found: &CallStack) {
        self.show(Tab::Calls);
        self.calls.reveal(found);
    }

    fn show_in_timeline(&mut self, found: &CallStack, must_zoom: bool) {
        self.show(Tab::Timeline);
        if let Some(call) = found.calls.last() {
            self.timeline.focus(found.thread, call, must_zoom);
            self.calls.reveal(found);
        }
    }

    /// Pressed again on the call that it found, the key goes on to the next slowest.
    pub(super) fn go_to_slowest(&mut self, is_on_path: bool) {
        let Some((name, site)) = self.need_function() else {
            return;
        };
        let last =
            (self.ranking.as_ref()).filter(|last| Some(last.position) == self.selected_call());
        let last = last.filter(|last| is_on_path == (last.path != CallPath::of(name)));
        let narrowed = match self.tab {
            _ if last.is_some() => last.map(|last| last.path.clone()),
            _ if !is_on_path => None,
            Tab::Tree | Tab::Flame => self.outline.path(),
            Tab::Calls => self.calls.stack().and_then(|found| self.path_of(&found)),
            _ => None,
        };
        let path = narrowed.unwrap_or(CallPath::of(name));
        let behind = last.map(|last| (last.duration, last.position));
        self.find_slowest(site, path, behind, last.map_or(1, |last| last.rank + 1));
    }

    /// `site` is one of the path's function. `behind` has the duration and the position of the call
    /// that is one rank higher.
    fn find_slowest(
        &mut self,
        site: SiteId,
        path: CallPath,
        behind: Option<(u64, ThreadPosition)>,
        rank: u64,
    ) {
        let asked = path.clone();
        let find = move |searcher: Searcher| {
            let Searcher { view, index, .. } = searcher;
            if index.durations[asked.function].count == 0 {
                return Err(why_no_calls(view, index, site));
            }
            let is_wait = matches!(view.kind(site), FrameKind::Wait(_) | FrameKind::Await);
            if is_wait && view.options().weight == Some(Measure::RUNNING) {
                return Err(NO_RUNNING_TIME);
            }
            let position = searcher.slowest(&asked, behind);
            let why = behind.map_or(NO_CALL_ON_PATH, |_| "there is no faster call");
            (position.and_then(|position| searcher.stack_at(position))).ok_or(why)
        };
        self.find(find, move |app, found| app.show_ranked(found, path, rank));
    }

    fn path_of(&self, found: &CallStack) -> Option<CallPath> {
        let calls = found.calls.iter().rev().filter_map(|item| item.call());
        let mut names = calls.map(|call| self.loaded.view.name_index(call.site));
        Some(CallPath {
            function: names.next()?,
            callers: names.collect(),
            is_whole: true,
        })
    }

    fn show_ranked(&mut self, found: &CallStack, path: CallPath, rank: u64) {
        self.show_call(found);
        self.calls.unfold(self.calls.list.cursor, false);
        let Some(call) = found.calls.last() else {
            return;
        };
        let durations = self.loaded.durations(path.function);
        let all = durations.map_or(0, |durations| durations.count);
        let (among, key) = match path == CallPath::of(path.function) {
            true => (format!("of {}", count(all)), 'w'),
            false => ("on this path".into(), 'W'),
        };
        let among = match self.loaded.is_by_running_time() {
            true => among + " by running time",
            false => among,
        };
        self.show_message(match rank {
            1 if all == 1 && self.loaded.view.is_partial(path.function) => {
                "the only traced call of this function".into()
            }
            1 if all == 1 => "the only call of this function".into(),
            1 => format!("the slowest call {among}; {key} goes on to the next slowest"),
            _ => format!("slowest call no. {} {among}", count(rank)),
        });
        self.ranking = Some(Ranking {
            path,
            rank,
            duration: call.duration.unwrap_or(0),
            position: ThreadPosition {
                thread: found.thread,
                position: call.start,
            },
        });
    }

    /// From a view without time it goes to the first or the last call. `only` is a site of the wanted
    /// function, if there is just one.
    pub(super) fn go_to_nearest(
        &mut self,
        is_wanted: impl Fn(NameId) -> bool + Send + 't,
        only: Option<SiteId>,
        direction: Direction,
    ) {
        let (thread, position, note) = match direction {
            Direction::Forward => (0, Position::FIRST, NO_LATER_CALL),
            Direction::Backward => (u32::MAX, Position::LAST, NO_EARLIER_CALL),
        };
        let thread = ThreadId(thread);
        let edge = ThreadPosition { thread, position };
        let from = self.selected_call().or(self.position());
        let find = move |searcher: Searcher| {
            let mut starts = from.into_iter().chain([edge]);
            let position = starts.find_map(|from| searcher.nearest(&is_wanted, from, direction));
            let found = position.and_then(|position| searcher.stack_at(position));
            found.ok_or_else(|| match only {
                Some(site) => why_no_calls(searcher.view, searcher.index, site),
                None if searcher.view.is_sampled() => ONLY_SAMPLED,
                None => "there is no such call",
            })
        };
        self.find(find, move |app, found| {
            app.show_call(found);
            let to = app.calls.selected().map(|row| row.position());
            if from.is_some() && (to == from || (to > from) != (direction == Direction::Forward)) {
                app.show_message(note.into());
            }
        });
    }

    pub(super) fn go_to_longest(&mut self, inside: SiblingRange) {
        let find = move |searcher: Searcher| {
            let (thread, call) = (inside.thread, searcher.longest(inside));
            let stack_at = |position| searcher.stack_at(ThreadPosition { thread, position });
            (call.and_then(|call| stack_at(call.start))).ok_or("it makes no calls")
        };
        self.find(find, Self::show_in_calls);
    }

    /// Shows the timeline's call in Calls, or else zooms in on it.
    pub(super) fn open_bar(&mut self, in_calls: bool) {
        let (Some(line), Some(position)) = (self.timeline.cursor(), self.position()) else {
            return;
        };
        let frames = line.depth.map(|depth| depth + 1);
        let find = move |searcher: Searcher| {
            let found = searcher.stack_at(position);
            let found = found.filter(|found| found.calls.len() >= frames.unwrap_or(1));
            let mut found = found.ok_or("there is no call under the cursor")?;
            found.calls.truncate(frames.unwrap_or(usize::MAX));
            Ok(found)
        };
        self.find(find, move |app, found| match in_calls {
            true => app.show_in_calls(found),
            false => app.show_in_timeline(found, true),
        });
    }

    /// A view without single calls shows the function's slowest.
    pub(super) fn go_to_timeline(&mut self) {
        if self.tab == Tab::Timeline {
            self.open_bar(false);
        } else if let Some(found) = self.calls.stack().filter(|_| self.tab == Tab::Calls) {
            self.show_in_timeline(&found, true);
        } else if let Some((name, site)) = self.need_function() {
            if (self.loaded.durations(name)).is_none_or(|calls| calls.count > 0) {
                self.show(Tab::Timeline);
            }
            self.find_slowest(site, CallPath::of(name), None, 1);
        }
    }

    pub(super) fn go_to_report(&mut self) {
        if let Some((name, _)) = self.selected_function()
            && !self.report.select(name)
        {
            self.set_search("");
            self.report.select(name);
        }
        self.show(Tab::Report);
        self.report.is_on_page = false;
    }

    /// From another view, the cursor goes to where that view's function is heaviest.
    pub(super) fn go_to_whole_tree(&mut self) {
        let selected = self.selected_function().filter(|_| !self.is_on_outline());
        self.outer.truncate(1);
        if let Some(whole) = self.outer.pop() {
            self.outline = whole;
        }
        self.outline.zoom(ROOT);
        if let Some(id) = selected.and_then(|(name, _)| self.outline.heaviest_of(name)) {
            self.outline.is_touched = true;
            self.outline.reveal(id);
        }
        if !self.is_on_outline() {
            self.show(Tab::Tree);
        }
    }

    pub(super) fn go_to_tree_of_function(&mut self, towards: Towards) {
        let Some((name, _)) = self.need_function() else {
            return;
        };
        self.pending_lookup = None;
        self.open_tree_of_function(name, towards, |app| {
            app.history.push(Step::OpenedFunctionTree(app.tab));
            if !app.is_on_outline() {
                app.tab = Tab::Tree;
            }
        });
    }

    /// If `earlier` was one function's tree, makes the same from the tree that is loaded now.
    pub(super) fn reopen_tree_of_function(&mut self, earlier: Outline) {
        if let Some((name, towards)) = earlier.tree[ROOT].name_id().zip(earlier.towards) {
            let follow = move |app: &mut Self| app.outline.follow_with_zoom(&earlier);
            self.open_tree_of_function(name, towards, follow);
        }
    }

    fn open_tree_of_function(
        &mut self,
        name: NameId,
        towards: Towards,
        then: impl FnOnce(&mut Self) + Send + 't,
    ) {
        let (view, whole) = (Arc::clone(&self.loaded.view), Arc::clone(&self.loaded.tree));
        self.jobs.add(Slot::Lookup, move |job| {
            let Some(tree) = whole.rooted_at(FunctionTree {
                towards,
                max_nodes: MAX_NODES,
                is_cancelled: &|| job.is_cancelled(),
                ..FunctionTree::of_callees(name)
            }) else {
                return;
            };
            let outline = Outline::new(&view, Arc::new(tree), Some(towards));
            job.update(|app| {
                app.outer.push(std::mem::replace(&mut app.outline, outline));
                then(app);
            });
        });
    }
}
