//! The point that says that a probe was hit.

use crate::point::PointKind;
use crate::units::SiteId;
use crate::varint;

/// One hit of a probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hit<'a> {
    /// Its function stands for the probe, and its caller is the probe's place in the code.
    pub site: SiteId,
    /// As those of a call of that function would be.
    pub arguments: &'a [u8],
}

impl<'a> Hit<'a> {
    /// The kind of its point.
    pub const KIND: PointKind = PointKind(16);

    /// The payload of its point.
    pub fn to_payload(self) -> Vec<u8> {
        let mut payload = Vec::with_capacity(5 + self.arguments.len());
        varint::put(&mut payload, self.site.0.into());
        payload.extend_from_slice(self.arguments);
        payload
    }

    /// `None` if the point is of another kind, or malformed.
    pub fn from_point(kind: PointKind, payload: &'a [u8]) -> Option<Self> {
        let mut arguments = (kind == Self::KIND).then_some(payload)?;
        let site = SiteId(varint::take(&mut arguments)?.try_into().ok()?);
        Some(Self { site, arguments })
    }
}
