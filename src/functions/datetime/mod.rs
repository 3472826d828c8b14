//! Date and time functions. The session time zone is UTC, and the supported years are 1 to 9999.

mod calendar;
mod formats;
mod intervals;

pub use calendar::{MICROS_PER_DAY, convert_micros_to_datetime, parse_iso_date, to_epoch_micros};
pub use formats::{compile_input_format, compile_output_format};
pub use intervals::{bind_interval, bind_interval_product, bind_temporal_arithmetic};

use super::call_function;
use super::casts::cast_implicitly;
use super::registry::ScalarFunctionDefinition;
use super::signature::ArgumentType::{Any, AnyTimestamp};
use super::signature::{DECIMAL, Signature, VARCHAR};
use crate::error::message::{quote_value, usage};
use crate::expr::{CallBuilder, Expr, into_integers, unpack_arguments};
use crate::types::DataType;
use crate::vector::value::zone::TimeZoneRules;
use anyhow::Result;
use calendar::{
    DateTimeUnit, MICROS_PER_SECOND, MICROS_PER_WEEK, check_timestamp_range, convert_micros_to_date,
    convert_ymd_to_epoch_days, format_range_error,
};
use chrono::{Datelike, NaiveDate};
use formats::{has_zone_specifier, translate_format};

pub const FUNCTIONS: &[ScalarFunctionDefinition] = &[
    ScalarFunctionDefinition {
        names: &[
            "year",
            "quarter",
            "month",
            "week",
            "day",
            "hour",
            "minute",
            "second",
            "isodow",
            "dayofweek",
            "dayofyear",
            "isoyear",
        ],
        parameters: "time",
        signature: Signature::exact(&[AnyTimestamp]),
        description: "The date part, as an integer. `week` is the ISO week. `isodow` is 1 on Monday, and `dayofweek` is 0 on Sunday.",
        bind: |call| match &*call.name {
            "year" => bind_date_part(call, |day| day.year()),
            "quarter" => bind_date_part(call, |day| day.quarter() as i32),
            "month" => bind_date_part(call, |day| day.month() as i32),
            "week" => bind_date_part(call, |day| day.iso_week().week() as i32),
            "day" => bind_date_part(call, |day| day.day() as i32),
            "isodow" => bind_date_part(call, |day| day.weekday().number_from_monday() as i32),
            "dayofweek" => bind_date_part(call, |day| day.weekday().num_days_from_sunday() as i32),
            "dayofyear" => bind_date_part(call, |day| day.ordinal() as i32),
            "isoyear" => bind_date_part(call, |day| day.iso_week().year()),
            "hour" => bind_timestamp_transform(call, DataType::Decimal, |time| {
                time.rem_euclid(MICROS_PER_DAY) / (3600 * MICROS_PER_SECOND)
            }),
            "minute" => bind_timestamp_transform(call, DataType::Decimal, |time| {
                time.rem_euclid(3600 * MICROS_PER_SECOND) / (60 * MICROS_PER_SECOND)
            }),
            _ => bind_timestamp_transform(call, DataType::Decimal, |time| {
                time.rem_euclid(60 * MICROS_PER_SECOND) / MICROS_PER_SECOND
            }),
        },
    },
    ScalarFunctionDefinition {
        names: &["dayname", "monthname"],
        parameters: "time",
        signature: Signature::exact(&[AnyTimestamp]),
        description: "The English name, such as `Friday` or `January`",
        bind: |mut call| {
            let format = if &*call.name == "dayname" { "%A" } else { "%B" };
            call_function("strftime", [call.arguments.remove(0), Expr::from_string(format, DataType::Varchar)])
        },
    },
    ScalarFunctionDefinition {
        names: &["date_part", "extract"],
        parameters: "part, time",
        signature: Signature::exact(&[VARCHAR, Any]),
        description: "The date part named by `part`: a function name from `year` to `isoyear` above, or `epoch`. Also `extract(part FROM time)`.",
        bind: |mut call| {
            let part = call.require_constant(0)?.to_lowercase();
            let name = match part.trim_end_matches('s') {
                "dow" => "dayofweek",
                "doy" => "dayofyear",
                name if name == "epoch" || FUNCTIONS[0].names.contains(&name) => name,
                _ => return Err(usage!("the part {} is not supported", quote_value(part))),
            };
            call_function(name, [call.arguments.remove(1)])
        },
    },
    ScalarFunctionDefinition {
        names: &["date_trunc"],
        parameters: "unit, time",
        signature: Signature::exact(&[VARCHAR, AnyTimestamp]),
        description: "The timestamp truncated to a year, quarter, month, week, day, hour, minute or second",
        bind: |mut call| {
            let (unit, data_type) = (DateTimeUnit::from_name(&call.require_constant(0)?)?, call.get_argument_type(1));
            bind_timestamp_transform(call, data_type, move |time| unit.get_period_start(unit.get_period_index(time)))
        },
    },
    ScalarFunctionDefinition {
        names: &["date_diff", "datediff"],
        parameters: "unit, start, end",
        signature: Signature::exact(&[VARCHAR, AnyTimestamp, AnyTimestamp]),
        description: "The count of `unit` boundaries between `start` and `end`, or for weeks, of complete weeks",
        bind: |mut call| {
            let unit = DateTimeUnit::from_name(&call.require_constant(0)?)?;
            call.build_expr(DataType::Decimal, move |arguments, context| {
                let [starts, ends] = unpack_arguments(arguments).map(into_integers);
                context.build_integers(|row| match unit {
                    DateTimeUnit::Fixed(MICROS_PER_WEEK) => {
                        (ends[row].div_euclid(MICROS_PER_DAY) - starts[row].div_euclid(MICROS_PER_DAY)) / 7
                    }
                    _ => unit.get_period_index(ends[row]) - unit.get_period_index(starts[row]),
                })
            })
        },
    },
    ScalarFunctionDefinition {
        names: &["make_date"],
        parameters: "year, month, day",
        signature: Signature::exact(&[DECIMAL, DECIMAL, DECIMAL]),
        description: "The DATE with these components",
        bind: |call| {
            call.with_errors().build_expr(DataType::Date, |arguments, context| {
                let [years, months, days] = unpack_arguments(arguments).map(into_integers);
                let date = |row: usize| {
                    convert_ymd_to_epoch_days(
                        years[row].try_into().ok()?,
                        months[row].try_into().ok()?,
                        days[row].try_into().ok()?,
                    )
                };
                context.try_build_integers(date, |row| {
                    format!("{}-{}-{} is not a date", years[row], months[row], days[row])
                })
            })
        },
    },
    ScalarFunctionDefinition {
        names: &["strftime"],
        parameters: "time, format",
        signature: Signature::exact(&[AnyTimestamp, VARCHAR]),
        description: "`time` as a string in the constant `format`",
        bind: |mut call| {
            let zone_name = if call.get_argument_type(0) == DataType::TimestampTz { "UTC" } else { "" };
            let format = call.require_constant(1)?;
            let writer = compile_output_format(&translate_format(&format, ["%6f", "%3f", "%9f", "+00", zone_name])?)?;
            call.build_expr(DataType::Varchar, move |mut arguments, context| {
                let times = into_integers(arguments.remove(0));
                context
                    .build_strings(|row, out| _ = writer.format_datetime(convert_micros_to_datetime(times[row]), out))
            })
        },
    },
    ScalarFunctionDefinition {
        names: &["strptime", "try_strptime"],
        parameters: "string, format",
        signature: Signature::exact(&[VARCHAR, VARCHAR]),
        description: "The timestamp parsed with the constant `format`, which must include a year. `try_strptime` returns NULL on a parse error.",
        bind: |mut call| {
            let format = call.require_constant(1)?;
            let pattern = compile_input_format(&format)?;
            let data_type = if has_zone_specifier(&format) { DataType::TimestampTz } else { DataType::Timestamp };
            let can_fail = &*call.name == "strptime";
            call.with_errors_if(can_fail).build_expr(data_type, move |arguments, context| {
                let texts = arguments[0].as_strings();
                context.try_build_integers(
                    |row| to_epoch_micros(pattern.parse_timestamp_strict(texts.get(row).trim_ascii())?),
                    |row| {
                        format!(
                            "{} does not fit {}; try_strptime returns NULL for such a string",
                            quote_value(texts.get(row)),
                            quote_value(&format)
                        )
                    },
                )
            })
        },
    },
    ScalarFunctionDefinition {
        names: &["to_timestamp"],
        parameters: "seconds",
        signature: Signature::exact(&[DECIMAL]),
        description: "The TIMESTAMPTZ at `seconds` after the Unix epoch",
        bind: |mut call| bind_epoch_to_timestamp(call.arguments.remove(0), MICROS_PER_SECOND, DataType::TimestampTz),
    },
    ScalarFunctionDefinition {
        names: &["epoch"],
        parameters: "time",
        signature: Signature::exact(&[Any]),
        description: "The seconds since the Unix epoch, or the length in seconds of a difference of two timestamps",
        bind: |mut call| {
            let time = call.arguments.remove(0);
            let microseconds = if time.data_type() == DataType::IntervalMicros {
                time
            } else {
                cast_implicitly(time, DataType::TimestampTz)?
            };
            call_function(
                "*",
                [
                    microseconds.with_data_type(DataType::Decimal),
                    cast_implicitly(Expr::from_string("1e-6", DataType::Varchar), DataType::Decimal)?,
                ],
            )
        },
    },
    ScalarFunctionDefinition {
        names: &["epoch_ms"],
        parameters: "x",
        signature: Signature::exact(&[Any]),
        description: "The epoch milliseconds of a date or timestamp, or the TIMESTAMP at `x` epoch milliseconds",
        bind: |mut call| match call.arguments.remove(0) {
            time if time.data_type().is_temporal() => bind_timestamp_transform(
                CallBuilder::new("epoch_ms", [cast_implicitly(time, DataType::TimestampTz)?]),
                DataType::Decimal,
                |time| time.div_euclid(1000),
            ),
            count => bind_epoch_to_timestamp(count, 1000, DataType::Timestamp),
        },
    },
    ScalarFunctionDefinition {
        names: &["timezone"],
        parameters: "zone, time",
        signature: Signature::exact(&[VARCHAR, AnyTimestamp]),
        description: "A TIMESTAMPTZ as the local TIMESTAMP in `zone`, or a local TIMESTAMP as TIMESTAMPTZ. Also `time AT TIME ZONE zone`.",
        bind: |mut call| {
            let name = call.require_constant(0)?;
            let zone = TimeZoneRules::from_name(&name)
                .ok_or_else(|| usage!("{} is not an IANA time zone such as Asia/Shanghai", quote_value(name)))?;
            let has_time_zone = call.get_argument_type(1) == DataType::TimestampTz;
            call.with_option(has_time_zone).with_errors().build_expr(
                if has_time_zone { DataType::Timestamp } else { DataType::TimestampTz },
                move |mut arguments, context| {
                    let times = into_integers(arguments.remove(0));
                    let offset = |time| {
                        if has_time_zone {
                            zone.get_utc_offset(time).local_minus_utc()
                        } else {
                            -zone.resolve_local_offset(time)
                        }
                    };
                    context.try_build_integers(
                        |row| {
                            check_timestamp_range(
                                times[row]
                                    + i64::from(offset(convert_micros_to_datetime(times[row]))) * MICROS_PER_SECOND,
                            )
                        },
                        format_range_error,
                    )
                },
            )
        },
    },
];

