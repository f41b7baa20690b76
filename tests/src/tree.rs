//! Parses `replay`'s output, and checks on the way that it is a well-formed tree.

use std::collections::HashMap;
use std::iter;

use crate::{Counts, nanoseconds};

/// Ends the columns of each line.
const BAR: &str = "] | ";

/// One call, or one stretch of a call on a fiber.
#[derive(Debug)]
pub struct Frame {
    /// The function.
    pub name: String,
    /// The thread.
    pub tid: u32,
    /// How far the line is indented.
    pub depth: usize,
    /// The duration; `None` if the frame never closed.
    pub nanoseconds: Option<f64>,
    comments: String,
    parent: Option<usize>,
    children_nanoseconds: f64,
}

impl Frame {
    fn under(stack: &[usize], (tid, depth): (u32, usize), name: &str) -> Result<Self, String> {
        if depth != stack.len() {
            let open = stack.len();
            return Err(format!("is indented {depth} deep under {open} open frames"));
        }
        Ok(Self {
            name: name.to_owned(),
            tid,
            depth,
            nanoseconds: None,
            comments: String::new(),
            parent: stack.last().copied(),
            children_nanoseconds: 0.0,
        })
    }

    /// Tells whether a comment on the frame's lines has this word, such as `unwound`.
    pub fn is_marked(&self, mark: &str) -> bool {
        self.comments
            .split(|c: char| !c.is_alphabetic())
            .any(|word| word == mark)
    }

    /// Tells whether this is a call, and not the continuation of one.
    fn is_call(&self) -> bool {
        !["resumed", "inherited", "attach", "earlier"]
            .iter()
            .any(|mark| self.is_marked(mark))
    }
}

/// A whole replay.
#[derive(Debug, Default)]
pub struct Tree {
    /// The frames, in the order in which they open.
    pub frames: Vec<Frame>,
    /// The waits, and the stops that show with them. Each is named by its comment.
    pub waits: Vec<Frame>,
    /// The other lines that hold only a comment.
    pub notes: Vec<String>,
    /// What follows the last call.
    pub trailer: String,
}

impl Tree {
    /// Parses the text. Lines before the column headings, such as a program's own output, are passed over.
    #[track_caller]
    pub fn parse(text: &str) -> Self {
        Self::read(text).unwrap_or_else(|fault| panic!("{fault}"))
    }

    /// Like [`parse`](Self::parse), but gives the fault.
    pub fn read(text: &str) -> Result<Self, String> {
        let mut tree = Self::default();
        let mut stacks = HashMap::<u32, Vec<usize>>::new();
        let mut lines = text.lines().enumerate();
        // Without these checks, a replay that is not understood would pass for one without calls.
        if !lines.any(|(_, line)| line.starts_with("# DURATION")) && text.contains(BAR) {
            return Err("the replay has not the usual headings".to_owned());
        }
        for (number, line) in lines.by_ref().take_while(|(_, line)| !line.is_empty()) {
            let parts = line.split_once(BAR).and_then(|(columns, body)| {
                let (duration, tid) = columns.split_once('[')?;
                Some((
                    duration.trim(),
                    tid.trim().trim_start_matches('?').parse().ok()?,
                    body,
                ))
            });
            let outcome = match parts {
                Some((duration, tid, body)) => {
                    tree.read_line(stacks.entry(tid).or_default(), tid, duration, body)
                }
                None => Err("has not the columns of a replay".to_owned()),
            };
            if let Err(fault) = outcome {
                let context: Vec<_> = text
                    .lines()
                    .take(number + 1)
                    .skip(number.saturating_sub(15))
                    .collect();
                let (number, context) = (number + 1, context.join("\n"));
                return Err(format!("line {number} of the replay {fault}:\n{context}"));
            }
        }
        tree.trailer = lines.flat_map(|(_, line)| [line, "\n"]).collect();
        match tree.trailer.contains(BAR) {
            true => Err("the replay goes on after an empty line".to_owned()),
            false => Ok(tree),
        }
    }

