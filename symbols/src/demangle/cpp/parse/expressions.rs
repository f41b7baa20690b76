//! Expressions, which stand in template arguments, in `decltype` and in constraints.

use super::super::operators::operator;
use super::super::tree::{Id, Node};
use super::Parser;

impl<'a> Parser<'a> {
    pub(super) fn expression(&mut self) -> Option<Id> {
        self.descend(|parser| match parser.rest.as_bytes() {
            [b'L', ..] => parser.take(1).and_then(|_| parser.literal()),
            [b'T', ..] => {
                let parameter = parser.template_parameter()?;
                parser.with_any_template_arguments(parameter)
            }
            [b'0'..=b'9', ..] | [b'o' | b'd', b'n', ..] => parser.base_unresolved_name(),
            [b'f', b'p', ..] | [b'f', b'L', b'0'..=b'9', ..] => parser.function_parameter(),
            [b'u', b'0'..=b'9', ..] => {
                parser.take(1)?;
                parser.form_of("%(%)", [Self::source_name, Self::template_arguments])
            }
            _ => {
                let code = parser.take(2)?;
                parser.operation(code)
            }
        })
    }

    fn expressions(&mut self) -> Option<Id> {
        self.comma_list(Self::expression)
    }

    fn template_arguments(&mut self) -> Option<Id> {
        self.comma_list(Self::template_argument)
    }

    fn operation(&mut self, code: &str) -> Option<Id> {
        let (value, values, type_) = (Self::expression, Self::expressions, Self::type_);
        match code {
            "gs" => self.form_of("::%", [value]),
            "sr" => self.unresolved_name(),
            "cl" => self.form_of("$(%)", [value, values]),
            "cp" => self.form_of("(%)(%)", [value, values]),
            "il" => self.form_of("{%}", [values]),
            "tl" => self.form_of("%{%}", [type_, values]),
            "di" => self.form_of(".%=$", [Self::source_name, value]),
            "dx" => self.form_of("[%]=$", [value, value]),
            "dX" => self.form_of("[% ... %]=$", [value, value, value]),
            "ix" => self.form_of("$[%]", [value, value]),
            "gt" => self.form_of("($>$)", [value, value]),
            "qu" => self.form_of("$?$ : $", [value, value, value]),
            "dc" => self.form_of("dynamic_cast<%>(%)", [type_, value]),
            "sc" => self.form_of("static_cast<%>(%)", [type_, value]),
            "cc" => self.form_of("const_cast<%>(%)", [type_, value]),
            "rc" => self.form_of("reinterpret_cast<%>(%)", [type_, value]),
            "ti" => self.form_of("typeid (%)", [type_]),
            "te" => self.form_of("typeid $", [value]),
            "st" => self.form_of("sizeof (%)", [type_]),
            "sz" => self.form_of("sizeof $", [value]),
            "at" => self.form_of("alignof (%)", [type_]),
            "az" => self.form_of("alignof $", [value]),
            "nx" => self.form_of("noexcept(%)", [value]),
            "aw" => self.form_of("co_await $", [value]),
            "dl" => self.form_of("delete $", [value]),
            "da" => self.form_of("delete[] $", [value]),
            "tw" => self.form_of("throw $", [value]),
            "tr" => Some(self.text("throw")),
            "sZ" => self.form_of("sizeof...(%)", [value]),
            "sP" => self.form_of("sizeof...(%)", [Self::template_arguments]),
            "sy" => self.form_of("$...[%]", [value, value]),
            "sp" => {
                let pattern = self.expression()?;
                Some(self.add(Node::Expansion(pattern)))
            }
            "cv" => {
                let target = self.type_()?;
                let (form, operand) = match self.eat("_") {
                    true => ("(%)(%)", self.expressions()?),
                    false => ("(%)$", self.expression()?),
                };
                Some(self.form(form, &[target, operand]))
            }
            "pp" if !self.eat("_") => self.form_of("$++", [value]),
            "mm" if !self.eat("_") => self.form_of("$--", [value]),
            "nw" | "na" => self.new_expression(),
            "fl" | "fr" | "fL" | "fR" => self.fold(code),
            "so" | "mc" => self.subobject(),
            "rq" => self.form_of("requires { % }", [Self::requirements]),
            "rQ" => {
                let parameters = self.parameters()?;
                self.expect("_")?;
                let parameters = self.add(Node::List(", ", parameters));
                let requirements = self.requirements()?;
                Some(self.form("requires (%) { % }", &[parameters, requirements]))
            }
            _ => {
                let (symbol, operands) = operator(code)?;
                let (symbol, first) = (self.text(symbol), self.expression()?);
                if operands == 1 {
                    let member = self.member_name(first).filter(|_| code == "ad");
                    return Some(self.form("%$", &[symbol, member.unwrap_or(first)]));
                }
                let second = self.expression()?;
                Some(self.form("$%$", &[first, symbol, second]))
            }
        }
    }

    /// The name of a function in a scope, by which its address is written.
    fn member_name(&self, function: Id) -> Option<Id> {
        let Node::Function(name, signature) = self.tree[function] else {
            return None;
        };
        let is_plain = self.tree[signature.trailers].is_empty();
        (is_plain && matches!(self.tree[name], Node::Nested(..))).then_some(name)
    }

