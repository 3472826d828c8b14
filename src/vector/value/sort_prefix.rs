//! An order-preserving 64-bit prefix of a sort key.

use fearless_simd::{Level, dispatch};

/// A larger prefix implies a larger value. Equal prefixes imply equal values unless the lowest bit is set: then the
/// prefix is truncated, and the full values must be compared.
///
/// For numbers, the bits are the sign, 8 of magnitude, 54 of leading digits, and the truncation bit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SortKeyPrefix(i64);

/// The number of leading bytes of a string that a prefix holds.
pub const STRING_PREFIX_BYTES: usize = 7;

const DIGIT_BITS: u32 = 54;

impl SortKeyPrefix {
    /// Sorts after every other prefix.
    pub const MAX: Self = Self(i64::MAX);
    /// Sorts after the prefix of every value, reversed or not.
    pub const NULL: Self = Self(i64::MAX - 1);
    /// Sentinel for a value that is missing, invalid or of another class. Sorts before every other prefix.
    pub const INVALID: Self = Self(i64::MIN);
    pub const ZERO: Self = Self(0);

    #[inline]
    fn from_parts(negative: bool, magnitude: i64, digits: u64, is_truncated: bool) -> Self {
        let prefix = magnitude << (DIGIT_BITS + 1) | (digits as i64) << 1 | i64::from(is_truncated);
        Self(if negative { prefix.wrapping_neg() } else { prefix })
    }

    /// Encodes `0.digits * 10^magnitude`. `digits` must have exactly 16 digits.
    #[inline]
    pub fn from_decimal(negative: bool, magnitude: i64, digits: u64, is_truncated: bool) -> Self {
        match magnitude {
            ..-127 => Self::from_parts(negative, 0, 0, true),
            127.. => Self::from_parts(negative, 255, 0, true),
            _ => Self::from_parts(negative, magnitude + 128, digits, is_truncated),
        }
    }

    /// Encodes `digits / 10^scale` without branches. Returns `INVALID` for over 16 digits or a `scale` over 127.
    #[inline(always)]
    fn from_short_decimal(digits: i64, scale: i64) -> Self {
        const END: u64 = 10u64.pow(16);
        let (mut leading, mut magnitude) = (digits.unsigned_abs(), 16 - scale);
        let is_short = (leading < END) & (scale <= 127);
        for (zeros, factor) in [(8, 100_000_000), (4, 10_000), (2, 100), (1, 10)] {
            let can_shift = leading < END / factor;
            leading = if can_shift { leading.wrapping_mul(factor) } else { leading };
            magnitude -= if can_shift { zeros } else { 0 };
        }
        let prefix =
            if digits == 0 { Self::ZERO } else { Self::from_parts(digits < 0, magnitude + 128, leading, false) };
        if is_short { prefix } else { Self::INVALID }
    }

    /// Encodes each `digits[row] / 10^scale`. Calls `fallback` for the rows that `from_short_decimal` rejects.
    #[inline(always)]
    pub fn from_mantissas(
        digits: &[i64],
        scales: impl Iterator<Item = i64>,
        fallback: impl Fn(usize) -> Self,
    ) -> Vec<Self> {
        let mut prefixes = vec![Self::ZERO; digits.len()];
        dispatch!(Level::new(), _simd => for ((prefix, &digits), scale) in prefixes.iter_mut().zip(digits).zip(scales) {
            *prefix = Self::from_short_decimal(digits, scale);
        });
        if Self::find_min(&prefixes) == Self::INVALID {
            let fallback_rows = prefixes.iter_mut().enumerate().filter(|(_, prefix)| **prefix == Self::INVALID);
            fallback_rows.for_each(|(row, prefix)| *prefix = fallback(row));
        }
        prefixes
    }

    /// The resolution is 512 nanoseconds, which divides a second, so whole seconds are exact.
    #[inline]
    pub fn from_timestamp(nanoseconds: i128) -> Self {
        let steps = (nanoseconds >> 9).clamp(-(1 << 61), 1 << 61) as i64;
        Self(steps << 1 | i64::from(i128::from(steps) << 9 != nanoseconds))
    }

    #[inline]
    pub fn from_string(text: &[u8]) -> Self {
        let len = text.len().min(STRING_PREFIX_BYTES);
        let head = match text.first_chunk() {
            Some(&bytes) => i64::from_be_bytes(bytes) as u64 >> 8,
            None => text.iter().fold(0, |head, &byte| head << 8 | u64::from(byte)) << (8 * (STRING_PREFIX_BYTES - len)),
        };
        Self((head as i64) << 4 | (len as i64) << 1 | i64::from(text.len() > len))
    }

    #[inline]
    pub fn is_exact(self) -> bool {
        self.0 & 1 == 0
    }

    #[inline]
    pub fn reverse(self) -> Self {
        Self(self.0.wrapping_neg())
    }

    /// Returns `MAX` if `prefixes` is empty.
    pub fn find_min(prefixes: &[Self]) -> Self {
        Self(dispatch!(Level::new(), _simd => prefixes.iter().fold(i64::MAX, |min, prefix| min.min(prefix.0))))
    }

    /// Returns bytes whose lexicographic order equals the order of the prefixes.
    pub fn to_bytes(self) -> [u8; 8] {
        (self.0 ^ i64::MIN).to_be_bytes()
    }
}

impl From<SortKeyPrefix> for i64 {
    fn from(prefix: SortKeyPrefix) -> Self {
        prefix.0
    }
}

impl From<i64> for SortKeyPrefix {
    fn from(prefix: i64) -> Self {
        Self(prefix)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timestamp_prefixes_are_ordered_and_exact_at_multiples_of_512_nanoseconds() {
        let cases = [(-1_000_000_000, true), (-1, false), (0, true), (511, false), (512, true), (1_000_000_000, true)];
        let prefixes = cases.map(|(nanoseconds, _)| SortKeyPrefix::from_timestamp(nanoseconds));
        assert!(prefixes.is_sorted_by(|left, right| left < right));
        assert_eq!(prefixes.map(SortKeyPrefix::is_exact), cases.map(|(_, is_exact)| is_exact));
    }
}
