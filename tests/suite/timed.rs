//! For tests whose expectation rests on a measured time.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// Passes if one of three runs does. A busy machine spoils a run now and then, and a fault spoils all.
pub(crate) fn best_of_three(test: impl Fn()) {
    if (0..2).all(|_| catch_unwind(AssertUnwindSafe(&test)).is_err()) {
        test();
    }
}
