//! From the address of an instruction to its function, the functions inlined there, and their lines.

use rayon::prelude::*;

use super::info::DebugInfo;
use super::inlined::{InlinedCall, InlinedFunction};
use super::lines::Line;
use super::located_elf::LocatedElf;
use crate::code::{Kind, Routine};

/// Stands for all of a module's stubs for library calls.
const PLT: &str = "<plt>";

/// A function that an instruction lies in, and the line that the function is at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFrame {
    /// Its raw name. One without a symbol is `module+0xADDRESS`.
    pub name: String,
    /// Its entry and its size. Both are 0 if it is inlined.
    pub extent: (u64, u64),
    /// Where it is defined.
    pub definition: Option<Line>,
    /// The line of the instruction, or that of the inlined call which holds the instruction.
    pub line: Option<Line>,
}

impl LocatedElf {
    /// For each of the sorted addresses: the function that holds it, and then each function that is
    /// inlined there, outermost first. Without `info` there are only symbols and no lines.
    pub fn locate(
        &self,
        module: &str,
        addresses: &[u64],
        info: Option<&DebugInfo>,
    ) -> Vec<Vec<SourceFrame>> {
        self.recover_symbols();
        let layout = self.layout();
        let routines = self.code(&layout).routines;
        let outermost = |address: u64| {
            let (name, extent) = match function_around(&routines, address) {
                Some(routine) => (routine.name(module).into(), (routine.address, routine.size)),
                None => match layout.plt.iter().find(|plt| plt.contains(&address)) {
                    Some(plt) => (PLT.into(), (plt.start, plt.end - plt.start)),
                    None => (info.and_then(|info| described_function(info, address)))
                        .unwrap_or_else(|| (format!("{module}+{address:#x}"), (address, 1))),
                },
            };
            SourceFrame {
                definition: info.and_then(|info| info.definition(extent.0, &name)),
                line: info.and_then(|info| info.line_at(address)),
                name,
                extent,
            }
        };
        let calls = info.map(|info| info.inlined_calls(addresses));
        let calls = calls.unwrap_or_else(|| vec![Vec::new(); addresses.len()]);
        (addresses.par_iter().zip(calls))
            .map(|(&address, calls)| with_inlined(outermost(address), calls))
            .collect()
    }
}

/// A part, such as `f.cold`, counts as its function.
fn function_around<'r, 'a>(routines: &'r [Routine<'a>], address: u64) -> Option<&'r Routine<'a>> {
    let around = |address| {
        let after = routines.partition_point(|routine| routine.address <= address);
        (routines[..after].last()).filter(|routine| address < routine.end())
    };
    let routine = around(address)?;
    // Without symbols a real function, such as `main`, may have been given an owner by a guess.
    let owner = routine.owner.filter(|_| routine.kind == Kind::Part);
    Some(owner.and_then(around).unwrap_or(routine))
}

/// For a debug file, which has no code to find routines in.
fn described_function(info: &DebugInfo, address: u64) -> Option<(String, (u64, u64))> {
    let function = info.function_around(address)?;
    let body = function.code_ranges().next()?;
    let extent = (body.begin, body.end.saturating_sub(body.begin));
    Some((function.function_name(), extent))
}

/// `outermost` comes with the line of the instruction itself, which belongs to the innermost frame.
fn with_inlined(outermost: SourceFrame, calls: Vec<InlinedCall>) -> Vec<SourceFrame> {
    let mut frames = vec![outermost];
    for (index, InlinedCall { function, line }) in calls.into_iter().enumerate() {
        let InlinedFunction { name, definition } = &*function;
        let line = std::mem::replace(&mut frames[index].line, line);
        frames.push(SourceFrame {
            name: name.clone(),
            extent: (0, 0),
            definition: definition.clone(),
            line,
        });
    }
    frames
}
