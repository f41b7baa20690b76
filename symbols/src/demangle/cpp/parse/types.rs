//! Types: built-in, qualified and compound.

use super::super::tree::{Id, Ids, Node, Signature};
use super::Parser;

/// The name of a type that has a fixed code, and the length of that.
fn builtin(next: [u8; 2]) -> Option<(&'static str, usize)> {
    let name = match next {
        [b'v', _] => "void",
        [b'w', _] => "wchar_t",
        [b'b', _] => "bool",
        [b'c', _] => "char",
        [b'a', _] => "signed char",
        [b'h', _] => "unsigned char",
        [b's', _] => "short",
        [b't', _] => "unsigned short",
        [b'i', _] => "int",
        [b'j', _] => "unsigned int",
        [b'l', _] => "long",
        [b'm', _] => "unsigned long",
        [b'x', _] => "long long",
        [b'y', _] => "unsigned long long",
        [b'n', _] => "__int128",
        [b'o', _] => "unsigned __int128",
        [b'f', _] => "float",
        [b'd', _] => "double",
        [b'e', _] => "long double",
        [b'g', _] => "__float128",
        [b'z', _] => "...",
        [b'D', b'd'] => "decimal64",
        [b'D', b'e'] => "decimal128",
        [b'D', b'f'] => "decimal32",
        [b'D', b'h'] => "half",
        [b'D', b'i'] => "char32_t",
        [b'D', b's'] => "char16_t",
        [b'D', b'u'] => "char8_t",
        [b'D', b'a'] => "auto",
        [b'D', b'c'] => "decltype(auto)",
        [b'D', b'n'] => "decltype(nullptr)",
        [b'D', b'm'] => "std::meta::info",
        _ => return None,
    };
    Some((name, if next[0] == b'D' { 2 } else { 1 }))
}

