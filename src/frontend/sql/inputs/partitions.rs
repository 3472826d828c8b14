//! Infers Hive partition columns from directory names such as `day=2024-01-05`.

use super::types::TypeInference;
use super::{FieldFormat, ResolvedInput};
use crate::error::message::{quote_value, usage};
use crate::error::{Error, SuggestedFix};
use crate::formats::delimited::partitions;
use crate::types::DataType;
use anyhow::Result;

impl ResolvedInput {
    /// Returns the error for using the partition column `name` as a number, if its type is text.
    pub fn create_partition_type_error(&self, name: &str) -> Option<Error> {
        self.partitions
            .iter()
            .find(|(partition_name, data_type)| partition_name == name && *data_type == DataType::Varchar)?;
        let error = Error::invalid_usage(format!("the partition column {name} of {} is text", self.display_name()));
        Some(error.with_suggestion(
            SuggestedFix::PartitionType { column: name.into(), type_name: "DOUBLE" },
            "if it has numbers",
        ))
    }
}

/// Returns the names and types of the partition columns of `files`. A column that a file's path lacks is NULL.
pub fn infer_partition_columns(input: &ResolvedInput, files: &[String]) -> Result<Vec<(String, DataType)>> {
    let inference = TypeInference::new(&FieldFormat::default())?;
    let file_columns = input.get_column_names();
    let mut columns: Vec<(String, DataType)> = Vec::new();
    for file in files {
        let directories = partitions::parse_partitions(file);
        for (depth, (name, value)) in directories.iter().enumerate() {
            let is_same = |other: &String| other.eq_ignore_ascii_case(name);
            if file_columns.iter().any(is_same) || directories[depth + 1..].iter().any(|(inner, _)| is_same(inner)) {
                continue;
            }
            let data_type = match inference.infer_type(value) {
                // `version=1.1` and `version=1.10` are different partitions.
                DataType::Decimal if !value.strip_prefix(b"-").unwrap_or(value).iter().all(u8::is_ascii_digit) => {
                    DataType::Varchar
                }
                data_type => data_type,
            };
            match columns.iter_mut().find(|(other, _)| is_same(other)) {
                Some((_, column_type)) => {
                    *column_type = column_type.find_common_type(data_type).unwrap_or(DataType::Varchar)
                }
                None => columns.push((name.clone(), data_type)),
            }
        }
    }
    // In a job file, the path is stdin, and the input keeps its declared partition columns.
    if files.is_empty() || input.is_stdin() {
        return Ok(input.partitions.clone());
    }
    for (name, declared) in &input.partitions {
        let column = columns.iter_mut().find(|(other, _)| other.eq_ignore_ascii_case(name));
        column
            .ok_or_else(|| {
                usage!("hive_types= names {}, and no directory of {} does", quote_value(name), input.display_name())
            })?
            .1 = *declared;
    }
    Ok(columns)
}
