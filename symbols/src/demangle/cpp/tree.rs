//! What a symbol is parsed into. A substitution makes a node the child of several others.

use std::ops::Index;

/// A node's place in its [`Tree`].
#[derive(Clone, Copy)]
pub(super) struct Id(u32);

/// Some nodes of a [`Tree`], in order.
#[derive(Clone, Copy, Default)]
pub(super) struct Ids {
    start: u32,
    end: u32,
}

#[derive(Clone, Copy)]
pub(super) enum Node<'a> {
    Text(&'a str),
    Number(u64),
    /// Text in which each `%` stands for the next child, and each `$` for the next as an operand.
    Form(&'static str, Ids),
    /// Nodes with this separator between them.
    List(&'static str, Ids),
    /// A substitution that refers to nothing. The simple spelling seldom needs it.
    Missing,

    /// A scope, and a name in it.
    Nested(Id, Id),
    /// A function, and a name inside it.
    Local(Id, Id),
    Template(Id, Ids),
    /// A name, and what only the full spelling adds to it: an ABI tag, or a module.
    Tagged(Id, Id),
    /// The name of a module, which a substitution may stand for.
    Module(Id),
    /// An abbreviation such as `Ss`: a class in `std`, and its template arguments.
    Standard(&'static str, &'static str),
    /// A constructor or destructor: nothing or a tilde, and the class.
    Structor(&'static str, Id),
    /// `operator TYPE`.
    Conversion(Id),
    Lambda {
        declarations: Ids,
        parameters: Ids,
        /// Counts from 0 in its scope.
        number: u64,
    },
    /// A lambda's template parameter: what it is, as in `typename`, and how its name begins.
    Declaration(Id, &'static str),
    Function(Id, Signature),

    FunctionType(Signature),
    /// `*`, `&` or `&&`, and the target.
    Pointer(&'static str, Id),
    /// A class, and its member's type.
    MemberPointer(Id, Id),
    /// A type, and its qualifiers after a space.
    Qualified(Id, &'static str),
    /// The element type, and the length.
    Array(Id, Id),

    /// A template parameter. What it stands for depends on where it is printed.
    Parameter {
        level: u64,
        index: u64,
    },
    /// The arguments of one template parameter pack.
    Pack(Ids),
    /// A pattern, which is printed once for each element of the pack in it.
    Expansion(Id),
    /// An expression after `requires`, whose template parameters are never substituted.
    Constraint(Id),
}

#[derive(Clone, Copy)]
pub(super) struct Signature {
    pub(super) result: Option<Id>,
    pub(super) parameters: Ids,
    /// Qualifiers, `noexcept` and constraints, each after a space.
    pub(super) trailers: Ids,
}

pub(super) struct Tree<'a> {
    nodes: Vec<Node<'a>>,
    children: Vec<Id>,
}

impl<'a> Tree<'a> {
    pub(super) fn with_capacity(capacity: usize) -> Self {
        Tree {
            nodes: Vec::with_capacity(capacity),
            children: Vec::with_capacity(capacity),
        }
    }

    pub(super) fn add(&mut self, node: Node<'a>) -> Id {
        self.nodes.push(node);
        Id(self.nodes.len() as u32 - 1)
    }

    pub(super) fn group(&mut self, ids: &[Id]) -> Ids {
        let start = self.children.len() as u32;
        self.children.extend_from_slice(ids);
        let end = self.children.len() as u32;
        Ids { start, end }
    }

    /// The last part of a name, with its template arguments if it has any.
    pub(super) fn last_part(&self, mut name: Id) -> (Id, Option<Ids>) {
        let mut arguments = None;
        loop {
            name = match self[name] {
                Node::Nested(_, inner) | Node::Local(_, inner) | Node::Tagged(inner, _) => inner,
                Node::Template(inner, ids) => {
                    arguments.get_or_insert(ids);
                    inner
                }
                _ => return (name, arguments),
            };
        }
    }
}

impl<'a> Index<Id> for Tree<'a> {
    type Output = Node<'a>;

    fn index(&self, id: Id) -> &Node<'a> {
        &self.nodes[id.0 as usize]
    }
}

impl Index<Ids> for Tree<'_> {
    type Output = [Id];

    fn index(&self, ids: Ids) -> &[Id] {
        &self.children[ids.start as usize..ids.end as usize]
    }
}
