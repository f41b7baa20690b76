//! The rest of a call that has returned with only a part done.
//!
//! A call can end short for reasons of its own just as a signal arrives. So the rest is asked for
//! only where the whole call would have waited for it, and ends at the first piece that gets
//! nowhere. A piece is the same system call, unless the thread's seccomp filters allow a better one.

use super::descriptor::{Caller, Kind};
use super::transfer::Direction;
use crate::arch::{SYS_EPOLL_WAIT, SYS_GETDENTS, SYS_IO_PGETEVENTS};
use crate::memory::{Memory, structs_of};
use crate::syscall::Syscall;
use std::io;
use std::time::Duration;

/// The most bytes that one call moves.
const MOST_BYTES: u64 = 0x7fff_f000;
/// How many buffers a piece's scratch may hold, behind a message header.
const MOST_BUFFERS: usize = 8;
const IOV_MAX: u64 = 1024;
/// The size of a `struct mmsghdr`, which is a `struct msghdr` and a length.
const HEADER_SIZE: u64 = 64;
/// Offsets in it.
const CONTROL_LENGTH: u64 = 40;
const MESSAGE_LENGTH: u64 = 56;

/// A further system call that does some or all of the rest.
#[derive(Clone)]
pub struct Piece {
    /// The call.
    pub call: Syscall,
    /// What its arguments point to.
    pub scratch: Vec<u64>,
    /// The result so far.
    pub done: u64,
    /// Whether the piece's result is added to `done`.
    pub is_counted: bool,
    /// Whether the piece takes only what is available, so that no other follows it.
    pub is_last: bool,
    /// Whether it can block for any length of time.
    pub may_wait: bool,
    report: Report,
}

/// What a piece writes into its scratch that belongs in the program's own header.
#[derive(Clone, Copy)]
enum Report {
    Nothing,
    /// The length of the control data, and the flags.
    Received {
        header: u64,
        before: u64,
    },
    /// The length that was sent, to be added to `before`.
    Sent {
        header: u64,
        before: u64,
    },
}

impl Piece {
    /// For the runtime, which finishes the piece if we are gone: the address of the program's
    /// header field, that of the piece's, and the length of the control data so far. All 0 if there
    /// is none.
    pub fn report(&self, scratch: u64) -> [u64; 3] {
        match self.report {
            Report::Nothing => [0; 3],
            Report::Received { header, before } => {
                [header + CONTROL_LENGTH, scratch + CONTROL_LENGTH, before]
            }
            Report::Sent { header, .. } => [header + MESSAGE_LENGTH, scratch + MESSAGE_LENGTH, 0],
        }
    }

    /// The program's result, once the piece has ended with `result`.
    pub fn conclude(&self, result: i64, scratch: u64, memory: &Memory) -> io::Result<u64> {
        match self.report {
            Report::Received { header, .. } if result > 0 => {
                let fields = memory.read(scratch + CONTROL_LENGTH, 12)?;
                memory.write(header + CONTROL_LENGTH, &fields)?;
            }
            Report::Sent { header, before } if result > 0 => {
                let length = before as u32 + memory.read_word(scratch + MESSAGE_LENGTH)? as u32;
                memory.write(header + MESSAGE_LENGTH, &length.to_le_bytes())?;
            }
            _ => {}
        }
        Ok(match self.done {
            0 => result as u64,
            done => done + u64::from(self.is_counted) * result.max(0) as u64,
        })
    }
}

/// A call that has been woken.
pub struct PartialCall<'a> {
    /// The call as the program made it.
    pub call: Syscall,
    /// Its result so far.
    pub done: u64,
    /// Whether an earlier piece has been made.
    pub is_continued: bool,
    /// What [`ObservedCall`](super::ObservedCall) has saved.
    pub saved: Option<&'a [u8]>,
    /// Where a piece's scratch will be.
    pub scratch: u64,
    /// The address after the instruction that will make it.
    pub end: u64,
}

