//! Parses a symbol by recursive descent. Functions are named after the rules of the ABI's grammar.

mod expressions;
mod names;
mod templates;
mod types;

use super::tree::{Id, Ids, Node, Signature, Tree};

/// Keeps the stack small. Real names nest to about a hundred levels.
const DEEPEST: u32 = 512;
/// Keeps every index within 32 bits.
const LONGEST: usize = 1 << 24;

/// Takes what follows `_Z`. Gives the tree, its root, and a suffix such as `.cold`.
pub(super) fn symbol(mangled: &str) -> Option<(Tree<'_>, Id, &str)> {
    let parse = |has_gcc_scopes| {
        let mut parser = Parser {
            rest: mangled,
            tree: Tree::with_capacity(mangled.len()),
            substitutions: Vec::with_capacity(32),
            open_lists: Vec::with_capacity(16),
            depth: 0,
            is_in_conversion: false,
            last_constraint: None,
            has_gcc_scopes,
        };
        let root = parser.encoding()?;
        let is_whole = matches!(parser.peek(), [0 | b'.' | b'@', _]);
        is_whole.then_some((parser.tree, root, parser.rest))
    };
    let second_try = || mangled.contains("sr").then(|| parse(true))?;
    (mangled.len() < LONGEST).then(|| parse(false).or_else(second_try))?
}

struct Parser<'a> {
    rest: &'a str,
    tree: Tree<'a>,
    /// What `S_`, `S0_` and so on stand for.
    substitutions: Vec<Id>,
    /// The elements so far of the lists that are being parsed, the innermost last.
    open_lists: Vec<Id>,
    depth: u32,
    /// In `operator T<int>`, the arguments are the operator's and not those of `T`.
    is_in_conversion: bool,
    /// The requires-clause of the template arguments that ended last.
    last_constraint: Option<Id>,
    /// gcc writes `A::x` as `sr1A1x`, and the ABI as `sr1AE1x`. Only the whole symbol tells which.
    has_gcc_scopes: bool,
}

impl<'a> Parser<'a> {
    /// The next two bytes, with zeroes past the end.
    fn peek(&self) -> [u8; 2] {
        let byte = |at| self.rest.as_bytes().get(at).copied().unwrap_or(0);
        [byte(0), byte(1)]
    }

