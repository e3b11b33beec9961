//! The numbers of a member file. Reading them is most of the time that loading a set takes.

const ZEROS: u64 = u64::from_le_bytes(*b"00000000");
const EACH_BYTE: u64 = u64::from_le_bytes([1; 8]);
/// The powers of ten that a double holds exactly.
const POWERS: [f64; 23] = {
    let mut powers = [1.0; 23];
    let mut i = 1;
    while i < powers.len() {
        powers[i] = powers[i - 1] * 10.0;
        i += 1;
    }
    powers
};

/// The number whose eight decimal digits are the bytes of `digits`, from the lowest byte on.
#[inline(always)]
fn eight_digits(digits: u64) -> u64 {
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    (fours & 0xffff) * 10_000 + (fours >> 32)
}

/// The form `1.2345E-02` with so many decimals. The digits and the power of ten are both exact,
/// so one division rounds correctly.
#[inline(always)]
fn with_decimals<const COUNT: usize>(text: &[u8; 16], decimals: u64) -> Option<(f64, usize)> {
    let [letter, sign, tens, units, after] = *text[2 + COUNT..].first_chunk()?;
    let [first, tens, units] = [text[0], tens, units].map(|digit| digit.wrapping_sub(b'0'));
    if first > 9 || tens > 9 || units > 9 || text[1] != b'.' || letter | 0x20 != b'e' {
        return None;
    }
    // In ASCII, a comma lies between the plus and the minus.
    let direction = i32::from(b',') - i32::from(sign);
    if direction.abs() != 1 || after > b' ' {
        return None;
    }
    let exponent = direction * i32::from(tens * 10 + units);
    let power = POWERS.get(usize::try_from(COUNT as i32 - exponent).ok()?)?;
    let digits =
        u64::from(first) * 10u64.pow(COUNT as u32) + eight_digits(decimals << (64 - 8 * COUNT));
    Some((digits as i64 as f64 / power, 6 + COUNT))
}

/// A file keeps to one number of decimals. Branching on it lets the processor start on the next
/// number before it knows where this one ends.
#[inline(always)]
fn usual(text: &[u8; 16]) -> Option<(f64, usize)> {
    let decimals = u64::from_le_bytes(*text[2..].first_chunk()?) ^ ZEROS;
    let above_nine = (decimals.wrapping_add(0x76 * EACH_BYTE) | decimals) & (0x80 * EACH_BYTE);
    match above_nine.trailing_zeros() / 8 {
        5 => with_decimals::<5>(text, decimals),
        6 => with_decimals::<6>(text, decimals),
        7 => with_decimals::<7>(text, decimals),
        8 => with_decimals::<8>(text, decimals),
        _ => None,
    }
}

/// The finite number at the start of `text`, and its length.
#[inline(always)]
pub fn leading_number(text: &[u8]) -> Option<(f64, usize)> {
    let negative = text.first() == Some(&b'-');
    let quick = if negative {
        (text[1..].first_chunk().and_then(usual)).map(|(value, length)| (-value, length + 1))
    } else {
        text.first_chunk().and_then(usual)
    };
    quick.or_else(|| any_form(text))
}

#[inline(never)]
fn any_form(text: &[u8]) -> Option<(f64, usize)> {
    let parsed = fast_float2::parse_partial::<f64, _>(text).ok();
    parsed.filter(|(value, _)| value.is_finite())
}

#[cfg(test)]
mod tests {
    use super::leading_number;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(5000))]

        #[test]
        fn numbers_are_those_of_the_standard_library(
            word in r"-?[0-9]\.[0-9]{0,10}[eE][+-]?[0-2]?[0-9]{1,2}",
            after in r"[ \n\t][ 0-9.eE+-]{16}",
        ) {
            let expected: f64 = word.parse().unwrap();
            let found = leading_number(format!("{word}{after}").as_bytes());
            let found = found.map(|(value, length)| (value.to_bits(), length));
            prop_assert_eq!(found, Some((expected.to_bits(), word.len())));
        }
    }
}
