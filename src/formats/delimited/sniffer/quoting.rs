//! Finds quoted fields that a delimiter's default dialect would read as text.

use crate::error::{Error, SuggestedFix};
use crate::formats::delimited::options::ReadOptions;
use crate::formats::delimited::parse::ParsedRow;
use crate::formats::delimited::{Dialect, sample};
use crate::vector::value::is_missing;
use bstr::ByteSlice;

/// Returns `dialect` with quoting enabled, or with a space appended to its delimiter if it already has quoting. Returns
/// `None` unless `sample` is valid in that dialect and contains evidence for it.
pub(super) fn infer_quoting(sample: &[u8], dialect: &Dialect, options: &ReadOptions) -> Option<Dialect> {
    let delimiter = [&dialect.delimiter[..], if dialect.quoted { b" " } else { b"" }].concat();
    let opening = [if dialect.quoted { &delimiter[..] } else { b"" }, b"\""].concat();
    let alternative = Dialect { delimiter, quoted: true, ..dialect.clone() };
    if options.quoted.is_some() || !sample.contains_str(opening) || !sample::has_valid_quotes(sample, &alternative) {
        return None;
    }
    let rows = sample::parse_rows(sample, dialect);
    let quoted_rows = sample::parse_rows(sample, &alternative);
    let width = options.names.as_ref().map(Vec::len).or(sample::find_modal_width(&quoted_rows))?;
    let has_expected_width = |rows: &[ParsedRow]| rows.iter().all(|row| row.field_count() == width);
    // Writers quote either every value of a column, or only those that need it, whose own quotes they double.
    let is_quoted_column = |column: usize| {
        let mut values =
            rows.iter().filter_map(|row| row.get_field(column)).filter(|value| !is_missing(value)).peekable();
        values.peek().is_some() && values.all(|value| value.starts_with(b"\""))
    };
    let has_doubled_quote = |field: &[u8]| matches!(field, [b'"', inside @ .., b'"'] if inside.contains_str("\"\""));
    let has_evidence = match dialect.quoted {
        true => {
            width > 1
                && has_expected_width(&quoted_rows)
                && rows.iter().flat_map(ParsedRow::fields).any(|field| field.starts_with(b" \""))
        }
        false => {
            has_expected_width(&quoted_rows)
                && !has_expected_width(&rows)
                && !options.ragged
                && options.greedy.is_none()
                || (0..width).any(is_quoted_column)
                || rows.iter().flat_map(ParsedRow::fields).any(has_doubled_quote)
        }
    };
    has_evidence.then_some(alternative)
}

/// Fails if `sample` needs quoting that `dialect`, which can no longer change, lacks.
pub(super) fn check_quoting(sample: &[u8], dialect: &Dialect, options: &ReadOptions) -> Result<(), Error> {
    match infer_quoting(sample, dialect, options) {
        None => Ok(()),
        Some(spaced) if dialect.quoted => {
            Err(Error::invalid_data("a space precedes the opening quotes of its first rows")
                .with_suggestion(SuggestedFix::QuotedDelimiter(spaced.delimiter), "if such quotes enclose fields")
                .with_suggestion(SuggestedFix::Quote(true), "alone if they are text"))
        }
        Some(_) => Err(create_ambiguous_quotes_error("its first rows have quoted fields")),
    }
}

pub(super) fn create_ambiguous_quotes_error(message: &str) -> Error {
    Error::invalid_data(message)
        .with_suggestion(SuggestedFix::Quote(true), "to remove the quotes")
        .with_suggestion(SuggestedFix::Quote(false), "if they are text")
}
