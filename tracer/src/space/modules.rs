//! Keeps an address space's patches in step with what its loader maps and unmaps.

use super::{Space, discover, install};
use crate::catalog::Loaded;
use crate::clock::monotonic;
use crate::prepare::Role;
use crate::process::{Area, Maps, Remote, Tid};
use crate::session::Session;
use fntrace_format::{Mapping, Record};
use fntrace_symbols::ElfError;
use std::io;
use std::ops::Range;

#[derive(Clone)]
pub(super) struct Installed {
    pub(super) loaded: Loaded,
    /// Empty if nothing is hooked.
    pub(super) stubs: Range<u64>,
    /// A mapping by which to tell whether it is still loaded.
    witness: Area,
}

impl Installed {
    fn is_in(&self, maps: &Maps) -> bool {
        maps.at(self.witness.range.start)
            .is_some_and(|area| area.inode == self.witness.inode)
    }
}

impl Space {
    /// The thread is stopped in the loader, which keeps other threads out of new modules.
    pub(crate) fn update_modules(
        &mut self,
        tid: Tid,
        pid: Tid,
        session: &mut Session,
    ) -> io::Result<()> {
        let maps = Maps::read(tid)?;
        let memory = std::rc::Rc::clone(&self.memory);
        let mut remote = Remote::with_runtime(tid, &memory, self.region.base)?;
        self.forget_unloaded(&maps, &mut remote)?;
        self.install_new(tid, pid, &maps, Role::Library, &mut remote, session);
        Ok(())
    }

    fn forget_unloaded(&mut self, maps: &Maps, remote: &mut Remote) -> io::Result<()> {
        // The executable stays, though a program may move its code to huge pages.
        for (index, slot) in self.modules.iter_mut().enumerate().skip(1) {
            let Some(Installed { stubs, .. }) = slot.take_if(|installed| !installed.is_in(maps))
            else {
                continue;
            };
            self.region.set_code(&self.memory, 2 * index, 0..0, 0)?;
            self.region.set_code(&self.memory, 2 * index + 1, 0..0, 0)?;
            // A fork child may have been copied just before its parent's stubs were mapped.
            if !stubs.is_empty()
                && self.memory.read_word(stubs.start).ok() == Some(self.region.hook())
            {
                remote.syscall(libc::SYS_munmap, &[stubs.start, stubs.end - stubs.start])?;
            }
        }
        Ok(())
    }

    pub(super) fn install_new(
        &mut self,
        tid: Tid,
        pid: Tid,
        maps: &Maps,
        role: Role,
        remote: &mut Remote,
        session: &mut Session,
    ) {
        self.passed_over
            .retain(|area| maps.at(area.range.start) == Some(area));
        for area in discover::code_areas(maps) {
            let is_known = |installed: &Installed| {
                installed.loaded.range().contains(&(area.range.end - 1))
                    || installed.loaded.range().contains(&area.range.start)
            };
            if self.modules.iter().flatten().any(is_known) || self.passed_over.contains(area) {
                continue;
            }
            match self.identify(tid, maps, area, role, session) {
                Some(loaded) => self.install(tid, pid, loaded, area, remote, session),
                None => self.passed_over.push(area.clone()),
            }
        }
        let code = self
            .modules
            .iter()
            .flatten()
            .map(|installed| installed.loaded.clone());
        session.drain.recorder().set_code(self.id, code.collect());
    }

    fn identify(
        &self,
        tid: Tid,
        maps: &Maps,
        area: &Area,
        role: Role,
        session: &mut Session,
    ) -> Option<Loaded> {
        let name = area.name.display();
        let Some(file) = discover::open(tid, maps, &self.memory, area) else {
            session.notice(format!("{name} is not traced: its file cannot be opened"));
            return None;
        };
        let executable = self.modules.first()?.as_ref().map(|it| &*it.loaded.module);
        match session
            .catalog
            .module(&file, &area.name, role, executable, &session.drain)
        {
            Ok(module) => Some(Loaded {
                bias: discover::bias(&module.file.elf, maps, area)?,
                module,
            }),
            // Generated code may be kept in a file.
            Err(ElfError::NotElf) => None,
            Err(error) => {
                session.notice(format!("{name} is not traced: {error}"));
                None
            }
        }
    }

    pub(super) fn install(
        &mut self,
        tid: Tid,
        pid: Tid,
        loaded: Loaded,
        witness: &Area,
        remote: &mut Remote,
        session: &mut Session,
    ) {
        let index = self
            .modules
            .iter()
            .position(Option::is_none)
            .unwrap_or(self.modules.len());
        self.modules.resize(self.modules.len().max(index + 1), None);
        let mut installed = Installed {
            loaded,
            stubs: 0..0,
            witness: witness.clone(),
        };
        self.install_plans(index, &installed.loaded.module, remote, session);
        let outcome = self.patch(tid, index, &mut installed, remote);
        let Loaded { module, bias } = &installed.loaded;
        if let Some(notice) = &module.prepared.notice {
            session.notice(notice.clone());
        }
        if let Err(error) = outcome
            && !super::is_gone(&error)
        {
            session.notice(format!(
                "calls in {} are missing: cannot patch it: {error}",
                module.file.name()
            ));
        }
        let mapping = Mapping {
            pid: pid.0 as u32,
            module: module.file.id,
            bias: *bias,
            time: monotonic(),
        };
        session.drain.recorder().describe(&Record::Mapping(mapping));
        self.modules[index] = Some(installed);
    }

    fn patch(
        &self,
        tid: Tid,
        index: usize,
        installed: &mut Installed,
        remote: &mut Remote,
    ) -> io::Result<()> {
        let loaded = &installed.loaded;
        let prepared = &loaded.module.prepared;
        self.region
            .set_code(&self.memory, 2 * index, loaded.range(), 0)?;
        if prepared.stub_size() == 0 {
            return Ok(());
        }
        installed.stubs = install::map_stubs(tid, remote, loaded, index == 0)?;
        if let Some(get_ip) = prepared.get_ip {
            let get_ip = loaded.bias.wrapping_add(get_ip);
            self.region
                .set_code(&self.memory, 2 * index + 1, installed.stubs.clone(), get_ip)?;
        }
        install::patch(&self.memory, self.region, loaded, installed.stubs.start)
    }
}
