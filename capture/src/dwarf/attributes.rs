//! The attributes of types that we understand. Any other may change what the bytes mean.

use gimli::{DwAt, DwTag};

use super::die::Die;

/// The attributes that say nothing of the bytes, or that are read for every kind of entry.
const COMMON: [DwAt; 22] = [
    gimli::DW_AT_name,
    gimli::DW_AT_type,
    gimli::DW_AT_byte_size,
    gimli::DW_AT_alignment,
    gimli::DW_AT_sibling,
    gimli::DW_AT_decl_file,
    gimli::DW_AT_decl_line,
    gimli::DW_AT_decl_column,
    gimli::DW_AT_declaration,
    gimli::DW_AT_specification,
    gimli::DW_AT_abstract_origin,
    gimli::DW_AT_signature,
    gimli::DW_AT_accessibility,
    gimli::DW_AT_visibility,
    gimli::DW_AT_artificial,
    gimli::DW_AT_description,
    gimli::DW_AT_linkage_name,
    gimli::DW_AT_MIPS_linkage_name,
    gimli::DW_AT_export_symbols,
    gimli::DW_AT_mutable,
    gimli::DW_AT_GNU_odr_signature,
    // gcc's link to the tags that BTF takes from the source.
    DwAt(0x2139),
];

fn particular(tag: DwTag) -> &'static [DwAt] {
    match tag {
        gimli::DW_TAG_base_type => &[
            gimli::DW_AT_encoding,
            gimli::DW_AT_endianity,
            gimli::DW_AT_bit_size,
        ],
        gimli::DW_TAG_enumeration_type => &[
            gimli::DW_AT_encoding,
            gimli::DW_AT_endianity,
            gimli::DW_AT_enum_class,
        ],
        gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type => &[
            gimli::DW_AT_calling_convention,
            gimli::DW_AT_containing_type,
        ],
        gimli::DW_TAG_member | gimli::DW_TAG_inheritance => &[
            gimli::DW_AT_data_member_location,
            gimli::DW_AT_data_bit_offset,
            gimli::DW_AT_bit_offset,
            gimli::DW_AT_bit_size,
            gimli::DW_AT_virtuality,
            gimli::DW_AT_external,
            gimli::DW_AT_const_value,
        ],
        gimli::DW_TAG_array_type => &[gimli::DW_AT_GNU_vector],
        gimli::DW_TAG_subrange_type => &[gimli::DW_AT_count, gimli::DW_AT_upper_bound],
        _ => &[],
    }
}

/// Whether every attribute of a type, a member or an array's dimension is one that we understand.
pub(super) fn are_understood(die: &Die<'_>) -> bool {
    let particular = particular(die.tag());
    let mut names = die.raw.attrs().iter().map(|attribute| attribute.name());
    names.all(|name| match name {
        // rustc spells out these defaults.
        gimli::DW_AT_address_class | gimli::DW_AT_lower_bound => die.bits(name) == Some(0),
        _ => COMMON.contains(&name) || particular.contains(&name),
    })
}
