//! What the views show, and the readings of a trace that find it. Nothing here knows of the screen.
//!
//! No memory is spent on single calls. A [`Profile`] grows with the number of paths, a [`Survey`]
//! with the number of functions and slices, and single calls are read again when they are wanted.

mod call;
mod catalog;
mod children;
mod find;
mod histogram;
mod profile;
mod reading;
mod regroup;
mod sample;
mod seeker;
mod source;
mod survey;

pub(crate) use call::{Called, Item, Moment, What};
pub(crate) use catalog::{Catalog, Edge, Matches};
pub(crate) use children::{Direction, Page, Stretch};
pub(crate) use find::{Chain, Found, Spot};
pub(crate) use histogram::Histogram;
pub(crate) use profile::{Name, NodeId, Profile, ROOT};
pub(crate) use regroup::{Towards, regroup};
pub(crate) use sample::{Bar, Grid, Strip};
pub(crate) use seeker::Seeker;
pub(crate) use source::SourceText;
pub(crate) use survey::Survey;