/// The next piece of a call, if it has more to do.
pub fn remainder(partial: &PartialCall, caller: &Caller) -> Option<Piece> {
    const GETEVENTS: u64 = 1;
    const EVENT_SIZE: u64 = 32;
    let &PartialCall { call, done, .. } = partial;
    let [first, second, third, fourth, fifth, _] = call.arguments;
    let mut piece = Piece {
        call,
        scratch: Vec::new(),
        done,
        is_counted: true,
        is_last: false,
        may_wait: call.descriptor().is_some_and(|fd| !never_waits(caller, fd))
            || [libc::SYS_io_getevents, SYS_IO_PGETEVENTS].contains(&call.number),
        report: Report::Nothing,
    };
    let rest = |size: u64| Some(size.min(MOST_BYTES).saturating_sub(done)).filter(|&left| left > 0);
    let arguments = &mut piece.call.arguments;
    match call.number {
        libc::SYS_getrandom => [arguments[0], arguments[1]] = [first + done, rest(second)?],
        SYS_GETDENTS | libc::SYS_getdents64 => {
            [arguments[1], arguments[2]] = [second + done, rest(third as u32 as u64)?];
        }
        libc::SYS_copy_file_range => arguments[4] = rest(fifth)?,
        // Into a pipe, a short count is normal: it moves only what fits.
        libc::SYS_sendfile => {
            let is_cut = |fd| caller.kind(fd) != Some(Kind::Pipe) && takes_all(caller, fd);
            arguments[3] = rest(fourth).filter(|_| is_cut(first as u32))?;
        }
        // Out of a pipe, it moves only what is there.
        libc::SYS_splice => {
            let (from, to) = (first as u32, third as u32);
            let is_cut = caller.kind(from)? == Kind::Pipe && caller.kind(to)? != Kind::Pipe;
            let size = rest(fifth).filter(|_| is_cut && takes_all(caller, to))?;
            arguments[4] = Some(size.min(caller.available(from))).filter(|&left| left > 0)?;
        }
        libc::SYS_io_getevents | SYS_IO_PGETEVENTS => {
            [arguments[1], arguments[2]] = [rest(second)?, rest(third)?];
            arguments[3] = fourth + EVENT_SIZE * done;
        }
        // It returns the number of requests submitted, however its wait has ended.
        libc::SYS_io_uring_enter => {
            let has_waited = fourth & GETEVENTS != 0 && third as u32 > 0;
            (has_waited && done == u64::from(second as u32)).then_some(())?;
            (arguments[1], piece.is_counted) = (0, false);
        }
        libc::SYS_sendmmsg | libc::SYS_recvmmsg => return of_messages(piece, partial, caller),
        _ => return of_bytes(piece, partial, caller),
    }
    Some(piece)
}

/// The call again with another timeout, if that is among its arguments.
pub fn shortened(mut call: Syscall, left: Duration, scratch: u64) -> Option<Piece> {
    let (index, timeout) = match call.number {
        SYS_EPOLL_WAIT | libc::SYS_epoll_pwait => (3, left.as_nanos().div_ceil(1_000_000) as u64),
        libc::SYS_rt_sigtimedwait | libc::SYS_ppoll => (2, scratch),
        libc::SYS_epoll_pwait2 | libc::SYS_semtimedop => (3, scratch),
        libc::SYS_io_getevents | SYS_IO_PGETEVENTS => (4, scratch),
        _ => return None,
    };
    call.arguments[index] = timeout;
    Some(Piece {
        call,
        scratch: vec![left.as_secs(), left.subsec_nanos().into()],
        done: 0,
        is_counted: true,
        is_last: true,
        may_wait: true,
        report: Report::Nothing,
    })
}

fn never_waits(caller: &Caller, fd: u32) -> bool {
    matches!(caller.kind(fd), Some(Kind::Other | Kind::Endless))
}

fn takes_all(caller: &Caller, fd: u32) -> bool {
    never_waits(caller, fd) || caller.is_blocking(fd)
}

