//! The argument of `--signal`.

use fntrace_filter::Switch;
use nix::sys::signal::Signal;

/// Reads `SIGUSR1@trace_on`. A signal may also be `usr1`, `SIGRTMIN+2` or a number.
pub(super) fn parse(text: &str) -> Result<(i32, Switch), &'static str> {
    let text = text.to_ascii_uppercase().replace([' ', '_'], "");
    let (name, action) = text.split_once('@').unwrap_or((&text, ""));
    let signal = number(name.trim_start_matches("SIG"))
        .filter(|signal| (1..=libc::SIGRTMAX()).contains(signal))
        .ok_or("it names no signal\n  write SIGNAL@ACTION, such as SIGUSR1@trace_on")?;
    if [libc::SIGKILL, libc::SIGSTOP].contains(&signal) {
        return Err("that signal can't be intercepted\n  use another, such as SIGUSR1");
    }
    match action {
        "TRACEON" => Ok((signal, Switch::On)),
        "TRACEOFF" => Ok((signal, Switch::Off)),
        "FINISH" => Ok((signal, Switch::Finish)),
        _ => Err("it has no action for a signal\n  add @trace_on, @trace_off or @finish"),
    }
}

fn number(name: &str) -> Option<i32> {
    for (prefix, base) in [("RTMIN", libc::SIGRTMIN()), ("RTMAX", libc::SIGRTMAX())] {
        match name.strip_prefix(prefix) {
            Some("") => return Some(base),
            Some(offset) => return base.checked_add(offset.parse().ok()?),
            None => {}
        }
    }
    let named = format!("SIG{name}").parse::<Signal>().ok();
    named.map(|signal| signal as i32).or(name.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signal_has_many_spellings() {
        for text in ["SIGUSR1@trace_on", "usr1@traceon", "10 @ trace_on"] {
            assert_eq!(parse(text), Ok((10, Switch::On)), "{text}");
        }
        assert_eq!(
            parse("SIGRTMIN+2@finish"),
            Ok((libc::SIGRTMIN() + 2, Switch::Finish))
        );
        for text in [
            "USR1",
            "USR3@finish",
            "KILL@finish",
            "0@finish",
            "RTMAX+1@finish",
            "HUP@hide",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
