//! The jobs of a query, and their dependencies.

use super::{OperatorChain, PhysicalOperator, PhysicalPlan};
use crate::formats::{BatchEncoder, ColumnSource};
use crate::logical::FileFilter;
use foldhash::HashMap;

pub struct JobGraph {
    /// In topological order. The last writes the query's result.
    pub jobs: Vec<Job>,
}

/// One MapReduce job: a scan of one input, map-side joins, and then any blocking operators.
pub struct Job {
    /// It still has its exchanges. `split_plan` gives each task's part.
    pub plan: PhysicalPlan,
    /// The probe input, and then the input of each build side, in depth-first order.
    pub inputs: Vec<JobInput>,
}

#[derive(Clone)]
pub enum JobInput {
    /// The files of the query's input at index `input` that `filter` accepts.
    File { input: usize, filter: FileFilter },
    /// The result of the job at this index.
    Result(usize),
}

/// The plans of a query before they are ordered into jobs.
#[derive(Default)]
pub(super) struct JobGraphBuilder {
    /// What each scan reads. Here, a scan's `input` is an index into this list, and a `JobInput::Result` is an index into
    /// `plans`.
    pub scans: Vec<JobInput>,
    /// The plan of each intermediate result, by its index.
    pub plans: HashMap<usize, PhysicalPlan>,
    job_indexes: HashMap<usize, usize>,
    jobs: Vec<Job>,
}

impl JobGraphBuilder {
    /// Makes one job of `root`, and one of each intermediate result that it depends on.
    pub fn build(mut self, root: PhysicalPlan) -> JobGraph {
        self.add_job(root);
        JobGraph { jobs: self.jobs }
    }

    /// Adds the jobs that `plan` depends on, and then its own. Returns the index of the latter.
    fn add_job(&mut self, mut plan: PhysicalPlan) -> usize {
        let mut inputs = Vec::new();
        self.renumber_scans(&mut plan.chain, &mut inputs);
        for input in &mut inputs {
            let JobInput::Result(index) = input else { continue };
            if let Some(dependency) = self.plans.remove(index) {
                let job_index = self.add_job(dependency);
                self.job_indexes.insert(*index, job_index);
            }
            *index = self.job_indexes[index];
        }
        self.jobs.push(Job { plan, inputs });
        self.jobs.len() - 1
    }

    fn renumber_scans(&self, chain: &mut OperatorChain, inputs: &mut Vec<JobInput>) {
        inputs.push(self.scans[std::mem::replace(&mut chain.scan.input, inputs.len())].clone());
        for operator in &mut chain.operators {
            if let PhysicalOperator::Join(join) = operator {
                self.renumber_scans(&mut join.build, inputs);
            }
        }
    }
}

impl Job {
    /// Whether it keeps the first rows of its input, so that one process must run it.
    pub fn has_limit(&self) -> bool {
        self.plan.chain.limit.is_some()
    }

    /// The number of partition keys of each exchange.
    pub fn get_partition_key_counts(&self) -> Vec<usize> {
        let operators = self.plan.chain.operators.iter();
        let exchanges = operators.filter_map(|operator| {
            if let PhysicalOperator::Exchange(exchange) = operator { Some(exchange) } else { None }
        });
        exchanges.map(|exchange| exchange.partitioning.key_count()).collect()
    }

    /// Whether its last blocking operator keeps all its rows, and orders them.
    pub fn ends_with_full_sort(&self) -> bool {
        let last = self.plan.chain.operators.iter().rfind(|operator| operator.is_blocking());
        matches!(last, Some(PhysicalOperator::TopN(top_n)) if top_n.limit.is_none())
    }

    /// Whether it can fail after its last blocking operator has begun to output rows.
    pub fn can_fail_during_output(&self) -> bool {
        let operators = &self.plan.chain.operators;
        let can_fail = |operator: &PhysicalOperator| match operator {
            PhysicalOperator::Filter(predicate) => predicate.reports_diagnostics(),
            PhysicalOperator::Project(projections) => projections.iter().any(|(_, expr)| expr.reports_diagnostics()),
            _ => false,
        };
        // The JSON writer rejects a string that is not UTF-8.
        let is_json = matches!(self.plan.format, BatchEncoder::JsonLines(_));
        operators
            .iter()
            .rposition(PhysicalOperator::is_blocking)
            .is_some_and(|last| is_json || operators[last..].iter().any(can_fail))
    }

    /// Whether its rows depend on the paths of the probe input's files.
    pub fn depends_on_file_paths(&self) -> bool {
        self.plan.chain.scan.columns.iter().any(|(_, source)| matches!(source, ColumnSource::Partition(_)))
    }
}
