//! Casts, and parsing of input fields into typed columns.

use super::datetime::{self, MICROS_PER_DAY};
use super::{call_function, formatting, json};
use crate::error::message::{quote_value, usage};
use crate::error::{Error, Hint};
use crate::expr::{CallBuilder, EvaluationCost, Expr, KernelContext, into_doubles, into_integers, unpack_arguments};
use crate::types::DataType;
use crate::vector::string::{Span, StringVector, trim_spaces};
use crate::vector::value::date::parse_year_first;
use crate::vector::value::is_missing;
use crate::vector::value::number::{ParsedDecimal, is_numeric_code};
use crate::vector::value::pattern::DatePattern;
use crate::vector::value::simd_decimal::DecimalSyntax;
use crate::vector::{Column, ColumnValues, DecimalVector, NullMask, Rounding};
use anyhow::Result;

/// The target type of a `CAST` or of a column declaration.
#[derive(Clone, Copy)]
pub enum CastTarget {
    Plain(DataType),
    /// A fixed-width integer.
    Integer {
        bits: u32,
        is_signed: bool,
    },
    Decimal {
        precision: u32,
        scale: u32,
    },
}

/// The result of a value that cannot be cast.
#[derive(Clone, Copy, PartialEq)]
pub enum CastFailureMode {
    BadRow,
    Null,
}

/// The components of a parsed time that may be discarded if the target type cannot represent them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TimeTruncation {
    /// For an input column.
    Nothing,
    /// For a literal that is coerced to DATE.
    TimeOfDay,
    /// For an explicit cast. As in DuckDB, the local time is kept.
    TimeOfDayAndOffset,
}

/// Options for parsing strings as `data_type`.
#[derive(Clone)]
pub struct StringParser {
    pub data_type: DataType,
    pub decimal_mark: u8,
    pub pattern: Option<DatePattern>,
    /// Whether markers such as `NA` are NULL.
    pub has_missing_values: bool,
    pub truncation: TimeTruncation,
    /// Whether a numeric code such as `02134` is an error. It is set if the type was inferred.
    pub rejects_codes: bool,
    /// The suffix of an error message such as "x is not a number".
    pub detail: String,
    pub hint: Hint,
}

impl CastTarget {
    pub fn data_type(self) -> DataType {
        if let Self::Plain(data_type) = self { data_type } else { DataType::Decimal }
    }

    /// Parses one of DuckDB's type names.
    pub fn from_name(name: &str) -> Option<Self> {
        let name = name.to_uppercase();
        let (name, sizes) = name.trim_end_matches(')').split_once('(').unwrap_or((&name, ""));
        let sizes = sizes.split_terminator(',').map(|size| size.trim().parse().ok()).collect::<Option<Vec<u32>>>()?;
        let integer = |bits| Self::Integer { bits, is_signed: !name.starts_with('U') };
        Some(match (name.trim(), &sizes[..]) {
            ("TINYINT" | "INT1" | "UTINYINT", []) => integer(8),
            ("SMALLINT" | "INT2" | "INT16" | "SHORT" | "USMALLINT", []) => integer(16),
            ("INT" | "INTEGER" | "INT4" | "INT32" | "SIGNED" | "UINTEGER", []) => integer(32),
            ("BIGINT" | "INT8" | "INT64" | "LONG" | "UBIGINT", []) => integer(64),
            ("HUGEINT" | "INT128" | "UHUGEINT", []) => integer(128),
            ("DECIMAL" | "NUMERIC", []) => Self::Decimal { precision: 18, scale: 3 },
            ("DECIMAL" | "NUMERIC", &[precision @ 1..=38]) => Self::Decimal { precision, scale: 0 },
            ("DECIMAL" | "NUMERIC", &[precision @ 1..=38, scale]) if scale <= precision => {
                Self::Decimal { precision, scale }
            }
            ("DOUBLE" | "DOUBLE PRECISION" | "FLOAT8" | "FLOAT" | "FLOAT4" | "REAL", []) => {
                Self::Plain(DataType::Double)
            }
            ("VARCHAR" | "TEXT" | "STRING" | "CHAR" | "BPCHAR" | "CHARACTER VARYING", [] | [_]) => {
                Self::Plain(DataType::Varchar)
            }
            ("BOOLEAN" | "BOOL" | "LOGICAL", []) => Self::Plain(DataType::Boolean),
            ("DATE", []) => Self::Plain(DataType::Date),
            ("TIMESTAMP" | "DATETIME" | "TIMESTAMP WITHOUT TIME ZONE", []) => Self::Plain(DataType::Timestamp),
            ("TIMESTAMPTZ" | "TIMESTAMP WITH TIME ZONE", []) => Self::Plain(DataType::TimestampTz),
            _ => return None,
        })
    }
}

