//! Kernels and sandboxes that are set up in other ways.
