//! Plans the reduce phase: a top N for rows, or an aggregate followed by a top N for groups.

use super::operators::OperatorList;
use super::output::{OutputItem, OutputSpec};
use super::ranking::{RankingAggregate, RankingKey, RankingSpec};
use crate::error::diagnostics::{Counter, Severity};
use crate::expr::{ColumnRef, Expr};
use crate::formats::{ColumnSource, OutputFormat};
use crate::functions::aggregates::{LogicalAggregateExpr, PrimitiveAggregate};
use crate::functions::flags::records::{
    build_encode_field_function, build_field_count_check, build_join_fields_function, build_null_if_empty_function,
    build_required_field_check, build_slice_fields_function,
};
use crate::functions::flags::values::{
    FactorParser, SortKeyParser, build_exact_mean_function, build_format_epoch_function,
    build_format_fraction_function, build_multiply_fields_function, build_non_empty_check,
    build_parse_sort_key_function,
};
use crate::functions::flags::{build_is_not_null, call_builtin};
use crate::logical::{Aggregate, FieldCountMode, LogicalOperator, RankFunction, RootPlan, TextExchange, TopN};
use crate::types::DataType;
use crate::vector::PhysicalType;
use crate::vector::sort_key::SortOrder;
use foldhash::HashMap;
use std::collections::BTreeSet;
use std::ops::Range;

/// Appends operators that rank the output of `plan`. `width` says whether each output expression is one field, and
/// `severity` applies to unparsable values. `output_spec` is `None` if the plan ends at a partial result.
pub fn add_ranking(
    plan: &mut RootPlan,
    width: FieldCountMode,
    ranking: &RankingSpec,
    output_spec: Option<&OutputSpec>,
    severity: Severity,
) {
    let fields = std::mem::take(&mut plan.output);
    let mut planner = RankingPlanner {
        operators: OperatorList::default(),
        ranking,
        severity,
        known_width: (width == FieldCountMode::Fixed).then_some(fields.len()),
        columns: HashMap::default(),
    };
    let single_fields = Vec::from_iter(output_spec.into_iter().flat_map(OutputSpec::iter_referenced_fields));
    let ranking_columns = planner.plan_ranking_input(&single_fields);
    let rank = planner.plan_top_n(&ranking_columns);
    if let Some(output_spec) = output_spec {
        plan.output = planner.plan_output(&ranking_columns, rank, output_spec);
    }
    let columns = planner.columns.into_iter().map(|(source, column)| (column, source)).collect();
    let exchange = TextExchange { fields, width, columns, signature: ranking.get_tally_signature() };
    let lines = std::mem::take(&mut plan.input).with_operator(LogicalOperator::TextExchange(exchange));
    plan.input = planner.operators.apply_to_plan(lines);
}

/// Accumulates the operators after the exchange, and the columns that they read from it.
struct RankingPlanner<'a> {
    operators: OperatorList,
    ranking: &'a RankingSpec,
    severity: Severity,
    known_width: Option<usize>,
    columns: HashMap<ColumnSource, ColumnRef>,
}

/// The input columns of the top N.
struct RankingColumns {
    /// All fields except the summed ones.
    line: ColumnRef,
    sort_key: ColumnRef,
    partition_keys: Vec<ColumnRef>,
    /// The count of a group, then its sum if there are summed fields. Empty if rows are ranked.
    aggregates: Vec<ColumnRef>,
}

