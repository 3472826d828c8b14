//! Detects the non-data rows of a spreadsheet export: empty rows and total rows.
//!
//! Each row is classified by its own text, so the result does not depend on split boundaries.

use super::Dialect;
use super::prefix_filter::PrefixFilter;
use crate::vector::string::trim_spaces;
use crate::vector::value::date::parse_year_first;

const TOTAL_LABELS: [&[u8]; 4] = [b"Total", b"Totals", b"Subtotal", b"Grand total"];

/// Whether all `fields` are empty. A NULL marker such as `\N` is not empty.
pub fn is_empty_row<'a>(mut fields: impl Iterator<Item = &'a [u8]>) -> bool {
    fields.all(<[u8]>::is_empty)
}

/// Whether the non-empty `fields` are a label such as `Total`, followed only by numeric values.
pub fn is_total_row<'a>(fields: impl Iterator<Item = &'a [u8]>) -> bool {
    let is_label = |field: &[u8]| strip_total_label(field).any(|rest| matches!(rest, b"" | b":"));
    let is_numeric = |field: &[u8]| {
        field.iter().any(u8::is_ascii_digit)
            && !field.iter().any(u8::is_ascii_alphabetic)
            && parse_year_first(field).is_none()
    };
    let mut non_empty = fields.map(trim_spaces).filter(|field| !field.is_empty()).peekable();
    non_empty.next().is_some_and(is_label) && non_empty.peek().is_some() && non_empty.all(is_numeric)
}

/// A prefilter that accepts every empty row and total row.
#[inline]
pub(super) fn may_match(line: &[u8], dialect: &Dialect) -> bool {
    let is_padding = |byte: &u8| {
        matches!(byte, b'"' | b' ') || dialect.delimiter.iter().any(|delimiter_byte| delimiter_byte == byte)
    };
    let start = line.iter().position(|byte| !is_padding(byte));
    start.is_none_or(|start| strip_total_label(&line[start..]).next().is_some())
}

/// Yields the rest of `text` after each matching label. The first letter must be upper case, which excludes the word
/// `total` in word-count data.
#[inline]
fn strip_total_label(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    TOTAL_LABELS.into_iter().filter(|label| text.first() == label.first()).filter_map(|label| {
        let (start, rest) = text.split_at_checked(label.len())?;
        start.eq_ignore_ascii_case(label).then_some(rest)
    })
}

/// Adds the prefixes of non-data rows. A header's filter already accepts a leading delimiter or quote.
pub(super) fn add_non_data_row_prefixes(filter: &mut PrefixFilter, dialect: &Dialect, has_header: bool) {
    if has_header {
        return TOTAL_LABELS.iter().for_each(|label| filter.add_prefix(label));
    }
    filter.add_prefix(b"\"\"");
    for next in [dialect.delimiter[0], b'"', b'\n', b'\r'] {
        filter.add_prefix(&[&dialect.delimiter[..], &[next]].concat());
    }
}
