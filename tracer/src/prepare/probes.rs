//! The hooks that probes need. They are requested after those of functions and library calls.

use fntrace_patcher::{Outcome, Request};

use super::outline::Outline;
use super::{Function, Hook, Mode, Prepared};

pub(super) fn requests(outline: &Outline<'_>) -> impl Iterator<Item = Request> {
    let probes = outline.probes.iter().enumerate();
    let signal = outline.update_signal.map(|slot| Request::Import { slot });
    (signal.into_iter()).chain(probes.map(|(index, probe)| probe.request(index)))
}

/// `outcomes` start with those of [`requests`].
pub(super) fn collect_hooks<'a>(
    outline: &Outline<'_>,
    mut outcomes: impl Iterator<Item = &'a Outcome>,
    prepared: &mut Prepared,
) {
    if let Some(outcome) = outline.update_signal.and_then(|_| outcomes.next()) {
        prepared.hook_of_request.push(prepared.hooks.len() as u32);
        match outcome {
            Ok(_) => prepared.hooks.push(Hook {
                mode: Mode::ModulesChanged,
                function: None,
            }),
            Err(refusal) => {
                let name = outline.name;
                prepared.notice = Some(format!(
                    "hits of tracepoints may be missing: cannot watch {name}: {refusal}"
                ));
            }
        }
    }
    for (probe, &outcome) in outline.probes.iter().zip(outcomes) {
        let hook = prepared.hooks.len();
        prepared.hook_of_request.push(hook as u32);
        prepared.probes.add(probe, outcome, hook, outline.name);
        prepared.hooks.extend(outcome.is_ok().then(|| Hook {
            mode: Mode::EntryOnly,
            function: Some(Function {
                name: probe.name.clone(),
                aliases: Vec::new(),
                // The NOP's own address may be a function's too.
                address: probe.place().unwrap_or(probe.address),
                size: 0,
                is_import: false,
            }),
        }));
    }
}
