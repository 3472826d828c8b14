//! Detects text columns whose values mostly resemble numbers, dates or times. Byte order would be wrong for those, so a
//! query must declare the type of such a column before it orders by it.

use super::{InputFormat, ResolvedInput};
use crate::error::message::quote_value;
use crate::error::{Error, SuggestedFix};
use crate::vector::string::trim_spaces;
use crate::vector::value::date::{parse_hour, parse_year_first};
use crate::vector::value::is_missing;
use crate::vector::value::number::{ParsedDecimal, is_numeric_code};
use crate::vector::value::parse_errors::has_thousands_separators;
use bstr::ByteSlice;
use foldhash::HashSet;

/// The pattern of a value that did not parse as a plain number or a year-first date.
#[derive(Clone, Copy, Debug, PartialEq)]
enum ValuePattern {
    Number,
    Date,
    TimeOfDay,
    NumberWithUnit,
    GroupedNumber,
    DecimalComma,
}

fn starts_with_any(word: &[u8], prefixes: &str) -> bool {
    word.get(..3).is_some_and(|start| prefixes.split(' ').any(|prefix| start.eq_ignore_ascii_case(prefix.as_bytes())))
}

/// Matches values such as `31/01/2024`, `12-25-19`, `31 Jan 2024` and `Wed Oct 10 20:19:24 2018`.
fn is_date_like(text: &[u8]) -> bool {
    let words = text.split(|byte| b"/-. ,:".contains(byte)).filter(|word| !word.is_empty());
    let mut words = words.skip_while(|word| starts_with_any(word, "mon tue wed thu fri sat sun"));
    let count_digits = |word: &[u8]| word.iter().all(u8::is_ascii_digit).then_some(word.len());
    let is_month = |word: &[u8]| starts_with_any(word, "jan feb mar apr may jun jul aug sep oct nov dec");
    let is_day_or_month = |word: &[u8]| matches!(count_digits(word), Some(1 | 2)) || is_month(word);
    let (Some(first), Some(second), Some(third)) = (words.next(), words.next(), words.next()) else { return false };
    // Version numbers and IP addresses also contain dots, and times contain colons.
    let is_dotted = text.get(first.len()).is_some_and(|separator| b".:".contains(separator));
    let has_short_year = count_digits(third) == Some(2) && (!is_dotted || text.len() == 8 && text[2] == b'.');
    is_day_or_month(first) && is_day_or_month(second) && (count_digits(third) == Some(4) || has_short_year)
}

/// Matches values such as `$3.50`, `12%` and `5 kg`. Letters with no preceding space are assumed to be part of a code.
fn has_unit_or_currency(text: &[u8]) -> bool {
    let number = match text.rsplit_once_str(" ") {
        Some((number, unit)) if unit.len() <= 3 && unit.iter().all(u8::is_ascii_alphabetic) => number,
        _ => trim_spaces(text.trim_with(|sign| "$€£¥₹%".contains(sign))),
    };
    let is_number =
        b".,".iter().any(|&mark| ParsedDecimal::parse(number, mark).is_some()) || has_thousands_separators(number);
    number.len() < text.len() && is_number
}

fn classify_value(text: &[u8]) -> Option<ValuePattern> {
    let clock_time = text.split_str(" ").next().unwrap_or_default();
    match text {
        _ if !text.iter().any(u8::is_ascii_digit) => None,
        _ if ParsedDecimal::parse(text, b'.').is_some() => Some(ValuePattern::Number),
        _ if parse_hour(clock_time).is_some() && text.len() <= clock_time.len() + " AM".len() => {
            Some(ValuePattern::TimeOfDay)
        }
        _ if is_date_like(text) => Some(ValuePattern::Date),
        _ if has_unit_or_currency(text) => Some(ValuePattern::NumberWithUnit),
        _ if has_thousands_separators(text) => Some(ValuePattern::GroupedNumber),
        _ => ParsedDecimal::parse(text, b',').map(|_| ValuePattern::DecimalComma),
    }
}

