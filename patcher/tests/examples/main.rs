//! Small modules, each with its disassembly beside what is expected of it.

mod entries;
mod entry_data;
mod imports;
mod probes;
mod return_address;
mod sample;
mod survey;
mod syscalls;
