//! A profile as one screen of text.

use std::io::{self, Write};

use fntrace_filter::is_runtime_library;
use fntrace_format::{Source, Status, Wait};

use super::Profile;
use super::hot_path::Step;
use super::totals::FunctionTime;
use crate::analysis::{NameId, View, escape, file_name};
use crate::text::{Output, SourceText, label, short_forms, shortened, signal_name};

// With their titles, the empty lines and the heading, these rows make at most 45 lines.
pub(super) const FUNCTIONS: usize = 10;
const STEPS: usize = 8;
const LINES: usize = 3;
const BLOCKINGS: usize = 3;

/// Blocked time matters from this percentage of the wall time on.
const BLOCKED_PERCENT: u64 = 10;
/// In characters, so that a row fits a wide terminal.
const LONGEST_NAME: usize = 56;
const LONGEST_PATH: usize = 34;
const BOLD: &str = "\x1b[1m";
const WRAPPERS: &str = "<start-up code, and what is inlined into it>";

struct Screen<'a, 'w> {
    profile: &'a Profile<'a>,
    view: &'a View<'a>,
    sources: SourceText,
    modules: Vec<Option<String>>,
    out: Output<'w>,
}

pub(super) fn write(profile: &Profile, data: Option<&str>, out: &mut dyn Write) -> io::Result<()> {
    let view = profile.view;
    let mut screen = Screen {
        profile,
        view,
        sources: SourceText::new(),
        modules: view.modules_by_name(),
        out: Output::new(out, view.options.color),
    };
    screen.heading()?;
    screen.functions()?;
    screen.hot_path()?;
    screen.lines()?;
    screen.blockings()?;
    screen.next_commands(data)?;
    screen.out.flush()
}

impl Screen<'_, '_> {
    fn title(&mut self, title: &str) -> io::Result<()> {
        self.out.end_line()?;
        self.out.painted(BOLD, title);
        self.out.end_line()
    }

    fn share(&self, nanos: u64) -> String {
        percent(100.0 * nanos as f64 / self.profile.totals.running.max(1) as f64)
    }

    fn name(&self, name: NameId) -> String {
        let mark = &self.view.label_at(name)[self.view.name_at(name).len()..];
        let name = self.view.name_at(name);
        let short = label(name, &short_forms(name), LONGEST_NAME).map(String::from);
        short.unwrap_or_default() + mark
    }

    /// A long path loses its first folders.
    fn line(&self, source: &Source) -> String {
        let text = self.sources.of(source);
        let tails = text.match_indices('/').map(|(slash, _)| &text[slash + 1..]);
        let tails = tails.map(|tail| format!("…/{tail}"));
        let mut shorter = std::iter::once(text.clone()).chain(tails);
        let fitting = shorter.find(|tail| tail.chars().count() <= LONGEST_PATH);
        fitting.unwrap_or_else(|| shortened(file_name(&text), LONGEST_NAME).into())
    }

    /// A function with the line that defines it, or else with its module. Of the C library's, that says more.
    fn function(&self, name: NameId) -> String {
        let is_in_libc = self.modules[name]
            .as_deref()
            .is_some_and(is_runtime_library);
        let source = self.view.names.all()[name].source.filter(|_| !is_in_libc);
        let module = self.modules[name]
            .as_ref()
            .filter(|module| !self.view.name_at(name).starts_with(*module));
        let module = || module.map(|module| shortened(module, LONGEST_PATH).into());
        match source.map(|source| self.line(source)).or_else(module) {
            Some(place) => format!("{}  [{place}]", self.name(name)),
            None => self.name(name),
        }
    }

    fn heading(&mut self) -> io::Result<()> {
        let (profile, totals) = (self.profile, &self.profile.totals);
        let session = self.view.metadata().session.as_ref();
        let program = escape(session.map_or("?", |session| file_name(&session.executable)));
        let (wall, running) = (time(profile.wall), time(totals.running));
        let mut text = match profile.waited(Wait::Blocked).map(time) {
            Some(blocked) => format!("wall {wall}, running {running}, blocked {blocked}"),
            None => format!("wall {wall}; waits are not known, and count as running below"),
        };
        if totals.preempted > profile.wall / 100 {
            text += &format!(", pre-empted {}", time(totals.preempted));
        }
        if let threads @ 2.. = self.view.threads().count() {
            text += &format!(", over {threads} threads");
        }
        let status = self.view.metadata().end.as_ref().and_then(|end| end.status);
        if let Some(Status::Signalled(signal)) = status {
            text += &format!("; killed by {}", signal_name(signal));
        }
        self.out.painted(BOLD, &shortened(&program, LONGEST_PATH));
        self.out.line(&format!(": {text}"))?;
        let (added, share) = (time(totals.overhead), self.share(totals.overhead));
        let (share, setup) = (share.trim_start(), time(profile.setup));
        self.out
            .text(&format!("tracing added about {added} ({share} of running)"));
        if profile.setup > 0 {
            self.out.text(&format!(", after {setup} to set up"));
        }
        self.out.end_line()
    }

