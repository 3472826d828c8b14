//! A vector of exact decimals with a common scale. Mantissas are `i64` until one overflows.

use super::string::StringVector;
use super::value::number::ParsedDecimal;
use super::value::simd_decimal::{self, DecimalSyntax, I64DecimalBatch};
use super::{prefetch_spare_capacity, take};
use fearless_simd::{Level, dispatch};
use num_bigint::BigInt;
use num_traits::{CheckedAdd, CheckedDiv, CheckedMul, CheckedSub, Signed, ToPrimitive, checked_pow};
use std::ops::Range;

/// Each value is `mantissa / 10^scale`.
#[derive(Clone)]
pub struct DecimalVector {
    mantissas: Mantissas,
    scale: u32,
}

/// An operation that overflows at one width is retried at the next.
#[derive(Clone)]
enum Mantissas {
    I64(Vec<i64>),
    I128(Vec<i128>),
    Big(Vec<BigInt>),
}

trait Mantissa: Clone + Ord + Signed + From<i64> + ToPrimitive + CheckedAdd + CheckedSub + CheckedMul + CheckedDiv {}
impl Mantissa for i64 {}
impl Mantissa for i128 {}
impl Mantissa for BigInt {}

/// Evaluates an expression on the mantissas of one vector, or of two vectors of equal width.
macro_rules! with_mantissas {
    ($mantissas:expr, |$name:ident| $body:expr) => {
        match $mantissas {
            Mantissas::I64($name) => $body,
            Mantissas::I128($name) => $body,
            Mantissas::Big($name) => $body,
        }
    };
    ($left:expr, $right:expr, |$one:ident, $other:ident| $body:expr) => {
        match ($left, $right) {
            (Mantissas::I64($one), Mantissas::I64($other)) => $body,
            (Mantissas::I128($one), Mantissas::I128($other)) => $body,
            (Mantissas::Big($one), Mantissas::Big($other)) => $body,
            _ => unreachable!("the mantissa widths differ"),
        }
    };
}

mod arithmetic;
mod doubles;
mod encoding;
mod formatting;
mod multiset;

pub use arithmetic::{NOT_U32, Rounding};
pub use doubles::write_double;
pub use multiset::DecimalMultisets;

macro_rules! impl_from_mantissas {
    ($($width:ident($mantissa:ty)),*) => {
        $(impl From<Vec<$mantissa>> for Mantissas {
            fn from(mantissas: Vec<$mantissa>) -> Self {
                Self::$width(mantissas)
            }
        })*
    };
}
impl_from_mantissas!(I64(i64), I128(i128), Big(BigInt));

const POWERS_OF_TEN: [i64; 19] = {
    let mut powers = [1; 19];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = 10 * powers[exponent - 1];
        exponent += 1;
    }
    powers
};

/// Returns `bits` such that no magnitude in `integers` exceeds `2^bits`. One SIMD pass rules out overflow.
fn compute_max_bit_width(integers: &[i64]) -> u32 {
    let all = dispatch!(Level::new(), _simd => integers.iter().fold(0, |all, integer| all | (integer ^ integer >> 63)));
    i64::BITS - all.leading_zeros()
}

fn power_of_ten<T: Mantissa>(exponent: u32) -> Option<T> {
    checked_pow(T::from(10), exponent as usize)
}

/// Like collecting into an `Option`, but without an early exit from the loop.
#[inline(always)]
fn collect_checked<T: Mantissa>(items: impl Iterator<Item = Option<T>>) -> Option<Vec<T>> {
    let mut all_valid = true;
    let all = Vec::from_iter(items.map(|item| {
        all_valid &= item.is_some();
        item.unwrap_or_else(T::zero)
    }));
    all_valid.then_some(all)
}

impl Mantissas {
    fn widen_mantissas(&mut self) {
        *self = match self {
            Self::I64(mantissas) => Self::I128(mantissas.iter().map(|&mantissa| mantissa.into()).collect()),
            Self::I128(mantissas) => Self::Big(mantissas.iter().map(|&mantissa| mantissa.into()).collect()),
            Self::Big(_) => unreachable!("big integers do not overflow"),
        };
    }

    fn promote_to_common_width(&mut self, other: &mut Self) {
        loop {
            match (&*self, &*other) {
                (Self::I64(_), Self::I128(_) | Self::Big(_)) | (Self::I128(_), Self::Big(_)) => self.widen_mantissas(),
                (Self::I128(_) | Self::Big(_), Self::I64(_)) | (Self::Big(_), Self::I128(_)) => other.widen_mantissas(),
                _ => return,
            }
        }
    }
}

impl Default for DecimalVector {
    fn default() -> Self {
        Self::from_integers(Vec::new())
    }
}

impl DecimalVector {
    pub fn from_integers(integers: Vec<i64>) -> Self {
        Self::from_mantissas(integers, 0)
    }

