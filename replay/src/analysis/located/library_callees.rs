//! The located functions that library calls lead to. The frame of such a call stands for its callee's.

use fntrace_format::{FrameKind, Function, LocatedFunction, Metadata, ModuleId};
use rustc_hash::FxHashMap;

/// By symbol.
pub(super) struct LibraryCallees<'a>(FxHashMap<&'a str, Vec<(ModuleId, &'a LocatedFunction)>>);

impl<'a> LibraryCallees<'a> {
    pub(super) fn new(metadata: &'a Metadata) -> Self {
        let mut by_symbol = FxHashMap::<_, Vec<_>>::default();
        for all in metadata.locations.values() {
            for function in all.functions.iter().filter(|function| function.size > 0) {
                by_symbol
                    .entry(&*function.name)
                    .or_default()
                    .push((all.module, function));
            }
        }
        Self(by_symbol)
    }

    /// `None` unless exactly one function of another module has the name of the call.
    pub(super) fn of(&self, call: &Function) -> Option<(ModuleId, &'a LocatedFunction)> {
        let FrameKind::LibraryCall(caller) = call.kind else {
            return None;
        };
        let mut others = self
            .0
            .get(&*call.name)?
            .iter()
            .filter(|callee| callee.0 != caller);
        others.next().copied().filter(|_| others.next().is_none())
    }
}
