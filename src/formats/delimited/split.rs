//! Splits a block into rows, and validates each against the input's `RowConstraints`.

use super::block::{FixedFieldCountLayout, ParsedBlock, RowLocation};
use super::header::{HeaderMatch, HeaderMatcher};
use super::parse::{ParseStatus, ParsedRow};
use super::prefix_filter::PrefixFilter;
use super::{BOM, Dialect, MAX_ROW_BYTES, ROW_TOO_LONG, is_line_end, non_data_rows, row_errors, skip_line_end};
use crate::error::diagnostics::{Counter, Diagnostics, RowError};
use crate::error::message::quote_value;
use crate::error::{Error, SuggestedFix};
use crate::formats::{shuffle, tally};
use bstr::ByteSlice;
use fearless_simd::Level;
use std::ops::RangeInclusive;

const REPLACEMENT_CHARACTER: &[u8] = "\u{fffd}".as_bytes();

/// The dialect of a file, and the constraints that its rows must satisfy.
#[derive(Clone)]
pub struct RowConstraints {
    pub dialect: Dialect,
    pub widths: RangeInclusive<usize>,
    /// The minimum field count that the command requires.
    pub used_width: usize,
    /// The index of the greedy (`+`) column, and the width beyond which it absorbs extra fields.
    pub greedy: Option<(usize, usize)>,
    pub header: Option<HeaderMatcher>,
    /// For each column, its field in this file, if the file's columns differ from the input's.
    pub field_map: Option<Vec<Option<usize>>>,
    /// Set if a blank line may represent a NULL.
    pub counts_blank_lines: bool,
    pub detects_non_data_rows: bool,
    /// In shuffle input, a blank line is a row and tallies are allowed.
    pub is_shuffled: bool,
    /// The name of the encoding that the text was transcoded from.
    pub source_encoding: Option<&'static str>,
    /// The values that the file's path gives to the partition columns. NULL is empty.
    pub partition_values: Vec<Vec<u8>>,
}

impl RowConstraints {
    pub fn for_shuffle(dialect: Dialect) -> Self {
        Self {
            dialect,
            partition_values: Vec::new(),
            widths: 1..=usize::MAX,
            used_width: 0,
            greedy: None,
            header: None,
            field_map: None,
            counts_blank_lines: false,
            detects_non_data_rows: false,
            is_shuffled: true,
            source_encoding: None,
        }
    }

    /// Returns the bytes that send a line to the slow path. LF marks an unused entry.
    fn get_slow_path_bytes(&self) -> [u8; 3] {
        let candidates = [
            (b'\t', self.dialect.delimiter != b"\t" && !self.is_shuffled),
            (tally::TALLY_MARKER[0], !self.is_shuffled),
            (REPLACEMENT_CHARACTER[0], self.source_encoding.is_some()),
        ];
        candidates.map(|(byte, is_enabled)| if is_enabled { byte } else { b'\n' })
    }

    /// Returns the maximum field count for the fast path. A wider row's greedy column may need normalisation.
    fn get_max_fast_path_width(&self) -> usize {
        match self.greedy {
            Some((_, width)) if self.dialect.quoted || self.dialect.delimiter == b"\t" => width,
            Some(_) => usize::MAX,
            None => *self.widths.end(),
        }
    }

    /// Builds the filter for the lines that `is_fast_path_line` must check.
    fn build_prefix_filter(&self) -> PrefixFilter {
        let mut filter = self.header.as_ref().map_or_else(PrefixFilter::default, HeaderMatcher::clone_prefix_filter);
        let comment = self.dialect.comment.as_ref().map(|prefix| prefix[0]);
        [b' ', b'\n', b'\r', BOM[0]].into_iter().chain(comment).for_each(|byte| filter.add_first_byte(byte));
        if self.detects_non_data_rows {
            non_data_rows::add_non_data_row_prefixes(&mut filter, &self.dialect, self.header.is_some());
        }
        if self.dialect.row_end.is_some() {
            (0..=u8::MAX).for_each(|byte| filter.add_first_byte(byte));
        }
        filter
    }

