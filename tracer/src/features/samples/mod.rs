//! `--sample`: samples of each running thread, which show where its time goes inside a call.

/// How to sample.
#[derive(Clone, Copy, Debug, Default)]
pub struct SampleOptions {
    /// Samples per second of a thread's running time, unless that is left to us.
    pub frequency: Option<u32>,
}
