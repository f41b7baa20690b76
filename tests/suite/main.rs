//! Black-box tests of the `fntrace` binary. They are one executable, so that they link once and share the cores.

mod attach;
mod bad_input;
mod callgrind;
mod damaged;
mod debug_files;
mod ends;
mod exports;
mod filters;
mod instrumented;
mod libcalls;
mod machine_code;
mod modules;
mod names;
mod processes;
mod real_programs;
mod record;
mod runtimes;
mod selection;
mod self_aware;
mod signals;
mod source_lines;
mod stacks;
mod terminal;
mod uftrace;
mod unwinding;
mod views;
