//! A function's parameters and result, and who compiled it.

use std::collections::HashMap;

use fntrace_symbols::{Entry, Unit};
use fntrace_values::Language;

use super::location::{Base, Location, frame_base};
use super::{Compiler, Item, Nodes, Producer, text};

/// LLVM's number for Microsoft's convention.
const DW_CC_LLVM_WIN64: gimli::DwCc = gimli::DwCc(0xc1);

/// What DWARF says of a function's calling convention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Convention {
    /// The language's own. gcc and rustc say so whatever the source asks for.
    Usual,
    /// Microsoft's.
    Win64,
    /// One that we don't know.
    Foreign,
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
    pub(crate) convention: Convention,
    /// Whether the compiler made it up, as it does the body of a parallel region.
    pub(crate) is_artificial: bool,
    /// Whether it is optimised, and only its own unit can call it.
    pub(crate) is_optimisers_own: bool,
    /// False only if the compiler has plainly left it as the source has it.
    pub(crate) may_be_optimised: bool,
    /// Whether its first call is one of mcount, which gcc makes outside any convention.
    pub(crate) is_profiled: bool,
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

/// What is known of the units seen so far.
#[derive(Default)]
pub(crate) struct Units<'a> {
    producers: HashMap<Unit<'a>, Option<Producer<'a>>>,
    has_types: HashMap<Unit<'a>, bool>,
}

impl<'a> Units<'a> {
    /// Gives nothing unless the function's whole signature is there.
    pub(crate) fn subprogram(&mut self, entry: Entry<'a>, address: u64) -> Option<Subprogram<'a>> {
        let concrete = Item::read(entry)?;
        let origin = concrete.link(gimli::DW_AT_abstract_origin);
        let origin = origin.and_then(Item::read);
        let source = origin.as_ref().unwrap_or(&concrete).unit;
        let producer = self.producer(entry)?;
        let (language, compiler) = (producer.language()?, producer.compiler());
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
        if let Some(declaration) = declaration.filter(|_| compiler != Compiler::Gcc) {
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
        // Unoptimised code keeps each parameter in a slot of its own frame.
        let locations = || parameters.iter().flat_map(|parameter| &parameter.locations);
        let has_slots =
            locations().all(Location::is_fixed_slot) && locations().any(Location::is_in_own_frame);
        Some(Subprogram {
            may_be_optimised: producer.has_optimised() || !has_slots,
            name: name
                .and_then(|(unit, name)| text(unit, name))
                .unwrap_or_default(),
            language,
            compiler,
            parameters,
            result,
            is_variadic,
            is_prototyped: producer.language_name() != "C" || has(gimli::DW_AT_prototyped),
            is_rewritten: convention == gimli::DW_CC_nocall,
            convention: match convention {
                _ if !producer.follows_known_conventions() => Convention::Foreign,
                gimli::DW_CC_nocall | gimli::DW_CC_normal => Convention::Usual,
                DW_CC_LLVM_WIN64 => Convention::Win64,
                _ => Convention::Foreign,
            },
            is_artificial: has(gimli::DW_AT_artificial),
            is_profiled: producer.has_profiled(),
            is_optimisers_own: is_optimised && !has(gimli::DW_AT_external),
            frame_base: frame_base(&concrete),
        })
    }

    /// That of the source. After link-time optimisation the code is in another unit.
    pub(crate) fn producer(&mut self, function: Entry<'a>) -> Option<Producer<'a>> {
        let origin = Item::read(function)?.link(gimli::DW_AT_abstract_origin);
        let mut of = |unit| *(self.producers.entry(unit)).or_insert_with(|| Producer::of(unit));
        (origin.and_then(|origin| of(origin.unit))).or_else(|| of(function.unit))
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
