//! The inputs of a query: their options, their inferred schemas, and their explicit SQL form.
//!
//! `options` parses the table function's arguments, `inference` infers the rest from samples, and `unparse` writes the
//! result as SQL.

mod ambiguity;
mod column_type;
mod delimited;
mod inference;
mod json;
mod options;
mod partitions;
mod types;
mod unparse;

pub use column_type::ColumnType;
pub use options::InputSpec;
pub use unparse::quote_string;

use super::sampling::InputSampler;
use crate::error::diagnostics::SummaryEntry;
use crate::error::message::usage;
use crate::error::{SuggestedFix, Suggestion};
use crate::expr::{CallBuilder, Expr};
use crate::formats::delimited::layout::ReadOptions;
use crate::functions::casts::{CastFailureMode, StringParser, TimeTruncation};
use crate::functions::datetime;
use crate::types::DataType;
use anyhow::Result;
use encoding_rs::Encoding;
use std::collections::BTreeSet;
use std::ops::Range;

pub const STDIN: &str = "/dev/stdin";

/// Lists and samples the files of inputs.
pub trait Catalog: Send {
    /// Each of `paths` is a file, a directory or a glob pattern.
    fn list_input(&mut self, paths: &[String], encoding: Option<&'static Encoding>) -> Result<InputMetadata>;

    /// Samples the first of `files`. `index` numbers the inputs in the order of `list_input` calls. Returns `None` in a
    /// task.
    fn sample_files(
        &mut self,
        index: usize,
        files: &[String],
        encoding: Option<&'static Encoding>,
    ) -> Result<Option<FileSamples>>;

    /// As `sample_files`, but samples all of `files`.
    fn sample_all_files(
        &mut self,
        index: usize,
        files: &[String],
        encoding: Option<&'static Encoding>,
    ) -> Result<Option<FileSamples>> {
        self.sample_files(index, files, encoding)
    }
}

/// A catalog for tasks, which sample no rows. The closure returns the size of each input, in request order.
pub struct SizeOnlyCatalog<F>(pub F);

impl<F: FnMut(&[String]) -> u64 + Send> Catalog for SizeOnlyCatalog<F> {
    fn list_input(&mut self, paths: &[String], _: Option<&'static Encoding>) -> Result<InputMetadata> {
        Ok(InputMetadata { size_bytes: self.0(paths), files: Vec::new(), warning: None })
    }

    fn sample_files(&mut self, _: usize, _: &[String], _: Option<&'static Encoding>) -> Result<Option<FileSamples>> {
        Ok(None)
    }
}

/// The maximum number of leading rows that type inference reads. It reads fewer at other offsets and in other files.
const MAX_SAMPLE_ROWS: usize = 1000;

/// Complete lines sampled from one file.
pub struct FileSample {
    pub path: String,
    pub head: Vec<u8>,
    /// Samples from later offsets. A chunk may start inside a quoted field.
    pub chunks: Vec<Vec<u8>>,
}

pub type FileSamples = Vec<FileSample>;

/// The size and the file list of an input.
pub struct InputMetadata {
    pub size_bytes: u64,
    pub files: Vec<String>,
    /// The warning about files that the listing skipped.
    pub warning: Option<SummaryEntry>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum InputFormat {
    Delimited,
    /// Each line is one field.
    Lines,
    Json,
}

/// The format of the numbers, dates and timestamps in an input.
#[derive(Clone, Default)]
pub struct FieldFormat {
    pub has_decimal_comma: bool,
    pub date_format: Option<String>,
    pub timestamp_format: Option<String>,
}

/// An input whose format, read options and schema are fully resolved.
#[derive(Clone)]
pub struct ResolvedInput {
    pub paths: Vec<String>,
    pub format: InputFormat,
    pub read_options: ReadOptions,
    pub field_format: FieldFormat,
    /// The names are those in the file, if it has any, before `column_aliases` apply.
    pub columns: Vec<(String, ColumnType)>,
    pub partitions: Vec<(String, DataType)>,
    /// The index of each text column that may be intended as numbers or dates, with the value that made it text.
    ambiguous_values: Vec<(usize, Vec<u8>)>,
    /// The columns with inferred types, whose values are checked against the inference as well as parsed.
    pub inferred_columns: BTreeSet<String>,
    has_inferred_header: bool,
    /// The query's identifiers that decided whether there is a header. One must resolve to a column of this input.
    pub header_evidence: Vec<String>,
    /// A clause for the summary line.
    pub warning: Option<String>,
    /// Whether a JSON key that is not in `columns` is unexpected.
    pub has_all_keys: bool,
    /// The table alias. `column_aliases` renames the first columns.
    pub alias: String,
    pub column_aliases: Vec<String>,
    /// The byte range of the table reference and its alias in the query text.
    pub source_range: Range<usize>,
    pub size_bytes: u64,
}

impl ResolvedInput {
    /// `used_names` are the query's identifiers that may be column names.
    pub fn new(index: usize, input_spec: InputSpec, used_names: &[String], sampler: &mut InputSampler) -> Result<Self> {
        let (&InputMetadata { size_bytes: bytes, ref files, .. }, samples) =
            sampler.sample_input(index, &input_spec.input.paths, &input_spec.input.read_options)?;
        let input = match samples {
            Some(samples) => inference::infer_input(input_spec, used_names, samples, files)?,
            None if input_spec.is_explicit => input_spec.input,
            None => {
                return Err(usage!(
                    "a task cannot infer the schema of {}; give it the query as mapjoin explain prints it",
                    input_spec.input.display_name()
                ));
            }
        };
        let partition_names = input.partitions.iter().map(|(name, _)| name.clone()).collect();
        Ok(Self {
            size_bytes: bytes,
            read_options: ReadOptions { partition_names, is_resolved: true, ..input.read_options },
            ..input
        })
    }

