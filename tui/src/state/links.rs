//! The keys that lead from what the cursor is on to the same thing in another view.

use std::sync::Arc;

use fntrace_format::{SiteId, TaskId};

use super::jobs::{Link, Slot};
use super::outline::Outline;
use super::{App, Tab};
use crate::data::{
    Chain, Direction, Found, Moment, Name, ROOT, Seeker, Spot, Stretch, Towards, regroup,
};
use crate::text::count;

const NO_CALL: &str = "no such call begins in the trace: ] goes to the frames that were open";

/// A search for a call that waits for the survey.
pub(super) type Waiting<'t> = Box<dyn FnOnce(Seeker, &Link<'_, 't>) + Send + 't>;

/// How far down the slowest calls of a chain the user has gone.
pub(super) struct Ranking {
    chain: Chain,
    place: u64,
    duration: u64,
    spot: Spot,
}

impl<'t> App<'t> {
    /// The function that the cursor is on.
    pub(crate) fn subject(&self) -> Option<(Name, SiteId)> {
        let site = match self.tab {
            Tab::Tree | Tab::Flame => {
                return self.outline.profile[self.outline.selected()].function;
            }
            Tab::Report => self.loaded.catalog.totals[self.report.selected()? as usize]?.site,
            Tab::Calls => self.calls.selected()?.item()?.call()?.site,
            Tab::Timeline => match self.timeline.selected() {
                Some(bar) => bar.site,
                // The bars around a call that has just been found are still being read.
                None => {
                    self.call_in_hand()
                        .and(self.calls.selected())?
                        .item()?
                        .call()?
                        .site
                }
            },
            Tab::Info => return None,
        };
        Some((self.loaded.view.name_index(site) as Name, site))
    }

    /// Whether the subject stands for functions that are spelt alike, and defined in several places.
    pub(crate) fn has_several_definitions(&self) -> bool {
        match self.tab {
            Tab::Tree | Tab::Flame => {
                (self.outline.profile[self.outline.selected()].definition).is_none()
            }
            Tab::Report => (self.report.selected())
                .and_then(|name| self.loaded.catalog.totals[name as usize])
                .is_some_and(|totals| totals.definition.is_none()),
            Tab::Calls | Tab::Timeline | Tab::Info => false,
        }
    }

    pub(super) fn need_subject(&mut self) -> Option<(Name, SiteId)> {
        let subject = self.subject();
        if subject.is_none() {
            self.complain("first put the cursor on a function");
        }
        subject
    }

    /// Where the cursor is in time, in the views that have it.
    fn spot(&self) -> Option<Spot> {
        match self.tab {
            Tab::Calls => Some(self.calls.selected()?.spot()),
            Tab::Timeline => Some(Spot {
                task: self.timeline.cursor()?.task,
                moment: Moment::after(self.timeline.grid.middle(self.timeline.column())),
            }),
            _ => None,
        }
    }

    pub(crate) fn task(&self) -> Option<TaskId> {
        self.spot().map(|spot| spot.task)
    }

    /// `find` gives a call or says why there is none, and `then` is done with the call.
    fn find(
        &mut self,
        find: impl FnOnce(Seeker) -> Result<Found, &'static str> + Send + 't,
        then: impl FnOnce(&mut Self, &Found) + Send + 't,
    ) {
        let work = |seeker: Seeker, link: &Link<'_, 't>| match find(seeker) {
            Ok(found) => link.update(move |app| then(app, &found)),
            Err(why) => link.update(move |app| app.complain(why)),
        };
        match self.loaded.survey.is_some() && !self.is_provisional() {
            true => self.seek(Slot::Answer, work),
            false => self.question = Some(Box::new(work)),
        }
    }

    pub(crate) fn is_finding(&self) -> bool {
        self.question.is_some() || self.awaits_match || self.jobs.has(Slot::Answer)
    }

    /// Returns whether there was one.
    pub(super) fn cancel_question(&mut self) -> bool {
        std::mem::take(&mut self.awaits_match)
            | self.question.take().is_some()
            | self.jobs.cancel(Slot::Answer)
    }

