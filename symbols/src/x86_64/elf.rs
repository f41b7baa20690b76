//! How an ELF file names the processor, its relocations and its features.

pub(crate) use goblin::elf::header::{EM_386 as MACHINE_32_BIT, EM_X86_64 as MACHINE};
pub(crate) use goblin::elf::reloc::{
    R_X86_64_64 as ABSOLUTE, R_X86_64_GLOB_DAT as GLOB_DAT, R_X86_64_IRELATIVE as IRELATIVE,
    R_X86_64_JUMP_SLOT as JUMP_SLOT, R_X86_64_RELATIVE as RELATIVE,
};

/// The processor's name in messages.
pub(crate) const MACHINE_NAME: &str = "x86-64";

/// Whether `target` or `target_clones` gives a function this suffix. `_` joins several features.
pub fn is_processor_version(suffix: &str) -> bool {
    const FAMILIES: [&str; 8] = ["amx", "apx", "avx", "bmi", "fma", "sha", "sse", "xsave"];
    const FEATURES: &str = "default arch abm adx aes cmov cx16 f16c gfni lzcnt mmx movbe pclmul \
        popcnt rdrnd rdseed ssse3 vaes vpclmulqdq xop";
    let first = suffix.split('_').next().unwrap_or_default();
    let is_in = |family: &&str| {
        let variant = first.strip_prefix(family);
        variant.is_some_and(|rest| {
            *family == "avx" || rest.is_empty() || rest.starts_with(|c: char| c.is_ascii_digit())
        })
    };
    FAMILIES.iter().any(is_in) || FEATURES.split(' ').any(|feature| feature == first)
}
