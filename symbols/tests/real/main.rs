//! Checks the crate on real compiled programs, against binutils.

mod damage;
mod demangling;
mod lines;
mod tables;
mod tools;
