//! Binds literals, operators and the other expression variants.

use super::expressions::ExprBinder;
use crate::error::message::{quote_value, usage};
use crate::expr::Expr;
use crate::frontend::sql::errors::{create_bind_error, create_unsupported_error, reject_unsupported_syntax};
use crate::functions::casts::{CastFailureMode, CastTarget, cast_explicitly, cast_implicitly};
use crate::functions::{build_conjunction, build_disjunction, call_function, datetime};
use crate::types::DataType;
use anyhow::Result;
use sqlparser::ast::{
    self, BinaryOperator, CaseWhen, CastKind, CeilFloorKind, DateTimeField, InTarget, Spanned, TrimWhereField,
    UnaryOperator, Value,
};

impl<'a> ExprBinder<'_, 'a> {
    fn bind_call(&mut self, name: &str, arguments: impl IntoIterator<Item = &'a ast::Expr>) -> Result<Expr> {
        let arguments = self.bind_exprs(arguments)?;
        self.binder.bind_checked_call(name, arguments)
    }

    fn bind_comparison(&mut self, name: &str, operands: impl IntoIterator<Item = &'a ast::Expr>) -> Result<Expr> {
        let operands = Vec::from_iter(operands);
        reject_chained_comparison(operands.iter().copied().take(2))?;
        self.bind_call(name, operands)
    }

    /// Called only by `bind_expr`, which limits the recursion depth and attaches the span to errors.
    pub(super) fn bind_expr_variant(&mut self, expr: &'a ast::Expr) -> Result<Expr> {
        let construct = match expr {
            ast::Expr::Identifier(name) => return self.bind_identifier(std::slice::from_ref(name)),
            ast::Expr::CompoundIdentifier(parts) => return self.bind_identifier(parts),
            ast::Expr::Nested(inner) => return self.bind_expr(inner),
            ast::Expr::Value(value) => return bind_literal(&value.value),
            ast::Expr::TypedString(ast::TypedString { data_type, value, uses_odbc_syntax: _ }) => {
                return cast_explicitly(
                    bind_literal(&value.value)?,
                    resolve_cast_target(data_type)?,
                    CastFailureMode::BadRow,
                );
            }
            ast::Expr::Interval(interval) => return self.bind_interval(interval),
            ast::Expr::Function(function) => return self.bind_function(function),
            ast::Expr::BinaryOp { left, op, right } => return self.bind_binary_op(left, op, right),
            ast::Expr::UnaryOp { op: UnaryOperator::Not, expr } => return self.bind_call("not", [&**expr]),
            ast::Expr::UnaryOp { op: UnaryOperator::Minus, expr } => {
                return call_function("*", [self.bind_expr(expr)?, Expr::from_integer(-1)]);
            }
            ast::Expr::UnaryOp { op: UnaryOperator::Plus, expr } => {
                return call_function("*", [self.bind_expr(expr)?, Expr::from_integer(1)]);
            }
            ast::Expr::UnaryOp { op, expr: _ } => &format!("the operator {op}"),
            ast::Expr::IsNull(value) | ast::Expr::IsUnknown(value) => return self.bind_call("is null", [&**value]),
            ast::Expr::IsNotNull(value) | ast::Expr::IsNotUnknown(value) => {
                return negate_if(self.bind_call("is null", [&**value])?, true);
            }
            ast::Expr::IsTrue(value)
            | ast::Expr::IsNotTrue(value)
            | ast::Expr::IsFalse(value)
            | ast::Expr::IsNotFalse(value) => {
                let predicate = negate_if(
                    self.bind_predicate(value)?,
                    matches!(expr, ast::Expr::IsFalse(_) | ast::Expr::IsNotFalse(_)),
                )?;
                return negate_if(
                    call_function("coalesce", [predicate, Expr::from_bool(false)])?,
                    matches!(expr, ast::Expr::IsNotTrue(_) | ast::Expr::IsNotFalse(_)),
                );
            }
            ast::Expr::IsDistinctFrom(left, right) | ast::Expr::IsNotDistinctFrom(left, right) => {
                let operands = self.bind_exprs([&**left, right])?;
                let are_null = build_conjunction(
                    operands.iter().map(|side| call_function("is null", [side.clone()])).collect::<Result<_>>()?,
                )?;
                return negate_if(
                    call_function("coalesce", [call_function("=", operands)?, are_null])?,
                    matches!(expr, ast::Expr::IsDistinctFrom(..)),
                );
            }
            ast::Expr::In { expr, target, negated: is_negated, global: false } => match target {
                InTarget::List(items) if !items.is_empty() => {
                    return negate_if(self.bind_comparison("in", [&**expr].into_iter().chain(items))?, *is_negated);
                }
                InTarget::Subquery(query) => return negate_if(self.bind_in_subquery(expr, query)?, *is_negated),
                InTarget::List(_) | InTarget::Unnest(_) | InTarget::Table { .. } => "IN without a list or a subquery",
            },
            ast::Expr::In { global: true, .. } => "GLOBAL IN",
            ast::Expr::Between { expr, negated: is_negated, low, high } => {
                reject_chained_comparison([&**expr, low, high])?;
                let (value, low, high) = (self.bind_expr(expr)?, self.bind_expr(low)?, self.bind_expr(high)?);
                let lower_bound_check = self.binder.bind_checked_call(">=", vec![value.clone(), low])?;
                let upper_bound_check = self.binder.bind_checked_call("<=", vec![value, high])?;
                return negate_if(build_conjunction(vec![lower_bound_check, upper_bound_check])?, *is_negated);
            }
            ast::Expr::Like { negated: is_negated, any: false, expr: text, pattern, escape_char }
            | ast::Expr::ILike { negated: is_negated, any: false, expr: text, pattern, escape_char } => {
                let name = if matches!(expr, ast::Expr::Like { .. }) { "like" } else { "ilike" };
                return negate_if(
                    self.bind_comparison(name, [&**text, pattern].into_iter().chain(escape_char.as_deref()))?,
                    *is_negated,
                );
            }
            ast::Expr::Like { any: true, .. } | ast::Expr::ILike { any: true, .. } => "LIKE ANY",
            ast::Expr::Cast { kind, expr, data_type, format: None } => {
                let failure = match kind {
                    CastKind::Cast | CastKind::DoubleColon => CastFailureMode::BadRow,
                    CastKind::TryCast | CastKind::SafeCast => CastFailureMode::Null,
                };
                let (value, target) = (self.bind_expr(expr)?, resolve_cast_target(data_type)?);
                return self.binder.bind_explicit_cast(value, target, failure);
            }
            ast::Expr::Cast { format: Some(_), .. } => "FORMAT in a cast",
            ast::Expr::AtTimeZone { timestamp, time_zone } => {
                return self.bind_call("timezone", [&**time_zone, timestamp]);
            }
            ast::Expr::Extract { field, syntax: _, expr } => {
                return call_function(
                    "extract",
                    [Expr::from_string(get_unit_name(field), DataType::Varchar), self.bind_expr(expr)?],
                );
            }
            ast::Expr::Ceil { expr, field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) } => {
                return self.bind_call("ceil", [&**expr]);
            }
            ast::Expr::Floor { expr, field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) } => {
                return self.bind_call("floor", [&**expr]);
            }
            ast::Expr::Ceil { .. } | ast::Expr::Floor { .. } => "a unit or a scale for floor and ceil",
            ast::Expr::Position { expr, r#in } => return self.bind_call("strpos", [&**r#in, expr]),
            ast::Expr::Substring { expr, substring_from, substring_for, special: _, shorthand: _ } => {
                let mut arguments =
                    self.bind_exprs([expr].into_iter().chain(substring_from).chain(substring_for).map(|part| &**part))?;
                if substring_from.is_none() && substring_for.is_some() {
                    arguments.insert(1, Expr::from_integer(1));
                }
                return call_function("substr", arguments);
            }
            ast::Expr::Trim { trim_where, trim_what, expr, trim_characters } => {
                let name = match trim_where {
                    None | Some(TrimWhereField::Both) => "trim",
                    Some(TrimWhereField::Leading) => "ltrim",
                    Some(TrimWhereField::Trailing) => "rtrim",
                };
                return self.bind_call(
                    name,
                    [&**expr].into_iter().chain(trim_what.as_deref()).chain(trim_characters.iter().flatten()),
                );
            }
            ast::Expr::Case { case_token: _, end_token: _, operand, conditions, else_result } => {
                return self.bind_case(operand.as_deref(), conditions, else_result.as_deref());
            }
            ast::Expr::Exists { subquery, negated: is_negated } => {
                return negate_if(self.bind_exists(subquery)?, *is_negated);
            }
            ast::Expr::Subquery(query) => return self.bind_scalar_subquery(query),
            ast::Expr::CompoundFieldAccess { .. } | ast::Expr::JsonAccess { .. } => {
                "a subscript, or a dot after anything but a name,"
            }
            ast::Expr::IsJson { .. } => "IS JSON",
            ast::Expr::IsNormalized { .. } => "IS NORMALIZED",
            // The parser records no span for `RLIKE`, so the error uses that of its operand.
            ast::Expr::SimilarTo { expr, .. } | ast::Expr::RLike { expr, .. } => {
                let message = "RLIKE, REGEXP and SIMILAR TO are not supported; write regexp_matches(text, pattern)";
                return Err(create_bind_error(expr.span(), message));
            }
            ast::Expr::AnyOp { .. } | ast::Expr::AllOp { .. } => "ANY or ALL",
            ast::Expr::Convert { .. } => "CONVERT",
            ast::Expr::Overlay { .. } => "OVERLAY",
            ast::Expr::Collate { .. } => "COLLATE",
            ast::Expr::Prefixed { .. } => "a prefix before a constant",
            ast::Expr::GroupingSets(_) => "GROUPING SETS",
            ast::Expr::Cube(_) => "CUBE",
            ast::Expr::Rollup(_) => "ROLLUP",
            ast::Expr::Tuple(_) => "a list in parentheses",
            ast::Expr::Struct { .. } | ast::Expr::Named { .. } | ast::Expr::Dictionary(_) => "a struct constructor",
            ast::Expr::Map(_) => "MAP",
            ast::Expr::Array(_) => "a list constructor",
            ast::Expr::MatchAgainst { .. } => "MATCH",
            ast::Expr::Wildcard(_) | ast::Expr::QualifiedWildcard(..) => "* within an expression",
            ast::Expr::OuterJoin(_) => "(+)",
            ast::Expr::Prior(_) => "PRIOR",
            ast::Expr::Lambda(_) => "-> or a lambda",
            ast::Expr::MemberOf(_) => "MEMBER OF",
        };
        Err(create_unsupported_error(expr.span(), construct))
    }

    fn bind_binary_op(
        &mut self,
        mut left: &'a ast::Expr,
        operator: &BinaryOperator,
        right: &'a ast::Expr,
    ) -> Result<Expr> {
        let name = match operator {
            BinaryOperator::And | BinaryOperator::Or => {
                // Flatten a left-deep chain, so that it counts as one level of depth.
                let mut terms = vec![right];
                while let ast::Expr::BinaryOp { left: inner_left, op, right } = left
                    && op == operator
                {
                    terms.push(right);
                    left = inner_left;
                }
                let terms = [left]
                    .into_iter()
                    .chain(terms.into_iter().rev())
                    .map(|term| self.bind_predicate(term))
                    .collect::<Result<_>>()?;
                return if *operator == BinaryOperator::And {
                    build_conjunction(terms)
                } else {
                    build_disjunction(terms)
                };
            }
            _ if let Some(name) = get_comparison_name(operator) => return self.bind_comparison(name, [left, right]),
            BinaryOperator::PGRegexMatch | BinaryOperator::PGRegexNotMatch => {
                let matches = self.bind_comparison("regexp_matches", [left, right])?;
                return negate_if(matches, *operator == BinaryOperator::PGRegexNotMatch);
            }
            // `TokenizedQuery::new` has replaced `||` with `|`.
            BinaryOperator::BitwiseOr => {
                let parts = self.bind_exprs([left, right])?;
                return call_function("||", Vec::from_iter(parts.iter().map(|part| self.binder.to_source_text(part))));
            }
            BinaryOperator::Plus => "+",
            BinaryOperator::Minus => "-",
            BinaryOperator::Multiply => "*",
            BinaryOperator::Divide => "/",
            BinaryOperator::DuckIntegerDivide => "//",
            BinaryOperator::Modulo => "%",
            other => return Err(usage!("the operator {other} is not supported")),
        };
        self.bind_call(name, [left, right])
    }

    fn bind_case(
        &mut self,
        operand: Option<&'a ast::Expr>,
        branches: &'a [CaseWhen],
        else_result: Option<&'a ast::Expr>,
    ) -> Result<Expr> {
        let operand = operand.map(|operand| self.bind_expr(operand)).transpose()?;
        let mut arguments = Vec::new();
        for CaseWhen { condition, result } in branches {
            arguments.push(match &operand {
                Some(operand) => call_function("=", [operand.clone(), self.bind_expr(condition)?])?,
                None => self.bind_predicate(condition)?,
            });
            arguments.push(self.bind_expr(result)?);
        }
        arguments.push(
            else_result.map_or(Ok(Expr::new_null(DataType::Unknown)), |else_result| self.bind_expr(else_result))?,
        );
        call_function("case", arguments)
    }

    fn bind_interval(&mut self, interval: &'a ast::Interval) -> Result<Expr> {
        let ast::Interval { value, leading_field, leading_precision, last_field, fractional_seconds_precision } =
            interval;
        let has_modifiers =
            leading_precision.is_some() || last_field.is_some() || fractional_seconds_precision.is_some();
        reject_unsupported_syntax(value.span(), &[(has_modifiers, "an interval with TO or a precision")])?;
        let count = self.bind_expr(value)?;
        if let Some(unit) = leading_field {
            return datetime::bind_interval(count, &get_unit_name(unit));
        }
        let text = String::from_utf8_lossy(count.as_constant_bytes().unwrap_or_default());
        match Vec::from_iter(text.split_whitespace())[..] {
            [count, unit] if let Ok(count) = count.parse() => datetime::bind_interval(Expr::from_integer(count), unit),
            _ => Err(usage!("an interval is one integer and one unit, as in INTERVAL 3 DAY or INTERVAL '3 days'")),
        }
    }
}

