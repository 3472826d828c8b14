//! The rows of a block. Fields are located lazily from the scanner's field ends.

use super::Dialect;
use super::scan::BlockScanner;
use crate::error::diagnostics::Diagnostics;
use crate::formats::source::{Block, DecodedPartialAggregates, ShuffleBlock};
use crate::formats::tally::{self, PartialAggregatesV1, TallySignature};
use crate::formats::{ColumnSource, shuffle, tsv};
use crate::vector::string::{PaddedBuffer, ScratchArena, Span, StringVector};
use crate::vector::{Column, ColumnValues, NullMask, PhysicalType, StringContentGuarantee};
use std::ops::Range;

#[derive(Clone, Copy, Default)]
pub(super) struct RowLocation {
    pub start: u32,
    pub first_field: u32,
    pub width: u32,
    /// The 1-based line number within the block.
    pub line: u32,
}

/// The common case: every line of the block is a row, with the same width and the same line end.
#[derive(Clone, Copy)]
pub(super) struct FixedFieldCountLayout {
    pub width: u32,
    pub line_end_len: u32,
}

#[derive(Default)]
pub struct ParsedBlock {
    /// The block's bytes, followed by a normalised copy of each slow-path row.
    pub text: PaddedBuffer,
    pub(super) scanner: BlockScanner,
    pub(super) len: usize,
    pub(super) uniform_layout: Option<FixedFieldCountLayout>,
    /// If `uniform_layout` is `None`, the first `len` entries locate the rows.
    pub(super) locations: Vec<RowLocation>,
    pub(super) delimiter_len: u32,
    pub(super) is_space_delimited: bool,
    pub(super) is_plain_tsv: bool,
    /// If so, `k<TAB>` is read as `k`.
    pub(super) is_shuffled: bool,
    /// Whether some field holds a tab or a line break.
    pub(super) has_separators: bool,
    /// 1 if a delimiter ends each row, since the scanner then finds an extra empty field. Otherwise 0.
    pub(super) trailing_fields: u32,
    /// The NULL marker. A field equal to it is read as empty.
    pub(super) null: Option<Vec<u8>>,
    /// The index of the greedy (`+`) column, and the width beyond which it absorbs extra fields.
    pub(super) greedy: Option<(u32, u32)>,
    /// Whether the block is in the shuffle encoding and contains an escape.
    pub(super) has_escapes: bool,
    /// See `RowConstraints::field_map`.
    pub(super) field_map: Option<Vec<Option<usize>>>,
    pub(super) partition_values: Vec<Vec<u8>>,
    /// The 0-based index of the block in the input.
    pub block_index: u64,
    pub(super) line_count: u64,
}

impl ParsedBlock {
    /// Returns the block's bytes, including padding.
    fn text(&self) -> &[u8] {
        self.text.as_padded()
    }

    #[inline(always)]
    fn locate_row(&self, row: u32) -> RowLocation {
        let Some(FixedFieldCountLayout { width, line_end_len }) = self.uniform_layout else {
            return self.locations[row as usize];
        };
        let before =
            (row * width).checked_sub(1).map(|end_index| self.scanner.field_ends.as_slice()[end_index as usize]);
        RowLocation {
            start: before.map_or(0, |end| end + line_end_len),
            first_field: row * width,
            width,
            line: row + 1,
        }
    }

    #[inline]
    fn count_fields(&self, row: u32) -> usize {
        let width = self.locate_row(row).width;
        (self.greedy.map_or(width, |(_, max_width)| width.min(max_width)) - self.trailing_fields) as usize
    }

    /// Returns the span of `row` in `text`, including delimiters.
    #[inline]
    fn get_row_span(&self, row: u32) -> Span {
        let location = self.locate_row(row);
        Span {
            start: location.start,
            end: self.scanner.field_ends.as_slice()[(location.first_field + location.width - 1) as usize],
        }
    }

