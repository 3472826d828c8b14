//! Parses the first rows of an input with a candidate dialect.

use super::parse::{ParseStatus, ParsedRow};
use super::source::SAMPLE_ROWS;
use super::{BOM, Dialect, is_line_end};
use crate::vector::string::trim_spaces;

/// Yields up to `SAMPLE_ROWS` lines that are neither blank nor comments. Quotes are not interpreted.
pub fn iterate_lines<'a>(sample: &'a [u8], comment: Option<&'a [u8]>) -> impl Iterator<Item = &'a [u8]> {
    sample
        .split(|&byte| is_line_end(byte))
        .map(|line| line.strip_prefix(BOM).unwrap_or(line))
        .filter(move |line| !trim_spaces(line).is_empty() && !comment.is_some_and(|prefix| line.starts_with(prefix)))
        .take(SAMPLE_ROWS)
}

/// Parses up to `SAMPLE_ROWS` rows that are neither blank nor comments.
pub fn parse_rows(sample: &[u8], dialect: &Dialect) -> Vec<ParsedRow> {
    iterate_rows(sample, dialect).take(SAMPLE_ROWS).collect()
}

pub fn iterate_rows(sample: &[u8], dialect: &Dialect) -> impl Iterator<Item = ParsedRow> {
    let mut offset = 0;
    let mut has_rows = false;
    let mut row = ParsedRow::default();
    std::iter::from_fn(move || {
        while offset < sample.len() {
            let status = row.parse(sample, offset, dialect);
            // The sample may end inside a multi-line row, whose lines must not be parsed as rows.
            if status == ParseStatus::Unterminated && has_rows {
                break;
            }
            // Reparse a line with invalid quotes as unquoted, so that the eventual error is about its quotes.
            if status != ParseStatus::Complete {
                row.parse(sample, offset, &Dialect { quoted: false, escape: None, ..dialect.clone() });
            }
            offset = if status == ParseStatus::Unterminated { sample.len() } else { row.next_start };
            if !row.is_blank() {
                has_rows = true;
                return Some(row.clone());
            }
        }
        None
    })
}

/// Whether every quote in `sample` opens or closes a field as `dialect` expects.
pub fn has_valid_quotes(sample: &[u8], dialect: &Dialect) -> bool {
    let mut row = ParsedRow::default();
    while row.next_start < sample.len() {
        if row.parse(sample, row.next_start, dialect) != ParseStatus::Complete {
            return false;
        }
    }
    true
}

/// Returns the most frequent field count. A tie goes to the one that occurs first.
pub fn find_modal_width(rows: &[ParsedRow]) -> Option<usize> {
    let mut counts = foldhash::HashMap::<usize, usize>::default();
    rows.iter().for_each(|row| *counts.entry(row.field_count()).or_default() += 1);
    rows.iter().rev().map(ParsedRow::field_count).max_by_key(|width| counts[width])
}
