//! Writes C and C++ programs whose oracle is `printf`.

use std::fmt::Write;
use std::rc::Rc;

use fastrand::Rng;

use super::{Use, parameter_count};

const INTEGERS: [&str; 8] = ["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64"];
const TEXTS: [&str; 4] = [
    r#""""#,
    r#""pear""#,
    r#""a \"b\", (c)\n""#,
    r#""\033[2J and more than fits inline""#,
];

/// As `unusual.h` names them.
const CONVENTIONS: [&str; 12] = [
    "",
    "",
    "",
    "",
    "SYSV",
    "WIN64",
    "WIN64",
    "WIN64",
    "WIN64",
    "PRESERVE_NONE",
    "PRESERVE_MOST",
    "VECTOR",
];

#[derive(Clone)]
struct Type {
    /// One word, for which `prelude.h` or the program has a `show_` function.
    name: String,
    /// Writes an initialiser for a random value.
    value: Rc<dyn Fn(&mut Rng) -> String>,
    /// Whether it can be cast to `long`.
    is_scalar: bool,
}

fn scalar(name: &str, value: impl Fn(&mut Rng) -> String + 'static) -> Type {
    Type {
        name: name.to_owned(),
        value: Rc::new(value),
        is_scalar: true,
    }
}

fn compound(name: &str, value: impl Fn(&mut Rng) -> String + 'static) -> Type {
    Type {
        is_scalar: false,
        ..scalar(name, value)
    }
}

fn one_of(choices: &'static [&str]) -> impl Fn(&mut Rng) -> String {
    |rng| choices[rng.usize(..choices.len())].to_owned()
}

fn quarters(rng: &mut Rng) -> String {
    format!("{:?}", f64::from(rng.i32(-400_000..400_000)) / 4.0)
}

fn integer(rng: &mut Rng) -> Type {
    let name = INTEGERS[rng.usize(..INTEGERS.len())];
    scalar(name, move |rng| {
        format!("({name}){}ul", rng.u64(..) >> rng.u32(..64))
    })
}

struct Generator<'a> {
    rng: &'a mut Rng,
    is_cpp: bool,
    /// Whether to use the types and conventions of `unusual.h` too.
    is_unusual: bool,
    source: String,
    structs: Vec<Type>,
}

