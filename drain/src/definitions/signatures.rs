//! Writes the types of the functions that are called, and names the functions that values point to.

use fntrace_plan::{Loaded, Module};

use fntrace_format::{ModuleId, Record, TraceWriter};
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
        let planned = module
            .values
            .of(hook)
            .filter(|_| !module.values.opaque.contains(&hook));
        let mut signature = planned?.signature.clone();
        let captures = [&mut signature.entry, &mut signature.exit];
        let mut has_lost_any = false;
        for capture in captures {
            has_lost_any |= capture
                .values
                .extract_if(.., |value| fntrace_plan::is_unasked(value))
                .count()
                > 0;
        }
        if has_lost_any && signature.entry.values.is_empty() && signature.exit.values.is_empty() {
            return None;
        }
        let mut translate = |id: &mut TypeId, new: &mut Vec<(TypeId, TypeId)>| {
            let next = TypeId(self.ids.len() as u32);
            *id = *self
                .ids
                .entry((module.first_function, *id))
                .or_insert_with(|| {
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
                block.bytes = self
                    .name(block.address, code)
                    .unwrap_or_default()
                    .as_bytes();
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
                names
                    .map(|(address, name)| (address, name.into_owned()))
                    .collect()
            });
            Some(demangle(symbols.get(&address)?, Demangle::Simple).into_owned())
        };
        self.demangled
            .entry((file.id, address))
            .or_insert_with(find)
            .as_deref()
    }
}
