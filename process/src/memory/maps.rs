//! What is mapped in a process, and where there is room for more.

use super::mapping::page_size;
use crate::tid::Tid;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::{fs, io};

/// Null pointers with an offset must still fault.
const LOWEST: u64 = 0x10_0000;

/// One mapping: a line of `/proc/PID/maps`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Area {
    /// Its addresses.
    pub range: Range<u64>,
    pub(crate) is_accessible: bool,
    pub(crate) is_readable: bool,
    /// Whether it may be run.
    pub is_executable: bool,
    /// Whether a write to it changes only this process's copy.
    pub is_private: bool,
    /// Where in its file it begins.
    pub offset: u64,
    /// Its file's, or 0.
    pub inode: u64,
    /// A path, a name such as `[stack]`, or nothing.
    pub name: PathBuf,
}

impl Area {
    /// Whether it is the first thread's stack.
    pub fn is_main_stack(&self) -> bool {
        self.name.as_os_str() == "[stack]"
    }

    /// Whether it lies among the kernel's addresses, where it is listed but is no true mapping.
    pub fn is_in_kernel(&self) -> bool {
        self.range.start >> 63 != 0
    }
}

/// A process's mappings, in the order of their addresses.
pub struct Maps(Vec<Area>);

impl Maps {
    /// The mappings of the thread's process at this moment.
    pub fn read(tid: Tid) -> io::Result<Self> {
        Ok(Self::parse(&fs::read(tid.proc_path("maps"))?))
    }

    fn parse(text: &[u8]) -> Self {
        let lines = text.split(|&byte| byte == b'\n');
        Self(lines.filter_map(parse_area).collect())
    }

    /// All mappings.
    pub fn areas(&self) -> &[Area] {
        &self.0
    }

    /// The mappings that may be a module's code.
    pub fn code_areas(&self) -> impl Iterator<Item = &Area> {
        (self.0.iter()).filter(|area| area.is_executable && area.is_private && area.inode != 0)
    }

    /// The mapping that holds an address.
    pub fn at(&self, address: u64) -> Option<&Area> {
        let index = self.0.partition_point(|area| area.range.end <= address);
        self.0.get(index).filter(|area| area.range.start <= address)
    }

    /// The first mapping with a name such as `[vdso]`.
    pub fn named(&self, name: &str) -> Option<&Area> {
        self.0.iter().find(|area| area.name.as_os_str() == name)
    }

    /// Whether a guard page lies below the area, as below a thread's stack.
    pub fn is_guarded(&self, area: &Area) -> bool {
        let below = self.at(area.range.start.wrapping_sub(1));
        below.is_some_and(|below| !below.is_accessible)
    }

    /// Free places of this size from which all of `module` is within `reach`, one for each gap.
    ///
    /// Each is as high in its gap as it can be, since the heap grows upwards into one. The stack
    /// grows downwards, so in its gap the place is the lowest.
    pub fn places_near(&self, module: &Range<u64>, size: u64, reach: u64) -> Vec<u64> {
        let page = page_size();
        let low = (module.end.saturating_sub(reach).max(LOWEST)).next_multiple_of(page);
        let high = module.start.saturating_add(reach) / page * page;
        let ends = self.0.iter().map(|area| area.range.end);
        let gaps = [0].into_iter().chain(ends).zip(&self.0);
        let gaps = gaps.filter(|(_, next)| !next.is_in_kernel());
        let place = |(start, next): (u64, &Area)| {
            let first = start.max(low);
            let last = next.range.start.min(high).checked_sub(size)?;
            let place = if next.is_main_stack() { first } else { last };
            // A gap between a module's own segments is the module's.
            (first <= last && !module.contains(&place)).then_some(place)
        };
        gaps.filter_map(place).collect()
    }
}

pub(super) fn parse_area(line: &[u8]) -> Option<Area> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut field = || str::from_utf8(fields.next()?).ok();
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    let (start, end) = field()?.split_once('-')?;
    let (permissions, offset, _device, inode) = (field()?, field()?, field()?, field()?);
    let name = fields.next().unwrap_or_default().trim_ascii_start();
    Some(Area {
        range: hex(start)?..hex(end)?,
        is_accessible: !permissions.starts_with("---"),
        is_readable: permissions.starts_with('r'),
        is_executable: permissions.contains('x'),
        is_private: permissions.contains('p'),
        offset: hex(offset)?,
        inode: inode.parse().ok()?,
        name: OsStr::from_bytes(name).into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const REACH: u64 = (2 << 30) - (16 << 20);
    const MAPS: &[u8] = b"\
00400000-00402000 r-xp 00001000 fe:00 77      /tmp/a program
7ffff7000000-7ffff7100000 r-xp 00000000 fe:00 78 /lib/ld.so
7ffffffde000-7ffffffff000 rw-p 00000000 00:00 0 [stack]
ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0 [vsyscall]
";

    #[test]
    fn a_path_may_hold_spaces() {
        let maps = Maps::parse(MAPS);
        let area = maps.at(0x40_1fff).unwrap();
        assert_eq!(
            (area.name.to_str(), area.offset),
            (Some("/tmp/a program"), 0x1000)
        );
        assert_eq!(maps.at(0x40_2000), None);
    }

    #[test]
    fn places_leave_the_heap_and_the_stack_room_to_grow() {
        let maps = Maps::parse(MAPS);
        assert_eq!(
            maps.places_near(&(0x40_0000..0x40_2000), 4 << 20, REACH),
            [0x7f00_0000]
        );
        let loader = 0x7fff_f700_0000..0x7fff_f710_0000;
        assert_eq!(
            maps.places_near(&loader, page_size(), REACH),
            [loader.start - page_size(), loader.end]
        );
    }
}
