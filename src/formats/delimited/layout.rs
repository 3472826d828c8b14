//! Infers an input's dialect, width and column names from its `ReadOptions` and its first lines.

use super::column_mapping::ColumnMapping;
use super::header::{HeaderMatch, HeaderMatcher, normalize_name};
pub use super::options::{ColumnRequirements, FileExtent, ReadOptions};
use super::parse::{ParseStatus, ParsedRow};
use super::sniffer::{self, FirstRowClass, classify_first_row};
use super::source::BlockReader;
use super::split::RowConstraints;
use super::{Dialect, row_errors, sample};
use crate::error::ErrorKind;
use crate::error::diagnostics::{Counter, Diagnostics};
use crate::error::message::{format_count, quote_value};
use crate::error::{Error, SuggestedFix};
use crate::vector::string::trim_spaces;
use anyhow::{Result, bail};
use encoding_rs::Encoding;

/// The dialect and columns that all files and splits of an input share.
#[derive(Clone)]
pub struct InputLayout {
    pub dialect: Dialect,
    /// Unknown if the input is empty and has no `--columns`.
    pub width: Option<usize>,
    /// Empty if the input has no column names.
    pub names: Vec<Vec<u8>>,
    /// The header of the first file.
    pub header: Option<Vec<Vec<u8>>>,
    /// Set if the current file's header differs from `header`.
    mapping: Option<ColumnMapping>,
}

/// The line that `-H` would consume as the header, with its context.
struct HeaderCandidate<'a> {
    row: &'a ParsedRow,
    raw: &'a [u8],
    /// The last line that was skipped as a title.
    title: Option<&'a TitleLine>,
    /// The sample after this line.
    rest: &'a [u8],
    extent: FileExtent,
}

/// A line before the header with at most one non-empty field.
struct TitleLine {
    raw: Vec<u8>,
    /// True if it has at most one field fewer than the rows, and no blank line follows it.
    may_be_header: bool,
}

impl InputLayout {
    pub(super) fn for_shuffle() -> Self {
        Self { dialect: Dialect::new_tsv(), width: None, names: Vec::new(), header: None, mapping: None }
    }

    /// Infers the layout, and positions `source` at its first data row.
    pub fn infer_from_source(
        source: &mut BlockReader,
        options: &ReadOptions,
        requirements: &ColumnRequirements,
        extent: FileExtent,
        diagnostics: &mut Diagnostics,
    ) -> Result<Self> {
        let lacks_header = options.may_lack_header && !has_header_line(source, options)?;
        let extent = if lacks_header { FileExtent::LaterSplit } else { extent };
        if extent != FileExtent::LaterSplit {
            source.skip_lines(options.skip)?;
        }
        let sample = source.peek_sample(options.comment_prefix())?;
        let dialect = match &options.delimiter {
            Some(delimiter) if options.has_known_dialect => options.create_dialect(delimiter),
            _ => sniffer::sniff_dialect(&sample, options, requirements, extent)
                .map_err(|error| error.with_file(&source.display_name))?,
        };
        let width = options
            .names
            .as_ref()
            .map(Vec::len)
            .or_else(|| sample::find_modal_width(&sample::parse_rows(&sample, &dialect)));
        let mut layout = Self {
            dialect,
            width,
            names: options.names.clone().unwrap_or_default(),
            header: options.known_header.clone(),
            mapping: None,
        };
        // The task that reads the first split validates the start of the file.
        if extent != FileExtent::LaterSplit {
            layout.start_file(source, options, requirements, extent, diagnostics)?;
        }
        if let (None, Some(header)) = (&options.names, &layout.header) {
            layout.width = Some(header.len());
            layout.names = header.clone();
        }
        Ok(layout)
    }

    /// Positions `source`, a later file of the same input, at its first data row. Its header must match `header`.
    pub fn seek_to_next_file_data(
        &mut self,
        source: &mut BlockReader,
        options: &ReadOptions,
        extent: FileExtent,
        diagnostics: &mut Diagnostics,
    ) -> Result<()> {
        source.skip_lines(options.skip)?;
        self.start_file(source, options, &ColumnRequirements::default(), extent, diagnostics)
    }

    fn start_file(
        &mut self,
        source: &mut BlockReader,
        options: &ReadOptions,
        requirements: &ColumnRequirements,
        extent: FileExtent,
        diagnostics: &mut Diagnostics,
    ) -> Result<()> {
        self.mapping = None;
        if options.has_header {
            self.consume_header(source, options, requirements, extent, diagnostics)?;
        }
        let sample = source.peek_sample(options.comment_prefix())?;
        Ok(sniffer::check_dialect(&sample, &self.dialect, options)
            .map_err(|error| error.with_file(&source.display_name))?)
    }

