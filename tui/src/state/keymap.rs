//! The action that each key stands for. The keys are uftrace's, except for `h` (as in vi) and `S`.

use fntrace_replay::Direction::{self, Backward, Forward};
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tab {
    Tree,
    Report,
    Calls,
    Flame,
    Timeline,
    Info,
}

impl Tab {
    pub(crate) const ALL: [Self; 6] = [
        Self::Tree,
        Self::Report,
        Self::Calls,
        Self::Flame,
        Self::Timeline,
        Self::Info,
    ];

    pub(crate) fn label(self) -> String {
        format!(" {} {self:?} ", self as usize + 1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Motion {
    Lines(isize),
    HalfPages(isize),
    First,
    Last,
    Centre,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Move(Motion),
    Left,
    Right,
    Enter,
    Parent,
    Sibling(Direction),
    LongestChild,
    FoldChildren,
    UnfoldChildren,
    FoldAll,
    UnfoldAll,
    ZoomIn,
    ZoomOut,
    ZoomReset,
    Mark,
    Sort,
    SwitchMeasure,
    Show(Tab),
    NextTab(Direction),
    WholeTree,
    Callees,
    Callers,
    InReport,
    InTimeline,
    Slowest,
    SlowestOnPath,
    NextCall(Direction),
    Search,
    NextMatch(Direction),
    FilterMenu,
    UndoFilter,
    Source,
    Edit,
    Help,
    Back,
    Redraw,
    Suspend,
    Quit,
}

impl Action {
    pub(crate) fn of(key: KeyEvent) -> Option<Self> {
        if Self::is_control(key) {
            return Self::of_control(key.code.as_char()?);
        }
        Some(match key.code {
            KeyCode::Char(c) => return Self::of_char(c),
            KeyCode::Up => Self::Move(Motion::Lines(-1)),
            KeyCode::Down => Self::Move(Motion::Lines(1)),
            KeyCode::PageUp => Self::Move(Motion::HalfPages(-2)),
            KeyCode::PageDown => Self::Move(Motion::HalfPages(2)),
            KeyCode::Home => Self::Move(Motion::First),
            KeyCode::End => Self::Move(Motion::Last),
            KeyCode::Left => Self::Left,
            KeyCode::Right => Self::Right,
            KeyCode::Enter => Self::Enter,
            KeyCode::Tab => Self::NextTab(Forward),
            KeyCode::BackTab => Self::NextTab(Backward),
            KeyCode::Backspace => Self::UndoFilter,
            KeyCode::Esc => Self::Back,
            KeyCode::F(1) => Self::Help,
            _ => return None,
        })
    }

    pub(crate) fn is_control(key: KeyEvent) -> bool {
        key.modifiers.contains(KeyModifiers::CONTROL)
    }

    fn of_control(c: char) -> Option<Self> {
        Some(match c {
            'b' => Self::Move(Motion::HalfPages(-2)),
            'u' => Self::Move(Motion::HalfPages(-1)),
            'd' => Self::Move(Motion::HalfPages(1)),
            'f' => Self::Move(Motion::HalfPages(2)),
            'h' => Self::UndoFilter,
            'l' => Self::Redraw,
            'z' => Self::Suspend,
            'c' => Self::Quit,
            _ => return None,
        })
    }

    fn of_char(c: char) -> Option<Self> {
        Some(match c {
            'k' => Self::Move(Motion::Lines(-1)),
            'j' => Self::Move(Motion::Lines(1)),
            'z' => Self::Move(Motion::Centre),
            'h' => Self::Left,
            'l' => Self::LongestChild,
            'u' => Self::Parent,
            'n' => Self::Sibling(Forward),
            'p' => Self::Sibling(Backward),
            'c' => Self::FoldChildren,
            'e' => Self::UnfoldChildren,
            'C' => Self::FoldAll,
            'E' => Self::UnfoldAll,
            '+' | '=' => Self::ZoomIn,
            '-' => Self::ZoomOut,
            '0' => Self::ZoomReset,
            ' ' => Self::Mark,
            'm' => Self::SwitchMeasure,
            's' => Self::Sort,
            '1'..='6' => Self::Show(Tab::ALL[c as usize - '1' as usize]),
            'R' => Self::Show(Tab::Report),
            'I' => Self::Show(Tab::Info),
            'G' => Self::WholeTree,
            'g' => Self::Callees,
            'i' => Self::Callers,
            'r' => Self::InReport,
            't' => Self::InTimeline,
            'w' => Self::Slowest,
            'W' => Self::SlowestOnPath,
            ']' => Self::NextCall(Forward),
            '[' => Self::NextCall(Backward),
            '/' => Self::Search,
            'N' | '>' => Self::NextMatch(Forward),
            'P' | '<' => Self::NextMatch(Backward),
            'f' => Self::FilterMenu,
            'S' => Self::Source,
            'O' => Self::Edit,
            '?' => Self::Help,
            'q' => Self::Quit,
            _ => return None,
        })
    }
}
