//! Conversions between exact decimals and doubles.
//!
//! A column stores a double as an order-preserving `i64`. The decimal kernels therefore compare, group, sort and store
//! doubles, and only arithmetic functions decode them.

use super::DecimalVector;
use crate::vector::string::{PaddedBuffer, ScratchArena};
use crate::vector::value::number::ParsedDecimal;
use num_bigint::BigInt;
use num_traits::{Euclid, ToPrimitive, Zero};
use std::fmt::Write;

/// An `f64` represents all integers up to `MAX_EXACT_INTEGER`, and powers of ten up to `10^MAX_EXACT_POWER`.
const MAX_EXACT_INTEGER: u64 = 1 << 53;
const MAX_EXACT_POWER: u32 = 22;

/// Every subnormal `f64` is a multiple of `2^SUBNORMAL_EXPONENT`.
const SUBNORMAL_EXPONENT: i64 = -1074;

/// Writes the shortest digits that round-trip to `double`, without an exponent.
pub fn write_double(double: f64, out: &mut PaddedBuffer) {
    write!(out, "{double}").expect("writing to a buffer cannot fail");
}

impl DecimalVector {
    pub fn from_double_bits(doubles: impl IntoIterator<Item = f64>) -> Self {
        let ordered_bits = |double: f64| double.abs().to_bits() as i64 * if double < 0.0 { -1 } else { 1 };
        Self::from_integers(doubles.into_iter().map(ordered_bits).collect())
    }

    /// The inverse of `from_double_bits`.
    pub fn into_doubles_from_bits(self) -> Vec<f64> {
        let double = |ordered_bits: i64| f64::from_bits(ordered_bits.unsigned_abs()).copysign(ordered_bits as f64);
        self.into_integers().into_iter().map(double).collect()
    }

    /// Returns the shortest decimals that round-trip to `doubles`.
    pub fn from_doubles(doubles: &[f64]) -> Self {
        let scratch = ScratchArena::default();
        let strings = scratch.build_strings_per_row(doubles.len(), |row, out| write_double(doubles[row], out));
        Self::parse(&strings, b'.', |row| ParsedDecimal::parse(strings.get(row), b'.'))
    }

    fn get_exact_double(&self, row: usize) -> Option<f64> {
        self.as_i64_mantissas()
            .map(|mantissa| mantissa[row])
            .filter(|mantissa| mantissa.unsigned_abs() <= MAX_EXACT_INTEGER)
            .map(|u| u as f64)
    }

    pub fn to_nearest_doubles(&self) -> Vec<f64> {
        let divisor = 10u128.pow(self.scale.min(MAX_EXACT_POWER)) as f64;
        let nearest = |row| match self.get_exact_double(row) {
            Some(mantissa) if self.scale <= MAX_EXACT_POWER => mantissa / divisor,
            _ => divide_to_nearest_double(self.get_bigint_mantissa(row), BigInt::from(10).pow(self.scale)),
        };
        (0..self.len()).map(nearest).collect()
    }

    /// Returns the double nearest to each exact quotient. Division by zero gives zero.
    pub fn divide_to_doubles(mut self, mut divisors: Self) -> Vec<f64> {
        self.align_scales(&mut divisors);
        let nearest = |row| match (self.get_exact_double(row), divisors.get_exact_double(row)) {
            (Some(dividend), Some(divisor)) if divisor != 0.0 => dividend / divisor,
            _ => divide_to_nearest_double(self.get_bigint_mantissa(row), divisors.get_bigint_mantissa(row)),
        };
        (0..self.len()).map(nearest).collect()
    }
}

fn divide_to_nearest_double(dividend: BigInt, divisor: BigInt) -> f64 {
    if divisor.is_zero() || dividend.is_zero() {
        return 0.0;
    }
    let sign = if dividend.sign() == divisor.sign() { 1.0 } else { -1.0 };
    // The quotient has about 60 bits. With a sticky bit for the remainder, it rounds like the exact quotient.
    let shift = 60 + divisor.bits() as i64 - dividend.bits() as i64;
    let dividend = dividend.magnitude() << shift.max(0);
    let (quotient, remainder) = dividend.div_rem_euclid(&(divisor.magnitude() << (-shift).max(0)));
    let quotient = quotient.to_u64().expect("the quotient has at most 61 bits") | u64::from(!remainder.is_zero());
    // A subnormal has fewer than 53 bits, so `as f64` and the scaling would round twice. Round half to even here.
    let dropped_bits = (shift + SUBNORMAL_EXPONENT).clamp(0, 63) as u32;
    if quotient >> dropped_bits < MAX_EXACT_INTEGER / 2 {
        let bias = (1 << (dropped_bits - 1)) - 1 + (quotient >> dropped_bits & 1);
        return sign * f64::from_bits((quotient + bias) >> dropped_bits);
    }
    // Scale in two steps, since `2^exponent` may be outside the range of `f64`.
    let exponent = -shift.clamp(-2000, 2000) as i32;
    sign * quotient as f64 * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vector::testing::*;
    use proptest::prelude::*;

    const ASCENDING: [f64; 8] = [f64::MIN, -1.5, -5e-324, 0.0, 5e-324, f64::MIN_POSITIVE, 0.1, f64::MAX];

    #[test]
    fn bit_encoding_preserves_order_and_round_trips() {
        let encoded = DecimalVector::from_double_bits(ASCENDING);
        assert!(encoded.as_i64_mantissas().unwrap().is_sorted_by(|left, right| left < right));
        assert_eq!(encoded.into_doubles_from_bits(), ASCENDING);
        assert_eq!(DecimalVector::from_double_bits([-0.0, 0.0]).into_integers(), [0, 0]);
    }

    #[test]
    fn doubles_convert_to_their_shortest_decimals_and_back() {
        assert_eq!(
            format_decimals(&DecimalVector::from_doubles(&[0.1, -2.0, 1e21])),
            ["0.1", "-2", "1000000000000000000000"]
        );
        assert_eq!(DecimalVector::from_doubles(&ASCENDING).to_nearest_doubles(), ASCENDING);
    }

    #[test]
    fn conversion_rounds_correctly_at_ties_and_range_limits() {
        let ties = ["9007199254740993", "9007199254740995", "9007199254740993.000000000000000000001", "1e23"];
        let limits =
            ["1.7976931348623158e308", "1.7976931348623159e308", "2.2250738585072012e-308", "1e-400", "1e-1074"];
        let subnormals = ["2.2250738585072011e-308", "2.4703282292062327e-324", "-2.4703282292062328e-324"];
        for value in [&ties[..], &limits, &subnormals].concat() {
            assert_eq!(parse_decimals(&[value]).to_nearest_doubles(), [value.parse::<f64>().unwrap()], "{value}");
        }
    }

    #[test]
    fn division_rounds_the_exact_quotient() {
        let (dividends, divisors) =
            (parse_decimals(&["0.3", "-1", "1e40", "5"]), parse_decimals(&["0.1", "3", "-4e39", "0"]));
        assert_eq!(dividends.divide_to_doubles(divisors), [3.0, -1.0 / 3.0, -2.5, 0.0]);
    }

    proptest! {
        #![proptest_config(build_proptest_config())]

        #[test]
        fn conversion_matches_the_standard_parser(
            value in prop_oneof![DECIMAL_REGEX, "-?[1-9]\\.[0-9]{20}e-3(0[789]|[12][0-9])"],
        ) {
            prop_assert_eq!(parse_decimals(&[&value]).to_nearest_doubles(), [value.parse::<f64>().unwrap()]);
        }
    }
}
