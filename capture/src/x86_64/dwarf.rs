//! The numbers and options in DWARF that depend on the processor.

/// rbp and rsp.
pub(crate) const STACK_REGISTERS: [u16; 2] = [6, 7];
/// LLVM's number for Microsoft's convention.
pub(crate) const DW_CC_ALTERNATE: gimli::DwCc = gimli::DwCc(0xc1);
/// With this option `long double` is IEEE's format of 128 bits, and not that of the x87.
pub(crate) const BINARY128_OPTION: &str = "-mlong-double-128";
