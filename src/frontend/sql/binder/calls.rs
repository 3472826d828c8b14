//! Binds calls of scalar functions, aggregates, window functions and `unnest`.

use super::column_metadata::check_type_ambiguity;
use super::expect_simple_name;
use super::expressions::ExprBinder;
use crate::error::message::{quote_value, usage};
use crate::expr::{CallBuilder, Expr};
use crate::frontend::sql::errors::{
    create_bind_error, create_unsupported_error, reject_unsupported_syntax, suggest_name,
};
use crate::frontend::sql::inputs::ColumnType;
use crate::functions::aggregates::AggregateCall;
use crate::functions::lists::ListFormat;
use crate::functions::{REGISTRY, json};
use crate::logical::{LogicalOperator, RankFunction, Unnest};
use crate::types::DataType;
use anyhow::Result;
use sqlparser::ast::{
    self, DuplicateTreatment, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArgumentList,
    FunctionArguments, OrderByExpr, WindowType,
};
use sqlparser::tokenizer::Span;

const RANK_FUNCTIONS: [(&str, RankFunction); 3] =
    [("row_number", RankFunction::RowNumber), ("rank", RankFunction::Rank), ("dense_rank", RankFunction::DenseRank)];

/// A function call that has passed the syntax checks common to all functions.
struct ParsedCall<'a> {
    name: String,
    span: Span,
    arguments: Vec<&'a ast::Expr>,
    is_distinct: bool,
    order: &'a [OrderByExpr],
    filter: Option<&'a ast::Expr>,
    over: Option<&'a WindowType>,
}

impl<'a> ParsedCall<'a> {
    fn from_ast(function: &'a ast::Function) -> Result<Self> {
        let ast::Function { name, uses_odbc_syntax, parameters, args, within_group, filter, null_treatment, over } =
            function;
        let name = expect_simple_name(name)?;
        let span = name.span;
        let FunctionArguments::List(FunctionArgumentList { duplicate_treatment, args, clauses }) = args else {
            return Err(create_unsupported_error(span, format_args!("{} without a list of arguments", name.value)));
        };
        reject_unsupported_syntax(
            span,
            &[
                (*uses_odbc_syntax, "{fn}"),
                (*parameters != FunctionArguments::None, "a second list of arguments"),
                (!within_group.is_empty(), "WITHIN GROUP"),
                (null_treatment.is_some(), "IGNORE NULLS or RESPECT NULLS"),
            ],
        )?;
        let order = match &clauses[..] {
            [] => &[][..],
            [FunctionArgumentClause::OrderBy(order)] => order,
            [.., other] => {
                return Err(create_unsupported_error(
                    span,
                    format_args!("{} within a call", quote_value(other.to_string())),
                ));
            }
        };
        let name = name.value.to_lowercase();
        let arguments = match &args[..] {
            [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] if name == "count" => Vec::new(),
            _ => {
                let as_positional = |argument: &'a _| {
                    if let FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) = argument { Some(expr) } else { None }
                };
                args.iter()
                    .map(as_positional)
                    .collect::<Option<_>>()
                    .ok_or_else(|| create_unsupported_error(span, "* or a name for an argument here"))?
            }
        };
        let is_distinct = *duplicate_treatment == Some(DuplicateTreatment::Distinct);
        Ok(Self { name, span, arguments, is_distinct, order, filter: filter.as_deref(), over: over.as_ref() })
    }

    /// Fails if the call has `DISTINCT`, `ORDER BY` or `FILTER`, which only an aggregate accepts.
    fn reject_aggregate_modifiers(&self) -> Result<()> {
        let modifiers =
            [(self.is_distinct, "DISTINCT"), (!self.order.is_empty(), "ORDER BY"), (self.filter.is_some(), "FILTER")];
        match modifiers.iter().find(|(is_present, _)| *is_present) {
            Some((_, modifier)) => Err(create_bind_error(
                self.span,
                format_args!("{} is not an aggregate, and takes no {modifier}", self.name),
            )),
            None => Ok(()),
        }
    }
}

