//! The binary encoding of columns.
//!
//! A column is a tag, its NULL flags and its values. Flags, mantissas and string lengths are packed by frame of
//! reference: the minimum, and then each difference from it in the fewest of 0, 1, 2, 4 or 8 bytes.

use crate::vector::DecimalVector;
use crate::vector::string::{PaddedBuffer, ScratchArena, Span, StringVector};
use crate::vector::value::number::ParsedDecimal;
use crate::vector::{Column, ColumnValues, NullMask, StringContentGuarantee};

const TEXT_TAG: u8 = 0;
const BOOLEAN_TAG: u8 = 1;
const NUMBER_TAG: u8 = 2;
/// Numbers whose mantissas exceed 64 bits are written as text.
const WIDE_NUMBER_TAG: u8 = 3;

pub fn encode_column(Column { values, nulls }: &Column, scratch: &ScratchArena, out: &mut PaddedBuffer) {
    let write_flags =
        |flags: &[bool], out: &mut PaddedBuffer| write_integers(flags.iter().map(|&flag| flag.into()), out);
    write_flags(&nulls.to_flags(0), out);
    match values {
        ColumnValues::Text(strings, _) => {
            out.push(&[TEXT_TAG]);
            write_strings(strings, out);
        }
        ColumnValues::Boolean(flags) => {
            out.push(&[BOOLEAN_TAG]);
            write_flags(flags, out);
        }
        ColumnValues::Number(decimals) => match decimals.as_i64_mantissas() {
            Some(mantissas) => {
                out.push(&[NUMBER_TAG]);
                out.push(&decimals.scale().to_le_bytes());
                write_integers(mantissas.iter().copied(), out);
            }
            None => {
                out.push(&[WIDE_NUMBER_TAG]);
                write_strings(&decimals.format_vector(scratch), out);
            }
        },
        ColumnValues::Fraction { .. } | ColumnValues::NumberOrDate { .. } => {
            unreachable!("the type is valid only as a sort key")
        }
    }
}

fn write_strings(strings: &StringVector, out: &mut PaddedBuffer) {
    write_integers(strings.spans.iter().map(|span| span.len() as i64), out);
    out.push_spans(strings.text, &strings.spans, |_, _| ());
}

fn write_integers(integers: impl ExactSizeIterator<Item = i64> + Clone, out: &mut PaddedBuffer) {
    fn pack_integers<const WIDTH: usize>(differences: impl ExactSizeIterator<Item = u64>, out: &mut PaddedBuffer) {
        let slots = out.append_bytes_mut(WIDTH * differences.len()).as_chunks_mut::<WIDTH>().0;
        for (difference, slot) in differences.zip(slots) {
            slot.copy_from_slice(&difference.to_le_bytes()[..WIDTH]);
        }
    }
    let min = integers.clone().min().unwrap_or(0);
    let differences = integers.map(|integer| integer.wrapping_sub(min) as u64);
    let bits = u64::BITS - differences.clone().fold(0, |all, difference| all | difference).leading_zeros();
    let width = if bits == 0 { 0 } else { bits.div_ceil(8).next_power_of_two() };
    out.push(&min.to_le_bytes());
    out.push(&[width as u8]);
    match width {
        0 => {}
        1 => pack_integers::<1>(differences, out),
        2 => pack_integers::<2>(differences, out),
        4 => pack_integers::<4>(differences, out),
        _ => pack_integers::<8>(differences, out),
    }
}

/// Decodes consecutive columns of `row_count` rows. Each method returns `None` if the block is truncated or corrupt.
pub struct ColumnDecoder<'a> {
    pub block: &'a PaddedBuffer,
    pub offset: usize,
    pub row_count: usize,
}