    #[inline(never)]
    fn is_fast_path_line(&self, line: &[u8]) -> bool {
        if self.dialect.comment.as_ref().is_some_and(|prefix| line.starts_with(prefix)) {
            return false;
        }
        // The scanner recognises `row_end` only if it equals the delimiter.
        let line = match self.dialect.row_end.as_ref().map(|row_end| line.strip_suffix(&row_end[..])) {
            None => line,
            Some(Some(fields)) if self.dialect.has_trailing_delimiter() => fields,
            Some(_) => return false,
        };
        let has_leading_spaces = self.dialect.is_space_delimited() && line.starts_with(b" ");
        !(self.header.as_ref().is_some_and(|header| header.may_match(line))
            || line.starts_with(BOM)
            || line.starts_with(b"\n")
            || has_leading_spaces
            || self.detects_non_data_rows && non_data_rows::may_match(line, &self.dialect)
            || !self.is_shuffled && line.iter().all(|&byte| byte == b' '))
    }
}

/// The result of splitting one block.
pub struct BlockSplitResult {
    pub lines: u64,
    /// The bytes of an unterminated last row, which continues in the next block.
    pub partial_row: Vec<u8>,
}

/// Finds the rows of `block.text`, which must be empty, or start at a row boundary and end with a line end.
pub fn split_block(
    block: &mut ParsedBlock,
    constraints: &RowConstraints,
    diagnostics: &mut Diagnostics,
) -> BlockSplitResult {
    scan_block(block, constraints);
    block.uniform_layout = detect_uniform_layout(block, constraints, &constraints.build_prefix_filter());
    if block.uniform_layout.is_some() {
        block.len = block.scanner.line_count;
        return BlockSplitResult { lines: block.len as u64, partial_row: Vec::new() };
    }
    allocate_row_locations(block, constraints);
    collect_scanned_rows(block, block.text.len(), 0, constraints, diagnostics)
}

/// Like `split_block`, for a block that continues `partial_row` from earlier blocks. That row bypasses the scanner, and
/// is fully parsed only once, regardless of how many blocks it spans.
pub fn split_continued_block(
    mut partial_row: Vec<u8>,
    block: &mut ParsedBlock,
    constraints: &RowConstraints,
    diagnostics: &mut Diagnostics,
) -> BlockSplitResult {
    let remains_open = ParsedRow::continues_quoted_field(block.text.as_bytes(), &constraints.dialect);
    partial_row.extend_from_slice(block.text.as_bytes());
    block.text.clear();
    block.uniform_layout = None;
    block.len = 0;
    if remains_open && partial_row.len() <= MAX_ROW_BYTES {
        return BlockSplitResult { lines: 0, partial_row };
    }
    let mut row = ParsedRow::default();
    let status = row.parse(&partial_row, 0, &constraints.dialect);
    let raw = row.get_raw_bytes(&partial_row);
    if let Some(row_error) = check_row_length(raw, status, &constraints.dialect) {
        diagnostics.record_error(1, row_error);
        return BlockSplitResult { lines: 0, partial_row: Vec::new() };
    }
    block.text.push(&partial_row[row.next_start..]);
    let len = block.text.len();
    scan_block(block, constraints);
    block.scanner.has_spaces |= row.text().contains(&b' ');
    allocate_row_locations(block, constraints);
    let row_class = classify_row(&mut row, raw, status, constraints);
    append_parsed_row(block, &row, row_class, 1, constraints, diagnostics);
    collect_scanned_rows(block, len, row.line_count as usize, constraints, diagnostics)
}

