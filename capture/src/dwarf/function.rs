//! A function's parameters and result, and who compiled it.

use std::collections::HashMap;

use fntrace_symbols::{Entry, Unit};
use fntrace_values::Language;

use super::location::{Base, Location, frame_base};
use super::{Item, Nodes, text};

/// What matters of a compiler is what its optimiser may do to a call without saying so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Compiler {
    /// Passes every argument, and gives a function with another signature another name.
    Gcc,
    /// Leaves unused arguments out of calls, and marks a function whose signature it changes.
    Llvm,
    /// Before version 15 it did not mark them.
    OldLlvm,
}

pub(crate) struct Subprogram<'a> {
    pub(crate) name: &'a str,
    pub(crate) language: Language,
    pub(crate) compiler: Compiler,
    pub(crate) parameters: Vec<Parameter<'a>>,
    pub(crate) result: Option<Entry<'a>>,
    pub(crate) is_variadic: bool,
    /// False for a C function in the old style, whose `float`s arrive as `double`s.
    pub(crate) is_prototyped: bool,
    /// Whether it is marked as having lost or changed some parameters, or its result.
    pub(crate) is_rewritten: bool,
    /// Whether it is marked as following a convention that we don't know.
    pub(crate) is_foreign: bool,
    /// Whether it is optimised, and only its own unit can call it.
    pub(crate) is_optimisers_own: bool,
    pub(crate) frame_base: Option<Base>,
}

impl<'a> Subprogram<'a> {
    /// Whether its first parameter is a closure's environment, or an async function's state.
    pub(crate) fn lists_environment(&self, nodes: &mut Nodes<'a>) -> bool {
        self.name.starts_with('{')
            && (self.parameters.first())
                .is_some_and(|it| it.name.is_empty() && nodes.get(it.of).name.contains("_env#"))
    }
}

pub(crate) struct Parameter<'a> {
    pub(crate) name: &'a str,
    pub(crate) of: Entry<'a>,
    /// Whether the compiler added it, as it does `this`.
    pub(crate) is_artificial: bool,
    pub(crate) locations: Vec<Location>,
    pub(crate) constant: Option<u128>,
}

#[derive(Clone, Copy)]
struct About {
    language: Language,
    is_c: bool,
    compiler: Compiler,
}

/// What is known of the units seen so far.
#[derive(Default)]
pub(crate) struct Units<'a> {
    about: HashMap<Unit<'a>, Option<About>>,
    has_types: HashMap<Unit<'a>, bool>,
}

