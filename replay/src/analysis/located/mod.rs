//! Frames that no hook has seen: inlined and untraced functions, known from the locations of call
//! sites and of samples.
//!
//! `sites` gives each such frame a function and a site in the metadata, so that names and filters
//! work as for any other. In a walk, `inserter` opens them around the call that was made from them,
//! and turns each sample into frames. Those have no place on the timeline: a sample stands for far
//! more time than the call that it hit may have taken. So views add them up in `shares`, which
//! divides measured self time among them afterwards.

mod chains;
mod inserter;
mod library_callees;
mod shares;
mod sites;
mod unpatched_callers;

pub(crate) use chains::Chains;
pub(super) use inserter::Inserter;
pub(crate) use shares::Shares;
pub(crate) use sites::UNKNOWN_CALLERS;
pub use sites::add_located_frames;
