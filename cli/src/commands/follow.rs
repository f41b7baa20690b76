//! `--follow`: prints the calls of a trace while it is being recorded.

use std::path::Path;
use std::time::Duration;
use std::{fs, io, thread};

use fntrace_replay::{Follower, Layout, View};

use crate::message::Failure;
use crate::options::Common;
use crate::output::Output;
use crate::view::open::{add_located_frames, complete, open};
use crate::view::warnings::{caveats, say_what_lacks};

const PERIOD: Duration = Duration::from_millis(15);
/// A killed recorder writes nothing more, so an unchanged trace is opened this often too.
const IDLE_PERIODS: u32 = 20;

/// Returns when the recording has ended, or nobody reads the output.
pub(crate) fn follow(
    common: &Common,
    layout: &Layout,
    options: &fntrace_replay::Options,
) -> Result<(), Failure> {
    let mut follower = Follower::default();
    let mut stream = None;
    loop {
        let size = size_of_files(&common.data);
        let mut trace = open(&common.data)?;
        let mut lacking = complete(common, &mut trace);
        add_located_frames(common, &mut trace);
        let view = View::new(&trace, options.clone());
        let mut is_read = false;
        let stream = match &mut stream {
            Some(stream) => stream,
            none => none.insert(Output::open(common)?.into_stream()?),
        };
        stream.print(|out| {
            follower.write(&view, layout, out)?;
            is_read = true;
            Ok(())
        })?;
        if !is_read {
            return Ok(());
        }
        if !trace.is_recording() {
            lacking.extend(caveats(common, &trace));
            say_what_lacks(&common.data, &trace, &lacking);
            return Ok(());
        }
        for _ in 0..IDLE_PERIODS {
            thread::sleep(PERIOD);
            if size_of_files(&common.data).ok() != size.as_ref().ok().copied() {
                break;
            }
        }
    }
}

fn size_of_files(dir: &Path) -> io::Result<u64> {
    fs::read_dir(dir)?
        .map(|entry| Ok(entry?.metadata()?.len()))
        .sum()
}
