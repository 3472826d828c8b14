//! Binds the `FROM` clause: inputs, views, derived tables and joins.

use super::column_metadata::{SourceField, TypeAmbiguity};
use super::expressions::ExprBinder;
use super::scope::{Scope, ScopeColumn, format_unknown_name};
use super::{Binder, BoundSelect, SelectContext, expect_simple_name, split_alias};
use crate::expr::Expr;
use crate::formats::ColumnSource;
use crate::frontend::sql::errors::{WithSpan, create_bind_error, create_unsupported_error, reject_unsupported_syntax};
use crate::frontend::sql::inputs::{ColumnType, InputFormat, InputSpec};
use crate::functions::casts::CastFailureMode;
use crate::functions::{casts, json};
use crate::logical::{self, JoinKind, JsonMembers, LogicalPlan, QueryBlock, Scan};
use crate::types::DataType;
use anyhow::Result;
use sqlparser::ast::{
    self, Ident, JoinConstraint, JoinOperator, Spanned, TableFactor, TableFunctionArgs, TableWithJoins,
};
use sqlparser::tokenizer::Span;

/// A query block and the scope of its columns.
type BoundTable = (QueryBlock, Scope);

impl<'a> Binder<'a> {
    pub(super) fn bind_from_clause(&mut self, tables: &'a [TableWithJoins]) -> Result<BoundTable> {
        let (mut block, mut scope) = BoundTable::default();
        for table in tables {
            let (next_block, next_scope) = self.bind_join_chain(table)?;
            block.merge(next_block);
            scope.columns.extend(next_scope.columns);
        }
        Ok((block, scope))
    }

    fn bind_join_chain(&mut self, TableWithJoins { relation, joins }: &'a TableWithJoins) -> Result<BoundTable> {
        let mut left = self.bind_table_factor(relation)?;
        for ast::Join { relation, global, join_operator } in joins {
            use JoinOperator::*;
            let span = relation.span();
            reject_unsupported_syntax(span, &[(*global, "GLOBAL")])?;
            let (kind, preserves_right, constraint) = match join_operator {
                Join(on) | Inner(on) | CrossJoin(on) => (JoinKind::Inner, false, on),
                Left(on) | LeftOuter(on) => (JoinKind::Left, false, on),
                Right(on) | RightOuter(on) => (JoinKind::Left, true, on),
                Semi(on) | LeftSemi(on) => (JoinKind::Semi, false, on),
                Anti(on) | LeftAnti(on) => (JoinKind::Anti, false, on),
                FullOuter(_) => return Err(create_unsupported_error(span, "FULL JOIN")),
                RightSemi(_) | RightAnti(_) => {
                    return Err(create_unsupported_error(span, "RIGHT SEMI or RIGHT ANTI JOIN"));
                }
                CrossApply | OuterApply => return Err(create_unsupported_error(span, "APPLY")),
                AsOf { .. } => return Err(create_unsupported_error(span, "ASOF JOIN")),
                StraightJoin(_) => return Err(create_unsupported_error(span, "STRAIGHT_JOIN")),
                ArrayJoin | LeftArrayJoin | InnerArrayJoin => return Err(create_unsupported_error(span, "ARRAY JOIN")),
            };
            if matches!(constraint, JoinConstraint::None) != matches!(join_operator, CrossJoin(_)) {
                return Err(create_bind_error(span, "a join needs ON or USING, and a CROSS JOIN takes neither"));
            }
            let right = self.bind_table_factor(relation)?;
            left = self.bind_join([left, right], kind, usize::from(preserves_right), constraint, span)?;
        }
        Ok(left)
    }

