//! Predicates that compare a string field with a constant.

use crate::error::diagnostics::RowError;
use crate::error::message::quote_value;
use crate::expr::{BatchDiagnostics, ScalarFunction, unpack_arguments};
use crate::types::DataType;
use crate::vector::string::{StringVector, trim_spaces};
use crate::vector::value::sort_prefix::SortKeyPrefix;
use crate::vector::value::{ValueClass, ValueFormat, is_missing};
use crate::vector::{Column, ColumnValues};
use bstr::ByteSlice;
use memchr::memmem::Finder;
use std::cmp::Ordering;

/// A number or a date.
pub struct ComparisonConstant {
    text: Vec<u8>,
    class: ValueClass,
    prefix: SortKeyPrefix,
    format: ValueFormat,
}

pub enum FieldPredicate {
    /// Equal as strings after trimming spaces, or equal as canonical numbers.
    Equals {
        text: Vec<u8>,
        number: Option<ComparisonConstant>,
        expected: bool,
    },
    Contains(Box<Finder<'static>>),
    /// The result for a value that is less than, equal to and greater than the constant.
    Compares(ComparisonConstant, [bool; 3]),
}

impl ComparisonConstant {
    pub fn parse(text: &[u8], format: &ValueFormat) -> Option<Self> {
        if let (class @ ValueClass::Date, prefix) = format.classify_value(text) {
            return Some(Self { text: text.to_vec(), class, prefix, format: format.clone() });
        }
        // A numeric constant implies a numeric field, and may use `.` whatever the input's decimal mark is.
        let format = ValueFormat { date_pattern: None, ..format.clone() };
        let text = text.replace(".", [format.decimal_mark]);
        let (class, prefix) = format.classify_value(&text);
        (class == ValueClass::Number).then_some(Self { text, class, prefix, format })
    }

    /// Compares `values[row]`, whose sort key prefix is `prefix`, with the constant.
    #[inline(always)]
    fn compare_value(&self, prefix: SortKeyPrefix, values: &StringVector, row: usize) -> Ordering {
        if !prefix.is_exact() && prefix == self.prefix {
            return self.format.compare_values(values.get(row), &self.text);
        }
        prefix.cmp(&self.prefix)
    }

    #[cold]
    fn build_row_error(&self, value: &[u8]) -> RowError {
        let error = self.format.describe_invalid_value(value, &[self.class]);
        RowError::new_bad_row(error.with_prefix(format!("cannot compare with {}", quote_value(&self.text))))
    }
}

/// Whether `number` has no leading zero, plus sign or exponent. `007`, `+44` and `1E5` are usually identifiers.
fn is_canonical_number(number: &[u8]) -> bool {
    !matches!(number.strip_prefix(b"-").unwrap_or(number), [b'0', b'0'..=b'9', ..])
        && !number.iter().any(|byte| b"+eE".contains(byte))
}

impl FieldPredicate {
    pub fn new_equality(constant: &[u8], format: &ValueFormat, expected: bool) -> Self {
        let text = trim_spaces(constant).to_vec();
        let number = ComparisonConstant::parse(&text, &ValueFormat { date_pattern: None, ..format.clone() });
        let number = number.filter(|number| number.class == ValueClass::Number && is_canonical_number(&text));
        Self::Equals { text, number, expected }
    }

    fn evaluate_rows(&self, values: &StringVector, diagnostics: &mut BatchDiagnostics) -> Vec<bool> {
        let rows = 0..values.len();
        match self {
            Self::Contains(finder) => rows.map(|row| finder.find(values.get(row)).is_some()).collect(),
            Self::Equals { text, number: None, expected } => {
                rows.map(|row| (trim_spaces(values.get(row)) == text) == *expected).collect()
            }
            Self::Equals { text, number: Some(number), expected } => {
                let prefixes = number.format.parse_prefixes(values, ValueClass::Number);
                let is_equal = |row: usize| match prefixes[row] {
                    SortKeyPrefix::INVALID => trim_spaces(values.get(row)) == text,
                    prefix => {
                        number.compare_value(prefix, values, row).is_eq()
                            && is_canonical_number(trim_spaces(values.get(row)))
                    }
                };
                rows.map(|row| is_equal(row) == *expected).collect()
            }
            Self::Compares(constant, accepted) => {
                let prefixes = constant.format.parse_prefixes(values, constant.class);
                let test = |row: usize| {
                    if prefixes[row] != SortKeyPrefix::INVALID {
                        return accepted[(constant.compare_value(prefixes[row], values, row) as i8 + 1) as usize];
                    }
                    if !is_missing(values.get(row)) {
                        diagnostics.errors.push((row, constant.build_row_error(values.get(row))));
                    }
                    false
                };
                rows.map(test).collect()
            }
        }
    }
}

/// Evaluates `predicate` on a field. Only an ordering comparison can fail.
pub fn build_predicate_function(predicate: FieldPredicate) -> ScalarFunction {
    let builder = ScalarFunction::builder("match_field")
        .with_errors_if(matches!(predicate, FieldPredicate::Compares(..)))
        .with_null_handling();
    builder.build_with_state(DataType::Boolean, predicate, |predicate, arguments, context| {
        let [field] = unpack_arguments(arguments);
        let mut results = predicate.evaluate_rows(field.as_strings(), &mut context.diagnostics);
        if field.nulls.has_nulls() {
            results.iter_mut().enumerate().for_each(|(row, result)| *result &= !field.nulls.is_null(row));
        }
        context.set_result_column(Column { values: ColumnValues::Boolean(results), nulls: field.nulls })
    })
}
