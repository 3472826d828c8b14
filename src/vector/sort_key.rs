//! Normalised sort keys for any types and orders: a 64-bit prefix and a byte suffix, both compared ascending.
//!
//! The prefix encodes the start of the first key, and decides nearly every comparison. The suffix encodes the rest of
//! that key and all other keys, and is built only for rows that may need it.

use super::string::{PaddedBuffer, ScratchArena, StringVector};
use super::value::number::ParsedDecimal;
use super::value::sort_prefix::SortKeyPrefix;
use super::{Column, ColumnValues, DecimalVector};
use num_bigint::{BigInt, BigUint, Sign};
use num_traits::{Euclid, ToPrimitive, Zero};

/// NULLs sort last, except in the `NullsFirst` variants.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SortOrder {
    Ascending,
    Descending,
    AscendingNullsFirst,
    DescendingNullsFirst,
}

impl SortOrder {
    fn is_descending(self) -> bool {
        matches!(self, Self::Descending | Self::DescendingNullsFirst)
    }

    fn get_null_prefix(self) -> SortKeyPrefix {
        if matches!(self, Self::Ascending | Self::Descending) {
            SortKeyPrefix::NULL
        } else {
            SortKeyPrefix::NULL.reverse()
        }
    }
}

pub fn encode_prefixes(column: Column, order: SortOrder) -> Vec<SortKeyPrefix> {
    let rows = 0..column.len();
    let mut prefixes: Vec<_> = match column.values {
        ColumnValues::Text(strings, _) => rows.map(|row| SortKeyPrefix::from_string(strings.get(row))).collect(),
        ColumnValues::Boolean(flags) => flags.iter().map(|&flag| SortKeyPrefix::from_string(&[flag.into()])).collect(),
        ColumnValues::Number(decimals) => {
            let prefix = |row| encode_quotient_prefix(&decimals, row, 1);
            match decimals.as_i64_mantissas() {
                Some(mantissas) => SortKeyPrefix::from_mantissas(
                    mantissas,
                    std::iter::repeat_n(decimals.scale().into(), mantissas.len()),
                    prefix,
                ),
                None => rows.map(prefix).collect(),
            }
        }
        ColumnValues::Fraction { numerators, denominators } => {
            rows.map(|row| encode_quotient_prefix(&numerators, row, denominators[row])).collect()
        }
        ColumnValues::NumberOrDate { prefixes, .. } => prefixes,
    };
    if order.is_descending() {
        prefixes.iter_mut().for_each(|prefix| *prefix = prefix.reverse());
    }
    column.nulls.iter_null_rows().for_each(|row| prefixes[row] = order.get_null_prefix());
    prefixes
}

/// Encodes each row's suffix. `first_prefixes` is the result of `encode_prefixes` for `keys[0]`.
pub fn encode_suffixes<'a>(
    keys: &[(Column, SortOrder)],
    first_prefixes: &[SortKeyPrefix],
    scratch: &'a ScratchArena,
) -> StringVector<'a> {
    if keys.len() == 1 && first_prefixes.iter().all(|prefix| prefix.is_exact()) {
        return StringVector::new_empty(first_prefixes.len());
    }
    let other_prefixes =
        Vec::from_iter(keys[1..].iter().map(|(column, order)| encode_prefixes(column.clone(), *order)));
    scratch.build_strings_per_row(first_prefixes.len(), |row, out| {
        for (index, (column, order)) in keys.iter().enumerate() {
            let prefix = if index == 0 { first_prefixes[row] } else { other_prefixes[index - 1][row] };
            if index > 0 {
                out.push(&prefix.to_bytes());
            }
            if !prefix.is_exact() {
                write_inverted_if(order.is_descending(), out, |out| write_full_key(column, row, out));
            }
        }
    })
}

fn write_inverted_if(is_inverted: bool, out: &mut PaddedBuffer, write: impl FnOnce(&mut PaddedBuffer)) {
    let start = out.len();
    write(out);
    if is_inverted {
        out.as_bytes_mut()[start..].iter_mut().for_each(|byte| *byte = !*byte);
    }
}

