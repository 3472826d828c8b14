//! Exact, vectorised decimal arithmetic.

use super::{DecimalVector, Mantissa, Mantissas, collect_checked, compute_max_bit_width, power_of_ten};
use crate::vector::{NullMask, prefetch_selected_item};
use fearless_simd::{Level, dispatch};
use num_traits::{CheckedAdd, CheckedDiv, CheckedMul, CheckedSub, Signed, ToPrimitive, Zero};
use std::cmp::Ordering;

/// The rounding mode.
#[derive(Clone, Copy)]
pub enum Rounding {
    HalfAwayFromZero,
    Floor,
    Ceiling,
    TowardsZero,
}

/// Sentinel for a value that is NULL or is not an integer in `0..u32::MAX`.
pub const NOT_U32: u32 = u32::MAX;

/// Applies a checked operation to each pair of mantissas, and widens them until no row overflows.
macro_rules! zip_widening {
    ($left:ident, $right:ident, |$one:ident, $other:ident| $operation:expr) => {
        loop {
            $left.mantissas.promote_to_common_width(&mut $right.mantissas);
            let results = with_mantissas!(&$left.mantissas, &$right.mantissas, |left, right| {
                collect_checked(left.iter().zip(right).map(|($one, $other)| $operation)).map(Mantissas::from)
            });
            match results {
                Some(mantissas) => break mantissas,
                None => $left.mantissas.widen_mantissas(),
            }
        }
    };
}

/// Returns zero if `divisor` is zero, and `None` on overflow.
fn checked_div_or_zero<T: Mantissa>(dividend: &T, divisor: &T) -> Option<T> {
    if divisor.is_zero() { Some(T::zero()) } else { CheckedDiv::checked_div(dividend, divisor) }
}

fn checked_rem_or_zero<T: Mantissa>(dividend: &T, divisor: &T) -> Option<T> {
    dividend.checked_sub(&checked_div_or_zero(dividend, divisor)?.checked_mul(divisor)?)
}

fn round_mantissas<T: Mantissa>(mantissas: &[T], digits: u32, rounding: Rounding) -> Option<Vec<T>> {
    let step: T = power_of_ten(digits)?;
    collect_checked(mantissas.iter().map(|mantissa| {
        let remainder = mantissa.clone() % step.clone();
        let rounds_away = match rounding {
            Rounding::HalfAwayFromZero => remainder.abs() >= step.clone() - remainder.abs(),
            Rounding::Floor => remainder.is_negative(),
            Rounding::Ceiling => remainder.is_positive(),
            Rounding::TowardsZero => false,
        };
        Some(mantissa.clone() / step.clone() + if rounds_away { remainder.signum() } else { T::zero() })
    }))
}

impl DecimalVector {
    /// Applies `operation` in place without overflow checks, if the result is certain to fit in `i64`. `bits` maps the
    /// operands' bit widths to the result's. Returns whether the operation was applied.
    #[inline(always)]
    fn try_apply_unchecked(
        &mut self,
        other: &Self,
        bits: fn(u32, u32) -> u32,
        operation: impl Fn(i64, i64) -> i64,
    ) -> bool {
        let (Mantissas::I64(target), Mantissas::I64(others)) = (&mut self.mantissas, &other.mantissas) else {
            return false;
        };
        let fits = bits(compute_max_bit_width(target), compute_max_bit_width(others)) < 63;
        if fits {
            dispatch!(Level::new(), _simd => {
                target.iter_mut().zip(others).for_each(|(target, other)| *target = operation(*target, *other))
            });
        }
        fits
    }

    pub fn add_exact(mut self, mut other: Self) -> Self {
        self.align_scales(&mut other);
        if self.try_apply_unchecked(&other, |left, right| left.max(right) + 1, i64::wrapping_add) {
            return self;
        }
        Self {
            mantissas: zip_widening!(self, other, |left, right| CheckedAdd::checked_add(left, right)),
            scale: self.scale,
        }
    }

    pub fn subtract_exact(mut self, mut other: Self) -> Self {
        self.align_scales(&mut other);
        if self.try_apply_unchecked(&other, |left, right| left.max(right) + 1, i64::wrapping_sub) {
            return self;
        }
        Self {
            mantissas: zip_widening!(self, other, |left, right| CheckedSub::checked_sub(left, right)),
            scale: self.scale,
        }
    }

    pub fn multiply_exact(mut self, mut other: Self) -> Self {
        let scale = self.scale + other.scale;
        if self.try_apply_unchecked(&other, |left, right| left + right, i64::wrapping_mul) {
            return Self { scale, ..self };
        }
        Self { mantissas: zip_widening!(self, other, |left, right| CheckedMul::checked_mul(left, right)), scale }
    }

