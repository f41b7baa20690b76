//! `record --sample`: what the samples hold, and that the program does not notice them.
