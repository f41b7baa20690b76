//! The libraries that the loader owns, read from its list as a debugger reads them.
//!
//! Any other ELF file is the program's own mapping. The program may compare or copy that, and no
//! lock keeps threads out of it while it is patched, so it is left alone.

use fntrace_process::{Area, Maps, Memory, structs_of};
use fntrace_symbols::Elf;
use fntrace_symbols::program_header::PT_DYNAMIC;
use memchr::memmem;
use std::collections::BTreeSet;

/// In `r_debug`, which heads the list of one namespace.
const FIRST_MAP: u64 = 8;
/// In `r_debug`, from version 2 on.
const NEXT_NAMESPACE: u64 = 40;
/// In a link map, which begins with the bias.
const DYNAMIC: u64 = 16;
const NEXT_MAP: u64 = 24;

/// The first glibc 2.N that links the namespaces' lists together.
const GLIBC_WITH_ALL_LISTS: u32 = 35;

/// The inode and the bias of each library. `None` if the list is incomplete: then any file counts.
pub(crate) struct LoaderList(Option<BTreeSet<(u64, u64)>>);

impl LoaderList {
    /// Takes the executable with its bias, and where the kernel has put the interpreter.
    pub(crate) fn read(memory: &Memory, maps: &Maps, executable: (&Elf, u64), loader: u64) -> Self {
        let read = || {
            let inode = maps.at(loader)?.inode;
            let mut libraries = walk(memory, maps, first_namespace(memory, executable)?)?;
            // glibc leaves itself out if no library needs it.
            libraries.insert((inode, loader));
            (!hides_namespaces(memory, maps, inode)).then_some(libraries)
        };
        Self(read())
    }

    /// Whether the file of this mapping is loaded, here or elsewhere.
    pub(crate) fn has_file(&self, area: &Area) -> bool {
        let of_file = (area.inode, 0)..=(area.inode, u64::MAX);
        (self.0.as_ref()).is_none_or(|libraries| libraries.range(of_file).next().is_some())
    }

    pub(crate) fn has(&self, area: &Area, bias: u64) -> bool {
        (self.0.as_ref()).is_none_or(|libraries| libraries.contains(&(area.inode, bias)))
    }
}

/// The address of the executable's link map.
pub(crate) fn first_map(memory: &Memory, executable: (&Elf, u64)) -> Option<u64> {
    let namespace = first_namespace(memory, executable)?;
    memory.read_word(namespace.wrapping_add(FIRST_MAP)).ok()
}

/// `None` until the loader has set up its list.
fn first_namespace(memory: &Memory, (elf, bias): (&Elf, u64)) -> Option<u64> {
    const DT_DEBUG: u64 = 21;
    /// The size in the file's header is not to be trusted.
    const MOST: u64 = 1 << 16;
    let header = elf.segment(PT_DYNAMIC)?;
    let (start, size) = (bias.wrapping_add(header.p_vaddr), header.p_memsz.min(MOST));
    let bytes = memory.read(start, size as usize).ok()?;
    let [_, address] = structs_of(&bytes).find(|&[tag, _]| tag == DT_DEBUG)?;
    (address != 0).then_some(address)
}

fn walk(memory: &Memory, maps: &Maps, mut namespace: u64) -> Option<BTreeSet<(u64, u64)>> {
    let word = |record: u64, field| memory.read_word(record.wrapping_add(field)).ok();
    // The program can write to the lists, so they may have cycles.
    let mut seen = BTreeSet::new();
    let mut libraries = BTreeSet::new();
    while namespace != 0 && seen.insert(namespace) {
        let mut map = word(namespace, FIRST_MAP)?;
        while map != 0 && seen.insert(map) {
            if let Some(area) = maps.at(word(map, DYNAMIC)?) {
                libraries.insert((area.inode, word(map, 0)?));
            }
            map = word(map, NEXT_MAP)?;
        }
        namespace = match word(namespace, 0)? as u32 {
            ..2 => 0,
            _ => word(namespace, NEXT_NAMESPACE)?,
        };
    }
    (!libraries.is_empty()).then_some(libraries)
}

/// Whether what `dlmopen` has loaded would be missing from the lists.
fn hides_namespaces(memory: &Memory, maps: &Maps, loader_inode: u64) -> bool {
    let areas = maps.areas().iter();
    let areas = areas.filter(|area| area.inode == loader_inode);
    let read = |area: &Area| memory.read_range(&area.range);
    is_old_glibc(&Vec::from_iter(areas.flat_map(read)).concat())
}

/// Reads the version from the loader's `--version` text, which glibc has had since 2.33.
fn is_old_glibc(loader: &[u8]) -> bool {
    const RELEASE: &[u8] = b"release version 2.";
    let minor = memmem::find(loader, RELEASE).and_then(|at| {
        let rest = &loader[at + RELEASE.len()..];
        let digits = rest.split(|byte| !byte.is_ascii_digit()).next()?;
        str::from_utf8(digits).ok()?.parse::<u32>().ok()
    });
    memmem::find(loader, b"GLIBC_PRIVATE").is_some() && minor < Some(GLIBC_WITH_ALL_LISTS)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_loader_tells_its_age() {
        for (text, is_old) in [
            ("GLIBC_PRIVATE\0", true),
            (
                "GLIBC_PRIVATE\0ld.so (GNU libc) stable release version 2.34.\n",
                true,
            ),
            (
                "GLIBC_PRIVATE\0ld.so (GNU libc) stable release version 2.35.\n",
                false,
            ),
            (
                "GLIBC_PRIVATE\0development release version 2.41.9000.\n",
                false,
            ),
            ("musl libc (x86_64)\n", false),
        ] {
            assert_eq!(super::is_old_glibc(text.as_bytes()), is_old, "{text}");
        }
    }
}
