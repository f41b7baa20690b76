//! The keys, as the help and the line of hints give them. Each row stays on one line.

use super::keymap::Tab;

/// Keys, and what they do. A row without keys is a heading.
pub(crate) type Rows = &'static [(&'static str, &'static str)];

#[rustfmt::skip]
const FROM_A_FUNCTION: Rows = &[
    ("", "From the function under the cursor"),
    ("w  W", "its slowest call, the slowest on this path; again for the next"),
    ("]  [", "its next, previous call"),
    ("g  i", "the tree of what it calls, of who calls it"),
    ("G  r  t", "show it in the whole tree, the report, the timeline"),
    ("S  O", "show its source (with shares, if sampled), open it in $EDITOR"),
];

const EVERYWHERE: Rows = &[
    ("", "Everywhere"),
    ("1-6  Tab", "change the view"),
    (
        "m",
        "switch between wall time and running time; w follows it",
    ),
    ("/  N  P", "search by words of a name; next, previous match"),
    ("f  Bksp", "add a filter, undo the last"),
    ("Esc  q", "cancel or go back; quit"),
];

#[rustfmt::skip]
const MOVING: Rows = &[
    ("", "Moving"),
    ("k j h l", "as in vi; so are Ctrl-U, -D, -B and -F"),
    ("PgUp PgDn", "by a page; Home and End go to the ends"),
    ("z", "put the cursor's row in the middle"),
    ("mouse", "click to choose, again for Enter; the right button goes back"),
];

#[rustfmt::skip]
const MARKS: Rows = &[
    ("", "Marks"),
    ("(i)  (s)", "inlined; its times come from samples"),
    ("-  +", "calls were not counted; only until it was unpatched"),
];

/// The hints while a range of the timeline is chosen.
pub(crate) const WHILE_MARKING: Rows = &[
    ("← →", "widen the range"),
    ("Space", "narrow to it"),
    ("Esc", "cancel"),
];

#[rustfmt::skip]
fn of_view(tab: Tab) -> Rows {
    match tab {
        Tab::Tree => &[
            ("", "Tree"),
            ("Enter ← →", "fold and unfold"),
            ("c e  C E", "fold, unfold the children; all below"),
            ("l  u  n p", "heaviest child; parent; next, previous sibling"),
            ("+  -  0", "make this the root; one step out; all the way out"),
        ],
        Tab::Report => &[
            ("", "Report"),
            ("Enter  ←", "open a function's histogram, callers and callees; go back"),
            ("s", "sort by the next column, or click on one"),
        ],
        Tab::Calls => &[
            ("", "Calls"),
            ("Enter ← →", "fold and unfold"),
            ("c e  C E", "fold, unfold the children; all below"),
            ("l  u  n p", "longest child; parent; next, previous sibling"),
            ("f r", "narrow all views to this one call"),
        ],
        Tab::Flame => &[
            ("", "Flame"),
            ("← → ↑ ↓", "next box in the row; caller; heaviest callee"),
            ("Enter  +", "zoom in on this box"),
            ("-  0", "one step out; all the way out"),
        ],
        Tab::Timeline => &[
            ("", "Timeline"),
            ("← →  n p", "move in time (PgUp, PgDn by a screen); next, previous thread"),
            ("+ - 0  t", "zoom in, out (or the wheel), all the way; to this call"),
            ("Space", "begin a range, and end it (or drag): all views narrow to it"),
            ("Enter", "show this call in Calls"),
        ],
        Tab::Info => &[],
    }
}

pub(crate) fn rows(tab: Tab) -> Vec<(&'static str, &'static str)> {
    [of_view(tab), FROM_A_FUNCTION, EVERYWHERE, MOVING, MARKS].concat()
}

/// How far the help can scroll. Its frame takes two rows.
pub(crate) fn last_top(tab: Tab, screen_height: u16) -> usize {
    (rows(tab).len()).saturating_sub(screen_height.saturating_sub(2).into())
}

/// The most useful first: a narrow screen has room for few.
pub(crate) fn hints(tab: Tab) -> Rows {
    match tab {
        Tab::Tree => &[
            ("Enter", "fold"),
            ("/", "search"),
            ("w", "slowest call"),
            ("i", "callers"),
            ("f", "filter"),
            ("S", "source"),
            ("l", "heaviest child"),
            ("g", "callees"),
            ("+", "root"),
            ("r", "report"),
        ],
        Tab::Report => &[
            ("Enter", "details"),
            ("s", "sort"),
            ("/", "search"),
            ("w", "slowest call"),
            ("i", "callers"),
            ("G", "in tree"),
            ("f", "filter"),
            ("S", "source"),
        ],
        Tab::Calls => &[
            ("Enter", "fold"),
            ("l", "longest child"),
            ("w", "slowest"),
            ("] [", "next, previous"),
            ("t", "timeline"),
            ("S", "source"),
            ("/", "search"),
            ("f", "filter"),
        ],
        Tab::Flame => &[
            ("Enter", "zoom in"),
            ("-", "out"),
            ("/", "search"),
            ("w", "slowest call"),
            ("i", "callers"),
            ("f", "filter"),
            ("S", "source"),
        ],
        Tab::Timeline => &[
            ("+ -", "zoom"),
            ("Space", "range"),
            ("Enter", "this call"),
            ("n p", "thread"),
            ("t", "zoom to call"),
            ("w", "slowest"),
            ("f", "filter"),
        ],
        Tab::Info => &[("/", "search"), ("Tab", "next view")],
    }
}
