//! Places the hit of a probe, which opens no frame, as a call from the same spot would be placed.

use fntrace_format::{Hit, PointKind, Sink};
use fntrace_patcher::PROBE_FRAME;

use super::{Call, Event, OutOfTurn, Role, Stack};

impl Stack {
    pub(super) fn hit(
        &mut self,
        call: &Call,
        event: &mut Event<impl Sink>,
    ) -> Result<(), OutOfTurn> {
        if call.role == Role::Probe {
            event.stack += u64::from(PROBE_FRAME) - 8;
        }
        self.find_parent(call, false, event)?;
        let hit = Hit {
            site: call.site,
            arguments: event.values.unwrap_or_default(),
        };
        event
            .out
            .point(PointKind::Hit, event.time, &hit.to_payload());
        Ok(())
    }
}
