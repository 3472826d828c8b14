//! Infers the dialect, the header and the column types of delimited text.

use super::ambiguity::find_ambiguous_value;
use super::options::InputSpec;
use super::types::TypeInference;
use super::{ColumnType, FileSample, InputFormat, MAX_SAMPLE_ROWS, ResolvedInput};
use crate::error::diagnostics::Diagnostics;
use crate::error::message::quote_value;
use crate::error::{Error, SuggestedFix};
use crate::formats::delimited::header::normalize_name;
use crate::formats::delimited::layout::{ColumnRequirements, FileExtent, InputLayout, ReadOptions};
use crate::formats::delimited::parse::ParsedRow;
use crate::formats::delimited::sniffer::{FirstRowClass, classify_first_row, sniff_dialect};
use crate::formats::delimited::source::{BlockReader, InputStream};
use crate::formats::delimited::{Dialect, non_data_rows, sample};
use crate::types::DataType;
use crate::vector::string::trim_spaces;
use crate::vector::value::is_missing;
use anyhow::{Result, bail};
use bstr::ByteSlice;
use std::io::Cursor;

/// Infers the schema of delimited text from file samples and from the query's identifiers.
pub struct SchemaSniffer<'a> {
    pub samples: &'a [FileSample],
    /// The query's identifiers that may be column names, in lower case.
    pub used_names: &'a [String],
    pub types: &'a TypeInference,
}

fn open_sample(sample: &FileSample) -> Result<BlockReader> {
    BlockReader::open(InputStream::Reader(Box::new(Cursor::new(sample.head.clone()))), sample.path.clone(), None, 1)
}

