//! The hooks and the capture plans that probes need in one module.

use super::lttng::is_update_signal;
use super::probe::{self, Probe};
use super::rule::ProbeRule;
use fntrace_capture::Plans;
use fntrace_patcher::{Outcome, Request, Technique};
use fntrace_plan::{CapturePlans, Feature, File, Hook, Mode, ModuleFeature, ModulePlan, Role};
use std::mem::take;
use std::sync::Arc;

#[derive(Debug)]
pub(crate) struct Probes(pub(crate) Arc<[ProbeRule]>);

impl Feature for Probes {
    fn for_module(&self, file: &File, _: Role) -> Option<Box<dyn ModuleFeature>> {
        let mut imports = file.elf.imports().into_iter();
        let signal = imports.find(|import| is_update_signal(&file.elf, import));
        Some(Box::new(ModuleProbes {
            wanted: probe::wanted(&file.elf, &self.0),
            update_signal: signal.map(|import| import.slot),
            ..ModuleProbes::default()
        }))
    }
}

/// The probes of one module.
#[derive(Default)]
pub(super) struct ModuleProbes {
    wanted: Vec<Probe>,
    /// The slot of an import at whose calls the tracepoints must be switched on again.
    update_signal: Option<u64>,
    /// Each with the index of its hook.
    pub(super) hooked: Vec<(usize, Probe, Technique)>,
    /// For the user, a line for each probe that could not be hooked, or lacks an argument.
    pub(super) notices: Vec<String>,
}

impl ModuleFeature for ModuleProbes {
    fn reserved_import(&self) -> Option<u64> {
        self.update_signal
    }

    fn probes(&self) -> Vec<fntrace_patcher::Probe> {
        self.wanted.iter().filter_map(Probe::for_survey).collect()
    }

    fn requests(&self) -> Vec<Request> {
        let signal = self.update_signal.map(|slot| Request::Import { slot });
        let probes = self.wanted.iter().enumerate();
        let probes = probes.map(|(index, probe)| probe.request(index));
        signal.into_iter().chain(probes).collect()
    }

    fn add_hooks(&mut self, file: &File, outcomes: &[Outcome], plan: &mut ModulePlan) {
        let (name, mut outcomes) = (file.name(), outcomes.iter());
        if let Some(outcome) = self.update_signal.and_then(|_| outcomes.next()) {
            let hook = || Hook::selected(Mode::ModulesChanged, None);
            plan.add_hook(outcome.is_ok().then(hook));
            if let Err(refusal) = outcome {
                plan.notice = Some(format!(
                    "hits of tracepoints may be missing: cannot watch {name}: {refusal}"
                ));
            }
        }
        for (probe, &outcome) in take(&mut self.wanted).into_iter().zip(outcomes) {
            let hook = plan.hooks.len();
            let selected = || Hook::selected(Mode::EntryOnly, Some(probe.function()));
            plan.add_hook(outcome.is_ok().then(selected));
            match outcome {
                Ok(technique) => {
                    self.notices.extend(probe.lacking_argument());
                    self.hooked.push((hook, probe, technique));
                }
                Err(refusal) => self.notices.push(format!(
                    "hits of {} at {:#x} in {name} are missing: {refusal}",
                    probe.name.escape_debug(),
                    probe.address
                )),
            }
        }
    }

    fn plan_values(&mut self, _: &File, _: &ModulePlan, values: &mut CapturePlans) {
        let mut plans = Plans {
            types: take(&mut values.types),
            ops: take(&mut values.ops),
            ..Plans::default()
        };
        let probes = self.hooked.iter();
        let probes = probes.map(|(_, probe, _)| (&probe.arguments[..], &probe.specs[..]));
        plans.add_probes(probes, values.limits);
        (values.types, values.ops) = (plans.types, plans.ops);
        for ((hook, ..), planned) in self.hooked.iter().zip(plans.functions) {
            if let Some(planned) = planned {
                values.set(*hook, planned);
            }
        }
    }
}
