//! The scalar row parser. It defines the row syntax: the SIMD scanner is a fast path for the lines on which the two are
//! guaranteed to agree.

use super::{BOM, Dialect, is_line_end, skip_line_end};
use crate::vector::string::{Span, trim_spaces};

/// The result of parsing one row.
#[derive(Clone, Copy, PartialEq)]
pub enum ParseStatus {
    Complete,
    /// A closing quote was followed by more text.
    TextAfterQuote,
    /// The text ended inside quotes, or after an escaped line break.
    Unterminated,
}

/// One row, parsed byte by byte.
#[derive(Clone, Default)]
pub struct ParsedRow {
    /// The unquoted row. Delimiters are retained, since a greedy (`+`) column may include them.
    text: Vec<u8>,
    fields: Vec<Span>,
    has_quotes: bool,
    /// Whether the dialect's `row_end` followed the last field.
    pub has_row_end: bool,
    pub start: usize,
    /// The offset of the row's last line end.
    end: usize,
    /// The offset of the next row.
    pub next_start: usize,
    pub line_count: u32,
}

impl ParsedRow {
    /// Parses the row that starts at `offset`. `text` must end with a line end.
    pub fn parse(&mut self, text: &[u8], mut offset: usize, dialect: &Dialect) -> ParseStatus {
        self.text.clear();
        self.fields.clear();
        self.has_quotes = false;
        self.has_row_end = false;
        self.line_count = 1;
        self.start = offset;
        self.end = text.len();
        self.next_start = text.len();
        let delimiter = &dialect.delimiter[..];
        let is_space_delimited = dialect.is_space_delimited();
        let row_end_at = |offset: usize| {
            dialect
                .row_end
                .as_ref()
                .filter(|row_end| text[offset..].starts_with(row_end) && is_line_end(text[offset + row_end.len()]))
        };
        let skip_spaces = |offset: usize| {
            (offset..)
                .find(|&offset| text[offset] != b' ' || row_end_at(offset).is_some())
                .expect("`text` ends with a line end")
        };
        let ends_field = |offset: usize| {
            is_line_end(text[offset])
                || text[offset] == delimiter[0] && text[offset..].starts_with(delimiter)
                || row_end_at(offset).is_some()
        };
        // Concatenated files may have a BOM at the start of a later line.
        if text[offset..].starts_with(BOM) {
            offset += BOM.len();
        }
        if dialect.comment.as_ref().is_some_and(|prefix| text[offset..].starts_with(prefix)) {
            self.set_row_end(
                text,
                offset + memchr::memchr2(b'\n', b'\r', &text[offset..]).expect("`text` ends with a line end"),
            );
            return ParseStatus::Complete;
        }
        if is_space_delimited {
            offset = skip_spaces(offset);
        }
        let mut status = ParseStatus::Complete;
        loop {
            let start = self.text.len();
            let is_quoted = dialect.quoted && text[offset] == b'"';
            let parsed_end = match dialect.escape {
                _ if is_quoted => self.parse_quoted_field(text, offset + 1, dialect.escape),
                Some(escape) if !dialect.quoted => self.parse_escaped_field(text, offset, escape, ends_field),
                _ => Some(offset),
            };
            let Some(rest_start) = parsed_end else { return ParseStatus::Unterminated };
            let end = (rest_start..).find(|&offset| ends_field(offset)).expect("`text` ends with a line end");
            if !is_quoted {
                self.text.extend_from_slice(&text[rest_start..end]);
            } else if !trim_spaces(&text[rest_start..end]).is_empty() {
                status = ParseStatus::TextAfterQuote;
            }
            self.fields.push(Span::new(start, self.text.len()));
            offset = if is_space_delimited { skip_spaces(end) } else { end };
            if let Some(row_end) = row_end_at(offset) {
                self.has_row_end = true;
                offset += row_end.len();
            }
            if is_line_end(text[offset]) {
                self.set_row_end(text, offset);
                return status;
            }
            offset = offset.max(end + delimiter.len());
            self.text.extend_from_slice(&text[end..offset]);
        }
    }

