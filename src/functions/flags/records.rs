//! Functions on the tab-separated records that pass from the map phase to the reduce phase.

use crate::error::diagnostics::{Counter, RowError, Severity};
use crate::error::message::{format_count, quote_value};
use crate::expr::{EvaluationCost, ScalarFunction, unpack_arguments};
use crate::formats::{shuffle, tsv};
use crate::types::DataType;
use crate::vector::{Column, ColumnValues, NullMask};
use std::ops::Range;

/// Encodes a value as a TSV field.
pub fn build_encode_field_function() -> ScalarFunction {
    let builder = ScalarFunction::builder("encode_tsv_field").with_cost(EvaluationCost::Low).with_null_handling();
    builder.build(DataType::EncodedRow, |arguments, context| {
        let [value] = unpack_arguments(arguments);
        context.set_result_column(tsv::escape_column(value, context.scratch))
    })
}

/// Joins its arguments into one TSV record, without a line terminator.
pub fn build_join_fields_function() -> ScalarFunction {
    let builder = ScalarFunction::builder("join_tsv_fields").with_null_handling();
    builder.build(DataType::EncodedRow, |arguments, context| {
        context.set_result_column(tsv::join_columns(arguments, context.scratch))
    })
}

/// Extracts a range of a record's fields, by zero-based position.
pub fn build_slice_fields_function(range: Range<usize>) -> ScalarFunction {
    let builder = ScalarFunction::builder("slice_tsv_fields").with_option(&range).with_null_handling();
    builder.build(DataType::EncodedRow, move |arguments, context| {
        let [mut lines] = unpack_arguments(arguments);
        tsv::strip_empty_value_tabs(&mut lines);
        context.set_result_column(tsv::slice_fields(&lines, range.clone()))
    })
}

/// Takes the last field that ranking uses and its record, and returns whether that field exists. A blank record is
/// counted as having no value. Any other record with fewer than `min_width` fields is a row error.
pub fn build_field_count_check(min_width: usize, severity: Severity) -> ScalarFunction {
    let builder = ScalarFunction::builder("check_field_count")
        .with_option(min_width)
        .with_option(severity)
        .with_errors()
        .with_null_handling();
    builder.build(DataType::Boolean, move |arguments, context| {
        let [field, lines] = unpack_arguments(arguments);
        let mut results = vec![true; field.len()];
        for row in (0..field.len()).filter(|&row| field.nulls.is_null(row)) {
            results[row] = false;
            let line = lines.as_strings().get(row);
            if line.iter().all(|byte| b" \t".contains(byte)) {
                context.diagnostics.increment_counter(Counter::NoValue, row, || quote_value(line));
                continue;
            }
            let width = 1 + memchr::memchr_iter(b'\t', line).count();
            let hint = if width == 1 { "; join-mapper turns other delimiters into tabs" } else { "" };
            let message = format!(
                "found {} split at tabs where ranking uses field {min_width}: {}{hint}",
                format_count(width, "field"),
                quote_value(line)
            );
            context.diagnostics.errors.push((row, RowError { severity, error: message.into() }));
        }
        ColumnValues::Boolean(results)
    })
}

/// Takes a shuffle record's signature field and first field, and returns whether the signature is the expected one. A
/// mismatch is fatal, unless the record is a placeholder for no row.
pub fn build_shuffle_signature_check(expected: String) -> ScalarFunction {
    let builder =
        ScalarFunction::builder("check_shuffle_signature").with_option(&expected).with_errors().with_null_handling();
    builder.build(DataType::Boolean, move |arguments, context| {
        let [actual, first] = unpack_arguments(arguments);
        let signature = Some(
            expected
                .as_bytes()
                .as_array::<{ shuffle::SIGNATURE_BYTES }>()
                .expect("a signature has SIGNATURE_BYTES bytes"),
        );
        let results = Vec::from_iter((0..actual.len()).map(|row| actual.as_strings().get(row).as_array() == signature));
        if let Some(row) = (0..actual.len())
            .find(|&row| !results[row] && !first.as_strings().get(row).starts_with(shuffle::SENTINEL_PREFIX))
        {
            let message = "the shuffle record signature does not match this query and version; use one --sql file and one version for mapper and reducer, and do not modify the records between them";
            context.diagnostics.errors.push((row, RowError::new_fatal(message.to_owned())));
        }
        ColumnValues::Boolean(results)
    })
}

/// Takes a field and its record, and returns the field. A missing field is fatal.
/// `position` is zero-based, and `error_message` is the prefix of the error.
pub fn build_required_field_check(position: usize, error_message: &'static str) -> ScalarFunction {
    let builder = ScalarFunction::builder("require_field")
        .with_option(position)
        .with_option(error_message)
        .with_errors()
        .with_null_handling();
    builder.build(DataType::EncodedRow, move |arguments, context| {
        let [field, lines] = unpack_arguments(arguments);
        if let Some(row) = (0..field.len()).find(|&row| field.nulls.is_null(row)) {
            let line = quote_value(lines.as_strings().get(row));
            let message = format!("{error_message}: {line} has no field {}", position + 1);
            context.diagnostics.errors.push((row, RowError::new_fatal(message)));
        }
        context.set_result_column(field)
    })
}

/// Maps an empty field to NULL, which stands for no field.
pub fn build_null_if_empty_function() -> ScalarFunction {
    ScalarFunction::builder("null_if_empty").with_null_handling().build(DataType::EncodedRow, |arguments, context| {
        let [field] = unpack_arguments(arguments);
        context.set_result_column(Column { nulls: NullMask::from_empty_strings(field.as_strings()), ..field })
    })
}