    fn requirements(&mut self) -> Option<Id> {
        let requirements = self.list(Self::requirement)?;
        Some(self.add(Node::List(" ", requirements)))
    }

    fn new_expression(&mut self) -> Option<Id> {
        let placement = self.list_until(|next| next[0] == b'_', Self::expression)?;
        self.expect("_")?;
        let class = self.type_()?;
        let initializer = if self.eat("pi") {
            self.form_of("(%)", [Self::expressions])?
        } else if self.eat("E") {
            self.text("")
        } else {
            self.expression()?
        };
        if self.tree[placement].is_empty() {
            return Some(self.form("new %%", &[class, initializer]));
        }
        let placement = self.add(Node::List(", ", placement));
        Some(self.form("new (%) %%", &[placement, class, initializer]))
    }

    fn fold(&mut self, code: &str) -> Option<Id> {
        let symbol = operator(self.take(2)?)?.0;
        let (symbol, first) = (self.text(symbol), self.expression()?);
        Some(match code {
            "fl" => self.form("(...%$)", &[symbol, first]),
            "fr" => self.form("($%...)", &[first, symbol]),
            _ => {
                let second = self.expression()?;
                self.form("($%...%$)", &[first, symbol, symbol, second])
            }
        })
    }

    /// A part of an object, or a converted pointer to a member: a type, a value and an offset.
    fn subobject(&mut self) -> Option<Id> {
        let (type_, value) = (self.type_()?, self.expression()?);
        let offset = self.take_while(|byte| byte.is_ascii_digit() || *byte == b'n');
        // These tell which members of unions are meant.
        self.take_while(|byte| byte.is_ascii_digit() || b"_p".contains(byte));
        self.expect("E")?;
        let offset = self.signed(if offset.is_empty() { "0" } else { offset });
        Some(self.form("%.<% at offset %>", &[value, type_, offset]))
    }

    fn function_parameter(&mut self) -> Option<Id> {
        if self.eat("fpT") {
            return Some(self.text("this"));
        }
        if self.take(2)? == "fL" {
            self.digits();
            self.expect("p")?;
        }
        self.qualifiers();
        self.form_of("{parm#%}", [Self::ordinal])
    }

    /// What follows `sr`: a name in a scope that depends on a template parameter.
    fn unresolved_name(&mut self) -> Option<Id> {
        let scope = match self.peek() {
            [b'0'..=b'9', _] if !self.has_gcc_scopes => {
                let first = self.simple_id()?;
                self.qualifier_levels(first)?
            }
            _ => self.type_()?,
        };
        // g++ sets no `on` before an operator.
        let name = match self.peek() {
            [b'0'..=b'9', _] | [b'o' | b'd', b'n'] => self.base_unresolved_name()?,
            _ => self.operator_id()?,
        };
        Some(self.add(Node::Nested(scope, name)))
    }

    fn qualifier_levels(&mut self, mut scope: Id) -> Option<Id> {
        while !self.eat("E") {
            let name = self.simple_id()?;
            scope = self.add(Node::Nested(scope, name));
        }
        Some(scope)
    }

    fn base_unresolved_name(&mut self) -> Option<Id> {
        if self.eat("on") {
            self.operator_id()
        } else if !self.eat("dn") {
            self.simple_id()
        } else if self.peek()[0].is_ascii_digit() {
            self.form_of("~%", [Self::simple_id])
        } else {
            self.form_of("~%", [Self::type_])
        }
    }

    fn operator_id(&mut self) -> Option<Id> {
        let name = self.operator_name()?;
        self.with_any_template_arguments(name)
    }

    pub(super) fn simple_id(&mut self) -> Option<Id> {
        let name = self.source_name()?;
        let name = self.with_abi_tags(name)?;
        self.with_any_template_arguments(name)
    }

    /// What follows `L`: a constant, or the name of a function or a variable.
    pub(super) fn literal(&mut self) -> Option<Id> {
        if self.eat("_Z") || self.eat("Z") {
            let name = self.encoding()?;
            return self.expect("E").map(|()| name);
        }
        let type_ = self.type_()?;
        let value =
            self.take_while(|byte| byte.is_ascii_alphanumeric() && *byte != b'E' || *byte == b'_');
        self.expect("E")?;
        let form = match (self.tree[type_], value) {
            (_, "") => return Some(type_),
            (Node::Text("bool"), "0") => return Some(self.text("false")),
            (Node::Text("bool"), "1") => return Some(self.text("true")),
            (Node::Text("int"), _) => "%",
            (Node::Text("unsigned int"), _) => "%u",
            (Node::Text("long"), _) => "%l",
            (Node::Text("unsigned long"), _) => "%ul",
            (Node::Text("long long"), _) => "%ll",
            (Node::Text("unsigned long long"), _) => "%ull",
            (Node::Text("float" | "double" | "long double"), _) => {
                let bits = self.text(value);
                return Some(self.form("(%)[%]", &[type_, bits]));
            }
            _ => {
                let value = self.signed(value);
                return Some(self.form("(%)%", &[type_, value]));
            }
        };
        let value = self.signed(value);
        Some(self.form(form, &[value]))
    }

    fn signed(&mut self, number: &'a str) -> Id {
        let magnitude = self.text(number.trim_start_matches('n'));
        match number.starts_with('n') {
            true => self.form("-%", &[magnitude]),
            false => magnitude,
        }
    }
}