    /// Whether a row that was unterminated before `block` is still unterminated after it.
    pub fn continues_quoted_field(block: &[u8], dialect: &Dialect) -> bool {
        // An opening quote, or an escaped escape, restores the parser state at the end of the previous block.
        let prefix = match dialect.escape {
            Some(escape) if !dialect.quoted => vec![escape, escape],
            _ => vec![b'"'],
        };
        let dialect = Dialect { comment: None, ..dialect.clone() };
        block.is_empty() || Self::default().parse(&[&prefix, block].concat(), 0, &dialect) == ParseStatus::Unterminated
    }

    fn set_row_end(&mut self, text: &[u8], line_end: usize) {
        self.end = line_end;
        self.next_start = skip_line_end(text, line_end);
    }

    /// Parses an unquoted field. Returns its end offset, or `None` if it is unterminated.
    fn parse_escaped_field(
        &mut self,
        text: &[u8],
        mut offset: usize,
        escape: u8,
        ends_field: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        while offset < text.len() && !ends_field(offset) {
            // `\N` is the NULL marker, and `\t` and `\n` are already in output form, so they keep their escape.
            if text[offset] == escape && (text[offset + 1] == escape || !text[offset + 1].is_ascii_alphanumeric()) {
                offset += 1;
            }
            let next = if is_line_end(text[offset]) { skip_line_end(text, offset) } else { offset + 1 };
            self.line_count += u32::from(is_line_end(text[offset]));
            self.text.extend_from_slice(&text[offset..next]);
            offset = next;
        }
        (offset < text.len()).then_some(offset)
    }

    /// Parses quoted content. Returns the offset after the closing quote, or `None` if there is none.
    fn parse_quoted_field(&mut self, text: &[u8], mut offset: usize, escape: Option<u8>) -> Option<usize> {
        self.has_quotes = true;
        let start = offset;
        loop {
            let special = offset + memchr::memchr2(b'"', escape.unwrap_or(b'"'), &text[offset..])?;
            self.text.extend_from_slice(&text[offset..special]);
            let following = text[special + 1];
            if text[special] == b'"' && following != b'"' {
                let breaks = memchr::memchr2_iter(b'\n', b'\r', &text[start..special]).map(|offset| start + offset);
                self.line_count += breaks.filter(|&offset| skip_line_end(text, offset) == offset + 1).count() as u32;
                return Some(special + 1);
            }
            self.text.push(following);
            offset = special + 2;
        }
    }

    pub fn field_count(&self) -> usize {
        self.fields.len()
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }

    /// Returns the row's original bytes in `text`, from which it was parsed, without a BOM.
    pub fn get_raw_bytes<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        let raw = &text[self.start..self.end];
        raw.strip_prefix(BOM).unwrap_or(raw)
    }

    pub fn get_field(&self, column: usize) -> Option<&[u8]> {
        self.fields.get(column).map(|field| &self.text[field.range()])
    }

    /// Whether the row has at most one non-empty field. The exception is the header of an unnamed index and one column,
    /// where `width` is 2 and the first field is empty.
    pub fn is_preamble_row(&self, width: Option<usize>) -> bool {
        let non_empty: Vec<_> = self.fields().map(|field| !trim_spaces(field).is_empty()).collect();
        non_empty.iter().filter(|&&non_empty| non_empty).count() <= 1
            && !(width == Some(2) && non_empty == [false, true])
    }

    /// Whether the line is a comment, or holds nothing but spaces.
    pub fn is_blank(&self) -> bool {
        !self.has_quotes && trim_spaces(&self.text).is_empty()
    }

    pub fn fields(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        self.fields.iter().map(|field| &self.text[field.range()])
    }

    /// Reduces the row to `width` fields by merging the extra ones into the field at index `greedy`.
    pub fn merge_extra_fields(&mut self, greedy: usize, width: usize) {
        if let Some(extra_count @ 1..) = self.field_count().checked_sub(width) {
            self.fields[greedy].end = self.fields[greedy + extra_count].end;
            self.fields.drain(greedy + 1..=greedy + extra_count);
        }
    }
}
