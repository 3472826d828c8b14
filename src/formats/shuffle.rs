//! The shuffle encoding: typed rows as lines, passed between a query's map and reduce phases and between its jobs.
//!
//! The fields of a line are an empty field, the key columns, a single tab, the other columns, and a signature. Hadoop
//! uses the bytes before the tab as the key. NULL is an empty field, and control bytes in values are escaped. The
//! signature changes with the query and the version, so this is not a stable storage format.

use super::lines;
use super::writer::BatchWriter;
use crate::vector::string::{PaddedBuffer, ScratchArena, StringVector};
use crate::vector::value::number::ParsedDecimal;
use crate::vector::{Column, ColumnValues, DecimalVector, NullMask, PhysicalType, StringContentGuarantee};
use anyhow::Result;

pub const DELIMITER: u8 = 0x1f;

/// Precedes a control byte, to which `ESCAPE_OFFSET` is added. As a whole field, it encodes the empty string.
const ESCAPE: u8 = 0x1b;
const ESCAPE_OFFSET: u8 = 0x40;

/// Starts a sentinel line, which holds no row and sorts first. Hadoop collects no output from a reducer that received
/// no input, but a global aggregate over zero rows must still emit a row.
pub const SENTINEL_PREFIX: &[u8] = b"\x1e";

pub const SIGNATURE_BYTES: usize = 8;

/// The encoding parameters of one shuffle.
#[derive(Clone)]
pub struct ShuffleEncoding {
    pub signature: String,
    /// The number of leading columns that form the key.
    pub key_columns: usize,
}

impl ShuffleEncoding {
    /// Returns the index of the field that holds `column`. The signature follows the last column.
    pub fn get_field_index(&self, column: usize) -> usize {
        1 + column + usize::from(column >= self.key_columns)
    }
}

pub(super) struct ShuffleWriter<'a> {
    pub encoding: &'a ShuffleEncoding,
}

impl BatchWriter for ShuffleWriter<'_> {
    fn write_batch<'a>(
        &mut self,
        columns: Vec<Column<'a>>,
        row_count: usize,
        scratch: &'a ScratchArena,
        out: &mut PaddedBuffer,
    ) -> Result<()> {
        let mut fields = Vec::from_iter(columns.into_iter().map(|column| encode_column(column, scratch)));
        fields.insert(self.encoding.key_columns, scratch.repeat_string(b"\t", row_count));
        fields.insert(0, StringVector::new_empty(row_count));
        fields.push(scratch.repeat_string(self.encoding.signature.as_bytes(), row_count));
        lines::write_columns(&Vec::from_iter(&fields), DELIMITER, out, |_, _| ());
        Ok(())
    }
}

fn encode_column<'a>(column: Column<'a>, scratch: &'a ScratchArena) -> StringVector<'a> {
    let ColumnValues::Text(texts, _) = &column.values else { return column.into_formatted(scratch).into_strings() };
    let is_empty_text = |row: usize| texts.spans[row].is_empty() && !column.nulls.is_null(row);
    if !texts.contains_byte_in(0..=b' ' - 1) && !(0..texts.len()).any(is_empty_text) {
        return column.into_strings();
    }
    scratch.build_strings_per_row(texts.len(), |row, out| {
        if is_empty_text(row) {
            return out.push(&[ESCAPE]);
        }
        let (start, value) = (out.len(), texts.get(row));
        let target = out.append_bytes_mut(2 * value.len());
        let mut len = 0;
        for &byte in value {
            let is_control = byte < b' ';
            target[len..len + 2]
                .copy_from_slice(&[if is_control { ESCAPE } else { byte }, byte.wrapping_add(ESCAPE_OFFSET)]);
            len += 1 + usize::from(is_control);
        }
        out.truncate(start + len);
    })
}

/// `has_escapes` must be true if `fields` may contain `ESCAPE`.
pub(super) fn decode_column<'a>(
    fields: StringVector<'a>,
    physical_type: PhysicalType,
    has_escapes: bool,
    scratch: &'a ScratchArena,
) -> Column<'a> {
    let nulls = NullMask::from_empty_strings(&fields);
    let values = match physical_type {
        PhysicalType::Number => {
            ColumnValues::Number(DecimalVector::parse(&fields, b'.', |row| ParsedDecimal::parse(fields.get(row), b'.')))
        }
        PhysicalType::Boolean => {
            ColumnValues::Boolean((0..fields.len()).map(|row| fields.get(row) == b"true").collect())
        }
        PhysicalType::Fields => {
            ColumnValues::Text(unescape_fields(fields, has_escapes, scratch), StringContentGuarantee::Fields)
        }
        _ if has_escapes => {
            ColumnValues::Text(unescape_fields(fields, true, scratch), StringContentGuarantee::Arbitrary)
        }
        _ => ColumnValues::Text(fields, StringContentGuarantee::NoSeparators),
    };
    Column { values, nulls }
}

pub(super) fn has_escapes(block: &[u8]) -> bool {
    memchr::memchr(ESCAPE, block).is_some()
}

fn unescape_fields<'a>(fields: StringVector<'a>, has_escapes: bool, scratch: &'a ScratchArena) -> StringVector<'a> {
    if !has_escapes {
        return fields;
    }
    scratch.build_strings_per_row(fields.len(), |row, out| {
        let (start, field) = (out.len(), fields.get(row));
        let target = out.append_bytes_mut(field.len());
        let (mut len, mut shift) = (0, 0);
        for &byte in field {
            target[len] = byte.wrapping_sub(shift);
            len += usize::from(byte != ESCAPE);
            shift = if byte == ESCAPE { ESCAPE_OFFSET } else { 0 };
        }
        out.truncate(start + len);
    })
}
