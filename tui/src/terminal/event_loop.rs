//! The loop that joins the [`App`] to the terminal and to the threads that do its jobs.

use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use fntrace_format::Trace;
use fntrace_replay::View;
use ratatui::crossterm::event::{self, Event};

use super::editor::edit;
use super::screen::Screen;
use super::signals::{self, Listener};
use crate::app::{App, Request};
use crate::draw::Theme;
use crate::jobs::Reply;
use crate::state::Limits;

/// How long a frame waits for the jobs that its key began. Most are done by then, and a frame with
/// holes in it, replaced at once, would flicker.
const QUICK_JOB_WAIT: Duration = Duration::from_millis(15);
/// Waiting for a key can't be broken off, so replies and signals are looked for this often.
const BUSY_POLL: Duration = Duration::from_millis(5);
const IDLE_POLL: Duration = Duration::from_millis(200);

pub(crate) fn run<'t>(trace: &'t Trace, view: View<'t>, notes: &'t [String]) -> io::Result<()> {
    let has_color = view.options().color;
    let (sender, replies) = mpsc::channel();
    thread::scope(|scope| {
        let listener = Listener::start(scope)?;
        let screen = Screen::take(Theme { has_color })?;
        let app = App::new(trace, view, notes, Limits::default(), screen.area()?);
        let mut event_loop = EventLoop {
            screen,
            app,
            listener,
            scope,
            sender,
            replies,
        };
        event_loop.run()
    })
}

struct EventLoop<'scope, 'env, 't> {
    screen: Screen,
    app: App<'t>,
    listener: Listener,
    scope: &'scope Scope<'scope, 'env>,
    sender: Sender<Reply<'t, App<'t>>>,
    replies: Receiver<Reply<'t, App<'t>>>,
}

impl<'scope, 't: 'scope> EventLoop<'scope, '_, 't> {
    fn run(&mut self) -> io::Result<()> {
        while self.screen.is_taken() {
            self.take_replies()?;
            // Keys that are held down or pasted must not queue up behind frames.
            if !event::poll(Duration::ZERO)? {
                self.screen.draw(&self.app)?;
            }
            self.await_change()?;
            match self.app.request.take() {
                None => continue,
                Some(Request::Quit) => break,
                Some(Request::Redraw) => {}
                Some(Request::Suspend) => signals::suspend(),
                Some(Request::Edit(source)) => {
                    if let Err(message) = self.listener.run_child(|| edit(&source)) {
                        self.app.show_error(&message);
                    }
                    self.app.sources.forget();
                }
            }
            self.screen.take_again()?;
            let area = self.screen.area()?;
            self.app.handle(Event::Resize(area.width, area.height));
        }
        Ok(())
    }

    /// Returns once there is something new to draw.
    fn await_change(&mut self) -> io::Result<()> {
        let progress = self.app.progress();
        while self.screen.is_taken()
            && self.app.request.is_none()
            && self.app.progress() == progress
        {
            let is_idle = self.app.jobs.is_idle();
            if event::poll(if is_idle { IDLE_POLL } else { BUSY_POLL })? {
                self.app.handle(event::read()?);
                break;
            }
            if self.listener.wants_suspend() {
                self.app.request = Some(Request::Suspend);
                break;
            }
            if let Ok(reply) = self.replies.try_recv() {
                self.app.receive(reply);
                break;
            }
        }
        Ok(())
    }

    /// Starts the new jobs, and waits a little for those that are likely to be quick.
    fn take_replies(&mut self) -> io::Result<()> {
        let deadline = Instant::now() + QUICK_JOB_WAIT;
        loop {
            for job in self.app.jobs.take_unstarted() {
                let sender = self.sender.clone();
                // No one listens once the user has quit.
                let work = move || job.run(&|reply| drop(sender.send(reply)));
                thread::Builder::new().spawn_scoped(self.scope, work)?;
            }
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                return Ok(());
            };
            let may_wait = self.app.jobs.has_quick_one();
            match (self.replies).recv_timeout(if may_wait { left } else { Duration::ZERO }) {
                Ok(reply) => self.app.receive(reply),
                Err(_) => return Ok(()),
            }
        }
    }
}
