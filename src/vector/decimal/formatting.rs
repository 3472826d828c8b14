//! Formats decimals without an exponent or trailing fraction zeros.

use super::{DecimalVector, Mantissa, Mantissas, compute_max_bit_width, power_of_ten};
use crate::vector::string::{PaddedBuffer, ScratchArena, Span, StringVector};
use fearless_simd::{Level, dispatch};

/// The digit limit of the fast path. Each half of the digits fits a `u64`, at one byte per digit.
const MAX_SHORT_DIGITS: usize = 16;
const HALF_MODULUS: u64 = 100_000_000;

/// Output bytes that `write_short_decimal` may touch: a minus sign, the digits, a point, and the digits again.
const SLOT_BYTES: usize = 2 + 2 * MAX_SHORT_DIGITS;

impl DecimalVector {
    pub fn format_vector<'a>(&self, scratch: &'a ScratchArena) -> StringVector<'a> {
        let scale = self.scale as usize;
        let are_short = |mantissas: &&[i64]| {
            scale < MAX_SHORT_DIGITS && compute_max_bit_width(mantissas) <= (HALF_MODULUS * HALF_MODULUS).ilog2()
        };
        let Some(mantissas) = self.as_i64_mantissas().filter(are_short) else {
            return scratch.build_strings_per_row(self.len(), |row, out| self.format_row(row, out));
        };
        let split_halves =
            |mantissa: &i64| [mantissa.unsigned_abs() / HALF_MODULUS, mantissa.unsigned_abs() % HALF_MODULUS];
        let mut halves = Vec::from_iter(mantissas.iter().map(split_halves));
        dispatch!(Level::new(), _simd => {
            halves.as_flattened_mut().iter_mut().for_each(|half| *half = unpack_digits(*half as u32))
        });
        let mut spans = vec![Span::default(); mantissas.len()];
        scratch.build_strings(|out| {
            // Bytes written past the end of one value are overwritten by the next.
            let output = out.append_bytes_mut(mantissas.len() * (MAX_SHORT_DIGITS + 2));
            let rows = spans.iter_mut().zip(mantissas).zip(halves).enumerate();
            dispatch!(Level::new(), _simd => for (row, ((span, mantissa), halves)) in rows {
                let offset = row * (MAX_SHORT_DIGITS + 2);
                let (start, end) = write_short_decimal(halves, scale, output[offset..].first_chunk_mut().expect("padding"));
                *span = Span::new(offset + start - usize::from(*mantissa < 0), offset + end);
            });
            spans
        })
    }

    pub fn format_row(&self, row: usize, out: &mut PaddedBuffer) {
        let mut digits = itoa::Buffer::new();
        match &self.mantissas {
            Mantissas::I64(mantissas) => write_fixed_point(digits.format(mantissas[row]), self.scale, out),
            Mantissas::I128(mantissas) => write_fixed_point(digits.format(mantissas[row]), self.scale, out),
            Mantissas::Big(mantissas) => write_fixed_point(&mantissas[row].to_string(), self.scale, out),
        }
        if self.scale > 0 {
            let last = out.as_bytes().iter().rposition(|&byte| byte != b'0').expect("a decimal point");
            out.truncate(last + usize::from(out.as_bytes()[last] != b'.'));
        }
    }

    /// Writes `self[row] / divisor` with `decimals` fraction digits, rounded half away from zero. `divisor` must be
    /// positive.
    pub fn format_quotient(&self, row: usize, divisor: i64, decimals: u32, out: &mut PaddedBuffer) {
        fn divide_rounded<T: Mantissa>(mantissa: T, scale: u32, divisor: i64, decimals: u32) -> Option<T> {
            let divisor = T::from(divisor).checked_mul(&power_of_ten(scale)?)?;
            let twice = mantissa.abs().checked_mul(&power_of_ten(decimals)?)?.checked_mul(&T::from(2))?;
            Some(twice.checked_add(&divisor)? / divisor.checked_mul(&T::from(2))? * mantissa.signum())
        }
        match self
            .as_i64_mantissas()
            .and_then(|mantissas| divide_rounded(i128::from(mantissas[row]), self.scale, divisor, decimals))
        {
            Some(mantissa) => write_fixed_point(itoa::Buffer::new().format(mantissa), decimals, out),
            None => {
                let mantissa = divide_rounded(self.get_bigint_mantissa(row), self.scale, divisor, decimals);
                write_fixed_point(&mantissa.expect("big integers do not overflow").to_string(), decimals, out);
            }
        }
    }
}