    /// Returns integer quotients, truncated towards zero. Division by zero gives zero.
    pub fn divide_truncating(mut self, mut divisors: Self) -> Self {
        self.align_scales(&mut divisors);
        Self {
            mantissas: zip_widening!(self, divisors, |dividend, divisor| checked_div_or_zero(dividend, divisor)),
            scale: 0,
        }
    }

    /// Returns the remainders of `divide_truncating`, which have the sign of the dividend.
    pub fn compute_remainders(mut self, mut divisors: Self) -> Self {
        self.align_scales(&mut divisors);
        Self {
            mantissas: zip_widening!(self, divisors, |dividend, divisor| checked_rem_or_zero(dividend, divisor)),
            scale: self.scale,
        }
    }

    /// Rounds to `decimals` fraction digits. A negative `decimals` rounds to tens, hundreds and so on.
    pub fn round_to_scale(mut self, decimals: i32, rounding: Rounding) -> Self {
        let Ok(dropped_digits @ 1..) = u32::try_from(i64::from(self.scale) - i64::from(decimals)) else { return self };
        let mantissas = loop {
            match with_mantissas!(&self.mantissas, |mantissas| round_mantissas(mantissas, dropped_digits, rounding)
                .map(Mantissas::from))
            {
                Some(mantissas) => break mantissas,
                None => self.mantissas.widen_mantissas(),
            }
        };
        let mut rounded = Self { mantissas, scale: 0 };
        rounded.set_scale(decimals.min(0).unsigned_abs());
        Self { scale: decimals.max(0).unsigned_abs(), ..rounded }
    }

    /// Truncates towards zero, and saturates to the range of `i64`.
    pub fn into_integers(self) -> Vec<i64> {
        let clamped =
            |mantissa: Option<i64>, is_negative| mantissa.unwrap_or(if is_negative { i64::MIN } else { i64::MAX });
        match self.round_to_scale(0, Rounding::TowardsZero).mantissas {
            Mantissas::I64(integers) => integers,
            wider => with_mantissas!(wider, |mantissas| {
                mantissas.iter().map(|mantissa| clamped(mantissa.to_i64(), Signed::is_negative(mantissa))).collect()
            }),
        }
    }

    /// Converts each value to an array index, or to `NOT_U32`.
    pub fn to_u32_indices(&self, nulls: &NullMask) -> Vec<u32> {
        let to_u32 = |integer: &i64| u32::try_from(*integer).unwrap_or(NOT_U32);
        let mut indices = match self.as_i64_mantissas() {
            Some(integers) if self.scale == 0 => {
                let mut indices = vec![0; integers.len()];
                dispatch!(Level::new(), _simd => {
                    indices.iter_mut().zip(integers).for_each(|(index, integer)| *index = to_u32(integer))
                });
                indices
            }
            _ => {
                let integers = self.clone().into_integers();
                let are_integers = self.clone().compare_values(Self::from_integers(integers.clone()), Ordering::is_eq);
                let index = |(integer, is_integer)| if is_integer { to_u32(integer) } else { NOT_U32 };
                integers.iter().zip(are_integers).map(index).collect()
            }
        };
        nulls.iter_null_rows().for_each(|row| indices[row] = NOT_U32);
        indices
    }

    /// Returns `predicate(self[row].cmp(other[row]))` for each row.
    #[inline(always)]
    pub fn compare_values(mut self, mut other: Self, predicate: impl Fn(Ordering) -> bool) -> Vec<bool> {
        #[inline(always)]
        fn compare_vectors<T: Ord>(
            left: &[T],
            right: &[T],
            results: &mut [bool],
            predicate: impl Fn(Ordering) -> bool,
        ) {
            let [less, equal, greater] = [Ordering::Less, Ordering::Equal, Ordering::Greater].map(predicate);
            for ((result, left), right) in results.iter_mut().zip(left).zip(right) {
                *result = less & (left < right) | equal & (left == right) | greater & (left > right);
            }
        }
        self.align_scales(&mut other);
        let mut results = vec![false; self.len()];
        match (&self.mantissas, &other.mantissas) {
            (Mantissas::I64(left), Mantissas::I64(right)) => {
                dispatch!(Level::new(), _simd => compare_vectors(left, right, &mut results, predicate))
            }
            (left, right) => {
                with_mantissas!(left, right, |left, right| compare_vectors(left, right, &mut results, predicate))
            }
        }
        results
    }

    pub fn compare_to_zero(&self) -> Vec<Ordering> {
        with_mantissas!(&self.mantissas, |mantissas| mantissas
            .iter()
            .map(|mantissa| mantissa.cmp(&Zero::zero()))
            .collect())
    }