    /// Consumes a file's title lines and header.
    fn consume_header(
        &mut self,
        source: &mut BlockReader,
        options: &ReadOptions,
        requirements: &ColumnRequirements,
        extent: FileExtent,
        diagnostics: &mut Diagnostics,
    ) -> Result<()> {
        let sample = source.peek_sample(options.comment_prefix())?;
        let mut row = ParsedRow::default();
        let mut title: Option<TitleLine> = None;
        let mut offset = 0;
        let mut lines = 0;
        while offset < sample.len() {
            let display_name = &source.display_name;
            let line = source.lines_skipped + lines + 1;
            if row.parse(&sample, offset, &self.dialect) != ParseStatus::Complete {
                let error = row_errors::create_quote_error(
                    "the header has unbalanced quotes",
                    row.get_raw_bytes(&sample),
                    &self.dialect,
                );
                bail!(error.with_line(display_name, line));
            }
            let raw = row.get_raw_bytes(&sample);
            offset = row.next_start;
            lines += u64::from(row.line_count);
            if row.is_blank() {
                title.iter_mut().for_each(|title| title.may_be_header = false);
                continue;
            }
            let is_known_name =
                |name: &[u8]| self.names.iter().any(|known| normalize_name(known) == normalize_name(name));
            let is_partial_header = options.union_by_name && row.fields().all(is_known_name);
            if self.width > Some(1)
                && row.is_preamble_row(self.width)
                && !self.matches_column_names(&row)
                && !is_partial_header
            {
                diagnostics.increment_counter_at_line(Counter::Title, 1, display_name, line, &quote_value(raw));
                title = Some(TitleLine { raw: raw.to_vec(), may_be_header: Some(row.field_count() + 1) >= self.width });
                continue;
            }
            // Another task would read the rest of the file without this header.
            let matches_by_name = options.matches_columns_by_name
                && extent == FileExtent::WholeFile
                && self.header.is_some()
                && options.greedy.is_none();
            if !matches_by_name
                && let HeaderMatch::Reordered =
                    HeaderMatcher::new(&self.names, &self.dialect).match_fields(row.fields())
            {
                bail!(HeaderMatcher::create_reordered_header_error(raw).with_line(display_name, line));
            }
            if let (Some(greedy), Some(width)) = (options.greedy, self.width) {
                row.merge_extra_fields(greedy, width);
            }
            match &self.header {
                None => {
                    let candidate =
                        HeaderCandidate { row: &row, raw, title: title.as_ref(), rest: &sample[offset..], extent };
                    self.check_header(&candidate, options, requirements)
                        .map_err(|error| error.with_line(display_name, line))?;
                    self.header = Some(row.fields().map(|name| trim_spaces(name).to_vec()).collect());
                }
                Some(first)
                    if matches!(
                        HeaderMatcher::new(first, &self.dialect).match_fields(row.fields()),
                        HeaderMatch::Identical
                    ) => {}
                Some(first) if matches_by_name => {
                    let mapping = ColumnMapping::new(first, &row, options.union_by_name);
                    self.mapping = Some(mapping.map_err(|error| error.with_line(display_name, line))?);
                }
                Some(_) => {
                    let message = format!(
                        "{} is not the first file's header, with which every file must start",
                        quote_value(raw)
                    );
                    bail!(Error::new(ErrorKind::MalformedRow, message).with_line(display_name, line));
                }
            }
            source.skip_bytes(offset, lines);
            return Ok(());
        }
        source.skip_bytes(offset, lines);
        if title.is_some() {
            let error = Error::invalid_data("there is no header among the first lines, which each have one field")
                .with_file(&source.display_name);
            bail!(
                error
                    .with_suggestion(SuggestedFix::Delimiter(None), "")
                    .with_suggestion(SuggestedFix::ColumnNames, "with a name for each field")
            );
        }
        Ok(())
    }

    /// Whether the non-empty fields of `row` equal the names of `--columns`. The first name may be missing, since R
    /// omits it for the row names column.
    fn matches_column_names(&self, row: &ParsedRow) -> bool {
        let Some(missing_count @ 0..=1) = self.names.len().checked_sub(row.field_count()) else { return false };
        let mut pairs = row
            .fields()
            .zip(&self.names[missing_count..])
            .filter(|(field, _)| !trim_spaces(field).is_empty())
            .peekable();
        pairs.peek().is_some() && pairs.all(|(field, name)| normalize_name(field) == normalize_name(name))
    }

