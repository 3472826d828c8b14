//! Builds small plans, and compares a rule's result with a snapshot.

use super::statistics::SizeEstimator;
use super::{OptimizerRule, apply_rules};
use crate::expr::{ColumnRef, Expr};
use crate::formats::ColumnSource;
use crate::functions::call_function;
use crate::logical::{LogicalOperator, LogicalPlan, PlanPrinter, RankFunction, RootPlan, Scan, TopN};
use crate::types::DataType;
use crate::vector::sort_key::SortOrder;
use anyhow::Result;

#[derive(Default)]
pub struct PlanBuilder {
    column_names: Vec<(ColumnRef, String)>,
    pub must_match: bool,
}

impl PlanBuilder {
    pub fn add_column(&mut self, name: &str, data_type: DataType) -> (ColumnRef, Expr) {
        let (column, expr) = Expr::new_column(data_type);
        self.column_names.push((column, name.into()));
        (column, expr)
    }

    /// A scan of numeric columns. The one named `day` is a partition column.
    pub fn add_scan<const N: usize>(
        &mut self,
        name: &str,
        size_bytes: u64,
        columns: [&str; N],
    ) -> (LogicalPlan, [Expr; N]) {
        let mut scan = Scan { name: name.into(), size_bytes, ..Scan::default() };
        let exprs = columns.map(|column_name| {
            let source =
                if column_name == "day" { ColumnSource::Partition(0) } else { ColumnSource::Field(scan.fields.len()) };
            let field = Expr::from_column(scan.add_field(source), DataType::Varchar);
            let (column, expr) = self.add_column(&format!("{name}.{column_name}"), DataType::Decimal);
            scan.columns.push((column, call_function("length", [field]).unwrap()));
            expr
        });
        (LogicalPlan::Scan(scan), exprs)
    }

    /// Sorts `input` by `key`. Also returns the rank column.
    pub fn add_sort(&mut self, input: LogicalPlan, key: &Expr) -> (LogicalPlan, Expr) {
        let (rank, rank_expr) = self.add_column("rank", DataType::Decimal);
        let order = vec![(key.clone(), SortOrder::Ascending)];
        let rank_function = RankFunction::RowNumber;
        let sort = TopN { partition: Vec::new(), order, tie_break: None, rank_function, limit: None, rank };
        (input.with_operator(LogicalOperator::TopN(sort)), rank_expr)
    }

    pub fn apply_rule(
        &self,
        rule: OptimizerRule,
        plan: impl Into<LogicalPlan>,
        output: &[&Expr],
    ) -> Result<LogicalPlan> {
        let mut root = RootPlan { input: plan.into(), output: output.iter().copied().cloned().collect() };
        apply_rules(&[rule], &mut root, &SizeEstimator::new(&[], self.must_match), self.must_match)?;
        Ok(root.input)
    }

    #[track_caller]
    pub fn assert_rewrite(&self, rule: OptimizerRule, plan: impl Into<LogicalPlan>, output: &[&Expr], expected: &str) {
        self.assert_plan_eq(&self.apply_rule(rule, plan, output).unwrap(), expected);
    }

    /// The indentation of the first line of `expected` is removed from all of its lines.
    #[track_caller]
    pub fn assert_plan_eq(&self, plan: &LogicalPlan, expected: &str) {
        let expected = expected.trim_start_matches('\n');
        let indent = expected.len() - expected.trim_start().len();
        let expected = Vec::from_iter(expected.lines().map(|line| &line[indent..])).join("\n");
        let actual = PlanPrinter { column_names: &self.column_names }.format_plan(plan).join("\n");
        assert!(actual == expected, "actual plan:\n{actual}\nexpected plan:\n{expected}");
    }
}

pub fn build_binary_expr(left: &Expr, operator: &str, right: &Expr) -> Expr {
    call_function(operator, [left.clone(), right.clone()]).unwrap()
}

pub fn build_integer_comparison(left: &Expr, operator: &str, right: i64) -> Expr {
    build_binary_expr(left, operator, &Expr::from_integer(right))
}
