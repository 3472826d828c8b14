//! Row encoding for hash tables. Each value is a cell: a length prefix followed by the value's bytes.

use super::string::{PaddedBuffer, ScratchArena, Span, StringVector, copy_padded};
use super::{Column, ColumnValues, DecimalVector, NullMask, PhysicalType};
use fearless_simd::{Level, dispatch};
use std::hint::cold_path;

/// Length byte of a NULL cell.
const NULL_MARKER: u8 = u8::MAX - 1;
/// Length byte that is followed by the actual length, as a little-endian `u32`.
const LONG_MARKER: u8 = u8::MAX;

const MAX_LENGTH_BYTES: usize = 5;

/// Returns the payload span of the cell at `offset`, and whether the cell is NULL.
#[inline(always)]
pub fn read_encoded_field(bytes: &[u8], offset: usize) -> (Span, bool) {
    let len = bytes[offset];
    if len < NULL_MARKER {
        return (Span::new(offset + 1, offset + 1 + len as usize), false);
    }
    cold_path();
    if len == NULL_MARKER {
        return (Span::new(offset + 1, offset + 1), true);
    }
    let len = u32::from_le_bytes(bytes[offset + 1..offset + 5].try_into().expect("4 bytes"));
    (Span::new(offset + 5, offset + 5 + len as usize), false)
}

/// Writes `value` as a cell at `offset` in `output`, and returns the end offset. Both slices must be padded.
#[inline(always)]
pub fn write_encoded_field(text: &[u8], value: Span, output: &mut [u8], mut offset: usize) -> usize {
    output[offset] = value.len() as u8;
    if value.len() >= NULL_MARKER as usize {
        cold_path();
        output[offset] = LONG_MARKER;
        output[offset + 1..][..4].copy_from_slice(&(value.len() as u32).to_le_bytes());
        offset += 4;
    }
    copy_padded(text, value, 0, output, offset + 1);
    offset + 1 + value.len()
}

#[inline]
pub fn push_encoded_fields(text: &[u8], values: &[Span], out: &mut PaddedBuffer) {
    let start = out.len();
    let output = out.append_bytes_mut(values.iter().map(|value| MAX_LENGTH_BYTES + value.len()).sum());
    let len = values.iter().fold(0, |offset, &value| write_encoded_field(text, value, output, offset));
    out.truncate(start + len);
}

pub fn push_null(out: &mut PaddedBuffer) {
    out.push(&[NULL_MARKER]);
}

/// Appends each row's cells followed by `gap` uninitialised bytes. Returns each row's span, excluding the gap.
pub fn encode_rows(columns: Vec<Column>, gap: usize, out: &mut PaddedBuffer) -> Vec<Span> {
    let scratch = ScratchArena::default();
    let columns = Vec::from_iter(columns.into_iter().map(|column| encode_values(column, &scratch)));
    let rows = columns[0].0.len();
    let encoded_size = |(strings, _): &(StringVector, NullMask)| {
        let long_cells: u32 =
            strings.spans.iter().map(|span| u32::from(span.end - span.start >= NULL_MARKER.into())).sum();
        strings.byte_count() + rows + 4 * long_cells as usize
    };
    let base = out.len() as u32;
    let output = out.append_bytes_mut(columns.iter().map(encoded_size).sum::<usize>() + gap * rows);
    let mut spans = vec![Span::default(); rows];
    let column_parts = |index: usize| (columns[index].0.text, &columns[index].0.spans[..rows], &columns[index].1);
    let gap = gap as u32;
    // A constant column count lets the compiler unroll the inner loop.
    dispatch!(Level::new(), _simd => match columns.len() {
        1 => write_encoded_fields(&[column_parts(0)], gap, output, &mut spans),
        2 => write_encoded_fields(&[column_parts(0), column_parts(1)], gap, output, &mut spans),
        3 => write_encoded_fields(&[column_parts(0), column_parts(1), column_parts(2)], gap, output, &mut spans),
        count => write_encoded_fields(&Vec::from_iter((0..count).map(column_parts)), gap, output, &mut spans),
    });
    if base > 0 {
        spans.iter_mut().for_each(|span| *span = Span { start: span.start + base, end: span.end + base });
    }
    spans
}

