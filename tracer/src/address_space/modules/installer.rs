//! What installing a module needs from the recording: its plan, the drain and `--auto-unpatch`.

use crate::features::auto_unpatch::Unpatcher;
use fntrace_drain::Drain;
use fntrace_plan::{Catalog, Module, Role};
use fntrace_symbols::ElfError;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

pub(crate) struct Installer<'a> {
    pub(crate) catalog: Catalog<'a>,
    pub(crate) drain: &'a Drain,
    pub(crate) unpatcher: Option<&'a Unpatcher<'a>>,
}

impl Installer<'_> {
    /// The path and the plan of the executable that a process's `exe` link leads to.
    pub(crate) fn executable(
        &mut self,
        link: &Path,
    ) -> io::Result<(PathBuf, Result<Arc<Module>, ElfError>)> {
        let (path, file) = (fs::read_link(link)?, fs::File::open(link)?);
        let module = self.module(&file, &path, Role::Executable, None);
        Ok((path, module))
    }

    /// Plans a file once, and tells the drain of it.
    pub(crate) fn module(
        &mut self,
        open: &fs::File,
        path: &Path,
        role: Role,
        executable: Option<&Module>,
    ) -> Result<Arc<Module>, ElfError> {
        let announce = |module, record| self.drain.add_module(module, record);
        self.catalog.module(open, path, role, executable, announce)
    }
}