/// Whether `text` parses with the default formats, is an unsigned code, or is a time that sorts correctly as text.
fn is_unambiguous(text: &[u8]) -> bool {
    let is_padded_time = parse_hour(text).is_some_and(|hour| hour.len() == 2);
    let is_padded_decimal = is_numeric_code(text) && text.contains(&b'.');
    ParsedDecimal::parse(text, b'.').is_some() && !is_padded_decimal
        || parse_year_first(text).is_some()
        || is_padded_time
}

/// If the text column with these `values` is ambiguous, returns the first value that made it text.
pub(super) fn find_ambiguous_value<'a>(values: impl Iterator<Item = &'a [u8]>) -> Option<Vec<u8>> {
    let (quantities, others): (Vec<_>, Vec<_>) = values
        .map(trim_spaces)
        .filter(|value| !is_missing(value))
        .partition(|value| classify_value(value).is_some() || parse_year_first(value).is_some());
    // A null marker may occur in most rows, so the distinct counts are compared too.
    let count_distinct = |values: &[&[u8]]| HashSet::from_iter(values).len();
    if quantities.len() <= others.len()
        && (quantities.is_empty() || count_distinct(&quantities) <= count_distinct(&others))
    {
        return None;
    }
    quantities.into_iter().find(|value| !is_unambiguous(value)).or(others.first().copied()).map(<[u8]>::to_vec)
}

impl ResolvedInput {
    /// Returns the error for ordering by the column with this `index` and `name`, if its type is ambiguous.
    pub fn describe_ambiguity(&self, index: usize, name: &str) -> Option<Error> {
        let (_, value) = self.ambiguous_values.iter().find(|(column, _)| *column == index)?;
        let error = Error::invalid_usage(format!(
            "the column {name} of {} is text since it has {}",
            self.display_name(),
            quote_value(value)
        ));
        let declare = |type_name| SuggestedFix::ColumnType { column: name.into(), type_name };
        let is_json = self.format == InputFormat::Json;
        let error = match classify_value(value) {
            Some(ValuePattern::Number) => error.with_suggestion(declare("DOUBLE"), "if it has numbers"),
            Some(ValuePattern::Date) => {
                error.with_suggestion(SuggestedFix::DateFormat, "if it has dates in that format")
            }
            Some(ValuePattern::TimeOfDay) => {
                error.with_detail("if that is a time, put a date before it and use strptime")
            }
            Some(ValuePattern::DecimalComma) if !is_json => {
                error.with_suggestion(SuggestedFix::DecimalComma, "if that is a decimal comma")
            }
            Some(_) => {
                error.with_detail("if that is a number, remove its unit or separators with replace, and CAST it")
            }
            None if is_json => error.with_detail("if that stands for NULL, use TRY_CAST"),
            None => error.with_suggestion(SuggestedFix::NullText(value.clone()), "if that stands for NULL"),
        };
        Some(error.with_suggestion(declare("VARCHAR"), "if it is text"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find_ambiguous(values: &[&str]) -> Option<String> {
        find_ambiguous_value(values.iter().map(|value| value.as_bytes())).map(|value| String::from_utf8(value).unwrap())
    }

    #[test]
    fn numbers_and_dates_in_other_formats_are_ambiguous() {
        let values = ["31/01/2024", "12-25-19", "31.01.24", "Wed Oct 10 20:19:24 +0000 2018", "9:05:00", "10:05 PM"];
        for value in values.into_iter().chain(["072.6370", "3,5", "$3.50", "10 kg", "1,000"]) {
            assert_eq!(find_ambiguous(&[value]).unwrap(), value);
        }
        assert_eq!(find_ambiguous(&["-", "-", "-", "-", "9", "10"]).unwrap(), "-");
    }

    #[test]
    fn codes_and_words_are_unambiguous() {
        for values in [&["02134", "90210"][..], &["10.0.0.1"], &["1.2.10"], &["09:05:00", "10:00"], &["9A", "b", "7"]] {
            assert_eq!(find_ambiguous(values), None, "{values:?}");
        }
    }
}
