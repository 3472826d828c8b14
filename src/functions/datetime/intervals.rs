//! Intervals, and date and timestamp arithmetic.

use super::calendar::{
    DateTimeUnit, MICROS_PER_DAY, MICROS_PER_SECOND, check_timestamp_range, convert_micros_to_datetime,
    format_range_error,
};
use crate::error::message::usage;
use crate::expr::{CallBuilder, Expr, ScalarOperator, into_integers, unpack_arguments};
use crate::functions::call_function;
use crate::functions::casts::cast_implicitly;
use crate::types::DataType;
use crate::vector::Rounding;
use anyhow::Result;
use chrono::Months;

/// Binds `INTERVAL count unit`.
pub fn bind_interval(count: Expr, unit: &str) -> Result<Expr> {
    let (length, data_type) = match DateTimeUnit::from_name(unit)? {
        DateTimeUnit::Months(months) => (months, DataType::IntervalMonths),
        DateTimeUnit::Fixed(length) => (length, DataType::IntervalMicros),
    };
    // Only seconds and milliseconds keep the fractional part of `count`.
    let steps = match data_type == DataType::IntervalMicros && [1000, MICROS_PER_SECOND].contains(&length) {
        true => call_function("round", [call_function("*", [count, Expr::from_integer(length)])?])?,
        false => call_function("*", [call_function("trunc", [count])?, Expr::from_integer(length)])?,
    };
    Ok(steps.with_data_type(data_type))
}

pub fn bind_interval_product(call: CallBuilder, data_type: DataType) -> Result<Expr> {
    let (intervals, factors): (Vec<_>, Vec<_>) =
        call.arguments.into_iter().partition(|term| term.data_type().is_interval());
    let [factor] = &factors[..] else { return Err(usage!("two intervals cannot be multiplied")) };
    Ok(call_function(
        "*",
        [intervals[0].with_data_type(DataType::Decimal), cast_implicitly(factor.clone(), DataType::Decimal)?],
    )?
    .with_data_type(data_type))
}

/// Binds `+` or `-` where at least one operand is a date or a timestamp.
pub fn bind_temporal_arithmetic(mut call: CallBuilder) -> Result<Expr> {
    let sign = if call.operator == Some(ScalarOperator::Plus) { 1 } else { -1 };
    if sign == 1 && !call.get_argument_type(0).is_temporal() {
        call.arguments.reverse();
    }
    let [time, step] = [0, 1].map(|index| call.arguments[index].clone());
    let difference = |data_type: DataType, result: DataType| {
        let terms = [cast_implicitly(time.clone(), data_type)?, cast_implicitly(step.clone(), data_type)?]
            .map(|term| term.with_data_type(DataType::Decimal));
        Ok(call_function("-", terms)?.with_data_type(result))
    };
    let (data_type, unit) = match (time.data_type(), step.data_type()) {
        (DataType::Date, DataType::Unknown) if step.as_constant_bytes().is_none() => {
            return Ok(Expr::new_null(DataType::Date));
        }
        (left, right) if sign == -1 && left.find_common_type(right) == Some(DataType::Date) => {
            return difference(DataType::Date, DataType::Decimal);
        }
        (left, right) if sign == -1 && left.find_common_type(right).is_some() => {
            return difference(DataType::TimestampTz, DataType::IntervalMicros);
        }
        (DataType::Date, DataType::Decimal) => (DataType::Date, MICROS_PER_DAY),
        (DataType::TimestampTz, right) if right.is_interval() => (DataType::TimestampTz, 1),
        (left, right) if left.is_temporal() && right.is_interval() => (DataType::Timestamp, 1),
        (left, right) => {
            return Err(usage!(
                "{} cannot take {} and {}; add or subtract an INTERVAL",
                call.name,
                left.to_noun_phrase(),
                right.to_noun_phrase()
            ));
        }
    };
    let step_type = step.data_type();
    let is_months = step_type == DataType::IntervalMonths;
    let name = if sign == 1 { "add_interval" } else { "subtract_interval" };
    let call =
        CallBuilder::new(name, [cast_implicitly(time, data_type)?, step]).with_option(data_type).with_option(step_type);
    call.with_errors().build_expr(data_type, move |arguments, context| {
        let amounts = arguments[1].clone().into_decimals();
        let are_integers =
            amounts.clone().compare_values(amounts.round_to_scale(0, Rounding::Floor), std::cmp::Ordering::is_eq);
        let [times, steps] = unpack_arguments(arguments).map(into_integers);
        let shifted = |row: usize| {
            let step = steps[row].checked_mul(sign).filter(|_| are_integers[row])?;
            if !is_months {
                return Some(check_timestamp_range(times[row].checked_add(step)?.checked_mul(unit)?)? / unit);
            }
            let (time, months) =
                (convert_micros_to_datetime(times[row]), Months::new(step.unsigned_abs().try_into().ok()?));
            let shifted = if step < 0 { time.checked_sub_months(months) } else { time.checked_add_months(months) };
            check_timestamp_range(shifted?.timestamp_micros())
        };
        context.try_build_integers(shifted, |row| {
            if are_integers[row] {
                format_range_error(row)
            } else {
                "date arithmetic requires an integer count of units".into()
            }
        })
    })
}