impl SchemaSniffer<'_> {
    pub fn infer_columns(&self, input_spec: &mut InputSpec) -> Result<()> {
        let input = &mut input_spec.input;
        if input.read_options.names.is_some() || input.column_aliases.is_empty() {
            return self.infer_schema(input_spec);
        }
        input.read_options.names = Some(input.column_aliases.iter().map(|name| name.as_bytes().to_vec()).collect());
        if input_spec.has_all_names || input.read_options.greedy.is_some() {
            return self.infer_schema(input_spec);
        }
        // An alias may name only the first columns.
        let name_count = input.column_aliases.len();
        let mut unnamed = input_spec.clone();
        unnamed.input.read_options.names = None;
        let is_wider = self
            .sniff_dialect_and_rows(&input_spec.input)
            .is_ok_and(|(_, rows)| sample::find_modal_width(&rows) > Some(name_count));
        let named = if is_wider { None } else { Some(self.infer_schema(input_spec)) };
        if let Some(Ok(())) = named {
            return Ok(());
        }
        let result = self.infer_schema(&mut unnamed);
        *input_spec = unnamed;
        named.filter(|_| result.is_err() || input_spec.input.columns.len() <= name_count).unwrap_or(result)
    }

    /// Returns the first sample with more than one line, or else the first sample.
    fn select_primary_sample(&self) -> &FileSample {
        let has_rows = |sample: &&FileSample| sample::iterate_lines(&sample.head, None).nth(1).is_some();
        self.samples.iter().find(has_rows).unwrap_or(&self.samples[0])
    }

    fn build_column_requirements(&self) -> ColumnRequirements {
        let names = self.used_names.iter().map(|name| name.as_bytes().to_vec()).collect();
        ColumnRequirements { names, uses_every_field: true, ..ColumnRequirements::default() }
    }

    /// Returns the dialect and the first rows, including any header.
    fn sniff_dialect_and_rows(&self, input: &ResolvedInput) -> Result<(Dialect, Vec<ParsedRow>)> {
        let read_options = ReadOptions { has_header: true, ..input.read_options.clone() };
        let mut source = open_sample(self.select_primary_sample())?;
        source.skip_lines(read_options.skip)?;
        let text = source.peek_sample(read_options.comment_prefix())?;
        let dialect = sniff_dialect(&text, &read_options, &self.build_column_requirements(), FileExtent::WholeFile);
        let dialect = dialect.map_err(|error| error.with_file(&source.display_name))?;
        let rows = parse_rows(&text, &dialect, &read_options, MAX_SAMPLE_ROWS);
        Ok((dialect, rows))
    }

    /// The first row is a header if it has names that the query declares or references, or if it is classified as one.
    fn infer_header(&self, input: &mut ResolvedInput) -> Result<bool> {
        let (dialect, rows) = self.sniff_dialect_and_rows(input)?;
        let width = sample::find_modal_width(&rows).unwrap_or(0);
        let list_used_names = |row: &ParsedRow| {
            let names = row.fields().map(|field| normalize_name(field).to_str_lossy().into_owned());
            Vec::from_iter(names.filter(|name| self.used_names.contains(name)))
        };
        let is_preamble = |row: &ParsedRow| {
            width > 1 && row.is_preamble_row(None) && (row.field_count() != width || list_used_names(row).is_empty())
        };
        let Some((first, later_rows)) =
            rows[rows.iter().position(|row| !is_preamble(row)).unwrap_or(0)..].split_first()
        else {
            return Ok(false);
        };
        let later_rows = Vec::from_iter(
            later_rows
                .iter()
                .filter(|row| row.field_count() == width && !non_data_rows::is_total_row(row.fields()))
                .cloned(),
        );
        let row_class = classify_first_row(first, &later_rows);
        let is_positional =
            |name: &String| name.strip_prefix("column").is_some_and(|index| index.parse::<u32>().is_ok());
        let used_names = list_used_names(first);
        let used_positions = Vec::from_iter(self.used_names.iter().filter(|name| is_positional(name)).cloned());
        let starts_other_file = |other: &FileSample| {
            other.head != self.select_primary_sample().head
                && sample::parse_rows(&other.head, &dialect).first().is_some_and(|row| row.text() == first.text())
        };
        let is_given = |(name, field): (&Vec<u8>, &[u8])| {
            trim_spaces(field).is_empty() || normalize_name(name) == normalize_name(field)
        };
        let line = quote_value(first.text());
        match &input.read_options.names {
            Some(names) if names.iter().rev().zip(Vec::from_iter(first.fields()).into_iter().rev()).all(is_given) => {
                Ok(true)
            }
            Some(_) if row_class == FirstRowClass::Header => {
                input.warning = Some(format!(
                    "the first row of {} skipped as a header ({line}); header=false keeps it",
                    input.display_name()
                ));
                Ok(true)
            }
            None if row_class == FirstRowClass::Header => Ok(true),
            None if !used_names.is_empty() => {
                input.header_evidence = used_names;
                Ok(true)
            }
            _ if row_class == FirstRowClass::Data => Ok(false),
            None if !used_positions.is_empty() => {
                input.header_evidence = used_positions;
                Ok(false)
            }
            Some(names) if names.len() == 1 && is_free_text(first, &later_rows) => Ok(false),
            None if width > 1 && row_class >= FirstRowClass::Unknown && self.samples.iter().any(starts_other_file) => {
                Ok(true)
            }
            _ => bail!(
                Error::invalid_usage(format!("{line} may be a header or data"))
                    .with_file(&self.select_primary_sample().path)
                    .with_suggestion(SuggestedFix::Header(true), "")
                    .with_suggestion(SuggestedFix::Header(false), "")
            ),
        }
    }

    fn infer_schema(&self, InputSpec { input, header, types: declared_types, .. }: &mut InputSpec) -> Result<()> {
        let main_sample = self.select_primary_sample();
        let has_header = match *header {
            None if input.format == InputFormat::Delimited => self.infer_header(input)?,
            given => given == Some(true),
        };
        let mut read_options = ReadOptions { has_header, ..input.read_options.clone() };
        if input.format == InputFormat::Lines
            && has_header
            && input.columns.is_empty()
            && input.column_aliases.is_empty()
        {
            read_options.names = Some(vec![main_sample.head.lines().next().unwrap_or_default().to_vec()]);
        }
        let read_layout = |read_options: &ReadOptions| -> Result<_> {
            let mut source = open_sample(main_sample)?;
            let layout = InputLayout::infer_from_source(
                &mut source,
                read_options,
                &self.build_column_requirements(),
                FileExtent::WholeFile,
                &mut Diagnostics::default(),
            )?;
            let rows = parse_rows(&source.peek_lines(usize::MAX)?, &layout.dialect, read_options, MAX_SAMPLE_ROWS);
            Ok((layout, rows))
        };
        let (mut layout, mut rows) = read_layout(&read_options)?;
        if read_options.delimiter.is_none()
            && has_space_after_delimiters(&rows, &layout.dialect).map_err(|error| error.with_file(&main_sample.path))?
        {
            read_options.delimiter = Some([&layout.dialect.delimiter[..], b" "].concat());
            read_options.quoted = Some(layout.dialect.quoted);
            (layout, rows) = read_layout(&read_options)?;
        }
        let width = match read_options.pads_rows && layout.names.is_empty() {
            true => rows.iter().map(ParsedRow::field_count).max().unwrap_or(0),
            false => layout.width.unwrap_or(0),
        };
        let header = layout.header.take().filter(|header| header.len() == width);
        let Dialect { delimiter, quoted, row_end, .. } = layout.dialect.clone();
        let is_default_quoting =
            read_options.quoted.is_none() && quoted == read_options.create_dialect(&delimiter).quoted;
        input.read_options = ReadOptions {
            delimiter: Some(delimiter),
            quoted: Some(quoted).filter(|_| !is_default_quoting),
            row_end: Some(row_end.unwrap_or_default()),
            names: header.clone().or(read_options.names.clone()).or((width > 0).then(|| vec![Vec::new(); width])),
            known_header: header,
            is_resolved: true,
            ..read_options
        };
        if input.read_options.union_by_name {
            self.union_columns_by_name(&mut input.read_options)?;
        }

        let declared = std::mem::take(&mut input.columns);
        let data_types = if declared.is_empty() && input.format == InputFormat::Delimited {
            self.infer_types(input)?
        } else {
            Vec::new()
        };
        if has_header
            && input.read_options.detects_non_data_rows
            && width > 1
            && declared_types.is_empty()
            && data_types.contains(&DataType::Varchar)
        {
            self.reject_units_row(&rows).map_err(|error| error.with_file(&main_sample.path))?;
        }
        input.column_aliases.extend(declared.iter().skip(input.column_aliases.len()).map(|(name, _)| name.clone()));
        let get_column = |(index, name): (usize, &Vec<u8>)| {
            let inferred = ColumnType::Scalar(data_types.get(index).copied().unwrap_or(DataType::Varchar));
            (name.to_str_lossy().into(), declared.get(index).map_or(inferred, |(_, column_type)| column_type.clone()))
        };
        input.columns = input.read_options.names.iter().flatten().enumerate().map(get_column).collect();
        Ok(())
    }

    /// Appends to the known header the column names that occur only in other files.
    fn union_columns_by_name(&self, read_options: &mut ReadOptions) -> Result<()> {
        if read_options.known_header.is_none() {
            bail!(
                Error::invalid_usage("union_by_name needs files with headers")
                    .with_suggestion(SuggestedFix::Header(true), "")
            );
        }
        let any_header = ReadOptions { names: None, known_header: None, ..read_options.clone() };
        let mut names: Vec<Vec<u8>> = Vec::new();
        for sample in self.samples {
            let layout = InputLayout::infer_from_source(
                &mut open_sample(sample)?,
                &any_header,
                &self.build_column_requirements(),
                FileExtent::WholeFile,
                &mut Diagnostics::default(),
            )?;
            let known = foldhash::HashSet::from_iter(names.iter().map(|name| normalize_name(name)));
            names.extend(layout.names.into_iter().filter(|name| !known.contains(&normalize_name(name))));
        }
        read_options.names = Some(names.clone());
        read_options.known_header = Some(names);
        Ok(())
    }

    /// Returns the type of each column, and records the ambiguous columns in `input.ambiguous_values`.
    fn infer_types(&self, input: &mut ResolvedInput) -> Result<Vec<DataType>> {
        let read_options = &ReadOptions { matches_columns_by_name: true, ..input.read_options.clone() };
        let width = read_options.names.as_ref().map_or(0, Vec::len);
        let mut data_types = vec![DataType::Unknown; width];
        let mut heads = Vec::new();
        let mut chunks = Vec::new();
        let mut texts = Vec::new();
        let mut full_samples = None;
        let mut remaining_rows = MAX_SAMPLE_ROWS;
        for sample in self.samples {
            let mut source = open_sample(sample)?;
            // A file that does not match the schema is reported if the query reads it.
            let Ok(layout) = InputLayout::infer_from_source(
                &mut source,
                read_options,
                &ColumnRequirements::default(),
                FileExtent::WholeFile,
                &mut Diagnostics::default(),
            ) else {
                continue;
            };
            let text = source.peek_lines(usize::MAX)?;
            let mut head = SampledRows::parse(&text, &layout, read_options, remaining_rows.max(MAX_SAMPLE_ROWS / 10));
            if !read_options.has_header
                && !heads.is_empty()
                && let [first, later_rows @ ..] = &head.rows[..]
                && classify_first_row(first, later_rows) == FirstRowClass::Header
                && input.has_inferred_header
            {
                let error = Error::invalid_usage(format!(
                    "{} looks like a header, and other files of {} have none",
                    quote_value(first.text()),
                    input.display_name()
                ));
                bail!(error.with_file(&sample.path).with_suggestion(SuggestedFix::Header(false), "if it is data"));
            }
            head.rows.retain(|row| {
                !(read_options.has_header
                    && read_options.detects_non_data_rows
                    && non_data_rows::is_total_row(row.fields()))
            });
            remaining_rows = remaining_rows.saturating_sub(head.rows.len());
            heads.push(head);
            texts.push((text, layout.clone()));
            chunks.extend(
                sample.chunks.iter().map(|chunk| SampledRows::parse(chunk, &layout, read_options, MAX_SAMPLE_ROWS)),
            );
        }
        for (column, data_type) in data_types.iter_mut().enumerate() {
            let head_values = heads.iter().flat_map(|rows| rows.iter_column_values(column));
            let chunk_values = chunks.iter().flat_map(|rows| rows.iter_column_values(column));
            *data_type = self.types.widen_type(*data_type, head_values.clone());
            *data_type = self.types.widen_type_ignoring_outliers(*data_type, chunk_values.clone());
            if *data_type == DataType::Unknown {
                let parse_all_rows =
                    |(text, layout): &(Vec<u8>, _)| SampledRows::parse(text, layout, read_options, usize::MAX);
                let full_samples = full_samples.get_or_insert_with(|| Vec::from_iter(texts.iter().map(parse_all_rows)));
                *data_type = self
                    .types
                    .widen_type(*data_type, full_samples.iter().flat_map(|rows| rows.iter_column_values(column)));
            } else if *data_type == DataType::Varchar {
                input
                    .ambiguous_values
                    .extend(find_ambiguous_value(head_values.chain(chunk_values)).map(|value| (column, value)));
            }
        }
        Ok(data_types)
    }

    /// Fails if the first of `rows` has only non-numeric text, and only in otherwise numeric columns, as `,kg,$` does.
    fn reject_units_row(&self, rows: &[ParsedRow]) -> Result<(), Error> {
        let [first, later_rows @ ..] = rows else { return Ok(()) };
        let mut fields = first.fields().enumerate().filter(|(_, field)| !is_missing(field)).peekable();
        let is_unit = |(column, field): (usize, &[u8])| {
            !field[0].is_ascii_digit()
                && self.types.infer_type(field) == DataType::Varchar
                && self.types.widen_type(DataType::Unknown, later_rows.iter().filter_map(|row| row.get_field(column)))
                    == DataType::Decimal
        };
        if fields.peek().is_none() || !fields.all(is_unit) {
            return Ok(());
        }
        let error = Error::invalid_usage(format!(
            "{} may be a row of units; skip= and names= start below it",
            quote_value(first.text())
        ));
        Err(error.with_suggestion(SuggestedFix::AllRows, "if it is data"))
    }
}

