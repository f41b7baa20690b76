//! Takes the terminal over, and gives it back however the program ends.

use std::io::{self, BufWriter, Stdout};
use std::sync::atomic::{AtomicBool, Ordering};

use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::cursor::{Hide, Show};
use ratatui::crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use ratatui::crossterm::style::{Attribute, Print, SetAttribute};
use ratatui::crossterm::terminal::{
    self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen,
};
use ratatui::crossterm::{execute, style};
use ratatui::layout::Rect;

use crate::app::App;
use crate::draw::{Theme, draw};

/// Buttons and drags. crossterm's own command also asks for every move of the pointer.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1002h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1002l\x1b[?1000l";

/// Changed only by whoever holds the lock of stdout, so no frame is drawn after the terminal is restored.
static IS_TAKEN: AtomicBool = AtomicBool::new(false);

pub(super) struct Screen {
    terminal: Terminal<CrosstermBackend<BufWriter<Stdout>>>,
    theme: Theme,
}

impl Screen {
    pub(super) fn take(theme: Theme) -> io::Result<Self> {
        let print_panic = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            print_panic(panic);
        }));
        // The theme has taken NO_COLOR into account, and `--color` may overrule that.
        style::force_color_output(true);
        let out = BufWriter::with_capacity(1 << 16, io::stdout());
        let terminal = Terminal::new(CrosstermBackend::new(out))?;
        let mut screen = Self { terminal, theme };
        screen.take_again()?;
        Ok(screen)
    }

    /// The next frame is drawn in full.
    pub(super) fn take_again(&mut self) -> io::Result<()> {
        let mut out = io::stdout().lock();
        IS_TAKEN.store(true, Ordering::SeqCst);
        terminal::enable_raw_mode()?;
        execute!(
            out,
            EnterAlternateScreen,
            Clear(ClearType::All),
            Hide,
            Print(MOUSE_ON),
            EnableBracketedPaste
        )?;
        // Each swap empties one of the two buffers. `Terminal::clear` would wait for the terminal
        // to say where its cursor is.
        self.terminal.swap_buffers();
        self.terminal.swap_buffers();
        Ok(())
    }

    /// False once a panic on another thread has given the terminal back.
    pub(super) fn is_taken(&self) -> bool {
        IS_TAKEN.load(Ordering::SeqCst)
    }

    pub(super) fn area(&self) -> io::Result<Rect> {
        Ok(self.terminal.size()?.into())
    }

    pub(super) fn draw(&mut self, app: &App) -> io::Result<()> {
        let _lock = io::stdout().lock();
        if self.is_taken() {
            self.terminal.draw(|frame| {
                if let Some(position) = draw(app, self.theme, frame.buffer_mut()) {
                    frame.set_cursor_position(position);
                }
            })?;
        }
        Ok(())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}

/// Any thread may call it, any number of times.
pub(super) fn restore() {
    let mut out = io::stdout().lock();
    if IS_TAKEN.swap(false, Ordering::SeqCst) {
        // After a hang-up both fail, and there is nothing left to restore.
        let plain = SetAttribute(Attribute::Reset);
        let _ = execute!(
            out,
            Print(MOUSE_OFF),
            DisableBracketedPaste,
            plain,
            LeaveAlternateScreen,
            Show
        );
        let _ = terminal::disable_raw_mode();
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::io::Read;
    use std::process::Command;
    use std::{env, mem, thread};

    use nix::pty::{Winsize, openpty};
    use nix::sys::termios::tcgetattr;

    use super::*;

    /// The test runs itself again on a pseudo-terminal, with this variable set.
    const ON_TERMINAL: &str = "FNTRACE_TEST_ON_TERMINAL";

    #[test]
    fn a_panic_on_any_thread_gives_the_terminal_back_before_it_is_printed() {
        if env::var_os(ON_TERMINAL).is_some() {
            mem::forget(Screen::take(Theme { has_color: false }).unwrap());
            return assert!(thread::spawn(|| panic!("boom")).join().is_err());
        }
        let size = Winsize {
            ws_row: 24,
            ws_col: 80,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        let pty = openpty(&size, None).unwrap();
        let modes = tcgetattr(&pty.master).unwrap();
        let mut child = Command::new(env::current_exe().unwrap())
            .args(["a_panic_on_any_thread", "--nocapture"])
            .env(ON_TERMINAL, "1")
            .stdin(pty.slave.try_clone().unwrap())
            .stdout(pty.slave.try_clone().unwrap())
            .stderr(pty.slave)
            .spawn()
            .unwrap();
        let (mut master, mut output) = (File::from(pty.master), Vec::new());
        // A pseudo-terminal's output ends with an error.
        assert!(master.read_to_end(&mut output).is_err());
        assert!(child.wait().unwrap().success());
        let output = String::from_utf8_lossy(&output);
        let order = ["\x1b[?1049h", "\x1b[?1049l", "boom"].map(|text| output.find(text).unwrap());
        assert!(order.is_sorted(), "{output:?}");
        assert_eq!(tcgetattr(&master).unwrap(), modes);
    }
}
