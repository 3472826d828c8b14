//! CSV as in RFC 4180, with LF for all line ends.

use super::writer::BatchWriter;
use crate::vector::Column;
use crate::vector::string::{PaddedBuffer, ScratchArena, StringVector};
use anyhow::Result;
use bstr::ByteSlice;

pub(super) struct CsvWriter {
    pub quotes_empty_text: bool,
}

impl BatchWriter for CsvWriter {
    fn write_batch<'a>(
        &mut self,
        columns: Vec<Column<'a>>,
        _row_count: usize,
        scratch: &'a ScratchArena,
        out: &mut PaddedBuffer,
    ) -> Result<()> {
        write_rows(columns, self.quotes_empty_text, scratch, out);
        Ok(())
    }

    fn find_row_ends(&self, bytes: &[u8]) -> Vec<usize> {
        let mut is_quoted = false;
        let row_ends = memchr::memchr2_iter(b'\n', b'"', bytes).filter_map(|offset| {
            is_quoted ^= bytes[offset] == b'"';
            (bytes[offset] == b'\n' && !is_quoted).then_some(offset + 1)
        });
        row_ends.collect()
    }
}

pub(super) fn write_rows<'a>(
    columns: Vec<Column<'a>>,
    quotes_empty_text: bool,
    scratch: &'a ScratchArena,
    out: &mut PaddedBuffer,
) {
    let is_single_column = columns.len() == 1;
    let fields = columns.into_iter().map(|column| {
        let mut column = column.into_formatted(scratch);
        let nulls = std::mem::take(&mut column.nulls);
        let texts = column.into_strings();
        let needs_quotes = |row: usize| match texts.get(row) {
            // A reader would skip an empty line.
            [] => is_single_column || quotes_empty_text && !nulls.is_null(row),
            value => value.iter().any(|byte| b",\"\n\r".contains(byte)),
        };
        if !(0..texts.len()).any(needs_quotes) {
            return texts;
        }
        scratch.build_strings_per_row(texts.len(), |row, out| match needs_quotes(row) {
            true => push_quoted_field(texts.get(row), out),
            false => out.push_span(texts.text, texts.spans[row]),
        })
    });
    let fields: Vec<StringVector> = fields.collect();
    super::lines::write_columns(&Vec::from_iter(&fields), b',', out, |_, _| ());
}

fn push_quoted_field(value: &[u8], out: &mut PaddedBuffer) {
    out.push(b"\"");
    match value.find_byteset(b"\"\r") {
        None => out.push(value),
        Some(_) => out.push(&value.replace("\"", "\"\"").replace("\r\n", "\n").replace("\r", "\n")),
    }
    out.push(b"\"");
}