/// Sampled rows of one file.
struct SampledRows {
    rows: Vec<ParsedRow>,
    /// For each column of the input, its field index in this file.
    fields: Vec<Option<usize>>,
    null: Option<Vec<u8>>,
}

impl SampledRows {
    /// Skips rows with the wrong field count, and repeated headers.
    fn parse(text: &[u8], layout: &InputLayout, read_options: &ReadOptions, max_rows: usize) -> Self {
        let names = layout.get_file_column_names();
        let is_header =
            |row: &ParsedRow| read_options.has_header && names.len() > 1 && row.fields().map(trim_spaces).eq(names);
        let mut rows = parse_rows(text, &layout.dialect, read_options, max_rows);
        rows.retain(|row| (row.field_count() == names.len() || read_options.pads_rows) && !is_header(row));
        let fields = (0..layout.names.len()).map(|column| layout.get_file_field_index(column)).collect();
        Self { rows, fields, null: layout.dialect.null.clone() }
    }

    fn iter_column_values(&self, column: usize) -> impl Iterator<Item = &[u8]> + Clone {
        let values = self.rows.iter().filter_map(move |row| row.get_field(self.fields[column]?));
        values.filter(|value| Some(*value) != self.null.as_deref())
    }
}

fn parse_rows(text: &[u8], dialect: &Dialect, read_options: &ReadOptions, max_rows: usize) -> Vec<ParsedRow> {
    let mut rows = Vec::from_iter(sample::iterate_rows(text, dialect).take(max_rows));
    if let (Some(greedy), Some(names)) = (read_options.greedy, &read_options.names) {
        rows.iter_mut().for_each(|row| row.merge_extra_fields(greedy, names.len()));
    }
    rows
}