#[inline(always)]
fn write_encoded_fields(columns: &[(&[u8], &[Span], &NullMask)], gap: u32, output: &mut [u8], rows: &mut [Span]) {
    let mut offset = 0u32;
    for (row, row_span) in rows.iter_mut().enumerate() {
        let start = offset;
        for &(text, spans, nulls) in columns {
            let span = spans[row];
            let end = write_encoded_field(text, span, output, offset as usize);
            if span.is_empty() && nulls.is_null(row) {
                output[offset as usize] = NULL_MARKER;
            }
            offset = end as u32;
        }
        *row_span = Span { start, end: offset };
        offset += gap;
    }
}

/// Encodes each value canonically: equal values have equal bytes.
fn encode_values<'a>(column: Column<'a>, scratch: &'a ScratchArena) -> (StringVector<'a>, NullMask) {
    let mut bytes = match column.values {
        ColumnValues::Text(strings, _) => return (strings, column.nulls),
        ColumnValues::Number(decimals) => decimals.to_bytes(scratch),
        // False is empty, and true is any one byte.
        ColumnValues::Boolean(flags) => StringVector {
            spans: flags.iter().map(|&flag| Span::new(0, flag.into())).collect(),
            ..StringVector::new_empty(0)
        },
        ColumnValues::Fraction { .. } | ColumnValues::NumberOrDate { .. } => {
            unreachable!("the type is valid only as a sort key")
        }
    };
    column.nulls.iter_null_rows().for_each(|row| bytes.spans[row] = Span::default());
    (bytes, column.nulls)
}

/// Returns the payloads and the NULL mask of the cells at the offsets `starts`.
#[inline(always)]
pub fn read_encoded_fields(bytes: &[u8], starts: impl ExactSizeIterator<Item = u32>) -> (StringVector<'_>, NullMask) {
    let rows = starts.len();
    let mut nulls = NullMask::NONE;
    let read_one = |(row, start): (usize, u32)| {
        let (span, is_null) = read_encoded_field(bytes, start as usize);
        if is_null {
            nulls.set_null(row, rows);
        }
        span
    };
    (StringVector { text: bytes, spans: starts.enumerate().map(read_one).collect() }, nulls)
}

/// Decodes the result of `read_encoded_fields` as a column of `physical_type`.
pub fn decode_column((strings, nulls): (StringVector, NullMask), physical_type: PhysicalType) -> Column {
    let values = match physical_type {
        PhysicalType::Text | PhysicalType::Fields => ColumnValues::Text(strings, physical_type.get_content_guarantee()),
        PhysicalType::Number => ColumnValues::Number(DecimalVector::from_bytes(&strings)),
        PhysicalType::Boolean => ColumnValues::Boolean(strings.spans.iter().map(|span| !span.is_empty()).collect()),
        PhysicalType::Fraction | PhysicalType::NumberOrDate => {
            unreachable!("{physical_type:?} is valid only as a sort key")
        }
    };
    Column { values, nulls }
}

/// Encodes each row as one key. Two keys are equal only if all their values are, NULLs included.
pub fn encode_keys<'a>(mut columns: Vec<Column<'a>>, scratch: &'a ScratchArena) -> StringVector<'a> {
    match columns[..] {
        [Column { values: ColumnValues::Text(..), .. }] => encode_single_string_keys(columns.remove(0), scratch),
        [Column { values: ColumnValues::Number(_), .. }] => encode_values(columns.remove(0), scratch).0,
        _ => scratch.build_strings(|out| encode_rows(columns, 0, out)),
    }
}

/// The inverse of `encode_keys`.
pub fn decode_keys<'a>(mut keys: StringVector<'a>, types: &[PhysicalType]) -> Vec<Column<'a>> {
    if let &[physical_type @ (PhysicalType::Text | PhysicalType::Fields)] = types {
        let nulls = NullMask::from_empty_strings(&keys);
        for key in &mut keys.spans {
            key.start += u32::from(!key.is_empty() && keys.text[key.start as usize] == 0);
        }
        return vec![Column { values: ColumnValues::Text(keys, physical_type.get_content_guarantee()), nulls }];
    }
    if types == [PhysicalType::Number] {
        let nulls = NullMask::from_empty_strings(&keys);
        return vec![decode_column((keys, nulls), PhysicalType::Number)];
    }
    decode_rows(keys.text, keys.spans.iter().map(|key| key.start).collect(), types)
}

