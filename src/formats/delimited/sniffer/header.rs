//! Distinguishes a header from a data row by comparing each field with the later values of its column.

use crate::formats::delimited::parse::ParsedRow;
use crate::vector::string::trim_spaces;
use crate::vector::value::date::parse_year_first;
use crate::vector::value::is_missing;
use crate::vector::value::number::ParsedDecimal;
use bstr::ByteSlice;

/// With this many following rows, a field is unlikely to differ from all of them by chance.
const CONCLUSIVE_ROW_COUNT: usize = 20;

/// The classification of the first row. Each front end applies its own confidence threshold.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum FirstRowClass {
    Data,
    LikelyData,
    Unknown,
    LikelyHeader,
    Header,
}

#[derive(Clone, Copy, PartialEq)]
enum FieldClass {
    /// It has no digits.
    Text,
    /// It has digits and letters.
    Alphanumeric,
    /// A number, a time or a boolean, in any notation.
    Typed,
}

/// `None` for NULL.
fn classify_value(value: &[u8]) -> Option<FieldClass> {
    let is_boolean = value.eq_ignore_ascii_case(b"true") || value.eq_ignore_ascii_case(b"false");
    let has_letters = value.chars().any(char::is_alphabetic);
    match value.iter().any(u8::is_ascii_digit) {
        _ if is_missing(value) => None,
        false if !is_boolean => Some(FieldClass::Text),
        true if has_letters && ParsedDecimal::parse(value, b'.').is_none() && parse_year_first(value).is_none() => {
            Some(FieldClass::Alphanumeric)
        }
        _ => Some(FieldClass::Typed),
    }
}

/// Classifies the first row by one `field`, given the non-NULL `values` in the rest of its column.
fn classify_field(field: &[u8], values: &[&[u8]]) -> FirstRowClass {
    let classes = Vec::from_iter(values.iter().filter_map(|value| classify_value(value)));
    let strip_digits = |text: &[u8]| Vec::from_iter(text.iter().copied().filter(|byte| !byte.is_ascii_digit()));
    let has_distinct_length = values.len() >= CONCLUSIVE_ROW_COUNT
        && values.iter().all(|value| value.len() == values[0].len() && value.len() != field.len());
    match classify_value(field) {
        Some(FieldClass::Typed) => FirstRowClass::Data,
        None => FirstRowClass::Unknown,
        Some(_) if values.is_empty() => FirstRowClass::Unknown,
        Some(FieldClass::Text) if classes.iter().all(|&class| class == FieldClass::Typed) => FirstRowClass::Header,
        Some(FieldClass::Alphanumeric) if values.iter().all(|value| strip_digits(value) == strip_digits(field)) => {
            FirstRowClass::Data
        }
        Some(FieldClass::Alphanumeric) if classes.contains(&FieldClass::Alphanumeric) => FirstRowClass::LikelyData,
        Some(_) if !classes.contains(&FieldClass::Text) || has_distinct_length => FirstRowClass::LikelyHeader,
        Some(_) => FirstRowClass::Unknown,
    }
}

pub fn classify_first_row(first: &ParsedRow, following_rows: &[ParsedRow]) -> FirstRowClass {
    let mut has_recurring_value = false;
    let votes = Vec::from_iter(first.fields().map(trim_spaces).enumerate().map(|(column, field)| {
        let other_rows = following_rows.iter().filter(|row| row.text() != first.text());
        let values =
            other_rows.filter_map(|row| row.get_field(column)).map(trim_spaces).filter(|value| !is_missing(value));
        let values = Vec::from_iter(values);
        has_recurring_value |= values.iter().filter(|value| **value == field).count() >= 2;
        classify_field(field, &values)
    }));
    let count = |vote| votes.iter().filter(|&&other| other == vote).count();
    let weak_votes = count(FirstRowClass::LikelyHeader);
    let is_header = count(FirstRowClass::Header) > 0
        || weak_votes >= 2
        || weak_votes == 1 && following_rows.len() >= CONCLUSIVE_ROW_COUNT;
    let has_data = count(FirstRowClass::Data) > 0;
    match (is_header, has_data && !is_series_of_labels(first, following_rows)) {
        (true, false) => FirstRowClass::Header,
        (false, true) => FirstRowClass::Data,
        _ if has_data || count(FirstRowClass::LikelyData) > 0 => FirstRowClass::LikelyData,
        _ if weak_votes > 0 => FirstRowClass::LikelyHeader,
        _ if has_recurring_value => FirstRowClass::Data,
        _ => FirstRowClass::Unknown,
    }
}

