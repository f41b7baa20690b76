//! The `info` command.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Args;
use fntrace_replay::Format;
use fntrace_symbols::{Elf, hex};
use fntrace_tracer::Recording;

use crate::message::Failure;
use crate::options::Common;
use crate::options::table::{LISTS, OUTPUT};
use crate::output;
use crate::output::format::{self, TableFormat};
use crate::view::open::with_trace;

#[derive(Args)]
pub(crate) struct InfoArgs {
    /// List the functions that were selected but could not be traced, with the reasons, and those
    /// that --auto-unpatch gave up
    #[arg(long, add = LISTS.in_short_help())]
    unpatched: bool,
    /// List the threads
    #[arg(long, conflicts_with = "unpatched", add = LISTS.in_short_help())]
    task: bool,
    /// List the functions and the imports of the program
    #[arg(long, conflicts_with_all = ["unpatched", "task"], add = LISTS.in_short_help())]
    symbols: bool,
    /// How to write the summary or the list. The default goes by the extension of -o's file, and is
    /// otherwise text
    #[arg(long, add = OUTPUT.in_short_help())]
    pub(crate) format: Option<TableFormat>,
    /// For --symbols: the file to read in place of the recorded program
    #[arg(requires = "symbols")]
    program: Option<PathBuf>,
}

impl InfoArgs {
    /// Refuses a file whose symbols could not be listed after this recording.
    pub(crate) fn check_before(&self, recording: &Recording) -> Result<(), Failure> {
        // Any other program that is no ELF file is refused when it is started.
        let is_listed_script = |program: &PathBuf| self.symbols && is_script(program);
        let script = || recording.program().filter(is_listed_script);
        let file = self.program.clone().or_else(script);
        file.map_or(Ok(()), |path| open(&path, None).map(drop))
    }
}

fn is_script(path: &Path) -> bool {
    let mut start = [0; 2];
    File::open(path).is_ok_and(|mut file| file.read_exact(&mut start).is_ok() && start == *b"#!")
}

pub(crate) fn command(common: &Common, args: &InfoArgs) -> Result<(), Failure> {
    let format = format::of_table(args.format, common)?;
    if let Some(program) = &args.program {
        return symbols(common, program, None, format);
    }
    with_trace(common, |trace| {
        let metadata = trace.metadata();
        if args.symbols {
            let session = metadata.session.as_ref();
            let program = session.map_or("", |session| &session.executable);
            let mut modules = metadata.modules.values();
            let module = modules.find(|module| module.path == program);
            let build_id = module.and_then(|module| module.build_id.as_deref());
            return symbols(common, program.as_ref(), build_id, format);
        }
        output::print(common, |out| {
            if args.unpatched {
                fntrace_replay::unpatched_list(metadata, common.demangle.into(), format, out)
            } else if args.task {
                fntrace_replay::thread_list(trace, format, out)
            } else {
                fntrace_replay::info(metadata, format, out)
            }
        })
    })
}

/// A trace names only the functions that were called, so the others come from the program's file.
fn symbols(
    common: &Common,
    path: &Path,
    build_id: Option<&str>,
    format: Format,
) -> Result<(), Failure> {
    let elf = open(path, build_id)?.located(path, &common.debug_files.search());
    let module = path.file_name().unwrap_or_default().to_string_lossy();
    output::print(common, |out| {
        fntrace_replay::symbol_list(&elf, &module, common.demangle.into(), format, out)
    })
}

fn open(path: &Path, build_id: Option<&str>) -> Result<Elf, Failure> {
    let failure = |cause: String| {
        let remedy = "name the program that was recorded: fntrace info --symbols PROGRAM";
        let path = path.display();
        Failure::new(format!(
            "cannot list the symbols of {path}: {cause}\n  {remedy}"
        ))
    };
    // Opening a FIFO would hang.
    if path.exists() && !path.is_file() {
        return Err(failure("it is not a file".into()));
    }
    let file = File::open(path).map_err(|error| failure(error.to_string()))?;
    let elf = Elf::open(&file).map_err(|error| failure(error.to_string()))?;
    if build_id.is_some_and(|id| elf.build_id().map(hex).as_deref() != Some(id)) {
        return Err(failure("it has been rebuilt since it was recorded".into()));
    }
    Ok(elf)
}
