//! What DWARF says of functions and types, in terms that no longer depend on its version.

mod attributes;
mod calls;
mod die;
mod function;
mod location;
mod producer;
mod type_nodes;

pub(crate) use calls::{callee_names, defined_functions};
pub(crate) use die::{Die, bare, children_of, scope_of, truncate};
pub(crate) use function::{Convention, Parameter, Subprogram, Units};
pub(crate) use location::{Base, Fragment, Location, Storage};
pub(crate) use producer::{Compiler, Producer};
pub(crate) use type_nodes::{Array, Enum, Kind, Member, Record, TypeNode, TypeNodes, VariantPart};
