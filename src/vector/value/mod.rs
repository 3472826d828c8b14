//! Parsing of text fields as numbers and dates.

pub mod date;
pub mod number;
pub mod parse_errors;
pub mod pattern;
pub mod simd_decimal;
pub mod sort_prefix;
pub mod timestamp_format;
pub mod zone;

use super::string::{StringVector, trim_spaces};
use number::ParsedDecimal;
use pattern::DatePattern;
use sort_prefix::SortKeyPrefix;
use std::cmp::Ordering;

#[derive(Clone, Copy, PartialEq)]
pub enum ValueClass {
    Number,
    Date,
    Missing,
    Invalid,
}

/// Whether `text` is empty or a common NULL token, ignoring surrounding spaces.
#[inline]
pub fn is_missing(text: &[u8]) -> bool {
    const NULL_TOKENS: [&[u8]; 5] = [b"NA", b"N/A", b"NaN", b"NULL", b"None"];
    let text = trim_spaces(text);
    matches!(text, b"" | br"\N") || NULL_TOKENS.iter().any(|token| text.eq_ignore_ascii_case(token))
}

/// The text format of a field's values.
#[derive(Clone, PartialEq)]
pub struct ValueFormat {
    pub decimal_mark: u8,
    /// If set, no value parses as a number: one that does not match is an invalid date.
    pub date_pattern: Option<DatePattern>,
}

impl ValueFormat {
    /// Returns the sort key prefix of each value of `class`, and `SortKeyPrefix::INVALID` for the others.
    pub fn parse_prefixes(&self, values: &StringVector, class: ValueClass) -> Vec<SortKeyPrefix> {
        let prefix = |text: &[u8]| match self.classify_value(text) {
            (found, prefix) if found == class => prefix,
            _ => SortKeyPrefix::INVALID,
        };
        if class != ValueClass::Number || self.date_pattern.is_some() {
            return (0..values.len()).map(|row| prefix(values.get(row))).collect();
        }
        let parsed = simd_decimal::parse_column(values, self.decimal_mark);
        let scales = parsed.scales.iter().map(|&scale| scale.into());
        SortKeyPrefix::from_mantissas(&parsed.digits, scales, |row| prefix(values.get(row)))
    }

    pub fn classify_value(&self, text: &[u8]) -> (ValueClass, SortKeyPrefix) {
        if let Some(nanoseconds) = self.parse_date(text) {
            (ValueClass::Date, SortKeyPrefix::from_timestamp(nanoseconds))
        } else if self.date_pattern.is_none()
            && let Some(number) = ParsedDecimal::parse(text, self.decimal_mark)
        {
            (ValueClass::Number, number.to_sort_prefix())
        } else {
            (if is_missing(text) { ValueClass::Missing } else { ValueClass::Invalid }, SortKeyPrefix::INVALID)
        }
    }

    /// Returns nanoseconds since the epoch.
    pub fn parse_date(&self, text: &[u8]) -> Option<i128> {
        let time = match &self.date_pattern {
            Some(pattern) => pattern.parse(trim_spaces(text)),
            None => date::parse_year_first(trim_spaces(text)),
        };
        time.map(|time| time.nanoseconds)
    }

    /// Compares two valid values of the same class at full precision.
    pub fn compare_values(&self, left: &[u8], right: &[u8]) -> Ordering {
        if let Some(date) = self.parse_date(left) {
            Some(date).cmp(&self.parse_date(right))
        } else {
            ParsedDecimal::parse(left, self.decimal_mark).cmp(&ParsedDecimal::parse(right, self.decimal_mark))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vector::string::ScratchArena;
    use crate::vector::testing::build_strings;

    const DEFAULT_FORMAT: ValueFormat = ValueFormat { decimal_mark: b'.', date_pattern: None };

    #[test]
    fn a_date_pattern_disables_numbers() {
        use ValueClass::{Date, Invalid, Missing, Number};
        let with_pattern = ValueFormat { date_pattern: Some(DatePattern::new("%Y%m%d").unwrap()), ..DEFAULT_FORMAT };
        let cases = [
            ("20240131", [Number, Date]),
            ("20240231", [Number, Invalid]),
            (" 2024-01-31 ", [Date, Date]),
            ("", [Missing; 2]),
            (" n/a ", [Missing; 2]),
            (r"\N", [Missing; 2]),
            ("nil", [Invalid; 2]),
        ];
        for (text, expected) in cases {
            assert!(
                [&DEFAULT_FORMAT, &with_pattern].map(|format| format.classify_value(text.as_bytes()).0) == expected,
                "{text}"
            );
        }
    }

    #[test]
    fn vectorized_prefixes_match_scalar_prefixes() {
        let numbers =
            ["0", "-0.0", "7", "-12.50", "9999999999999999", "10000000000000001", "1e3", " 4", ".000000000000000001"];
        let scratch = ScratchArena::default();
        let values = build_strings(&[&numbers[..], &["", "x", "2024-01-31"]].concat(), &scratch);
        let expected = numbers.map(|text| ParsedDecimal::parse(text.as_bytes(), b'.').unwrap().to_sort_prefix());
        let expected = expected.into_iter().chain([SortKeyPrefix::INVALID; 3]).map(i64::from);
        let actual = DEFAULT_FORMAT.parse_prefixes(&values, ValueClass::Number).into_iter().map(i64::from);
        assert_eq!(Vec::from_iter(actual), Vec::from_iter(expected));
    }
}
