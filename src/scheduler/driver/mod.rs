//! Runs an `ExecutionGraph` through a `JobRunner`.

use super::diagnostics::RunDiagnostics;
use super::graph::{ExecutionGraph, ScheduledJob};
use crate::error::diagnostics::SummaryEntry;
use crate::execution::OutputStream;
use crate::physical::JobInput;
use anyhow::Result;

/// A handle to the files of a source or of a job's result. Several jobs may read one dataset.
pub trait Dataset: Clone {
    /// Returns the files whose listed path `is_needed` accepts. A dataset without listed paths is returned whole.
    fn filter_files(&self, is_needed: &dyn Fn(&str) -> bool) -> Self;
}

/// Executes jobs in one environment. Dropping a runner discards its intermediate results and any uncommitted output.
///
/// A job's `inputs` has one dataset for each of `job.inputs`. The runner adds the job's row counts to `diagnostics`.
pub trait JobRunner {
    type Dataset: Dataset;

    /// Checks that the output may be written and contains none of `sources`. It is called once, before any job runs.
    fn prepare_output(&mut self, sources: &[Self::Dataset]) -> Result<()>;

    /// Runs all the jobs of `graph` as one unit, like `run_final_job`, if that is faster. Returns whether it has.
    fn try_run_whole_graph(
        &mut self,
        _graph: &ExecutionGraph<Self::Dataset>,
        _diagnostics: &mut RunDiagnostics,
        _stdout: &mut dyn OutputStream,
    ) -> Result<bool> {
        Ok(false)
    }

    /// Runs `job`, and returns its result for later jobs to read.
    fn run_intermediate_job(
        &mut self,
        job: &ScheduledJob,
        inputs: Vec<Self::Dataset>,
        diagnostics: &mut RunDiagnostics,
    ) -> Result<Self::Dataset>;

    /// Runs `job`, and commits its result to the output directory, or writes it to `stdout` if there is none.
    fn run_final_job(
        self,
        job: &ScheduledJob,
        inputs: Vec<Self::Dataset>,
        diagnostics: &mut RunDiagnostics,
        stdout: &mut dyn OutputStream,
    ) -> Result<()>;
}

/// Runs the jobs of `graph` in order, and stops at the first error. Returns the warnings that `diagnostics` starts
/// with, followed by those of the jobs.
pub fn run_job_graph<R: JobRunner>(
    graph: &ExecutionGraph<R::Dataset>,
    mut runner: R,
    mut diagnostics: RunDiagnostics,
    stdout: &mut dyn OutputStream,
) -> Result<Vec<SummaryEntry>> {
    let (final_job, intermediate_jobs) = graph.jobs.split_last().expect("a graph has at least one job");
    runner.prepare_output(&graph.sources)?;
    if runner.try_run_whole_graph(graph, &mut diagnostics, stdout)? {
        return Ok(diagnostics.warnings);
    }
    let mut results = Vec::new();
    for job in intermediate_jobs {
        let inputs = resolve_inputs(job, &graph.sources, &results);
        results.push(runner.run_intermediate_job(job, inputs, &mut diagnostics)?);
    }
    runner.run_final_job(final_job, resolve_inputs(final_job, &graph.sources, &results), &mut diagnostics, stdout)?;
    Ok(diagnostics.warnings)
}

/// `results` has the result of each job before `job`.
pub(super) fn resolve_inputs<D: Dataset>(job: &ScheduledJob, sources: &[D], results: &[D]) -> Vec<D> {
    let resolve_input = |(index, input): (usize, &JobInput)| match *input {
        JobInput::File { input, .. } => sources[input].filter_files(&|path| job.phases.should_scan_file(index, path)),
        JobInput::Result(job_index) => results[job_index].clone(),
    };
    job.inputs.iter().enumerate().map(resolve_input).collect()
}

#[cfg(test)]
mod tests;
