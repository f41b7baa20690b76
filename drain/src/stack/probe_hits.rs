//! Places the hit of a probe, which opens no frame, as a call from the same spot would be placed.

use super::{Call, Event, OutOfTurn, Role, Stack};
use fntrace_format::{Hit, PointKind, Sink};
use fntrace_patcher::PROBE_FRAME;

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
        let (site, arguments) = (call.site, event.values.unwrap_or_default());
        let payload = Hit { site, arguments }.to_payload();
        event.out.point(PointKind::Hit, event.time, &payload);
        Ok(())
    }
}
