//! Infers the columns of JSON Lines, which are the keys of the sampled objects.

use super::ambiguity::find_ambiguous_value;
use super::types::TypeInference;
use super::{ColumnType, FileSample, MAX_SAMPLE_ROWS, ResolvedInput};
use crate::error::Error;
use crate::error::message::quote_value;
use crate::formats::json;
use crate::types::DataType;
use crate::vector::string::ScratchArena;
use crate::vector::value::is_missing;
use anyhow::{Result, bail};
use bstr::ByteSlice;
use jiter::JsonValue;

/// Limits the column count, since an object that is used as a map has an unbounded number of keys.
const MAX_KEYS: usize = 10_000;

fn split_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    let lines = text.split(|byte| b"\r\n".contains(byte));
    lines.map(|line| line.trim_start_with(|first| first == '\u{feff}').trim()).filter(|line| !line.is_empty())
}

fn infer_json_type(value: &JsonValue, inference: &TypeInference) -> ColumnType {
    match value {
        JsonValue::Null => ColumnType::Scalar(DataType::Unknown),
        JsonValue::Bool(_) => ColumnType::Scalar(DataType::Boolean),
        JsonValue::Str(text) if is_missing(text.as_bytes()) => ColumnType::Scalar(DataType::Unknown),
        JsonValue::Str(text) => {
            ColumnType::Scalar(inference.infer_time_type(text.as_bytes()).unwrap_or(DataType::Varchar))
        }
        JsonValue::Array(elements) => {
            let mut column_type = ColumnType::Scalar(DataType::Unknown);
            elements
                .iter()
                .for_each(|element| column_type.widen_to_common_type(infer_json_type(element, inference), true));
            ColumnType::List(column_type.into())
        }
        JsonValue::Object(members) => ColumnType::Object(
            members.iter().map(|(key, value)| (key.to_string(), infer_json_type(value, inference))).collect(),
        ),
        _ => ColumnType::Scalar(DataType::Decimal),
    }
}

pub fn infer_columns(input: &mut ResolvedInput, samples: &[FileSample], inference: &TypeInference) -> Result<()> {
    let head_lines = samples.iter().flat_map(|sample| split_lines(&sample.head));
    let chunk_lines = samples.iter().flat_map(|sample| &sample.chunks).flat_map(|chunk| split_lines(chunk));
    let mut schema = ColumnType::Object(Vec::new());
    let mut key_count = 0;
    for (line, is_in_head) in head_lines.clone().map(|line| (line, true)).chain(chunk_lines.map(|line| (line, false))) {
        // A malformed line is reported when the query reads it.
        if key_count < 10 * MAX_KEYS
            && let Ok(object @ JsonValue::Object(_)) = JsonValue::parse(line, true)
        {
            key_count += line.find_iter(":").count();
            schema.widen_to_common_type(infer_json_type(&object, inference), is_in_head);
        }
    }
    let ColumnType::Object(columns) = schema else { unreachable!("schema is widened only by objects") };
    let first_line = head_lines.clone().next().unwrap_or(b"{}");
    if columns.len() > MAX_KEYS {
        bail!(
            Error::invalid_data(format!(
                "the sample has over {MAX_KEYS} distinct keys; list those to read with columns="
            ))
            .with_file(&samples[0].path)
        );
    }
    if first_line.starts_with(b"[") || columns.is_empty() && first_line != b"{}" {
        let message = format!("{} is not a JSON object, and each line must be one", quote_value(first_line));
        let error = Error::invalid_data(message)
            .with_detail("jq -c '.[]' makes such lines of an array, and jq -c . of objects");
        bail!(error.with_file(&samples[0].path));
    }
    input.ambiguous_values =
        find_ambiguous_columns(&Vec::from_iter(head_lines.take(MAX_SAMPLE_ROWS)), &columns, inference);
    input.columns = columns;
    input.has_all_keys = true;
    Ok(())
}

fn find_ambiguous_columns(
    lines: &[&[u8]],
    columns: &[(String, ColumnType)],
    inference: &TypeInference,
) -> Vec<(usize, Vec<u8>)> {
    let mut values = vec![Vec::new(); columns.len()];
    let find_text_column = |key: &[u8]| {
        columns.iter().position(|(name, column_type)| {
            name.as_bytes() == key && matches!(column_type, ColumnType::Scalar(DataType::Varchar))
        })
    };
    let scratch = ScratchArena::default();
    let objects = scratch.build_strings_per_row(lines.len(), |row, out| out.push(lines[row]));
    json::visit_members(&objects, &find_text_column, |row, column, value| {
        column.inspect(|&column| values[column].extend(value.map(|value| &lines[row][value])));
    });
    let find_value = |values: Vec<&[u8]>| {
        let texts = values.iter().map(|value| value.trim_with(|end| end == '"'));
        if inference.widen_type(DataType::Unknown, texts.clone()) != DataType::Decimal {
            return find_ambiguous_value(texts);
        }
        // These values are numeric, and the column is text only because some are JSON strings.
        let mut strings = values.iter().zip(texts).filter(|(value, _)| value.starts_with(b"\""));
        strings.find_map(|(_, text)| (!is_missing(text)).then(|| text.to_vec()))
    };
    (0..).zip(values).filter_map(|(column, values)| Some((column, find_value(values)?))).collect()
}
