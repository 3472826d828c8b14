//! Runs all the jobs of a small run as one map task, with no shuffle.

use super::context::ClusterContext;
use super::dataset::HadoopDataset;
use super::sample::SampleRun;
use super::staging::StagingArea;
use super::submission::{FinishedJob, JobSubmission};
use crate::error::ErrorKind;
use crate::error::diagnostics::SummaryEntry;
use crate::hadoop::client::{
    ClusterCapacity, InputMode, JobFailure, JobIoConfig, OutputMode, ShuffleMode, SplitStrategy, fits_one_task,
};
use crate::io::compression::needs_hadoop_codec;
use crate::physical::JobInput;
use crate::scheduler::driver::{Dataset, resolve_inputs};
use crate::scheduler::task::SUMMARY_COUNTER;
use crate::scheduler::task::spec::TaskScope;
use crate::scheduler::{ExecutionGraph, JobPlacement, ScheduledJob};
use anyhow::{Context, Result, bail};
use std::sync::atomic::Ordering::Relaxed;

pub struct SingleTaskResult {
    pub directory: String,
    pub column_names: Vec<Vec<u8>>,
    pub warnings: Vec<SummaryEntry>,
}

/// Returns the sources of `graph` without the files that every scan prunes.
fn prune_sources(graph: &ExecutionGraph<HadoopDataset>) -> Vec<HadoopDataset> {
    let is_scanned = |source_index: usize, path: &str| {
        graph.jobs.iter().any(|job| {
            job.inputs.iter().enumerate().any(|(index, input)| {
                matches!(*input, JobInput::File { input, .. } if input == source_index)
                    && job.phases.should_scan_file(index, path)
            })
        })
    };
    graph
        .sources
        .iter()
        .enumerate()
        .map(|(index, source)| source.filter_files(&|path| is_scanned(index, path)))
        .collect()
}

fn can_run_in_one_task(
    context: &ClusterContext,
    jobs: &[ScheduledJob],
    sources: &[HadoopDataset],
    staging: &dyn StagingArea,
) -> bool {
    let needs_cluster = |job: &ScheduledJob| match (job.placement, &job.inputs[0]) {
        (JobPlacement::Client, _) | (_, JobInput::Result(_)) => false,
        (_, &JobInput::File { input, .. }) => sources[input].files.sum_stored_bytes() > 0,
    };
    let is_readable = |source: &HadoopDataset| {
        source.files.files.iter().all(|file| {
            !needs_hadoop_codec(&file.info.path)
                && source.get_shared_uri(file).is_none_or(|uri| context.is_direct_uri(&uri))
        })
    };
    jobs.iter().any(needs_cluster)
        && context.options.reducer_count.is_none_or(|count| count == 0)
        && fits_one_task(&context.hadoop, sources.iter().flat_map(|source| &source.files.files))
        && context.is_direct_uri(staging.get_uri())
        && !context.hadoop.is_compression_requested()
        && sources.iter().all(is_readable)
}

/// Returns `None` if the run is not suited to one task, or if that has failed for a reason that separate jobs may avoid.
pub fn try_run_in_one_task(
    context: &ClusterContext,
    graph: &ExecutionGraph<HadoopDataset>,
    staging: &mut dyn StagingArea,
) -> Result<Option<SingleTaskResult>> {
    let sources = prune_sources(graph);
    if !can_run_in_one_task(context, &graph.jobs, &sources, staging) {
        return Ok(None);
    }
    let first_job = &graph.jobs[0];
    let sample = SampleRun::new(context, first_job, &resolve_inputs(first_job, &sources, &[]), false)?;
    // The sample run may have found that only Hadoop can read a file.
    if !can_run_in_one_task(context, &graph.jobs, &sources, staging) {
        return Ok(None);
    }
    let io = JobIoConfig {
        input: InputMode::Assigned(vec![Vec::new()]),
        shuffle: ShuffleMode::None,
        output: OutputMode::Direct,
    };
    let mut submission =
        JobSubmission::new(context, first_job.phases.serialize_definition(&sample.inputs)?, TaskScope::WholeGraph, io)?;
    sources.iter().try_for_each(|source| submission.add_broadcast_input(source))?;
    submission.job.sizing_settings =
        ClusterCapacity::without_nodes(&context.hadoop).build_settings(&sample.workload, SplitStrategy::Configured, 0);

    let FinishedJob { output_directory, report_directory, outcome } = submission.run_job(staging)?;
    let counters = match outcome {
        Ok(counters) => counters,
        Err(mut failure) => return handle_single_task_failure(context, &mut failure).map(|()| None),
    };
    let reports = match (report_directory, counters.map(|counters| counters.get(SUMMARY_COUNTER))) {
        (Some(directory), None | Some(1..)) => {
            staging.read_text_files(&directory).context("cannot read the task's summary")?
        }
        _ => String::new(),
    };
    let messages: Vec<String> = reports.lines().find_map(|line| serde_json::from_str(line).ok()).unwrap_or_default();
    let last_job = graph.jobs.last().expect("a graph has at least one job");
    Ok(Some(SingleTaskResult {
        directory: output_directory,
        column_names: last_job.column_names.clone().unwrap_or(sample.planned.column_names),
        warnings: messages.into_iter().map(SummaryEntry::new_warning).collect(),
    }))
}

/// Fails with the task's error if separate jobs would repeat it.
fn handle_single_task_failure(context: &ClusterContext, failure: &mut JobFailure) -> Result<()> {
    if failure.has_reported_error_kind(ErrorKind::DirectIo) {
        context.fall_back_to_streaming(failure);
        return Ok(());
    }
    if let Some(record) = failure.get_error_record().filter(|record| record.code != ErrorKind::OutOfMemory.code()) {
        bail!("the job failed: {}", record.message);
    }
    context.allows_uber_mode.store(false, Relaxed);
    context.print_status("the job has failed as a single task, so it runs again in separate containers");
    Ok(())
}
