//! The task side of a job that `HadoopRunner` has submitted.

mod input;
mod output;
pub(super) mod spec;

pub use spec::TaskSpec;

use super::local::LocalRunner;
use super::local::dataset::{LocalDataset, open_file_set};
use super::{ExecutionGraph, PlanScope, ReducerParallelism, RunDiagnostics, RunOptions, ScheduledJob, run_job_graph};
use crate::error::diagnostics::SummaryEntry;
use crate::error::{Error, ErrorKind};
use crate::execution::{self, OutputStream};
use crate::formats::blocks::{ColumnBlockInput, LineBlockProvider, LinePartitioner};
use crate::formats::delimited::input::SourceProvider;
use crate::formats::delimited::layout::FileExtent;
use crate::formats::delimited::source::{BlockReader, InputStream};
use crate::formats::{BatchEncoder, OutputFormat, shuffle};
use crate::hadoop::TaskContext;
use crate::hadoop::client::{FileSystemRouter, PROGRAM_NAME, ShuffleMode};
use crate::hadoop::raw_bytes::{BlockShuffleReader, BlockShuffleWriter};
use crate::physical::{KeyOrder, ScanEncoding, TaskPhase};
use anyhow::Result;
use spec::{ReduceStage, TaskScope};
use std::sync::Arc;

/// The counter that tells the client to read the summary of a `TaskScope::WholeGraph`.
pub(super) const SUMMARY_COUNTER: &str = "Summary entries";

pub struct Task<'a> {
    spec: &'a TaskSpec,
    context: &'a TaskContext,
    options: RunOptions<'a>,
    router: Arc<FileSystemRouter>,
}

impl<'a> Task<'a> {
    /// `options` are the client's.
    pub fn new(spec: &'a TaskSpec, context: &'a TaskContext, options: RunOptions<'a>) -> Self {
        // The client adds the header to a printed result, and aligns it.
        let options =
            RunOptions { output: None, is_aligned: false, writes_header: options.output.is_some(), ..options };
        let router = FileSystemRouter::for_task(spec.hdfs_config.clone(), context.get_user_name());
        Self { spec, context, options, router: Arc::new(router) }
    }

    /// Runs this task's part of `jobs`. Returns its counters.
    pub fn run_jobs(
        &self,
        jobs: Vec<ScheduledJob>,
        stdin: InputStream,
        stdout: &mut dyn OutputStream,
    ) -> Result<Vec<SummaryEntry>> {
        let outcome = match self.spec.work {
            TaskScope::WholeGraph => self.run_whole_graph(jobs, stdout),
            TaskScope::Job { index, .. } if self.context.is_map_task() => {
                self.run_map_phase(&jobs[index], stdin, stdout)
            }
            TaskScope::Job { index, reduce_stage } => self.run_reduce_phase(&jobs[index], reduce_stage, stdin, stdout),
        };
        // An error loses its kind when it passes through `io::Read`.
        outcome.map_err(|error| match self.router.get_hdfs_failure() {
            Some(_) => Error::new(ErrorKind::DirectIo, format!("{error:#}")).into(),
            None => error,
        })
    }

    /// Leaves the record of `error` where the client finds it even if the cluster does not aggregate logs.
    pub fn report_error(&self, error: &anyhow::Error) {
        let _ = self.write_report(&self.context.format_error_record(error).0);
    }

    fn write_header(&self, column_names: &[Vec<u8>], output: &mut dyn OutputStream) -> Result<()> {
        output.write(&self.options.format.encode_header(if self.options.writes_header { column_names } else { &[] }))
    }

    fn run_whole_graph(&self, jobs: Vec<ScheduledJob>, stdout: &mut dyn OutputStream) -> Result<Vec<SummaryEntry>> {
        self.get_validated_task_index(1)?;
        let sources = self.spec.inputs.iter().map(|files| LocalDataset::Files(self.create_file_set(files))).collect();
        let (graph, diagnostics) = (ExecutionGraph { sources, jobs }, RunDiagnostics::new(self.options.max_bad_rows));
        self.write_part_file(stdout, 1, |output| {
            let mut summary = run_job_graph(&graph, LocalRunner::new(self.options), diagnostics, output)?;
            if !summary.is_empty() {
                self.write_report(&serde_json::to_string(&Vec::from_iter(
                    summary.iter().map(|entry| &entry.message),
                ))?)?;
                summary.push(SummaryEntry::from_counter(SUMMARY_COUNTER, summary.len() as u64));
            }
            Ok(summary)
        })
    }