/// Writes a prefix-free encoding of the value at `row`, which orders the values that share its `SortKeyPrefix`.
fn write_full_key(column: &Column, row: usize, out: &mut PaddedBuffer) {
    match &column.values {
        ColumnValues::Text(strings, _) => {
            for part in strings.get(row).split_inclusive(|&byte| byte == 0) {
                out.push(part);
                out.push(if part.ends_with(&[0]) { &[1] } else { &[] });
            }
            out.push(&[0, 0]);
        }
        ColumnValues::Boolean(_) => {}
        ColumnValues::Number(decimals) => {
            let mut text = PaddedBuffer::default();
            decimals.format_row(row, &mut text);
            write_decimal(ParsedDecimal::parse(text.as_bytes(), b'.').expect("a valid decimal"), out);
        }
        ColumnValues::Fraction { numerators, denominators } => write_fraction(numerators, row, denominators[row], out),
        ColumnValues::NumberOrDate { strings, format, .. } => match format.parse_date(strings.get(row)) {
            Some(nanoseconds) => out.push(&(nanoseconds ^ i128::MIN).to_be_bytes()),
            None => write_decimal(
                ParsedDecimal::parse(strings.get(row), format.decimal_mark).expect("a valid decimal"),
                out,
            ),
        },
    }
}

fn write_decimal(number: ParsedDecimal, out: &mut PaddedBuffer) {
    write_inverted_if(number.negative, out, |out| {
        out.push(&(number.magnitude ^ i64::MIN).to_be_bytes());
        number.iter_digits().for_each(|&digit| out.push(&[digit]));
        out.push(&[0]);
    });
}

/// Writes the continued fraction, which is finite even if the decimal expansion is not. Its terms alternately increase
/// and decrease the value, so every second one is inverted. The terminator sorts as an infinite term.
fn write_fraction(numerators: &DecimalVector, row: usize, denominator: i64, out: &mut PaddedBuffer) {
    let (sign, mut dividend) = numerators.get_bigint_mantissa(row).into_parts();
    let mut divisor = BigUint::from(10u8).pow(numerators.scale()) * denominator.unsigned_abs();
    let mut is_inverted = sign == Sign::Minus;
    while !divisor.is_zero() {
        let (term, remainder) = dividend.div_rem_euclid(&divisor);
        write_inverted_if(is_inverted, out, |out| {
            out.push(&(term.bits() as u32).to_be_bytes());
            out.push(&term.to_bytes_be());
        });
        dividend = std::mem::replace(&mut divisor, remainder);
        is_inverted = !is_inverted;
    }
    write_inverted_if(is_inverted, out, |out| out.push(&u32::MAX.to_be_bytes()));
}

/// Returns the prefix of `decimals[row] / divisor`. `divisor` must be positive.
fn encode_quotient_prefix(decimals: &DecimalVector, row: usize, divisor: i64) -> SortKeyPrefix {
    let scale = i64::from(decimals.scale());
    match decimals.as_i64_mantissas().map(|mantissa| mantissa[row]) {
        Some(0) => SortKeyPrefix::ZERO,
        Some(mantissa) => encode_digits_prefix(mantissa < 0, mantissa.unsigned_abs().into(), false, scale, divisor),
        None => encode_bigint_prefix(decimals.get_bigint_mantissa(row), scale, divisor),
    }
}

/// A dividend of this many digits leaves a quotient of at least 16 digits for any 64-bit divisor.
const DIVIDEND_DIGITS: u32 = 37;

#[inline(never)]
fn encode_bigint_prefix(mantissa: BigInt, scale: i64, divisor: i64) -> SortKeyPrefix {
    let (sign, absolute) = mantissa.into_parts();
    if absolute.is_zero() {
        return SortKeyPrefix::ZERO;
    }
    let excess_digits = (absolute.to_string().len() as u32).saturating_sub(DIVIDEND_DIGITS);
    let (digits, remainder) = absolute.div_rem_euclid(&BigUint::from(10u8).pow(excess_digits));
    let digits = digits.to_u128().expect("DIVIDEND_DIGITS digits fit in u128");
    encode_digits_prefix(sign == Sign::Minus, digits, !remainder.is_zero(), scale - i64::from(excess_digits), divisor)
}

