//! Writes the types of the functions that are called, and names the functions that values point to.

use fntrace_format::{ModuleId, Record, TraceWriter};
use fntrace_plan::{Loaded, Module, is_unasked};
use fntrace_symbols::{Demangle, demangle};
use fntrace_values::{Block, BlockKind, Signature, TypeId};
use std::collections::HashMap;

#[derive(Default)]
pub(super) struct Signatures {
    /// The trace's ids for the types of each module, which goes by its first function.
    ids: HashMap<(u32, TypeId), TypeId>,
    /// Each module's raw function names, by address.
    symbols: HashMap<ModuleId, HashMap<u64, String>>,
    demangled: HashMap<(ModuleId, u64), Option<String>>,
}

impl Signatures {
    /// The signature of a module's hook in the trace's terms. Writes the types that are new.
    pub(super) fn describe(
        &mut self,
        module: &Module,
        hook: usize,
        writer: &mut TraceWriter,
    ) -> Option<Signature> {
        if module.values.opaque.contains(&hook) {
            return None;
        }
        let mut signature = module.values.of(hook)?.signature.clone();
        let (entry, exit) = (&mut signature.entry.values, &mut signature.exit.values);
        let had_values = !entry.is_empty() || !exit.is_empty();
        entry.retain(|value| !is_unasked(value));
        exit.retain(|value| !is_unasked(value));
        if had_values && entry.is_empty() && exit.is_empty() {
            return None;
        }
        let mut translate = |id: &mut TypeId, new: &mut Vec<(TypeId, TypeId)>| {
            let (key, next) = ((module.first_function, *id), TypeId(self.ids.len() as u32));
            *id = *self.ids.entry(key).or_insert_with(|| {
                new.push((*id, next));
                next
            });
        };
        let (mut new, mut types) = (Vec::new(), Vec::new());
        signature.for_each_id(|id| translate(id, &mut new));
        while let Some((own, id)) = new.pop() {
            let mut described = module.values.types[own.0 as usize].clone();
            described.for_each_id(|id| translate(id, &mut new));
            types.push((id, described));
        }
        if !types.is_empty() {
            writer.describe(&Record::Types(types));
        }
        Some(signature)
    }

    /// Fills the blocks for names that follow the first `size` of an event's bytes.
    pub(super) fn add_names(&mut self, bytes: &mut Vec<u8>, size: usize, code: &[Loaded]) {
        let blocks = bytes.split_off(size.min(bytes.len()));
        for mut block in Block::all(&blocks) {
            if block.kind == BlockKind::Name {
                let name = self.name(block.address, code);
                block.bytes = name.unwrap_or_default().as_bytes();
            }
            block.write(bytes);
        }
    }

    fn name(&mut self, address: u64, code: &[Loaded]) -> Option<&str> {
        let loaded = Loaded::holding(code, address)?;
        let (file, address) = (&loaded.module.file, address.wrapping_sub(loaded.bias));
        let find = || {
            let symbols = self.symbols.entry(file.id).or_insert_with(|| {
                let names = file.elf.names_at(|_| true);
                HashMap::from_iter(names.map(|(address, name)| (address, name.into_owned())))
            });
            Some(demangle(symbols.get(&address)?, Demangle::Simple).into_owned())
        };
        let known = self.demangled.entry((file.id, address));
        known.or_insert_with(find).as_deref()
    }
}