    fn take(&mut self, length: usize) -> Option<&'a str> {
        let taken;
        (taken, self.rest) = self.rest.split_at_checked(length)?;
        Some(taken)
    }

    fn take_while(&mut self, is_wanted: impl Fn(&u8) -> bool) -> &'a str {
        let length = self.rest.bytes().take_while(is_wanted).count();
        self.take(length).unwrap_or_default()
    }

    fn eat(&mut self, code: &str) -> bool {
        let rest = self.rest.strip_prefix(code);
        rest.inspect(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, code: &str) -> Option<()> {
        self.eat(code).then_some(())
    }

    fn digits(&mut self) -> &'a str {
        self.take_while(u8::is_ascii_digit)
    }

    /// `_` is 0, `0_` is 1, and so on.
    fn index(&mut self, radix: u32) -> Option<u64> {
        let digits = self.take_while(|&byte| char::from(byte).is_digit(radix));
        self.expect("_")?;
        match digits {
            "" => Some(0),
            _ => Some(u64::from(u32::from_str_radix(digits, radix).ok()?) + 1),
        }
    }

    fn add(&mut self, node: Node<'a>) -> Id {
        self.tree.add(node)
    }

    fn text(&mut self, text: &'a str) -> Id {
        self.add(Node::Text(text))
    }

    /// The number of something that has no name, counted from 1.
    fn ordinal(&mut self) -> Option<Id> {
        let number = self.index(10)? + 1;
        Some(self.add(Node::Number(number)))
    }

    fn form(&mut self, form: &'static str, children: &[Id]) -> Id {
        let children = self.tree.group(children);
        self.add(Node::Form(form, children))
    }

    /// A form whose children are what these rules parse, in turn.
    fn form_of<const N: usize>(&mut self, form: &'static str, rules: [Rule<'a>; N]) -> Option<Id> {
        let start = self.open_lists.len();
        for rule in rules {
            let child = rule(self)?;
            self.open_lists.push(child);
        }
        let children = self.close_list(start);
        Some(self.add(Node::Form(form, children)))
    }

    fn close_list(&mut self, start: usize) -> Ids {
        let ids = self.tree.group(&self.open_lists[start..]);
        self.open_lists.truncate(start);
        ids
    }

    fn list_until(&mut self, is_end: fn([u8; 2]) -> bool, element: Rule<'a>) -> Option<Ids> {
        let start = self.open_lists.len();
        while !is_end(self.peek()) {
            let id = element(self)?;
            self.open_lists.push(id);
        }
        Some(self.close_list(start))
    }

    /// Parses elements up to an `E`, which it takes too.
    fn list(&mut self, element: Rule<'a>) -> Option<Ids> {
        let ids = self.list_until(|next| next[0] == b'E', element)?;
        self.expect("E").map(|()| ids)
    }

    fn comma_list(&mut self, element: Rule<'a>) -> Option<Id> {
        let ids = self.list(element)?;
        Some(self.add(Node::List(", ", ids)))
    }

    /// Every cycle in the grammar passes through here.
    fn descend<T>(&mut self, rule: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth = Some(self.depth + 1).filter(|&depth| depth < DEEPEST)?;
        let parsed = rule(self);
        self.depth -= 1;
        parsed
    }

    fn substitutable(&mut self, id: Id) -> Id {
        self.substitutions.push(id);
        id
    }

    fn encoding(&mut self) -> Option<Id> {
        self.descend(|parser| match parser.peek() {
            [b'T' | b'G', _] => parser.special_name(),
            _ => parser.function_or_variable(),
        })
    }

    fn function_or_variable(&mut self) -> Option<Id> {
        let (name, member) = self.name_and_qualifiers()?;
        if matches!(self.peek(), [0 | b'E' | b'.' | b'@', _]) {
            return Some(name);
        }
        let (last, arguments) = self.tree.last_part(name);
        let constraint = arguments.and(self.last_constraint);
        let mut trailers = Vec::new();
        for qualifier in [member.qualifiers, member.reference] {
            trailers.extend((!qualifier.is_empty()).then(|| self.text(qualifier)));
        }
        if self.eat("Ua9enable_ifI") {
            let conditions = self.comma_list(Self::template_argument)?;
            trailers.push(self.form(" [enable_if:%]", &[conditions]));
        }
        let has_result = arguments.is_some()
            && !matches!(self.tree[last], Node::Structor(..) | Node::Conversion(_));
        let result = match has_result {
            true => Some(self.type_()?),
            false => None,
        };
        let mut parameters = self.parameters()?;
        if member.has_explicit_object {
            let mut all = self.tree[parameters].to_vec();
            *all.first_mut()? = self.form("this %", all.get(..1)?);
            parameters = self.tree.group(&all);
        }
        trailers.extend(constraint.into_iter().chain(self.requires_clause()?));
        let trailers = self.tree.group(&trailers);
        let signature = Signature {
            result,
            parameters,
            trailers,
        };
        Some(self.add(Node::Function(name, signature)))
    }

    /// Code and data that the compiler makes, in `c++filt`'s words. A thunk keeps a name of its own,
    /// or each call through it would count twice.
    fn special_name(&mut self) -> Option<Id> {
        if let [b'T', kind @ (b'h' | b'v')] = self.peek() {
            self.take(1)?;
            self.call_offset()?;
            return match kind {
                b'h' => self.form_of("non-virtual thunk to %", [Self::encoding]),
                _ => self.form_of("virtual thunk to %", [Self::encoding]),
            };
        }
        let (form, rule): (_, Rule<'a>) = match self.take(2)? {
            "Tc" => {
                self.call_offset()?;
                self.call_offset()?;
                ("covariant return thunk to %", Self::encoding)
            }
            "GT" if self.eat("t") => ("transaction clone for %", Self::encoding),
            "GT" if self.eat("n") => ("non-transaction clone for %", Self::encoding),
            "GA" => ("hidden alias for %", Self::encoding),
            "GI" => ("initializer for module %", |parser| {
                parser.module_name(None)?
            }),
            "TH" => ("TLS init function for %", Self::name),
            "TW" => ("TLS wrapper function for %", Self::name),
            "GV" => ("guard variable for %", Self::name),
            "TV" => ("vtable for %", Self::type_),
            "TT" => ("VTT for %", Self::type_),
            "TI" => ("typeinfo for %", Self::type_),
            "TS" => ("typeinfo name for %", Self::type_),
            "TA" => ("template parameter object for %", Self::template_argument),
            "GR" => {
                let name = self.name()?;
                let number = Node::Number(self.index(36).unwrap_or(0));
                let number = self.add(number);
                return Some(self.form("reference temporary #% for %", &[number, name]));
            }
            "TC" => {
                let (whole, _offset, base) = (self.type_()?, self.index(10)?, self.type_()?);
                return Some(self.form("construction vtable for %-in-%", &[base, whole]));
            }
            _ => return None,
        };
        self.form_of(form, [rule])
    }

    fn call_offset(&mut self) -> Option<()> {
        let fields = match self.take(1)? {
            "h" => 1,
            "v" => 2,
            _ => return None,
        };
        (0..fields).try_for_each(|_| {
            self.eat("n");
            self.digits();
            self.expect("_")
        })
    }
}

type Rule<'a> = fn(&mut Parser<'a>) -> Option<Id>;
