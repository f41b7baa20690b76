//! What futures need of DWARF beyond a type's layout: paths, lines, and what was inlined.

use std::collections::{HashMap, HashSet};

use fntrace_symbols::{Entry, Unit};
use gimli::{DwAt, DwTag, UnitOffset};

use crate::dwarf::{Die, bare, children_of};

/// The names of the function that drops a value: before rustc 1.97, and since.
pub(super) const DROP_GLUE: [&str; 2] = ["drop_in_place", "drop_glue"];

/// Whether a function of this name is what rustc makes of an async fn, block or closure.
pub(super) fn is_async_body(name: &str) -> bool {
    name.starts_with("{async_")
}

/// The path of a function, and the name of a type that it awaits.
pub(super) type AwaitKey<'a> = (Vec<&'a str>, &'a str);

/// Where the types of one unit are declared. DWARF has no link from an entry to its parent.
#[derive(Default)]
pub(super) struct Scopes<'a> {
    /// Each namespace and type, with its name and its parent.
    named: HashMap<UnitOffset, (&'a str, Option<UnitOffset>)>,
    /// The namespace or type that each function is declared in.
    function_scopes: HashMap<UnitOffset, UnitOffset>,
    /// The types of async fns and blocks.
    pub(super) futures: Vec<UnitOffset>,
    /// The variables for awaited values, each with the namespace of its function.
    awaitees: Vec<(UnitOffset, Entry<'a>)>,
    /// `core::task::Context`.
    pub(super) context: Option<UnitOffset>,
}

impl<'a> Scopes<'a> {
    pub(super) fn new(unit: Unit<'a>) -> Self {
        let mut scopes = Self::default();
        let mut open: Vec<(isize, UnitOffset)> = Vec::new();
        let is_wanted = |tag| {
            matches!(
                tag,
                gimli::DW_TAG_namespace | gimli::DW_TAG_structure_type | gimli::DW_TAG_variable
            )
        };
        let name_if_wanted = |tag| is_wanted(tag).then_some(gimli::DW_AT_name);
        for below in unit.root().descendants_with(name_if_wanted) {
            let (depth, offset, tag) = (below.depth, below.entry.offset, below.tag());
            while open.pop_if(|outer| outer.0 >= depth).is_some() {}
            let outer = open.last().map(|outer| outer.1);
            if let (gimli::DW_TAG_subprogram, Some(outer)) = (tag, outer) {
                scopes.function_scopes.insert(offset, outer);
            }
            if !is_wanted(tag) {
                continue;
            }
            let name = below.value.and_then(|name| unit.text(name));
            let name = name.unwrap_or_default();
            if tag == gimli::DW_TAG_variable {
                let scope = outer.filter(|_| name == "__awaitee");
                (scopes.awaitees).extend(scope.map(|scope| (scope, below.entry)));
                continue;
            }
            scopes.named.insert(offset, (name, outer));
            open.push((depth, offset));
            if tag == gimli::DW_TAG_structure_type && name.starts_with("{async_") {
                scopes.futures.push(offset);
            }
            if name == "Context" && scopes.path(offset) == ["core", "task", "wake", "Context"] {
                scopes.context = Some(offset);
            }
        }
        scopes
    }

    /// The lines that await a closure of their function, by that function's path and the type's name.
    /// Where a macro awaits, these give the line that uses the macro. A future's states give its body.
    pub(super) fn closure_awaits(&self) -> impl Iterator<Item = (AwaitKey<'a>, (String, u32))> {
        self.awaitees.iter().filter_map(|&(scope, variable)| {
            let of = Die::read(variable)?.follow(gimli::DW_AT_type)?;
            let name = Some(of.name()).filter(|name| name.contains("{closure_env#"))?;
            let line = variable.declared_at()?;
            Some(((self.path(scope), name), (line.file.to_string(), line.line)))
        })
    }

    /// The path of the namespace or type that a function is declared in.
    pub(super) fn scope_path(&self, function: UnitOffset) -> Option<Vec<&'a str>> {
        Some(self.path(*self.function_scopes.get(&function)?))
    }

    /// The names of a namespace or type and of those around it, outermost first.
    pub(super) fn path(&self, offset: UnitOffset) -> Vec<&'a str> {
        let up = |scope: &&(&str, Option<UnitOffset>)| self.named.get(&scope.1?);
        let chain = std::iter::successors(self.named.get(&offset), up);
        let mut path: Vec<_> = chain.map(|scope| scope.0).collect();
        path.reverse();
        path
    }
}

