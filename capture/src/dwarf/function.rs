//! A function's parameters and result, and who compiled it.

use std::collections::HashMap;

use fntrace_symbols::{Entry, Unit};
use fntrace_values::Language;

use super::die::Die;
use super::location::{Base, Location, frame_base};
use super::producer::{Compiler, Producer};
use super::type_nodes::TypeNodes;
use crate::arch::dwarf::DW_CC_ALTERNATE;

/// What DWARF says of a function's calling convention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Convention {
    /// The language's own. gcc and rustc say so whatever the source asks for.
    Usual,
    /// The processor's second convention, which a function can ask for with an attribute.
    Alternate,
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
    pub(crate) is_optimised_and_local: bool,
    /// False only if the compiler has plainly left it as the source has it.
    pub(crate) may_be_optimised: bool,
    /// Whether its first call is one of mcount, which gcc makes outside any convention.
    pub(crate) is_profiled: bool,
    pub(crate) frame_base: Option<Base>,
}

impl<'a> Subprogram<'a> {
    /// Whether its first parameter is a closure's environment, or an async function's state.
    pub(crate) fn lists_environment(&self, nodes: &mut TypeNodes<'a>) -> bool {
        self.name.starts_with('{')
            && (self.parameters.first()).is_some_and(|first| {
                first.name.is_empty() && nodes.get(first.of).name.contains("_env#")
            })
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
        let concrete = Die::read(entry)?;
        let origin = concrete.follow(gimli::DW_AT_abstract_origin);
        let source = origin.as_ref().unwrap_or(&concrete).unit;
        let producer = self.producer(entry)?;
        let (language, compiler) = (producer.language()?, producer.compiler());
        // With `-g1` or `debug = "limited"`, every function seems to take and return nothing.
        let has_types = || (source.root().descendants()).any(|below| below.has(gimli::DW_AT_type));
        if !*self.has_types.entry(source).or_insert_with(has_types) {
            return None;
        }

        let (own, mut is_variadic) = parameter_dies(&concrete);
        let mut parameters = Vec::new();
        if let Some(origin) = &origin {
            // An instance may leave parameters out, or have them in another order.
            let (declared, is_declared_variadic) = parameter_dies(origin);
            is_variadic |= is_declared_variadic;
            for (index, die) in declared.iter().enumerate() {
                let is_instance =
                    |own: &&Die<'a>| own.link(gimli::DW_AT_abstract_origin) == Some(die.entry());
                let instance = own.iter().find(is_instance);
                // gcc declares hidden parameters that only some variants of a constructor take.
                if instance.is_some() || index == 0 || !die.has(gimli::DW_AT_artificial) {
                    parameters.push(parameter(die, instance, address)?);
                }
            }
        }
        if parameters.is_empty() {
            for die in &own {
                parameters.push(parameter(die, Some(die), address)?);
            }
        }

        let declaration = concrete.follow(gimli::DW_AT_specification);
        if let Some(declaration) = declaration.filter(|_| compiler != Compiler::Gcc) {
            restore_omitted(&mut parameters, &parameter_dies(&declaration).0, address)?;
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

        // Unoptimised code keeps each parameter in a slot of its own frame.
        let locations = || parameters.iter().flat_map(|parameter| &parameter.locations);
        let has_slots =
            locations().all(Location::is_fixed_slot) && locations().any(Location::is_in_own_frame);
        Some(Subprogram {
            may_be_optimised: producer.asks_for_optimisation() || !has_slots,
            name: entry.name(),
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
                DW_CC_ALTERNATE => Convention::Alternate,
                _ => Convention::Foreign,
            },
            is_artificial: has(gimli::DW_AT_artificial),
            is_profiled: producer.calls_mcount(),
            is_optimised_and_local: is_optimised && !has(gimli::DW_AT_external),
            frame_base: frame_base(&concrete),
        })
    }

    /// The producer of the function's source. After link-time optimisation the code is in another unit.
    pub(crate) fn producer(&mut self, function: Entry<'a>) -> Option<Producer<'a>> {
        let origin = Die::read(function)?.link(gimli::DW_AT_abstract_origin);
        let mut of = |unit| *(self.producers.entry(unit)).or_insert_with(|| Producer::of(unit));
        (origin.and_then(|origin| of(origin.unit))).or_else(|| of(function.unit))
    }
}

/// A function's parameters, and whether more arguments may follow.
fn parameter_dies<'a>(function: &Die<'a>) -> (Vec<Die<'a>>, bool) {
    let (mut dies, mut is_variadic) = (Vec::new(), false);
    for child in function.children() {
        match child.tag() {
            gimli::DW_TAG_formal_parameter => dies.push(child),
            gimli::DW_TAG_GNU_formal_parameter_pack => dies.extend(child.children()),
            gimli::DW_TAG_unspecified_parameters => is_variadic = true,
            // Parameters come before these, which are most of a function's entries.
            gimli::DW_TAG_lexical_block | gimli::DW_TAG_inlined_subroutine => break,
            _ => {}
        }
    }
    (dies, is_variadic)
}

fn parameter<'a>(
    declared: &Die<'a>,
    instance: Option<&Die<'a>>,
    address: u64,
) -> Option<Parameter<'a>> {
    let (unit, of) = declared.entry().inherited(gimli::DW_AT_type)?;

    Some(Parameter {
        name: declared.entry().name(),
        of: unit.follow(of)?,
        is_artificial: declared.has(gimli::DW_AT_artificial),
        locations: instance.map_or_else(Vec::new, |die| Location::earliest(die, address)),
        constant: instance.and_then(|die| die.bits(gimli::DW_AT_const_value)),
    })
}

/// Clang may leave an unused parameter out of a method's definition, but not of its declaration.
fn restore_omitted<'a>(
    parameters: &mut Vec<Parameter<'a>>,
    declared: &[Die<'a>],
    address: u64,
) -> Option<()> {
    let omitted = declared.len().saturating_sub(parameters.len());
    if omitted == 0 {
        return Some(());
    }
    let declared = declared.iter().map(|die| parameter(die, None, address));
    let mut declared: Vec<_> = declared.collect::<Option<_>>()?;
    for (index, own) in parameters.drain(..).enumerate() {
        // It has moved up by as many places as there are omitted ones before it.
        let is_alike = |place: &&mut Parameter<'a>| {
            place.is_artificial == own.is_artificial && (own.is_artificial || place.of == own.of)
        };
        let mut places = declared[index..=index + omitted]
            .iter_mut()
            .filter(is_alike);
        if let (Some(only), None) = (places.next(), places.next()) {
            *only = own;
        }
    }
    *parameters = declared;
    Some(())
}
