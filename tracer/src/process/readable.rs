//! Which of a process's memory can be read from inside it without anything else coming of that.

use super::maps::parse_area;
use super::{Area, PAGE, Tid};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::{fs, io, iter};

/// Blocks in a trace have no higher address.
const END: u64 = 1 << 47;
/// Looking through more would take longer than reading `smaps` does.
const MOST_DESCRIPTORS: usize = 256;

/// In the order of their addresses, and joined where they touch.
pub(crate) fn readable_memory(tid: Tid) -> io::Result<Vec<Range<u64>>> {
    // Only `smaps` tells which mappings a userfaultfd serves, but it takes far longer to read.
    let file = if has_userfaultfd(tid) {
        "smaps"
    } else {
        "maps"
    };
    let text = fs::read(tid.proc_path(file))?;
    Ok(parse(&text, |area| file_size(tid, area)))
}

fn has_userfaultfd(tid: Tid) -> bool {
    let Ok(descriptors) = fs::read_dir(tid.proc_path("fd")) else {
        return true;
    };
    descriptors
        .flatten()
        .enumerate()
        .any(|(count, descriptor)| {
            let target = fs::read_link(descriptor.path());
            count == MOST_DESCRIPTORS
                || target.is_ok_and(|it| it.as_os_str() == "anon_inode:[userfaultfd]")
        })
}

fn parse(text: &[u8], file_size: impl Fn(&Area) -> Option<u64>) -> Vec<Range<u64>> {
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
        // A mapping may reach past the end of its file, where a read raises SIGBUS.
        let size = (area.inode != 0).then(|| file_size(&area)).flatten();
        let inside = size.map(|size| size.next_multiple_of(PAGE).saturating_sub(area.offset));
        let Range { start, end } = area.range;
        let range = start..start + inside.unwrap_or(u64::MAX).min(end - start);
        match joined.last_mut() {
            _ if range.is_empty() => {}
            Some(last) if last.end == range.start => last.end = range.end,
            _ => joined.push(range),
        }
    }
    joined
}

/// Reading the mapping would tell too, but would have the file's pages fetched or allocated.
fn file_size(tid: Tid, area: &Area) -> Option<u64> {
    let Range { start, end } = area.range;
    // The first takes a privilege, the second a file that has a name, the rest one that is open.
    let direct = tid.proc_path(&format!("map_files/{start:x}-{end:x}"));
    let named = (area.name.strip_prefix("/").ok()).map(|name| tid.proc_path("root").join(name));
    let open = iter::once_with(|| fs::read_dir(tid.proc_path("fd")))
        .flatten()
        .flatten();
    let open = open.flatten().take(MOST_DESCRIPTORS).map(|it| it.path());
    let mut found = iter::once(direct)
        .chain(named)
        .chain(open)
        .flat_map(fs::metadata);
    let file = found.find(|about| about.ino() == area.inode)?;
    file.is_file().then_some(file.len())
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
        let readable = super::parse(maps.as_bytes(), |_| None);
        assert_eq!(readable, [0x1000..0x3000, 0x5000..0x6000]);
    }

    #[test]
    fn a_file_mapping_ends_where_its_file_does() {
        let maps = b"10000-18000 r--s 00002000 fe:00 7 /short\n";
        for (size, end) in [
            (0, 0x10000),
            (0x2000, 0x10000),
            (0x2001, 0x11000),
            (1 << 40, 0x18000),
        ] {
            let readable = super::parse(maps, |_| Some(size));
            assert_eq!(readable.first().map_or(0x10000, |it| it.end), end);
        }
    }
}
