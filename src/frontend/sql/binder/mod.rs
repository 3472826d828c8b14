//! The binder: resolves the names and types of a query, and builds its `QueryBlock`s.
//!
//! Every AST node is destructured exhaustively. An unhandled clause is therefore a bind error, and a field that a later
//! `sqlparser` version adds is a compile error.

mod calls;
mod column_metadata;
mod expressions;
mod from;
mod grouping;
mod identifiers;
mod operators;
mod ranking;
mod scope;
mod select;
mod subqueries;

use super::CompileOptions;
use super::errors::{create_bind_error, create_unsupported_error, reject_unsupported_syntax};
use super::inputs::{ColumnType, InputSpec, ResolvedInput};
use super::parser::{Script, TokenizedQuery};
use crate::error::message::quote_value;
use crate::expr::{ColumnRef, Expr};
use crate::formats::OutputFormat;
use crate::logical::{CteScan, LogicalPlan, LogicalQuery, QueryBlock, RootPlan};
use anyhow::Result;
use column_metadata::{SourceField, TypeAmbiguity};
use foldhash::{HashMap, HashSet};
use scope::Scope;
use sqlparser::ast::{self, CreateTableOptions, CreateView, Cte, Ident, ObjectName, ObjectNamePart, SetExpr, Spanned};
use sqlparser::tokenizer::Span;
use std::collections::BTreeSet;

/// A view is inlined at each reference, so a short script can expand to a very large query.
const MAX_SELECTS: usize = 1000;
const MAX_NESTING_DEPTH: usize = 100;

/// The result of binding a script.
pub struct BoundQuery {
    pub query: LogicalQuery,
    /// The names of the result's columns.
    pub names: Vec<String>,
    pub inputs: Vec<ResolvedInput>,
}

/// A bound `SELECT`: its rows, and the name and expression of each output column.
#[derive(Default)]
pub struct BoundSelect {
    pub rows: QueryBlock,
    pub names: Vec<String>,
    pub values: Vec<Expr>,
    /// The `WHERE` conjuncts that reference the outer query.
    correlated_predicates: Vec<Expr>,
    /// Whether this is a correlated aggregate without `GROUP BY`, which returns one row even if no input row matches.
    is_scalar_aggregate: bool,
}

/// How the result of a `SELECT` is consumed.
#[derive(Clone, Copy)]
enum SelectContext<'a> {
    /// The final result. Its columns are cast to types that the output format can write.
    Output(OutputFormat),
    DerivedTable,
    /// An expression subquery, which may reference the columns in this outer scope.
    Subquery(&'a Scope),
}

/// A view or a CTE.
#[derive(Clone)]
struct NamedQuery<'a> {
    name: &'a Ident,
    column_names: Vec<String>,
    query: &'a ast::Query,
    is_view: bool,
}

/// Resolves the `InputSpec` of the input with the given index.
type InputResolver<'a> = dyn FnMut(usize, InputSpec) -> Result<ResolvedInput> + 'a;

struct Binder<'a> {
    text: &'a TokenizedQuery<'a>,
    resolve_input: &'a mut InputResolver<'a>,
    options: CompileOptions,
    inputs: Vec<ResolvedInput>,
    scan_count: usize,
    /// The views and CTEs in scope. A later entry shadows an earlier one with the same name.
    named_queries: Vec<NamedQuery<'a>>,
    /// A CTE is identified by the span of its name.
    used_ctes: HashSet<Span>,
    reused_ctes: HashSet<Span>,
    shared_ctes: Vec<(Span, BoundSelect)>,
    /// The source field of each typed input column.
    source_fields: HashMap<ColumnRef, SourceField>,
    /// The types of the expressions that are JSON objects or lists.
    json_types: HashMap<Expr, ColumnType>,
    /// The text columns that may be intended as numbers or dates.
    type_ambiguities: HashMap<Expr, TypeAmbiguity>,
    /// The columns whose names decided whether their input has a header, each with the index of that input.
    header_evidence: HashMap<Expr, usize>,
    /// The indices of the inputs for which the query references a column in `header_evidence`.
    confirmed_headers: BTreeSet<usize>,
    has_wildcard: bool,
    select_count: usize,
    nesting_depth: usize,
}

/// Binds `script`. Also returns `confirmed_headers`, which after an error covers the clauses bound so far.
pub fn bind_script(
    text: &TokenizedQuery,
    script: &Script,
    resolve_input: &mut InputResolver,
    options: CompileOptions,
) -> (Result<BoundQuery>, BTreeSet<usize>) {
    let mut binder = Binder {
        text,
        resolve_input: &mut |index, request| resolve_input(index, request),
        options,
        inputs: Vec::new(),
        scan_count: 0,
        named_queries: Vec::new(),
        used_ctes: HashSet::default(),
        reused_ctes: HashSet::default(),
        shared_ctes: Vec::new(),
        source_fields: HashMap::default(),
        header_evidence: HashMap::default(),
        confirmed_headers: BTreeSet::new(),
        json_types: HashMap::default(),
        type_ambiguities: HashMap::default(),
        has_wildcard: false,
        select_count: 0,
        nesting_depth: 0,
    };
    let result = binder.bind_statements(script);
    let Binder { inputs, shared_ctes: shared, has_wildcard, confirmed_headers, .. } = binder;
    let build_query = |result: BoundSelect| {
        let names = result.names.clone();
        let ctes = shared.into_iter().map(|(_, cte)| cte.into_root_plan(has_wildcard)).collect();
        BoundQuery { query: LogicalQuery { ctes, result: result.into_root_plan(has_wildcard) }, names, inputs }
    };
    (result.map(build_query), confirmed_headers)
}

