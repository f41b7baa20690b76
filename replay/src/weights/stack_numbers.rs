//! Gives each stack a number. Stacks are the same if all that the report shows of them is.

use std::borrow::Cow;
use std::iter::{once, successors};

use fntrace_format::{HiddenCall, SiteId, Source};
use rustc_hash::FxHashMap;

use crate::analysis::View;
use crate::text::{SourceText, StackLine};

/// The number of the empty stack.
pub(super) const ROOT: u32 = 0;

/// A shorter stack, and how it goes on.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Step {
    pub(super) parent: u32,
    /// The next frame. Without one, the stack ends in `hidden`.
    pub(super) site: Option<SiteId>,
    /// The call that the shorter stack's last frame was in, unless that is `site`.
    pub(super) hidden: Option<HiddenCall>,
}

/// A shorter stack; the line that it is at, and that of a located frame that follows; and the next
/// frame's name and generated caller.
type Appearance<'a> = (
    u32,
    [Option<&'a Source>; 2],
    Option<(usize, Option<Cow<'a, str>>)>,
);

pub(super) struct StackNumbers<'a> {
    view: &'a View<'a>,
    /// By number. Each comes after its parent.
    steps: Vec<Step>,
    by_appearance: FxHashMap<Appearance<'a>, u32>,
    /// A cache, which saves looking up the lines of most steps.
    by_step: FxHashMap<Step, u32>,
}

impl<'a> StackNumbers<'a> {
    pub(super) fn new(view: &'a View<'a>) -> Self {
        Self {
            view,
            steps: vec![Step::default()],
            by_appearance: FxHashMap::default(),
            by_step: FxHashMap::default(),
        }
    }

    pub(super) fn number(&mut self, step: Step) -> u32 {
        if let Some(&number) = self.by_step.get(&step) {
            return number;
        }
        let view = self.view;
        let frame = |site| (view.name_index(site), view.generated_caller(site));
        let located = step.site.filter(|_| view.options.srcline);
        let lines = [
            self.line(step),
            located.and_then(|site| view.located_line(site)),
        ];
        let appearance = (step.parent, lines, step.site.map(frame));
        let number = *self.by_appearance.entry(appearance).or_insert_with(|| {
            self.steps.push(step);
            self.steps.len() as u32 - 1
        });
        self.by_step.insert(step, number);
        number
    }

    /// Takes in another's stacks, and gives their numbers here.
    pub(super) fn join(&mut self, other: &Self) -> Vec<u32> {
        let mut numbers = vec![ROOT];
        for &step in &other.steps[1..] {
            let parent = numbers[step.parent as usize];
            numbers.push(self.number(Step { parent, ..step }));
        }
        numbers
    }

    /// The line at which a step leaves its parent's function, if that is known and to be shown.
    fn line(&self, step: Step) -> Option<&'a Source> {
        let caller = self.steps[step.parent as usize].site;
        let caller = caller.filter(|_| self.view.options.srcline)?;
        let call = step.hidden.map(|hidden| hidden.0).or(step.site)?;
        self.view.call_source_in(caller, call)
    }

    /// Innermost first. As in a debugger, a frame has the line of the call that it is in. One that is
    /// in no call has the line that defines its function.
    pub(super) fn frames(&self, number: u32, sources: Option<&SourceText>) -> Vec<StackLine> {
        let numbers = successors(Some(number), |&at| Some(self.steps[at as usize].parent));
        let steps = (numbers.take_while(|&at| at != ROOT)).map(|at| self.steps[at as usize]);
        let mut inner = None;
        let frame = |step: Step| {
            let (inner, site) = (inner.replace(step), step.site?);
            // Only code has calls in its body. The line of an await is the one that it is at.
            let function = self.view.function(site);
            let inner = inner.filter(|_| function.is_some_and(|function| function.size > 0));
            let source = match self.view.kind(site).is_located() {
                true => self.view.located_line(site),
                false => inner.map_or_else(|| self.view.source(site), |inner| self.line(inner)),
            };
            let own = StackLine {
                is_inlined: self.view.kind(site).is_inlined(),
                name: self.view.name(site).to_owned(),
                source: sources.zip(source).map(|(text, source)| text.of(source)),
            };
            let caller = self.view.generated_caller(site).map(|name| StackLine {
                is_inlined: false,
                name: name.into_owned(),
                source: None,
            });
            Some(once(own).chain(caller))
        };
        steps.filter_map(frame).flatten().collect()
    }
}
