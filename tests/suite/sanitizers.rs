//! Programs built with a sanitizer.
