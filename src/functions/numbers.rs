//! Arithmetic. It is exact on decimals. Only division, functions such as `sqrt`, and casts produce doubles.

use super::casts::cast_implicitly;
use super::registry::ScalarFunctionDefinition;
use super::signature::ArgumentType::{Any, Numeric};
use super::signature::{DECIMAL, DOUBLE, Signature};
use super::{call_function, datetime};
use crate::error::message::usage;
use crate::expr::{CallBuilder, Expr, KernelContext, ScalarOperator, into_doubles, unpack_arguments};
use crate::types::DataType;
use crate::vector::{Column, ColumnValues, DecimalVector, Rounding};
use anyhow::Result;

pub const FUNCTIONS: &[ScalarFunctionDefinition] = &[
    ScalarFunctionDefinition {
        names: &["+", "-"],
        parameters: "a, b",
        signature: Signature::exact(&[Any, Any]),
        description: "The exact sum or difference. Also DATE ± days, DATE or TIMESTAMP ± `INTERVAL`, and DATE - DATE in days.",
        bind: |call| match call.operator {
            _ if call.arguments.iter().any(|term| term.data_type().is_temporal()) => {
                datetime::bind_temporal_arithmetic(call)
            }
            Some(ScalarOperator::Plus) => bind_arithmetic(call, DecimalVector::add_exact, |left, right| left + right),
            _ => bind_arithmetic(call, DecimalVector::subtract_exact, |left, right| left - right),
        },
    },
    ScalarFunctionDefinition {
        names: &["*"],
        parameters: "a, b",
        signature: Signature::exact(&[Any, Any]),
        description: "The exact product",
        bind: |call| match call.arguments.iter().map(Expr::data_type).find(|data_type| data_type.is_interval()) {
            Some(interval) => datetime::bind_interval_product(call, interval),
            None => bind_arithmetic(call, DecimalVector::multiply_exact, |left, right| left * right),
        },
    },
    ScalarFunctionDefinition {
        names: &["/"],
        parameters: "a, b",
        signature: Signature::exact(&[Numeric, Numeric]),
        description: "The quotient, rounded to the nearest DOUBLE. `/`, `//` and `%` return NULL for a zero divisor.",
        bind: |call| {
            if call.arguments.iter().any(|term| term.data_type() == DataType::Double) {
                return bind_double_arithmetic(call, |left, right| left / right);
            }
            call.with_errors().build_expr(DataType::Double, |arguments, context| {
                let [dividends, divisors] = unpack_arguments(arguments).map(Column::into_decimals);
                set_null_where_zero(&divisors, context);
                context.build_doubles(dividends.divide_to_doubles(divisors), "/")
            })
        },
    },
    ScalarFunctionDefinition {
        names: &["//"],
        parameters: "a, b",
        signature: Signature::exact(&[Numeric, Numeric]),
        description: "The quotient, truncated towards zero",
        bind: |call| bind_arithmetic(call, DecimalVector::divide_truncating, |left, right| (left / right).trunc()),
    },
    ScalarFunctionDefinition {
        names: &["%"],
        parameters: "a, b",
        signature: Signature::exact(&[Numeric, Numeric]),
        description: "The remainder of `//`",
        bind: |call| bind_arithmetic(call, DecimalVector::compute_remainders, |left, right| left % right),
    },
    ScalarFunctionDefinition {
        names: &["abs"],
        parameters: "x",
        signature: Signature::exact(&[Numeric]),
        description: "The absolute value",
        bind: |call| {
            let value = call.arguments[0].clone();
            call_function("greatest", [call_function("-", [Expr::from_integer(0), value.clone()])?, value])
        },
    },
    ScalarFunctionDefinition {
        names: &["round"],
        parameters: "x[, digits]",
        signature: Signature::optional(1, &[Numeric, DECIMAL]),
        description: "`x` rounded half away from zero to the constant `digits`. A DOUBLE is rounded as its shortest decimal representation.",
        bind: |call| bind_round(call, Rounding::HalfAwayFromZero),
    },
    ScalarFunctionDefinition {
        names: &["floor", "ceil", "ceiling", "trunc"],
        parameters: "x",
        signature: Signature::exact(&[Numeric]),
        description: "`x` rounded to an integer: down, up, or towards zero",
        bind: |call| match &*call.name {
            "floor" => bind_round(call, Rounding::Floor),
            "trunc" => bind_round(call, Rounding::TowardsZero),
            _ => bind_round(call, Rounding::Ceiling),
        },
    },
    ScalarFunctionDefinition {
        names: &["sqrt", "ln", "log10", "log2", "exp"],
        parameters: "x",
        signature: Signature::exact(&[DOUBLE]),
        description: "The square root, logarithm or exponential, as DOUBLE. An infinite or NaN result is a bad row.",
        bind: |call| {
            // The C library's results differ between platforms.
            let function = match &*call.name {
                "sqrt" => libm::sqrt,
                "ln" => libm::log,
                "log10" => libm::log10,
                "log2" => libm::log2,
                _ => libm::exp,
            };
            let name = call.name.clone();
            call.with_errors().build_expr(DataType::Double, move |arguments, context| {
                let [values] = unpack_arguments(arguments).map(into_doubles);
                context.build_doubles(values.into_iter().map(function).collect(), &name)
            })
        },
    },
    ScalarFunctionDefinition {
        names: &["pow", "power"],
        parameters: "x, y",
        signature: Signature::exact(&[DOUBLE, DOUBLE]),
        description: "`x` to the power `y`, as DOUBLE. An infinite or NaN result is a bad row.",
        bind: |call| bind_double_arithmetic(call, libm::pow),
    },
];