/// Whether the lines are prose or fixed-width records, in which case `first` is data and not a column name.
fn is_free_text(first: &ParsedRow, later_rows: &[ParsedRow]) -> bool {
    let count_words = |row: &ParsedRow| row.text().fields().count();
    first.text().iter().filter(|byte| byte.is_ascii_digit()).count() >= 16
        || count_words(first) >= 3 && later_rows.iter().any(|row| count_words(row) >= 5)
}

/// Whether a space follows every `,` or `;`. The space is then part of the delimiter, and not of the values.
fn has_space_after_delimiters(rows: &[ParsedRow], dialect: &Dialect) -> Result<bool, Error> {
    let is_spaced = |row: &ParsedRow| row.fields().skip(1).all(|field| field.starts_with(b" "));
    if !matches!(&dialect.delimiter[..], b"," | b";") || !rows.first().is_some_and(is_spaced) {
        return Ok(false);
    }
    let (spaced, others): (Vec<_>, Vec<_>) =
        rows.iter().flat_map(|row| row.fields().skip(1)).partition(|field| field.starts_with(b" "));
    if !others.is_empty() && spaced.len() > others.len() {
        let error = Error::invalid_usage("a space follows most delimiters, but not all");
        return Err(
            error.with_suggestion(SuggestedFix::Delimiter(Some(dialect.delimiter.clone())), "and trim the values")
        );
    }
    Ok(others.is_empty() && !spaced.is_empty())
}