    /// Returns `field` of each of `rows`. A missing field or a NULL marker is empty.
    fn read_field(&self, rows: &[u32], field: usize) -> StringVector<'_> {
        let mut texts = self.read_field_with_null_markers(rows, field);
        if let Some(null) = &self.null {
            for span in
                texts.spans.iter_mut().filter(|span| span.len() == null.len() && texts.text[span.range()] == **null)
            {
                span.end = span.start;
            }
        }
        texts
    }

    fn read_field_with_null_markers(&self, rows: &[u32], field: usize) -> StringVector<'_> {
        let text = self.text();
        // Where only some fields are quoted, a branch would often be mispredicted.
        let strip_quotes = |span: Span| {
            let quote = u32::from((text[span.start as usize] == b'"') & !span.is_empty());
            Span { start: span.start + quote, end: span.end - quote }
        };
        let spans = match (self.is_space_delimited, self.scanner.has_quotes) {
            (false, false) => self.collect_field_spans(rows, field, |span| span),
            (false, true) => self.collect_field_spans(rows, field, strip_quotes),
            (true, false) => self.collect_field_spans(rows, field, |span| span.trim_spaces(text)),
            (true, true) => self.collect_field_spans(rows, field, |span| strip_quotes(span.trim_spaces(text))),
        };
        StringVector::new(&self.text, spans)
    }

    #[inline(always)]
    fn get_field_span(&self, location: RowLocation, field: usize) -> Span {
        let (field, field_ends) = (field.min(u32::MAX as usize / 2) as u32, self.scanner.field_ends.as_slice());
        let (first, last) = self.greedy.map_or((field, field), |(greedy, width)| {
            let extra_count = location.width.saturating_sub(width);
            (field + extra_count * u32::from(field > greedy), field + extra_count * u32::from(field >= greedy))
        });
        if last >= location.width {
            return Span::default();
        }
        let get_end = |field: u32| field_ends[(location.first_field + field) as usize];
        Span {
            start: if first == 0 { location.start } else { get_end(first - 1) + self.delimiter_len },
            end: get_end(last),
        }
    }

    /// `trim_span` strips quotes or spaces. Applying it here is faster than a separate pass.
    fn collect_field_spans(&self, rows: &[u32], field: usize, trim_span: impl Fn(Span) -> Span) -> Vec<Span> {
        let Some(layout) = self.uniform_layout.filter(|layout| field < layout.width as usize) else {
            return rows.iter().map(|&row| trim_span(self.get_field_span(self.locate_row(row), field))).collect();
        };
        let (field_ends, width) = (self.scanner.field_ends.as_slice(), layout.width as usize);
        let separator_len = if field == 0 { layout.line_end_len } else { self.delimiter_len };
        let get_span = |&row: &u32| {
            let end_index = row as usize * width + field;
            trim_span(Span {
                start: field_ends.get(end_index.wrapping_sub(1)).map_or(0, |before| before + separator_len),
                end: field_ends[end_index],
            })
        };
        let is_contiguous =
            rows.array_windows().fold(true, |is_contiguous, [row, next]| is_contiguous & (row + 1 == *next));
        match rows {
            // Contiguous rows need no indexing. `first` may have no preceding field end, and `last` too few following
            // ones, so both are handled separately.
            [first, inner @ .., last] if is_contiguous && width >= 2 => {
                let inner_ends = &field_ends[(*first as usize + 1) * width + field - 1..][..inner.len() * width];
                let mut spans = Vec::with_capacity(rows.len());
                spans.push(get_span(first));
                spans.extend(
                    inner_ends
                        .chunks_exact(width)
                        .map(|field_ends| trim_span(Span { start: field_ends[0] + separator_len, end: field_ends[1] })),
                );
                spans.push(get_span(last));
                spans
            }
            _ => rows.iter().map(get_span).collect(),
        }
    }

    /// Returns the `fields` that each row has, without copying. The block must be plain TSV.
    fn borrow_fields(&self, rows: &[u32], fields: &Range<usize>) -> Column<'_> {
        let may_have_empty_value = |width: usize| self.is_shuffled && width == 2 && fields.end > 1;
        match self.uniform_layout.map(|layout| layout.width as usize) {
            Some(width) if width <= fields.start => return Column::new_null(PhysicalType::Fields, rows.len()),
            Some(width) if !may_have_empty_value(width) => {
                let mut texts = self.read_field(rows, fields.start);
                if let last = fields.end.min(width) - 1
                    && last > fields.start
                {
                    texts
                        .spans
                        .iter_mut()
                        .zip(self.read_field(rows, last).spans)
                        .for_each(|(run, last)| run.end = last.end);
                }
                return ColumnValues::Text(texts, StringContentGuarantee::Fields).into();
            }
            _ => {}
        }
        let get_span = |&row: &u32| {
            let location = self.locate_row(row);
            let mut width = self.count_fields(row);
            width -= usize::from(may_have_empty_value(width) && self.get_field_span(location, 1).is_empty());
            let last = fields.end.min(width) - 1;
            (fields.start < width).then(|| Span {
                end: self.get_field_span(location, last).end,
                ..self.get_field_span(location, fields.start)
            })
        };
        tsv::create_fields_column(self.text(), rows.iter().map(get_span))
    }

    fn join_fields<'a>(&'a self, rows: &[u32], fields: &Range<usize>, scratch: &'a ScratchArena) -> Column<'a> {
        let mut spans = Vec::with_capacity(rows.len());
        let joined = scratch.build_strings(|out| {
            for rows in rows.chunk_by(|&left, &right| {
                self.uniform_layout.is_some() || self.count_fields(left) == self.count_fields(right)
            }) {
                let present = fields.start..fields.end.min(self.count_fields(rows[0]));
                if present.is_empty() {
                    spans.resize(spans.len() + rows.len(), None);
                    continue;
                }
                let columns = present
                    .map(|field| self.read_column(rows, &ColumnSource::Field(field), PhysicalType::Fields, scratch));
                spans.extend(tsv::write_lines_with_spans(&Vec::from_iter(columns), out).into_iter().map(Some));
            }
            Vec::new()
        });
        tsv::create_fields_column(joined.text, spans.into_iter())
    }

    /// Appends a slow-path row to `text`, normalised so that fast-path field access applies to it.
    pub(super) fn push_normalized_row<'a>(
        &mut self,
        fields: impl ExactSizeIterator<Item = &'a [u8]>,
        line: u32,
        dialect: &Dialect,
    ) {
        let (start, first_field) = (self.text.len() as u32, self.scanner.field_ends.as_slice().len() as u32);
        self.locations[self.len] =
            RowLocation { start, first_field, width: fields.len() as u32 + self.trailing_fields, line };
        self.len += 1;
        self.scanner.has_quotes |= dialect.quoted;
        let quote: &[u8] = if dialect.quoted { b"\"" } else { b"" };
        for field in fields.chain((self.trailing_fields > 0).then_some(&b""[..])) {
            self.text.push(quote);
            self.has_separators |= memchr::memchr3(b'\t', b'\n', b'\r', field).is_some();
            self.text.push(field);
            self.text.push(quote);
            self.scanner.field_ends.push(self.text.len());
            self.text.push(&dialect.delimiter);
        }
    }
}