    /// `probe_side` is the index in `sides` of the probe side: 1 for a right join, otherwise 0.
    fn bind_join(
        &mut self,
        sides: [BoundTable; 2],
        kind: JoinKind,
        probe_side: usize,
        constraint: &'a JoinConstraint,
        span: Span,
    ) -> Result<BoundTable> {
        let [(left_block, left), (right_block, right)] = sides;
        let width = left.columns.len();
        let mut using = Vec::new();
        if let JoinConstraint::Using(names) = constraint {
            for name in names {
                let name = expect_simple_name(name)?;
                let position = |side: &Scope| {
                    side.find_column_index(None, name)?
                        .ok_or_else(|| side.create_unknown_column_error(None, name, [].into_iter()))
                };
                using.push((name.span, [position(&left)?, width + position(&right)?]));
            }
        }
        let mut scope = Scope { columns: [left.columns, right.columns].concat() };
        using.iter().flat_map(|(_, pair)| pair).for_each(|&index| self.record_reference(&scope.columns[index].value));
        let (mut conditions, mut attachments) = (Vec::new(), Vec::new());
        match constraint {
            JoinConstraint::On(condition) => {
                let mut expr_binder = ExprBinder::new(self, &scope, None);
                conditions = expr_binder.bind_row_predicate(condition, "ON")?.split_conjunction();
                attachments = expr_binder.pending_operators;
                reject_unsupported_syntax(
                    span,
                    &[(
                        kind != JoinKind::Inner && !attachments.is_empty(),
                        "a subquery in the ON of an outer, semi or anti join",
                    )],
                )?;
            }
            JoinConstraint::Using(_) => {
                let equality = |&(span, pair): &(_, [usize; 2])| {
                    self.bind_checked_call("=", pair.map(|index| scope.columns[index].value.clone()).into())
                        .with_span(span)
                };
                conditions.extend(using.iter().map(equality).collect::<Result<Vec<_>>>()?);
            }
            JoinConstraint::None => {}
            JoinConstraint::UsingAlias(..) => return Err(create_unsupported_error(span, "an alias after USING")),
            JoinConstraint::Natural => return Err(create_unsupported_error(span, "NATURAL JOIN")),
        }

        let (mut block, table) = if probe_side == 0 { (left_block, right_block) } else { (right_block, left_block) };
        if kind == JoinKind::Inner {
            block.merge(table);
            block.merge(QueryBlock { inputs: Vec::new(), operators: attachments, predicates: conditions });
        } else {
            let mut join = logical::Join::new(kind, table, conditions);
            let nullable_range = if probe_side == 0 { width..scope.columns.len() } else { 0..width };
            for field in &mut scope.columns[nullable_range] {
                let column = join.add_build_column(&field.value);
                self.propagate_metadata(&field.value, &column);
                field.value = column;
            }
            block.operators.push(join.into());
        }
        if !kind.outputs_build_columns() {
            scope.columns.truncate(width);
            return Ok((block, scope));
        }
        // Each `USING` pair is shadowed by one merged column, at the position of the left column.
        using.sort_by_key(|(_, [left, _])| std::cmp::Reverse(*left));
        let merged = Vec::from_iter(
            using
                .iter()
                .map(|(_, pair)| ScopeColumn { table: String::new(), ..scope.columns[pair[probe_side]].clone() }),
        );
        using.iter().flat_map(|(_, pair)| pair).for_each(|&index| scope.columns[index].is_shadowed = true);
        using.iter().zip(merged).for_each(|((_, [left, _]), field)| scope.columns.insert(*left, field));
        Ok((block, scope))
    }