    fn run_map_phase(
        &self,
        job: &ScheduledJob,
        stdin: InputStream,
        stdout: &mut dyn OutputStream,
    ) -> Result<Vec<SummaryEntry>> {
        let mut streamed = Some(self.open_streamed_input(stdin, job.uses_paths)?);
        let mut inputs = job.phases.open_inputs(&mut |index| match index {
            0 => Ok(streamed.take().expect("each input is opened once")),
            _ => Ok(open_file_set(&self.create_file_set(&self.spec.inputs[index]), self.options.block_bytes)),
        })?;
        let mut planned = job.phases.build_plan(&mut inputs, PlanScope::MapPhase)?;
        if let ShuffleMode::Blocks { partition_count } = self.spec.io.shuffle {
            let writes_columns = planned.plan.partition_into_blocks(partition_count);
            let partitioner = (!writes_columns).then(|| LinePartitioner::new(partition_count));
            let mut shuffle = BlockShuffleWriter::new(stdout, self.context.get_reducer_count() as u32, partitioner);
            job.phases.execute_plan(&planned.plan, &mut inputs, &mut shuffle)?;
            shuffle.finish()?;
            return Ok(job.phases.collect_map_counters(&inputs));
        }
        let mut write_rows = |output: &mut dyn OutputStream| {
            job.phases.execute_plan(&planned.plan, &mut inputs, output)?;
            Ok(job.phases.collect_map_counters(&inputs))
        };
        if self.spec.io.shuffle == ShuffleMode::Lines {
            self.context.needs_typed_bytes(1)?;
            if let BatchEncoder::Shuffle(_) = planned.plan.format {
                stdout.write(&[shuffle::SENTINEL_PREFIX, b"\n"].concat())?;
            }
            return write_rows(stdout);
        }
        let column_names = if job.parallelism == ReducerParallelism::MapOnly { &planned.column_names[..] } else { &[] };
        let width = if self.options.format == OutputFormat::Tsv { column_names.len() } else { 1 };
        self.write_part_file(stdout, width, |output| {
            self.write_header(column_names, output)?;
            write_rows(output)
        })
    }

    fn run_reduce_phase(
        &self,
        job: &ScheduledJob,
        stage: ReduceStage,
        stdin: InputStream,
        stdout: &mut dyn OutputStream,
    ) -> Result<Vec<SummaryEntry>> {
        let is_partitioned = matches!(self.spec.io.shuffle, ShuffleMode::Blocks { .. });
        let order = if is_partitioned { KeyOrder::Partitioned } else { self.context.get_key_order(PROGRAM_NAME) };
        let phase = match stage {
            ReduceStage::Complete => TaskPhase::Reduce(order),
            ReduceStage::Partial => TaskPhase::Combine(order),
            ReduceStage::Merge => TaskPhase::Merge(order),
        };
        let planned = job.phases.build_reduce_plan(phase, &self.spec.map_output_names)?;
        let (stdin, block_bytes) = (stdin.into_reader(), self.options.block_bytes);
        self.write_part_file(stdout, 1, |output| {
            self.write_header(if stage == ReduceStage::Partial { &[] } else { &planned.column_names }, output)?;
            let lines: Box<dyn SourceProvider> = match planned.plan.chain.scan.encoding {
                ScanEncoding::TypedRows { .. } if is_partitioned => {
                    let mut inputs = [ColumnBlockInput::new(BlockShuffleReader::new(stdin)?)];
                    execution::execute_plan(&planned.plan, &mut inputs, &job.phases.build_execution_config(), output)?;
                    return Ok(Vec::new());
                }
                _ if is_partitioned => {
                    Box::new(LineBlockProvider { partitions: BlockShuffleReader::new(stdin)?, block_bytes })
                }
                _ => {
                    Box::new(Some((BlockReader::from_lines(stdin, "stdin".into(), block_bytes), FileExtent::WholeFile)))
                }
            };
            let mut inputs = [job.phases.open_shuffled_lines(lines)];
            job.phases.execute_plan(&planned.plan, &mut inputs, output)?;
            Ok(job.phases.collect_reduce_counters(&inputs[0].diagnostics))
        })
    }
}
