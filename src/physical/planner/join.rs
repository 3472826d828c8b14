//! Plans a map-side join.

use super::{BlockingOperatorPlacement, ChainBuilder, PhysicalPlanner};
use crate::expr::{ColumnSet, Expr};
use crate::functions::{build_conjunction, formatting};
use crate::logical::{self, JoinKey, JoinKind, RangeCondition};
use crate::physical::{PhysicalJoin, PhysicalOperator, RangeKey};
use anyhow::Result;

impl PhysicalPlanner {
    /// `required` has the columns that `join` and its ancestors reference.
    pub(super) fn plan_join(
        &mut self,
        probe: &mut ChainBuilder,
        join: logical::Join,
        required: &ColumnSet,
    ) -> Result<()> {
        let stored_columns = required & &join.build.output_columns();
        let mut build = self.plan_node(*join.build, &stored_columns, BlockingOperatorPlacement::EarlierJob)?;
        let build_keys = join.keys.iter().map(|key| build.compute_column(&key.build)).collect();
        let range = join.range.map(|RangeCondition { lower, upper }| RangeKey {
            low: build.compute_column(&lower.build),
            high: build.compute_column(&upper.build),
            probe_above_low: probe.compute_column(&lower.probe),
            probe_below_high: probe.compute_column(&upper.probe),
        });
        stored_columns.iter().for_each(|&column| _ = build.materialize_column(column));
        let projections =
            join.build_projections.iter().map(|(column, expr)| (*column, build.compile_inline_expr(expr)));
        let projections = projections.collect();

        let probe_keys = Vec::from_iter(join.keys.iter().map(|key| probe.compute_column(&key.probe)));
        let format_key = |(key, &column): (&JoinKey, _)| {
            let key = Expr::from_column(column, key.probe.data_type());
            probe.compile_expr(&formatting::convert_to_output_expr(key.clone()).unwrap_or(key))
        };
        let display_keys = join.keys.iter().zip(&probe_keys).map(format_key).collect();
        let residual = (!join.predicates.is_empty()).then(|| build_conjunction(join.predicates)).transpose()?;
        let residual = residual.map(|predicate| probe.compile_inline_expr(&predicate));
        probe.add_operator(PhysicalOperator::Join(PhysicalJoin {
            name: build.input_name.filter(|_| join.kind != JoinKind::Single).unwrap_or_else(|| "a subquery".into()),
            build: build.chain,
            kind: join.kind,
            probe_keys,
            build_keys,
            display_keys,
            range,
            residual,
            normalization: join.normalization,
            duplicates: join.duplicates,
            unmatched: join.unmatched.expect("the optimizer selects an UnmatchedRowPolicy"),
            build_projections: projections,
        }));
        Ok(())
    }
}
