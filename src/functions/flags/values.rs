//! Functions that parse, compute and format numbers and dates.

use crate::error::SuggestedFix;
use crate::error::diagnostics::{Counter, RowError, Severity};
use crate::error::message::quote_value;
use crate::expr::{BatchDiagnostics, ScalarFunction, unpack_arguments};
use crate::types::DataType;
use crate::vector::value::number::ParsedDecimal;
use crate::vector::value::sort_prefix::SortKeyPrefix;
use crate::vector::value::timestamp_format::TimestampFormatter;
use crate::vector::value::{ValueClass, ValueFormat, is_missing};
use crate::vector::{Column, ColumnValues, DecimalVector, NullMask, StringContentGuarantee};
use std::sync::Arc;

pub struct SortKeyParser {
    pub format: ValueFormat,
    /// The field's zero-based position.
    pub position: usize,
    /// The severity of a parse error.
    pub severity: Severity,
}

impl SortKeyParser {
    /// Counts or reports `value` by its class. Returns whether its class is that of this thread's sort keys.
    fn record_value_class(&self, value: &[u8], row: usize, diagnostics: &mut BatchDiagnostics) -> bool {
        let class = self.format.classify_value(value).0;
        let counter = match class {
            ValueClass::Number => Counter::Numbers,
            ValueClass::Date => Counter::Dates,
            ValueClass::Missing => Counter::NoValue,
            ValueClass::Invalid => {
                diagnostics.errors.push((row, self.build_parse_error(value)));
                return false;
            }
        };
        diagnostics.increment_counter(counter, row, || quote_value(value));
        // Keys of both classes are a fatal error, raised when the diagnostics are merged.
        class != ValueClass::Missing && *diagnostics.sort_key_class.get_or_insert(class) == class
    }

    fn build_parse_error(&self, value: &[u8]) -> RowError {
        let error = self.format.describe_invalid_value(value, &[ValueClass::Number, ValueClass::Date]);
        let error = error.with_prefix(format!("cannot rank by field {}", self.position + 1));
        let error = error.with_suggestion(SuggestedFix::RankByField, "to select another field");
        // A malformed number or date would sort incorrectly as a string.
        let has_digits = value.iter().any(u8::is_ascii_digit);
        let error =
            if has_digits { error } else { error.with_suggestion(SuggestedFix::RankAsText, "to rank by bytes") };
        RowError { severity: self.severity, error }
    }
}

/// Parses a field as a numeric or date sort key. A missing value is NULL, and is counted.
pub fn build_parse_sort_key_function(parser: SortKeyParser) -> ScalarFunction {
    let builder = ScalarFunction::builder("parse_sort_key").with_errors().with_null_handling();
    builder.build_with_state(DataType::NumberOrDate, parser, |parser, arguments, context| {
        let [field] = unpack_arguments(arguments);
        let texts = field.into_strings();
        let rows = texts.len();
        let mut recorded_rows = 0;
        while context.diagnostics.sort_key_class.is_none() && recorded_rows < rows {
            parser.record_value_class(texts.get(recorded_rows), recorded_rows, &mut context.diagnostics);
            recorded_rows += 1;
        }
        let prefixes =
            parser.format.parse_prefixes(&texts, context.diagnostics.sort_key_class.unwrap_or(ValueClass::Number));
        let mut nulls = NullMask::NONE;
        if SortKeyPrefix::find_min(&prefixes) == SortKeyPrefix::INVALID {
            for row in (0..rows).filter(|&row| prefixes[row] == SortKeyPrefix::INVALID) {
                nulls.set_null(row, rows);
                if row >= recorded_rows {
                    parser.record_value_class(texts.get(row), row, &mut context.diagnostics);
                }
            }
        }
        context.set_result_column(Column {
            values: ColumnValues::NumberOrDate { prefixes, strings: texts, format: &parser.format },
            nulls,
        })
    })
}

/// Whether a string is non-empty. An empty string is counted as having no value.
pub fn build_non_empty_check() -> ScalarFunction {
    let builder = ScalarFunction::builder("check_non_empty").with_errors().with_null_handling();
    builder.build(DataType::Boolean, |arguments, context| {
        let [text] = unpack_arguments(arguments);
        let results = Vec::from_iter(text.as_strings().spans.iter().map(|span| !span.is_empty()));
        if results.contains(&false) {
            for row in (0..results.len()).filter(|&row| !results[row]) {
                context.diagnostics.increment_counter(Counter::NoValue, row, || quote_value(""));
            }
        }
        ColumnValues::Boolean(results)
    })
}

pub struct FactorParser {
    pub format: ValueFormat,
    /// The severity of a parse error.
    pub severity: Severity,
}

