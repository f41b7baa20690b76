//! What a descriptor of a stopped thread is, and how it is set up.

use crate::memory::Memory;
use crate::remote::Remote;
use crate::tid::Tid;
use libc::{c_int, c_long};
use std::cell::Cell;
use std::mem::offset_of;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

/// The stopped thread that has made a call.
pub struct Caller<'a> {
    /// The thread.
    pub tid: Tid,
    /// Its process.
    pub pid: Tid,
    /// Its memory.
    pub memory: &'a Memory,
    /// Where the process has a trampoline for [`Remote`] calls, if it has one.
    pub trampoline: Option<u64>,
    /// Set once the thread has made a call for us. It then stops once more before it goes on.
    pub has_made_call: Cell<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Pipe,
    Socket,
    /// `/dev/zero`, `/dev/urandom` and their like, which never wait and fill any buffer.
    Endless,
    /// Any other character device, but for the master side of a pseudo-terminal.
    Device,
    PtyMaster,
    /// A file, a disk or an object of the kernel's. Only a fatal signal cuts a transfer short.
    Other,
}

/// The buffer that a query fills. It has room for a `struct stat`.
type Answer = [u64; 18];

impl Caller<'_> {
    pub(super) fn words<const N: usize>(&self, address: u64) -> Option<[u64; N]> {
        self.memory.read_words(address).ok()
    }

    pub(super) fn kind(&self, fd: u32) -> Option<Kind> {
        let (mode, device) = match self.tid.proc_path(&format!("fd/{fd}")).metadata() {
            Ok(metadata) => (metadata.mode(), metadata.rdev()),
            // A process that is not dumpable hides its descriptors.
            Err(_) => {
                let (_, stat) = self.query(libc::SYS_fstat, fd, |answer| vec![answer])?;
                let mode = stat[offset_of!(libc::stat, st_mode) / 8] as u32;
                (mode, stat[offset_of!(libc::stat, st_rdev) / 8])
            }
        };
        let (major, minor) = (libc::major(device), libc::minor(device));
        Some(match (mode & libc::S_IFMT, major, minor) {
            (libc::S_IFIFO, ..) => Kind::Pipe,
            (libc::S_IFSOCK, ..) => Kind::Socket,
            (libc::S_IFCHR, 1, 5 | 7 | 8 | 9) => Kind::Endless,
            (libc::S_IFCHR, 5, 2) => Kind::PtyMaster,
            (libc::S_IFCHR, ..) => Kind::Device,
            _ => Kind::Other,
        })
    }

    /// Whether a descriptor of the thread's is a socket.
    pub fn is_socket(&self, fd: u32) -> bool {
        self.kind(fd) == Some(Kind::Socket)
    }

    pub(super) fn is_blocking(&self, fd: u32) -> bool {
        let listed = || {
            let info = self.tid.proc_text(&format!("fdinfo/{fd}")).ok()?;
            let flags = info.lines().find_map(|line| line.strip_prefix("flags:"))?;
            u64::from_str_radix(flags.trim(), 8).ok()
        };
        let asked = || self.query(libc::SYS_fcntl, fd, |_| vec![libc::F_GETFL as u64]);
        let flags = listed().or_else(|| Some(asked()?.0));
        flags.is_some_and(|flags| flags & libc::O_NONBLOCK as u64 == 0)
    }

    fn socket_option(&self, fd: u32, name: c_int) -> Option<[u64; 2]> {
        let arguments = |answer| vec![libc::SOL_SOCKET as u64, name as u64, answer + 8, answer];
        let (_, [_, first, second, ..]) = self.query(libc::SYS_getsockopt, fd, arguments)?;
        Some([first, second])
    }

    pub(super) fn socket_number(&self, fd: u32, name: c_int) -> Option<c_int> {
        Some(self.socket_option(fd, name)?[0] as c_int)
    }

    pub(super) fn socket_timeout(&self, fd: u32, name: c_int) -> Option<Duration> {
        let [seconds, micros] = self.socket_option(fd, name)?;
        let time = Duration::from_secs(seconds).checked_add(Duration::from_micros(micros))?;
        (!time.is_zero()).then_some(time)
    }

    /// How many bytes a read would get at once.
    pub(super) fn available(&self, fd: u32) -> u64 {
        self.count(fd, libc::FIONREAD)
    }

    /// How much of a socket's send buffer is taken.
    pub(super) fn unsent(&self, fd: u32) -> u64 {
        self.count(fd, libc::TIOCOUTQ)
    }

    fn count(&self, fd: u32, request: libc::Ioctl) -> u64 {
        let answer = self.query(libc::SYS_ioctl, fd, |answer| vec![request, answer]);
        answer.map_or(0, |(_, words)| (words[0] as u32).into())
    }

    /// `VMIN` and `VTIME` of a terminal that is not in canonical mode.
    pub(super) fn raw_terminal(&self, fd: u32) -> Option<(u64, Duration)> {
        let (_, [_, flags, codes, ..]) =
            self.query(libc::SYS_ioctl, fd, |answer| vec![libc::TCGETS, answer])?;
        // The line discipline's byte comes before the control characters.
        let code = |index: usize| u64::from(codes.to_le_bytes()[1 + index]);
        let time = Duration::from_millis(100 * code(libc::VTIME));
        ((flags >> 32) as u32 & libc::ICANON == 0).then_some((code(libc::VMIN), time))
    }

    /// Makes a call that only asks about the descriptor, and gives its result and what it wrote.
    /// `arguments` gives those after the first, for the address of the answer. The answer's first
    /// word starts as 16, the size of a socket option.
    ///
    /// We ask a copy of the descriptor. Where we may not have one, as in Docker, the thread asks.
    fn query(
        &self,
        number: c_long,
        fd: u32,
        arguments: impl Fn(u64) -> Vec<u64>,
    ) -> Option<(u64, Answer)> {
        const BELOW_A_REMOTE_CALL: u64 = 256 + size_of::<Answer>() as u64;
        let mut answer = Answer::default();
        answer[0] = 16;
        if let Some(copy) = self.copy_of(fd) {
            let mut all = arguments(answer.as_mut_ptr() as u64);
            all.resize(4, 0);
            // SAFETY: each of our queries writes less than an `Answer`, and only at its address.
            let result =
                unsafe { libc::syscall(number, copy.as_raw_fd(), all[0], all[1], all[2], all[3]) };
            return Some((result.try_into().ok()?, answer));
        }
        let place = (self.tid.registers().ok()?.sp()).wrapping_sub(BELOW_A_REMOTE_CALL);
        self.memory.write_words(place, &answer).ok()?;
        let remote = Remote::new(self.tid, self.memory, self.trampoline?);
        self.has_made_call.set(true);
        let all = [vec![fd.into()], arguments(place)].concat();
        let result = remote.ok()?.syscall(number, &all).ok()?;
        Some((result, self.words(place)?))
    }

    fn copy_of(&self, fd: u32) -> Option<OwnedFd> {
        let open = |number: c_long, first: c_int, second: u32| {
            // SAFETY: both calls take only numbers, and give a new descriptor or -1.
            unsafe {
                let opened = libc::syscall(number, first, second, 0) as c_int;
                (opened >= 0).then(|| OwnedFd::from_raw_fd(opened))
            }
        };
        let process = open(libc::SYS_pidfd_open, self.pid.0, 0)?;
        open(libc::SYS_pidfd_getfd, process.as_raw_fd(), fd)
    }
}
