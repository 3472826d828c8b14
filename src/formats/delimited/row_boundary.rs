//! Finds the row at which a split of a file starts.
//!
//! The tasks on both sides of an offset compute the same boundary from the file's bytes. If rows may span lines, that
//! boundary is speculative. The earlier task verifies it, since it fails if its last row is unterminated.

use super::parse::{ParseStatus, ParsedRow};
use super::source::SAMPLE_ROWS;
use super::split::RowConstraints;
use super::{is_line_end, skip_line_end};
use crate::io::RandomAccessFile;
use bstr::ByteSlice;
use std::io::{self, BufReader, Read};
use std::sync::Arc;

/// The lines that start within this many bytes are candidates.
const SEARCH_BYTES: usize = 1 << 20;
/// A candidate is tested on this many of the bytes after it.
const VALIDATION_BYTES: usize = 64 << 10;

/// Returns the start of a row at or after the non-zero `offset`, or the file's size. A greater `offset` never gives a
/// smaller result.
pub fn find_row_start(file: &Arc<dyn RandomAccessFile>, offset: u64, constraints: &RowConstraints) -> io::Result<u64> {
    let size = file.get_size()?;
    if offset >= size {
        return Ok(size);
    }
    let mut reader = BufReader::new(file.clone().read_range(offset - 1..size)).bytes();
    let mut line_start = offset - 1;
    while let Some(byte) = reader.next().transpose()? {
        line_start += 1;
        if is_line_end(byte) {
            line_start += u64::from(byte == b'\r' && reader.next().transpose()? == Some(b'\n'));
            break;
        }
    }
    if !constraints.dialect.allows_multiline_rows() {
        return Ok(line_start);
    }
    let mut text = Vec::new();
    let end = size.min(line_start + (SEARCH_BYTES + VALIDATION_BYTES) as u64);
    file.clone().read_range(line_start..end).read_to_end(&mut text)?;
    let find_next_line = |&start: &usize| Some(skip_line_end(&text, start + text[start..].find_byteset(b"\r\n")?));
    let mut candidates = std::iter::successors(Some(0), find_next_line).take_while(|&start| start < SEARCH_BYTES);
    let is_row_start =
        |&start: &usize| has_valid_rows(&text[start..text.len().min(start + VALIDATION_BYTES)], constraints);
    Ok(line_start + candidates.find(is_row_start).unwrap_or(0) as u64)
}

/// Whether the first rows of `text` have the expected field count and balanced quotes.
fn has_valid_rows(text: &[u8], RowConstraints { dialect, widths, greedy, .. }: &RowConstraints) -> bool {
    let lines = &text[..text.rfind_byteset(b"\r\n").map_or(0, |end| end + 1)];
    let mut row = ParsedRow::default();
    for row_index in 0..SAMPLE_ROWS {
        if row.next_start == lines.len() {
            break;
        }
        match row.parse(lines, row.next_start, dialect) {
            ParseStatus::Complete => {}
            ParseStatus::Unterminated => return row_index > 0,
            ParseStatus::TextAfterQuote => return false,
        }
        // The last line of a quoted field parses as a row, with the closing quote as text.
        let raw = row.get_raw_bytes(lines);
        let escaped_quotes = dialect.escape.map_or(0, |escape| raw.find_iter(&[escape, b'"']).count());
        let is_balanced = !dialect.quoted || (raw.find_iter("\"").count() - escaped_quotes).is_multiple_of(2);
        let has_width =
            widths.contains(&row.field_count()) || greedy.is_some_and(|(_, width)| row.field_count() > width);
        if !(is_balanced && has_width || row.is_blank()) {
            return false;
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::delimited::layout::ReadOptions;
    use std::io::Write;

    /// Asserts that the boundary for every offset is the start of the first of `rows` that is not before it.
    fn assert_finds_rows(rows: &[&str], width: usize) {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(rows.concat().as_bytes()).unwrap();
        let file: Arc<dyn RandomAccessFile> = Arc::new(file);
        let dialect = ReadOptions::default().create_dialect(b",");
        let constraints = RowConstraints { widths: width..=width, ..RowConstraints::for_shuffle(dialect) };
        let mut row_start = 0;
        for row in rows {
            let row_end = row_start + row.len() as u64;
            for offset in row_start + 1..=row_end {
                assert_eq!(find_row_start(&file, offset, &constraints).unwrap(), row_end, "offset {offset}");
            }
            row_start = row_end;
        }
    }

    #[test]
    fn boundary_follows_each_kind_of_line_end() {
        assert_finds_rows(&["a,1\n", "b,2\r\n", "c,3\r", "d,4\r\n", "e,5"], 2);
    }

    #[test]
    fn boundary_is_not_within_a_quoted_field() {
        assert_finds_rows(&["\"a\nb\",1\n", "2,\"c\r\nd,e\nf,g\"\n", "3,\"\n\"\n", "4,\"\"\"h\"\"\n,\"\n", "5,i\n"], 2);
        assert_finds_rows(&["\"a\nb\nc\"\n", "d\n", "\"e\nf\"\n"], 1);
    }
}