impl FactorParser {
    fn parse_decimal<'a>(&self, text: &'a [u8]) -> Option<ParsedDecimal<'a>> {
        ParsedDecimal::parse(text, self.format.decimal_mark)
    }

    #[cold]
    fn report_invalid_operand(&self, values: Vec<&[u8]>, row: usize, diagnostics: &mut BatchDiagnostics) {
        if let Some(value) = values.iter().find(|value| self.parse_decimal(value).is_none() && !is_missing(value)) {
            let error = self.format.describe_invalid_value(value, &[ValueClass::Number]).with_prefix("cannot sum");
            diagnostics.errors.push((row, RowError { severity: self.severity, error }));
        } else if let Some(value) = values.iter().find(|value| is_missing(value)) {
            diagnostics.increment_counter(Counter::NoValue, row, || quote_value(value));
        } else if let Some(value) =
            values.iter().find(|value| self.parse_decimal(value).is_some_and(|number| !number.fits_precision_limits(1)))
        {
            let message = format!("cannot sum {}: {}", quote_value(value), ParsedDecimal::describe_precision_limits());
            diagnostics.errors.push((row, RowError::new_fatal(message)));
        }
    }
}

/// Parses fields as decimals and multiplies them. With a missing factor the result is NULL, and the row is counted.
pub fn build_multiply_fields_function(parser: FactorParser) -> ScalarFunction {
    let builder = ScalarFunction::builder("parse_product").with_errors().with_null_handling();
    builder.build_with_state(DataType::Decimal, parser, |parser, arguments, context| {
        let rows = arguments[0].len();
        let mut nulls = NullMask::NONE;
        let factors = arguments.iter().map(Column::as_strings).map(|texts| {
            DecimalVector::parse(texts, parser.format.decimal_mark, |row| {
                let number = parser.parse_decimal(texts.get(row)).filter(|number| number.fits_precision_limits(1));
                if number.is_none() {
                    nulls.set_null(row, rows);
                }
                number
            })
        });
        let products = factors.reduce(DecimalVector::multiply_exact).expect("a product has at least one factor");
        for row in (0..if nulls.has_nulls() { rows } else { 0 }).filter(|&row| nulls.is_null(row)) {
            parser.report_invalid_operand(
                arguments.iter().map(|factor| factor.as_strings().get(row)).collect(),
                row,
                &mut context.diagnostics,
            );
        }
        context.set_result_column(Column { values: ColumnValues::Number(products), nulls })
    })
}

/// Saturates at `i64::MAX`, which only a forged tally can exceed.
fn convert_column_to_counts(column: Column) -> Vec<i64> {
    let counts = column.into_decimals();
    match counts.as_i64_mantissas() {
        Some(counts) => counts.to_vec(),
        None => (0..counts.len()).map(|row| counts.get_bigint_mantissa(row).try_into().unwrap_or(i64::MAX)).collect(),
    }
}

/// The exact fraction `sum / count`.
pub fn build_exact_mean_function() -> ScalarFunction {
    let builder = ScalarFunction::builder("compute_exact_mean").with_null_handling();
    builder.build(DataType::Fraction, |arguments, context| {
        let [sums, counts] = unpack_arguments(arguments);
        context.set_result_column(
            ColumnValues::Fraction { numerators: sums.into_decimals(), denominators: convert_column_to_counts(counts) }
                .into(),
        )
    })
}

/// Formats a fraction, rounded to `decimals` digits after the decimal point.
pub fn build_format_fraction_function(decimals: u32) -> ScalarFunction {
    let builder = ScalarFunction::builder("format_fraction").with_option(decimals).with_null_handling();
    builder.build(DataType::Varchar, move |arguments, context| {
        let [fractions] = unpack_arguments(arguments);
        let ColumnValues::Fraction { numerators, denominators } = fractions.values else {
            unreachable!("expected a fraction column")
        };
        let texts = context.scratch.build_strings_per_row(denominators.len(), |row, out| {
            numerators.format_quotient(row, denominators[row], decimals, out)
        });
        ColumnValues::Text(texts, StringContentGuarantee::Literal)
    })
}

/// Formats epoch times as dates. A missing value is unchanged.
pub fn build_format_epoch_function(formatter: Arc<TimestampFormatter>) -> ScalarFunction {
    let builder = ScalarFunction::builder("format_epoch").with_errors().with_null_handling();
    builder.build_with_state(DataType::Varchar, formatter, |formatter, arguments, context| {
        let [times] = unpack_arguments(arguments);
        let report_error = |row, error| context.diagnostics.errors.push((row, error));
        let dates = context.scratch.build_strings(|out| formatter.format_vector(times.as_strings(), out, report_error));
        let content = if formatter.has_separators() {
            StringContentGuarantee::Arbitrary
        } else {
            StringContentGuarantee::NoSeparators
        };
        context.set_result_column(Column { values: ColumnValues::Text(dates, content), nulls: times.nulls })
    })
}