    fn calls(&self, name: NameId, function: &FunctionTime) -> String {
        match self.view.names.all()[name].count(function.calls, function.is_sampled) {
            Some(calls) => format!("{calls}{}", self.view.partial_mark(name)),
            None if function.calls > 0 => format!("{}+", function.calls),
            None => "-".into(),
        }
    }

    fn functions(&mut self) -> io::Result<()> {
        let (profile, running) = (self.profile, self.profile.totals.running);
        let measure = profile.waited(Wait::Blocked).map_or("wall", |_| "running");
        let mut title = format!("Heaviest functions, by {measure} time");
        if self.view.is_sampled() {
            title += &format!(" (~ marks times from {} samples)", profile.totals.samples);
        }
        self.title(&title)?;
        // Where a few functions have all the time, the next are those that a sample or two have hit.
        let sampling = self.view.metadata().sampling;
        let noise = sampling.map_or(0, |sampling| {
            2_500_000_000 / u64::from(sampling.frequency.max(1))
        });
        let is_noise =
            |time: &FunctionTime| time.is_sampled && time.self_time < noise.min(running / 50);
        let functions = profile.functions.iter().filter(|(_, time)| !is_noise(time));
        self.out.line("    Self    Total      Calls  Function")?;
        let mut rows = Vec::new();
        for (name, function) in functions.take(FUNCTIONS) {
            let mark = if function.is_sampled { "~" } else { "" };
            let [own, total] = [function.self_time, function.total]
                .map(|nanos| format!("{mark}{}", self.share(nanos).trim_start()));
            let (calls, described) = (self.calls(*name, function), self.function(*name));
            let slowest = function.outlier(running).map(time);
            let slowest = slowest.map_or(String::new(), |time| format!("  slowest call {time}"));
            rows.push((
                function.self_time,
                format!("{own:>8} {total:>8} {calls:>10}  {described}{slowest}"),
            ));
        }
        if profile.in_wrappers > running / 20 {
            let share = self.share(profile.in_wrappers);
            rows.push((
                profile.in_wrappers,
                format!("{share:>8} {:>8} {:>10}  {WRAPPERS}", "-", "-"),
            ));
        }
        rows.sort_by_key(|&(nanos, _)| std::cmp::Reverse(nanos));
        let mut rows = (rows.iter().take(FUNCTIONS)).filter(|(nanos, _)| *nanos > running / 1000);
        rows.try_for_each(|(_, row)| self.out.line(row))
    }

    fn hot_path(&mut self) -> io::Result<()> {
        let steps = &self.profile.hot_path;
        if steps.is_empty() {
            return Ok(());
        }
        self.title("Hot path, with the time that your functions spend in library code")?;
        self.out.line("   Total  Library  Function")?;
        let mut next = 0;
        for (depth, index) in telling_steps(steps).into_iter().enumerate() {
            let step = &steps[index];
            let in_libraries = step.in_libraries.map_or(String::new(), |nanos| {
                percent(step.percent * nanos as f64 / step.total as f64)
            });
            let gap = if index > next { "… " } else { "" };
            let mark = if step.is_sampled { "~" } else { "" };
            let (total, function) = (
                mark.to_owned() + &percent(step.percent),
                self.function(step.name),
            );
            self.out.line(&format!(
                "{total:>8} {in_libraries:>8}  {:depth$}{gap}{function}",
                ""
            ))?;
            next = index + 1;
        }
        Ok(())
    }

    fn lines(&mut self) -> io::Result<()> {
        let running = self.profile.totals.running;
        let lines = self.profile.lines.iter().take(LINES);
        for (index, line) in lines.filter(|line| line.caused > running / 200).enumerate() {
            if index == 0 {
                self.title("Your hottest lines, with the library code that they call")?;
            }
            let share = format!("~{}", self.share(line.caused).trim_start());
            let source =
                (line.source).map_or("an unsampled line".into(), |source| self.line(source));
            self.out.line(&format!(
                "{share:>8}  {source}  in {}",
                self.name(line.name)
            ))?;
        }
        Ok(())
    }

    fn blocking_matters(&self) -> bool {
        let totals = &self.profile.totals;
        totals.blocked > self.profile.wall / 100 * BLOCKED_PERCENT && !totals.blockings.is_empty()
    }