fn set_null_where_zero(divisors: &DecimalVector, context: &mut KernelContext) {
    divisors
        .compare_to_zero()
        .iter()
        .enumerate()
        .filter(|(_, sign)| sign.is_eq())
        .for_each(|(row, _)| context.set_null(row));
}

fn bind_arithmetic(
    mut call: CallBuilder,
    exact: fn(DecimalVector, DecimalVector) -> DecimalVector,
    inexact: fn(f64, f64) -> f64,
) -> Result<Expr> {
    if let Some(other) = call
        .arguments
        .iter()
        .map(Expr::data_type)
        .find(|data_type| data_type.find_common_type(DataType::Decimal).is_none())
    {
        let hint = if other == DataType::Varchar { "; if it holds numbers, write CAST(... AS DOUBLE)" } else { "" };
        return Err(usage!("{} needs numbers and is given {}{hint}", call.name, other.to_noun_phrase()));
    }
    if call.arguments.iter().any(|term| term.data_type() == DataType::Double) {
        return bind_double_arithmetic(call, inexact);
    }
    call.arguments =
        call.arguments.into_iter().map(|term| cast_implicitly(term, DataType::Decimal)).collect::<Result<_>>()?;
    let divides = call.operator.is_some_and(ScalarOperator::is_division);
    call.build_expr(DataType::Decimal, move |arguments, context| {
        let [left, right] = unpack_arguments(arguments).map(Column::into_decimals);
        if divides {
            set_null_where_zero(&right, context);
        }
        ColumnValues::Number(exact(left, right))
    })
}

fn bind_double_arithmetic(mut call: CallBuilder, operation: fn(f64, f64) -> f64) -> Result<Expr> {
    call.arguments =
        call.arguments.into_iter().map(|term| cast_implicitly(term, DataType::Double)).collect::<Result<_>>()?;
    let divides = call.operator.is_some_and(ScalarOperator::is_division);
    let name = call.name.clone();
    call.with_errors().build_expr(DataType::Double, move |arguments, context| {
        let [left, right] = unpack_arguments(arguments).map(Column::into_decimals);
        if divides {
            set_null_where_zero(&right, context);
        }
        let pairs = left.into_doubles_from_bits().into_iter().zip(right.into_doubles_from_bits());
        context.build_doubles(pairs.map(|(left, right)| operation(left, right)).collect(), &name)
    })
}

/// The result is a decimal, even if the argument is a double.
fn bind_round(mut call: CallBuilder, rounding: Rounding) -> Result<Expr> {
    let decimals = match call.require_constant(1)?.as_str() {
        "" => 0,
        digits => (digits.parse().ok().filter(|digits| (-400..=1100).contains(digits)))
            .ok_or_else(|| usage!("the digits argument of round must be an integer from -400 to 1100"))?,
    };
    call.arguments[0] = cast_implicitly(call.arguments[0].clone(), DataType::Decimal)?;
    call.build_expr(DataType::Decimal, move |mut arguments, _| {
        ColumnValues::Number(arguments.remove(0).into_decimals().round_to_scale(decimals, rounding))
    })
}
