//! Parses the paths of an input, and the options of `read_csv` and `read_json`.

use super::{ColumnType, FieldFormat, InputFormat, ResolvedInput};
use crate::error::message::{quote_value, usage};
use crate::formats::delimited::MAX_DELIMITER_BYTES;
use crate::formats::delimited::layout::ReadOptions;
use crate::frontend::sql::errors::{WithSpan, create_bind_error, create_unsupported_error, suggest_name};
use crate::functions::datetime;
use crate::types::DataType;
use anyhow::Result;
use encoding_rs::{Encoding, UTF_8};
use sqlparser::ast::{self, Array, DictionaryField, FunctionArg, FunctionArgExpr, Ident, Spanned, Value};
use std::ops::Range;

const SHARED_OPTIONS: &str = "columns types dateformat timestampformat encoding hive_partitioning hive_types filename union_by_name auto_detect inferred";
const CSV_OPTIONS: &str =
    "delim sep header names quote escape nullstr comment skip null_padding decimal_separator row_end all_rows";
const JSON_OPTIONS: &str = "format all_keys";

/// An input as the query specifies it, before inference.
#[derive(Clone)]
pub struct InputSpec {
    pub(super) input: ResolvedInput,
    pub(super) header: Option<bool>,
    /// The declared types. Each applies to the named column, or if it has no name, to the column at the same index.
    pub(super) types: Vec<(Option<String>, ColumnType)>,
    pub(super) infers_partitions: bool,
    /// Whether `input.column_aliases` names every column, as opposed to a prefix of them.
    pub(super) has_all_names: bool,
    /// Whether the query gives a path without a table function, so that the format is inferred.
    pub(super) is_bare_path: bool,
    pub(super) is_explicit: bool,
}

fn parse_string(value: &ast::Expr) -> Result<String> {
    match value {
        ast::Expr::Value(value) if let Value::SingleQuotedString(text) = &value.value => Ok(text.clone()),
        ast::Expr::Identifier(word) => Ok(word.value.clone()),
        _ => Err(usage!("expected a quoted string")),
    }
}

fn parse_boolean(value: &ast::Expr) -> Result<bool> {
    let ast::Expr::Value(value) = value else { return Err(usage!("expected true or false")) };
    let word = value.value.to_string();
    crate::functions::casts::parse_boolean(word.trim_matches('\'').as_bytes())
        .ok_or_else(|| usage!("expected true or false"))
}

fn parse_string_list(value: &ast::Expr) -> Result<Vec<String>> {
    match value {
        ast::Expr::Array(Array { elem, named: _ }) if !elem.is_empty() => elem.iter().map(parse_string).collect(),
        _ => Ok(vec![parse_string(value)?]),
    }
}

fn parse_column_types(value: &ast::Expr) -> Result<Vec<(String, ColumnType)>> {
    let ast::Expr::Dictionary(fields) = value else {
        return Err(usage!("expected names and types, as in {{'id': 'VARCHAR'}}"));
    };
    fields
        .iter()
        .map(|DictionaryField { key, value }| Ok((key.value.clone(), ColumnType::from_name(&parse_string(value)?)?)))
        .collect()
}

/// Parses a string that has no line break. As in DuckDB, `\t` denotes a tab.
fn parse_single_line_string(value: &ast::Expr) -> Result<Vec<u8>> {
    let text = parse_string(value)?;
    if text.contains(['\n', '\r']) {
        return Err(usage!("expected a string with no line break"));
    }
    Ok(text.replace(r"\t", "\t").replace(r"\x01", "\x01").replace(r"\001", "\x01").into())
}

impl InputSpec {
    /// Creates the spec of a bare `path`. `source_range` covers the path and its alias in the query text.
    pub fn new(path: &str, source_range: Range<usize>) -> Self {
        let name = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        let input = ResolvedInput {
            paths: vec![path.into()],
            format: if has_json_extension(path) { InputFormat::Json } else { InputFormat::Delimited },
            read_options: ReadOptions { detects_non_data_rows: true, ..ReadOptions::default() },
            field_format: FieldFormat::default(),
            columns: Vec::new(),
            partitions: Vec::new(),
            ambiguous_values: Vec::new(),
            inferred_columns: Default::default(),
            has_inferred_header: false,
            header_evidence: Vec::new(),
            warning: None,
            has_all_keys: false,
            alias: name.split('.').next().unwrap_or_default().into(),
            column_aliases: Vec::new(),
            source_range,
            size_bytes: 0,
        };
        Self {
            input,
            header: None,
            types: Vec::new(),
            infers_partitions: true,
            has_all_names: false,
            is_bare_path: true,
            is_explicit: false,
        }
    }

