//! Where a view goes: to the file that `-o` names, or else to stdout.

pub(crate) mod file;
pub(crate) mod format;
pub(crate) mod progress;
pub(crate) mod redirect;
pub(crate) mod terminal;

use std::fs::{self, File};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use nix::unistd::{AccessFlags, access};

use crate::message::Failure;
use crate::options::Common;
use file::OutputFile;

/// Open it only once there is something to write. An older file is replaced when all is written.
pub(crate) struct Output<'a> {
    file: Option<(&'a Path, OutputFile)>,
    may_page: bool,
}

/// Opens the output, and runs `write`.
pub(crate) fn print(
    common: &Common,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Failure> {
    Output::open(common)?.print(write)
}

/// Refuses a file that would replace one of the trace in `dir`.
pub(crate) fn check_outside(common: &Common, dir: &Path) -> Result<(), Failure> {
    match common.output_file() {
        Some(path) if file::is_part_of(path, dir) => Err(Failure::usage(format!(
            "cannot write {}: in the trace's folder, that name is the trace's own\n  give -o another path",
            path.display()
        ))),
        _ => Ok(()),
    }
}

/// Comes before a recording: a file that can't be written should not cost a whole run.
pub(crate) fn check_writable(common: &Common) -> Result<(), Failure> {
    let is_fifo = |path: &&Path| fs::metadata(path).is_ok_and(|file| file.file_type().is_fifo());
    match common.output_file().filter(is_fifo) {
        // To open and close a FIFO would tell its reader that the output has ended.
        Some(path) => {
            access(path, AccessFlags::W_OK).map_err(|errno| cannot_write(path, &errno.into()))
        }
        None => Output::open(common).map(drop),
    }
}

/// Whether the view goes where stdout does, by whatever name.
pub(crate) fn is_stdout(common: &Common) -> bool {
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    (common.output_file()).is_none_or(|path| {
        identity(path).is_some_and(|file| Some(file) == identity("/dev/stdout".as_ref()))
    })
}

/// Whether the file, or without one stdout, is a pipe or a socket.
pub(crate) fn is_pipe(file: Option<&Path>) -> bool {
    let kind = fs::metadata(file.unwrap_or("/dev/stdout".as_ref())).map(|file| file.file_type());
    kind.is_ok_and(|kind| kind.is_fifo() || kind.is_socket())
}

impl<'a> Output<'a> {
    pub(crate) fn open(common: &'a Common) -> Result<Self, Failure> {
        check_outside(common, &common.data)?;
        let create = |path: &'a Path| {
            let file = OutputFile::create(path).map_err(|error| cannot_write(path, &error))?;
            Ok((path, file))
        };
        Ok(Self {
            file: common.output_file().map(create).transpose()?,
            may_page: !common.no_pager,
        })
    }

    pub(crate) fn is_terminal(&self) -> bool {
        match &self.file {
            Some((_, output)) => output.file.is_terminal(),
            None => io::stdout().is_terminal(),
        }
    }

    /// A reader that leaves early is no error.
    pub(crate) fn print(
        self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Failure> {
        match self.file {
            None => terminal::print(self.may_page, write),
            Some((path, mut file)) => {
                ignore_closed_pipe(path, write(&mut file.file).and_then(|()| file.finish()))
            }
        }
    }

    /// Puts the file in place now, so that others can read it while it grows.
    pub(crate) fn into_stream(self) -> Result<Stream<'a>, Failure> {
        let publish = |(path, file): (&'a Path, OutputFile)| {
            let published = (file.file.try_clone()).and_then(|open| file.finish().map(|()| open));
            Ok((path, published.map_err(|error| cannot_write(path, &error))?))
        };
        self.file.map(publish).transpose().map(Stream)
    }
}

/// An output that is written bit by bit, and never to a pager.
pub(crate) struct Stream<'a>(Option<(&'a Path, File)>);

impl Stream<'_> {
    pub(crate) fn print(
        &mut self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Failure> {
        match &mut self.0 {
            None => terminal::print(false, write),
            Some((path, file)) => ignore_closed_pipe(path, write(file)),
        }
    }
}

fn ignore_closed_pipe(path: &Path, written: io::Result<()>) -> Result<(), Failure> {
    match written {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(cannot_write(path, &error)),
        _ => Ok(()),
    }
}

fn cannot_write(path: &Path, error: &io::Error) -> Failure {
    let remedy = match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
            "make room, or shorten the output with -t or -D"
        }
        ErrorKind::NotFound => "make its folder first, or give -o another path",
        _ => "give -o another path",
    };
    let message = format!("cannot write {}: {error}\n  {remedy}", path.display());
    Failure::new(message)
}
