//! Writes Rust programs whose oracle is `{:?}`.

use std::fmt::Write;
use std::rc::Rc;

use fastrand::Rng;

use super::{Use, parameter_count};

const INTEGERS: [&str; 12] = [
    "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "i128", "u128", "isize", "usize",
];
const TEXTS: [&str; 6] = [
    "",
    "pear",
    "a \"b\", (c)\n",
    "naïve 日本",
    "\x1b[2J\0",
    "it's \\ \u{202e}",
];

/// DWARF gives a result without bytes no type, so that it can't be told from `()`.
const PRELUDE: &str = r#"#![allow(warnings)]
use std::{fmt::Debug, hint::black_box, mem::forget, num::NonZeroU32, rc::Rc};
fn report(number: u32, arguments: &[String], result: &dyn Debug) {
    print!("f{number}({})", arguments.join(", "));
    if size_of_val(result) == 0 { println!() } else { println!(" = {result:?}") }
}
"#;

#[derive(Clone)]
struct Type {
    name: String,
    /// Writes an expression for a random value.
    value: Rc<dyn Fn(&mut Rng) -> String>,
    /// Whether it may cross an `extern "C"` boundary.
    is_c: bool,
}

fn new(name: impl Into<String>, value: impl Fn(&mut Rng) -> String + 'static) -> Type {
    Type {
        name: name.into(),
        value: Rc::new(value),
        is_c: false,
    }
}

fn values(types: &[Type], rng: &mut Rng) -> Vec<String> {
    types.iter().map(|of| (of.value)(rng)).collect()
}

fn number(rng: &mut Rng) -> Type {
    let number = match rng.u32(..10) {
        0 => new("f32", |rng| format!("f32::from_bits({})", rng.u32(..))),
        1 => new("f64", |rng| format!("f64::from_bits({})", rng.u64(..))),
        2 => new("bool", |rng| rng.bool().to_string()),
        _ => {
            let name = INTEGERS[rng.usize(..INTEGERS.len())];
            new(name, move |rng| {
                format!("({}u128 as {name})", rng.u128(..) >> rng.u32(..128))
            })
        }
    };
    Type {
        is_c: true,
        ..number
    }
}

fn text(rng: &mut Rng) -> String {
    format!("{:?}", TEXTS[rng.usize(..TEXTS.len())])
}

struct Generator<'a> {
    rng: &'a mut Rng,
    definitions: String,
    /// The structs and enums defined so far.
    defined: Vec<Type>,
}