fn get_comparison_name(operator: &BinaryOperator) -> Option<&'static str> {
    use BinaryOperator::*;
    [(Eq, "="), (NotEq, "<>"), (Lt, "<"), (LtEq, "<="), (Gt, ">"), (GtEq, ">=")]
        .into_iter()
        .find(|(candidate, _)| candidate == operator)
        .map(|(_, name)| name)
}

/// Fails if an operand is itself a comparison, because `sqlparser` and DuckDB associate such a chain differently.
fn reject_chained_comparison<'a>(operands: impl IntoIterator<Item = &'a ast::Expr>) -> Result<()> {
    let is_comparison = |operand: &ast::Expr| match operand {
        ast::Expr::BinaryOp { op: BinaryOperator::PGRegexMatch | BinaryOperator::PGRegexNotMatch, .. } => true,
        ast::Expr::BinaryOp { op, .. } => get_comparison_name(op).is_some(),
        other => matches!(
            other,
            ast::Expr::In { .. } | ast::Expr::Between { .. } | ast::Expr::Like { .. } | ast::Expr::ILike { .. }
        ),
    };
    if operands.into_iter().any(is_comparison) {
        return Err(usage!("one comparison follows another; put the inner one in parentheses"));
    }
    Ok(())
}

fn negate_if(value: Expr, is_negated: bool) -> Result<Expr> {
    if is_negated { call_function("not", [value]) } else { Ok(value) }
}

fn get_unit_name(field: &DateTimeField) -> String {
    field.to_string().trim_matches('\'').to_lowercase()
}

fn resolve_cast_target(data_type: &ast::DataType) -> Result<CastTarget> {
    CastTarget::from_name(&data_type.to_string())
        .ok_or_else(|| usage!("the type {} is not supported", quote_value(data_type.to_string())))
}

fn bind_literal(value: &Value) -> Result<Expr> {
    match value {
        Value::Number(digits, false) => {
            cast_implicitly(Expr::from_string(digits.replace('_', ""), DataType::Varchar), DataType::Decimal)
        }
        Value::SingleQuotedString(text) => Ok(Expr::from_string(text.as_str(), DataType::Unknown)),
        Value::Boolean(flag) => Ok(Expr::from_bool(*flag)),
        Value::Null => Ok(Expr::new_null(DataType::Unknown)),
        other => Err(usage!("a constant such as {} is not supported", quote_value(other.to_string()))),
    }
}