    /// Copies the value of `other` into each row whose flag is set.
    pub fn replace_masked_rows(&mut self, flags: &[bool], mut other: Self) {
        fn replace_masked_mantissas<T: Mantissa>(target: &mut [T], flags: &[bool], others: Vec<T>) {
            for ((target, &flag), other) in target.iter_mut().zip(flags).zip(others) {
                *target = if flag { other } else { target.clone() };
            }
        }
        self.align_scales(&mut other);
        with_mantissas!(&mut self.mantissas, other.mantissas, |target, others| replace_masked_mantissas(
            target, flags, others
        ));
    }

    pub fn set_zero(&mut self, rows: impl Iterator<Item = usize>) {
        with_mantissas!(&mut self.mantissas, |mantissas| rows.for_each(|row| mantissas[row].set_zero()));
    }

    /// Adds `terms[row]` to `self[indices[row]]` for each row.
    pub fn scatter_add(&mut self, indices: &[u32], mut terms: Self) {
        /// Returns the number of terms added before the first overflow.
        fn add_until_overflow<T: Mantissa>(sums: &mut [T], indices: &[u32], terms: &[T]) -> usize {
            for (row, (&index, term)) in indices.iter().zip(terms).enumerate() {
                prefetch_selected_item(sums, indices, row);
                let sum = &mut sums[index as usize];
                let Some(new_sum) = sum.checked_add(term) else { return row };
                *sum = new_sum;
            }
            indices.len()
        }
        let mut done = 0;
        loop {
            self.align_scales(&mut terms);
            done += with_mantissas!(&mut self.mantissas, &terms.mantissas, |sums, terms| {
                add_until_overflow(sums, &indices[done..], &terms[done..])
            });
            if done == indices.len() {
                return;
            }
            self.mantissas.widen_mantissas();
        }
    }