impl Generator<'_> {
    fn any(&mut self, depth: u32) -> Type {
        match self.rng.u32(..if depth == 0 { 12 } else { 27 }) {
            0..7 => number(self.rng),
            7 => new("char", |rng| {
                format!("{:?}", ['a', '\'', 'é', '\n', '🦀'][rng.usize(..5)])
            }),
            8 => new("&'static str", text),
            9 => new("String", |rng| format!("String::from({})", text(rng))),
            10 => new("()", |_| "()".into()),
            11 => new("NonZeroU32", |rng| {
                format!("NonZeroU32::new({}).unwrap()", rng.u32(1..))
            }),
            12..17 if !self.defined.is_empty() && depth > 1 => {
                self.defined[self.rng.usize(..self.defined.len())].clone()
            }
            12..19 => {
                let fields = self.several(1..4, depth - 1);
                let names: String = fields
                    .iter()
                    .map(|field| field.name.clone() + ",")
                    .collect();
                new(format!("({names})"), move |rng| {
                    format!("({},)", values(&fields, rng).join(", "))
                })
            }
            19..22 => {
                let Type { name, value, .. } = self.any(depth - 1);
                new(format!("Option<{name}>"), move |rng| match rng.u32(..3) {
                    0 => "None".into(),
                    _ => format!("Some({})", value(rng)),
                })
            }
            22 => {
                let (ok, error) = (self.any(depth - 1), self.any(depth - 1));
                new(
                    format!("Result<{}, {}>", ok.name, error.name),
                    move |rng| match rng.bool() {
                        true => format!("Ok({})", (ok.value)(rng)),
                        false => format!("Err({})", (error.value)(rng)),
                    },
                )
            }
            _ => self.container(depth - 1),
        }
    }

    fn container(&mut self, depth: u32) -> Type {
        let (inner, length) = (self.any(depth), self.rng.usize(..4));
        let (form, expression, count) = [
            ("[T; N]", "[V]", length),
            ("Vec<T>", "vec![V]", length),
            ("&'static [T]", "&*Vec::leak(vec![V])", length),
            ("Box<[T]>", "vec![V].into_boxed_slice()", length),
            ("Box<T>", "Box::new(V)", 1),
            ("&'static T", "&*Box::leak(Box::new(V))", 1),
            ("Rc<T>", "Rc::new(V)", 1),
        ][self.rng.usize(..7)];
        let name = form
            .replace('N', &length.to_string())
            .replace('T', &inner.name);
        let (before, after) = expression.rsplit_once('V').unwrap();
        let items = vec![inner; count];
        new(name, move |rng| {
            format!("{before}{}{after}", values(&items, rng).join(", "))
        })
    }

    fn several(&mut self, counts: std::ops::Range<usize>, depth: u32) -> Vec<Type> {
        (0..self.rng.usize(counts))
            .map(|_| self.any(depth))
            .collect()
    }

    /// Defines a struct or an enum.
    fn define(&mut self) {
        let name = format!("T{}", self.defined.len());
        let (is_enum, is_c) = (self.rng.u32(..5) < 2, self.rng.u32(..4) == 0);
        let (depth, has_data) = (self.rng.u32(..3), self.rng.u32(..4) != 0);
        let mut forms = Vec::new();
        for index in 0..if is_enum { self.rng.usize(1..5) } else { 1 } {
            let fields = match is_enum {
                true => self.several(0..if has_data { 3 } else { 1 }, depth),
                false if is_c => (0..self.rng.usize(1..4))
                    .map(|_| number(self.rng))
                    .collect(),
                false => self.several(0..5, depth),
            };
            let head = if is_enum {
                format!("V{index}")
            } else {
                name.clone()
            };
            forms.push((head, fields, self.rng.bool()));
        }
        let declared = forms.iter().map(|(head, fields, is_named)| {
            with_fields(
                head,
                fields.iter().map(|field| field.name.clone()).collect(),
                *is_named,
            )
        });
        let declared = declared.collect::<Vec<_>>().join(", ");
        let definition = match (is_enum, is_c) {
            (true, true) => format!("#[repr(u8)] enum {name} {{ {declared} }}"),
            (true, false) => format!("enum {name} {{ {declared} }}"),
            (false, _) => {
                let end = if declared.ends_with('}') { "" } else { ";" };
                format!(
                    "{} struct {declared}{end}",
                    if is_c { "#[repr(C)]" } else { "" }
                )
            }
        };
        writeln!(self.definitions, "#[derive(Debug)] {definition}").unwrap();
        let path = if is_enum {
            format!("{name}::")
        } else {
            String::new()
        };
        let defined = new(name, move |rng| {
            let (head, fields, is_named) = &forms[rng.usize(..forms.len())];
            path.clone() + &with_fields(head, values(fields, rng), *is_named)
        });
        self.defined.push(Type {
            is_c: is_c && !is_enum,
            ..defined
        });
    }

    fn for_signature(&mut self, is_c: bool) -> Type {
        loop {
            let candidate = self.any(2);
            if candidate.is_c || !is_c {
                return candidate;
            }
        }
    }

    /// Writes a function, and one that calls it and prints what it passed and got.
    fn function(&mut self, number: usize) {
        let is_c = self.rng.u32(..12) == 0;
        let (mut parameters, mut body, mut caller) = (Vec::new(), String::new(), String::new());
        let mut names = Vec::new();
        for index in 0..parameter_count(self.rng) {
            let Type { name, value, .. } = self.for_signature(is_c);
            let usage = Use::random(self.rng);
            let value = opaque(value(self.rng), usage);
            writeln!(
                caller,
                "let a{index}: {name} = {value}; shown.push(format!(\"{{a{index}:?}}\"));"
            )
            .unwrap();
            match usage {
                Use::InMemory => write!(body, "black_box(&a{index});").unwrap(),
                Use::ByValue | Use::Constant => {
                    write!(body, "forget(black_box(a{index}));").unwrap()
                }
                Use::Unused => write!(body, "forget(a{index});").unwrap(),
            }
            parameters.push(format!("a{index}: {name}"));
            names.push(format!("a{index}"));
        }
        let Type { name, value, .. } = self.for_signature(is_c);
        let result = opaque(value(self.rng), Use::random(self.rng));
        let abi = if is_c { "extern \"C\"" } else { "" };
        let (parameters, names) = (parameters.join(", "), names.join(", "));
        writeln!(
            self.definitions,
            "#[inline(never)] {abi} fn f{number}({parameters}) -> {name} {{
                black_box({number}); {body} {result}
            }}
            #[inline(never)] fn call{number}() {{
                let mut shown = Vec::<String>::new();
                {caller}
                let result = f{number}({names});
                report({number}, &shown, &result);
            }}"
        )
        .unwrap();
    }
}

fn opaque(value: String, usage: Use) -> String {
    if usage == Use::Constant {
        value
    } else {
        format!("black_box({value})")
    }
}

fn with_fields(head: &str, fields: Vec<String>, is_named: bool) -> String {
    let named = fields
        .iter()
        .enumerate()
        .map(|(index, field)| format!("m{index}: {field}"));
    match is_named {
        _ if fields.is_empty() => head.to_owned(),
        true => format!("{head} {{ {} }}", named.collect::<Vec<_>>().join(", ")),
        false => format!("{head}({})", fields.join(", ")),
    }
}

pub(super) fn program(rng: &mut Rng, functions: usize) -> String {
    let mut generator = Generator {
        rng,
        definitions: PRELUDE.into(),
        defined: Vec::new(),
    };
    (0..10 + functions / 3).for_each(|_| generator.define());
    (0..functions).for_each(|number| generator.function(number));
    let calls: String = (0..functions)
        .map(|number| format!("call{number}();"))
        .collect();
    format!("{}fn main() {{ {calls} }}\n", generator.definitions)
}