/// Returns the eight digits of `number`, one per byte, the most significant in the lowest byte. Each SWAR step splits
/// all digit groups in half.
#[inline(always)]
fn unpack_digits(number: u32) -> u64 {
    let fours = u64::from(number / 10_000) | u64::from(number % 10_000) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let pairs = hundreds | (fours - 100 * hundreds) << 16;
    let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (pairs - 10 * tens) << 8
}

/// Writes all digits to `slot`, and returns the start and end offsets of the significant ones. A minus sign precedes
/// the start offset.
#[inline(always)]
fn write_short_decimal([first, last]: [u64; 2], scale: usize, slot: &mut [u8; SLOT_BYTES]) -> (usize, usize) {
    const ZEROS: u128 = u128::from_le_bytes([b'0'; MAX_SHORT_DIGITS]);
    let digits = u128::from(last) << 64 | u128::from(first);
    let integer_digits = MAX_SHORT_DIGITS - scale % MAX_SHORT_DIGITS;
    slot[1..=MAX_SHORT_DIGITS].copy_from_slice(&(digits | ZEROS).to_le_bytes());
    let mut end = 1 + integer_digits;
    if scale > 0 {
        let decimals = digits >> (8 * integer_digits);
        slot[end] = b'.';
        slot[end + 1..][..MAX_SHORT_DIGITS].copy_from_slice(&(decimals | ZEROS).to_le_bytes());
        end += MAX_SHORT_DIGITS - decimals.leading_zeros() as usize / 8 + usize::from(decimals != 0);
    }
    let leading_zeros = (digits.trailing_zeros() as usize / 8).min(integer_digits - 1);
    slot[leading_zeros] = b'-';
    (1 + leading_zeros, end)
}

/// Writes an integer with a point before its last `decimals` digits.
fn write_fixed_point(integer: &str, decimals: u32, out: &mut PaddedBuffer) {
    if decimals == 0 {
        return out.push(integer.as_bytes());
    }
    let (sign, digits) = integer.split_at(usize::from(integer.starts_with('-')));
    let (integer_part, fraction) = digits.split_at(digits.len().saturating_sub(decimals as usize));
    out.push(sign.as_bytes());
    out.push(if integer_part.is_empty() { b"0" } else { integer_part.as_bytes() });
    out.push(b".");
    let zeros = decimals as usize - fraction.len();
    out.append_bytes_mut(zeros)[..zeros].fill(b'0');
    out.push(fraction.as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vector::testing::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, ..build_proptest_config() })]

        #[test]
        fn format_vector_matches_format_row(
            parts in prop::collection::vec((any::<i64>(), 0..64u32, 0..3u32), 1..4),
            scale in 0..18u32,
        ) {
            let to_mantissa = |&(bits, shift, zeros): &(i64, u32, u32)| {
                (bits >> shift) / 10i64.pow(zeros) * 10i64.pow(zeros)
            };
            let decimals = DecimalVector { mantissas: Vec::from_iter(parts.iter().map(to_mantissa)).into(), scale };
            let scratch = ScratchArena::default();
            let expected = scratch.build_strings_per_row(parts.len(), |row, out| decimals.format_row(row, out));
            prop_assert_eq!(format_decimals(&decimals), collect_strings(&expected));
        }
    }

    #[test]
    fn quotients_round_half_away_from_zero_and_keep_trailing_zeros() {
        let cases = [
            ("1", 8, 2, "0.13"),
            ("-1", 8, 2, "-0.13"),
            ("-0.001", 1, 2, "0.00"),
            ("7.5", 3, 0, "3"),
            ("10", 4, 3, "2.500"),
            ("2e20", 3, 20, "66666666666666666666.66666666666666666667"),
        ];
        for (dividend, divisor, decimals, expected) in cases {
            let mut out = PaddedBuffer::default();
            parse_decimals(&[dividend]).format_quotient(0, divisor, decimals, &mut out);
            assert_eq!(str::from_utf8(out.as_bytes()), Ok(expected));
        }
    }
}