fn of_messages(mut piece: Piece, partial: &PartialCall, caller: &Caller) -> Option<Piece> {
    let &PartialCall { call, done, .. } = partial;
    let [fd, headers, count, _, time, _] = call.arguments;
    if call.has(libc::MSG_DONTWAIT | libc::MSG_WAITFORONE) || !caller.is_blocking(fd as u32) {
        return None;
    }
    if call.number == libc::SYS_sendmmsg {
        piece.call.arguments[3] |= libc::MSG_NOSIGNAL as u64;
        // On a stream, the last message that counts as sent may be so only in part.
        let header = headers + HEADER_SIZE * (done - 1);
        let [_, _, vector, length, _, _, _, sent] = caller.words(header)?;
        let before = u64::from(sent as u32);
        let rest = slice(&buffers(caller, vector, length)?, before, MOST_BYTES);
        if !rest.is_empty() {
            piece.scratch = message(partial.scratch, &rest, [0, 0]);
            [piece.call.arguments[1], piece.call.arguments[2]] = [partial.scratch, 1];
            (piece.is_counted, piece.report) = (false, Report::Sent { header, before });
            return Some(piece);
        }
    } else if time != 0 && caller.words(time)? == [0, 0] {
        return None;
    }
    let count = u64::from(count as u32).min(IOV_MAX);
    piece.call.arguments[1] = headers + HEADER_SIZE * done;
    piece.call.arguments[2] = count.checked_sub(done).filter(|&left| left > 0)?;
    Some(piece)
}

fn of_bytes(mut piece: Piece, partial: &PartialCall, caller: &Caller) -> Option<Piece> {
    use libc::{SYS_preadv, SYS_preadv2, SYS_pwritev, SYS_pwritev2};
    let &PartialCall { call, scratch, .. } = partial;
    let [_, second, third, ..] = call.arguments;
    let is_message = matches!(call.number, libc::SYS_sendmsg | libc::SYS_recvmsg);
    let is_vector = matches!(call.number, libc::SYS_readv | libc::SYS_writev)
        || [SYS_preadv, SYS_preadv2, SYS_pwritev, SYS_pwritev2].contains(&call.number);
    let all = if is_message {
        let [_, _, vector, length] = caller.words(second)?;
        buffers(caller, vector, length)?
    } else if is_vector {
        buffers(caller, second, third)?
    } else {
        vec![[second, third]]
    };
    let size = (all.iter()).fold(0, |sum: u64, buffer| sum.saturating_add(buffer[1]));
    let size = Some(size.min(MOST_BYTES)).filter(|&size| size > partial.done)?;
    let goal = goal(call, size, caller)?;
    let end = if partial.done < goal {
        goal
    } else if partial.is_continued {
        // The whole call would have taken all that came together with its last byte.
        piece.is_last = true;
        size.min(partial.done + caller.available(call.descriptor()?))
    } else {
        return None;
    };
    if call.has(libc::MSG_PEEK) {
        (piece.done, piece.is_last) = (0, false);
        return (partial.done < goal).then_some(piece);
    }

    let rest = slice(&all, partial.done, end);
    let &[start, length] = rest.first()?;
    let arguments = &mut piece.call.arguments;
    if is_message {
        let mut control = [0, 0];
        if call.number == libc::SYS_recvmsg {
            control = room_for_control(partial, caller)?;
            let [before] = caller.words(second + CONTROL_LENGTH)?;
            let header = second;
            piece.report = Report::Received { header, before };
        }
        (piece.scratch, arguments[1]) = (message(scratch, &rest, control), scratch);
    } else if is_vector {
        [arguments[1], arguments[2]] = [scratch, rest.len() as u64];
        piece.scratch = rest.concat();
    } else {
        [arguments[1], arguments[2]] = [start, length];
    }
    if matches!(call.number, libc::SYS_sendto | libc::SYS_recvfrom) {
        [arguments[4], arguments[5]] = [0, 0];
    }
    if let (Some(Direction::Out), Some(at)) = (call.direction(), call.message_flags_index()) {
        // A call that has sent anything raises no SIGPIPE.
        arguments[at] = arguments[at] & !(libc::MSG_FASTOPEN as u64) | libc::MSG_NOSIGNAL as u64;
    } else if call.may_raise_sigpipe() && caller.is_socket(call.descriptor()?) {
        send_instead(&mut piece, &rest, partial, caller);
    }
    Some(piece)
}

/// Turns a write to a socket into a call that can be told to raise no SIGPIPE.
fn send_instead(piece: &mut Piece, rest: &[[u64; 2]], partial: &PartialCall, caller: &Caller) {
    let (fd, flags) = (piece.call.arguments[0], libc::MSG_NOSIGNAL as u64);
    let (number, arguments) = (libc::SYS_sendmsg, [fd, partial.scratch, flags, 0, 0, 0]);
    if (caller.tid.seccomp_filters()).allows(number, arguments, partial.end) {
        piece.call = Syscall { number, arguments };
        piece.scratch = message(partial.scratch, rest, [0, 0]);
    }
}

