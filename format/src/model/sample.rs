//! Samples: what a thread was doing at one moment, inside its innermost recorded call.

use serde::{Deserialize, Serialize};

use crate::model::function::Wait;
use crate::model::point::PointKind;
use crate::model::units::{AddressId, FileAddress, ModuleId, Nanos, SiteId};
use crate::varint;

/// How a recording was sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sampling {
    /// Samples per second of a thread's running time.
    pub frequency: u32,
    /// Whether the waits of some thread are samples and not frames, as without perf events.
    #[serde(default)]
    pub has_waits: bool,
}

/// An instruction that some sample has in its stack.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SampledAddress {
    /// It is in a module. In a frame that has made a call, this is the call's last byte.
    Module(ModuleId, FileAddress),
    /// It is in no file, and the code there goes by this name.
    Named(String),
}

/// What a sample has found a thread doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// It ran the program's code, or the kernel's on behalf of that code.
    Running,
    /// The same, but unwinding ended early, so that the outer frames of the stack are missing.
    RunningCut,
    /// It ran fntrace's hooks.
    InHooks,
    /// It was off the processor. Only a recording that has no frames for waits has such samples.
    Waiting(Wait),
}

impl Activity {
    const BY_CODE: [Self; 5] = [
        Self::Running,
        Self::RunningCut,
        Self::InHooks,
        Self::Waiting(Wait::Blocked),
        Self::Waiting(Wait::Preempted),
    ];
}

/// One sample of a thread.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sample {
    /// What the thread was doing.
    pub activity: Activity,
    /// How much of the thread's time it stands for.
    pub time: Nanos,
    /// Outermost first, from the function of the innermost recorded call on. It is empty for hooks
    /// and waits.
    pub stack: Vec<AddressId>,
}

impl Sample {
    /// The payload of its point.
    pub fn to_payload(&self) -> Vec<u8> {
        let is_its_own = |activity: &Activity| *activity == self.activity;
        let code = Activity::BY_CODE.iter().position(is_its_own);
        let mut payload = vec![code.unwrap_or(0) as u8];
        varint::put(&mut payload, self.time.0);
        varint::put(&mut payload, self.stack.len() as u64);
        for address in &self.stack {
            varint::put(&mut payload, address.0.into());
        }
        payload
    }

    /// `None` if the point is of another kind or malformed, or if a later release added its activity.
    pub fn from_point(kind: PointKind, payload: &[u8]) -> Option<Self> {
        let (&code, mut rest) = (kind == PointKind::Sample)
            .then_some(payload)?
            .split_first()?;
        let activity = *Activity::BY_CODE.get(usize::from(code))?;
        let time = Nanos(varint::take(&mut rest)?);
        let count = varint::take(&mut rest)?;
        let stack = (0..count).map(|_| varint::take(&mut rest)?.try_into().ok().map(AddressId));
        Some(Self {
            activity,
            time,
            stack: stack.collect::<Option<_>>()?,
        })
    }
}

/// A sample as views take it: the frames that it has found inside the innermost open one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SampledFrames {
    /// How much of the thread's time it stands for.
    pub time: Nanos,
    /// A site whose return address tells where in its code the innermost open frame was.
    pub position: Option<SiteId>,
    /// Outermost first.
    pub frames: Vec<SiteId>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_comes_back_whole_or_not_at_all() {
        for activity in Activity::BY_CODE {
            let sample = Sample {
                activity,
                time: Nanos(250_000),
                stack: vec![AddressId(0), AddressId(u32::MAX)],
            };
            let payload = sample.to_payload();
            let read = |bytes| Sample::from_point(PointKind::Sample, bytes);
            assert_eq!(read(&payload), Some(sample));
            assert_eq!(read(&payload[..payload.len() - 1]), None);
        }
        assert_eq!(Sample::from_point(PointKind::Sample, &[9, 1, 0]), None);
    }
}