    /// Stores `candidates[row]` at `indices[row]` if that entry is flagged in `are_empty`, or if the candidate compares
    /// to it as `ordering`: `Less` for a minimum, `Greater` for a maximum.
    pub fn scatter_min_max(
        &mut self,
        indices: &[u32],
        mut candidates: Self,
        ordering: Ordering,
        are_empty: &mut [bool],
    ) {
        #[inline(always)]
        fn update_extrema<T: Mantissa>(
            extrema: &mut [T],
            indices: &[u32],
            candidates: Vec<T>,
            empty: &mut [bool],
            ordering: impl Fn(&T, &T) -> bool,
        ) {
            let empty = &mut empty[..extrema.len()];
            for (row, (&index, candidate)) in indices.iter().zip(candidates).enumerate() {
                prefetch_selected_item(extrema, indices, row);
                let index = index as usize;
                if ordering(&candidate, &extrema[index]) | empty[index] {
                    extrema[index] = candidate;
                    empty[index] = false;
                }
            }
        }
        self.align_scales(&mut candidates);
        with_mantissas!(&mut self.mantissas, candidates.mantissas, |extrema, candidates| match ordering {
            Ordering::Less => update_extrema(extrema, indices, candidates, are_empty, PartialOrd::lt),
            _ => update_extrema(extrema, indices, candidates, are_empty, PartialOrd::gt),
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vector::testing::*;
    use num_rational::BigRational;
    use proptest::prelude::*;

    const I64_MAX: &str = "9223372036854775807";
    const I64_MIN: &str = "-9223372036854775808";

    type Operation = fn(DecimalVector, DecimalVector) -> DecimalVector;

    #[test]
    fn overflow_widens_the_mantissas() {
        let cases: [(Operation, &str, &str, &str); 8] = [
            (DecimalVector::add_exact, I64_MAX, "1", "9223372036854775808"),
            (DecimalVector::add_exact, I64_MAX, "0.1", "9223372036854775807.1"),
            (
                DecimalVector::add_exact,
                "170141183460469231731687303715884105727",
                "1",
                "170141183460469231731687303715884105728",
            ),
            (DecimalVector::subtract_exact, "0", I64_MIN, "9223372036854775808"),
            (DecimalVector::multiply_exact, "-4294967296", "-2147483648", "9223372036854775808"),
            (DecimalVector::multiply_exact, I64_MIN, I64_MIN, "85070591730234615865843651857942052864"),
            (DecimalVector::divide_truncating, I64_MIN, "-1", "9223372036854775808"),
            (DecimalVector::compute_remainders, I64_MIN, "-1", "0"),
        ];
        for (operation, left, right, expected) in cases {
            let result = operation(parse_decimals(&[left]), parse_decimals(&[right]));
            assert_eq!(format_decimals(&result), [expected], "{left}, {right}");
        }
    }

    #[test]
    fn rounding_follows_the_mode() {
        let values = ["2.5", "-2.5", "2.49", "-0.01", "150"];
        let cases = [
            (0, Rounding::HalfAwayFromZero, ["3", "-3", "2", "0", "150"]),
            (0, Rounding::Floor, ["2", "-3", "2", "-1", "150"]),
            (0, Rounding::Ceiling, ["3", "-2", "3", "0", "150"]),
            (0, Rounding::TowardsZero, ["2", "-2", "2", "0", "150"]),
            (1, Rounding::HalfAwayFromZero, ["2.5", "-2.5", "2.5", "0", "150"]),
            (5, Rounding::Floor, values),
            (-2, Rounding::HalfAwayFromZero, ["0", "0", "0", "0", "200"]),
            (-2, Rounding::Floor, ["0", "-100", "0", "-100", "100"]),
            (-40, Rounding::HalfAwayFromZero, ["0"; 5]),
        ];
        for (decimals, rounding, expected) in cases {
            assert_eq!(format_decimals(&parse_decimals(&values).round_to_scale(decimals, rounding)), expected);
        }
        let rounded = parse_decimals(&[I64_MAX]).round_to_scale(-1, Rounding::Ceiling);
        assert_eq!(format_decimals(&rounded), ["9223372036854775810"]);
    }

    #[test]
    fn into_integers_truncates_and_saturates() {
        assert_eq!(parse_decimals(&["1.9", "-1.9", "1e19", "-1e40"]).into_integers(), [1, -1, i64::MAX, i64::MIN]);
    }

    #[test]
    fn only_non_null_u32_values_become_indices() {
        let nulls = NullMask::from_flags([true, false, false, false, false]);
        for values in [["0", "7", "4294967294", "-1", "4294967296"], ["0", "7.0", "4294967294", "7.5", "1e30"]] {
            assert_eq!(parse_decimals(&values).to_u32_indices(&nulls), [NOT_U32, 7, u32::MAX - 1, NOT_U32, NOT_U32]);
        }
    }

    #[test]
    fn scatter_add_resumes_after_an_overflow_without_repeating_terms() {
        let mut sums = parse_decimals(&["0", I64_MAX, "5"]);
        sums.scatter_add(&[0, 1, 0, 1], parse_decimals(&["10", "1", "20", "2"]));
        assert_eq!(format_decimals(&sums), ["30", "9223372036854775810", "5"]);
    }

    #[test]
    fn scatter_min_max_ignores_the_initial_value_of_an_empty_entry() {
        for (ordering, expected) in [(Ordering::Less, ["2.5", "-7", "0"]), (Ordering::Greater, ["3", "-4", "0"])] {
            let (mut extrema, mut are_empty) = (DecimalVector::from_integers(vec![0; 3]), [true; 3]);
            extrema.scatter_min_max(&[0, 1, 0, 1], parse_decimals(&["3", "-4", "2.5", "-7"]), ordering, &mut are_empty);
            assert_eq!(format_decimals(&extrema), expected);
            assert_eq!(are_empty, [false, false, true]);
        }
    }

    fn divide_rationals(dividend: &BigRational, divisor: &BigRational) -> BigRational {
        if divisor.is_zero() { BigRational::zero() } else { (dividend / divisor).trunc() }
    }

    proptest! {
        #![proptest_config(build_proptest_config())]

        #[test]
        fn operations_match_rational_arithmetic(rows in prop::collection::vec((DECIMAL_REGEX, DECIMAL_REGEX), 0..3)) {
            type Reference = fn(&BigRational, &BigRational) -> BigRational;
            let operations: [(Operation, Reference); 5] = [
                (DecimalVector::add_exact, |left, right| left + right),
                (DecimalVector::subtract_exact, |left, right| left - right),
                (DecimalVector::multiply_exact, |left, right| left * right),
                (DecimalVector::divide_truncating, divide_rationals),
                (DecimalVector::compute_remainders, |left, right| left - divide_rationals(left, right) * right),
            ];
            let rationals = Vec::from_iter(rows.iter().map(|row| (parse_rational(&row.0), parse_rational(&row.1))));
            let (left, right): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
            let (left, right) = (parse_decimals(&left), parse_decimals(&right));
            for (operation, reference) in operations {
                let results = format_decimals(&operation(left.clone(), right.clone()));
                let actual = Vec::from_iter(results.iter().map(|result| parse_rational(result)));
                prop_assert_eq!(actual, Vec::from_iter(rationals.iter().map(|(left, right)| reference(left, right))));
            }
            let expected = Vec::from_iter(rationals.iter().map(|(left, right)| left <= right));
            prop_assert_eq!(left.compare_values(right, Ordering::is_le), expected);
        }
    }
}
