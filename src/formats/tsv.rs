//! TSV: the default output format, and the format between `join-mapper` and `topn-reducer`.

use super::lines;
use super::writer::BatchWriter;
use crate::vector::string::{PaddedBuffer, ScratchArena, Span, StringVector};
use crate::vector::{Column, ColumnValues, NullMask, StringContentGuarantee};
use anyhow::Result;
use std::ops::Range;

/// Appends `value` to `out`, escaping tabs as `\t` and line breaks as `\n`.
fn push_field(mut value: &[u8], out: &mut PaddedBuffer) {
    while let Some(offset) = memchr::memchr3(b'\t', b'\n', b'\r', value) {
        out.push(&value[..offset]);
        out.push(if value[offset] == b'\t' { br"\t" } else { br"\n" });
        value = &value[offset + if value[offset..].starts_with(b"\r\n") { 2 } else { 1 }..];
    }
    out.push(value);
}

/// Converts `column` to TSV fields. The values are copied only if at least one needs escaping.
pub fn escape_column<'a>(column: Column<'a>, scratch: &'a ScratchArena) -> Column<'a> {
    let mut column = column.into_formatted(scratch);
    let nulls = std::mem::take(&mut column.nulls);
    let texts = match column.contains_separators() {
        true => scratch.build_strings_per_row(column.len(), |row, out| push_field(column.as_strings().get(row), out)),
        false => column.into_strings(),
    };
    Column { values: ColumnValues::Text(texts, StringContentGuarantee::Fields), nulls }
}

/// Escapes `columns` and drops trailing all-NULL ones. In the result, NULL means that a value has zero fields.
fn escape_and_trim_columns<'a>(columns: Vec<Column<'a>>, scratch: &'a ScratchArena) -> Vec<Column<'a>> {
    let prepare = |column: Column<'a>| match column.values {
        ColumnValues::Text(_, StringContentGuarantee::Fields) => column,
        _ => escape_column(column, scratch).values.into(),
    };
    let mut columns = Vec::from_iter(columns.into_iter().map(prepare));
    while columns.len() > 1 && columns.last().is_some_and(|last| (0..last.len()).all(|row| last.nulls.is_null(row))) {
        columns.pop();
    }
    columns
}

pub(super) struct TsvWriter;

impl BatchWriter for TsvWriter {
    fn write_batch<'a>(
        &mut self,
        columns: Vec<Column<'a>>,
        _row_count: usize,
        scratch: &'a ScratchArena,
        out: &mut PaddedBuffer,
    ) -> Result<()> {
        write_lines(&escape_and_trim_columns(columns, scratch), out, |_, _| ());
        Ok(())
    }
}

/// Joins each row's values into a line without a terminator. A row with zero fields is NULL.
pub fn join_columns<'a>(columns: Vec<Column<'a>>, scratch: &'a ScratchArena) -> Column<'a> {
    let mut columns = escape_and_trim_columns(columns, scratch);
    if columns.len() == 1 {
        return columns.remove(0);
    }
    let row_count = columns[0].len();
    let lines = scratch.build_strings(|out| write_lines_with_spans(&columns, out));
    let nulls = match columns.iter().all(|column| column.nulls.has_nulls()) {
        true => NullMask::from_flags((0..row_count).map(|row| columns.iter().all(|column| column.nulls.is_null(row)))),
        false => NullMask::NONE,
    };
    Column { values: ColumnValues::Text(lines, StringContentGuarantee::Fields), nulls }
}

/// Writes `columns`, which must be `PhysicalType::Fields`. Returns the span of each line without its terminator.
pub(super) fn write_lines_with_spans(columns: &[Column], out: &mut PaddedBuffer) -> Vec<Span> {
    let mut spans = vec![Span::default(); columns[0].len()];
    let base = out.len();
    let mut start = base;
    write_lines(columns, out, |row, end| {
        spans[row] = Span::new(std::mem::replace(&mut start, base + end), base + end - 1)
    });
    spans
}

/// Calls `on_row_end` with each row's index and end offset, relative to the start of the first row.
#[inline(always)]
fn write_lines(columns: &[Column], out: &mut PaddedBuffer, mut on_row_end: impl FnMut(usize, usize)) {
    if columns.iter().any(|column| column.nulls.has_nulls()) {
        return write_ragged_rows(columns, out, &mut on_row_end);
    }
    lines::write_columns(&Vec::from_iter(columns.iter().map(Column::as_strings)), b'\t', out, on_row_end);
}

fn write_ragged_rows(columns: &[Column], out: &mut PaddedBuffer, on_row_end: &mut dyn FnMut(usize, usize)) {
    let base = out.len();
    for row in 0..columns[0].len() {
        for (index, texts) in
            columns.iter().filter(|column| !column.nulls.is_null(row)).map(Column::as_strings).enumerate()
        {
            out.push(if index == 0 { b"" } else { b"\t" });
            out.push_span(texts.text, texts.spans[row]);
        }
        out.push(b"\n");
        on_row_end(row, out.len() - base);
    }
}

/// Returns the fields of each line that are in the range `fields`, or NULL if there are none.
pub fn slice_fields<'a>(lines: &Column<'a>, fields: Range<usize>) -> Column<'a> {
    let texts = lines.as_strings();
    let find = |row: usize| {
        let line = texts.spans[row];
        let mut tabs = line.range().filter(|&offset| texts.text[offset] == b'\t');
        let start = if fields.start == 0 { line.start as usize } else { tabs.nth(fields.start - 1)? + 1 };
        let end = if fields.end == usize::MAX { None } else { tabs.nth(fields.len() - 1) };
        (!lines.nulls.is_null(row)).then(|| Span::new(start, end.unwrap_or(line.end as usize)))
    };
    create_fields_column(texts.text, (0..texts.len()).map(find))
}

/// Creates a `PhysicalType::Fields` column that is NULL where the span is `None`.
pub(super) fn create_fields_column(text: &[u8], spans: impl ExactSizeIterator<Item = Option<Span>>) -> Column<'_> {
    let row_count = spans.len();
    let mut nulls = NullMask::NONE;
    let spans = spans.enumerate().map(|(row, span)| {
        span.unwrap_or_else(|| {
            nulls.set_null(row, row_count);
            Span::default()
        })
    });
    Column {
        values: ColumnValues::Text(StringVector { text, spans: spans.collect() }, StringContentGuarantee::Fields),
        nulls,
    }
}

/// Normalises each line `k<TAB>` to `k`. The two must be equivalent, since Hadoop rewrites `k` as `k<TAB>`.
pub fn strip_empty_value_tabs(lines: &mut Column) {
    let ColumnValues::Text(StringVector { text, spans }, _) = &mut lines.values else {
        unreachable!("`lines` must be a text column")
    };
    for span in spans {
        span.end -= u32::from(matches!(&text[span.range()], [key @ .., b'\t'] if !key.contains(&b'\t')));
    }
}
