//! The state of each view, and how an action changes it. What involves several views is in `app`.

mod calls;
pub(crate) mod filters;
mod flame;
pub(crate) mod help;
mod indents;
mod info;
mod keymap;
mod layout;
mod line_shares;
mod list;
mod loaded;
mod no_calls;
mod prompt;
mod report;
mod search;
mod source_files;
mod timeline;
mod tree;

pub(crate) use calls::{Calls, Row, RowKind};
pub(crate) use flame::Flame;
pub(crate) use info::{Info, describe_trace};
pub(crate) use keymap::{Action, Motion, Tab};
pub(crate) use layout::{Layout, Pane, cut_left, cut_top};
pub(crate) use line_shares::LineShares;
pub(crate) use list::{List, cycle};
pub(crate) use loaded::{Limits, Loaded, Progress};
pub(crate) use no_calls::why_no_calls;
pub(crate) use prompt::{Prompt, PromptKind};
pub(crate) use report::{Column, Page, PageRow, Report};
pub(crate) use search::{Matches, Search};
pub(crate) use source_files::{SourceFile, SourceFiles};
pub(crate) use timeline::{GUTTER, Line, Timeline};
pub(crate) use tree::{Outline, ROOT};
