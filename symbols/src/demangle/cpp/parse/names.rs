//! The names of functions, classes and variables, with their scopes.

use super::super::operators::operator;
use super::super::tree::{Id, Node};
use super::Parser;

/// What the name of a member function says of its object.
#[derive(Default)]
pub(super) struct Member {
    pub(super) qualifiers: &'static str,
    pub(super) reference: &'static str,
    pub(super) has_explicit_object: bool,
}

impl<'a> Parser<'a> {
    pub(super) fn name(&mut self) -> Option<Id> {
        Some(self.name_and_qualifiers()?.0)
    }

    pub(super) fn name_and_qualifiers(&mut self) -> Option<(Id, Member)> {
        self.descend(|parser| {
            if parser.eat("N") {
                parser.nested_name()
            } else if parser.eat("Z") {
                parser.local_name()
            } else {
                Some((parser.unscoped_name()?.0, Member::default()))
            }
        })
    }

    /// Also gives whether the name is new, and not merely a substitution.
    pub(super) fn unscoped_name(&mut self) -> Option<(Id, bool)> {
        let scope = self.eat("St").then(|| self.text("std"));
        let known = match self.peek() {
            [b'S', _] => Some(self.substitution()?),
            _ => None,
        };
        let (name, is_new) = match known.filter(|&id| !self.is_module(id)) {
            Some(name) => (name, false),
            None => (self.unqualified_name(scope, known)?, true),
        };
        if self.peek()[0] != b'I' {
            return Some((name, is_new));
        }
        if is_new {
            self.substitutable(name);
        }
        Some((self.with_template_arguments(name)?, true))
    }

    fn is_module(&self, id: Id) -> bool {
        matches!(self.tree[id], Node::Module(_))
    }

    fn nested_name(&mut self) -> Option<(Id, Member)> {
        let member = Member {
            has_explicit_object: self.eat("H"),
            qualifiers: self.qualifiers(),
            reference: self.reference_qualifier(),
        };
        let mut scope = None;
        loop {
            let name = match self.peek() {
                [b'T', _] => self.template_parameter()?,
                [b'I', _] => self.with_template_arguments(scope?)?,
                [b'D', b't' | b'T'] => self.decltype()?,
                [b'S', _] => {
                    let known = match self.eat("St") {
                        true => self.text("std"),
                        false => self.substitution()?,
                    };
                    if !self.is_module(known) {
                        scope = Some(known);
                        self.eat("M");
                        continue;
                    }
                    self.unqualified_name(scope, Some(known))?
                }
                _ => self.unqualified_name(scope, None)?,
            };
            if self.eat("E") {
                return Some((name, member));
            }
            scope = Some(self.substitutable(name));
            // It only says that what follows is in the initialiser of a member or a variable.
            self.eat("M");
        }
    }

    fn local_name(&mut self) -> Option<(Id, Member)> {
        let mut function = self.encoding()?;
        self.expect("E")?;
        if self.peek()[0] == b'd' && matches!(self.peek()[1], b'_' | b'0'..=b'9') {
            self.take(1)?;
            let argument = self.form_of("{default arg#%}", [Self::ordinal])?;
            function = self.add(Node::Local(function, argument));
        }
        let (entity, member) = match self.eat("s") {
            true => (self.text("string literal"), Member::default()),
            false => self.name_and_qualifiers()?,
        };
        self.discriminator();
        Some((self.add(Node::Local(function, entity)), member))
    }

    /// Tells apart local names that are spelt alike, and is never printed.
    fn discriminator(&mut self) {
        match self.rest.as_bytes() {
            [b'_', b'0'..=b'9', ..] => _ = self.take(2),
            [b'_', b'_', b'0'..=b'9', ..] => _ = (self.take(2), self.index(10)),
            _ => {}
        }
    }

    fn unqualified_name(&mut self, scope: Option<Id>, module: Option<Id>) -> Option<Id> {
        let module = self.module_name(module)?;
        let is_friend = scope.is_some() && self.eat("F");
        let is_static = self.eat("L");
        let mut name = match self.peek() {
            [b'0'..=b'9', _] => self.source_name()?,
            [b'U', _] => self.unnamed_type()?,
            [b'D', b'C'] => {
                self.take(2)?;
                let names = self.comma_list(Self::source_name)?;
                self.form("[%]", &[names])
            }
            [b'C' | b'D', _] => self.structor(scope?)?,
            _ => self.operator_name()?,
        };
        if is_static {
            self.discriminator();
        }
        if let Some(module) = module {
            let tag = self.form("@%", &[module]);
            name = self.add(Node::Tagged(name, tag));
        }
        name = self.with_abi_tags(name)?;
        if is_friend {
            let tag = self.text("[friend]");
            name = self.add(Node::Tagged(name, tag));
        }
        Some(scope.map_or(name, |scope| self.add(Node::Nested(scope, name))))
    }

