//! The errors of malformed rows. Each suggests an option only where it can help, and with the condition under which
//! it gives the correct result.

use super::Dialect;
use super::input::SourceEndBoundary;
use super::parse::ParsedRow;
use crate::error::message::{format_count, quote_value};
use crate::error::{Error, ErrorKind, SuggestedFix};
use bstr::ByteSlice;
use std::ops::RangeInclusive;

const IF_QUOTES_ARE_ESCAPED: &str = "if a backslash escapes quotes";

fn may_have_escaped_quotes(raw: &[u8], dialect: &Dialect) -> bool {
    dialect.quoted && dialect.escape.is_none() && raw.contains_str("\\\"")
}

/// Creates the error for the row `raw`, whose quotes are unbalanced.
pub fn create_quote_error(message: impl Into<String>, raw: &[u8], dialect: &Dialect) -> Error {
    let error = Error::new(ErrorKind::MalformedRow, message);
    match may_have_escaped_quotes(raw, dialect) {
        true => error.with_suggestion(SuggestedFix::BackslashWithinQuotes, IF_QUOTES_ARE_ESCAPED),
        false => error.with_suggestion(SuggestedFix::Quote(false), "if quotes are only text"),
    }
}

/// Creates the error for an input that ends within the row `raw`.
pub fn create_unterminated_row_error(raw: &[u8], dialect: &Dialect, end: SourceEndBoundary) -> Error {
    let error = match dialect.quoted {
        true => create_quote_error("a quote opens in this row and never closes", raw, dialect),
        false => Error::new(ErrorKind::MalformedRow, "the input ends after an escaped line break in this row"),
    };
    match end {
        SourceEndBoundary::Split => {
            error.with_suggestion(SuggestedFix::WholeFileSplits, "if a multi-line row crosses a split boundary")
        }
        _ => error,
    }
}

/// `used_width` is the number of fields that the command needs.
pub fn create_field_count_error(
    row: &ParsedRow,
    raw: &[u8],
    dialect: &Dialect,
    widths: &RangeInclusive<usize>,
    used_width: usize,
) -> Error {
    const IF_GREEDY: &str = "if that field may contain the delimiter";
    let min_width = *widths.start();
    let expected = match *widths.end() {
        usize::MAX => format!("the command uses {min_width}"),
        max_width => format!("rows have {max_width}"),
    };
    let actual = format_count(row.field_count(), "field");
    let message =
        format!("found {actual} split at {} where {expected}: {}", dialect.format_delimiter(), quote_value(raw));
    let error = Error::new(ErrorKind::MalformedRow, message);
    let has_backslash_before_break = raw.ends_with(b"\\") || raw.contains_str([b"\\", &dialect.delimiter[..]].concat());
    if dialect.comment.is_none() && raw.starts_with(b"#") {
        error.with_suggestion(SuggestedFix::Comment(true), "if it is a comment")
    } else if may_have_escaped_quotes(raw, dialect) {
        error.with_suggestion(SuggestedFix::BackslashWithinQuotes, IF_QUOTES_ARE_ESCAPED)
    } else if !dialect.quoted && row.fields().any(|field| field.starts_with(b"\"") != field.ends_with(b"\"")) {
        error.with_suggestion(SuggestedFix::Quote(true), "if fields are quoted")
    } else if dialect.escape.is_none() && has_backslash_before_break {
        error.with_suggestion(SuggestedFix::BackslashWithoutQuotes, "if a backslash escapes delimiters and line breaks")
    } else if row.field_count() > min_width {
        // `--ragged` is not suggested: it would accept the row and split the field that contains the delimiter.
        error.with_suggestion(SuggestedFix::GreedyColumn, IF_GREEDY)
    } else if row.field_count() >= used_width {
        error
            .with_suggestion(SuggestedFix::GreedyColumn, IF_GREEDY)
            .with_suggestion(SuggestedFix::RaggedRows, "if rows may lack their last fields")
    } else {
        error
    }
}
