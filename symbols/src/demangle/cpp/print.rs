//! Prints a tree. A type is printed in two halves, since `void (*` and `)(int)` go around a name.

use std::fmt::Write;

use super::tree::{Id, Ids, Node, Signature, Tree};
use crate::demangle::bounded_text::BoundedText;

/// Substitutions can nest a tree deeper than the symbol does.
const DEEPEST: u32 = 1024;

pub(super) fn spell(tree: &Tree<'_>, root: Id, is_simple: bool) -> Option<String> {
    let mut printer = Printer {
        tree,
        is_simple,
        out: BoundedText::default(),
        depth: 0,
        expansion: None,
        own_arguments: None,
    };
    printer.out.text.reserve(64);
    printer.whole(root, &Scope::Outside)?;
    Some(printer.out.text)
}

/// What template parameters stand for.
enum Scope<'s> {
    /// Nothing, so they are printed by their numbers.
    Outside,
    /// The arguments of the function being printed, which are themselves in the outer scope.
    Function(Ids, &'s Scope<'s>),
    /// What a lambda declares, and after that its `auto` parameters.
    Lambda(Ids),
}

#[derive(Clone, Copy)]
struct Expansion {
    index: usize,
    /// Known once a pack has been met in the pattern.
    length: Option<usize>,
}

struct Printer<'t> {
    tree: &'t Tree<'t>,
    is_simple: bool,
    out: BoundedText,
    depth: u32,
    expansion: Option<Expansion>,
    /// The template arguments of the name being printed, which the type of a conversion operator refers to.
    own_arguments: Option<Ids>,
}

impl<'t> Printer<'t> {
    fn write(&mut self, text: &str) -> Option<()> {
        self.out.write_str(text).ok()
    }

    fn ends_with(&self, text: &str) -> bool {
        self.out.text.ends_with(text)
    }

    /// Each visit counts as text, as a tree can take for ever to print nothing.
    fn descend(&mut self, print: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        self.depth = Some(self.depth + 1).filter(|&depth| depth < DEEPEST)?;
        self.out.skip(" ").ok()?;
        print(self)?;
        self.depth -= 1;
        Some(())
    }