    pub fn from_table_function(
        function: &Ident,
        arguments: &[FunctionArg],
        source_range: Range<usize>,
    ) -> Result<Self> {
        let name = function.value.to_lowercase();
        let (format, format_options) = match name.trim_end_matches("_auto") {
            "read_csv" => (InputFormat::Delimited, CSV_OPTIONS),
            "read_json" | "read_ndjson" => (InputFormat::Json, JSON_OPTIONS),
            _ => {
                return Err(create_bind_error(
                    function.span,
                    format_args!("{} is not supported; inputs are read_csv and read_json", quote_value(name)),
                ));
            }
        };
        let Some((FunctionArg::Unnamed(FunctionArgExpr::Expr(paths)), options)) = arguments.split_first() else {
            return Err(create_bind_error(function.span, format_args!("{name} takes a path first")));
        };
        let paths = parse_string_list(paths).with_span(function.span)?;
        let mut input_spec = Self::new(&paths[0], source_range);
        input_spec.input = ResolvedInput { paths, format, alias: name.clone(), ..input_spec.input };
        input_spec.is_bare_path = false;
        let valid_options = Vec::from_iter(SHARED_OPTIONS.split(' ').chain(format_options.split(' ')));
        let mut seen_options = Vec::new();
        for option in options {
            let (FunctionArg::Named { name: option, arg: FunctionArgExpr::Expr(value), operator: _ }
            | FunctionArg::ExprNamed {
                name: ast::Expr::Identifier(option),
                arg: FunctionArgExpr::Expr(value),
                operator: _,
            }) = option
            else {
                return Err(create_bind_error(
                    option.span(),
                    format_args!("after its path, {name} takes options such as header=true"),
                ));
            };
            let option_name = option.value.to_lowercase();
            if !valid_options.contains(&&*option_name) {
                let nearest = suggest_name(&option_name, valid_options).unwrap_or_default();
                return Err(create_bind_error(
                    option.span,
                    format_args!("{name} has no option {}{nearest}", quote_value(option_name)),
                ));
            }
            if seen_options.contains(&option_name) {
                return Err(create_unsupported_error(option.span, format_args!("a second {option_name}")));
            }
            input_spec
                .set_option(&option_name, value)
                .map_err(|error| error.context(option_name.clone()))
                .with_span(option.span)?;
            seen_options.push(option_name);
        }
        input_spec.finalize_options().with_span(function.span)?;
        Ok(input_spec)
    }

    fn set_option(&mut self, option: &str, value: &ast::Expr) -> Result<()> {
        let ResolvedInput { read_options, field_format, .. } = &mut self.input;
        match option {
            "delim" | "sep" => match parse_single_line_string(value)? {
                none if none.is_empty() => self.input.format = InputFormat::Lines,
                long if long.len() > MAX_DELIMITER_BYTES => {
                    return Err(usage!("expected at most {MAX_DELIMITER_BYTES} bytes"));
                }
                delimiter => read_options.delimiter = Some(delimiter),
            },
            "header" => self.header = Some(parse_boolean(value)?),
            "names" => self.set_names(parse_string_list(value)?)?,
            "columns" => self.input.columns = parse_column_types(value)?,
            "types" if matches!(value, ast::Expr::Array(_)) => {
                self.types = parse_string_list(value)?
                    .iter()
                    .map(|name| Ok((None, ColumnType::from_name(name)?)))
                    .collect::<Result<_>>()?;
            }
            "types" => {
                self.types = parse_column_types(value)?
                    .into_iter()
                    .map(|(name, column_type)| (Some(name), column_type))
                    .collect()
            }
            "quote" => match parse_string(value)?.as_str() {
                quote @ ("" | "\"") => read_options.quoted = Some(!quote.is_empty()),
                _ => return Err(usage!("only '\"' and '' are supported")),
            },
            "escape" => match parse_single_line_string(value)?[..] {
                [] | [b'"'] => {}
                [byte] => read_options.escape = Some(byte),
                _ => return Err(usage!("expected one ASCII character")),
            },
            "nullstr" => read_options.null = Some(parse_single_line_string(value)?),
            "comment" => read_options.comment = Some(parse_single_line_string(value)?),
            "row_end" => read_options.row_end = Some(parse_single_line_string(value)?),
            "skip"
                if let ast::Expr::Value(count) = value
                    && let Ok(count) = count.to_string().parse() =>
            {
                read_options.skip = count
            }
            "skip" => return Err(usage!("expected a non-negative integer")),
            "null_padding" => {
                read_options.pads_rows = parse_boolean(value)?;
                read_options.ragged = read_options.pads_rows;
            }
            "encoding" => {
                let label = parse_string(value)?.replace("latin-1", "latin1");
                let encoding = Encoding::for_label_no_replacement(label.as_bytes());
                let encoding = encoding
                    .ok_or_else(|| usage!("expected an encoding label such as 'gbk', 'latin1' or 'utf-16le'"))?;
                read_options.encoding = Some(encoding).filter(|&encoding| encoding != UTF_8);
            }
            "dateformat" | "timestampformat" => {
                let format = parse_string(value)?;
                datetime::compile_input_format(&format)?;
                *(if option == "dateformat" {
                    &mut field_format.date_format
                } else {
                    &mut field_format.timestamp_format
                }) = Some(format);
            }
            "decimal_separator" => match parse_string(value)?.as_str() {
                mark @ ("." | ",") => field_format.has_decimal_comma = mark == ",",
                _ => return Err(usage!("only '.' and ',' are supported")),
            },
            "hive_partitioning" => self.infers_partitions = parse_boolean(value)?,
            "hive_types" => {
                self.input.partitions = parse_column_types(value)?
                    .into_iter()
                    .map(|(name, column_type)| (name, column_type.data_type()))
                    .collect()
            }
            "auto_detect" => self.is_explicit = !parse_boolean(value)?,
            "inferred" => self.input.inferred_columns = parse_string_list(value)?.into_iter().collect(),
            "filename" => read_options.has_filename = parse_boolean(value)?,
            "union_by_name" => read_options.union_by_name = parse_boolean(value)?,
            "all_rows" => read_options.detects_non_data_rows = !parse_boolean(value)?,
            "all_keys" => self.input.has_all_keys = parse_boolean(value)?,
            "format" if ["newline_delimited", "nd", "auto"].contains(&&*parse_string(value)?) => {}
            _ => return Err(usage!("only 'newline_delimited' is supported")),
        }
        Ok(())
    }