impl<'a> ExprBinder<'_, 'a> {
    pub(super) fn bind_function(&mut self, function: &'a ast::Function) -> Result<Expr> {
        let parsed_call = ParsedCall::from_ast(function)?;
        let name = parsed_call.name.as_str();
        match (RANK_FUNCTIONS.iter().find(|(own, _)| *own == name), parsed_call.over) {
            (Some((_, rank_function)), Some(over)) if parsed_call.arguments.is_empty() => {
                parsed_call.reject_aggregate_modifiers()?;
                return self.bind_window(*rank_function, over, parsed_call.span);
            }
            (Some(_), _) => return Err(usage!("{name} takes no arguments, and needs OVER")),
            (None, Some(_)) => {
                return Err(usage!(
                    "{name} with OVER is not supported; the window functions are row_number, rank and dense_rank"
                ));
            }
            (None, None) => {}
        }
        if let Some(aggregate) = REGISTRY.find_aggregate_function(name) {
            let keys = self.group_keys.take();
            let arguments = self.bind_exprs(parsed_call.arguments)?;
            let filter = parsed_call.filter.map(|filter| self.bind_predicate(filter)).transpose()?;
            let order = parsed_call
                .order
                .iter()
                .map(|key| self.bind_sort_key(key, Self::bind_expr))
                .collect::<Result<Vec<_>>>()?;
            self.group_keys = keys;
            let mut values = arguments.iter().chain(&filter).chain(order.iter().map(|(key, _)| key));
            values.try_for_each(|value| self.check_before_aggregation(value, "an aggregate"))?;
            // An order-sensitive aggregate compares its last argument.
            let ambiguity = self.binder.find_type_ambiguity(&arguments[arguments.len().saturating_sub(1)..]);
            let own = AggregateCall {
                name,
                arguments,
                is_distinct: parsed_call.is_distinct,
                order,
                aggregates: &mut self.aggregates,
            };
            return check_type_ambiguity(
                own.bind_aggregate(aggregate, filter),
                ambiguity,
                aggregate.signature.has_orderable_argument(),
            );
        }
        parsed_call.reject_aggregate_modifiers()?;
        match parsed_call.arguments[..] {
            [list] if name == "unnest" => self.bind_unnest(list),
            _ if name == "unnest" => Err(usage!("unnest takes one list")),
            _ if REGISTRY.find_list_function(name).is_some() => {
                Err(usage!("{name} returns a list, which only unnest accepts"))
            }
            _ if REGISTRY.find_scalar_function(name).is_some()
                && !["and", "or", "not", "in", "case", "is null"].contains(&name) =>
            {
                let mut arguments = self.bind_exprs(parsed_call.arguments)?;
                if name == "concat" {
                    arguments = arguments.iter().map(|part| self.binder.to_source_text(part)).collect();
                }
                self.binder.bind_checked_call(name, arguments)
            }
            _ => {
                let names = REGISTRY.iter_names().chain(RANK_FUNCTIONS.map(|(name, _)| name)).chain(["unnest"]);
                Err(usage!(
                    "the function {} is not supported{}",
                    quote_value(name),
                    suggest_name(name, names).unwrap_or_default()
                ))
            }
        }
    }

    fn bind_unnest(&mut self, list: &'a ast::Expr) -> Result<Expr> {
        let (text, parts, element) = self.bind_list(list)?;
        if !self.get_unnest_columns().is_empty() {
            return Err(usage!("a second unnest in one SELECT is not supported; put one in a subquery in FROM"));
        }
        let (part, value) = Expr::new_column(DataType::Varchar);
        let unnest = Unnest { list: text, format: parts, element: part, keeps_null_lists: false };
        self.pending_operators.push(LogicalOperator::Unnest(unnest));
        element.map_or(Ok(value.clone()), |json_type| self.binder.decode_json_value(value, json_type))
    }

    /// Binds the argument of `unnest`. Returns the string to split, how to split it, and the element type if it is
    /// JSON.
    fn bind_list(&mut self, list: &'a ast::Expr) -> Result<(Expr, ListFormat, Option<ColumnType>)> {
        if let ast::Expr::Function(function) = list
            && let parsed_call = ParsedCall::from_ast(function)?
            && let Some(declaration) =
                REGISTRY.find_list_function(&parsed_call.name).filter(|_| parsed_call.over.is_none())
        {
            parsed_call.reject_aggregate_modifiers()?;
            let arguments = declaration.check_arguments(&parsed_call.name, self.bind_exprs(parsed_call.arguments)?)?;
            let mut list_call = CallBuilder::new(&parsed_call.name, arguments);
            let parts = (declaration.bind)(&mut list_call)?;
            return Ok((list_call.arguments.remove(0), parts, None));
        }
        let value = self.bind_expr(list)?;
        let Some(ColumnType::List(element)) = self.binder.json_types.get(&value) else {
            return Err(usage!("unnest takes string_split(...), regexp_extract_all(...) or a list of JSON"));
        };
        let (text, parts) = json::bind_json_array(value)?;
        Ok((text, parts, Some((**element).clone())))
    }
}