    pub fn from_mantissas(mantissas: Vec<i64>, scale: u32) -> Self {
        Self { mantissas: Mantissas::I64(mantissas), scale }
    }

    /// Parses `strings`. Calls `parse_fallback` for each row that the SIMD parser rejects. A row for which that returns
    /// `None` is zero.
    pub fn parse<'a>(
        strings: &StringVector<'a>,
        syntax: impl Into<DecimalSyntax>,
        mut parse_fallback: impl FnMut(usize) -> Option<ParsedDecimal<'a>>,
    ) -> Self {
        let parsed = simd_decimal::parse_column(strings, syntax);
        let fallback_rows = parsed.find_unparsed_rows();
        let I64DecimalBatch { digits, mut scales } = parsed;
        fallback_rows.iter().for_each(|&row| scales[row] = 0);
        let long_decimals =
            Vec::from_iter(fallback_rows.into_iter().filter_map(|row| Some((row, parse_fallback(row)?))));
        MixedScaleDecimals { digits, scales, long_decimals }.into_common_scale()
    }

    /// Returns `rows` copies of the first value.
    pub fn repeat_first_value(&self, rows: usize) -> Self {
        Self {
            mantissas: with_mantissas!(&self.mantissas, |mantissas| vec![mantissas[0].to_owned(); rows].into()),
            scale: self.scale,
        }
    }

    pub fn len(&self) -> usize {
        with_mantissas!(&self.mantissas, |mantissas| mantissas.len())
    }

    pub fn scale(&self) -> u32 {
        self.scale
    }

    /// Returns the mantissas if their width is 64 bits.
    pub fn as_i64_mantissas(&self) -> Option<&[i64]> {
        if let Mantissas::I64(mantissas) = &self.mantissas { Some(mantissas) } else { None }
    }

    pub fn get_bigint_mantissa(&self, row: usize) -> BigInt {
        match &self.mantissas {
            Mantissas::I64(mantissas) => mantissas[row].into(),
            Mantissas::I128(mantissas) => mantissas[row].into(),
            Mantissas::Big(mantissas) => mantissas[row].clone(),
        }
    }

    /// An upper bound on the number of digits in the formatted first value.
    pub fn estimate_digit_count(&self) -> usize {
        self.get_bigint_mantissa(0).bits() as usize / 3 + self.scale as usize + 1
    }

    pub fn memory_size(&self) -> usize {
        // An estimate of each `BigInt`'s heap allocation.
        let heap_bytes = if let Mantissas::Big(_) = self.mantissas { 64 + self.scale as usize / 2 } else { 0 };
        with_mantissas!(&self.mantissas, |mantissas| size_of_val(&mantissas[..])) + heap_bytes * self.len()
    }

    pub fn take(&self, selection: &[u32]) -> Self {
        Self {
            mantissas: with_mantissas!(&self.mantissas, |mantissas| take(mantissas, selection).into()),
            scale: self.scale,
        }
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        Self {
            mantissas: with_mantissas!(&self.mantissas, |mantissas| mantissas[rows].to_vec().into()),
            scale: self.scale,
        }
    }

    /// Truncates the vector to `rows` values, or pads it with zeros.
    pub fn resize(&mut self, rows: usize) {
        with_mantissas!(&mut self.mantissas, |mantissas| mantissas.resize(rows, 0.into()));
    }

    fn set_scale(&mut self, scale: u32) {
        fn multiply_by_power_of_ten<T: Mantissa>(mantissas: &[T], digits: u32) -> Option<Vec<T>> {
            let factor = power_of_ten(digits)?;
            collect_checked(mantissas.iter().map(|mantissa| mantissa.checked_mul(&factor)))
        }
        if let Mantissas::I64(mantissas) = &mut self.mantissas
            && self.scale < scale
            && compute_max_bit_width(mantissas) + 4 * (scale - self.scale) < 63
        {
            let factor = POWERS_OF_TEN[(scale - self.scale) as usize];
            dispatch!(Level::new(), _simd => mantissas.iter_mut().for_each(|mantissa| *mantissa *= factor));
            self.scale = scale;
        }
        while self.scale < scale {
            match with_mantissas!(&self.mantissas, |mantissas| multiply_by_power_of_ten(mantissas, scale - self.scale)
                .map(Mantissas::from))
            {
                Some(mantissas) => *self = Self { mantissas, scale },
                None => self.mantissas.widen_mantissas(),
            }
        }
    }

    /// Converts both vectors to a common scale and mantissa width.
    fn align_scales(&mut self, other: &mut Self) {
        if self.scale != other.scale {
            self.set_scale(other.scale);
            other.set_scale(self.scale);
        }
        self.mantissas.promote_to_common_width(&mut other.mantissas);
    }

    /// Appends `rows` of `other`. May change the scale or mantissa width of `other`, but not its values.
    pub fn extend(&mut self, other: &mut Self, rows: Range<usize>) {
        self.align_scales(other);
        with_mantissas!(&mut self.mantissas, &other.mantissas, |target, other| {
            target.extend_from_slice(&other[rows.clone()]);
            prefetch_spare_capacity(target, rows.len());
        });
    }
}