fn scan_block(block: &mut ParsedBlock, constraints: &RowConstraints) {
    let dialect = &constraints.dialect;
    block.scanner.scan_block(Level::new(), &block.text, dialect, constraints.get_slow_path_bytes());
    block.delimiter_len = dialect.delimiter.len() as u32;
    block.is_space_delimited = dialect.is_space_delimited();
    block.is_plain_tsv = dialect.is_plain_tsv();
    block.trailing_fields = dialect.has_trailing_delimiter().into();
    block.null = dialect.null.clone();
    block.is_shuffled = constraints.is_shuffled;
    block.has_separators = false;
    block.has_escapes = constraints.is_shuffled
        && dialect.delimiter == [shuffle::DELIMITER]
        && shuffle::has_escapes(block.text.as_bytes());
    block.field_map.clone_from(&constraints.field_map);
    block.partition_values.clone_from(&constraints.partition_values);
    block.greedy = constraints.greedy.map(|(greedy, width)| (greedy as u32, width as u32 + block.trailing_fields));
    block.len = 0;
}

/// Lists the line ends, and allocates a location for each possible row, plus one for a continued row.
fn allocate_row_locations(block: &mut ParsedBlock, constraints: &RowConstraints) {
    block.scanner.index_line_ends(Level::new());
    let lines = block.scanner.line_count;
    // Unless blank lines are rows, each row has at least one byte besides its line end.
    let max_rows = if constraints.is_shuffled { lines } else { lines.min(block.text.len() - lines) };
    block.locations.resize(max_rows + 1, RowLocation::default());
}

/// Collects the rows in the first `len` bytes, which have been scanned and follow `lines_before` lines of the block.
fn collect_scanned_rows(
    block: &mut ParsedBlock,
    len: usize,
    lines_before: usize,
    constraints: &RowConstraints,
    diagnostics: &mut Diagnostics,
) -> BlockSplitResult {
    let prefix_filter = constraints.build_prefix_filter();
    let mut cursor = RowCursor { lines_before, ..RowCursor::default() };
    let mut row = ParsedRow::default();
    let mut partial_row = Vec::new();
    while collect_fast_path_rows(block, len, constraints, &prefix_filter, &mut cursor) {
        let text = &block.text.as_bytes()[..len];
        if is_line_end(text[cursor.start]) && !constraints.is_shuffled {
            if constraints.counts_blank_lines {
                diagnostics.increment_counter(
                    Counter::NoValue,
                    1,
                    (lines_before + cursor.line + 1) as u64,
                    String::new,
                );
            }
            cursor.start = skip_line_end(text, cursor.start);
            cursor.line += 1;
            continue;
        }
        let line = (lines_before + cursor.line + 1) as u64;
        let status = row.parse(text, cursor.start, &constraints.dialect);
        let raw = row.get_raw_bytes(text);
        if let Some(row_error) = check_row_length(raw, status, &constraints.dialect) {
            diagnostics.record_error(line, row_error);
            break;
        }
        if status == ParseStatus::Unterminated {
            partial_row = text[cursor.start..].to_vec();
            break;
        }
        let row_class = classify_row(&mut row, raw, status, constraints);
        append_parsed_row(block, &row, row_class, line, constraints, diagnostics);
        cursor.start = row.next_start;
        cursor.line += row.line_count as usize;
    }
    BlockSplitResult { lines: (lines_before + cursor.line) as u64, partial_row }
}

fn check_row_length(raw: &[u8], status: ParseStatus, dialect: &Dialect) -> Option<RowError> {
    if raw.len() <= MAX_ROW_BYTES {
        None
    } else if status == ParseStatus::Unterminated && dialect.quoted {
        Some(RowError::new_fatal(row_errors::create_quote_error(
            format!("{ROW_TOO_LONG}; it opens a quote that has not closed"),
            raw,
            dialect,
        )))
    } else {
        Some(RowError::new_fatal(Error::invalid_data(ROW_TOO_LONG)))
    }
}

fn append_parsed_row(
    block: &mut ParsedBlock,
    row: &ParsedRow,
    row_class: Result<RowClass, RowError>,
    line: u64,
    constraints: &RowConstraints,
    diagnostics: &mut Diagnostics,
) {
    match row_class {
        Ok(RowClass::Data) => block.push_normalized_row(row.fields(), line as u32, &constraints.dialect),
        Ok(RowClass::Blank) => {}
        Ok(RowClass::Empty) => diagnostics.increment_counter(Counter::NoValue, 1, line, String::new),
        Ok(RowClass::Header) => diagnostics.increment_counter(Counter::RepeatedHeader, 1, line, String::new),
        Err(row_error) => diagnostics.record_error(line, row_error),
    }
}