impl Parser<'_> {
    pub(super) fn type_(&mut self) -> Option<Id> {
        if let Some((name, length)) = builtin(self.peek()) {
            self.take(length)?;
            return Some(self.text(name));
        }
        self.descend(|parser| {
            let parsed = match parser.peek() {
                [b'D', b'F' | b'B' | b'U' | b'A' | b'R' | b'S'] => return parser.number_type(),
                [b'S', _] => match parser.unscoped_name()? {
                    (known, false) => return Some(known),
                    (new, true) => new,
                },
                _ => parser.new_type()?,
            };
            Some(parser.substitutable(parsed))
        })
    }

    /// A type that a later substitution may refer to.
    fn new_type(&mut self) -> Option<Id> {
        let qualifiers = self.qualifiers();
        let node = match self.peek() {
            [b'F', _] | [b'D', b'o' | b'O' | b'w' | b'x'] => self.function_type(qualifiers)?,
            _ if !qualifiers.is_empty() => Node::Qualified(self.type_()?, qualifiers),
            [b'T', b's' | b'u' | b'e'] => return self.take(2).and_then(|_| self.name()),
            [b'T', _] => {
                let parameter = self.template_parameter()?;
                if self.peek()[0] != b'I' || self.is_in_conversion {
                    return Some(parameter);
                }
                self.substitutable(parameter);
                return self.with_template_arguments(parameter);
            }
            [b'D', b't' | b'T'] => return self.decltype(),
            [b'D', b'p' | b'v' | b'k' | b'K' | b'y'] => return self.extended_type(),
            [b'U', b'0'..=b'9'] => {
                self.take(1)?;
                let (qualifier, inner) = (self.simple_id()?, self.type_()?);
                return Some(self.form("% %", &[inner, qualifier]));
            }
            [b'0'..=b'9' | b'N' | b'Z' | b'W' | b'U' | b'L', _] => return self.name(),
            _ => match self.take(1)? {
                "P" => Node::Pointer("*", self.type_()?),
                "R" => Node::Pointer("&", self.type_()?),
                "O" => Node::Pointer("&&", self.type_()?),
                "C" => Node::Qualified(self.type_()?, " _Complex"),
                "G" => Node::Qualified(self.type_()?, " _Imaginary"),
                "M" => Node::MemberPointer(self.type_()?, self.type_()?),
                "A" => {
                    let length = self.length()?;
                    Node::Array(self.type_()?, length)
                }
                "u" => return self.simple_id(),
                _ => return None,
            },
        };
        Some(self.add(node))
    }

    fn extended_type(&mut self) -> Option<Id> {
        match self.take(2)? {
            "Dp" => {
                let pattern = self.type_()?;
                Some(self.add(Node::Expansion(pattern)))
            }
            "Dv" => {
                self.eat("_");
                let (length, element) = (self.length()?, self.type_()?);
                Some(self.form("% __vector(%)", &[element, length]))
            }
            "Dk" => self.form_of("% auto", [Self::name]),
            "DK" => self.form_of("% decltype(auto)", [Self::name]),
            _ => self.form_of("$...[%]", [Self::type_, Self::expression]),
        }
    }

    /// The types of a given width, and fixed-point types.
    fn number_type(&mut self) -> Option<Id> {
        match self.take(2)? {
            "DB" => self.form_of("_BitInt(%)", [Self::length]),
            "DU" => self.form_of("unsigned _BitInt(%)", [Self::length]),
            "DS" => self.form_of("_Sat %", [Self::type_]),
            "DA" => self.form_of("% _Accum", [Self::type_]),
            "DR" => self.form_of("% _Fract", [Self::type_]),
            _ => {
                let bits = self.digits();
                let form = match self.take(1)? {
                    "_" => "_Float%",
                    "x" => "_Float%x",
                    "b" => "std::bfloat%_t",
                    _ => return None,
                };
                let bits = self.text(bits);
                Some(self.form(form, &[bits]))
            }
        }
    }

    /// A number, an expression or nothing, and then `_`.
    fn length(&mut self) -> Option<Id> {
        let length = match self.peek()[0] {
            b'0'..=b'9' | b'_' => {
                let digits = self.digits();
                self.text(digits)
            }
            _ => self.expression()?,
        };
        self.expect("_").map(|()| length)
    }

    pub(super) fn decltype(&mut self) -> Option<Id> {
        self.take(2)?;
        let whole = self.form_of("decltype (%)", [Self::expression])?;
        self.expect("E").map(|()| whole)
    }

    pub(super) fn qualifiers(&mut self) -> &'static str {
        match [self.eat("r"), self.eat("V"), self.eat("K")] {
            [false, false, false] => "",
            [false, false, true] => " const",
            [false, true, false] => " volatile",
            [false, true, true] => " const volatile",
            [true, false, false] => " restrict",
            [true, false, true] => " const restrict",
            [true, true, false] => " volatile restrict",
            [true, true, true] => " const volatile restrict",
        }
    }

    pub(super) fn reference_qualifier(&mut self) -> &'static str {
        if self.eat("R") {
            " &"
        } else if self.eat("O") {
            " &&"
        } else {
            ""
        }
    }

    fn function_type(&mut self, qualifiers: &'static str) -> Option<Node<'static>> {
        let exceptions = if self.eat("Do") {
            self.text(" noexcept")
        } else if self.eat("DO") {
            let condition = self.form_of(" noexcept(%)", [Self::expression])?;
            self.expect("E").map(|()| condition)?
        } else if self.eat("Dw") {
            self.form_of(" throw(%)", [|parser| parser.comma_list(Self::type_)])?
        } else {
            self.text("")
        };
        let is_safe = self.eat("Dx");
        let safety = if is_safe { " transaction_safe" } else { "" };
        self.expect("F")?;
        // It marks `extern "C"`.
        self.eat("Y");
        let (result, parameters) = (self.type_()?, self.parameters()?);
        let reference = self.reference_qualifier();
        self.expect("E")?;
        let [qualifiers, reference, safety] =
            [qualifiers, reference, safety].map(|text| self.text(text));
        let trailers = [qualifiers, reference, safety, exceptions];
        Some(Node::FunctionType(Signature {
            result: Some(result),
            parameters,
            trailers: self.tree.group(&trailers),
        }))
    }

    pub(super) fn parameters(&mut self) -> Option<Ids> {
        let is_end =
            |next: [u8; 2]| b"\0EQ.@_".contains(&next[0]) || matches!(&next, b"RE" | b"OE");
        let parameters = self.list_until(is_end, Self::type_)?;
        match self.tree[parameters] {
            [only] if matches!(self.tree[only], Node::Text("void")) => Some(Ids::default()),
            _ => Some(parameters),
        }
    }
}
