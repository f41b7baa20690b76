//! A pseudo-terminal to type at.

use std::io::{Read, Write};

use nix::fcntl::OFlag;
use nix::pty::{PtyMaster, grantpt, posix_openpt, ptsname_r, unlockpt};

use crate::{Run, Running, wait_until};

/// A command on a controlling terminal of its own.
pub struct Terminal {
    // Closed first: the hang-up ends jobs that a shell moved out of the command's process group.
    master: PtyMaster,
    running: Running,
    unread: String,
}

impl Terminal {
    /// Starts the command.
    pub fn start(run: Run) -> Self {
        let master =
            posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK)
                .unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let flags = OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC;
        let slave = nix::fcntl::open(
            ptsname_r(&master).unwrap().as_str(),
            flags,
            nix::sys::stat::Mode::empty(),
        );
        let running = run.env("TERM", "xterm").on_terminal(slave.unwrap()).start();
        Self {
            master,
            running,
            unread: String::new(),
        }
    }

    /// Types the keys.
    pub fn press(&mut self, keys: &str) {
        self.master.write_all(keys.as_bytes()).unwrap();
    }

    /// The output that has not been read yet, without waiting for any.
    pub fn take_output(&mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        // It fails once there is no more, and keeps what it has read.
        let _ = self.master.read_to_end(&mut bytes);
        bytes
    }

    /// Waits until the text appears, and gives the output since the last wait, up to the end of the text.
    #[track_caller]
    pub fn await_text(&mut self, text: &str) -> String {
        let unread = std::cell::RefCell::new(&mut self.unread);
        wait_until(
            || {
                let mut bytes = [0; 1 << 16];
                let length = self.master.read(&mut bytes).unwrap_or(0);
                unread
                    .borrow_mut()
                    .push_str(&String::from_utf8_lossy(&bytes[..length]));
                unread.borrow().contains(text)
            },
            || {
                format!(
                    "no {text:?} on the terminal, which shows {:?}",
                    unread.borrow()
                )
            },
        );
        let end = self.unread.find(text).unwrap() + text.len();
        self.unread.drain(..end).collect()
    }

    /// Waits for the command's end, and gives its status.
    #[track_caller]
    pub fn finish(self) -> i32 {
        self.running.finish().status
    }
}
