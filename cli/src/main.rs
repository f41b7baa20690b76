//! The `fntrace` command.

fn main() {}