    /// The timeline can show a call itself. The other views send the user to Calls.
    fn show_call(&mut self, found: &Found) {
        match self.tab {
            Tab::Timeline => self.show_in_timeline(found, false),
            _ => self.show_in_calls(found),
        }
    }

    fn show_in_calls(&mut self, found: &Found) {
        self.show(Tab::Calls);
        self.calls.reveal(found);
    }

    fn show_in_timeline(&mut self, found: &Found, must_zoom: bool) {
        self.show(Tab::Timeline);
        if let Some(call) = found.stack.last() {
            self.timeline.focus(found.task, call, must_zoom);
            self.calls.reveal(found);
        }
    }

    /// The call under the cursor of Calls or of the timeline.
    fn call_in_hand(&self) -> Option<Spot> {
        let row = self.calls.selected()?;
        let is_under_cursor = match self.tab {
            Tab::Timeline => {
                let (line, call) = (self.timeline.cursor()?, row.item()?);
                (line.task, line.depth) == (row.task, Some(call.depth))
                    && (call.start.time..=call.end.time).contains(&self.timeline.time)
            }
            tab => tab == Tab::Calls,
        };
        is_under_cursor.then(|| row.spot())
    }

    /// From the call that it led to, the same key goes on to the next slowest.
    pub(super) fn go_to_slowest(&mut self, is_on_path: bool) {
        let Some((name, _)) = self.need_subject() else {
            return;
        };
        let last = (self.ranking.as_ref()).filter(|it| Some(it.spot) == self.call_in_hand());
        let last = last.filter(|it| is_on_path == (it.chain != Chain::of(name)));
        let path = match self.tab {
            _ if last.is_some() => last.map(|last| last.chain.clone()),
            _ if !is_on_path => None,
            Tab::Tree | Tab::Flame => self.outline.chain(),
            Tab::Calls => self.calls.stack().and_then(|found| self.chain_of(&found)),
            _ => None,
        };
        let chain = path.unwrap_or(Chain::of(name));
        let behind = last.map(|last| (last.duration, last.spot));
        let (place, asked) = (last.map_or(1, |last| last.place + 1), chain.clone());
        let find = move |seeker: Seeker| {
            let spot = seeker.slowest(&asked, behind);
            let why = behind.map_or(NO_CALL, |_| "there is no faster call");
            (spot.and_then(|spot| seeker.stack_at(spot))).ok_or(why)
        };
        self.find(find, move |app, found| app.show_ranked(found, chain, place));
    }

    fn chain_of(&self, found: &Found) -> Option<Chain> {
        let calls = found.stack.iter().rev().filter_map(|item| item.call());
        let mut names = calls.map(|call| self.loaded.view.name_index(call.site) as Name);
        Some(Chain {
            function: names.next()?,
            callers: names.collect(),
            is_whole: true,
        })
    }

    fn show_ranked(&mut self, found: &Found, chain: Chain, place: u64) {
        self.show_call(found);
        self.calls.unfold(self.calls.list.cursor, false);
        let Some(call) = found.stack.last() else {
            return;
        };
        let all = self
            .loaded
            .durations(chain.function)
            .map_or(0, |it| it.count);
        let (among, key) = match chain == Chain::of(chain.function) {
            true => (format!("of {}", count(all)), 'w'),
            false => ("on this path".into(), 'W'),
        };
        self.say(match place {
            1 if all == 1 => "the only call of this function".into(),
            1 => format!("the slowest call {among}; {key} goes on to the next slowest"),
            _ => format!("slowest call no. {} {among}", count(place)),
        });
        self.ranking = Some(Ranking {
            chain,
            place,
            duration: call.duration.unwrap_or(0),
            spot: Spot {
                task: found.task,
                moment: call.start,
            },
        });
    }