    /// Adds any parts that follow to the name of a `module`. The outer `None` is an error.
    pub(super) fn module_name(&mut self, mut module: Option<Id>) -> Option<Option<Id>> {
        while self.eat("W") {
            let form = if self.eat("P") { "%:%" } else { "%.%" };
            let part = self.source_name()?;
            let whole = module.map_or(part, |module| self.form(form, &[module, part]));
            let whole = self.add(Node::Module(whole));
            module = Some(self.substitutable(whole));
        }
        Some(module)
    }

    pub(super) fn with_abi_tags(&mut self, mut name: Id) -> Option<Id> {
        while self.eat("B") {
            let tag = self.form_of("[abi:%]", [Self::source_name])?;
            name = self.add(Node::Tagged(name, tag));
        }
        Some(name)
    }

    /// Its length counts bytes. It may hold UTF-8, and in the frame type of a g++ coroutine a dot.
    pub(super) fn source_name(&mut self) -> Option<Id> {
        let length = self.digits().parse().ok().filter(|&length| length > 0)?;
        let name = self.take(length)?;
        Some(match name.starts_with("_GLOBAL__N") {
            true => self.text("(anonymous namespace)"),
            false => self.text(name),
        })
    }

    fn structor(&mut self, mut class: Id) -> Option<Id> {
        let tilde = if self.take(1)? == "D" { "~" } else { "" };
        let is_inherited = self.eat("I");
        self.take(1)?.parse::<u8>().ok()?;
        if is_inherited {
            class = self.type_()?;
        }
        Some(self.add(Node::Structor(tilde, class)))
    }

    pub(super) fn operator_name(&mut self) -> Option<Id> {
        match self.take(2)? {
            "cv" => {
                let outer = std::mem::replace(&mut self.is_in_conversion, true);
                let target = self.type_()?;
                self.is_in_conversion = outer;
                Some(self.add(Node::Conversion(target)))
            }
            "li" => self.form_of("operator\"\" %", [Self::source_name]),
            code if matches!(code.as_bytes(), [b'v', b'0'..=b'9']) => {
                self.form_of("operator %", [Self::source_name])
            }
            code => {
                let symbol = self.text(operator(code)?.0);
                Some(self.form("operator%", &[symbol]))
            }
        }
    }

    pub(super) fn unnamed_type(&mut self) -> Option<Id> {
        let form = match self.take(2)? {
            "Ul" => return self.descend(Self::lambda),
            "Ut" => "{unnamed type#%}",
            "Ub" => "{block#%}",
            _ => return None,
        };
        self.form_of(form, [Self::ordinal])
    }

    fn lambda(&mut self) -> Option<Id> {
        let is_past = |next| !super::templates::starts_declaration(next);
        let declarations = self.list_until(is_past, Self::parameter_declaration)?;
        // The number tells lambdas apart, so their constraints are not kept.
        self.requires_clause()?;
        let parameters = self.parameters()?;
        self.requires_clause()?;
        self.expect("E")?;
        let number = self.index(10)?;
        Some(self.add(Node::Lambda {
            declarations,
            parameters,
            number,
        }))
    }

    pub(super) fn substitution(&mut self) -> Option<Id> {
        const OF_STREAM: &str = "<char, std::char_traits<char> >";
        const OF_STRING: &str = "<char, std::char_traits<char>, std::allocator<char> >";
        self.expect("S")?;
        let (class, arguments) = match self.peek()[0] {
            b'a' => ("allocator", ""),
            b'b' => ("basic_string", ""),
            b's' => ("basic_string", OF_STRING),
            b'i' => ("basic_istream", OF_STREAM),
            b'o' => ("basic_ostream", OF_STREAM),
            b'd' => ("basic_iostream", OF_STREAM),
            _ => {
                let index = self.index(36)? as usize;
                let known = self.substitutions.get(index).copied();
                return Some(known.unwrap_or_else(|| self.add(Node::Missing)));
            }
        };
        self.take(1)?;
        let class = self.add(Node::Standard(class, arguments));
        if self.peek()[0] != b'B' {
            return Some(class);
        }
        let tagged = self.with_abi_tags(class)?;
        Some(self.substitutable(tagged))
    }
}