impl Block for ParsedBlock {
    fn block_index(&self) -> u64 {
        self.block_index
    }

    fn row_count(&self) -> usize {
        self.len
    }

    fn line_count(&self) -> u64 {
        self.line_count
    }

    fn read_column<'a>(
        &'a self,
        rows: &[u32],
        source: &ColumnSource,
        physical_type: PhysicalType,
        scratch: &'a ScratchArena,
    ) -> Column<'a> {
        match source {
            &ColumnSource::Field(column) | &ColumnSource::NullableField(column) => {
                let Some(field) = self.field_map.as_ref().map_or(Some(column), |fields| fields[column]) else {
                    return Column::new_null(physical_type, rows.len());
                };
                let content = if self.has_separators {
                    StringContentGuarantee::Arbitrary
                } else {
                    StringContentGuarantee::NoSeparators
                };
                if let ColumnSource::NullableField(_) = source {
                    let texts = self.read_field_with_null_markers(rows, field);
                    let null = self.null.as_deref().unwrap_or_default();
                    let is_null = |row: usize| texts.get(row) == null || field >= self.count_fields(rows[row]);
                    let nulls = NullMask::from_flags((0..rows.len()).map(is_null));
                    return Column::with_nulls(ColumnValues::Text(texts, content), nulls);
                }
                let column = ColumnValues::Text(self.read_field(rows, field), content).into();
                if physical_type == PhysicalType::Fields { tsv::escape_column(column, scratch) } else { column }
            }
            &ColumnSource::Typed(field) => {
                shuffle::decode_column(self.read_field(rows, field), physical_type, self.has_escapes, scratch)
            }
            &ColumnSource::Partition(index) => ColumnValues::Text(
                scratch.repeat_string(&self.partition_values[index], rows.len()),
                StringContentGuarantee::Arbitrary,
            )
            .into(),
            ColumnSource::Fields(fields) if self.is_plain_tsv && !self.has_separators => {
                self.borrow_fields(rows, fields)
            }
            ColumnSource::Fields(fields) => self.join_fields(rows, fields, scratch),
        }
    }

    fn get_line_numbers(&self, rows: &[u32]) -> Vec<u32> {
        rows.iter().map(|&row| self.locate_row(row).line).collect()
    }

    fn get_row_sizes(&self, rows: &[u32]) -> Vec<u32> {
        rows.iter().map(|&row| self.get_row_span(row).len() as u32).collect()
    }

    fn may_contain_spaces(&self) -> bool {
        self.scanner.has_spaces
    }

    fn as_shuffle_block(&self) -> Option<&dyn ShuffleBlock> {
        Some(self)
    }
}

impl ShuffleBlock for ParsedBlock {
    fn read_shuffle_keys(&self, rows: &[u32], last_field: usize) -> StringVector<'_> {
        let mut keys = self.read_field(rows, last_field);
        keys.spans.iter_mut().zip(rows).for_each(|(key, &row)| key.start = self.get_row_span(row).start.min(key.end));
        keys
    }

    fn may_contain_partials(&self) -> bool {
        memchr::memchr(tally::TALLY_MARKER[0], self.text.as_bytes()).is_some()
    }

    fn find_partials(&self, rows: &[u32]) -> Vec<bool> {
        rows.iter().map(|&row| tally::is_tally(&self.text()[self.get_row_span(row).range()])).collect()
    }

    fn decode_partials<'a>(
        &'a self,
        rows: &[u32],
        signature: &'a TallySignature,
        key_sources: &[&ColumnSource],
        diagnostics: &mut Diagnostics,
    ) -> DecodedPartialAggregates<'a> {
        let lines = StringVector { text: self.text(), spans: rows.iter().map(|&row| self.get_row_span(row)).collect() };
        let tallies = PartialAggregatesV1::parse_tally_lines(&lines, signature, |index, row_error| {
            diagnostics.record_error(self.locate_row(rows[index]).line.into(), row_error)
        });
        let keys = key_sources.iter().map(|source| match source {
            ColumnSource::Fields(fields) => tallies.get_key_fields(fields),
            _ => unreachable!("a tally key is a range of fields"),
        });
        DecodedPartialAggregates { keys: keys.collect(), counts: tallies.counts, sums: tallies.sums }
    }
}