/// Coerces `value` to `data_type`. A value that cannot be converted is a row error.
pub fn cast_implicitly(value: Expr, data_type: DataType) -> Result<Expr> {
    let value = if data_type == DataType::Varchar { check_untyped_column(value)? } else { value };
    let truncation = if is_untyped_column(&value) { TimeTruncation::Nothing } else { TimeTruncation::TimeOfDay };
    build_cast_expr(value, data_type, CastFailureMode::BadRow, truncation)
}

/// `value`, for an operation whose result depends on its type: a comparison, an order or a grouping.
pub fn check_comparable_type(value: Expr, operation: &str) -> Result<Expr> {
    if value.data_type() == DataType::Json {
        Err(build_json_argument_error(operation))
    } else {
        check_untyped_column(value)
    }
}

pub fn build_json_argument_error(operation: &str) -> anyhow::Error {
    usage!(
        "{operation} does not take a JSON array or object; use unnest for its elements, a.b for a key, or CAST(... AS VARCHAR) for its text"
    )
}

/// A column that was all NULL in the sample is treated as strings. A number or a date in it is a fatal error.
fn check_untyped_column(value: Expr) -> Result<Expr> {
    if !is_untyped_column(&value) {
        return Ok(value);
    }
    CallBuilder::new("check_untyped", [value]).with_errors().build_expr(DataType::Unknown, |mut arguments, context| {
        let texts = arguments[0].as_strings();
        for row in (0..texts.len()).filter(|&row| is_number_or_date(texts.get(row))) {
            context.abort_query(row, || {
                let value = quote_value(texts.get(row));
                format!("{value} is used as text, in a column that was all NULL in the sample; declare the column with types=")
            });
        }
        arguments.remove(0).values
    })
}

/// Whether type inference would classify `text` as a number or a time.
pub(super) fn is_number_or_date(text: &[u8]) -> bool {
    ParsedDecimal::parse(text, b'.').is_some() && !is_numeric_code(text)
        || parse_year_first(trim_spaces(text)).is_some()
}

/// Whether `value` is an input column whose type could not be inferred.
fn is_untyped_column(value: &Expr) -> bool {
    value.data_type() == DataType::Unknown && value.as_literal().is_none()
}

/// Binds `CAST` or `TRY_CAST`.
pub fn cast_explicitly(value: Expr, target: CastTarget, failure: CastFailureMode) -> Result<Expr> {
    let value = if value.data_type() == DataType::Json {
        json::bind_json_unquote(value, DataType::Varchar, false)?
    } else {
        value
    };
    // The scale, the inclusive lower bound and the exclusive upper bound.
    let (decimals, min, end) = match target {
        CastTarget::Plain(data_type) => {
            return build_cast_expr(value, data_type, failure, TimeTruncation::TimeOfDayAndOffset);
        }
        CastTarget::Integer { bits, is_signed } => {
            let end = num_bigint::BigInt::from(1) << (bits - u32::from(is_signed));
            (0, if is_signed { format!("-{end}") } else { "0".into() }, end.to_string())
        }
        CastTarget::Decimal { precision, scale } => {
            (scale, format!("-{}e-{scale}", "9".repeat(precision as usize)), format!("1e{}", precision - scale))
        }
    };
    let exact = match value.data_type() {
        // DuckDB rounds half to even only in this cast.
        DataType::Double if decimals == 0 => {
            CallBuilder::new("round_half_even", [value]).build_expr(DataType::Decimal, |arguments, _| {
                let [values] = unpack_arguments(arguments).map(into_doubles);
                ColumnValues::Number(DecimalVector::from_doubles(&Vec::from_iter(
                    values.into_iter().map(f64::round_ties_even),
                )))
            })?
        }
        _ => build_cast_expr(value, DataType::Decimal, failure, TimeTruncation::Nothing)?,
    };
    let bounds =
        [min, end].map(|bound| cast_implicitly(Expr::from_string(bound, DataType::Varchar), DataType::Decimal));
    let [min, end] = bounds.map(|bound| bound.expect("the bound is a valid decimal"));
    let call =
        CallBuilder::new(failure.to_function_name(), [exact, min, end]).with_option(format_args!("scale {decimals}"));
    call.with_errors_if(failure == CastFailureMode::BadRow).build_expr(DataType::Decimal, move |arguments, context| {
        let [values, min, end] = unpack_arguments(arguments).map(Column::into_decimals);
        let values = values.round_to_scale(decimals as i32, Rounding::HalfAwayFromZero);
        let are_low = values.clone().compare_values(min, std::cmp::Ordering::is_lt);
        let are_high = values.clone().compare_values(end, std::cmp::Ordering::is_ge);
        for row in (0..context.row_count).filter(|&row| are_low[row] || are_high[row]) {
            context.report_bad_row(row, || String::from("a number is out of range for the type that it is cast to"));
        }
        ColumnValues::Number(values)
    })
}