    fn blockings(&mut self) -> io::Result<()> {
        if !self.blocking_matters() {
            return Ok(());
        }
        self.title("Where it blocked")?;
        let least = self.profile.totals.blocked / 100;
        let longest = self.profile.totals.blockings.iter().take(BLOCKINGS);
        for (index, &(place, nanos)) in longest.enumerate() {
            let mut text = format!("{:>8}  {}", time(nanos), self.name(place.name));
            let function = self.view.names.all()[place.name].function;
            // Such a function may have made the call that blocked, which was then not recorded.
            if !self.view.metadata().auto_unpatched.is_empty()
                && function.is_some_and(|own| !own.kind.is_library_call())
            {
                text += " or an unpatched function in it";
            }
            if let Some((caller, line)) = place.caller {
                text += &format!(", from {}", self.name(caller));
                text.extend(line.map(|line| format!("  [{}]", self.line(line))));
            }
            if index == 0 || nanos > least {
                self.out.line(&text)?;
            }
        }
        Ok(())
    }

    fn next_commands(&mut self, data: Option<&str>) -> io::Result<()> {
        let data = data.map_or(String::new(), |path| {
            format!(" -d {}", quoted(&escape(path)))
        });
        let suspect = self
            .profile
            .suspect
            .map(|name| quoted(self.view.name_at(name)));
        let suspect = suspect.filter(|name| name.len() <= 2 * LONGEST_NAME);
        let suspect = suspect.map_or(String::new(), |name| format!(" {name}"));
        let mut commands = Vec::new();
        if self.blocking_matters() {
            commands.push((
                format!("report{data} --weight blocked"),
                "each stack that blocked",
            ));
        }
        if !self.profile.lines.is_empty() {
            commands.push((
                format!("report{data} --lines{suspect}"),
                "the time of each line",
            ));
        }
        commands.push((
            format!("graph{data} --min-share 2{suspect}"),
            "callers and callees",
        ));
        commands.push((format!("tui{data}"), "browse all of it"));
        commands.push((format!("dump{data} -o flame.svg"), "draw a flame graph"));
        self.title("Next")?;
        let width = commands
            .iter()
            .map(|(line, _)| line.chars().count())
            .max()
            .unwrap_or(0);
        (commands.iter().take(4)).try_for_each(|(line, purpose)| {
            self.out
                .line(&format!("  fntrace {line:width$}  # {purpose}"))
        })
    }
}

/// The indices of the steps that are worth a row: the two ends, the user's functions and what they
/// call, and then those after which the most time goes elsewhere.
fn telling_steps(steps: &[Step]) -> Vec<usize> {
    let is_own = |index: usize| steps[index].in_libraries.is_some();
    let last_own = (0..steps.len()).rfind(|&index| is_own(index));
    let worth = |index: usize| {
        let next = steps.get(index + 1);
        let is_edge = index == 0
            || next.is_none()
            || last_own.is_some_and(|own| index == own || index == own + 1);
        let left_behind = steps[index]
            .total
            .saturating_sub(next.map_or(0, |next| next.total));
        (is_edge, is_own(index), left_behind, index)
    };
    let mut indices = Vec::from_iter(0..steps.len());
    indices.sort_by_key(|&index| std::cmp::Reverse(worth(index)));
    indices.truncate(STEPS);
    indices.sort_unstable();
    indices
}

fn percent(share: f64) -> String {
    format!("{share:.1}%")
}

/// With three digits, such as `12.5 ms`.
fn time(nanos: u64) -> String {
    let (amount, unit) = match nanos {
        0 => return "0".into(),
        1..999_500 => (nanos as f64 / 1e3, "us"),
        999_500..999_500_000 => (nanos as f64 / 1e6, "ms"),
        _ => (nanos as f64 / 1e9, "s"),
    };
    let decimals = usize::from(amount < 99.95) + usize::from(amount < 9.995);
    format!("{amount:.decimals$} {unit}")
}

/// For a shell.
fn quoted(word: &str) -> String {
    match word
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_:./+-".contains(c))
    {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_have_three_digits() {
        let texts = [0, 1_234, 99_960, 999_499, 999_500, 12_345_678_900].map(time);
        assert_eq!(
            texts,
            ["0", "1.23 us", "100 us", "999 us", "1.00 ms", "12.3 s"]
        );
    }

    #[test]
    fn a_name_is_safe_to_paste() {
        assert_eq!(quoted("app::run"), "app::run");
        assert_eq!(quoted("<&'a T>::f; rm"), r"'<&'\''a T>::f; rm'");
    }
}
