//! Turns an optimized logical plan into physical operators, and decides where exchanges and job boundaries are.
//!
//! A job scans one input, joins it on the map side, and then runs blocking operators. So a blocking operator below a join
//! or below another aggregate ends a job, whose result the next job scans.

mod blocking;
mod chain_builder;
mod join;
mod scan;

use super::job_graph::JobGraphBuilder;
use super::{JobGraph, JobInput, OperatorChain, PhysicalOperator, PhysicalPlan, PhysicalUnnest, TextShuffleFormat};
use crate::expr::{ColumnRef, ColumnSet, PhysicalExpr};
use crate::formats::BatchEncoder;
use crate::formats::shuffle::ShuffleEncoding;
use crate::functions::flags::build_is_not_null;
use crate::logical::{EvaluationMode, LogicalOperator, LogicalPlan, LogicalQuery, RootPlan, TextExchange};
use anyhow::Result;
use chain_builder::ChainBuilder;

struct PhysicalPlanner {
    /// The signature of the last typed encoding. Each encoding has its own, so that no task reads another's rows.
    last_signature: u32,
    /// The encoding and the column count of each intermediate result. The CTEs come first.
    results: Vec<(ShuffleEncoding, usize)>,
    graph: JobGraphBuilder,
}

/// In which job the blocking operator at the top of a subtree runs.
#[derive(Clone, Copy, PartialEq)]
enum BlockingOperatorPlacement {
    /// In the job that consumes its rows.
    SameJob,
    EarlierJob,
}

impl BlockingOperatorPlacement {
    fn get_input_placement(self, operator: &LogicalOperator) -> Self {
        match operator {
            LogicalOperator::Join(_) => Self::EarlierJob,
            LogicalOperator::Aggregate(aggregate) if !aggregate.shares_job_with_input => Self::EarlierJob,
            LogicalOperator::Aggregate(_) | LogicalOperator::TopN(_) => Self::SameJob,
            _ => self,
        }
    }
}

/// The column sets of one operator, which depend on its ancestors.
struct OperatorColumnRequirements {
    required_below: ColumnSet,
    /// For a top N or a limit, the input columns that its ancestors reference.
    payload: ColumnSet,
    /// If the operator ends a job, the columns of that job's result.
    job_output: Option<ColumnSet>,
}

impl OperatorColumnRequirements {
    fn new(
        operator: &LogicalOperator,
        input: &LogicalPlan,
        required: &ColumnSet,
        placement: BlockingOperatorPlacement,
    ) -> Self {
        let payload = match operator {
            LogicalOperator::TopN(_) | LogicalOperator::Limit(_) => required & &input.output_columns(),
            _ => ColumnSet::new(),
        };
        let ends_job = match operator {
            LogicalOperator::Limit(_) => true,
            LogicalOperator::Aggregate(_) | LogicalOperator::TopN(_) => {
                placement == BlockingOperatorPlacement::EarlierJob
            }
            _ => false,
        };
        let job_output = ends_job.then(|| &payload | &(required & &operator.collect_added_columns()));
        Self { required_below: operator.collect_required_input_columns(required), payload, job_output }
    }
}

/// `query` must be optimized. The last job writes its result in `format`. `checksum` identifies the query in the
/// signatures of its typed rows.
pub fn create_job_graph(query: LogicalQuery, format: BatchEncoder, checksum: u32) -> Result<JobGraph> {
    let mut planner = PhysicalPlanner { last_signature: checksum, results: Vec::new(), graph: Default::default() };
    let cte_formats = Vec::from_iter(query.ctes.iter().map(|cte| planner.add_intermediate_result(cte.output.len()).1));
    let root = planner.plan_root(query.result, format)?;
    for (index, (cte, format)) in query.ctes.into_iter().zip(cte_formats).enumerate() {
        let plan = planner.plan_root(cte, format)?;
        planner.graph.plans.insert(index, plan);
    }
    Ok(planner.graph.build(root))
}

impl PhysicalPlanner {
    fn plan_root(&mut self, root: RootPlan, format: BatchEncoder) -> Result<PhysicalPlan> {
        let required = root.collect_required_columns();
        // A limit at the root needs no job of its own.
        let (input, limit) = match root.input {
            LogicalPlan::Operator { operator: LogicalOperator::Limit(rows), input } => (*input, Some(rows)),
            input => (input, None),
        };
        let mut builder = self.plan_node(input, &required, BlockingOperatorPlacement::SameJob)?;
        let output = root.output.iter().map(|expr| builder.compile_infallible_expr(expr)).collect();
        Ok(PhysicalPlan { chain: OperatorChain { limit, ..builder.chain }, output, format })
    }

