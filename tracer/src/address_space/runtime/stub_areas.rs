//! The list of stub areas in the region, from which a later tracer learns what we have patched.

use super::Region;
use fntrace_libmcount::DIRECTORY;
use fntrace_libmcount::layout::{MAX_STUB_AREAS, STATE, State, StubArea};
use fntrace_patcher::FUNCTION_HOOK_WORDS;
use fntrace_process::structs_of;
use std::io;
use std::mem::offset_of;

const LIST: usize = offset_of!(State, stub_areas);
const COUNT: usize = offset_of!(State, stub_area_count);

impl Region {
    pub(crate) fn stub_areas(&self) -> io::Result<Vec<StubArea>> {
        let count = (self.get(COUNT)? as usize).min(MAX_STUB_AREAS);
        let size = count * size_of::<StubArea>();
        let bytes = self.memory.read(self.at(STATE + LIST), size)?;
        let areas = structs_of(&bytes).map(|[start, end, module, is_patched]| StubArea {
            start,
            end,
            module,
            is_patched,
        });
        Ok(areas.collect())
    }

    /// Whether a stub area is mapped at `start`, and not retired. A fork child may have been copied
    /// just before its parent's stubs were mapped.
    pub(crate) fn has_live_stubs_at(&self, start: u64) -> bool {
        self.memory.read_word(start).ok() == Some(self.hook())
    }

    /// Changes an entry, in the process and in our copy of the list.
    pub(crate) fn list_stubs(
        &self,
        areas: &mut Vec<StubArea>,
        index: usize,
        area: StubArea,
    ) -> io::Result<()> {
        if index >= MAX_STUB_AREAS {
            return Err(io::Error::other("the process has too many modules"));
        }
        let words = [area.start, area.end, area.module, area.is_patched];
        let entry = self.at(STATE + LIST + index * size_of::<StubArea>());
        self.memory.write_words(entry, &words)?;
        if index == areas.len() {
            self.set(COUNT, index as u64 + 1)?;
            areas.push(area);
        }
        areas[index] = area;
        Ok(())
    }

    /// Once the code is restored, turns off the stubs that can still be reached, since a later
    /// recording may number the functions differently. The hooks around system calls stay: they are
    /// entered in another way, and notice by themselves that there is no tracer.
    pub(crate) fn retire_stubs(&self) -> io::Result<()> {
        let mut areas = self.stub_areas()?;
        for index in 0..areas.len() {
            let mut area = areas[index];
            if area.is_patched == 0 {
                continue;
            }
            if self.has_live_stubs_at(area.start) {
                let hooks = [self.at(DIRECTORY.on_nothing as usize); FUNCTION_HOOK_WORDS];
                self.memory.write_words(area.start, &hooks)?;
            }
            area.is_patched = 0;
            self.list_stubs(&mut areas, index, area)?;
        }
        Ok(())
    }
}