    /// A name that ends in `+` marks the greedy column, which absorbs surplus delimiters.
    fn set_names(&mut self, names: Vec<String>) -> Result<()> {
        let mut greedy = (0..names.len())
            .filter(|&index| names[index].ends_with('+') && self.input.format == InputFormat::Delimited);
        self.input.read_options.greedy = greedy.next().or(self.input.read_options.greedy);
        if greedy.next().is_some() {
            return Err(usage!("only one name may end in +"));
        }
        let names = names.into_iter().map(|name| name.strip_suffix('+').map(String::from).unwrap_or(name));
        let names = Vec::from_iter(names);
        self.input.column_aliases.splice(..names.len().min(self.input.column_aliases.len()), names);
        Ok(())
    }

    pub fn with_alias(mut self, alias: &str, names: Vec<String>) -> Result<Self> {
        self.input.alias = alias.into();
        self.set_names(names)?;
        let (name_count, width) = (self.input.column_aliases.len(), self.input.columns.len());
        if width > 0 && name_count > width {
            return Err(usage!("there are {name_count} names for {width} columns"));
        }
        Ok(self)
    }

    /// Validates the combination of options, and derives the settings that depend on several of them.
    fn finalize_options(&mut self) -> Result<()> {
        let ResolvedInput { read_options, columns, format, column_aliases: names, .. } = &mut self.input;
        self.has_all_names = !names.is_empty() || !columns.is_empty();
        read_options.has_header = self.header == Some(true);
        read_options.quoted = read_options.quoted.or(read_options.escape.map(|_| true));
        if read_options.quoted == Some(true)
            && read_options.delimiter.as_ref().is_some_and(|delimiter| delimiter.contains(&b'"'))
        {
            return Err(usage!("the delimiter cannot contain the quote character"));
        }
        if !columns.is_empty() {
            read_options.names = Some(columns.iter().map(|(name, _)| name.as_bytes().to_vec()).collect());
        }
        if *format != InputFormat::Json
            && columns
                .iter()
                .map(|(_, column_type)| column_type)
                .chain(self.types.iter().map(|(_, column_type)| column_type))
                .any(|column_type| column_type.data_type() == DataType::Json)
        {
            return Err(usage!("lists and objects are only for read_json"));
        }
        if *format == InputFormat::Lines && (columns.len() > 1 || names.len() > 1 || read_options.quoted == Some(true))
        {
            return Err(usage!("delim='' gives one column, and reads no quotes"));
        }
        if read_options.union_by_name && !columns.is_empty() && !self.is_explicit {
            return Err(usage!("union_by_name infers the columns, so it takes types= and not columns="));
        }
        let has_dialect =
            *format != InputFormat::Delimited || read_options.delimiter.is_some() && self.header.is_some();
        self.is_explicit &=
            has_dialect && self.types.is_empty() && (!columns.is_empty() || *format == InputFormat::Json);
        if self.is_explicit {
            read_options.row_end.get_or_insert_default();
        }
        self.input.apply_line_format_options();
        Ok(())
    }
}

impl ResolvedInput {
    /// Configures the line and JSON formats, which read each line as one greedy column of a tab-separated file.
    pub(super) fn apply_line_format_options(&mut self) {
        if self.format != InputFormat::Delimited {
            let read_options = &mut self.read_options;
            read_options.delimiter = Some(b"\t".into());
            read_options.greedy = Some(0);
            read_options.quoted = Some(false);
            read_options.comment.get_or_insert_default();
            read_options.row_end.get_or_insert_default();
            read_options.names =
                read_options.names.take().filter(|_| self.format == InputFormat::Lines).or(Some(vec![Vec::new()]));
        }
    }
}

pub(super) fn has_json_extension(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default().to_lowercase();
    name.rsplit('.')
        .take(2)
        .take(name.matches('.').count())
        .any(|extension| matches!(extension, "json" | "jsonl" | "ndjson"))
}
