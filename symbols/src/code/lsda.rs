//! Landing pads, from the call-site tables that C, C++ and Rust personality routines share.

use gimli::constants::{
    DW_EH_PE_absptr, DW_EH_PE_omit, DW_EH_PE_pcrel, DW_EH_PE_sdata2, DW_EH_PE_sdata4,
    DW_EH_PE_sdata8, DW_EH_PE_sleb128, DW_EH_PE_udata2, DW_EH_PE_udata4, DW_EH_PE_udata8,
    DW_EH_PE_uleb128, DwEhPe,
};
use gimli::{EndianSlice, LittleEndian, Reader};

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// Adds the landing pads of the `size` bytes of code at `start`, whose table is `lsda` and lies at
/// `lsda_address`. A malformed table gives the pads before the damage.
pub(super) fn add_landing_pads(
    lsda: &[u8],
    lsda_address: u64,
    start: u64,
    size: u64,
    pads: &mut Vec<u64>,
) -> Option<()> {
    let mut input = Bytes::new(lsda, LittleEndian);
    // Split functions keep their pads in another part, which LPStart names.
    let encoding = DwEhPe(input.read_u8().ok()?);
    let base = if encoding == DW_EH_PE_omit {
        start
    } else if encoding.application() == DW_EH_PE_pcrel {
        read_value(&mut input, encoding)?.wrapping_add(lsda_address + 1)
    } else {
        read_value(&mut input, encoding)?
    };
    if DwEhPe(input.read_u8().ok()?) != DW_EH_PE_omit {
        input.read_uleb128().ok()?;
    }
    let encoding = DwEhPe(input.read_u8().ok()?);
    let length = input.read_uleb128().ok()?;
    let mut sites = input.split(length as usize).ok()?;
    // Clang lets the table of one part run on into those of the next.
    for _ in 0..size {
        if sites.is_empty() || read_value(&mut sites, encoding)? >= size {
            break;
        }
        let _length = read_value(&mut sites, encoding)?;
        let pad = read_value(&mut sites, encoding)?;
        let _action = sites.read_uleb128().ok()?;
        if pad != 0 {
            pads.push(base.wrapping_add(pad));
        }
    }
    Some(())
}

#[expect(non_upper_case_globals, reason = "DWARF's own names")]
fn read_value(input: &mut Bytes<'_>, encoding: DwEhPe) -> Option<u64> {
    match encoding.format() {
        DW_EH_PE_absptr | DW_EH_PE_udata8 | DW_EH_PE_sdata8 => input.read_u64().ok(),
        DW_EH_PE_uleb128 => input.read_uleb128().ok(),
        DW_EH_PE_sleb128 => input.read_sleb128().ok().map(|value| value as u64),
        DW_EH_PE_udata2 => input.read_u16().ok().map(u64::from),
        DW_EH_PE_udata4 => input.read_u32().ok().map(u64::from),
        DW_EH_PE_sdata2 => input.read_i16().ok().map(|value| value as u64),
        DW_EH_PE_sdata4 => input.read_i32().ok().map(|value| value as u64),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::add_landing_pads;

    fn pads(lsda: &[u8]) -> Vec<u64> {
        let mut pads = Vec::new();
        add_landing_pads(lsda, 0x9000, 0x1000, 0x100, &mut pads);
        pads
    }

    #[test]
    fn pads_count_from_the_function() {
        let sites = [4, 5, 0x20, 0, 9, 5, 0, 0];
        assert_eq!(
            pads(&[&[0xff, 0xff, 0x01, 8], &sites[..]].concat()),
            [0x1020]
        );
    }

    #[test]
    fn pads_count_from_a_relative_lpstart() {
        let lpstart = (0x5000i32 - 0x9001).to_le_bytes();
        let rest = [0x9b, 0x11, 0x01, 4, 4, 5, 0x20, 1];
        assert_eq!(pads(&[&[0x1b], &lpstart[..], &rest[..]].concat()), [0x5020]);
    }
}