/// Parsed decimals, each with its own scale.
struct MixedScaleDecimals<'a> {
    digits: Vec<i64>,
    scales: Vec<u8>,
    long_decimals: Vec<(usize, ParsedDecimal<'a>)>,
}

impl MixedScaleDecimals<'_> {
    fn into_common_scale(self) -> DecimalVector {
        let min_scale = self.scales.iter().fold(u8::MAX, |min, &scale| min.min(scale));
        let max_scale = self.scales.iter().fold(0, |max, &scale| scale.max(max));
        if self.long_decimals.is_empty() && min_scale >= max_scale {
            return DecimalVector { mantissas: self.digits.into(), scale: max_scale.into() };
        }
        if self.long_decimals.is_empty()
            && compute_max_bit_width(&self.digits) + 4 * u32::from(max_scale - min_scale) < 63
        {
            let scaled = self
                .digits
                .iter()
                .zip(&self.scales)
                .map(|(digits, row_scale)| digits * POWERS_OF_TEN[usize::from(max_scale - row_scale)]);
            return DecimalVector { mantissas: Vec::from_iter(scaled).into(), scale: max_scale.into() };
        }
        let scale = self
            .long_decimals
            .iter()
            .map(|(_, decimal)| decimal.scale().max(0) as u32)
            .fold(max_scale.into(), u32::max);
        let mantissas = (self.try_rescale::<i64>(scale).map(Mantissas::from))
            .or_else(|| self.try_rescale::<i128>(scale).map(Mantissas::from))
            .or_else(|| self.try_rescale::<BigInt>(scale).map(Mantissas::from));
        DecimalVector { mantissas: mantissas.expect("big integers do not overflow"), scale }
    }

    fn try_rescale<T: Mantissa>(&self, scale: u32) -> Option<Vec<T>> {
        let factors = Vec::from_iter((0..=scale.min(18)).map(|row_scale| power_of_ten::<T>(scale - row_scale)));
        let scaled = |(&digits, &row_scale): (&i64, &u8)| match digits {
            0 => Some(T::from(0)),
            _ => T::from(digits).checked_mul(factors[usize::from(row_scale)].as_ref()?),
        };
        let mut mantissas = collect_checked(self.digits.iter().zip(&self.scales).map(scaled))?;
        for (row, decimal) in &self.long_decimals {
            let sign = if decimal.negative { -1 } else { 1 };
            let append = |value: T, digit: &u8| {
                value.checked_mul(&T::from(10))?.checked_add(&T::from(sign * i64::from(digit - b'0')))
            };
            let factor = power_of_ten((i64::from(scale) - decimal.scale()) as u32)?;
            mantissas[*row] = decimal.iter_digits().try_fold(T::from(0), append)?.checked_mul(&factor)?;
        }
        Some(mantissas)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vector::testing::{format_decimals, parse_decimals};

    #[test]
    fn parse_selects_the_largest_scale_and_the_narrowest_width() {
        let cases: [(&[&str], u32, u32); 8] = [
            (&[], 0, 64),
            (&["1.5", "-2", "0.125"], 3, 64),
            (&["9223372036854775807", "-9223372036854775808"], 0, 64),
            (&["9223372036854775808"], 0, 128),
            (&["922337203685477581", "0.1"], 1, 128),
            (&["-170141183460469231731687303715884105728"], 0, 128),
            (&["170141183460469231731687303715884105728"], 0, u32::MAX),
            (&["2", "0.00000000000000000000000000000000000001"], 38, u32::MAX),
        ];
        for (values, scale, bits) in cases {
            let decimals = parse_decimals(values);
            let actual_bits = match decimals.mantissas {
                Mantissas::I64(_) => 64,
                Mantissas::I128(_) => 128,
                Mantissas::Big(_) => u32::MAX,
            };
            assert_eq!((decimals.scale, actual_bits), (scale, bits), "{values:?}");
            assert_eq!(format_decimals(&decimals), values);
        }
    }

    #[test]
    fn parse_falls_back_for_other_notations_and_zeroes_invalid_rows() {
        let decimals = parse_decimals(&["1e3", " +7 ", "-25E-3", "abc", "", "4.50"]);
        assert_eq!(format_decimals(&decimals), ["1000", "7", "-0.025", "0", "0", "4.5"]);
    }

    #[test]
    fn extend_preserves_the_values_of_both_vectors() {
        let (mut target, mut source) = (parse_decimals(&["0.25"]), parse_decimals(&["1", "9223372036854775807", "-3"]));
        target.extend(&mut source, 1..3);
        assert_eq!(format_decimals(&target), ["0.25", "9223372036854775807", "-3"]);
        assert_eq!(format_decimals(&source), ["1", "9223372036854775807", "-3"]);
    }
}
