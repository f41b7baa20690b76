//! All that touches the terminal, signals, threads or other programs.

mod editor;
mod event_loop;
mod screen;
mod signals;

pub(crate) use event_loop::run;