impl<'a> ColumnDecoder<'a> {
    /// The spans of a text column are offsets in `block`.
    pub fn decode_column(&mut self) -> Option<Column<'a>> {
        let nulls = NullMask::from_flags(self.read_booleans()?);
        let values = match self.read_array()? {
            [TEXT_TAG] => ColumnValues::Text(self.read_strings()?, StringContentGuarantee::Arbitrary),
            [BOOLEAN_TAG] => ColumnValues::Boolean(self.read_booleans()?.collect()),
            [NUMBER_TAG] => {
                let scale = u32::from_le_bytes(self.read_array()?);
                ColumnValues::Number(DecimalVector::from_mantissas(self.read_integers()?, scale))
            }
            [WIDE_NUMBER_TAG] => {
                let strings = self.read_strings()?;
                ColumnValues::Number(DecimalVector::parse(&strings, b'.', |row| {
                    ParsedDecimal::parse(strings.get(row), b'.')
                }))
            }
            _ => return None,
        };
        Some(Column { values, nulls })
    }

    fn read_bytes(&mut self, len: usize) -> Option<&'a [u8]> {
        self.block.as_bytes().get(self.offset..self.offset + len).inspect(|_| self.offset += len)
    }

    fn read_array<const LEN: usize>(&mut self) -> Option<[u8; LEN]> {
        self.read_bytes(LEN)?.try_into().ok()
    }

    fn read_booleans(&mut self) -> Option<impl Iterator<Item = bool> + use<>> {
        Some(self.read_integers()?.into_iter().map(|integer| integer != 0))
    }

    fn read_strings(&mut self) -> Option<StringVector<'a>> {
        let lengths = self.read_integers()?;
        let mut end = self.offset;
        let compute_span = |&len: &i64| {
            end += len as usize;
            Span::new(end - len as usize, end)
        };
        let spans = lengths.iter().map(compute_span).collect();
        self.read_bytes(end - self.offset)?;
        Some(StringVector::new(self.block, spans))
    }

    fn read_integers(&mut self) -> Option<Vec<i64>> {
        fn unpack_integers<const WIDTH: usize>(packed: &[u8], min: i64) -> Vec<i64> {
            let unpack_one = |difference: &[u8; WIDTH]| {
                let mut bytes = [0; 8];
                bytes[..WIDTH].copy_from_slice(difference);
                min.wrapping_add(i64::from_le_bytes(bytes))
            };
            packed.as_chunks().0.iter().map(unpack_one).collect()
        }
        let (min, [width]) = (i64::from_le_bytes(self.read_array()?), self.read_array()?);
        let packed = self.read_bytes(usize::from(width) * self.row_count)?;
        Some(match width {
            0 => vec![min; self.row_count],
            1 => unpack_integers::<1>(packed, min),
            2 => unpack_integers::<2>(packed, min),
            4 => unpack_integers::<4>(packed, min),
            8 => unpack_integers::<8>(packed, min),
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vector::testing::build_proptest_config;
    use proptest::prelude::*;

    fn format_values(column: Column) -> Vec<Option<Vec<u8>>> {
        let scratch = ScratchArena::default();
        let column = Column::into_formatted(column, &scratch);
        (0..column.len())
            .map(|row| (!column.nulls.is_null(row)).then(|| column.as_strings().get(row).to_vec()))
            .collect()
    }

    proptest! {
        #![proptest_config(build_proptest_config())]

        #[test]
        fn columns_survive_a_round_trip(
            texts in prop::collection::vec(prop::option::weighted(0.9, "-?[0-9]{1,24}(\\.[0-9]{1,3})?"), 1..40),
            max_len in prop::sample::select(&[2, 3, 6, 12, 18, 30][..]),
        ) {
            let scratch = ScratchArena::default();
            let get_text = |row: usize| texts[row].as_deref().map_or("", |text| &text[..text.len().min(max_len)]);
            let strings = scratch.build_strings_per_row(texts.len(), |row, out| out.push(get_text(row).as_bytes()));
            let columns = [
                ColumnValues::Number(DecimalVector::parse(&strings, b'.', |row| ParsedDecimal::parse(strings.get(row), b'.'))),
                ColumnValues::Boolean((0..texts.len()).map(|row| get_text(row).starts_with('-')).collect()),
                ColumnValues::Text(strings.clone(), StringContentGuarantee::Arbitrary),
            ]
            .map(|values| Column::with_nulls(values, NullMask::from_flags(texts.iter().map(Option::is_none))));
            let mut block = PaddedBuffer::default();
            columns.iter().for_each(|column| encode_column(column, &scratch, &mut block));
            let mut decoder = ColumnDecoder { block: &block, offset: 0, row_count: texts.len() };
            for column in columns {
                prop_assert_eq!(format_values(decoder.decode_column().unwrap()), format_values(column));
            }
            prop_assert!(decoder.decode_column().is_none());
        }
    }

    #[test]
    fn integers_span_the_whole_range() {
        let (integers, mut block) = ([i64::MAX, i64::MIN, 0], PaddedBuffer::default());
        write_integers(integers.into_iter(), &mut block);
        assert_eq!(ColumnDecoder { block: &block, offset: 0, row_count: 3 }.read_integers().unwrap(), integers);
    }
}