fn detect_uniform_layout(
    block: &ParsedBlock,
    constraints: &RowConstraints,
    prefix_filter: &PrefixFilter,
) -> Option<FixedFieldCountLayout> {
    let (text, field_ends) = (block.text.as_padded(), block.scanner.field_ends.as_slice());
    let width = field_ends.len().checked_div(block.scanner.line_count)? as u32;
    let fields = (width - block.trailing_fields) as usize;
    let is_uniform = block.scanner.slow_path.as_slice().is_empty()
        && block.text.len() <= MAX_ROW_BYTES
        && constraints.widths.contains(&fields)
        && constraints.greedy.is_none_or(|(_, column_count)| fields == column_count)
        && field_ends.len() == block.scanner.line_count * width as usize;
    if !is_uniform {
        return None;
    }
    let line_end: &[u8] = match block.text.as_bytes()[field_ends[width as usize - 1] as usize..] {
        [b'\r', b'\n', ..] => b"\r\n",
        [b'\r', ..] => b"\r",
        _ => b"\n",
    };
    let (has_crlf, mut start) = (line_end.len() == 2, 0);
    for row in field_ends.chunks_exact(width as usize) {
        let end = row[row.len() - 1] as usize;
        let has_same_line_end = text[end] == line_end[0] && (!has_crlf || text[end + 1] == b'\n');
        // If the first line ends in CR, a later CRLF appears as a line that starts with LF.
        if !has_same_line_end
            || prefix_filter.may_match(&text[start..]) && !constraints.is_fast_path_line(&text[start..end])
        {
            return None;
        }
        start = end + line_end.len();
    }
    (start <= block.text.len()).then_some(FixedFieldCountLayout { width, line_end_len: line_end.len() as u32 })
}

/// The position of the next line to process.
#[derive(Default)]
struct RowCursor {
    /// The number of lines in the block that precede the scanned text.
    lines_before: usize,
    /// The 0-based index among the scanned lines.
    line: usize,
    start: usize,
    /// An index into `BlockScanner::slow_path`. All earlier entries precede `start`.
    slow_path_index: usize,
}

/// Collects rows directly from the scanner's field ends. Returns whether it stopped at a slow-path line.
#[inline(never)]
fn collect_fast_path_rows(
    block: &mut ParsedBlock,
    len: usize,
    constraints: &RowConstraints,
    prefix_filter: &PrefixFilter,
    cursor: &mut RowCursor,
) -> bool {
    let (text, field_ends, line_ends, slow_path_offsets) = (
        block.text.as_padded(),
        block.scanner.field_ends.as_slice(),
        block.scanner.line_ends.as_slice(),
        block.scanner.slow_path.as_slice(),
    );
    cursor.slow_path_index += slow_path_offsets[cursor.slow_path_index..]
        .iter()
        .take_while(|&&offset| (offset as usize) < cursor.start)
        .count();
    let stop = slow_path_offsets
        .get(cursor.slow_path_index)
        .map_or(len, |&offset| offset as usize)
        .min(cursor.start + MAX_ROW_BYTES);
    let min_width = *constraints.widths.start() as u32;
    let width_range = constraints.get_max_fast_path_width().min(u32::MAX as usize / 2) as u32 - min_width;
    let min_width = min_width + block.trailing_fields;
    let mut first_field = cursor.line.checked_sub(1).map_or(0, |before| line_ends[before] + 1);
    let (mut start, mut line) = (cursor.start, cursor.line);
    for (&last_field, location) in line_ends[line..].iter().zip(&mut block.locations[block.len..]) {
        let (end, width) = (field_ends[last_field as usize] as usize, last_field + 1 - first_field);
        if end >= stop
            || width.wrapping_sub(min_width) > width_range
            || prefix_filter.may_match(&text[start..]) && !constraints.is_fast_path_line(&text[start..end])
        {
            break;
        }
        line += 1;
        *location = RowLocation { start: start as u32, first_field, width, line: (cursor.lines_before + line) as u32 };
        (start, first_field) = (skip_line_end(text, end), last_field + 1);
    }
    block.len += line - cursor.line;
    (cursor.start, cursor.line) = (start, line);
    line < line_ends.len()
}

