//! Finds the memory of a process that can be read without a fault or a side effect.

use super::Memory;
use super::guard_regions::guard_regions;
use super::maps::{Area, parse_area};
use crate::arch::USER_ADDRESS_END;
use crate::tid::Tid;
use std::ops::Range;
use std::{fs, io};

/// Kinds of memory that `maps` shows as readable, though a read may fault or have an effect.
#[derive(Clone, Copy, Default)]
pub struct Hazards {
    /// Memory of a device, memory that a userfaultfd serves, or memory with a protection key.
    pub special_mappings: bool,
    /// Pages that fault though their mapping is readable.
    pub guard_regions: bool,
}

/// What [`readable_memory`] has found.
pub struct Readable {
    /// In the order of their addresses. With each, whether it is plain memory, which stays readable
    /// until the process changes its mappings.
    pub areas: Vec<(Area, bool)>,
    /// The parts that are guard regions, or have a protection key that a thread may deny itself.
    pub may_fault: Vec<Range<u64>>,
    /// The hazards that were looked for and found.
    pub hazards: Hazards,
}

/// Only the given hazards are looked for, since each takes a walk through the page tables.
pub fn readable_memory(tid: Tid, memory: &Memory, hazards: Hazards) -> io::Result<Readable> {
    let file = match hazards.special_mappings {
        true => "smaps",
        false => "maps",
    };
    let can_read = |address| memory.read(address, 1).is_ok();
    let mut readable = parse(&fs::read(tid.proc_path(file))?, can_read);
    if let (Some((first, _)), Some((last, _))) = (readable.areas.first(), readable.areas.last())
        && hazards.guard_regions
    {
        let whole = first.range.start..last.range.end;
        let found = guard_regions(tid, whole).unwrap_or_default();
        readable.hazards.guard_regions = !found.is_empty();
        readable.may_fault.extend(found);
    }
    Ok(readable)
}

fn parse(text: &[u8], can_read: impl Fn(u64) -> bool) -> Readable {
    let mut areas: Vec<Option<(Area, bool)>> = Vec::new();
    let (mut keyed, mut hazards) = (Vec::new(), Hazards::default());
    for line in text.split(|&byte| byte == b'\n') {
        if let Some(flags) = line.strip_prefix(b"VmFlags:") {
            let mut flags = flags.split(|&byte| byte == b' ');
            let is_special = flags.any(|flag| matches!(flag, b"um" | b"ui" | b"io" | b"pf"));
            if let Some(last @ Some(_)) = areas.last_mut().filter(|_| is_special) {
                (*last, hazards.special_mappings) = (None, true);
            }
        } else if let Some(key) = line.strip_prefix(b"ProtectionKey:") {
            if let Some(Some((area, _))) = areas.last().filter(|_| key.trim_ascii() != b"0") {
                keyed.push(area.range.clone());
                hazards.special_mappings = true;
            }
        } else if let Some(area) = parse_area(line) {
            let is_memory = is_plain_memory(&area, &can_read);
            areas.push(is_harmless(&area).then_some((area, is_memory)));
        }
    }
    Readable {
        areas: areas.into_iter().flatten().collect(),
        may_fault: keyed,
        hazards,
    }
}

/// A file may be truncated at any moment, by any process. Huge pages are a file's, and may run out.
fn is_plain_memory(area: &Area, can_read: impl Fn(u64) -> bool) -> bool {
    let name = area.name.as_os_str().as_encoded_bytes();
    let is_shared = name == b"/dev/zero (deleted)" || name.starts_with(b"[anon_shmem:");
    // Shared memory keeps its first size, but `mremap` can stretch its mapping past that.
    area.inode == 0
        || name == b"/dev/zero"
        || is_shared && area.is_readable && can_read(area.range.end - 1)
}

fn is_harmless(area: &Area) -> bool {
    const MEMORY: &[&str] = &["/dev/zero", "/dev/shm/", "/dev/hugepages/"];
    const DEVICES: &[&str] = &[
        "/dev/",
        "/sys/",
        "/proc/",
        "/dmabuf",
        "anon_inode:",
        "[vvar",
    ];
    let name = area.name.to_string_lossy();
    let is_among = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let is_device = is_among(DEVICES) && !is_among(MEMORY);
    area.is_readable && area.range.end <= USER_ADDRESS_END && !is_device
}

#[cfg(test)]
mod tests {
    #[test]
    fn tells_plain_memory_from_files_and_leaves_out_devices_and_what_a_userfaultfd_serves() {
        let maps = "\
1000-2000 r-xp 00000000 fe:00 7  /bin/a program
2000-3000 rw-p 00000000 00:00 0
ProtectionKey:         0
3000-4000 ---p 00000000 00:00 0
4000-5000 rw-s 00000000 00:05 9  /dev/dri/card0
5000-6000 rw-s 00000000 00:05 8  /dev/zero (deleted)
Rss:   4 kB
VmFlags: rd wr sh
6000-7000 rw-p 00000000 00:00 0
VmFlags: rd wr um
7000-9000 rw-s 00000000 00:05 6  /dev/zero (deleted)
9000-a000 rw-p 00000000 00:0f 5  /anon_hugepage (deleted)
a000-b000 rw-p 00000000 00:00 0
ProtectionKey:         1
b000-c000 r--s 00000000 fe:00 4  /a/device
VmFlags: rd pf io
ffffffffff600000-ffffffffff601000 r-xp 00000000 00:00 0 [vsyscall]
";
        let readable = super::parse(maps.as_bytes(), |address| address < 0x8000);
        let areas = readable.areas.iter();
        let found = Vec::from_iter(areas.map(|(area, is_plain)| (area.range.start, *is_plain)));
        let expected = [
            (0x1000, false),
            (0x2000, true),
            (0x5000, true),
            (0x7000, false),
            (0x9000, false),
            (0xa000, true),
        ];
        assert_eq!(found, expected);
        assert!(readable.may_fault.iter().eq([&(0xa000..0xb000)]));
    }
}
