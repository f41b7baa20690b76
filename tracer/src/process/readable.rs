//! Which of a process's memory can be read from inside it without anything else coming of that.

use super::Tid;
use std::ops::Range;
use std::{fs, io};

/// Blocks in a trace have no higher address.
const END: u64 = 1 << 47;

/// In the order of their addresses, and joined where they touch.
pub(crate) fn readable_memory(tid: Tid) -> io::Result<Vec<Range<u64>>> {
    // Only `smaps` tells which mappings a userfaultfd serves, but it takes far longer to read.
    let file = if has_userfaultfd(tid) {
        "smaps"
    } else {
        "maps"
    };
    Ok(parse(&String::from_utf8_lossy(&fs::read(
        tid.proc_path(file),
    )?)))
}

fn has_userfaultfd(tid: Tid) -> bool {
    // Looking through more descriptors would take longer than `smaps` does.
    const MOST: usize = 256;
    let Ok(descriptors) = fs::read_dir(tid.proc_path("fd")) else {
        return true;
    };
    descriptors
        .flatten()
        .enumerate()
        .any(|(count, descriptor)| {
            let target = fs::read_link(descriptor.path());
            count == MOST || target.is_ok_and(|it| it.as_os_str() == "anon_inode:[userfaultfd]")
        })
}

fn parse(text: &str) -> Vec<Range<u64>> {
    let mut areas: Vec<Option<Range<u64>>> = Vec::new();
    for line in text.lines() {
        if let Some(flags) = line.strip_prefix("VmFlags:") {
            let is_special = flags
                .split(' ')
                .any(|it| matches!(it, "um" | "ui" | "io" | "pf"));
            if let Some(last) = areas.last_mut().filter(|_| is_special) {
                *last = None;
            }
        } else if let Some((range, is_harmless)) = parse_area(line) {
            areas.push(is_harmless.then_some(range));
        }
    }
    let mut joined: Vec<Range<u64>> = Vec::new();
    for area in areas.into_iter().flatten().filter(|area| area.end <= END) {
        match joined.last_mut() {
            Some(last) if last.end == area.start => last.end = area.end,
            _ => joined.push(area),
        }
    }
    joined
}

fn parse_area(line: &str) -> Option<(Range<u64>, bool)> {
    let mut fields = line.splitn(6, ' ');
    let (start, end) = fields.next()?.split_once('-')?;
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    let is_readable = fields.next()?.starts_with('r');
    let name = fields.nth(3).unwrap_or_default().trim_start();
    let is_memory = ["/dev/zero", "/dev/shm/", "/dev/hugepages/"]
        .iter()
        .any(|it| name.starts_with(it));
    let is_device = [
        "/dev/",
        "/sys/",
        "/proc/",
        "/dmabuf",
        "anon_inode:",
        "[vvar",
    ]
    .iter()
    .any(|it| name.starts_with(it));
    Some((
        hex(start)?..hex(end)?,
        is_readable && (is_memory || !is_device),
    ))
}

#[cfg(test)]
mod tests {
    #[test]
    fn leaves_out_devices_and_what_a_userfaultfd_serves() {
        let maps = "\
1000-2000 r-xp 00000000 fe:00 7  /bin/a program
2000-3000 rw-p 00000000 00:00 0
3000-4000 ---p 00000000 00:00 0
4000-5000 rw-s 00000000 00:05 9  /dev/dri/card0
5000-6000 rw-s 00000000 00:05 8  /dev/zero (deleted)
Rss:   4 kB
VmFlags: rd wr sh
6000-7000 rw-p 00000000 00:00 0
VmFlags: rd wr um
ffffffffff600000-ffffffffff601000 r-xp 00000000 00:00 0 [vsyscall]
";
        assert_eq!(super::parse(maps), [0x1000..0x3000, 0x5000..0x6000]);
    }
}
