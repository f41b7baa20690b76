//! Which of a process's memory can be read from inside it without anything else coming of that.

use super::maps::parse_area;
use super::{Area, Memory, PAGE, Tid};
use std::ops::Range;
use std::{fs, io};

/// Blocks in a trace have no higher address.
const END: u64 = 1 << 47;

/// In the order of their addresses, and joined where they touch.
pub(crate) fn readable_memory(tid: Tid, memory: &Memory) -> io::Result<Vec<Range<u64>>> {
    // Only `smaps` tells which mappings a userfaultfd serves, but it takes far longer to read.
    let file = if has_userfaultfd(tid) {
        "smaps"
    } else {
        "maps"
    };
    let text = fs::read(tid.proc_path(file))?;
    Ok(parse(&text, |address| memory.read(address, 1).is_ok()))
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

fn parse(text: &[u8], can_read: impl Fn(u64) -> bool) -> Vec<Range<u64>> {
    let mut areas: Vec<Option<Area>> = Vec::new();
    for line in text.split(|&byte| byte == b'\n') {
        if let Some(flags) = line.strip_prefix(b"VmFlags:") {
            let is_special = flags
                .split(|&byte| byte == b' ')
                .any(|it| matches!(it, b"um" | b"ui" | b"io" | b"pf"));
            if let Some(last) = areas.last_mut().filter(|_| is_special) {
                *last = None;
            }
        } else if let Some(area) = parse_area(line) {
            areas.push(Some(area).filter(is_harmless));
        }
    }
    let mut joined: Vec<Range<u64>> = Vec::new();
    for area in areas.into_iter().flatten() {
        let range = within_file(&area, &can_read);
        match joined.last_mut() {
            _ if range.is_empty() => {}
            Some(last) if last.end == range.start => last.end = range.end,
            _ => joined.push(range),
        }
    }
    joined
}

/// A mapping may reach past the end of its file, where a read raises SIGBUS. Ours merely fails.
fn within_file(area: &Area, can_read: impl Fn(u64) -> bool) -> Range<u64> {
    let Range { start, mut end } = area.range;
    if area.inode != 0 && !can_read(end - 1) {
        let mut good = start;
        end -= PAGE;
        while good < end {
            let middle = good.midpoint(end) / PAGE * PAGE;
            if can_read(middle) {
                good = middle + PAGE;
            } else {
                end = middle;
            }
        }
    }
    start..end
}

fn is_harmless(area: &Area) -> bool {
    let name = area.name.to_string_lossy();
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
    area.is_readable && area.range.end <= END && (is_memory || !is_device)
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
        let readable = super::parse(maps.as_bytes(), |_| true);
        assert_eq!(readable, [0x1000..0x3000, 0x5000..0x6000]);
    }

    #[test]
    fn a_file_mapping_ends_where_its_file_does() {
        let maps = b"10000-18000 r--s 00000000 fe:00 7 /short\n";
        for end in (0x10000..=0x18000).step_by(0x1000) {
            let readable = super::parse(maps, |address| address < end);
            assert_eq!(readable.first().map_or(0x10000, |it| it.end), end);
        }
    }
}
