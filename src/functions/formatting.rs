//! Formatting of values for output, and their encoding as keys.

use super::datetime::{self, MICROS_PER_DAY};
use crate::error::message::usage;
use crate::expr::{CallBuilder, Expr, into_doubles, into_integers};
use crate::formats::tsv;
use crate::types::DataType;
use crate::vector::sort_key::{self, SortOrder};
use crate::vector::value::timestamp_format::DEFAULT_FORMAT;
use crate::vector::{Column, ColumnValues, StringContentGuarantee, row_encoding, write_double};
use anyhow::Result;
use std::fmt::Write;

/// Converts `value` to a type that the output formats support.
pub fn convert_to_output_expr(value: Expr) -> Result<Expr> {
    if matches!(value.data_type(), DataType::Decimal | DataType::Boolean | DataType::EncodedRow | DataType::Json) {
        Ok(value)
    } else {
        format_as_string(value)
    }
}

pub fn format_as_string(value: Expr) -> Result<Expr> {
    let data_type = value.data_type();
    let call = CallBuilder::new("format", [value.clone()]).with_option(data_type);
    match data_type {
        DataType::Varchar | DataType::Unknown | DataType::EncodedRow | DataType::Json => {
            Ok(value.with_data_type(DataType::Varchar))
        }
        DataType::Fraction | DataType::NumberOrDate => unreachable!("a sort key of the flags is not written"),
        DataType::Decimal | DataType::Boolean => call.build_expr(DataType::Varchar, |mut arguments, context| {
            ColumnValues::Text(
                arguments.remove(0).into_formatted(context.scratch).into_strings(),
                StringContentGuarantee::NoSeparators,
            )
        }),
        DataType::Double => call.build_expr(DataType::Varchar, |mut arguments, context| {
            let values = into_doubles(arguments.remove(0));
            ColumnValues::Text(
                context.scratch.build_strings_per_row(values.len(), |row, out| write_double(values[row], out)),
                StringContentGuarantee::NoSeparators,
            )
        }),
        DataType::Date | DataType::Timestamp | DataType::TimestampTz => {
            let (format, unit) =
                if data_type == DataType::Date { ("%Y-%m-%d", MICROS_PER_DAY) } else { (DEFAULT_FORMAT, 1) };
            let format = datetime::compile_output_format(format)?;
            call.build_expr(DataType::Varchar, move |mut arguments, context| {
                let values = into_integers(arguments.remove(0));
                let texts = context.scratch.build_strings_per_row(values.len(), |row, out| {
                    let time = datetime::convert_micros_to_datetime(values[row] * unit);
                    format.format_datetime(time, out);
                    if let fraction @ 1.. = time.timestamp_subsec_micros() {
                        let _ = write!(out, "{}", format!(".{fraction:06}").trim_end_matches('0'));
                    }
                });
                ColumnValues::Text(texts, StringContentGuarantee::NoSeparators)
            })
        }
        DataType::IntervalMonths | DataType::IntervalMicros => {
            Err(usage!("an INTERVAL cannot be formatted; use date_diff or epoch to get a number"))
        }
    }
}

/// Joins `values`, which are results of `convert_to_output_expr`, into one tab-separated record.
pub fn encode_row(values: Vec<Expr>) -> Result<Expr> {
    CallBuilder::new("encode_row", values)
        .with_null_handling()
        .build_expr(DataType::EncodedRow, |values, context| tsv::join_columns(values, context.scratch).values)
}

/// Returns a key that sorts like `line`, and is equal for two rows only if `values` are also equal.
pub fn encode_row_key(line: Expr, values: Vec<Expr>) -> Result<Expr> {
    CallBuilder::new("encode_row_key", [line].into_iter().chain(values)).with_null_handling().build_expr(
        DataType::Varchar,
        |mut values, context| {
            let lines = values.remove(0).into_strings();
            let cells = context.scratch.build_strings(|out| {
                if values.is_empty() { Vec::new() } else { row_encoding::encode_rows(values, 0, out) }
            });
            context.build_strings(|row, out| {
                out.push_span(lines.text, lines.spans[row]);
                out.push(&[0]);
                cells.spans.get(row).inspect(|&&span| out.push_span(cells.text, span));
            })
        },
    )
}

/// Returns a string whose byte order is the order of `keys`.
pub fn encode_sort_key(keys: Vec<(Expr, SortOrder)>) -> Result<Expr> {
    let (values, directions): (Vec<_>, Vec<_>) = keys.into_iter().unzip();
    let call = CallBuilder::new("encode_sort_key", values).with_option(&directions);
    call.with_null_handling().build_expr(DataType::Varchar, move |values, context| {
        let prefixes = sort_key::encode_prefixes(values[0].clone(), directions[0]);
        let keys: Vec<(Column, _)> = values.into_iter().zip(directions.iter().copied()).collect();
        let suffixes = sort_key::encode_suffixes(&keys, &prefixes, context.scratch);
        context.build_strings(|row, out| {
            out.push(&prefixes[row].to_bytes());
            out.push_span(suffixes.text, suffixes.spans[row]);
        })
    })
}
