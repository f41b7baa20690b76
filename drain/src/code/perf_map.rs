//! Names generated code from `/tmp/perf-PID.map`, where compilers that run in a process list it.

use fntrace_format::text;
use fntrace_process::{Tid, stat_fields};
use nix::time::{ClockId, clock_gettime};
use nix::unistd::geteuid;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

/// The unit of a process's start time. The times of files are no coarser.
const TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Default)]
pub(crate) struct PerfMap {
    /// With when it was first seen.
    process: Option<(Tid, SystemTime)>,
    file: Option<Arc<File>>,
    /// When a sample last found that there is no file.
    missed: Option<Instant>,
    /// How much of the file has been taken in.
    position: u64,
    /// By start, the end and the name. None overlaps another.
    code: BTreeMap<u64, (u64, Arc<str>)>,
}

impl PerfMap {
    /// What is known stays, since a fork child has its parent's code.
    pub(crate) fn set_process(&mut self, pid: Tid) {
        if self.process.is_none_or(|old| old.0 != pid) {
            self.process = Some((pid, SystemTime::now()));
            (self.file, self.position) = (None, 0);
        }
    }

    /// The latest name for the code that a call returns to.
    pub(crate) fn caller(&mut self, return_address: u64) -> Option<Arc<str>> {
        self.read_on();
        let (_, (end, name)) = self.code.range(..return_address).next_back()?;
        (return_address <= *end).then(|| Arc::clone(name))
    }

    /// The latest name for the code that holds a sampled address.
    pub(crate) fn running(&mut self, address: u64) -> Option<Arc<str>> {
        // Looking for the file takes longer than all else that is done for a sample.
        if self.missed.is_some_and(|missed| missed.elapsed() < TICK) {
            return None;
        }
        let name = self.caller(address.wrapping_add(1));
        self.missed = (self.file.is_none() && name.is_none()).then(Instant::now);
        name
    }

    fn read_on(&mut self) -> Option<()> {
        if self.file.is_none() {
            let (pid, seen) = self.process?;
            self.file = open(pid, seen).map(Arc::new);
        }
        let (mut file, mut bytes) = (self.file.as_deref()?, Vec::new());
        file.seek(SeekFrom::Start(self.position)).ok()?;
        file.read_to_end(&mut bytes).ok()?;
        let whole = memchr::memrchr(b'\n', &bytes)? + 1;
        self.position += whole as u64;
        for line in text(&bytes[..whole]).lines() {
            self.add(line);
        }
        Some(())
    }

    fn add(&mut self, line: &str) -> Option<()> {
        let mut fields = line.splitn(3, ' ');
        let mut number = || u64::from_str_radix(fields.next()?.trim_start_matches("0x"), 16).ok();
        let start = number()?;
        let end = start.checked_add(number().filter(|&size| size > 0)?)?;
        let name = fields.next()?.into();
        // Freed code makes room for new.
        while let Some((&old, _)) =
            (self.code.range(..end).next_back()).filter(|(_, (old_end, _))| *old_end > start)
        {
            self.code.remove(&old);
        }
        self.code.insert(start, (end, name));
        Some(())
    }
}

fn open(pid: Tid, seen: SystemTime) -> Option<File> {
    let of_live = || {
        let status = pid.status();
        let own_id = status.get("NSpid")?.split_whitespace().last()?;
        let user = status.get("Uid")?.split_whitespace().nth(1)?.parse().ok()?;
        let path = pid.proc_path(&format!("root/tmp/perf-{own_id}.map"));
        open_own(&path, user, started(pid)?)
    };
    // The process may have ended before its ring was read.
    let of_ended = || open_own(format!("/tmp/perf-{pid}.map"), geteuid().as_raw(), seen);
    of_live().or_else(|| pid.proc_path("root").read_link().is_err().then(of_ended)?)
}

/// Anyone may have left a file of that name, as may an earlier process with the same id.
fn open_own(path: impl AsRef<Path>, user: u32, since: SystemTime) -> Option<File> {
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let file = File::options().read(true).custom_flags(flags).open(path);
    let file = file.ok()?;
    let about = file.metadata().ok()?;
    let is_recent = about.modified().ok()? >= since.checked_sub(2 * TICK)?;
    (about.is_file() && [user, 0].contains(&about.uid()) && is_recent).then_some(file)
}

fn started(pid: Tid) -> Option<SystemTime> {
    let stat = pid.proc_text("stat").ok()?;
    let ticks: u64 = stat_fields(&stat).nth(19)?.parse().ok()?;
    let now = SystemTime::now();
    let uptime = Duration::from(clock_gettime(ClockId::CLOCK_BOOTTIME).ok()?);
    now.checked_sub(uptime.checked_sub(TICK.mul_f64(ticks as f64))?)
}

#[cfg(test)]
mod tests {
    use super::PerfMap;

    #[test]
    fn later_code_takes_the_place_of_what_it_overlaps() {
        let mut map = PerfMap::default();
        for line in [
            "100 20 old",
            "120 10 next",
            "0x110 0x8 JS:*new a.js:1",
            "no entry",
            "200 0 empty",
        ] {
            map.add(line);
        }
        let names = [0x108, 0x110, 0x118, 0x121, 0x131, 0x201].map(|address| map.caller(address));
        let expected = [None, None, Some("JS:*new a.js:1"), Some("next"), None, None];
        assert_eq!(names.each_ref().map(Option::as_deref), expected);
    }
}