    fn bind_table_factor(&mut self, factor: &'a TableFactor) -> Result<BoundTable> {
        let construct = match factor {
            TableFactor::Table { name, args: Some(_), .. } | TableFactor::Function { name, .. }
                if name.to_string().eq_ignore_ascii_case("unnest") =>
            {
                return Err(create_unsupported_unnest_error(name.span(), "unnest in FROM"));
            }
            TableFactor::Table {
                name,
                alias,
                args,
                with_hints,
                version,
                with_ordinality,
                partitions,
                json_path,
                sample,
                index_directives,
                inheritance,
            } => {
                let name = expect_simple_name(name)?;
                reject_unsupported_syntax(
                    name.span,
                    &[
                        (!with_hints.is_empty() || !index_directives.is_empty(), "a hint"),
                        (version.is_some(), "a table's version"),
                        (*with_ordinality, "WITH ORDINALITY"),
                        (!partitions.is_empty(), "PARTITION"),
                        (json_path.is_some(), "a path after a table"),
                        (sample.is_some(), "a sample"),
                        (inheritance.is_some(), "ONLY or * with a table"),
                    ],
                )?;
                return match self.find_named_query(name).filter(|_| args.is_none() && name.quote_style != Some('\'')) {
                    Some(index) => apply_alias(self.bind_named_query(index)?, alias.as_ref(), &name.value),
                    None => self.bind_input(name, args.as_ref(), alias.as_ref()),
                };
            }
            TableFactor::Derived { lateral, subquery, alias, sample } => {
                reject_unsupported_syntax(
                    super::get_start_span(&subquery.body),
                    &[(*lateral, "LATERAL"), (sample.is_some(), "a sample")],
                )?;
                return apply_alias(self.bind_query(subquery, SelectContext::DerivedTable)?, alias.as_ref(), "");
            }
            TableFactor::NestedJoin { table_with_joins, alias: None } => return self.bind_join_chain(table_with_joins),
            TableFactor::NestedJoin { table_with_joins: _, alias: Some(_) } => "an alias for a join",
            TableFactor::TableFunction { .. } | TableFactor::Function { .. } => "this table function syntax",
            TableFactor::UNNEST { .. } => return Err(create_unsupported_unnest_error(factor.span(), "unnest in FROM")),
            TableFactor::JsonTable { .. } | TableFactor::OpenJsonTable { .. } => "JSON_TABLE",
            TableFactor::Pivot { .. } => "PIVOT",
            TableFactor::Unpivot { .. } | TableFactor::UnpivotExpr { .. } => "UNPIVOT",
            TableFactor::MatchRecognize { .. } => "MATCH_RECOGNIZE",
            TableFactor::XmlTable { .. } => "XMLTABLE",
            TableFactor::SemanticView { .. } => "SEMANTIC_VIEW",
        };
        Err(create_unsupported_error(factor.span(), construct))
    }

    fn bind_input(
        &mut self,
        name: &Ident,
        arguments: Option<&TableFunctionArgs>,
        alias: Option<&ast::TableAlias>,
    ) -> Result<BoundTable> {
        let alias = alias.map(split_alias).transpose()?;
        let last_span = alias.as_ref().map_or(name.span, |(alias, _)| alias.span);
        let source_range =
            self.text.to_byte_offset(name.span.start)..self.text.to_byte_offset(self.text.find_call_end(last_span));
        if let Some(index) = self.inputs.iter().position(|input| input.source_range == source_range) {
            return self.bind_scan(index);
        }
        let mut input_spec = match arguments {
            Some(TableFunctionArgs { args, settings }) => {
                reject_unsupported_syntax(name.span, &[(settings.is_some(), "SETTINGS")])?;
                InputSpec::from_table_function(name, args, source_range)?
            }
            None if name.quote_style == Some('\'') || name.value.contains(['.', '/']) => {
                InputSpec::new(&name.value, source_range)
            }
            None => {
                let views = Vec::from_iter(self.named_queries.iter().map(|named| named.name.value.as_str()));
                let message = format_unknown_name("view", name, &views);
                return Err(create_bind_error(
                    name.span,
                    format_args!("{message}; a file's path goes in single quotes"),
                ));
            }
        };
        if let Some((alias, names)) = alias {
            input_spec = input_spec.with_alias(&alias.value, names).with_span(alias.span)?;
        }
        self.inputs.push((self.resolve_input)(self.inputs.len(), input_spec)?);
        self.bind_scan(self.inputs.len() - 1)
    }