impl BoundSelect {
    /// A JSON key that is not in the schema is an error only if the query `has_wildcard`, whose result would omit it.
    fn into_root_plan(self, has_wildcard: bool) -> RootPlan {
        let mut input = LogicalPlan::from(self.rows);
        input.visit_mut(&mut |plan| {
            if let LogicalPlan::Scan(scan) = plan
                && let Some(json) = &mut scan.json
            {
                json.rejects_unknown_keys &= has_wildcard;
            }
        });
        RootPlan { input, output: self.values }
    }
}

/// Returns the identifier of `name`, or an error if `name` is qualified.
fn expect_simple_name(name: &ObjectName) -> Result<&Ident> {
    match &name.0[..] {
        [ObjectNamePart::Identifier(identifier)] => Ok(identifier),
        _ => Err(create_bind_error(
            name.span(),
            format_args!("a name with a dot is not supported here; write a path in quotes, as in '{name}'"),
        )),
    }
}

/// Returns the table alias and the column aliases.
fn split_alias(alias: &ast::TableAlias) -> Result<(&Ident, Vec<String>)> {
    let ast::TableAlias { explicit: _, name, columns, at } = alias;
    let has_types = columns.iter().any(|ast::TableAliasColumnDef { name: _, data_type }| data_type.is_some());
    reject_unsupported_syntax(name.span, &[(at.is_some(), "AT after an alias"), (has_types, "a type in an alias")])?;
    Ok((name, columns.iter().map(|column| column.name.value.clone()).collect()))
}

impl<'a> Binder<'a> {
    fn bind_statements(&mut self, Script { views, query }: &'a Script) -> Result<BoundSelect> {
        views.iter().try_for_each(|view| self.register_view(view))?;
        let context = SelectContext::Output(self.options.style);
        let result = self.bind_query(query, context)?;
        if self.reused_ctes.is_empty() {
            return Ok(result);
        }
        // `reused_ctes` is complete only after one pass. Bind again, so that first references share their CTE too.
        self.used_ctes.clear();
        self.shared_ctes.clear();
        self.scan_count = 0;
        self.bind_query(query, context)
    }

    fn register_view(&mut self, view: &'a CreateView) -> Result<()> {
        let CreateView {
            or_alter,
            or_replace,
            materialized,
            secure,
            name,
            name_before_not_exists: _,
            columns,
            query,
            options,
            cluster_by,
            comment,
            with_no_schema_binding,
            if_not_exists,
            temporary: _,
            copy_grants,
            to,
            params,
        } = view;
        let name = expect_simple_name(name)?;
        let is_plain =
            |ast::ViewColumnDef { name: _, data_type, options }: &_| data_type.is_none() && options.is_none();
        let has_options = *options != CreateTableOptions::None
            || !cluster_by.is_empty()
            || comment.is_some()
            || to.is_some()
            || params.is_some();
        reject_unsupported_syntax(
            name.span,
            &[
                (*or_alter, "OR ALTER"),
                (*materialized, "a MATERIALIZED view"),
                (*if_not_exists, "IF NOT EXISTS"),
                (has_options || *secure || *with_no_schema_binding || *copy_grants, "a view with options"),
                (!columns.iter().all(is_plain), "a type in a view's column list"),
                (
                    self.find_named_query(name).is_some(),
                    if *or_replace { "replacing a view" } else { "a duplicate view name" },
                ),
            ],
        )?;
        let column_names = columns.iter().map(|column| column.name.value.clone()).collect();
        self.named_queries.push(NamedQuery { name, column_names, query, is_view: true });
        Ok(())
    }

    fn find_named_query(&self, name: &Ident) -> Option<usize> {
        self.named_queries.iter().rposition(|named| named.name.value.to_lowercase() == name.value.to_lowercase())
    }

