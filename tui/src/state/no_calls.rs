//! Why a function that has time has no call to go to.

use fntrace_format::SiteId;
use fntrace_replay::{Index, View};

/// For the function of a site, if the index has none of its calls.
pub(crate) fn why_no_calls(view: &View, index: &Index, site: SiteId) -> &'static str {
    let (kind, has_frames) = (view.kind(site), index.has_frames(view.name_index(site)));
    match has_frames {
        false if view.is_sampled() => "only samples have found it, so it has no single calls",
        false => "it has no calls in the trace",
        true if kind.is_inlined() => "it is inlined, so it has no calls: ] goes to those it makes",
        true if kind.is_located() => "its calls were not traced: ] goes to those it makes",
        true => "no such call begins in the trace: ] goes to the frames that were open",
    }
}
