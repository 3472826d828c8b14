//! The jobs of a run, in a form that is independent of the front end.

use super::phases::{JobPhases, PlanScope};
use crate::physical::JobInput;

/// A job graph that is bound to the datasets that it reads.
///
/// A query's is built from its `physical::JobGraph`. The flags' has one job, whose physical plan depends on the layouts
/// of its inputs, so `JobPhases::build_plan` gives a job's plan only once those are open.
pub struct ExecutionGraph<'a, D> {
    /// The datasets that `JobInput::File` indexes.
    pub sources: Vec<D>,
    /// In topological order, and not empty. The last writes the run's result.
    pub jobs: Vec<ScheduledJob<'a>>,
}

pub struct ScheduledJob<'a> {
    /// The job's index in `ExecutionGraph::jobs`.
    pub index: usize,
    /// Indexed like the plan's scans: the streamed input, and then the tables.
    pub inputs: Vec<JobInput>,
    pub phases: Box<dyn JobPhases + 'a>,
    /// Whether the job can fail after it has output aggregated or ranked rows.
    pub can_fail_during_output: bool,
    pub parallelism: ReducerParallelism,
    pub placement: JobPlacement,
    /// Whether a task must know the file of each row.
    pub uses_paths: bool,
    /// The result's column names, if they do not depend on the inputs' layouts.
    pub column_names: Option<Vec<Vec<u8>>>,
    /// The part of the job that may run on a sample. It cannot fail there unless it would fail on the whole input.
    pub sample_scope: PlanScope,
}

/// Where `HadoopRunner` runs a job.
#[derive(Clone, Copy)]
pub enum JobPlacement {
    Cluster,
    /// The job depends on the order of its input, which only one process can observe.
    Client,
    /// In the client if the streamed input is empty, or if all the inputs are small intermediate results.
    BySize,
}

/// How a job's rows are partitioned among reducers, and whether the result of several reducers needs a merge.
#[derive(Clone, Copy, PartialEq)]
pub enum ReducerParallelism {
    MapOnly,
    /// All rows have one key, so only one reducer would have input.
    SingleKey,
    /// Each reducer finishes its own groups.
    Independent,
    /// The reducers write partial results, which is what the user has requested.
    PartialOutput,
    /// The partial results need a final merge, which does most of the work.
    NeedsMerge,
    /// The partial results need a final merge, but the reducers do most of the work.
    NeedsCheapMerge,
}