    fn bind_query(&mut self, query: &'a ast::Query, context: SelectContext) -> Result<BoundSelect> {
        let ast::Query {
            with,
            body,
            order_by,
            limit_clause,
            fetch,
            locks,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        let span = get_start_span(body);
        reject_unsupported_syntax(
            span,
            &[
                (fetch.is_some(), "FETCH"),
                (!locks.is_empty() || for_clause.is_some(), "FOR"),
                (settings.is_some(), "SETTINGS"),
                (format_clause.is_some(), "FORMAT"),
                (!pipe_operators.is_empty(), "|>"),
            ],
        )?;
        self.select_count += 1;
        self.nesting_depth += 1;
        if self.select_count > MAX_SELECTS || self.nesting_depth > MAX_NESTING_DEPTH {
            let limits = format!("{MAX_SELECTS} SELECTs or {MAX_NESTING_DEPTH} levels");
            return Err(create_bind_error(
                span,
                format_args!("with its views inlined, the query exceeds the limit of {limits}"),
            ));
        }
        let outer_count = self.named_queries.len();
        if let Some(ast::With { with_token: _, recursive, cte_tables }) = with {
            reject_unsupported_syntax(span, &[(*recursive, "WITH RECURSIVE")])?;
            // `MATERIALIZED` is ignored: it is a hint that cannot change the result.
            for Cte { alias, query, from, materialized: _, closing_paren_token: _ } in cte_tables {
                let (name, column_names) = split_alias(alias)?;
                let is_repeated = self.find_named_query(name).is_some_and(|index| index >= outer_count);
                reject_unsupported_syntax(
                    name.span,
                    &[(from.is_some(), "FROM after a WITH"), (is_repeated, "a duplicate WITH name")],
                )?;
                self.named_queries.push(NamedQuery { name, column_names, query, is_view: false });
            }
        }
        let bound_select = match &**body {
            SetExpr::Select(select) => self.bind_select(select, order_by.as_ref(), limit_clause.as_ref(), context),
            SetExpr::Query(inner) if order_by.is_none() && limit_clause.is_none() => self.bind_query(inner, context),
            SetExpr::Query(_) => Err(create_unsupported_error(span, "ORDER BY or LIMIT after a query in parentheses")),
            SetExpr::SetOperation { op, left: _, set_quantifier: _, right } => {
                Err(create_unsupported_error(get_start_span(right), op))
            }
            SetExpr::Values(_) => Err(create_unsupported_error(span, "VALUES")),
            SetExpr::Table(_) => Err(create_unsupported_error(span, "TABLE")),
            SetExpr::Insert(_) | SetExpr::Update(_) | SetExpr::Delete(_) | SetExpr::Merge(_) => {
                Err(create_unsupported_error(span, "modifying a table"))
            }
        };
        self.named_queries.truncate(outer_count);
        self.nesting_depth -= 1;
        bound_select
    }

    /// Binds a reference to `named_queries[index]`. A reused CTE is bound once and shared; any other is inlined.
    fn bind_named_query(&mut self, index: usize) -> Result<BoundSelect> {
        let NamedQuery { name, is_view, .. } = self.named_queries[index];
        if !is_view && !self.used_ctes.insert(name.span) {
            self.reused_ctes.insert(name.span);
        }
        if !self.reused_ctes.contains(&name.span) {
            return self.inline_named_query(index);
        }
        if self.shared_ctes.iter().all(|(span, _)| *span != name.span) {
            let bound_select = self.inline_named_query(index)?;
            self.shared_ctes.push((name.span, bound_select));
        }
        let cte_index =
            self.shared_ctes.iter().position(|(span, _)| *span == name.span).expect("the CTE is in shared_ctes");
        let shared = &self.shared_ctes[cte_index].1;
        let (names, cte_values) = (shared.names.clone(), shared.values.clone());
        let (columns, values): (Vec<_>, Vec<_>) =
            cte_values.iter().map(|value| Expr::new_column(value.data_type())).unzip();
        for (cte_value, value) in cte_values.iter().zip(&values) {
            self.propagate_metadata(cte_value, value);
        }
        let scan = CteScan { cte: cte_index, columns: (0..).zip(columns).collect() };
        Ok(BoundSelect { rows: QueryBlock::new(LogicalPlan::CteScan(scan)), names, values, ..BoundSelect::default() })
    }

    fn inline_named_query(&mut self, index: usize) -> Result<BoundSelect> {
        let hidden_queries = self.named_queries.split_off(index);
        let mut bound_select = self.bind_query(hidden_queries[0].query, SelectContext::DerivedTable)?;
        bound_select.rename_columns(hidden_queries[0].name, hidden_queries[0].column_names.clone())?;
        self.named_queries.extend(hidden_queries);
        Ok(bound_select)
    }
}

impl BoundSelect {
    /// Renames the first `names.len()` columns.
    fn rename_columns(&mut self, table: &Ident, names: Vec<String>) -> Result<()> {
        if names.len() > self.names.len() {
            let (table_name, name_count, width) = (quote_value(&table.value), names.len(), self.names.len());
            return Err(create_bind_error(
                table.span,
                format_args!("{table_name} has {name_count} names for {width} columns"),
            ));
        }
        self.names.splice(..names.len(), names);
        Ok(())
    }
}

fn get_start_span(mut body: &SetExpr) -> Span {
    loop {
        body = match body {
            SetExpr::Select(select) => return select.select_token.0.span,
            SetExpr::Query(query) => &query.body,
            SetExpr::SetOperation { left, .. } => left,
            other => return other.span(),
        };
    }
}