#[inline(never)]
fn encode_digits_prefix(negative: bool, digits: u128, is_truncated: bool, scale: i64, divisor: i64) -> SortKeyPrefix {
    let padding = DIVIDEND_DIGITS - 1 - digits.ilog10();
    let dividend = digits * 10u128.pow(padding);
    let len = (dividend / divisor as u128).ilog10() + 1;
    let step = divisor as u128 * 10u128.pow(len - 16);
    let magnitude = i64::from(len) - i64::from(padding) - scale;
    SortKeyPrefix::from_decimal(
        negative,
        magnitude,
        (dividend / step) as u64,
        is_truncated || !dividend.is_multiple_of(step),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vector::PhysicalType;
    use crate::vector::testing::*;
    use proptest::prelude::*;

    fn encode_sort_keys(keys: &[(Column, SortOrder)]) -> Vec<Vec<u8>> {
        let (scratch, prefixes) = (ScratchArena::default(), encode_prefixes(keys[0].0.clone(), keys[0].1));
        let suffixes = encode_suffixes(keys, &prefixes, &scratch);
        prefixes.iter().enumerate().map(|(row, prefix)| [&prefix.to_bytes(), suffixes.get(row)].concat()).collect()
    }

    #[test]
    fn keys_preserve_each_order_and_null_position() {
        let scratch = ScratchArena::default();
        let cases: [(_, &[&str]); 3] = [
            (PhysicalType::Boolean, &["false", "true"]),
            (
                PhysicalType::Text,
                &["", "\0", "a", "abcdefg", "abcdefg\0", "abcdefg\0\0", "abcdefg\x01", "abcdefgh", "é"],
            ),
            (
                PhysicalType::Number,
                &[
                    "-2e200",
                    "-1e200",
                    "-1",
                    "-1e-200",
                    "0",
                    "1e-200",
                    "2e-200",
                    "1",
                    "1.00000000000000001",
                    "1e126",
                    "1e200",
                ],
            ),
        ];
        for (physical_type, values) in cases {
            let ascending = Vec::from_iter(values.iter().copied().map(Some));
            let descending = Vec::from_iter(ascending.iter().copied().rev());
            for (order, rows) in [
                (SortOrder::Ascending, [&ascending[..], &[None]].concat()),
                (SortOrder::Descending, [&descending[..], &[None]].concat()),
                (SortOrder::AscendingNullsFirst, [&[None], &ascending[..]].concat()),
                (SortOrder::DescendingNullsFirst, [&[None], &descending[..]].concat()),
            ] {
                let keys = encode_sort_keys(&[(build_column(physical_type, &rows, &scratch), order)]);
                assert!(keys.is_sorted_by(|left, right| left < right), "{rows:?}");
            }
        }
    }

    #[test]
    fn the_second_key_only_breaks_ties() {
        let scratch = ScratchArena::default();
        let first = [Some("abcdefgh"), Some("abcdefgh"), Some("abcdefgh"), Some("abcdefgh\0"), None, None];
        let second = [Some("2"), Some("-1"), None, Some("9"), Some("9"), Some("1")];
        let keys = encode_sort_keys(&[
            (build_column(PhysicalType::Text, &first, &scratch), SortOrder::Ascending),
            (build_column(PhysicalType::Number, &second, &scratch), SortOrder::Descending),
        ]);
        assert!(keys.is_sorted_by(|left, right| left < right));
    }

    fn encode_fraction(numerator: &str, denominator: i64) -> Vec<u8> {
        let values =
            ColumnValues::Fraction { numerators: parse_decimals(&[numerator]), denominators: vec![denominator] };
        encode_sort_keys(&[(values.into(), SortOrder::Ascending)]).remove(0)
    }

    #[test]
    fn equal_fractions_have_equal_keys() {
        assert_eq!(encode_fraction("1", 3), encode_fraction("2.00", 6));
        assert_eq!(encode_fraction("-0.5", 1), encode_fraction("-4", 8));
        assert!(encode_fraction("0.33333333333333333333", 1) < encode_fraction("1", 3));
        assert!(encode_fraction("-0.33333333333333333334", 1) < encode_fraction("-1", 3));
    }

    proptest! {
        #![proptest_config(build_proptest_config())]

        #[test]
        fn keys_from_separate_batches_compare_like_rationals(
            rows in prop::collection::vec((DECIMAL_REGEX, prop_oneof![1..4i64, 1..=i64::MAX]), 2..8),
        ) {
            let (mut decimals, mut fractions) = (Vec::new(), Vec::new());
            for (value, denominator) in rows {
                let column = ColumnValues::Number(parse_decimals(&[&value])).into();
                decimals.push((parse_rational(&value), encode_sort_keys(&[(column, SortOrder::Ascending)]).remove(0)));
                let quotient = parse_rational(&value) / parse_rational(&denominator.to_string());
                fractions.push((quotient, encode_fraction(&value, denominator)));
            }
            for mut entries in [decimals, fractions] {
                entries.sort();
                for [left, right] in entries.array_windows() {
                    prop_assert_eq!(left.1.cmp(&right.1), left.0.cmp(&right.0));
                }
            }
        }
    }
}
