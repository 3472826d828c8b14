//! Tallies: the stored format of partial aggregates. Each line represents many rows of one group.
//!
//! A tally has the group's key fields, the signature, the count, the sum and `TALLY_MARKER`. Users store tallies
//! between jobs, so every later version must read format 1.

use super::tsv::{self, TsvWriter};
use super::writer::BatchWriter;
use crate::error::diagnostics::RowError;
use crate::error::message::quote_value;
use crate::error::{Error, SuggestedFix};
use crate::vector::string::{PaddedBuffer, ScratchArena, Span, StringVector};
use crate::vector::value::number::ParsedDecimal;
use crate::vector::{Column, ColumnValues, DecimalVector, StringContentGuarantee, select_rows};
use anyhow::Result;
use std::fmt;
use std::ops::Range;

/// The last field of a tally. Its last byte is the version of the format.
pub const TALLY_MARKER: &[u8] = b"\x10\x14\x10\x01";

/// Identifies the aggregate that a tally holds. A tally with a different signature is rejected.
#[derive(Clone, PartialEq)]
pub struct TallySignature {
    /// The 0-based indices of the fields whose product is summed, sorted. Empty for a count.
    pub factors: Vec<usize>,
    pub decimal_mark: u8,
}

impl fmt::Display for TallySignature {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let factors: Vec<_> = self.factors.iter().map(|field| (field + 1).to_string()).collect();
        match self.decimal_mark {
            _ if factors.is_empty() => write!(formatter, "count"),
            b',' => write!(formatter, "{},", factors.join("*")),
            _ => write!(formatter, "{}", factors.join("*")),
        }
    }
}

impl TallySignature {
    /// Maps the row index `field` to its index in the group key, which excludes `factors`.
    pub fn get_key_index(&self, field: usize) -> usize {
        let distinct_factors = self.factors.chunk_by(|left, right| left == right).map(|same| same[0]);
        field - distinct_factors.filter(|&factor| factor < field && field != usize::MAX).count()
    }
}

pub fn is_tally(line: &[u8]) -> bool {
    line.strip_suffix(TALLY_MARKER).is_some_and(|before| before.ends_with(b"\t"))
}

pub(super) struct TallyWriter {
    signature_text: String,
    has_sum: bool,
}

impl TallyWriter {
    pub fn new(signature: &TallySignature) -> Self {
        Self { signature_text: signature.to_string(), has_sum: !signature.factors.is_empty() }
    }
}

impl BatchWriter for TallyWriter {
    fn write_batch<'a>(
        &mut self,
        mut columns: Vec<Column<'a>>,
        row_count: usize,
        scratch: &'a ScratchArena,
        out: &mut PaddedBuffer,
    ) -> Result<()> {
        let constant = |text: &[u8]| {
            Column::from(ColumnValues::Text(
                scratch.repeat_string(text, row_count),
                StringContentGuarantee::NoSeparators,
            ))
        };
        if !self.has_sum {
            columns.push(constant(b"0"));
        }
        columns.insert(columns.len() - 2, constant(self.signature_text.as_bytes()));
        columns.push(constant(TALLY_MARKER));
        TsvWriter.write_batch(columns, row_count, scratch, out)
    }

    /// A reader accepts plain TSV rows among the tallies.
    fn write_unaggregated_rows<'a>(
        &mut self,
        columns: Vec<Column<'a>>,
        row_count: usize,
        scratch: &'a ScratchArena,
        out: &mut PaddedBuffer,
    ) -> Result<()> {
        TsvWriter.write_batch(columns, row_count, scratch, out)
    }
}

/// The valid tallies parsed from a batch of lines.
pub struct PartialAggregatesV1<'a> {
    signature: &'a TallySignature,
    keys: Column<'a>,
    pub counts: DecimalVector,
    pub sums: DecimalVector,
}

impl<'a> PartialAggregatesV1<'a> {
    /// All `lines` must satisfy `is_tally`. Calls `reject` for each corrupt line or signature mismatch.
    pub fn parse_tally_lines(
        lines: &StringVector<'a>,
        signature: &'a TallySignature,
        mut reject: impl FnMut(usize, RowError),
    ) -> Self {
        let strip_marker = |line: &Span| Some(Span { end: line.end - TALLY_MARKER.len() as u32 - 1, ..*line });
        let mut keys = Vec::from_iter(lines.spans.iter().map(strip_marker));
        let [sums, counts, signatures] = std::array::from_fn(|_| pop_last_fields(lines.text, &mut keys));

        let mut is_corrupt = vec![false; lines.len()];
        let sums = DecimalVector::parse(&sums, b'.', |row| {
            let sum = ParsedDecimal::parse(sums.get(row), b'.')
                .filter(|sum| sum.fits_precision_limits(signature.factors.len() + 1));
            is_corrupt[row] = sum.is_none();
            sum
        });
        let counts = Vec::from_iter((0..lines.len()).map(|row| parse_count(counts.get(row))));
        let expected_signature = signature.to_string();
        let valid_rows = select_rows(0..lines.len(), |row| {
            let message = match signatures.get(row) {
                actual if actual.is_empty() || is_corrupt[row] || counts[row] == 0 => {
                    Error::invalid_data(format!("the tally {} is corrupt", quote_value(lines.get(row))))
                }
                actual if actual == expected_signature.as_bytes() => return true,
                actual => Error::invalid_data(format!(
                    "the tally signature is {}, expected {}",
                    quote_value(actual),
                    quote_value(&expected_signature)
                ))
                .with_suggestion(SuggestedFix::SameAggregate, "to every stage"),
            };
            reject(row, RowError::new_fatal(message));
            false
        });
        let keys = tsv::create_fields_column(lines.text, keys.into_iter()).take(&valid_rows);
        Self {
            signature,
            keys,
            counts: DecimalVector::from_integers(counts).take(&valid_rows),
            sums: sums.take(&valid_rows),
        }
    }

    /// Returns the key fields at the original row indices `fields`, which must not include a summed field.
    pub fn get_key_fields(&self, fields: &Range<usize>) -> Column<'a> {
        let to_key_index = |field| self.signature.get_key_index(field);
        tsv::slice_fields(&self.keys, to_key_index(fields.start)..to_key_index(fields.end))
    }
}

/// Returns 0 if `text` is not a valid count.
fn parse_count(text: &[u8]) -> i64 {
    let append = |count: i64, byte: &u8| {
        let digit = char::from(*byte).to_digit(10)?;
        count.checked_mul(10)?.checked_add(digit.into())
    };
    text.iter().try_fold(0, append).unwrap_or(0)
}

/// Removes and returns the last field of each line. The result is empty for a line with no fields left.
fn pop_last_fields<'a>(text: &'a [u8], lines: &mut [Option<Span>]) -> StringVector<'a> {
    let pop = |line: &mut Option<Span>| {
        let Some(span) = *line else { return Span::default() };
        let tab = span.range().rfind(|&offset| text[offset] == b'\t').map(|offset| offset as u32);
        *line = tab.map(|end| Span { end, ..span });
        Span { start: tab.map_or(span.start, |tab| tab + 1), ..span }
    };
    StringVector { text, spans: lines.iter_mut().map(pop).collect() }
}