#[inline]
fn bind_timestamp_transform(
    call: CallBuilder,
    data_type: DataType,
    compute: impl Fn(i64) -> i64 + Send + Sync + 'static,
) -> Result<Expr> {
    call.build_expr(data_type, move |mut arguments, context| {
        let times = into_integers(arguments.remove(0));
        context.build_integers(|row| compute(times[row]))
    })
}

#[inline]
fn bind_date_part(call: CallBuilder, part: impl Fn(NaiveDate) -> i32 + Send + Sync + 'static) -> Result<Expr> {
    bind_timestamp_transform(call, DataType::Decimal, move |time| part(convert_micros_to_date(time)).into())
}

/// `unit` is in microseconds.
fn bind_epoch_to_timestamp(count: Expr, unit: i64, data_type: DataType) -> Result<Expr> {
    let microseconds = call_function("round", [call_function("*", [count, Expr::from_integer(unit)])?])?;
    CallBuilder::new("from_epoch_micros", [microseconds]).with_errors().build_expr(
        data_type,
        |mut arguments, context| {
            let times = into_integers(arguments.remove(0));
            let error_message =
                |row| format!("{}; to_timestamp takes seconds, and epoch_ms milliseconds", format_range_error(row));
            context.try_build_integers(|row| check_timestamp_range(times[row]), error_message)
        },
    )
}
