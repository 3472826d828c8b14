//! Canonical cell encoding of decimals: equal values have equal bytes, whatever their vectors' scales.
//!
//! An integer takes 1 to 8 bytes. A fraction takes 8, and 1 for its scale. A value that fits neither form is text.

use super::{DecimalVector, Mantissa, Mantissas, MixedScaleDecimals};
use crate::vector::string::{PaddedBuffer, ScratchArena, Span, StringVector, load_u128};
use crate::vector::value::number::ParsedDecimal;
use num_traits::ToPrimitive;

const WORD_BYTES: usize = size_of::<u64>();
const SCALED_BYTES: usize = WORD_BYTES + 1;
const MAX_BINARY_SCALE: u32 = 16;

/// Moves the sign to the lowest bit, so that small magnitudes of either sign need few bytes.
#[inline(always)]
fn encode_zigzag(integer: i64) -> u64 {
    (integer << 1 ^ integer >> 63) as u64
}

#[inline(always)]
fn byte_count(zigzag: u64) -> usize {
    (zigzag | 1).ilog2() as usize / 8 + 1
}

/// Returns the mantissa and scale without trailing fraction zeros.
#[inline(always)]
fn strip_trailing_zeros<T: Mantissa>(mut mantissa: T, mut scale: u32) -> (T, u32) {
    while scale > 0 && (mantissa.clone() % T::from(10)).is_zero() {
        mantissa = mantissa / T::from(10);
        scale -= 1;
    }
    (mantissa, scale)
}

/// Returns the encoding and its length in bytes.
#[inline(always)]
fn encode_decimal_bytes(digits: i64, scale: u32) -> ([u8; SCALED_BYTES], usize) {
    let mut bytes = [scale as u8; SCALED_BYTES];
    bytes[..WORD_BYTES].copy_from_slice(&encode_zigzag(digits).to_le_bytes());
    (bytes, if scale == 0 { byte_count(encode_zigzag(digits)) } else { SCALED_BYTES })
}

#[inline(always)]
fn encode_decimal_vector(
    decimals: impl ExactSizeIterator<Item = (i64, u32)>,
    scratch: &ScratchArena,
) -> StringVector<'_> {
    scratch.build_strings(|out| {
        let slots = out.append_bytes_mut(decimals.len() * SCALED_BYTES).as_chunks_mut::<SCALED_BYTES>().0;
        let write = |(row, ((digits, scale), slot)): (usize, (_, &mut [u8; SCALED_BYTES]))| {
            let len;
            (*slot, len) = encode_decimal_bytes(digits, scale);
            Span::new(row * SCALED_BYTES, row * SCALED_BYTES + len)
        };
        decimals.zip(slots).enumerate().map(write).collect()
    })
}

impl DecimalVector {
    pub fn to_bytes<'a>(&self, scratch: &'a ScratchArena) -> StringVector<'a> {
        match (self.as_i64_mantissas(), self.scale) {
            (Some(integers), 0) => encode_decimal_vector(integers.iter().map(|&integer| (integer, 0)), scratch),
            (Some(mantissas), ..=MAX_BINARY_SCALE) => encode_decimal_vector(
                mantissas.iter().map(|&mantissas| strip_trailing_zeros(mantissas, self.scale)),
                scratch,
            ),
            _ => scratch.build_strings_per_row(self.len(), |row, out| self.encode_row(row, out)),
        }
    }

    fn encode_row(&self, row: usize, out: &mut PaddedBuffer) {
        let binary = with_mantissas!(&self.mantissas, |mantissas| {
            let (digits, scale) = strip_trailing_zeros(mantissas[row].to_owned(), self.scale);
            digits.to_i64().filter(|_| scale <= MAX_BINARY_SCALE).map(|digits| encode_decimal_bytes(digits, scale))
        });
        match binary {
            Some((bytes, len)) => out.push(&bytes[..len]),
            None => self.format_row(row, out),
        }
    }

    /// The inverse of `to_bytes`. An empty cell decodes as zero.
    pub fn from_bytes(cells: &StringVector) -> Self {
        let decode_digits = |span: &Span| {
            let mask = !u64::MAX.unbounded_shl(8 * span.len().min(WORD_BYTES) as u32);
            let zigzag = load_u128(cells.text, span.start) as u64 & mask;
            (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)
        };
        let mut digits = Vec::from_iter(cells.spans.iter().map(decode_digits));
        if cells.spans.iter().fold(true, |are_integers, span| are_integers & (span.len() <= WORD_BYTES)) {
            return Self::from_integers(digits);
        }
        let mut scales = vec![0; cells.len()];
        let mut long_decimals = Vec::new();
        for row in 0..cells.len() {
            match cells.get(row) {
                cell if cell.len() == SCALED_BYTES => scales[row] = cell[WORD_BYTES],
                cell if cell.len() > SCALED_BYTES => {
                    digits[row] = 0;
                    long_decimals.extend(ParsedDecimal::parse(cell, b'.').map(|decimal| (row, decimal)));
                }
                _ => {}
            }
        }
        MixedScaleDecimals { digits, scales, long_decimals }.into_common_scale()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vector::testing::*;
    use proptest::prelude::*;

    #[test]
    fn each_value_uses_its_shortest_form() {
        let cases: [(&str, &[u8]); 9] = [
            ("0", &[0]),
            ("-1", &[1]),
            ("127.00", &[254]),
            ("128", &[0, 1]),
            ("-9223372036854775808", &[255; 8]),
            ("1.50", &[30, 0, 0, 0, 0, 0, 0, 0, 1]),
            ("1e-16", &[2, 0, 0, 0, 0, 0, 0, 0, 16]),
            ("1e-17", b"0.00000000000000001"),
            ("9223372036854775808", b"9223372036854775808"),
        ];
        for (value, expected) in cases {
            assert_eq!(parse_decimals(&[value]).to_bytes(&ScratchArena::default()).get(0), expected, "{value}");
        }
    }

    #[test]
    fn an_empty_cell_decodes_as_zero() {
        let scratch = ScratchArena::default();
        assert_eq!(format_decimals(&DecimalVector::from_bytes(&build_strings(&["", "\x02"], &scratch))), ["0", "1"]);
    }

    proptest! {
        #![proptest_config(build_proptest_config())]

        #[test]
        fn encoding_is_canonical_and_round_trips(values in prop::collection::vec(DECIMAL_REGEX, 0..4)) {
            let scratch = ScratchArena::default();
            let cells = parse_decimals(&values).to_bytes(&scratch);
            let decoded = format_decimals(&DecimalVector::from_bytes(&cells));
            for (row, value) in values.iter().enumerate() {
                prop_assert_eq!(cells.get(row), parse_decimals(&[value]).to_bytes(&scratch).get(0));
                prop_assert_eq!(parse_rational(&decoded[row]), parse_rational(value));
            }
        }
    }
}
