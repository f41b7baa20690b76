//! Traces are written and read back, whole and damaged.

mod by_the_book;
mod damage;
mod directory;
mod model;
mod released;
mod round_trip;
