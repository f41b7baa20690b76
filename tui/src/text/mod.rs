//! Names and numbers, made to fit.

mod fit;
mod marks;
mod numbers;
mod shorten;

pub(crate) use fit::{keep_end, keep_start, width, wrap};
pub(crate) use marks::Marks;
pub(crate) use numbers::{
    brief_amount, brief_count, brief_time, calls_text, count, exact_time, percent, time_to_within,
};
pub(crate) use shorten::Shortener;
