//! Keeps a socket's error that a piece has consumed. The whole call would have returned its count
//! so far, and left the error for the next call.

use crate::arch::Registers;
use crate::memory::Memory;
use crate::tid::Tid;
use std::io;
use std::os::unix::fs::MetadataExt;

/// For how many system calls an error is kept. The thread stops at each.
const MOST_CALLS: u16 = 1000;

/// An error that is kept for the thread's next call on the socket.
pub struct SocketError {
    descriptor: u32,
    /// Tells the socket from whatever takes its descriptor.
    inode: Option<u64>,
    errno: i32,
    calls_left: u16,
}

fn inode(tid: Tid, descriptor: u32) -> Option<u64> {
    let metadata = tid.proc_path(&format!("fd/{descriptor}")).metadata();
    Some(metadata.ok()?.ino())
}

impl SocketError {
    /// Returns `None` for an error that the next call gets anyway.
    pub fn new(tid: Tid, descriptor: u32, errno: i32) -> Option<Self> {
        let lasting = [libc::EAGAIN, libc::EPIPE, libc::EFAULT, libc::EMSGSIZE];
        (!lasting.contains(&errno)).then(|| Self {
            descriptor,
            inode: inode(tid, descriptor),
            errno,
            calls_left: MOST_CALLS,
        })
    }

    /// Runs at a call's exit. Gives the thread the error if it would have got it untraced.
    /// Otherwise returns the error, to be kept, unless it has expired.
    pub fn deliver(
        mut self,
        tid: Tid,
        memory: &Memory,
        registers: &mut Registers,
    ) -> io::Result<Option<Self>> {
        let call = registers.syscall().ok_or(io::ErrorKind::InvalidInput)?;
        let result = registers.syscall_result();
        if inode(tid, self.descriptor) != self.inode {
            return Ok(None);
        }
        let [descriptor, level, name, value, ..] = call.arguments;
        let is_query = call.number == libc::SYS_getsockopt
            && (descriptor as u32, level as i32, name as i32, result)
                == (self.descriptor, libc::SOL_SOCKET, libc::SO_ERROR, 0);
        let is_at_end = [0, -libc::EPIPE as u64].contains(&result);
        if is_query {
            memory.write(value, &self.errno.to_le_bytes())?;
        } else if call.descriptor() == Some(self.descriptor) && is_at_end {
            registers.set_syscall_result(i64::from(-self.errno) as u64);
        } else {
            self.calls_left -= 1;
            return Ok((self.calls_left > 0).then_some(self));
        }
        Ok(None)
    }
}
