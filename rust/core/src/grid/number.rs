//! The numbers of a member file. Reading them is most of the time that loading a set takes.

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

/// One byte for each character of `1.2345E-02`, by whether it is a digit, the point or the letter.
const fn pattern(decimals: usize, [digit, point, letter]: [u8; 3]) -> u128 {
    let mut bytes = [0; 16];
    let mut i = 0;
    while i < decimals + 6 {
        bytes[i] = digit;
        i += 1;
    }
    (bytes[1], bytes[decimals + 2], bytes[decimals + 3]) = (point, letter, 0);
    u128::from_le_bytes(bytes)
}

/// The form `1.2345E-02`. The digits and the power of ten are both exact, so one division rounds
/// correctly.
#[inline(always)]
fn scientific<const DECIMALS: usize>(text: &[u8]) -> Option<(f64, usize)> {
    let text: &[u8; 16] = text.first_chunk()?;
    let offsets = u128::from_le_bytes(*text) ^ const { pattern(DECIMALS, *b"0.E") };
    // A digit stays below 16 if 6 is added, and the letter may be of either case.
    let raised = offsets.wrapping_add(const { pattern(DECIMALS, [6, 0, 0]) });
    let strays = (offsets | raised) & const { pattern(DECIMALS, [0xf0, 0xff, 0xdf]) };
    // In ASCII, a comma lies between the plus and the minus.
    let direction = i32::from(b',') - i32::from(text[DECIMALS + 3]);
    if strays != 0 || direction.abs() != 1 {
        return None;
    }
    let digit = |place: usize| text[place] - b'0';
    let exponent = direction * i32::from(10 * digit(DECIMALS + 4) + digit(DECIMALS + 5));
    let power = POWERS.get(usize::try_from(DECIMALS as i32 - exponent).ok()?)?;
    let decimals = eight_digits(((offsets >> 16) as u64) << (64 - 8 * DECIMALS));
    let digits = u64::from(digit(0)) * 10u64.pow(DECIMALS as u32) + decimals;
    Some((digits as i64 as f64 / power, DECIMALS + 6))
}

/// The finite number at the start of `text`, and its length.
#[inline(never)]
pub fn leading_number(text: &[u8]) -> Option<(f64, usize)> {
    let parsed = fast_float2::parse_partial::<f64, _>(text).ok();
    parsed.filter(|(value, _)| value.is_finite())
}

#[inline(always)]
fn after_spaces(mut text: &[u8]) -> &[u8] {
    while let [b' ', rest @ ..] = text {
        text = rest;
    }
    text
}

fn row<'a, const DECIMALS: usize>(mut text: &'a [u8], into: &mut [f64]) -> Option<&'a [u8]> {
    for slot in into {
        text = after_spaces(text);
        let quick = match text {
            [b'-', rest @ ..] => scientific::<DECIMALS>(rest).map(|(v, length)| (-v, length + 1)),
            _ => scientific::<DECIMALS>(text),
        };
        let length;
        (*slot, length) = quick.or_else(|| leading_number(text))?;
        text = match text.get(length..)? {
            [b' ', rest @ ..] => rest,
            rest @ [b'\n', ..] => rest,
            _ => return None,
        };
    }
    after_spaces(text).strip_prefix(b"\n")
}

/// Fills a row from a line of just so many numbers and spaces, and returns what follows the line.
/// Any other line is left to the caller.
pub type RowReader = for<'a> fn(&'a [u8], &mut [f64]) -> Option<&'a [u8]>;

/// The reader that is quickest for numbers like those at the start of `text`.
pub fn row_reader(text: &[u8]) -> RowReader {
    let after_point = text.iter().take(200).skip_while(|&&c| c != b'.').skip(1);
    match after_point.take_while(|c| c.is_ascii_digit()).count() {
        5 => row::<5>,
        6 => row::<6>,
        7 => row::<7>,
        _ => row::<8>,
    }
}

#[cfg(test)]
mod tests {
    use super::row_reader;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(20_000))]

        #[test]
        fn a_row_is_read_as_by_the_standard_library_or_not_at_all(
            word in r"-?[0-9:]\.[0-9]{4,9}[eEeED][-+,)]?[012/]?[0-9]{1,2}",
            after in r"[ 0-9.eE+-]{16}",
        ) {
            let (text, mut row) = (format!("{word} \n{after}"), [0.0]);
            let found = row_reader(text.as_bytes())(text.as_bytes(), &mut row);
            let expected = word.parse::<f64>().ok().map(f64::to_bits);
            if let Some(rest) = found {
                prop_assert_eq!((Some(row[0].to_bits()), rest), (expected, after.as_bytes()));
            } else {
                // Only exponents of three digits are left to the caller.
                let exponent = word.chars().rev().take_while(char::is_ascii_digit).count();
                prop_assert!(expected.is_none() || exponent == 3);
            }
        }
    }
}
