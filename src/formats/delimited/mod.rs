//! Delimited text. One reader serves the mapper's stdin, its tables and the reducer.
//!
//! `files` and `input` combine several files into one input. `source` splits a file into blocks, and `binary` rejects
//! files that are not text. `layout` infers the dialect and column names from the `options` and a `sample`, using the
//! `sniffer`. `scan` and `split` find the rows of a `block` with SIMD, and fall back to `parse` for irregular lines.
//! `block_source` exposes a file to the executor, and `quote_resolver` lets threads parse quoted blocks in parallel.
//! `row_boundary` finds where a split starts. SQL queries also detect a spreadsheet's `non_data_rows`.

mod binary;
mod block;
mod block_source;
mod column_mapping;
pub mod files;
pub mod header;
pub mod input;
pub mod layout;
pub mod non_data_rows;
mod offsets;
mod options;
pub mod parse;
pub mod partitions;
mod prefix_filter;
mod quote_resolver;
mod row_boundary;
pub mod row_errors;
pub mod sample;
mod scan;
pub mod sniffer;
pub mod source;
pub mod split;

use crate::error::message::quote_value;

pub const MAX_ROW_BYTES: usize = 16 << 20;
const ROW_TOO_LONG: &str = "a row is longer than the limit of 16 MiB";

/// The scanner's maximum lookahead.
pub const MAX_DELIMITER_BYTES: usize = 32;

const BOM: &[u8] = b"\xef\xbb\xbf";

/// The syntax of a delimited file.
#[derive(Clone)]
pub struct Dialect {
    pub delimiter: Vec<u8>,
    pub quoted: bool,
    /// Applies within quotes, or anywhere if `quoted` is false.
    pub escape: Option<u8>,
    /// The prefix of comment lines. `comment`, `row_end` and `null` are never `Some` of an empty string.
    pub comment: Option<Vec<u8>>,
    /// The suffix after the last field of every row.
    pub row_end: Option<Vec<u8>>,
    /// The NULL marker. A field equal to it is read as empty.
    pub null: Option<Vec<u8>>,
}

impl Dialect {
    pub fn new_tsv() -> Self {
        Self { delimiter: b"\t".to_vec(), quoted: false, escape: None, comment: None, row_end: None, null: None }
    }

    /// Whether input rows are already in the TSV output format.
    pub fn is_plain_tsv(&self) -> bool {
        self.delimiter == b"\t" && !self.quoted && self.row_end.is_none() && self.null.is_none()
    }

    pub fn allows_multiline_rows(&self) -> bool {
        self.quoted || self.escape.is_some()
    }

    /// Whether a delimiter ends each row, so that the scanner finds an extra empty field.
    fn has_trailing_delimiter(&self) -> bool {
        self.row_end.as_ref() == Some(&self.delimiter) && !self.is_space_delimited()
    }

    fn is_space_delimited(&self) -> bool {
        self.delimiter == b" "
    }

    fn format_delimiter(&self) -> String {
        quote_value(&self.delimiter)
    }
}

fn is_line_end(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

/// Returns the start of the next line, given the line end at `offset`.
#[inline]
fn skip_line_end(text: &[u8], offset: usize) -> usize {
    offset + 1 + usize::from(text[offset..].starts_with(b"\r\n"))
}
