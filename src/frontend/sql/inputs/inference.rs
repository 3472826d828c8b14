//! Infers the options and the schema that a query does not specify, from an input's samples and file paths.

use super::delimited::SchemaSniffer;
use super::options::{InputSpec, has_json_extension};
use super::partitions::infer_partition_columns;
use super::types::TypeInference;
use super::{ColumnType, FileSample, InputFormat, ResolvedInput, json};
use crate::error::message::{quote_value, usage};
use crate::frontend::sql::errors::suggest_name;
use crate::types::DataType;
use anyhow::Result;

/// `used_names` are the query's identifiers that may be column names, in lower case.
pub fn infer_input(
    mut input_spec: InputSpec,
    used_names: &[String],
    samples: &[FileSample],
    files: &[String],
) -> Result<ResolvedInput> {
    let input = &mut input_spec.input;
    if input_spec.is_bare_path && !files.is_empty() && files.iter().all(|file| has_json_extension(file)) {
        input.format = InputFormat::Json;
    }
    input.apply_line_format_options();
    input.has_inferred_header = input_spec.header.is_none();
    let has_declared_columns = !input.columns.is_empty();
    let types = &TypeInference::new(&input.field_format)?;
    let empty = [FileSample { path: input.display_name(), head: Vec::new(), chunks: Vec::new() }];
    let samples = if samples.is_empty() { &empty } else { samples };
    if input.format != InputFormat::Json {
        SchemaSniffer { samples, used_names, types }.infer_columns(&mut input_spec)?;
    } else if !has_declared_columns {
        json::infer_columns(input, samples, types)?;
    }
    let InputSpec { mut input, types: declared_types, infers_partitions: finds_partitions, .. } = input_spec;
    // `SELECT *` needs a column even if there are no rows.
    if input.columns.is_empty() && input.column_aliases.is_empty() && declared_types.is_empty() {
        input.columns.push(("column0".into(), ColumnType::Scalar(DataType::Unknown)));
    }
    let names = input.get_column_names();
    if input.column_aliases.len() > names.len() {
        return Err(usage!(
            "there are {} names for the {} columns of {}",
            input.column_aliases.len(),
            names.len(),
            input.display_name()
        ));
    }
    if !has_declared_columns {
        // Only these inferred types can be wrong for a value that still parses.
        let needs_check = |data_type| {
            data_type == DataType::Decimal
                || input.format == InputFormat::Json && matches!(data_type, DataType::Varchar | DataType::Unknown)
        };
        let columns =
            names.iter().zip(&input.columns).filter(|(_, (_, column_type))| needs_check(column_type.data_type()));
        input.inferred_columns = columns.map(|(name, _)| name.clone()).collect();
    }
    for (position, (name, column_type)) in declared_types.into_iter().enumerate() {
        let is_target = |&index: &usize| match &name {
            Some(name) => {
                [&names[index], &input.columns[index].0].iter().any(|candidate| candidate.eq_ignore_ascii_case(name))
            }
            None => index == position,
        };
        match ((0..names.len()).find(is_target), name) {
            (Some(index), _) => {
                input.columns[index].1 = column_type;
                input.inferred_columns.remove(&names[index]);
                input.ambiguous_values.retain(|(column, _)| *column != index);
            }
            (None, Some(key)) if input.format == InputFormat::Json => input.columns.push((key, column_type)),
            (None, name) => {
                let name = name.unwrap_or_else(|| format!("column{position}"));
                let nearest = suggest_name(&name, names.iter().map(String::as_str)).unwrap_or_default();
                return Err(usage!(
                    "types= names {}, which is not a column of {}{nearest}",
                    quote_value(name),
                    input.display_name()
                ));
            }
        }
    }
    input.partitions = if finds_partitions { infer_partition_columns(&input, files)? } else { Vec::new() };
    Ok(input)
}