impl<'a> Units<'a> {
    /// Gives nothing unless the function's whole signature is there.
    pub(crate) fn subprogram(&mut self, entry: Entry<'a>, address: u64) -> Option<Subprogram<'a>> {
        let concrete = Item::read(entry)?;
        let origin = concrete.link(gimli::DW_AT_abstract_origin);
        let origin = origin.and_then(Item::read);
        let source = origin.as_ref().unwrap_or(&concrete).unit;
        let about = self.about(source).or_else(|| self.about(entry.unit))?;
        if !*self
            .has_types
            .entry(source)
            .or_insert_with(|| has_types(source))
        {
            return None;
        }

        let (own, mut is_variadic) = parameter_items(&concrete);
        let mut parameters = Vec::new();
        if let Some(origin) = &origin {
            // An instance may leave parameters out, or have them in another order.
            let (declared, is_declared_variadic) = parameter_items(origin);
            is_variadic |= is_declared_variadic;
            for (index, item) in declared.iter().enumerate() {
                let is_instance =
                    |own: &&Item<'a>| own.link(gimli::DW_AT_abstract_origin) == Some(item.entry());
                let instance = own.iter().find(is_instance);
                // gcc declares hidden parameters that only some variants of a constructor take.
                if instance.is_some() || index == 0 || !item.has(gimli::DW_AT_artificial) {
                    parameters.push(parameter(item, instance, address)?);
                }
            }
        }
        if parameters.is_empty() {
            for item in &own {
                parameters.push(parameter(item, Some(item), address)?);
            }
        }

        let declaration = concrete
            .link(gimli::DW_AT_specification)
            .and_then(Item::read);
        if let Some(declaration) = declaration.filter(|_| about.compiler != Compiler::Gcc) {
            restore_omitted(&mut parameters, &parameter_items(&declaration).0, address)?;
        }

        let has = |name| entry.inherited(name).is_some();
        let result = match entry.inherited(gimli::DW_AT_type) {
            Some((unit, value)) => Some(unit.follow(value)?),
            None => None,
        };
        let convention = match entry.inherited(gimli::DW_AT_calling_convention) {
            Some((_, gimli::AttributeValue::CallingConvention(convention))) => convention,
            _ => gimli::DW_CC_normal,
        };
        let is_optimised = has(gimli::DW_AT_call_all_calls) || has(gimli::DW_AT_GNU_all_call_sites);
        let name = entry.inherited(gimli::DW_AT_name);
        Some(Subprogram {
            name: name
                .and_then(|(unit, name)| text(unit, name))
                .unwrap_or_default(),
            language: about.language,
            compiler: about.compiler,
            parameters,
            result,
            is_variadic,
            is_prototyped: !about.is_c || has(gimli::DW_AT_prototyped),
            is_rewritten: convention == gimli::DW_CC_nocall,
            is_foreign: !matches!(convention, gimli::DW_CC_nocall | gimli::DW_CC_normal),
            is_optimisers_own: is_optimised && !has(gimli::DW_AT_external),
            frame_base: frame_base(&concrete),
        })
    }

    fn about(&mut self, unit: Unit<'a>) -> Option<About> {
        *self.about.entry(unit).or_insert_with(|| about(unit))
    }
}

fn about(unit: Unit<'_>) -> Option<About> {
    let offset = unit.gimli().header.root_offset();
    let root = Item::read(Entry { unit, offset })?;
    let code = root
        .die
        .attr_value_raw(gimli::DW_AT_language)?
        .udata_value()?;
    let name = gimli::DwLang(code as u16).static_string()?;
    let is_c = matches!(name.strip_prefix("DW_LANG_C"), Some(year) if year.chars().all(|c| c.is_ascii_digit()));
    let language = match name {
        "DW_LANG_Rust" => Language::Rust,
        _ if is_c || name.starts_with("DW_LANG_C_plus_plus") => Language::C,
        _ => return None,
    };
    Some(About {
        language,
        is_c,
        compiler: compiler(root.text(gimli::DW_AT_producer).unwrap_or_default()),
    })
}

fn compiler(producer: &str) -> Compiler {
    let number_after = |words| {
        let (_, rest) = producer.split_once(words)?;
        rest.split('.').next()?.parse::<u32>().ok()
    };
    let marks_changes = number_after("clang version ").is_some_and(|major| major >= 15)
        || number_after("rustc version 1.").is_some_and(|minor| minor >= 65);
    match producer {
        _ if producer.starts_with("GNU ") => Compiler::Gcc,
        _ if marks_changes => Compiler::Llvm,
        _ => Compiler::OldLlvm,
    }
}

/// With `-g1` or `debug = "limited"`, every function seems to take and return nothing.
fn has_types(unit: Unit<'_>) -> bool {
    let search = || {
        let mut entries = unit.gimli().unit.entries_raw(None)?;
        while !entries.is_empty() {
            if let Some(shape) = entries.read_abbreviation()? {
                if shape
                    .attributes()
                    .iter()
                    .any(|it| it.name() == gimli::DW_AT_type)
                {
                    return Ok(true);
                }
                entries.skip_attributes(shape.attributes())?;
            }
        }
        gimli::Result::Ok(false)
    };
    search().unwrap_or(false)
}

/// Also gives whether more arguments may follow.
fn parameter_items<'a>(function: &Item<'a>) -> (Vec<Item<'a>>, bool) {
    let (mut items, mut is_variadic) = (Vec::new(), false);
    for child in function.children() {
        match child.tag() {
            gimli::DW_TAG_formal_parameter => items.push(child),
            gimli::DW_TAG_GNU_formal_parameter_pack => items.extend(child.children()),
            gimli::DW_TAG_unspecified_parameters => is_variadic = true,
            // Parameters come before these, which are most of a function's entries.
            gimli::DW_TAG_lexical_block | gimli::DW_TAG_inlined_subroutine => break,
            _ => {}
        }
    }
    (items, is_variadic)
}

fn parameter<'a>(
    declared: &Item<'a>,
    instance: Option<&Item<'a>>,
    address: u64,
) -> Option<Parameter<'a>> {
    let (unit, of) = declared.entry().inherited(gimli::DW_AT_type)?;
    let name = declared.entry().inherited(gimli::DW_AT_name);
    Some(Parameter {
        name: name
            .and_then(|(unit, name)| text(unit, name))
            .unwrap_or_default(),
        of: unit.follow(of)?,
        is_artificial: declared.has(gimli::DW_AT_artificial),
        locations: instance.map_or_else(Vec::new, |it| Location::earliest(it, address)),
        constant: instance.and_then(|it| it.bits(gimli::DW_AT_const_value)),
    })
}

/// Clang may leave an unused parameter out of a method's definition, but not of its declaration.
fn restore_omitted<'a>(
    parameters: &mut Vec<Parameter<'a>>,
    declared: &[Item<'a>],
    address: u64,
) -> Option<()> {
    let omitted = declared.len().saturating_sub(parameters.len());
    if omitted == 0 {
        return Some(());
    }
    let declared = declared.iter().map(|item| parameter(item, None, address));
    let mut declared: Vec<_> = declared.collect::<Option<_>>()?;
    for (index, own) in parameters.drain(..).enumerate() {
        // It has moved up by as many places as there are omitted ones before it.
        let mut places = declared[index..=index + omitted].iter_mut().filter(|it| {
            it.is_artificial == own.is_artificial && (own.is_artificial || it.of == own.of)
        });
        if let (Some(only), None) = (places.next(), places.next()) {
            *only = own;
        }
    }
    *parameters = declared;
    Some(())
}
