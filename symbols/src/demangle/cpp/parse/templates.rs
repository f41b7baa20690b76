//! Template parameters and arguments, and the constraints on them.

use super::super::tree::{Id, Node};
use super::Parser;

pub(super) fn starts_declaration(next: [u8; 2]) -> bool {
    matches!(next, [b'T', b'y' | b'k' | b'n' | b't' | b'p'])
}

impl Parser<'_> {
    pub(super) fn template_parameter(&mut self) -> Option<Id> {
        self.expect("T")?;
        let level = if self.eat("L") { self.index(10)? } else { 0 };
        let index = self.index(10)?;
        Some(self.add(Node::Parameter { level, index }))
    }

    pub(super) fn with_template_arguments(&mut self, name: Id) -> Option<Id> {
        self.expect("I")?;
        let outer = std::mem::take(&mut self.is_in_conversion);
        let is_end = |next: [u8; 2]| matches!(next[0], b'E' | b'Q');
        let arguments = self.list_until(is_end, Self::template_argument)?;
        self.last_constraint = self.requires_clause()?;
        self.expect("E")?;
        self.is_in_conversion = outer;
        Some(self.add(Node::Template(name, arguments)))
    }

    pub(super) fn with_any_template_arguments(&mut self, name: Id) -> Option<Id> {
        match self.peek()[0] {
            b'I' => self.with_template_arguments(name),
            _ => Some(name),
        }
    }

    pub(super) fn template_argument(&mut self) -> Option<Id> {
        self.descend(|parser| {
            // Where overloads could differ in it, the parameter is declared before its argument.
            if starts_declaration(parser.peek()) {
                parser.parameter_declaration()?;
            }
            if parser.eat("X") {
                let value = parser.expression()?;
                parser.expect("E").map(|()| value)
            } else if parser.eat("J") || parser.eat("I") {
                let elements = parser.list(Self::template_argument)?;
                Some(parser.add(Node::Pack(elements)))
            } else if parser.eat("L") {
                parser.literal()
            } else {
                parser.type_()
            }
        })
    }

    pub(super) fn parameter_declaration(&mut self) -> Option<Id> {
        self.descend(|parser| {
            let (kind, prefix) = match parser.take(2)? {
                "Ty" => (parser.text("typename"), "$T"),
                "Tk" => (parser.name()?, "$T"),
                "Tn" => (parser.type_()?, "$N"),
                "Tt" => {
                    let is_past = |next| !starts_declaration(next);
                    let inner = parser.list_until(is_past, Self::parameter_declaration)?;
                    parser.requires_clause()?;
                    parser.expect("E")?;
                    let inner = parser.add(Node::List(", ", inner));
                    (parser.form("template<%> class", &[inner]), "$TT")
                }
                "Tp" => {
                    let element = parser.parameter_declaration()?;
                    let Node::Declaration(kind, prefix) = parser.tree[element] else {
                        return None;
                    };
                    (parser.form("%...", &[kind]), prefix)
                }
                _ => return None,
            };
            Some(parser.add(Node::Declaration(kind, prefix)))
        })
    }

    /// The outer `None` is an error.
    pub(super) fn requires_clause(&mut self) -> Option<Option<Id>> {
        if !self.eat("Q") {
            return Some(None);
        }
        let clause = self.form_of(" requires %", [Self::expression])?;
        Some(Some(self.add(Node::Constraint(clause))))
    }

    /// One requirement between the braces of a requires-expression.
    pub(super) fn requirement(&mut self) -> Option<Id> {
        match self.take(1)? {
            "T" => self.form_of("typename %;", [Self::type_]),
            "Q" => self.form_of("requires %;", [Self::expression]),
            "X" => {
                let mut needed = self.expression()?;
                if matches!(self.peek()[0], b'N' | b'R') {
                    let form = if self.eat("N") { "{%} noexcept" } else { "{%}" };
                    needed = self.form(form, &[needed]);
                }
                if self.eat("R") {
                    let concept = self.name()?;
                    needed = self.form("% -> %", &[needed, concept]);
                }
                Some(self.form("%;", &[needed]))
            }
            _ => None,
        }
    }
}