enum RowClass {
    Data,
    Blank,
    Empty,
    Header,
}

fn classify_row(
    row: &mut ParsedRow,
    raw: &[u8],
    status: ParseStatus,
    constraints: &RowConstraints,
) -> Result<RowClass, RowError> {
    if status == ParseStatus::TextAfterQuote {
        let message = row_errors::create_quote_error(
            format!("text follows a closing quote in {}", quote_value(raw)),
            raw,
            &constraints.dialect,
        );
        // An unbalanced quote may have enclosed valid rows, which must not be skipped with it.
        return Err(if row.line_count > 1 { RowError::new_fatal(message) } else { RowError::new_bad_row(message) });
    }
    if constraints.is_shuffled {
        return Ok(RowClass::Data);
    }
    if constraints.detects_non_data_rows && !row.is_blank() && non_data_rows::is_empty_row(row.fields()) {
        return Ok(RowClass::Empty);
    }
    if let Some((greedy, width)) = constraints.greedy {
        row.merge_extra_fields(greedy, width);
    }
    let has_valid_width = constraints.widths.contains(&row.field_count());
    if row.is_blank() || !has_valid_width && row.text().iter().all(|byte| b" \t".contains(byte)) {
        return Ok(RowClass::Blank);
    }
    match constraints.header.as_ref().map_or(HeaderMatch::Different, |header| header.match_fields(row.fields())) {
        HeaderMatch::Identical if row.field_count() == 1 => {
            let message =
                format!("{} may be a value or the header again; if it is a value, remove the header", quote_value(raw));
            return Err(RowError::new_bad_row(
                Error::invalid_data(message).with_suggestion(SuggestedFix::ColumnNames, "in its place"),
            ));
        }
        HeaderMatch::Identical => return Ok(RowClass::Header),
        HeaderMatch::Reordered => return Err(RowError::new_fatal(HeaderMatcher::create_reordered_header_error(raw))),
        HeaderMatch::Different => {}
    }
    if constraints.detects_non_data_rows && constraints.header.is_some() && non_data_rows::is_total_row(row.fields()) {
        let error = Error::invalid_data(format!("{} looks like a row of totals", quote_value(raw)));
        Err(RowError::new_bad_row(error.with_suggestion(SuggestedFix::AllRows, "if it is data")))
    } else if !has_valid_width {
        Err(RowError::new_bad_row(row_errors::create_field_count_error(
            row,
            raw,
            &constraints.dialect,
            &constraints.widths,
            constraints.used_width,
        )))
    } else if let Some(row_end) = constraints.dialect.row_end.as_ref().filter(|_| !row.has_row_end) {
        let error = Error::invalid_data(format!(
            "{} lacks the {} that ends other rows",
            quote_value(raw),
            quote_value(row_end)
        ));
        Err(RowError::new_bad_row(
            error.with_suggestion(SuggestedFix::RowEnd(Vec::new()), "if that is part of those rows"),
        ))
    } else if row.text().contains_str(tally::TALLY_MARKER) {
        Err(RowError::new_bad_row(format!(
            "{} is reserved to mark tallies, which only topn-reducer reads",
            quote_value(tally::TALLY_MARKER)
        )))
    } else if let Some(encoding) =
        constraints.source_encoding.filter(|_| row.text().contains_str(REPLACEMENT_CHARACTER))
    {
        let error = Error::invalid_data(format!("{} is not valid {encoding}", quote_value(raw)));
        Err(RowError::new_bad_row(error.with_suggestion(SuggestedFix::Encoding(None), "with the right label")))
    } else {
        Ok(RowClass::Data)
    }
}
