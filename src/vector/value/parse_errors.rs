//! Errors for unparsable values. Each hint states the condition under which its option is correct.

use super::number::ParsedDecimal;
use super::pattern::DatePattern;
use super::{ValueClass, ValueFormat};
use crate::error::message::quote_value;
use crate::error::{Error, SuggestedFix};
use crate::vector::string::trim_spaces;
use bstr::ByteSlice;

const THOUSANDS_SEPARATORS: [&str; 7] = [",", ".", " ", "'", "_", "\u{a0}", "\u{202f}"];

impl ValueFormat {
    /// Returns the error for `text`, which belongs to none of the `expected` classes.
    #[cold]
    pub fn describe_invalid_value(&self, text: &[u8], expected: &[ValueClass]) -> Error {
        let may_be_date = expected.contains(&ValueClass::Date);
        if let Some(pattern) = self.date_pattern.as_ref().filter(|_| may_be_date) {
            return describe_pattern_mismatch(text, pattern);
        }
        let nouns =
            Vec::from_iter(expected.iter().map(|&class| if class == ValueClass::Date { "a date" } else { "a number" }));
        let error = Error::invalid_data(format!("{} is not {}", quote_value(text), nouns.join(" or ")));
        let number = trim_spaces(text);
        let other_mark = if self.decimal_mark == b'.' { b',' } else { b'.' };
        let parses_with_other_mark = number.contains(&other_mark) && ParsedDecimal::parse(number, other_mark).is_some();
        let is_grouped = has_thousands_separators(number);
        if !expected.contains(&ValueClass::Number) || !(parses_with_other_mark || is_grouped) {
            return suggest_read_options(error, text, may_be_date);
        }
        let error = if is_grouped {
            error.with_detail("thousands separators are not supported, so remove them")
        } else {
            error
        };
        match (parses_with_other_mark, self.decimal_mark) {
            (true, b'.') => error.with_suggestion(SuggestedFix::DecimalComma, "if its comma is a decimal mark"),
            (true, _) => error.with_detail("the decimal mark is set to a comma"),
            (false, _) => error,
        }
    }
}

#[cold]
pub fn describe_pattern_mismatch(text: &[u8], pattern: &DatePattern) -> Error {
    let error = Error::invalid_data(format!(
        "{} does not match the date format, as {} does",
        quote_value(text),
        quote_value(pattern.format_example())
    ));
    match suggest_read_options(error, text, false) {
        error if error.hint.is_empty() && pattern.has_zone_name() => error.with_detail(
            "%Z accepts only UTC, GMT and Z, since other names are ambiguous, so those need an offset and %z",
        ),
        error => error,
    }
}

/// Adds a hint to `error` if `text` looks like a quoted field, a header, or a date in another format.
pub fn suggest_read_options(error: Error, text: &[u8], may_be_date: bool) -> Error {
    if matches!(text, [b'"', .., b'"']) {
        error.with_suggestion(SuggestedFix::Quote(true), "to join-mapper to remove the quotes")
    } else if !text.iter().any(u8::is_ascii_digit) {
        error.with_suggestion(SuggestedFix::Header(true), "to join-mapper if it is a header")
    } else if may_be_date && trim_spaces(text).iter().filter(|byte| b"/-. ".contains(byte)).count() >= 2 {
        error.with_suggestion(SuggestedFix::DateFormat, "if it is a valid date in another format")
    } else {
        error
    }
}

/// Whether `text` is a number with digit grouping, such as `1,200.5`, `1.200,5` or `12,34,567`.
pub fn has_thousands_separators(text: &[u8]) -> bool {
    let unsigned = text.trim_start_with(|sign| matches!(sign, '-' | '+'));
    if !matches!(unsigned, [b'1'..=b'9', ..]) {
        return false;
    }
    let is_digits = |group: &[u8]| group.iter().all(u8::is_ascii_digit);
    THOUSANDS_SEPARATORS.iter().filter(|separator| unsigned.contains(&separator.as_bytes()[0])).any(|&separator| {
        let is_mark = |byte: &u8| b".,".contains(byte) && separator.as_bytes() != [*byte];
        let (integer_part, fraction) = unsigned.split_at(unsigned.iter().position(is_mark).unwrap_or(unsigned.len()));
        let groups: Vec<_> = integer_part.split_str(separator).collect();
        matches!(groups[..], [_, .., [_, _, _]])
            && groups.iter().all(|group| (1..=3).contains(&group.len()) && is_digits(group))
            && is_digits(fraction.get(1..).unwrap_or_default())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digit_grouping_requires_a_final_group_of_three() {
        for text in ["1,200", "-1,200.5", "1.200,5", "12,34,567", "1'000", "1\u{a0}000"] {
            assert!(has_thousands_separators(text.as_bytes()), "{text}");
        }
        for text in ["", "1200", "1,20", "0,200", "1234,567", "1,,200", "1,200.x"] {
            assert!(!has_thousands_separators(text.as_bytes()), "{text}");
        }
    }

    #[test]
    fn the_hint_depends_on_the_value_and_the_expected_class() {
        let cases = [
            ("4,5", ValueClass::Number, Some(SuggestedFix::DecimalComma)),
            ("4,500.25", ValueClass::Number, None),
            ("\"4\"", ValueClass::Number, Some(SuggestedFix::Quote(true))),
            ("price", ValueClass::Number, Some(SuggestedFix::Header(true))),
            ("31/01/2024", ValueClass::Date, Some(SuggestedFix::DateFormat)),
            ("31/01/2024", ValueClass::Number, None),
        ];
        let format = ValueFormat { decimal_mark: b'.', date_pattern: None };
        for (text, class, expected) in cases {
            let fixes = format
                .describe_invalid_value(text.as_bytes(), &[class])
                .hint
                .into_iter()
                .map(|suggestion| suggestion.fix);
            assert_eq!(Vec::from_iter(fixes), Vec::from_iter(expected), "{text}");
        }
    }
}