impl CastFailureMode {
    fn to_function_name(self) -> &'static str {
        if self == Self::Null { "try_cast" } else { "cast" }
    }
}

fn build_cast_expr(value: Expr, to: DataType, failure: CastFailureMode, truncation: TimeTruncation) -> Result<Expr> {
    use DataType::*;
    let from = value.data_type();
    let mut call =
        CallBuilder::new(failure.to_function_name(), [value.clone()]).with_option(format_args!("{from} AS {to}"));
    // Only time parsing depends on `truncation`, so other casts that differ in it are equal.
    if matches!(from, Varchar | Unknown) && matches!(to, Date | Timestamp) {
        call = call.with_option(truncation);
    }
    match (from, to) {
        _ if from == to => Ok(value),
        _ if value.as_literal().is_some() && value.as_constant_bytes().is_none() => Ok(Expr::new_null(to)),
        (Unknown, Varchar) | (Timestamp, TimestampTz) | (TimestampTz, Timestamp) => Ok(value.with_data_type(to)),
        (Varchar | Unknown, Double) => {
            build_cast_expr(build_cast_expr(value, Decimal, failure, truncation)?, Double, failure, truncation)
        }
        (Varchar | Unknown, Decimal | Boolean | Date | Timestamp | TimestampTz) => {
            let is_untyped = is_untyped_column(&value);
            let hint =
                if value.as_literal().is_some() || is_untyped { "" } else { "; TRY_CAST gives NULL for such a value" };
            let parser = StringParser {
                data_type: to,
                decimal_mark: b'.',
                pattern: None,
                has_missing_values: is_untyped,
                truncation,
                rejects_codes: false,
                detail: hint.into(),
                hint: Hint::new(),
            };
            parser.bind_string_parser(call, failure)
        }
        (_, Varchar) => formatting::format_as_string(value),
        (Decimal, Double) => {
            call.with_errors_if(failure == CastFailureMode::BadRow).build_expr(Double, |mut arguments, context| {
                context.build_doubles(arguments.remove(0).into_decimals().to_nearest_doubles(), "a cast")
            })
        }
        (Double, Decimal) => call.build_expr(Decimal, |mut arguments, _| {
            ColumnValues::Number(DecimalVector::from_doubles(&into_doubles(arguments.remove(0))))
        }),
        (Boolean, Decimal | Double) => build_cast_expr(
            call_function(
                "if",
                [
                    value.clone(),
                    Expr::from_integer(1),
                    super::build_value_or_null(&call_function("not", [value])?, &Expr::from_integer(0))?,
                ],
            )?,
            to,
            failure,
            truncation,
        ),
        (Decimal | Double, Boolean) => call_function("<>", [value, Expr::from_integer(0)]),
        (Date, Timestamp | TimestampTz) => call.build_expr(to, |mut arguments, context| {
            let days = into_integers(arguments.remove(0));
            context.build_integers(|row| days[row] * MICROS_PER_DAY)
        }),
        (Timestamp | TimestampTz, Date) => call.build_expr(Date, |mut arguments, context| {
            let times = into_integers(arguments.remove(0));
            context.build_integers(|row| times[row].div_euclid(MICROS_PER_DAY))
        }),
        _ => {
            let hint = if from.is_numeric() && to.is_temporal() {
                "; to_timestamp takes seconds, and strptime any format"
            } else {
                ""
            };
            Err(usage!("{} cannot be cast to {}{hint}", from.to_noun_phrase(), to.to_noun_phrase()))
        }
    }
}