/// A type's path as the source would have it. A future goes by its async fn.
pub(super) fn spell(path: &[&str]) -> String {
    let parts = path.iter().map(|part| bare(part));
    let parts = parts.filter(|part| !part.starts_with("{async_fn"));
    Vec::from_iter(parts).join("::").replace("_env#", "#")
}

/// The line of each state of a future: that of an await, or for the first state, of its beginning.
pub(super) fn state_lines(future: Entry<'_>) -> HashMap<u128, (String, u32)> {
    let parts = children_of(future).filter(|part| part.tag() == gimli::DW_TAG_variant_part);
    let line = |variant: Die| {
        let line = variant.children().next()?.entry().declared_at()?;
        let state = variant.bits(gimli::DW_AT_discr_value)?;
        Some((state, (line.file.to_string(), line.line)))
    };
    let variants = parts.flat_map(|part| part.children());
    variants.filter_map(line).collect()
}

/// The entry that lists a function's parameters and generic arguments.
pub(super) fn origin(function: Entry<'_>) -> Option<Die<'_>> {
    let die = Die::read(function)?;
    let origin = die.link(gimli::DW_AT_abstract_origin);
    origin.map_or(Some(die), Die::read)
}

/// The compiler of a unit, as in `rustc 1.91.0`.
pub(super) fn compiler_of(unit: Unit<'_>) -> Option<String> {
    let producer = unit.text(unit.root().inherited(gimli::DW_AT_producer)?.1)?;
    Some(match producer.split_once("rustc version ") {
        Some((_, rest)) => format!("rustc {}", rest.split([' ', ')']).next()?),
        None => producer.to_owned(),
    })
}

/// The type of the first parameter that a function lists.
pub(super) fn receiver(function: Entry<'_>) -> Option<Entry<'_>> {
    // What rustc has inlined by itself has variables for its parameters.
    let is_parameter =
        |child: &Die| child.tag() == gimli::DW_TAG_formal_parameter || child.name() == "self";
    let first = origin(function)?.children().find(is_parameter)?;
    first.link(gimli::DW_AT_type)
}

pub(super) fn type_arguments(function: Entry<'_>) -> impl Iterator<Item = Entry<'_>> {
    let origin = origin(function).into_iter();
    origin
        .flat_map(|function| function.children())
        .filter(|child| child.tag() == gimli::DW_TAG_template_type_parameter)
        .filter_map(|child| child.link(gimli::DW_AT_type))
}

/// The attribute that leads from an inlined call to its callee, for [`Entry::descendants_with`].
pub(super) fn origin_if_inlined(tag: DwTag) -> Option<DwAt> {
    (tag == gimli::DW_TAG_inlined_subroutine).then_some(gimli::DW_AT_abstract_origin)
}

/// A function that was inlined.
pub(super) struct Callee<'a> {
    pub(super) name: &'a str,
    pub(super) entry: Entry<'a>,
}

/// The async bodies that were inlined into a function, and the other callees with this prefix.
pub(super) fn inlined<'a>(function: Entry<'a>, prefix: &str) -> Vec<Callee<'a>> {
    #[expect(clippy::mutable_key_type, reason = "an entry hashes by its place")]
    let mut seen = HashSet::new();
    let descendants = function.descendants_with(origin_if_inlined);
    let callees = descendants.filter_map(|below| {
        let entry = function.unit.follow(below.value?)?;
        let name = seen.insert(entry).then(|| entry.name())?;
        (name.starts_with(prefix) || is_async_body(name)).then_some(Callee { name, entry })
    });
    callees.collect()
}