    fn read_line(
        &mut self,
        stack: &mut Vec<usize>,
        tid: u32,
        duration: &str,
        body: &str,
    ) -> Result<(), String> {
        let text = body.trim_start();
        let depth = (body.len() - text.len()) / 2;
        let remark = text
            .strip_prefix("/* ")
            .and_then(|rest| rest.strip_suffix(" */"));
        if let Some(name) = remark
            .filter(|remark| remark.starts_with("linux:sched") || remark.ends_with("ptrace stop"))
        {
            return self.read_wait(stack, (tid, depth), duration, name);
        }
        if text.starts_with("/*") {
            self.notes.push(text.to_owned());
            return Ok(());
        }
        let (code, comment) = text.split_once(" /* ").unwrap_or((text, ""));
        if code == "}" {
            let frame = &mut self.frames[*stack.last().ok_or("closes a frame that is not open")?];
            let marks = comment
                .strip_prefix(&frame.name)
                .filter(|marks| {
                    [" */", ": ", "@"]
                        .iter()
                        .any(|start| marks.starts_with(start))
                })
                .ok_or_else(|| format!("should close {}", frame.name))?;
            frame.comments += marks;
            return self.close(stack, depth, duration);
        }
        let call = code
            .strip_suffix(" {")
            .or(code.strip_suffix(';'))
            .ok_or("is not a call")?;
        let name = call.strip_suffix("()").unwrap_or(call);
        let frame = Frame::under(stack, (tid, depth), name)?;
        stack.push(self.frames.len());
        self.frames.push(Frame {
            comments: comment.to_owned(),
            ..frame
        });
        if code.ends_with(';') {
            self.close(stack, depth, duration)
        } else {
            Ok(())
        }
    }

    fn read_wait(
        &mut self,
        stack: &[usize],
        place: (u32, usize),
        duration: &str,
        name: &str,
    ) -> Result<(), String> {
        let mut wait = Frame::under(stack, place, name)?;
        wait.nanoseconds = (!duration.is_empty()).then(|| nanoseconds(duration));
        // A stop is no part of its frame's time.
        if let Some((parent, time)) = wait.parent.zip(wait.nanoseconds)
            && name.starts_with("linux:")
        {
            self.frames[parent].children_nanoseconds += time - 1.0;
        }
        self.waits.push(wait);
        Ok(())
    }

    fn close(
        &mut self,
        stack: &mut Vec<usize>,
        depth: usize,
        duration: &str,
    ) -> Result<(), String> {
        let frame = &mut self.frames[stack.pop().expect("a frame is open")];
        if depth != frame.depth {
            return Err(format!(
                "is indented {depth} deep, but its frame {}",
                frame.depth
            ));
        }
        let time = nanoseconds(duration);
        frame.nanoseconds = Some(time);
        // Each time is rounded to four digits or more, or to a nanosecond; the sum leaves that nanosecond out.
        if frame.children_nanoseconds > time * 1.002 + 1.0 {
            return Err(format!(
                "took less than its children's {} ns",
                frame.children_nanoseconds
            ));
        }
        if let Some(parent) = frame.parent {
            self.frames[parent].children_nanoseconds += time - 1.0;
        }
        Ok(())
    }

    /// The frames of one function.
    pub fn frames_of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Frame> {
        self.frames.iter().filter(move |frame| frame.name == name)
    }

    /// The frames around a frame, innermost first.
    pub fn callers<'a>(&'a self, frame: &'a Frame) -> impl Iterator<Item = &'a Frame> {
        iter::successors(Some(frame), |frame| {
            frame.parent.map(|index| &self.frames[index])
        })
        .skip(1)
    }

    /// The calls that the replay shows.
    pub fn counts(&self) -> Counts {
        let mut counts = Counts::default();
        self.frames
            .iter()
            .filter(|frame| frame.is_call())
            .for_each(|frame| counts.add(&frame.name, 1));
        counts
    }

    /// Every frame's depth and name, without times and threads, which differ from run to run.
    pub fn outline(&self) -> Vec<(usize, &str)> {
        self.frames
            .iter()
            .map(|frame| (frame.depth, frame.name.as_str()))
            .collect()
    }
}