impl Generator<'_> {
    fn unusual(&mut self) -> Type {
        let small = |rng: &mut Rng| rng.i32(-60..60).to_string();
        let list = move |count| {
            move |rng: &mut Rng| {
                let elements: Vec<_> = (0..count).map(|_| small(rng)).collect();
                format!("{{{}}}", elements.join(", "))
            }
        };
        match self.rng.u32(..14) {
            0 => scalar("bits7", small),
            1 => scalar("bits33", |rng| format!("{}ul", rng.u64(..1 << 33))),
            2 => scalar("bits100", small),
            3 => compound("real16", small),
            4 => compound("real128", quarters),
            5 => compound("decimal", small),
            6 => compound("gaussian", small),
            7 => compound("bytes4", list(4)),
            8 => compound("floats2", list(2)),
            9 => compound("ints4", list(4)),
            10 => compound("doubles1", list(1)),
            11 => compound("gapped", list(2)),
            12 => compound("aligned", list(1)),
            _ => compound("reversed", list(3)),
        }
    }

    fn plain(&mut self) -> Type {
        if self.is_unusual && self.rng.u32(..4) == 0 {
            return self.unusual();
        }
        let complex = |rng: &mut Rng| format!("{} + {}i", quarters(rng), quarters(rng));
        match self.rng.u32(..if self.is_cpp { 36 } else { 31 }) {
            0..12 => integer(self.rng),
            12..15 => scalar("real32", quarters),
            15..18 => scalar("real64", quarters),
            18 => scalar("real80", quarters),
            19 => compound("u128", |rng| format!("(u128){}ul << 50", rng.u64(..))),
            20 => scalar("truth", one_of(&["true", "false"])),
            21 => scalar("letter", one_of(&["'a'", "','", "')'"])),
            22 => compound(["c32", "c64"][self.rng.usize(..2)], complex),
            23 => scalar("text", one_of(&TEXTS)),
            24 => scalar("text", one_of(&["0", TEXTS[1]])),
            25 => scalar("address", |rng| format!("(void *){}ul", rng.u64(1..))),
            26 => scalar("callback", one_of(&["increment", "0"])),
            27 => scalar("color", one_of(&["RED", "BLUE", "BLACK"])),
            28 => scalar("style", one_of(&["BOLD", "(style)3", "(style)10"])),
            29 => compound("number", |rng| format!("{{{}}}", quarters(rng))),
            30 => compound("empty", |_| "{}".into()),
            31 | 32 => compound("string", one_of(&TEXTS)),
            33 | 34 => compound("view", one_of(&TEXTS)),
            _ => scalar("side", one_of(&["Side::left", "Side::right"])),
        }
    }

    /// A struct, one time in `odds`.
    fn any(&mut self, odds: u32) -> Type {
        match self.rng.u32(..odds) {
            0 if !self.structs.is_empty() => {
                self.structs[self.rng.usize(..self.structs.len())].clone()
            }
            _ => self.plain(),
        }
    }

    fn define(&mut self) {
        let name = format!("T{}", self.structs.len());
        let is_packed = self.rng.u32(..12) == 0;
        let (mut members, mut shows, mut fields) = (String::new(), Vec::new(), Vec::new());
        let mut base = String::new();
        if self.is_cpp && !self.structs.is_empty() && self.rng.u32(..10) == 0 && !is_packed {
            let parent = self.structs[self.rng.usize(..self.structs.len())].clone();
            base = format!(": {}", parent.name);
            shows.push(format!("show_{}(p);", parent.name));
            fields.push(parent.value);
        }
        for index in 0..self.rng.usize(1..4) {
            let Type {
                name: of, value, ..
            } = if is_packed {
                integer(self.rng)
            } else {
                self.any(8)
            };
            let label = format!("printf(\"m{index} = \");");
            match self.rng.u32(..12) {
                0 => {
                    let bits = self.rng.u32(2..20);
                    write!(members, "int m{index} : {bits};").unwrap();
                    shows.push(format!("{label} printf(\"%d\", p->m{index});"));
                    let most = 1 << (bits - 1);
                    fields.push(Rc::new(move |rng: &mut Rng| {
                        rng.i32(-most..most).to_string()
                    }));
                }
                1 if of != "letter" && !is_packed => {
                    write!(members, "{of} m{index}[2];").unwrap();
                    let show = |at| format!("show_{of}(&p->m{index}[{at}]);");
                    shows.push(format!(
                        "{label} printf(\"{{\"); {} printf(\", \"); {} printf(\"}}\");",
                        show(0),
                        show(1)
                    ));
                    fields.push(Rc::new(move |rng: &mut Rng| {
                        format!("{{{}, {}}}", value(rng), value(rng))
                    }));
                }
                _ => {
                    write!(members, "{of} m{index};").unwrap();
                    shows.push(format!(
                        "{label} {{ {of} copy = p->m{index}; show_{of}(&copy); }}"
                    ));
                    fields.push(value);
                }
            }
        }
        if self.is_cpp {
            members += &match self.rng.u32(..10) {
                0 => format!("~{name}() {{ HIDE(*this); }}"),
                1 => format!("~{name}() = default;"),
                _ => String::new(),
            };
        }
        let packed = if is_packed {
            "__attribute__((packed))"
        } else {
            ""
        };
        let shows = shows.join(" printf(\", \"); ");
        writeln!(
            self.source,
            "typedef struct {packed} {name} {base} {{ {members} }} {name};
            static void show_{name}({name} const *p) {{ printf(\"{{\"); {shows} printf(\"}}\"); }}"
        )
        .unwrap();
        self.structs.push(compound(&name, move |rng| {
            let values: Vec<_> = fields.iter().map(|value| value(rng)).collect();
            format!("{{{}}}", values.join(", "))
        }));
    }

    /// A variable with a random value, which the optimiser can't see unless it is to be constant.
    fn variable(&mut self, of: &Type, name: &str, usage: Use) -> String {
        let hide = if usage == Use::Constant {
            String::new()
        } else {
            format!("HIDE({name});")
        };
        format!("{} {name} = {}; {hide}", of.name, (of.value)(self.rng))
    }

    /// Writes a function, and one that calls it and prints what it passed and got.
    fn function(&mut self, number: usize) {
        let is_method = self.is_cpp && self.rng.u32(..6) == 0;
        let (mut parameters, mut names, mut shows) = (Vec::new(), Vec::new(), Vec::new());
        let (mut body, mut caller) = (String::new(), String::new());
        if is_method {
            write!(caller, "C{number} object;").unwrap();
            body += "TAKE(this);";
            shows.push("printf(\"%p\", &object);".to_owned());
        }
        for index in 0..parameter_count(self.rng) {
            let (of, usage, name) = (self.any(3), Use::random(self.rng), format!("a{index}"));
            caller += &self.variable(&of, &name, usage);
            match usage {
                Use::Unused => {}
                Use::ByValue | Use::Constant if of.is_scalar => {
                    write!(body, "TAKE({name});").unwrap()
                }
                _ => write!(body, "HIDE({name});").unwrap(),
            }
            let reference = if self.is_cpp && self.rng.u32(..6) == 0 {
                "const &"
            } else {
                ""
            };
            parameters.push(format!("{} {reference} {name}", of.name));
            shows.push(format!("show_{}(&{name});", of.name));
            names.push(name);
        }
        let (result, usage) = (self.any(3), Use::random(self.rng));
        let (mut returns, mut call) = ("void", format!("f{number}({});", names.join(", ")));
        if is_method {
            call.insert_str(0, "object.");
        }
        if self.rng.u32(..8) != 0 {
            returns = &result.name;
            body += &(self.variable(&result, "result", usage) + "return result;");
            call = format!("{returns} result = {call} printf(\" = \"); show_{returns}(&result);");
        }
        let parameters = if parameters.is_empty() {
            "void".to_owned()
        } else {
            parameters.join(", ")
        };
        let convention = match self.is_unusual {
            true => CONVENTIONS[self.rng.usize(..CONVENTIONS.len())],
            false => "",
        };
        let function = format!(
            "__attribute__((noinline)) {convention} {returns} f{number}({parameters}) {{ TAKE({number}); {body} }}"
        );
        let function = match self.rng.u32(..8) {
            _ if is_method => format!("struct C{number} {{ {function} }};"),
            0 => format!("static {function}"),
            _ => function,
        };
        let shows = shows.join(" printf(\", \"); ");
        writeln!(
            self.source,
            "{function}
            void call{number}(void) {{
                {caller}
                printf(\"f{number}(\"); {shows} printf(\")\");
                {call} puts(\"\");
            }}"
        )
        .unwrap();
    }
}

fn program(rng: &mut Rng, functions: usize, is_cpp: bool, is_unusual: bool) -> String {
    let mut generator = Generator {
        rng,
        is_cpp,
        is_unusual,
        source: include_str!("prelude.h").to_owned(),
        structs: Vec::new(),
    };
    if is_unusual {
        generator.source += include_str!("unusual.h");
    }
    (0..10 + functions / 2).for_each(|_| generator.define());
    (0..functions).for_each(|number| generator.function(number));
    let calls: String = (0..functions)
        .map(|number| format!("call{number}();"))
        .collect();
    format!("{}int main(void) {{ {calls} }}\n", generator.source)
}

pub(super) fn c_program(rng: &mut Rng, functions: usize) -> String {
    program(rng, functions, false, false)
}

pub(super) fn cpp_program(rng: &mut Rng, functions: usize) -> String {
    program(rng, functions, true, false)
}

pub(super) fn unusual_c_program(rng: &mut Rng, functions: usize) -> String {
    program(rng, functions, false, true)
}

pub(super) fn unusual_cpp_program(rng: &mut Rng, functions: usize) -> String {
    program(rng, functions, true, true)
}