    /// `required` has the columns that the ancestors of `plan` reference.
    fn plan_node(
        &mut self,
        mut plan: LogicalPlan,
        required: &ColumnSet,
        mut placement: BlockingOperatorPlacement,
    ) -> Result<ChainBuilder> {
        let mut required = required.clone();
        let mut pending = Vec::new();
        let mut builder = loop {
            match plan {
                LogicalPlan::Scan(scan) => break self.plan_scan(scan)?,
                LogicalPlan::CteScan(scan) => break self.scan_result(scan.cte, &scan.columns),
                LogicalPlan::QueryBlock(_) => unreachable!("the optimizer replaces query blocks"),
                LogicalPlan::Operator { operator, input } => {
                    let columns = OperatorColumnRequirements::new(&operator, &input, &required, placement);
                    placement = placement.get_input_placement(&operator);
                    required = columns.required_below.clone();
                    pending.push((operator, columns));
                    plan = *input;
                }
            }
        };
        for (operator, columns) in pending.into_iter().rev() {
            self.plan_operator(&mut builder, operator, &columns)?;
            if let Some(job_output) = &columns.job_output {
                builder = self.materialize_job_result(builder, job_output);
            }
        }
        Ok(builder)
    }

    fn plan_operator(
        &mut self,
        builder: &mut ChainBuilder,
        operator: LogicalOperator,
        columns: &OperatorColumnRequirements,
    ) -> Result<()> {
        match operator {
            LogicalOperator::Filter(predicates) => {
                predicates.iter().for_each(|predicate| builder.add_filter(predicate))
            }
            LogicalOperator::Project(column, expr, EvaluationMode::Lazy) => builder.defer_columns([(column, expr)]),
            LogicalOperator::Project(column, expr, EvaluationMode::Eager) => builder.add_projection(column, &expr),
            LogicalOperator::Unnest(unnest) => {
                let list = builder.compute_column(&unnest.list);
                if !unnest.keeps_null_lists {
                    builder.add_operator(PhysicalOperator::Filter(PhysicalExpr::from(&build_is_not_null(list.into()))));
                }
                builder.add_operator(PhysicalOperator::Unnest(PhysicalUnnest {
                    list,
                    format: unnest.format,
                    element: unnest.element,
                }));
            }
            LogicalOperator::Join(join) => self.plan_join(builder, *join, &columns.required_below)?,
            LogicalOperator::Aggregate(aggregate) => self.plan_aggregate(builder, aggregate),
            LogicalOperator::TopN(top_n) => self.plan_top_n(builder, top_n, &columns.payload),
            LogicalOperator::Limit(rows) => builder.chain.limit = Some(rows),
            LogicalOperator::CountRows(counter) => builder.add_operator(PhysicalOperator::CountRows(counter)),
            LogicalOperator::RecordKeys(keys) => {
                keys.iter().for_each(|key| _ = builder.compute_column(key));
                builder.add_operator(PhysicalOperator::RecordKeys);
            }
            LogicalOperator::TextExchange(TextExchange { fields, width, columns, signature }) => {
                let fields = fields.iter().map(|field| builder.compile_infallible_expr(field)).collect();
                builder.add_text_exchange(TextShuffleFormat { fields, width, columns, signature });
            }
        }
        Ok(())
    }

    /// Ends the job of `builder`, which writes `columns`. Returns a scan of that result.
    fn materialize_job_result(&mut self, mut builder: ChainBuilder, columns: &ColumnSet) -> ChainBuilder {
        let (index, format) = self.add_intermediate_result(columns.len());
        let output = columns.iter().map(|&column| builder.materialize_column(column).into()).collect();
        self.graph.plans.insert(index, PhysicalPlan { chain: builder.chain, output, format });
        self.scan_result(index, &Vec::from_iter(columns.iter().copied().enumerate()))
    }

    /// Returns the new intermediate result's index and format.
    fn add_intermediate_result(&mut self, column_count: usize) -> (usize, BatchEncoder) {
        let encoding = self.create_shuffle_encoding(0);
        self.results.push((encoding.clone(), column_count));
        (self.results.len() - 1, BatchEncoder::Shuffle(encoding))
    }

    fn scan_result(&mut self, index: usize, columns: &[(usize, ColumnRef)]) -> ChainBuilder {
        let input = self.register_scan(JobInput::Result(index));
        let (encoding, column_count) = &self.results[index];
        ChainBuilder::new(OperatorChain::from_typed_rows(input, encoding, columns, *column_count), None)
    }

    fn register_scan(&mut self, input: JobInput) -> usize {
        self.graph.scans.push(input);
        self.graph.scans.len() - 1
    }

    fn create_shuffle_encoding(&mut self, key_columns: usize) -> ShuffleEncoding {
        self.last_signature = self.last_signature.wrapping_add(1);
        ShuffleEncoding { signature: format!("{:08x}", self.last_signature), key_columns }
    }
}