/// The inverse of `encode_rows`, for the rows at the offsets `starts`.
pub fn decode_rows<'a>(bytes: &'a [u8], mut starts: Vec<u32>, types: &[PhysicalType]) -> Vec<Column<'a>> {
    let next_column = |&physical_type: &PhysicalType| {
        let cells = read_encoded_fields(bytes, starts.iter().copied());
        starts = cells.0.spans.iter().map(|cell| cell.end).collect();
        decode_column(cells, physical_type)
    };
    types.iter().map(next_column).collect()
}

/// A single string is its own key, which avoids a copy. NULL is the empty key, so a string that is empty or starts with
/// a zero byte is escaped with a leading zero byte.
fn encode_single_string_keys<'a>(column: Column<'a>, scratch: &'a ScratchArena) -> StringVector<'a> {
    let strings = column.as_strings();
    let is_ambiguous = |span: Span| span.is_empty() | (strings.text[span.start as usize] == 0);
    let needs_escape = |row: usize| is_ambiguous(strings.spans[row]) && !column.nulls.is_null(row);
    if !strings.spans.iter().any(|&span| is_ambiguous(span)) || !(0..strings.len()).any(needs_escape) {
        return column.into_strings();
    }
    scratch.build_strings_per_row(strings.len(), |row, out| {
        if needs_escape(row) {
            out.push(&[0]);
        }
        out.push_span(strings.text, strings.spans[row]);
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vector::testing::{assert_column_eq, build_column};
    use std::collections::HashSet;

    #[test]
    fn long_cells_have_a_four_byte_length() {
        let scratch = ScratchArena::default();
        let cases: [(usize, &[u8]); 4] =
            [(0, &[0]), (253, &[253]), (254, &[255, 254, 0, 0, 0]), (256, &[255, 0, 1, 0, 0])];
        for (len, prefix) in cases {
            let (value, mut out) = ("x".repeat(len), PaddedBuffer::default());
            encode_rows(vec![build_column(PhysicalType::Text, &[Some(&value), None], &scratch)], 0, &mut out);
            assert_eq!(out.as_bytes(), [prefix, value.as_bytes(), &[254]].concat());
        }
    }

    #[test]
    fn distinct_rows_have_distinct_keys_that_round_trip() {
        let (scratch, long) = (ScratchArena::default(), "x".repeat(300));
        let strings = (PhysicalType::Text, &[None, Some(""), Some("\0"), Some("\0\0"), Some("a"), Some(&*long)][..]);
        let decimals = (PhysicalType::Number, &[None, Some("0"), Some("-1.5"), Some("100000000000000000000")][..]);
        let booleans = (PhysicalType::Boolean, &[None, Some("false"), Some("true")][..]);
        let schemas: [&[_]; 6] = [
            &[strings],
            &[decimals],
            &[booleans],
            &[strings, strings],
            &[booleans, decimals, strings],
            &[decimals, strings, booleans, booleans],
        ];
        for schema in schemas {
            // The rows are the Cartesian product of the columns' values.
            let row_count: usize = schema.iter().map(|(_, values)| values.len()).product();
            let (mut stride, mut columns, mut expected) = (1, Vec::new(), Vec::new());
            for &(physical_type, values) in schema {
                let rows = Vec::from_iter((0..row_count).map(|row| values[row / stride % values.len()]));
                stride *= values.len();
                columns.push(build_column(physical_type, &rows, &scratch));
                expected.push(rows);
            }
            let keys = encode_keys(columns, &scratch);
            assert_eq!(HashSet::<_>::from_iter((0..row_count).map(|row| keys.get(row))).len(), row_count);
            let decoded = decode_keys(keys, &Vec::from_iter(schema.iter().map(|column| column.0)));
            expected.iter().enumerate().for_each(|(index, rows)| assert_column_eq(&decoded[index], rows));
        }
    }
}