/// Returns `field` as a string, with the empty string and `\N` as NULL.
pub fn bind_string_field(field: Expr, data_type: DataType) -> Result<Expr> {
    bind_null_mask(CallBuilder::new("string_field", [field]), data_type, |texts| {
        // Fast path: no value can be NULL if every length is over 2.
        if texts.spans.iter().fold(true, |are_longer, span| are_longer & (span.end - span.start > 2)) {
            return NullMask::NONE;
        }
        let is_null = |span: &Span| span.len() <= 2 && matches!(&texts.text[span.range()], b"" | br"\N");
        NullMask::from_flags(texts.spans.iter().map(is_null))
    })
}

/// Returns a typed column's `field` unparsed, with missing-value markers such as `NA` as NULL.
pub fn bind_null_if_missing(field: Expr) -> Result<Expr> {
    bind_null_mask(CallBuilder::new("null_if_missing", [field]), DataType::Varchar, |texts| {
        let may_be_missing = |row: usize| !texts.get(row).last().is_some_and(u8::is_ascii_digit);
        NullMask::from_flags((0..texts.len()).map(|row| may_be_missing(row) && is_missing(texts.get(row))))
    })
}

fn bind_null_mask(call: CallBuilder, data_type: DataType, find: fn(&StringVector) -> NullMask) -> Result<Expr> {
    call.with_cost(EvaluationCost::Low).build_expr(data_type, move |mut arguments, context| {
        context.nulls = find(arguments[0].as_strings());
        arguments.remove(0).values
    })
}

pub fn parse_boolean(text: &[u8]) -> Option<bool> {
    let is_among = |words: [&str; 5]| words.iter().any(|word| trim_spaces(text).eq_ignore_ascii_case(word.as_bytes()));
    (is_among(["true", "t", "yes", "y", "1"]).then_some(true))
        .or(is_among(["false", "f", "no", "n", "0"]).then_some(false))
}

impl StringParser {
    pub fn bind_string_parser(self, call: CallBuilder, failure: CastFailureMode) -> Result<Expr> {
        call.with_errors_if(failure == CastFailureMode::BadRow).build_expr(self.data_type, move |arguments, context| {
            let texts = arguments[0].as_strings();
            let syntax = DecimalSyntax { mark: self.decimal_mark, allows_leading_zeros: !self.rejects_codes };
            match self.data_type {
                DataType::Decimal => ColumnValues::Number(DecimalVector::parse(texts, syntax, |row| {
                    if self.rejects_codes && is_numeric_code(texts.get(row)) {
                        context.abort_query(row, || {
                            self.build_error(format!(
                                "{} looks like a code and not a number",
                                quote_value(texts.get(row))
                            ))
                        });
                    }
                    let number = ParsedDecimal::parse(texts.get(row), self.decimal_mark)
                        .filter(|number| number.fits_precision_limits(1));
                    number.or_else(|| self.handle_unparsable_value(texts, row, context))
                })),
                DataType::Boolean => {
                    let parse = |row| {
                        parse_boolean(texts.get(row)).or_else(|| self.handle_unparsable_value(texts, row, context))
                    };
                    ColumnValues::Boolean((0..texts.len()).map(parse).map(Option::unwrap_or_default).collect())
                }
                _ => {
                    let parse = |row| {
                        self.parse_time(texts.get(row)).or_else(|| self.handle_unparsable_value(texts, row, context))
                    };
                    ColumnValues::Number(DecimalVector::from_integers(
                        (0..texts.len()).map(parse).map(Option::unwrap_or_default).collect(),
                    ))
                }
            }
        })
    }

    /// Returns epoch days for DATE, and epoch microseconds otherwise.
    #[inline(always)]
    pub fn parse_time(&self, text: &[u8]) -> Option<i64> {
        if self.pattern.is_none()
            && let Some(days) = datetime::parse_iso_date(text)
        {
            return Some(if self.data_type == DataType::Date { days } else { days * MICROS_PER_DAY });
        }
        self.parse_time_slow(text)
    }

    #[inline(never)]
    fn parse_time_slow(&self, text: &[u8]) -> Option<i64> {
        let mut time = match &self.pattern {
            Some(pattern) => pattern.parse(trim_spaces(text))?,
            None => parse_year_first(trim_spaces(text))?,
        };
        if time.offset.is_some() && self.data_type != DataType::TimestampTz {
            time = (self.truncation == TimeTruncation::TimeOfDayAndOffset).then(|| time.to_local())?;
        }
        let microseconds = datetime::to_epoch_micros(time)?;
        match self.data_type {
            DataType::Date if self.truncation == TimeTruncation::Nothing && microseconds % MICROS_PER_DAY != 0 => None,
            DataType::Date => Some(microseconds.div_euclid(MICROS_PER_DAY)),
            _ => Some(microseconds),
        }
    }

