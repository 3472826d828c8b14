//! Fixtures for the unit tests of this module.

use super::string::{ScratchArena, StringVector};
use super::value::number::ParsedDecimal;
use super::{Column, ColumnValues, DecimalVector, NullMask, PhysicalType};
use num_rational::BigRational;
use proptest::test_runner::{Config, RngSeed};

/// Decimals of every mantissa width, with many near the limits of `i64` and `i128` or with equal leading digits.
pub const DECIMAL_REGEX: &str = "-?([0-9]{1,3}|[0-9]{1,45}|1000000000000000[01]{0,3}|922337203685477580[6-9]\
    |17014118346046923173168730371588410572[6-9])(\\.[0-9]{1,2}|\\.[05]{1,20})?";

/// A fixed seed makes every run test the same cases.
pub fn build_proptest_config() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 1000, ..Config::default() }
}

pub fn build_strings<'a>(values: &[impl AsRef<[u8]>], scratch: &'a ScratchArena) -> StringVector<'a> {
    scratch.build_strings_per_row(values.len(), |row, out| out.push(values[row].as_ref()))
}

pub fn collect_strings(strings: &StringVector) -> Vec<String> {
    (0..strings.len()).map(|row| String::from_utf8(strings.get(row).to_vec()).unwrap()).collect()
}

pub fn parse_decimals(values: &[impl AsRef<[u8]>]) -> DecimalVector {
    let scratch = ScratchArena::default();
    let strings = build_strings(values, &scratch);
    DecimalVector::parse(&strings, b'.', |row| ParsedDecimal::parse(strings.get(row), b'.'))
}

pub fn format_decimals(decimals: &DecimalVector) -> Vec<String> {
    collect_strings(&decimals.format_vector(&ScratchArena::default()))
}

/// The reference value of a decimal without an exponent. It shares no code with `DecimalVector`.
pub fn parse_rational(text: &str) -> BigRational {
    let (integer, fraction) = text.split_once('.').unwrap_or((text, ""));
    format!("{integer}{fraction}/1{}", "0".repeat(fraction.len())).parse().unwrap()
}

/// `None` is NULL.
pub fn build_column<'a>(physical_type: PhysicalType, rows: &[Option<&str>], scratch: &'a ScratchArena) -> Column<'a> {
    let fields = Vec::from_iter(rows.iter().map(|row| row.unwrap_or_default()));
    let values = match physical_type {
        PhysicalType::Number => ColumnValues::Number(parse_decimals(&fields)),
        PhysicalType::Boolean => ColumnValues::Boolean(fields.iter().map(|&field| field == "true").collect()),
        _ => ColumnValues::Text(build_strings(&fields, scratch), physical_type.get_content_guarantee()),
    };
    Column { values, nulls: NullMask::from_flags(rows.iter().map(Option::is_none)) }
}

#[track_caller]
pub fn assert_column_eq(column: &Column, expected: &[Option<&str>]) {
    let fields = collect_strings(column.clone().into_formatted(&ScratchArena::default()).as_strings());
    let rows = fields.iter().enumerate().map(|(row, field)| (!column.nulls.is_null(row)).then_some(field.as_str()));
    assert_eq!(Vec::from_iter(rows), expected);
}
