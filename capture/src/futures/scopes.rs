//! What futures need of DWARF beyond a type's layout: paths, lines, and what was inlined.

use std::collections::{HashMap, HashSet};

use fntrace_symbols::{Entry, Unit};
use gimli::UnitOffset;

use crate::dwarf::{Item, bare, text};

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
    homes: HashMap<UnitOffset, UnitOffset>,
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
        // What comes before a damaged entry is still good.
        let _ = scopes.read(unit);
        scopes
    }

    fn read(&mut self, unit: Unit<'a>) -> gimli::Result<()> {
        let mut entries = unit.gimli().unit.entries_raw(None)?;
        let mut open: Vec<(isize, UnitOffset)> = Vec::new();
        while !entries.is_empty() {
            let (depth, offset) = (entries.next_depth(), entries.next_offset());
            let Some(shape) = entries.read_abbreviation()? else {
                continue;
            };
            entries.skip_attributes(shape.attributes())?;
            while open.pop_if(|it| it.0 >= depth).is_some() {}
            if shape.tag() == gimli::DW_TAG_subprogram {
                self.homes.extend(open.last().map(|home| (offset, home.1)));
            }
            if !matches!(
                shape.tag(),
                gimli::DW_TAG_namespace | gimli::DW_TAG_structure_type | gimli::DW_TAG_variable
            ) {
                continue;
            }
            let name = Item::read(Entry { unit, offset }).map_or("", |it| it.name());
            if shape.tag() == gimli::DW_TAG_variable {
                let scope = open.last().filter(|_| name == "__awaitee");
                (self.awaitees).extend(scope.map(|it| (it.1, Entry { unit, offset })));
                continue;
            }
            self.named
                .insert(offset, (name, open.last().map(|it| it.1)));
            open.push((depth, offset));
            if shape.tag() == gimli::DW_TAG_structure_type && name.starts_with("{async_") {
                self.futures.push(offset);
            }
            if name == "Context" && self.path(offset) == ["core", "task", "wake", "Context"] {
                self.context = Some(offset);
            }
        }
        Ok(())
    }

    /// The lines that await a closure of their function, by that function's path and the type's name.
    /// Where a macro awaits, these have the line that uses it, and a future's states the macro's own.
    pub(super) fn closure_awaits(&self) -> impl Iterator<Item = (AwaitKey<'a>, (String, u32))> {
        self.awaitees.iter().filter_map(|&(scope, variable)| {
            let of = Item::read(Item::read(variable)?.link(gimli::DW_AT_type)?)?;
            let name = Some(of.name()).filter(|it| it.contains("{closure_env#"))?;
            let line = variable.declared_at()?;
            Some(((self.path(scope), name), (line.file.to_string(), line.line)))
        })
    }

    /// The path of the namespace or type that a function is declared in.
    pub(super) fn home(&self, function: UnitOffset) -> Option<Vec<&'a str>> {
        Some(self.path(*self.homes.get(&function)?))
    }

    /// Outermost first.
    pub(super) fn path(&self, offset: UnitOffset) -> Vec<&'a str> {
        let up = |it: &&(&str, Option<UnitOffset>)| self.named.get(&it.1?);
        let chain = std::iter::successors(self.named.get(&offset), up);
        let mut path: Vec<_> = chain.map(|it| it.0).collect();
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
    let parts = Item::read(future).into_iter().flat_map(|it| it.children());
    let parts = parts.filter(|it| it.tag() == gimli::DW_TAG_variant_part);
    let line = |variant: Item| {
        let line = variant.children().next()?.entry().declared_at()?;
        let state = variant.bits(gimli::DW_AT_discr_value)?;
        Some((state, (line.file.to_string(), line.line)))
    };
    parts
        .flat_map(|it| it.children())
        .filter_map(line)
        .collect()
}

/// The entry that lists a function's parameters and generic arguments.
pub(super) fn origin(function: Entry<'_>) -> Option<Item<'_>> {
    let item = Item::read(function)?;
    let origin = item.link(gimli::DW_AT_abstract_origin);
    origin.map_or(Some(item), Item::read)
}

/// With its generic arguments.
pub(super) fn name_of(function: Entry<'_>) -> &str {
    let name = function.inherited(gimli::DW_AT_name);
    (name.and_then(|(unit, name)| text(unit, name))).unwrap_or_default()
}

/// The compiler of a unit, as in `rustc 1.91.0`.
pub(super) fn compiler_of(unit: Unit<'_>) -> Option<String> {
    let offset = unit.gimli().header.root_offset();
    let (_, producer) = Entry { unit, offset }.inherited(gimli::DW_AT_producer)?;
    let producer = text(unit, producer)?;
    Some(match producer.split_once("rustc version ") {
        Some((_, rest)) => format!("rustc {}", rest.split([' ', ')']).next()?),
        None => producer.to_owned(),
    })
}

/// The type of the first parameter that a function lists.
pub(super) fn receiver(function: Entry<'_>) -> Option<Entry<'_>> {
    // What rustc has inlined by itself has variables for its parameters.
    let is_parameter =
        |child: &Item| child.tag() == gimli::DW_TAG_formal_parameter || child.name() == "self";
    let first = origin(function)?.children().find(is_parameter)?;
    first.link(gimli::DW_AT_type)
}

pub(super) fn type_arguments(function: Entry<'_>) -> impl Iterator<Item = Entry<'_>> {
    let children = origin(function).into_iter().flat_map(|it| it.children());
    children
        .filter(|it| it.tag() == gimli::DW_TAG_template_type_parameter)
        .filter_map(|it| it.link(gimli::DW_AT_type))
}

/// A function that was inlined.
pub(super) struct Callee<'a> {
    pub(super) name: &'a str,
    pub(super) entry: Entry<'a>,
}

/// Of what was inlined into a function, the async bodies and the functions whose names begin so.
pub(super) fn inlined<'a>(function: Entry<'a>, prefix: &str) -> Vec<Callee<'a>> {
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    let unit = function.unit;
    let Ok(mut entries) = unit.gimli().unit.entries_at_offset(function.offset) else {
        return found;
    };
    let _ = entries.next_dfs();
    while let Some(die) = (entries.next_dfs().ok().flatten()).filter(|it| it.depth() > 0) {
        let mut wanted = || {
            let entry = unit.follow(die.attr_value(gimli::DW_AT_abstract_origin)?)?;
            let name = seen.insert(entry).then(|| name_of(entry))?;
            (name.starts_with(prefix) || is_async_body(name)).then_some(Callee { name, entry })
        };
        if die.tag() == gimli::DW_TAG_inlined_subroutine {
            found.extend(wanted());
        }
    }
    found
}