impl RankingPlanner<'_> {
    fn read_column(&mut self, source: ColumnSource) -> ColumnRef {
        *self.columns.entry(source).or_insert_with(|| ColumnRef::new(PhysicalType::Fields))
    }

    /// Projects `expr`, and filters out the rows for which it is NULL.
    fn project_non_null(&mut self, expr: Expr) -> ColumnRef {
        let column = self.operators.add_projection(expr);
        self.operators.add_filter(build_is_not_null(column.into()));
        column
    }

    /// Splits the row into contiguous field ranges, with a separate range for each of `single_fields`. Omits the summed
    /// fields.
    fn split_field_ranges(&self, single_fields: impl Iterator<Item = usize>) -> Vec<Range<usize>> {
        let factors = self.ranking.get_summed_fields();
        let single_fields = single_fields.chain(factors.iter().copied());
        let boundaries = BTreeSet::from_iter(single_fields.flat_map(|field| [field, field + 1]).chain([0, usize::MAX]));
        let ranges = boundaries.iter().zip(boundaries.iter().skip(1)).map(|(&start, &end)| start..end);
        ranges.filter(|range| !factors.contains(&range.start)).collect()
    }

    /// `single_fields` are the fields that are referenced individually after the top N.
    fn plan_ranking_input(&mut self, single_fields: &[usize]) -> RankingColumns {
        let ranking = self.ranking;
        let line = self.read_column(ColumnSource::WHOLE_ROW);
        if let width @ 3.. = ranking.get_min_field_count()
            && self.known_width.is_none_or(|known| known < width)
        {
            let last = self.read_column(ColumnSource::Fields(width - 1..width));
            self.operators.add_filter(Expr::call_function(
                build_field_count_check(width, self.severity),
                [last.into(), line.into()],
            ));
        }
        let value = match ranking.key {
            RankingKey::Value(position) => {
                let parser = SortKeyParser { format: ranking.value_format.clone(), position, severity: self.severity };
                let field = self.read_column(ColumnSource::Field(position));
                self.project_non_null(Expr::from(field).apply_unary_function(build_parse_sort_key_function(parser)))
            }
            RankingKey::Text(position) => {
                let field = self.read_column(ColumnSource::Field(position));
                self.operators.add_filter(Expr::from(field).apply_unary_function(build_non_empty_check()));
                field
            }
            RankingKey::Aggregate(function, _) => return self.plan_aggregation(line, function, single_fields),
        };
        let partition_keys =
            ranking.partition_fields.iter().map(|&field| self.read_column(ColumnSource::Field(field))).collect();
        RankingColumns { line, sort_key: value, partition_keys, aggregates: Vec::new() }
    }

    fn plan_aggregation(
        &mut self,
        row_line: ColumnRef,
        function: RankingAggregate,
        single_fields: &[usize],
    ) -> RankingColumns {
        let ranking = self.ranking;
        let mut aggregates = vec![LogicalAggregateExpr::new(PrimitiveAggregate::Count, Vec::new())];
        if !ranking.get_summed_fields().is_empty() {
            let factors = Vec::from_iter(
                ranking.get_summed_fields().iter().map(|&field| self.read_column(ColumnSource::Field(field)).into()),
            );
            let parser = FactorParser { format: ranking.value_format.clone(), severity: self.severity };
            aggregates.push(LogicalAggregateExpr::new(
                PrimitiveAggregate::Sum,
                vec![
                    self.project_non_null(Expr::call_function(build_multiply_fields_function(parser), factors)).into(),
                ],
            ));
        } else if self.known_width.is_none_or(|width| width <= 2) {
            self.operators.add_filter(Expr::from(row_line).apply_unary_function(build_non_empty_check()));
        }
        let mut ranges = self.split_field_ranges(single_fields.iter().chain(&ranking.partition_fields).copied());
        let is_needed =
            |range: &Range<usize>| range.len() == 1 || self.known_width.is_none_or(|width| range.start < width);
        ranges.retain(is_needed);
        let keys = Vec::from_iter(ranges.into_iter().map(|range| self.read_column(ColumnSource::Fields(range))));
        let results = Vec::from_iter(aggregates.iter().map(|aggregate| aggregate.result));
        self.operators.push(LogicalOperator::Aggregate(Aggregate {
            keys: keys.iter().map(|&key| (key, key.into())).collect(),
            aggregates,
            is_global: false,
            shares_job_with_input: true,
            partition_key_count: 0,
        }));

        if ranking.min_count > 1 {
            let min_count = Expr::from_integer(ranking.min_count.try_into().unwrap_or(i64::MAX));
            self.operators.add_filter(call_builtin(">=", [results[0].into(), min_count]));
        }
        let line = self.operators.add_projection(match keys[..] {
            [] => Expr::new_null(DataType::EncodedRow),
            _ => Expr::call_function(build_join_fields_function(), keys.into_iter().map(Expr::from)),
        });
        let partition_keys = ranking
            .partition_fields
            .iter()
            .map(|&field| self.project_required_field(field, line, "--per uses a field that a group lacks"));
        let partition_keys = partition_keys.collect();
        RankingColumns {
            line,
            sort_key: self.operators.add_projection(build_aggregate_expr(function, &results)),
            partition_keys,
            aggregates: results,
        }
    }

    /// Returns the range `fields` of a group or row. A group has it as a key column. A row extracts it from `line`,
    /// which the top N already carries as its tie-breaker; that is cheaper than carrying each field too.
    fn extract_fields(&mut self, fields: Range<usize>, line: ColumnRef) -> Expr {
        match self.ranking.key {
            RankingKey::Aggregate(..) => self.read_column(ColumnSource::Fields(fields)).into(),
            RankingKey::Value(_) | RankingKey::Text(_) => {
                Expr::from(line).apply_unary_function(build_slice_fields_function(fields))
            }
        }
    }

    /// Projects the field at `position`. If a row lacks it and `position` is at least 2, `error_message` is reported.
    fn project_required_field(&mut self, position: usize, line: ColumnRef, error_message: &'static str) -> ColumnRef {
        let field = self.extract_fields(position..position + 1, line);
        self.operators.add_projection(match position {
            0 => field,
            1 => call_builtin("coalesce", [field, Expr::from_string(Vec::new(), DataType::EncodedRow)]),
            _ => Expr::call_function(build_required_field_check(position, error_message), [field, line.into()]),
        })
    }

    /// Appends the top N, and a sort by the partition keys if there are any. Returns the rank column.
    fn plan_top_n(&mut self, ranking_columns: &RankingColumns) -> ColumnRef {
        let ranking = self.ranking;
        let counts_groups = ranking.has_default_limit && ranking.get_sort_field().is_none();
        let rank = ColumnRef::new(PhysicalType::Number);
        let partition = Vec::from_iter(ranking_columns.partition_keys.iter().map(|&column| Expr::from(column)));
        if counts_groups {
            self.operators.push(LogicalOperator::CountRows(Counter::Ranked));
        }
        self.operators.push(LogicalOperator::TopN(TopN {
            partition: partition.clone(),
            order: vec![(ranking_columns.sort_key.into(), ranking.direction)],
            tie_break: Some(ranking_columns.line.into()),
            rank_function: ranking.rank_function,
            limit: ranking.limit,
            rank,
        }));
        if counts_groups {
            self.operators.push(LogicalOperator::CountRows(Counter::Kept));
        }
        if !partition.is_empty() {
            self.operators.push(LogicalOperator::TopN(TopN {
                partition: Vec::new(),
                order: partition.into_iter().map(|key| (key, SortOrder::Ascending)).collect(),
                tie_break: None,
                rank_function: RankFunction::RowNumber,
                limit: None,
                rank: ColumnRef::new(PhysicalType::Number),
            }));
        }
        rank
    }

    fn plan_output(
        &mut self,
        ranking_columns: &RankingColumns,
        rank: ColumnRef,
        output_spec: &OutputSpec,
    ) -> Vec<Expr> {
        const MISSING_FIELD_MESSAGE: &str = "--select or --date uses a field that a result row lacks";
        let mut dates = HashMap::default();
        for &position in &output_spec.date_fields {
            self.project_required_field(position, ranking_columns.line, MISSING_FIELD_MESSAGE);
            if output_spec
                .items
                .iter()
                .any(|&item| item == OutputItem::AllFields || item == OutputItem::Field(position))
            {
                let field = self.extract_fields(position..position + 1, ranking_columns.line);
                dates.insert(
                    position,
                    self.operators.add_projection(
                        field.apply_unary_function(build_format_epoch_function(output_spec.date_format.clone())),
                    ),
                );
            }
        }
        let mut output: Vec<Expr> = Vec::new();
        for &item in &output_spec.items {
            match item {
                OutputItem::AllFields if dates.is_empty() => output.push(ranking_columns.line.into()),
                OutputItem::AllFields => {
                    for range in self.split_field_ranges(
                        output_spec.date_fields.iter().chain(&self.ranking.partition_fields).copied(),
                    ) {
                        if let Some(&date) = dates.get(&range.start) {
                            output.push(Expr::from(date).apply_unary_function(build_encode_field_function()));
                        } else if self.known_width.is_none_or(|width| range.start < width) {
                            output.push(self.extract_fields(range, ranking_columns.line));
                        }
                    }
                }
                OutputItem::Field(position) => output.push(match dates.get(&position) {
                    Some(&date) => date.into(),
                    None => self.project_required_field(position, ranking_columns.line, MISSING_FIELD_MESSAGE).into(),
                }),
                OutputItem::Rank => output.push(rank.into()),
                OutputItem::Aggregate(RankingAggregate::Mean) => {
                    let mean = build_aggregate_expr(RankingAggregate::Mean, &ranking_columns.aggregates);
                    output.push(mean.apply_unary_function(build_format_fraction_function(output_spec.decimals)));
                }
                OutputItem::Aggregate(function) => {
                    output.push(build_aggregate_expr(function, &ranking_columns.aggregates))
                }
            }
        }
        // `k<TAB>` is written as `k`, as Hadoop would write it.
        if let ([_, OutputItem::Field(_)], [_, second]) = (&output_spec.items[..], &mut output[..])
            && output_spec.output_format == OutputFormat::Tsv
        {
            *second = second
                .clone()
                .apply_unary_function(build_encode_field_function())
                .apply_unary_function(build_null_if_empty_function());
        }
        output
    }
}

/// `aggregates` are the count and the sum of a group.
fn build_aggregate_expr(function: RankingAggregate, aggregates: &[ColumnRef]) -> Expr {
    match function {
        RankingAggregate::Count => aggregates[0].into(),
        RankingAggregate::Sum => aggregates[1].into(),
        RankingAggregate::Mean => {
            Expr::call_function(build_exact_mean_function(), [aggregates[1].into(), aggregates[0].into()])
        }
    }
}