    /// From a view without time it goes to the first or the last call.
    pub(super) fn go_to_nearest(
        &mut self,
        is_wanted: impl Fn(Name) -> bool + Send + 't,
        direction: Direction,
    ) {
        let (task, moment, note) = match direction {
            Direction::Forward => (0, Moment::FIRST, "no later call: this is the first"),
            Direction::Backward => (u32::MAX, Moment::LAST, "no earlier call: this is the last"),
        };
        let task = TaskId(task);
        let (edge, from) = (Spot { task, moment }, self.call_in_hand().or(self.spot()));
        let find = move |seeker: Seeker| {
            let mut starts = from.into_iter().chain([edge]);
            let spot = starts.find_map(|from| seeker.nearest(&is_wanted, from, direction));
            (spot.and_then(|spot| seeker.stack_at(spot))).ok_or("there is no such call")
        };
        self.find(find, move |app, found| {
            app.show_call(found);
            let to = app.calls.selected().map(|row| row.spot());
            if from.is_some() && (to == from || (to > from) != (direction == Direction::Forward)) {
                app.say(note.into());
            }
        });
    }

    pub(super) fn go_to_longest(&mut self, inside: Stretch) {
        let find = move |seeker: Seeker| {
            let (task, call) = (inside.task, seeker.longest(inside));
            let spot = call
                .map(|call| call.start)
                .map(|moment| Spot { task, moment });
            (spot.and_then(|spot| seeker.stack_at(spot))).ok_or("it makes no calls")
        };
        self.find(find, Self::show_in_calls);
    }

    /// Shows the timeline's call in Calls, or else zooms in on it.
    pub(super) fn open_bar(&mut self, in_calls: bool) {
        let (Some(line), Some(spot)) = (self.timeline.cursor(), self.spot()) else {
            return;
        };
        let frames = line.depth.map(|depth| depth + 1);
        let find = move |seeker: Seeker| {
            let found = seeker.stack_at(spot);
            let found = found.filter(|it| it.stack.len() >= frames.unwrap_or(1));
            let mut found = found.ok_or("there is no call under the cursor")?;
            found.stack.truncate(frames.unwrap_or(usize::MAX));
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
        } else if let Some((name, _)) = self.need_subject() {
            self.show(Tab::Timeline);
            let chain = Chain::of(name);
            let find = move |seeker: Seeker| {
                let spot = seeker.slowest(&Chain::of(name), None);
                (spot.and_then(|spot| seeker.stack_at(spot))).ok_or(NO_CALL)
            };
            self.find(find, |app, found| app.show_ranked(found, chain, 1));
        }
    }

    pub(super) fn go_to_report(&mut self) {
        if let Some((name, _)) = self.subject()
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
        let subject = self.subject().filter(|_| !self.is_on_outline());
        self.outer.truncate(1);
        if let Some(whole) = self.outer.pop() {
            self.outline = whole;
        }
        self.outline.zoom(ROOT);
        if let Some(id) = subject.and_then(|(name, _)| self.outline.heaviest_of(name)) {
            self.outline.is_touched = true;
            self.outline.reveal(id);
        }
        self.show_outline();
    }

    pub(super) fn go_to_tree_of_function(&mut self, towards: Towards) {
        let Some((name, _)) = self.need_subject() else {
            return;
        };
        let catalog = Arc::clone(&self.loaded.catalog);
        self.question = None;
        self.jobs.add(Slot::Answer, move |link| {
            let names = catalog.totals.len();
            let profile = regroup(&catalog.profile, names, name, towards, &|| {
                link.is_cancelled()
            });
            let Some(outline) = profile.map(|it| Outline::new(Arc::new(it), Some(towards))) else {
                return;
            };
            link.update(|app| {
                app.outer.push(std::mem::replace(&mut app.outline, outline));
                app.trail.push(super::Step::Regrouped(app.tab));
                if !app.is_on_outline() {
                    app.tab = Tab::Tree;
                }
            });
        });
    }

    fn show_outline(&mut self) {
        if !self.is_on_outline() {
            self.show(Tab::Tree);
        }
    }

    pub(crate) fn is_on_outline(&self) -> bool {
        matches!(self.tab, Tab::Tree | Tab::Flame)
    }
}