/// How many of its `size` bytes a call waits for.
fn goal(call: Syscall, size: u64, caller: &Caller) -> Option<u64> {
    let fd = call.descriptor()?;
    let kind = caller.kind(fd)?;
    let has_flags = matches!(call.number, libc::SYS_preadv2 | libc::SYS_pwritev2);
    let is_nonblocking = call.has(libc::MSG_DONTWAIT | libc::MSG_ERRQUEUE)
        || has_flags && call.arguments[5] & libc::RWF_NOWAIT as u64 != 0;
    let is_stream = || caller.socket_number(fd, libc::SO_TYPE) == Some(libc::SOCK_STREAM);
    let goal = match (kind, call.direction()?) {
        (Kind::Endless, _) => size,
        (Kind::Other, _) | (Kind::Pipe | Kind::PtyMaster, Direction::In) => return None,
        _ if is_nonblocking || !caller.is_blocking(fd) => return None,
        (Kind::Socket, Direction::In) if call.has(libc::MSG_OOB) || !is_stream() => return None,
        (Kind::Socket, Direction::In) if call.has(libc::MSG_WAITALL) => size,
        (Kind::Socket, Direction::In) => caller.socket_number(fd, libc::SO_RCVLOWAT)? as u64,
        (Kind::Device, Direction::In) => caller.raw_terminal(fd)?.0,
        (_, Direction::Out) => size,
    };
    Some(goal.min(size))
}

/// The address and the size of the buffer for a `recvmsg`'s control data. Nothing if the call has
/// rightly ended because descriptors came, or if more of them could get lost.
fn room_for_control(partial: &PartialCall, caller: &Caller) -> Option<[u64; 2]> {
    const RIGHTS: u64 = (libc::SCM_RIGHTS as u64) << 32 | libc::SOL_SOCKET as u64;
    let [_, _, _, _, control, used, flags] = caller.words(partial.call.arguments[1])?;
    if flags & libc::MSG_CTRUNC as u64 != 0 {
        return None;
    }
    if control == 0 {
        return Some([0, 0]);
    }
    let mut offset = 0;
    while offset < used {
        let [length, _] = (caller.words(control + offset)).filter(|header| header[1] != RIGHTS)?;
        offset += length.clamp(16, MOST_BYTES).next_multiple_of(8);
    }
    // If the saved length equals the used one, we may have saved it after the kernel wrote it.
    let room = u64::from_le_bytes(*partial.saved?.first_chunk()?);
    (room > used || partial.is_continued).then_some([control, room])
}

/// Reads an array of `struct iovec`.
fn buffers(caller: &Caller, address: u64, count: u64) -> Option<Vec<[u64; 2]>> {
    let bytes = (caller.memory).read(address, 16 * count.min(IOV_MAX) as usize);
    Some(structs_of(&bytes.ok()?).collect())
}

/// The first few buffers that hold the bytes from `from` up to `to`.
fn slice(buffers: &[[u64; 2]], from: u64, to: u64) -> Vec<[u64; 2]> {
    let mut offset = 0_u64;
    let part = |&[start, length]: &[u64; 2]| {
        let (first, base) = (from.max(offset), offset);
        offset = offset.saturating_add(length);
        let last = to.min(offset);
        (first < last).then(|| [start.wrapping_add(first - base), last - first])
    };
    buffers.iter().filter_map(part).take(MOST_BUFFERS).collect()
}

/// A `struct mmsghdr` for the address `at`, and its buffers behind it.
fn message(at: u64, buffers: &[[u64; 2]], [control, room]: [u64; 2]) -> Vec<u64> {
    let (vector, count) = (at + HEADER_SIZE, buffers.len() as u64);
    let header = [0, 0, vector, count, control, room, 0, 0];
    [&header, buffers.as_flattened()].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slice_begins_and_ends_inside_buffers_and_skips_empty_ones() {
        let buffers = [[100, 10], [200, 0], [300, 10], [400, 10]];
        assert_eq!(slice(&buffers, 4, 25), [[104, 6], [300, 10], [400, 5]]);
        assert_eq!(slice(&buffers, 10, 11), [[300, 1]]);
        assert!(slice(&buffers, 30, u64::MAX).is_empty());
    }
}