    #[inline(never)]
    fn handle_unparsable_value<T>(&self, texts: &StringVector, row: usize, context: &mut KernelContext) -> Option<T> {
        let text = texts.get(row);
        if self.has_missing_values && is_missing(text) {
            context.set_null(row);
            return None;
        }
        context.report_bad_row(row, || match ParsedDecimal::parse(text, self.decimal_mark) {
            Some(_) if self.data_type == DataType::Decimal => Error::invalid_data(format!(
                "cannot compute with {}: {}",
                quote_value(text),
                ParsedDecimal::describe_precision_limits()
            )),
            _ => self.build_error(format!("{} is not {}", quote_value(text), self.data_type.to_noun_phrase())),
        });
        None
    }

    fn build_error(&self, problem: String) -> Error {
        Error { hint: self.hint.clone(), ..Error::invalid_data(problem + &self.detail) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Casts the string `input` to each of `type_names` in turn, and formats the result.
    fn cast_constant(input: &str, type_names: &[&str], failure: CastFailureMode) -> Result<String> {
        let cast = |value, name: &&str| cast_explicitly(value, CastTarget::from_name(name).unwrap(), failure);
        let value = type_names.iter().try_fold(Expr::from_string(input, DataType::Varchar), cast)?;
        let formatted = formatting::format_as_string(value)?;
        Ok(String::from_utf8_lossy(formatted.as_constant_bytes().unwrap_or(b"NULL")).into())
    }

    #[test]
    fn casts_round_and_truncate() {
        let cases: [(_, &[_], _); 8] = [
            ("2.5", &["INTEGER"], "3"),
            ("2.5", &["DOUBLE", "INTEGER"], "2"),
            ("-128", &["TINYINT"], "-128"),
            ("1.005", &["DECIMAL(4, 2)"], "1.01"),
            (" Yes", &["BOOLEAN", "INTEGER"], "1"),
            ("2024-02-29 23:59:59", &["DATE"], "2024-02-29"),
            ("2024-01-01 01:00:00+02:00", &["TIMESTAMP"], "2024-01-01 01:00:00"),
            ("2024-01-01 01:00:00+02:00", &["TIMESTAMPTZ", "DATE"], "2023-12-31"),
        ];
        for (input, type_names, expected) in cases {
            let actual = cast_constant(input, type_names, CastFailureMode::BadRow).unwrap();
            assert_eq!(actual, expected, "{input} as {type_names:?}");
        }
    }

    #[test]
    fn invalid_value_fails_cast_and_is_null_in_try_cast() {
        let cases = [
            ("128", "TINYINT"),
            ("-1", "UINTEGER"),
            ("99.95", "DECIMAL(3, 1)"),
            ("x", "DOUBLE"),
            ("2023-02-29", "DATE"),
        ];
        for (input, type_name) in cases {
            assert!(cast_constant(input, &[type_name], CastFailureMode::BadRow).is_err(), "{input} as {type_name}");
            assert_eq!(cast_constant(input, &[type_name], CastFailureMode::Null).unwrap(), "NULL");
        }
    }

    #[test]
    fn invalid_type_names_are_rejected() {
        for name in ["DECIMAL(39)", "DECIMAL(2, 3)", "INTEGER(4)", "BLOB"] {
            assert!(CastTarget::from_name(name).is_none(), "{name}");
        }
    }

    #[test]
    fn casts_are_equal_only_if_their_behaviour_is() {
        let (_, column) = Expr::new_column(DataType::Varchar);
        let explicit =
            |data_type, failure| cast_explicitly(column.clone(), CastTarget::Plain(data_type), failure).unwrap();
        let implicit = |data_type| cast_implicitly(column.clone(), data_type).unwrap();
        assert_eq!(explicit(DataType::Decimal, CastFailureMode::BadRow), implicit(DataType::Decimal));
        assert_ne!(explicit(DataType::Decimal, CastFailureMode::Null), implicit(DataType::Decimal));
        // Only the explicit cast discards a UTC offset.
        assert_ne!(explicit(DataType::Timestamp, CastFailureMode::BadRow), implicit(DataType::Timestamp));
    }
}
