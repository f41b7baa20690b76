//! Puts the source lines of what was called into the trace, once the program has ended.

use std::collections::{HashMap, HashSet};

use fntrace_filter::Rules;
use fntrace_format::{Record, Source, Sources};
use fntrace_symbols::{DebugInfo, Line, Search};
use rayon::prelude::*;

use crate::drain::Called;
use crate::session::Session;

/// Which source lines go into a trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lines {
    /// None.
    None,
    /// Those of the traced modules and of callers that hold their own DWARF. No server is asked.
    AtHand,
    /// All that can be found.
    All,
}

impl Lines {
    /// Also passes on what went wrong in any search for debug files.
    pub(crate) fn write(self, session: &mut Session<'_>, search: &Search) {
        if self == Lines::AtHand {
            search.go_offline();
        }
        let mut warnings = search.take_warnings();
        if self != Lines::None {
            let sources = self.find(session);
            if sources != Sources::default() {
                session.drain.recorder().describe(&Record::Sources(sources));
            }
        }
        // Nobody wants to hear about lines that they did not ask for.
        if self == Lines::All {
            warnings.extend(search.take_warnings());
        }
        for warning in warnings {
            session.notice(warning);
        }
    }

    fn find(self, session: &Session<'_>) -> Sources {
        let Called {
            mut functions,
            mut sites,
        } = session.drain.recorder().called();
        // In order of address, threads work on different units and seldom wait for each other.
        functions.sort_unstable();
        functions.dedup();
        sites.sort_unstable();
        let traced: HashSet<_> = functions.iter().map(|function| function.0).collect();
        let callers: HashSet<_> = sites.iter().map(|site| site.0).collect();
        // The C library calls `main`. That one line is not worth unpacking its debug package for.
        let modules: HashMap<_, _> = (session.catalog.intact_files())
            .filter(|file| {
                let is_cheap = self == Lines::All || file.elf.holds_dwarf();
                traced.contains(&file.id) || (is_cheap && callers.contains(&file.id))
            })
            .filter_map(|file| Some((file.id, file.elf.debug_info().ok()?)))
            .collect();
        if modules.is_empty() {
            return Sources::default();
        }
        let rules = session.catalog.filters;
        let source = |Line { file, line }| Source { file, line };
        let definitions = functions
            .par_iter()
            .filter_map(|(module, entry, id, symbol)| {
                Some((
                    *id,
                    source(modules.get(module)?.definition(*entry, symbol)?),
                ))
            });
        let calls = sites.par_iter().filter_map(|(module, address, id)| {
            Some((
                *id,
                source(call_line(modules.get(module)?, *address, rules)?),
            ))
        });
        let (definitions, calls): (Vec<_>, Vec<_>) =
            rayon::join(|| definitions.collect(), || calls.collect());
        Sources::new(definitions, calls)
    }
}

/// With `--own-code`, a call in foreign code that was inlined has the user's line that leads to it.
fn call_line(info: &DebugInfo, return_address: u64, rules: &Rules) -> Option<Line> {
    let innermost = info.call_site(return_address)?;
    let is_own = |line: &Line| rules.folders.is_own(&line.file);
    if !rules.own_code || is_own(&innermost) {
        return Some(innermost);
    }
    let mut outer = info.inlined_call_sites(return_address).into_iter();
    outer.find(is_own).or(Some(innermost))
}
