//! A process's live bytes over time, in a bounded number of samples.

use fntrace_format::Nanos;

/// The trace's time is cut into this many spans. Each keeps its highest value and its last.
const SPANS: u64 = 1 << 14;

pub(super) struct LiveBytes {
    samples: Vec<(Nanos, u64)>,
    width: u64,
    /// The highest and the last sample of the span that is being filled.
    open: Option<[(Nanos, u64); 2]>,
}

impl LiveBytes {
    /// For a trace of so many nanoseconds.
    pub(super) fn new(length: u64) -> Self {
        Self {
            samples: Vec::new(),
            width: length / SPANS + 1,
            open: None,
        }
    }

    pub(super) fn add(&mut self, time: Nanos, bytes: u64) {
        // Threads' times may disagree a little with their order.
        let time = self.open.map_or(time, |[_, last]| time.max(last.0));
        match &mut self.open {
            Some([highest, last]) if last.0.0 / self.width == time.0 / self.width => {
                *last = (time, bytes);
                if bytes > highest.1 {
                    *highest = *last;
                }
            }
            _ => {
                self.close();
                self.open = Some([(time, bytes); 2]);
            }
        }
    }

    fn close(&mut self) {
        if let Some([highest, last]) = self.open.take() {
            self.samples.push(highest);
            self.samples.extend((last != highest).then_some(last));
        }
    }

    pub(super) fn finish(mut self) -> Vec<(Nanos, u64)> {
        self.close();
        self.samples
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_curve_is_bounded_and_keeps_its_peak_and_its_end() {
        let mut curve = LiveBytes::new(1_000_000);
        for time in 0..1_000_000 {
            curve.add(Nanos(time), if time == 4321 { 99 } else { time % 7 });
        }
        let samples = curve.finish();
        assert!(samples.len() as u64 <= 2 * SPANS + 2);
        assert!(samples.contains(&(Nanos(4321), 99)));
        assert_eq!(samples.last(), Some(&(Nanos(999_999), 0)));
    }
}