    fn bind_scan(&mut self, input_index: usize) -> Result<BoundTable> {
        const MAX_SCANS: usize = 200;
        if self.scan_count == MAX_SCANS {
            return Err(create_bind_error(
                Span::empty(),
                format_args!("the query reads more than the limit of {MAX_SCANS} inputs"),
            ));
        }
        let input = &self.inputs[input_index];
        let mut scan = Scan {
            input: input_index,
            name: input.display_name(),
            size_bytes: input.size_bytes,
            is_stdin: input.is_stdin(),
            ..Scan::default()
        };
        let mut members = Vec::new();
        self.scan_count += 1;
        let mut names = input.get_column_names();
        let mut values = Vec::new();
        let filename = input.read_options.has_filename.then(|| ("filename".to_owned(), DataType::Varchar));
        let path_columns = input
            .partitions
            .iter()
            .cloned()
            .chain(filename)
            .map(|(name, data_type)| (name, ColumnType::Scalar(data_type)));
        for (index, (source_name, column_type)) in input.columns.iter().cloned().chain(path_columns).enumerate() {
            let (field, text) = Expr::new_column(DataType::Varchar);
            let partition = index.checked_sub(input.columns.len());
            let is_json = input.format == InputFormat::Json && partition.is_none();
            let data_type = column_type.data_type();
            let is_text = matches!(data_type, DataType::Varchar | DataType::Unknown);
            let has_null_text = is_text && partition.is_none() && input.read_options.null.is_some();
            match partition {
                Some(partition) => {
                    scan.fields.push((field, ColumnSource::Partition(partition)));
                    names.push(source_name);
                }
                None if is_json => members.push((field, source_name)),
                None if has_null_text => scan.fields.push((field, ColumnSource::NullableField(index))),
                None => scan.fields.push((field, ColumnSource::Field(index))),
            }
            let name = &names[index];
            let (column, value) = Expr::new_column(data_type);
            let parsed = match data_type {
                DataType::Json => {
                    self.json_types.insert(value.clone(), column_type);
                    text
                }
                _ if is_text && is_json => {
                    json::bind_json_unquote(text, data_type, input.inferred_columns.contains(name))?
                }
                _ if has_null_text => text,
                _ if is_text => casts::bind_string_field(text, data_type)?,
                _ => {
                    let text = if is_json { json::bind_json_unquote(text, DataType::Varchar, false)? } else { text };
                    let (text_column, source_text) = Expr::new_column(DataType::Varchar);
                    scan.columns.push((text_column, casts::bind_null_if_missing(text.clone())?));
                    let field = SourceField {
                        lenient_value: input.parse_field(
                            source_text.clone(),
                            name,
                            data_type,
                            CastFailureMode::Null,
                        )?,
                        text: source_text,
                        is_verbatim: data_type == DataType::Decimal
                            && !is_json
                            && !input.field_format.has_decimal_comma,
                    };
                    self.source_fields.insert(column, field);
                    input.parse_field(text, name, data_type, CastFailureMode::BadRow)?
                }
            };
            scan.columns.push((column, parsed));
            let ambiguity = match partition {
                None => input.describe_ambiguity(index, name).map(|error| TypeAmbiguity { error, affects_order: true }),
                Some(_) => {
                    input.create_partition_type_error(name).map(|error| TypeAmbiguity { error, affects_order: false })
                }
            };
            self.type_ambiguities.extend(ambiguity.map(|ambiguity| (value.clone(), ambiguity)));
            if input.header_evidence.contains(&name.to_lowercase()) {
                self.header_evidence.insert(value.clone(), input_index);
            }
            values.push(value);
        }
        scan.json = (input.format == InputFormat::Json)
            .then_some(JsonMembers { members, rejects_unknown_keys: input.has_all_keys });
        Ok((QueryBlock::new(LogicalPlan::Scan(scan)), Scope::new(&input.alias, names, values)))
    }
}

pub(super) fn create_unsupported_unnest_error(span: Span, construct: &str) -> anyhow::Error {
    let hint = "put unnest in SELECT, as in SELECT id, unnest(string_split(tags, ',')) AS tag";
    create_bind_error(span, format_args!("{construct} is not supported; {hint}"))
}

fn apply_alias(
    mut bound_select: BoundSelect,
    alias: Option<&ast::TableAlias>,
    default_name: &str,
) -> Result<BoundTable> {
    let mut name = default_name;
    if let Some((alias, names)) = alias.map(split_alias).transpose()? {
        bound_select.rename_columns(alias, names)?;
        name = &alias.value;
    }
    Ok((bound_select.rows, Scope::new(name, bound_select.names, bound_select.values)))
}
