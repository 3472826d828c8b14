//! Adapts the jobs of a compiled query to the scheduler.

use super::Launcher;
use super::task::{RunDefinition, RunSource};
use crate::cli::queries::QueryJobExecutor;
use crate::error::diagnostics::{Counter, Diagnostics, SummaryEntry};
use crate::execution::{ExecutionConfig, ExecutionStats, OutputStream};
use crate::formats::BatchEncoder;
use crate::formats::delimited::input::{DelimitedInput, SourceProvider};
use crate::frontend::sql::{self, CompileOptions, CompiledQuery, SizeOnlyCatalog};
use crate::physical::{Job, PhysicalPlan, TaskPhase, split_plan};
use crate::scheduler::{InputOpener, JobPhases, JobPlacement, PlanScope, PlannedJob, ReducerParallelism, ScheduledJob};
use anyhow::Result;
use serde::{Deserialize, Serialize};

/// A query in the form from which the client and every task build the same plan, without reading its inputs.
#[derive(Clone, Serialize, Deserialize)]
pub struct TaskQuery {
    /// It has explicit read options.
    text: String,
    /// For each input, its size and any header.
    inputs: Vec<(u64, Option<Vec<Vec<u8>>>)>,
}

impl TaskQuery {
    pub fn new(query: &CompiledQuery) -> Self {
        let inputs = query.inputs.iter().map(|input| (input.size_bytes, input.read_options.known_header.clone()));
        Self { text: query.to_explicit_sql(None), inputs: inputs.collect() }
    }

    pub fn compile_query(&self, options: CompileOptions) -> Result<CompiledQuery> {
        let mut sizes = self.inputs.iter().map(|(size, _)| *size);
        let mut query =
            sql::compile_query(&self.text, &mut SizeOnlyCatalog(|_: &[String]| sizes.next().unwrap_or(0)), options)?;
        for (input, (_, header)) in query.inputs.iter_mut().zip(&self.inputs) {
            input.read_options.known_header.clone_from(header);
        }
        Ok(query)
    }
}

struct QueryJob<'a> {
    launcher: &'a Launcher<'a>,
    executor: QueryJobExecutor<'a>,
    /// The source of `executor.query`, if the job runs on Hadoop.
    task_query: Option<&'a TaskQuery>,
}

/// Returns a job for each in `query.graph`. The client of a run on Hadoop gives the `task_query` that it has compiled.
pub fn schedule_query_jobs<'a>(
    launcher: &'a Launcher,
    query: &'a CompiledQuery,
    task_query: Option<&'a TaskQuery>,
) -> Vec<ScheduledJob<'a>> {
    let schedule_job = |(index, job): (usize, &Job)| {
        let mut executor = QueryJobExecutor::new(query, index, launcher.options.max_bad_rows);
        executor.matches_columns_by_name = true;
        let phases = QueryJob { launcher, executor, task_query };
        ScheduledJob {
            index,
            inputs: job.inputs.clone(),
            column_names: Some(phases.get_column_names()),
            phases: Box::new(phases),
            can_fail_during_output: job.can_fail_during_output(),
            parallelism: get_reducer_parallelism(job),
            placement: if job.has_limit() { JobPlacement::Client } else { JobPlacement::BySize },
            uses_paths: job.depends_on_file_paths(),
            // An operator after an aggregate could fail on the groups of a sample, and not on those of the whole input.
            sample_scope: PlanScope::MapPhase,
        }
    };
    query.graph.jobs.iter().enumerate().map(schedule_job).collect()
}

fn get_reducer_parallelism(job: &Job) -> ReducerParallelism {
    match job.get_partition_key_counts()[..] {
        [] => ReducerParallelism::MapOnly,
        [0, ..] => ReducerParallelism::SingleKey,
        [_] => ReducerParallelism::Independent,
        _ if job.ends_with_full_sort() => ReducerParallelism::NeedsMerge,
        _ => ReducerParallelism::NeedsCheapMerge,
    }
}

impl QueryJob<'_> {
    fn get_column_names(&self) -> Vec<Vec<u8>> {
        let is_intermediate = matches!(self.executor.job.plan.format, BatchEncoder::Shuffle(_));
        if is_intermediate { Vec::new() } else { self.executor.query.column_names.clone() }
    }

    fn plan_phase(&self, phase: TaskPhase) -> PlannedJob {
        let plan = split_plan(self.executor.job.plan.clone(), phase);
        PlannedJob { plan, column_names: self.get_column_names(), map_output_names: Vec::new() }
    }
}

impl JobPhases for QueryJob<'_> {
    fn should_scan_file(&self, input_index: usize, path: &str) -> bool {
        self.executor.should_scan_file(input_index, path)
    }

    fn open_inputs(&self, open_source: &mut InputOpener) -> Result<Vec<DelimitedInput>> {
        (0..self.executor.job.inputs.len())
            .map(|index| self.executor.open_input(index, open_source(index)?.files))
            .collect()
    }

    fn build_plan(&self, _: &mut [DelimitedInput], scope: PlanScope) -> Result<PlannedJob> {
        Ok(self.plan_phase(if scope == PlanScope::MapPhase { TaskPhase::Map } else { TaskPhase::Whole }))
    }

    fn open_shuffled_lines(&self, lines: Box<dyn SourceProvider>) -> DelimitedInput {
        DelimitedInput::from_encoded_shuffle(lines)
    }

    fn build_reduce_plan(&self, phase: TaskPhase, _: &[Vec<u8>]) -> Result<PlannedJob> {
        Ok(self.plan_phase(phase))
    }

    fn build_execution_config(&self) -> ExecutionConfig {
        self.launcher.build_execution_config()
    }

    fn execute_plan(
        &self,
        plan: &PhysicalPlan,
        inputs: &mut [DelimitedInput],
        output: &mut dyn OutputStream,
    ) -> Result<ExecutionStats> {
        self.executor.execute_plan(plan, inputs, &self.build_execution_config(), output)
    }

    fn collect_warnings(&self, inputs: &[DelimitedInput]) -> Vec<SummaryEntry> {
        self.executor.collect_warnings(inputs, false)
    }

    fn collect_map_counters(&self, inputs: &[DelimitedInput]) -> Vec<SummaryEntry> {
        self.executor.collect_warnings(inputs, true)
    }

    /// The reduce phase of a query skips no rows.
    fn collect_reduce_counters(&self, _: &Diagnostics) -> Vec<SummaryEntry> {
        Vec::new()
    }

    fn read_row_counts(&self, get_counter: &dyn Fn(&str) -> u64) -> Vec<(Counter, u64)> {
        self.executor.read_row_counts(get_counter)
    }

    fn serialize_definition(&self, _: &[DelimitedInput]) -> Result<serde_json::Value> {
        let source = RunSource::Query(self.task_query.expect("the job runs on Hadoop").clone());
        Ok(serde_json::to_value(RunDefinition { options: self.launcher.options.clone(), source })?)
    }
}