    /// Replaces a template parameter by its argument, and a pack by the element whose turn it is.
    fn resolve<'s>(
        &mut self,
        mut id: Id,
        mut scope: &'s Scope<'s>,
    ) -> (Node<'t>, Id, &'s Scope<'s>) {
        while let Node::Parameter { level: 0, index } = self.tree[id]
            && let Scope::Function(arguments, outer) = *scope
            && let Some(&argument) = self.tree[arguments].get(index as usize)
        {
            (id, scope) = (argument, outer);
            if let (Node::Pack(elements), Some(expansion)) = (self.tree[id], &mut self.expansion) {
                let elements = &self.tree[elements];
                expansion.length.get_or_insert(elements.len());
                id = elements.get(expansion.index).copied().unwrap_or(id);
            }
        }
        (self.tree[id], id, scope)
    }

    fn whole(&mut self, id: Id, scope: &Scope<'_>) -> Option<()> {
        self.left(id, scope)?;
        self.right(id, scope)
    }

    /// All of a node, or of a type the part that goes before a name.
    fn left(&mut self, id: Id, scope: &Scope<'_>) -> Option<()> {
        let (node, _, scope) = self.resolve(id, scope);
        self.descend(|printer| printer.left_of(node, scope))
    }

    fn left_of(&mut self, node: Node<'t>, scope: &Scope<'_>) -> Option<()> {
        match node {
            Node::Text(text) => self.write(text),
            Node::Number(number) => write!(self.out, "{number}").ok(),
            Node::Form(form, children) => self.form(form, children, scope),
            Node::List(separator, elements) => self.list(separator, elements, scope),
            Node::Pack(elements) => self.list(", ", elements, scope),
            Node::Missing => None,
            Node::Nested(outer, name) | Node::Local(outer, name) => {
                match self.tree[outer] {
                    Node::Function(function, mut signature) => {
                        signature.result = None;
                        self.function(function, signature, scope)?;
                    }
                    _ => self.whole(outer, scope)?,
                }
                self.write("::")?;
                self.whole(name, scope)
            }
            Node::Template(name, arguments) => {
                let outer = self.own_arguments.replace(arguments);
                self.whole(name, scope)?;
                self.own_arguments = outer;
                if self.is_simple {
                    return Some(());
                }
                self.write(if self.ends_with("<") { " <" } else { "<" })?;
                self.list(", ", arguments, scope)?;
                self.write(if self.ends_with(">") { " >" } else { ">" })
            }
            Node::Tagged(name, _) if self.is_simple => self.whole(name, scope),
            Node::Tagged(name, tag) => {
                self.whole(name, scope)?;
                self.whole(tag, scope)
            }
            Node::Module(name) | Node::Declaration(name, _) => self.whole(name, scope),
            Node::Standard(class, _) if self.is_simple => write!(self.out, "std::{class}").ok(),
            Node::Standard(class, arguments) => write!(self.out, "std::{class}{arguments}").ok(),
            Node::Structor(tilde, class) => {
                self.write(tilde)?;
                let (name, _) = self.tree.last_part(class);
                match self.tree[name] {
                    Node::Standard(class, _) => self.write(class),
                    _ => self.whole(name, scope),
                }
            }
            Node::Conversion(target) => {
                self.write("operator ")?;
                match self.own_arguments {
                    Some(arguments) => self.whole(target, &Scope::Function(arguments, scope)),
                    None => self.whole(target, scope),
                }
            }
            // These are clang's names for such parameters.
            Node::Lambda { number, .. } if self.is_simple => write!(self.out, "$_{number}").ok(),
            Node::Lambda {
                declarations,
                parameters,
                number,
            } => self.lambda(declarations, parameters, number),
            Node::Function(name, signature) => self.function(name, signature, scope),
            Node::FunctionType(signature) => self.result(signature, scope),
            Node::Pointer(sigil, target) => {
                let (sigil, target, scope) = self.collapse(sigil, target, scope);
                self.left(target, scope)?;
                let opening = self.opening(target, scope);
                write!(self.out, "{opening}{sigil}").ok()
            }
            Node::MemberPointer(class, member) => {
                self.left(member, scope)?;
                let opening = self.opening(member, scope);
                self.write(if opening.is_empty() { " " } else { opening })?;
                self.whole(class, scope)?;
                self.write("::*")
            }
            Node::Qualified(inner, qualifiers) => {
                self.left(inner, scope)?;
                // The argument of a template may have them already.
                let is_repeated = self.ends_with(qualifiers);
                self.write(if is_repeated { "" } else { qualifiers })
            }
            Node::Array(element, _) => self.left(element, scope),
            Node::Parameter { level, index } => self.unbound_parameter(level, index, scope),
            Node::Expansion(pattern) => self.expand(pattern, scope),
            Node::Constraint(clause) => self.whole(clause, &Scope::Outside),
        }
    }

    /// The part of a type that goes after a name.
    fn right(&mut self, id: Id, scope: &Scope<'_>) -> Option<()> {
        let (node, _, scope) = self.resolve(id, scope);
        let (target, scope) = match node {
            Node::FunctionType(signature) => {
                return self.descend(|printer| printer.after_name(signature, scope));
            }
            Node::Array(element, length) => {
                self.write(if self.ends_with("]") { "[" } else { " [" })?;
                self.whole(length, scope)?;
                self.write("]")?;
                return self.descend(|printer| printer.right(element, scope));
            }
            Node::Qualified(inner, _) => {
                return self.descend(|printer| printer.right(inner, scope));
            }
            Node::Pointer(sigil, target) => {
                let (_, target, scope) = self.collapse(sigil, target, scope);
                (target, scope)
            }
            Node::MemberPointer(_, member) => (member, scope),
            _ => return Some(()),
        };
        if !self.opening(target, scope).is_empty() {
            self.write(")")?;
        }
        self.descend(|printer| printer.right(target, scope))
    }

    /// A reference to a reference is one reference, and an rvalue one only if both are.
    fn collapse<'s>(
        &mut self,
        sigil: &'static str,
        target: Id,
        scope: &'s Scope<'s>,
    ) -> (&'static str, Id, &'s Scope<'s>) {
        match (sigil, self.resolve(target, scope)) {
            ("&" | "&&", (Node::Pointer(inner @ ("&" | "&&"), target), _, scope)) => {
                (sigil.min(inner), target, scope)
            }
            _ => (sigil, target, scope),
        }
    }

    /// The bracket that a pointer to this type needs, or nothing.
    fn opening<'s>(&mut self, mut target: Id, mut scope: &'s Scope<'s>) -> &'static str {
        loop {
            (target, scope) = match self.resolve(target, scope) {
                (Node::FunctionType(_), ..) => return "(",
                (Node::Array(..), ..) => return " (",
                (Node::Qualified(inner, _), _, scope) => (inner, scope),
                _ => return "",
            };
        }
    }

    fn function(&mut self, name: Id, signature: Signature, outer: &Scope<'_>) -> Option<()> {
        if self.is_simple {
            return self.whole(name, outer);
        }
        let arguments = self.tree.last_part(name).1;
        let own = arguments.map(|arguments| Scope::Function(arguments, outer));
        let scope = own.as_ref().unwrap_or(outer);
        self.result(signature, scope)?;
        self.whole(name, outer)?;
        self.after_name(signature, scope)
    }

    fn result(&mut self, signature: Signature, scope: &Scope<'_>) -> Option<()> {
        let Some(result) = signature.result else {
            return Some(());
        };
        self.left(result, scope)?;
        // No space follows the `(*` of a pointer to a function or an array.
        let end = self.out.text.len();
        self.right(result, scope)?;
        let is_split = self.out.text.len() > end;
        self.out.text.truncate(end);
        self.write(if is_split { "" } else { " " })
    }

    fn after_name(&mut self, signature: Signature, scope: &Scope<'_>) -> Option<()> {
        self.write("(")?;
        self.list(", ", signature.parameters, scope)?;
        self.write(")")?;
        self.list("", signature.trailers, scope)?;
        (signature.result).map_or(Some(()), |result| self.right(result, scope))
    }

    fn lambda(&mut self, declarations: Ids, parameters: Ids, number: u64) -> Option<()> {
        let scope = Scope::Lambda(declarations);
        self.write("{lambda")?;
        for (index, &declaration) in (0..).zip(&self.tree[declarations]) {
            self.write(if index == 0 { "<" } else { ", " })?;
            self.whole(declaration, &scope)?;
            self.write(" ")?;
            self.unbound_parameter(0, index, &scope)?;
        }
        let is_generic = !self.tree[declarations].is_empty();
        self.write(if is_generic { ">(" } else { "(" })?;
        self.list(", ", parameters, &scope)?;
        write!(self.out, ")#{}}}", number + 1).ok()
    }

    fn unbound_parameter(&mut self, level: u64, index: u64, scope: &Scope<'_>) -> Option<()> {
        let written = match *scope {
            Scope::Lambda(declarations) => {
                let declaration = self.tree[declarations].get(index as usize);
                match declaration.map(|&id| self.tree[id]) {
                    Some(Node::Declaration(_, prefix)) => write!(self.out, "{prefix}{index}"),
                    _ => write!(self.out, "auto:{}", index + 1),
                }
            }
            _ if level == 0 => write!(self.out, "$T{index}"),
            _ => write!(self.out, "$T{level}_{index}"),
        };
        written.ok()
    }

    fn expand(&mut self, pattern: Id, scope: &Scope<'_>) -> Option<()> {
        let (start, length) = (self.out.text.len(), None);
        let outer = self.expansion.replace(Expansion { index: 0, length });
        self.whole(pattern, scope)?;
        let length = self.expansion?.length;
        match length {
            None => self.write("...")?,
            Some(0) => self.out.text.truncate(start),
            Some(_) => {}
        }
        for index in 1..length.unwrap_or(0) {
            self.expansion = Some(Expansion { index, length });
            self.write(", ")?;
            self.whole(pattern, scope)?;
        }
        self.expansion = outer;
        Some(())
    }

    /// An element that prints as nothing, as an empty pack does, gets no separator.
    fn list(&mut self, separator: &str, elements: Ids, scope: &Scope<'_>) -> Option<()> {
        let start = self.out.text.len();
        for &element in &self.tree[elements] {
            let before = self.out.text.len();
            if before > start {
                self.write(separator)?;
            }
            let after = self.out.text.len();
            self.whole(element, scope)?;
            if self.out.text.len() == after {
                self.out.text.truncate(before);
            }
        }
        Some(())
    }

    fn form(&mut self, mut form: &str, children: Ids, scope: &Scope<'_>) -> Option<()> {
        for &child in &self.tree[children] {
            let (text, rest) = form.split_at(form.find(['%', '$'])?);
            self.write(text)?;
            let is_bare = rest.starts_with('%')
                || match self.tree[child] {
                    Node::Nested(_, name) => !matches!(self.tree[name], Node::Template(..)),
                    node => matches!(node, Node::Text(_) | Node::Form("{parm#%}" | "{%}", _)),
                };
            self.write(if is_bare { "" } else { "(" })?;
            self.whole(child, scope)?;
            self.write(if is_bare { "" } else { ")" })?;
            form = &rest[1..];
        }
        self.write(form)
    }
}
