//! Floating-point numbers as text, including the two wide kinds that Rust has no type for.

/// Gives nothing for an unknown size, or for bits that are no number.
pub(crate) fn text(bits: u128, size: u8) -> Option<String> {
    match size {
        4 => Some(format!("{:?}", f32::from_bits(bits as u32))),
        8 => Some(format!("{:?}", f64::from_bits(bits as u64))),
        10 => {
            let (head, fraction) = ((bits >> 64) as u16, bits & u128::from(u64::MAX >> 1));
            // The x87 spells out the leading bit, and rejects a number that has the wrong one.
            let is_valid = (bits >> 63 & 1 == 1) == (head & MAX_EXPONENT != 0);
            is_valid.then(|| wide(head, fraction, 63, 18))
        }
        16 => Some(wide((bits >> 112) as u16, bits & u128::MAX >> 16, 112, 33)),
        _ => None,
    }
}

const MAX_EXPONENT: u16 = 0x7fff;

/// `head` holds the sign and the exponent. The text is rounded to `precision` digits.
fn wide(head: u16, fraction: u128, fraction_bits: u32, precision: usize) -> String {
    const BIAS: i32 = 16383;
    let sign = if head > MAX_EXPONENT { "-" } else { "" };
    let (mantissa, exponent) = match (head & MAX_EXPONENT, fraction) {
        (MAX_EXPONENT, 0) => return format!("{sign}inf"),
        (MAX_EXPONENT, _) => return "NaN".to_owned(),
        (0, 0) => return format!("{sign}0.0"),
        (0, _) => (fraction, 1),
        (exponent, _) => (fraction | 1 << fraction_bits, i32::from(exponent)),
    };
    let exponent = exponent - BIAS - fraction_bits as i32;
    // m / 2^n is m * 5^n / 10^n.
    let factor = if exponent < 0 { 5 } else { 2 };
    let exact = decimal_product(mantissa, factor, exponent.unsigned_abs());
    let mut power = exact.len() as i32 - 1 + exponent.min(0);

    let padded = format!("{exact:0<width$}", width = precision + 1);
    let leading = padded.bytes().take(precision + 1);
    let leading = leading.fold(0, |sum, digit| sum * 10 + u128::from(digit - b'0'));
    let rounded = ((leading + 5) / 10).to_string();
    power += (rounded.len() - precision) as i32;
    sign.to_owned() + &place_point(rounded.trim_end_matches('0'), power)
}

/// The digits of `mantissa * factor^count`.
fn decimal_product(mantissa: u128, factor: u64, mut count: u32) -> String {
    const LIMB: u64 = 1_000_000_000;
    let limb = |index| (mantissa / u128::from(LIMB).pow(index) % u128::from(LIMB)) as u64;
    let mut limbs: Vec<u64> = (0..4).map(limb).collect();
    while count > 0 {
        let step = count.min(12);
        count -= step;
        let mut carry = 0;
        for limb in &mut limbs {
            let product = *limb * factor.pow(step) + carry;
            (*limb, carry) = (product % LIMB, product / LIMB);
        }
        if carry > 0 {
            limbs.push(carry);
        }
    }
    let digits = String::from_iter(limbs.iter().rev().map(|limb| format!("{limb:09}")));
    digits.trim_start_matches('0').to_owned()
}

/// Writes `d.ddd * 10^power` as `{:?}` writes an `f64`.
fn place_point(digits: &str, power: i32) -> String {
    let whole = power.unsigned_abs() as usize + 1;
    match power {
        -4..0 => format!("0.{}{digits}", "0".repeat(whole - 2)),
        0..16 if digits.len() <= whole => format!("{digits:0<whole$}.0"),
        0..16 => format!("{}.{}", &digits[..whole], &digits[whole..]),
        _ if digits.len() == 1 => format!("{digits}e{power}"),
        _ => format!("{}.{}e{power}", &digits[..1], &digits[1..]),
    }
}

#[cfg(test)]
mod tests {
    use super::text;

    #[test]
    fn long_doubles_keep_their_range_and_precision() {
        for (bits, expected) in [
            (0x3ffb_cccc_cccc_cccc_cccd, "0.1"),
            (0xc000_a000_0000_0000_0000, "-2.5"),
            (0x4005_c800_0000_0000_0000, "100.0"),
            (0x4000_c90f_daa2_2168_c235, "3.14159265358979324"),
            (0x3ffe_ffff_ffff_ffff_ffff, "1.0"),
            (0x7ffe_ffff_ffff_ffff_ffff, "1.18973149535723177e4932"),
            (1, "3.6451995318824746e-4951"),
            (0xffff_8000_0000_0000_0000, "-inf"),
        ] {
            assert_eq!(text(bits, 10).as_deref(), Some(expected));
        }
        assert_eq!(text(0x4000_0000_0000_0000_0000, 10), None);
        assert_eq!(text(0x3fff_8000 << 96, 16).as_deref(), Some("1.5"));
    }
}
