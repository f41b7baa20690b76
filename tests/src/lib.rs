//! Support for the black-box tests in `suite/`: builds samples, runs the real `fntrace` binary on them under a time
//! limit, and parses what it prints.
//!
//! It links none of the product's crates, so a test sees only what a user sees. Whatever goes wrong is a panic,
//! which fails the calling test. A test that needs more than gcc, g++ and rustc must say so with [`require!`].
//!
//! | Variable | Effect |
//! |---|---|
//! | `FNTRACE_BIN` | test this binary, and build none |
//! | `FNTRACE_ROUNDS` | trace each sample this many times with each ring size |
//! | `FNTRACE_ATTACHES` | attach, and kill the tracer, this many times in each stress test |
//! | `FNTRACE_COMPILERS` | a sample fails unless these versions built it: `rustc=1.91.0 gcc=16.1.0` |
//! | `FNTRACE_KEEP` | keep the scratch folder of a test that fails |
//! | `CI` | a test that would be skipped fails |

mod binary;
mod compilers;
mod expectations;
mod needs;
mod run;
mod sample;
mod scratch;
mod terminal;
mod tree;
mod views;

pub use binary::binary;
pub use compilers::{check_compilers, wanted_version};
pub use needs::{Need, skipped};
pub use run::{Output, Run, Running, wait_until};
pub use sample::Sample;
pub use scratch::Scratch;
pub use terminal::Terminal;
pub use tree::{Frame, Tree};
pub use views::{Counts, nanoseconds, number, row_of};
