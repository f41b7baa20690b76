//! The procedures of gfortran's modules, spelt as gdb spells them.

/// `__shapes_MOD_area` is `shapes::area`.
pub(super) fn demangle(raw: &str) -> Option<String> {
    let (module, procedure) = raw.strip_prefix("__")?.split_once("_MOD_")?;
    // gfortran writes every name in lower case, so `_MOD_` can't be part of one.
    let is_folded = !module.contains(|c: char| c.is_ascii_uppercase());
    let is_name = module.starts_with(|c: char| c.is_ascii_lowercase()) && is_folded;
    (is_name && !procedure.is_empty()).then(|| format!("{module}::{procedure}"))
}
