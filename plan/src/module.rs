//! A file together with its plans, and where a process has loaded it.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use fntrace_patcher::{CallTarget, call_before};
use fntrace_symbols::Elf;

use crate::feature::ModuleFeature;
use crate::file::File;
use crate::module_plan::ModulePlan;
use crate::runtime_filters::Effects;
use crate::values::CapturePlans;

/// A file, and what to hook in it.
pub struct Module {
    /// The file.
    pub file: Arc<File>,
    /// Its hooks and patches.
    pub plan: ModulePlan,
    /// How the values of its functions are captured.
    pub values: CapturePlans,
    /// What the filters make of its hooks.
    pub effects: Effects,
    /// The runtime's number for the function of the first hook. No two modules share a number.
    pub first_function: u32,
    pub(crate) features: Vec<Box<dyn ModuleFeature>>,
}

impl Module {
    /// What the feature with this type of state has kept from planning the module.
    pub fn feature<T: ModuleFeature>(&self) -> Option<&T> {
        (self.features.iter()).find_map(|feature| (&**feature as &dyn Any).downcast_ref())
    }
}

/// A module in an address space.
#[derive(Clone)]
pub struct Loaded {
    /// The module.
    pub module: Arc<Module>,
    /// A live address minus its file address.
    pub bias: u64,
}

impl Loaded {
    /// The file, and its bias.
    pub fn placed(&self) -> (&Elf, u64) {
        (&self.module.file.elf, self.bias)
    }

    /// The live addresses that it takes up.
    pub fn range(&self) -> Range<u64> {
        let span = &self.module.file.span;
        self.bias.wrapping_add(span.start)..self.bias.wrapping_add(span.end)
    }

    /// The file's bytes from a live address to the end of their segment.
    pub fn bytes_from(&self, address: u64) -> &[u8] {
        let (elf, bias) = self.placed();
        let bytes = elf.bytes_from(address.wrapping_sub(bias));
        bytes.unwrap_or_default()
    }

    /// The call instruction that ends at a live address, if the file has one there. Its target is live too.
    pub fn call_before(&self, address: u64) -> Option<CallTarget> {
        let (elf, bias) = self.placed();
        let read = |start: u64, len| elf.bytes_at(start.wrapping_sub(bias), len);
        call_before(address, read)
    }

    /// Where `module` is loaded, if it is among `modules`.
    pub fn of<'a>(modules: &'a [Self], module: &Arc<Module>) -> Option<&'a Self> {
        let mut modules = modules.iter();
        modules.find(|loaded| Arc::ptr_eq(&loaded.module, module))
    }

    /// The one of `modules` that holds a live address.
    pub fn holding(modules: &[Self], address: u64) -> Option<&Self> {
        let mut modules = modules.iter();
        modules.find(|loaded| loaded.range().contains(&address))
    }
}