/// Whether the typed fields of `first` form a series that most rows do not, as in `name,2019,2020` or `size,36,38,40`.
/// They may then be the column names of a wide table.
fn is_series_of_labels(first: &ParsedRow, following_rows: &[ParsedRow]) -> bool {
    let is_typed = |value: &&[u8]| classify_value(value) == Some(FieldClass::Typed);
    let list_typed_values = |row| {
        Vec::from_iter(
            ParsedRow::fields(row)
                .map(trim_spaces)
                .zip(first.fields())
                .filter(|(_, above)| is_typed(&trim_spaces(above)))
                .map(|(value, _)| value)
                .filter(is_typed),
        )
    };
    let labels = list_typed_values(first);
    let rows = Vec::from_iter(following_rows.iter().map(list_typed_values).filter(|values| !values.is_empty()));
    let is_outlier = |is_series: &dyn Fn(&[&[u8]]) -> bool| {
        is_series(&labels) && 2 * rows.iter().filter(|values| is_series(values)).count() < rows.len().max(1)
    };
    // Small numbers can have a constant step by chance, so three are required: with a name column, or starting at 0 as
    // pandas writes them.
    let has_only_names =
        first.fields().all(|field| classify_value(trim_spaces(field)) != Some(FieldClass::Alphanumeric));
    let step = find_constant_step(&labels).filter(|&step| match labels.len() {
        2 => step == 1.0 && labels.iter().all(|label| is_calendar_period(label)),
        count => has_only_names && count < first.field_count() || step == 1.0 && labels[0] == b"0",
    });
    !labels.is_empty() && !rows.is_empty() && is_outlier(&|values| values.iter().all(|value| is_calendar_period(value)))
        || step.is_some() && is_outlier(&|values| find_constant_step(values) == step)
}

/// Whether `text` is a year, month or date, such as `2024`, `202401`, `20240131` or `2024-01-31`.
fn is_calendar_period(text: &[u8]) -> bool {
    let is_compact = matches!(text, [b'1', b'9', ..] | [b'2', b'0', ..])
        && matches!(text.len(), 4 | 6 | 8)
        && text.iter().all(u8::is_ascii_digit)
        && text.get(4..6).is_none_or(|month| (&b"01"[..]..=b"12").contains(&month));
    is_compact || parse_year_first(text).is_some()
}

fn find_constant_step(values: &[&[u8]]) -> Option<f64> {
    let numbers = values.iter().map(|value| value.to_str().ok()?.parse().ok()).collect::<Option<Vec<f64>>>()?;
    // Rounding removes floating-point error, as in 0.1, 0.2, 0.3.
    let mut steps = numbers.array_windows().map(|[before, after]| ((after - before) * 1e6).round() / 1e6);
    steps.next().filter(|&first| first > 0.0 && steps.all(|step| step == first))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::delimited::{Dialect, sample};

    fn classify_lines(lines: &str) -> FirstRowClass {
        let rows = sample::parse_rows(lines.as_bytes(), &Dialect { delimiter: b",".into(), ..Dialect::new_tsv() });
        classify_first_row(&rows[0], &rows[1..])
    }

    #[test]
    fn detects_header_before_typed_values() {
        assert_eq!(classify_lines("item,qty\npen,1\n"), FirstRowClass::Header);
        assert_eq!(classify_lines("x1,x2\n1.5,2\n"), FirstRowClass::Header);
        assert_eq!(
            classify_lines(&format!("country,city\n{}", "NO,Oslo\nIT,Milan\n".repeat(10))),
            FirstRowClass::Header
        );
    }

    #[test]
    fn classifies_similar_first_row_as_data() {
        assert_eq!(classify_lines("7,M\n8,F\n"), FirstRowClass::Data);
        assert_eq!(classify_lines("p1,pen\np2,ink\n"), FirstRowClass::Data);
        assert_eq!(classify_lines("pen,red\nink,red\ncap,red\n"), FirstRowClass::Data);
    }

    #[test]
    fn weak_or_conflicting_evidence_is_not_conclusive() {
        assert_eq!(classify_lines("SW1A,London\n75001,Paris\n"), FirstRowClass::LikelyHeader);
        assert_eq!(classify_lines("addr1,city\n12 Elm,Oslo\n"), FirstRowClass::LikelyData);
        assert_eq!(classify_lines("name,2019,2020\na,1,2\nb,5,3\n"), FirstRowClass::LikelyData);
        assert_eq!(classify_lines("pen,red\nink,blue\n"), FirstRowClass::Unknown);
    }
}