    /// The name of the input in messages.
    pub fn display_name(&self) -> String {
        match &self.paths[..] {
            [path] if path == STDIN => "stdin".into(),
            [path] => path.clone(),
            paths => format!("{} and others", paths[0]),
        }
    }

    pub fn is_stdin(&self) -> bool {
        self.paths == [STDIN]
    }

    /// The column names that the query sees: aliases are applied, and duplicates get a numeric suffix.
    pub fn get_column_names(&self) -> Vec<String> {
        let mut used_names = foldhash::HashSet::default();
        let unique = |(index, (source_name, _)): (usize, &(String, _))| {
            let name = Some(self.column_aliases.get(index).unwrap_or(source_name)).filter(|name| !name.is_empty());
            let name = name.cloned().unwrap_or_else(|| format!("column{index}"));
            let mut candidates = (0..).map(|count| if count == 0 { name.clone() } else { format!("{name}_{count}") });
            candidates
                .find(|candidate| used_names.insert(candidate.to_lowercase()))
                .expect("the candidate names are unbounded")
        };
        self.columns.iter().enumerate().map(unique).collect()
    }

    /// Parses `text`, the field of the column `name`, as `data_type`, which must not be text.
    pub fn parse_field(&self, text: Expr, name: &str, data_type: DataType, failure: CastFailureMode) -> Result<Expr> {
        let suggest = |type_name, condition| {
            let column = name.into();
            let fix = match self.partitions.iter().any(|(partition_name, _)| partition_name == name) {
                true => SuggestedFix::PartitionType { column, type_name },
                false => SuggestedFix::ColumnType { column, type_name },
            };
            Suggestion { fix, condition }
        };
        let wider_type_hint = match data_type {
            DataType::Date => Some(suggest("TIMESTAMP", "if it has a time of day")),
            DataType::Timestamp => Some(suggest("TIMESTAMPTZ", "if it has an offset")),
            _ => None,
        };
        let parser = StringParser {
            rejects_codes: failure == CastFailureMode::BadRow && self.inferred_columns.contains(name),
            detail: format!(", which is the type of the column {name}"),
            hint: wider_type_hint.into_iter().chain([suggest("VARCHAR", "if the column is text")]).collect(),
            ..self.field_format.build_parser(data_type)?
        };
        parser.bind_string_parser(
            CallBuilder::new(if failure == CastFailureMode::Null { "try_parse" } else { "parse" }, [text]),
            failure,
        )
    }
}

impl FieldFormat {
    fn build_parser(&self, data_type: DataType) -> Result<StringParser> {
        let format = if data_type == DataType::Date { &self.date_format } else { &self.timestamp_format };
        Ok(StringParser {
            data_type,
            decimal_mark: if self.has_decimal_comma { b',' } else { b'.' },
            pattern: format
                .as_deref()
                .filter(|_| data_type.is_temporal())
                .map(datetime::compile_input_format)
                .transpose()?,
            has_missing_values: true,
            truncation: TimeTruncation::Nothing,
            rejects_codes: false,
            detail: String::new(),
            hint: Vec::new(),
        })
    }
}