    /// Fails if `candidate` may not be the header, or if its names may be misaligned with the fields.
    fn check_header(
        &self,
        candidate: &HeaderCandidate,
        options: &ReadOptions,
        requirements: &ColumnRequirements,
    ) -> Result<(), Error> {
        let &HeaderCandidate { row, raw, title, rest, extent } = candidate;
        if self.matches_column_names(row) {
            return Ok(());
        }
        let following_rows = sample::parse_rows(rest, &self.dialect);
        let is_used = |name: &[u8]| requirements.names.contains(&normalize_name(name));
        let is_named_by_command = options.names.is_none() && row.fields().any(is_used);
        if options.comment.is_none() && raw.starts_with(b"#") && !is_named_by_command {
            let header_may_follow = following_rows.split_first().is_some_and(|(next, others)| {
                next.get_raw_bytes(rest).starts_with(b"#")
                    || classify_first_row(next, others) >= FirstRowClass::LikelyHeader
            });
            if header_may_follow || sniffer::is_likely_comment(raw) {
                return Err(sniffer::create_possible_comment_error(raw));
            }
        }
        if options.names.is_none()
            && !following_rows.is_empty()
            && following_rows.iter().all(|other| other.field_count() == row.field_count() + 1)
        {
            let names = format_count(row.field_count(), "name");
            let error = Error::invalid_data(format!(
                "the header {} has {names}, and the rows have one field more",
                quote_value(raw)
            ));
            return Err(error.with_suggestion(
                SuggestedFix::ColumnNames,
                "with a name for each field, such as _ for row names or for an empty last field",
            ));
        }
        let row_class = classify_first_row(row, &following_rows);
        let may_be_data = |is_suspect: bool| {
            row_class <= FirstRowClass::LikelyData || row_class == FirstRowClass::Unknown && is_suspect
        };
        match title {
            _ if is_named_by_command => Ok(()),
            Some(title) if may_be_data(title.may_be_header) => {
                let error = Error::invalid_data(format!(
                    "the header could be {} or {} above it",
                    quote_value(raw),
                    quote_value(&title.raw)
                ));
                Err(error.with_suggestion(
                    SuggestedFix::ColumnNames,
                    "with the header's own names, and _ for a field that it does not name",
                ))
            }
            // A task cannot check whether the other files of its job also have this line.
            _ if options.names.is_some() && may_be_data(extent == FileExtent::FirstSplit) => Err(Error::invalid_data(
                format!("{} would be dropped as a header, but may be data and lacks the given names", quote_value(raw)),
            )
            .with_suggestion(SuggestedFix::Header(false), "if the file has no header")
            .with_suggestion(SuggestedFix::ColumnNames, "with the header's own names")),
            _ => Ok(()),
        }
    }

    /// The column names in the order of the current file.
    pub fn get_file_column_names(&self) -> &[Vec<u8>] {
        self.mapping.as_ref().map_or(&self.names, |mapping| &mapping.file_names)
    }

    /// The field of the current file that holds `column`, if there is one.
    pub fn get_file_field_index(&self, column: usize) -> Option<usize> {
        self.mapping.as_ref().map_or(Some(column), |mapping| mapping.fields[column])
    }

    /// Creates the constraints for the rows of `source`. `used_width` is the field count that the command requires.
    pub fn create_row_constraints(
        &self,
        options: &ReadOptions,
        source: &BlockReader,
        used_width: usize,
    ) -> RowConstraints {
        let width = self.mapping.as_ref().map_or(self.width.unwrap_or(1), |mapping| mapping.file_names.len());
        // With one column, a repeated header is indistinguishable from a value. Only concatenated files have repeats.
        let may_repeat_header = width > 1 || !options.is_resolved || options.may_lack_header;
        RowConstraints {
            dialect: self.dialect.clone(),
            widths: match options {
                ReadOptions { pads_rows: true, .. } => 1..=width,
                ReadOptions { ragged: true, .. } => used_width.max(1)..=usize::MAX,
                _ => width..=width,
            },
            used_width,
            greedy: options.greedy.map(|greedy| (greedy, width)),
            header: (options.has_header && may_repeat_header)
                .then(|| HeaderMatcher::new(self.get_file_column_names(), &self.dialect)),
            field_map: self.mapping.as_ref().map(|mapping| mapping.fields.clone()),
            counts_blank_lines: options.is_resolved && width == 1 && options.greedy.is_none(),
            detects_non_data_rows: options.detects_non_data_rows && width > 1,
            is_shuffled: false,
            partition_values: options.get_path_values(&source.display_name),
            source_encoding: source.encoding.map(Encoding::name),
        }
    }
}

/// Whether the header is among the first lines of an input whose delimiter and names are given.
fn has_header_line(source: &mut BlockReader, options: &ReadOptions) -> Result<bool> {
    let (Some(delimiter), Some(names)) = (&options.delimiter, &options.names) else { return Ok(true) };
    let dialect = options.create_dialect(delimiter);
    let layout = InputLayout { dialect, width: None, names: names.clone(), header: None, mapping: None };
    let sample = source.peek_sample(options.comment_prefix())?;
    let rows = sample::parse_rows(&sample, &layout.dialect);
    let mut non_title_rows =
        rows.iter().skip_while(|row| row.is_preamble_row(None) && !layout.matches_column_names(row));
    let is_header = |row: &ParsedRow| {
        layout.matches_column_names(row)
            || matches!(HeaderMatcher::new(names, &layout.dialect).match_fields(row.fields()), HeaderMatch::Reordered)
    };
    Ok(if options.skip > 0 { rows.iter().any(is_header) } else { non_title_rows.next().is_some_and(is_header) })
}
