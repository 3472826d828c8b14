//! Chooses how the tasks of one job read, shuffle and write, and builds its Streaming job.

use super::MAX_CLIENT_RESULT_BYTES;
use super::context::ClusterContext;
use super::dataset::HadoopDataset;
use super::sample::SampleRun;
use super::staging::StagingArea;
use super::submission::JobSubmission;
use crate::error::message::{quote_value, usage};
use crate::formats::OutputFormat;
use crate::formats::delimited::input::DelimitedInput;
use crate::hadoop::client::{ClusterCapacity, InputMode, JobIoConfig, OutputMode, ShuffleMode, SplitStrategy};
use crate::hadoop::paths::{format_parts_glob, is_valid_job_path};
use crate::io::InputFile;
use crate::io::compression::{Codec, needs_hadoop_codec};
use crate::scheduler::task::spec::{ReduceStage, TaskScope};
use crate::scheduler::{ReducerParallelism, ScheduledJob};
use anyhow::Result;

/// Hadoop can split a bzip2 file, and a task cannot. Above this size, that outweighs reading directly.
const MAX_DIRECT_BZIP2_BYTES: u64 = 32 << 20;

/// A job that has succeeded on a sample of its input.
pub struct DistributedJob<'a> {
    pub context: &'a ClusterContext<'a>,
    pub job: &'a ScheduledJob<'a>,
    pub datasets: Vec<HadoopDataset>,
    pub sample: SampleRun,
    capacity: ClusterCapacity<'a>,
    /// Whether the job's result is for `--output`.
    is_published: bool,
    pub fallbacks: JobFallbackFlags,
}

/// The slower configurations that failed attempts have made necessary.
#[derive(Default)]
pub struct JobFallbackFlags {
    pub reads_whole_files: bool,
    pub needs_reducers: bool,
    pub shuffles_lines: bool,
    pub writes_single_lines: bool,
}

/// What a job's part files contain.
#[derive(Clone, Copy, PartialEq)]
pub enum PartFileContent {
    FinalResult,
    /// The client runs the reduce phase, which is faster than starting a reducer.
    MapOutput,
    /// They need a final merge, since the user has not requested partial results.
    PartialResults,
}

impl<'a> DistributedJob<'a> {
    pub fn new(
        context: &'a ClusterContext,
        job: &'a ScheduledJob,
        datasets: Vec<HadoopDataset>,
        is_published: bool,
    ) -> Result<Self> {
        let wait_for_capacity = ClusterCapacity::start_node_listing(&context.hadoop, &datasets[0].files);
        let sample = SampleRun::new(context, job, &datasets, true)?;
        Ok(Self {
            context,
            job,
            datasets,
            sample,
            capacity: wait_for_capacity(),
            is_published,
            fallbacks: JobFallbackFlags::default(),
        })
    }

    fn is_compressed(&self) -> bool {
        self.is_published && self.context.hadoop.is_compression_requested()
    }

    fn choose_reducer_count(&self) -> Result<(u64, PartFileContent)> {
        use ReducerParallelism::{Independent, MapOnly, NeedsCheapMerge, NeedsMerge, SingleKey};
        let (parallelism, ClusterContext { hadoop, options, .. }) = (self.job.parallelism, self.context);
        let can_reduce_in_client = self.sample.workload.shuffle_bytes <= MAX_CLIENT_RESULT_BYTES / 2
            && !(options.is_dry_run
                || self.is_compressed()
                || self.fallbacks.needs_reducers
                || hadoop.has_record_io_settings());
        let count = match (hadoop.get_user_reducer_count(), options.reducer_count) {
            _ if parallelism == MapOnly => 0,
            (None, None) if can_reduce_in_client => return Ok((0, PartFileContent::MapOutput)),
            _ if parallelism == SingleKey => 1,
            (Some(count), _) => (count.parse().ok().filter(|&count| count > 0))
                .ok_or_else(|| usage!("topn-reducer needs 1 reducer or more, not {}", quote_value(count)))?,
            (None, Some(count)) => count.max(1),
            (None, None) if parallelism == Independent || parallelism == NeedsCheapMerge && !options.is_dry_run => {
                self.capacity.choose_reducer_count(&self.sample.workload)
            }
            (None, None) => 1,
        };
        let needs_merge = count > 1 && matches!(parallelism, NeedsMerge | NeedsCheapMerge);
        Ok((count, if needs_merge { PartFileContent::PartialResults } else { PartFileContent::FinalResult }))
    }

    /// `output_uri` is on the file system of the job's output, to which any local file that is not shared is uploaded.
    fn choose_input_mode(&self, reducer_count: u64, output_uri: &str) -> Result<(InputMode, SplitStrategy)> {
        let (streamed, workload) = (&self.datasets[0], &self.sample.workload);
        let files = &streamed.files.files;
        let strategy = self.capacity.choose_split_strategy(workload, reducer_count);
        let is_readable = |file: &InputFile| {
            let is_large_bzip2 =
                Codec::from_extension(&file.info.path) == Some(Codec::Bzip2) && file.info.size > MAX_DIRECT_BZIP2_BYTES;
            self.context.is_direct_uri(streamed.get_shared_uri(file).as_deref().unwrap_or(output_uri))
                && !needs_hadoop_codec(&file.info.path)
                && (!is_large_bzip2 || self.fallbacks.reads_whole_files)
        };
        if !files.iter().all(is_readable) {
            return self.choose_stdin_mode(strategy);
        }
        // A task finds its file by the path in its environment, which may lose non-ASCII characters.
        let is_identifiable = |file: &InputFile| {
            streamed
                .get_shared_uri(file)
                .is_none_or(|uri| is_valid_job_path(&uri) && uri.is_ascii() && !uri.contains('$'))
        };
        Ok(match strategy {
            SplitStrategy::Configured | SplitStrategy::Large(_) if files.iter().all(is_identifiable) => (
                InputMode::FileSplits,
                if self.fallbacks.reads_whole_files { SplitStrategy::WholeFiles } else { strategy },
            ),
            _ => {
                let tasks =
                    self.capacity.assign_ranges(workload, reducer_count, files, !self.fallbacks.reads_whole_files);
                (InputMode::Assigned(tasks), SplitStrategy::Configured)
            }
        })
    }

    fn choose_stdin_mode(&self, strategy: SplitStrategy) -> Result<(InputMode, SplitStrategy)> {
        let (DelimitedInput { options, layout, .. }, first_file) = (&self.sample.inputs[0], &self.sample.first_file);
        first_file.stdin_error.clone().map_or(Ok(()), Err)?;
        let keeps_carriage_returns = layout.dialect.allows_multiline_rows() && first_file.has_line_feeds;
        let has_offsets = options.has_header || options.skip > 0 || layout.dialect.allows_multiline_rows();
        let stdin = |is_whole_file| InputMode::Stdin { is_whole_file, keeps_carriage_returns };
        Ok(match strategy {
            _ if self.fallbacks.reads_whole_files || options.union_by_name => (stdin(true), SplitStrategy::WholeFiles),
            // A task cannot tell which files a combined split has.
            SplitStrategy::Combined(bytes) if self.job.uses_paths => (stdin(false), SplitStrategy::Large(bytes)),
            SplitStrategy::Combined(_) => (InputMode::CombinedStdin { has_offsets, keeps_carriage_returns }, strategy),
            _ => (stdin(false), strategy),
        })
    }

    fn choose_output_mode(&self, reducer_count: u64, content: PartFileContent, output_uri: &str) -> OutputMode {
        let has_tabs = self.context.options.format == OutputFormat::Tsv && self.sample.planned.column_names.len() > 1;
        match content == PartFileContent::FinalResult {
            is_final if self.context.is_direct_uri(output_uri) && !(is_final && self.is_compressed()) => {
                OutputMode::Direct
            }
            true if reducer_count == 0 && has_tabs && !self.fallbacks.writes_single_lines => OutputMode::TypedBytes,
            _ => OutputMode::Lines,
        }
    }

    fn create_submission(
        &self,
        reduce_stage: ReduceStage,
        io: JobIoConfig,
        reducer_count: u64,
    ) -> Result<JobSubmission<'a>> {
        let definition = self.job.phases.serialize_definition(&self.sample.inputs)?;
        let mut submission =
            JobSubmission::new(self.context, definition, TaskScope::Job { index: self.job.index, reduce_stage }, io)?;
        submission.spec.map_output_names.clone_from(&self.sample.planned.map_output_names);
        submission.job.reducer_count = reducer_count;
        Ok(submission)
    }

    /// The job's output will be on the file system of `output_uri`. A dry run has no `staging`.
    pub fn build_submission(
        &self,
        output_uri: &str,
        staging: Option<&mut dyn StagingArea>,
    ) -> Result<(JobSubmission<'a>, PartFileContent)> {
        let workload = &self.sample.workload;
        let (reducer_count, content) = self.choose_reducer_count()?;
        let (input, strategy) = self.choose_input_mode(reducer_count, output_uri)?;
        let shuffle = match self.job.parallelism {
            _ if reducer_count == 0 => ShuffleMode::None,
            _ if self.fallbacks.shuffles_lines || self.context.hadoop.has_record_io_settings() => ShuffleMode::Lines,
            ReducerParallelism::SingleKey => ShuffleMode::Blocks { partition_count: 1 },
            _ => ShuffleMode::Blocks { partition_count: workload.choose_partition_count(reducer_count) },
        };
        let io = JobIoConfig { input, shuffle, output: self.choose_output_mode(reducer_count, content, output_uri) };
        let reduce_stage =
            if content == PartFileContent::PartialResults { ReduceStage::Partial } else { ReduceStage::Complete };
        let mut submission = self.create_submission(reduce_stage, io, reducer_count)?;
        self.datasets[1..].iter().try_for_each(|table| submission.add_broadcast_input(table))?;
        submission.add_streamed_input(&self.datasets[0], staging)?;
        submission.job.sizing_settings = self.capacity.build_settings(workload, strategy, reducer_count);
        submission.job.is_published = self.is_published && content == PartFileContent::FinalResult;
        Ok((submission, content))
    }

    /// Returns the job that merges the partial results in `directory`.
    pub fn build_merge_submission(&self, directory: &str) -> Result<JobSubmission<'a>> {
        let io = JobIoConfig {
            input: InputMode::Stdin { is_whole_file: false, keeps_carriage_returns: false },
            shuffle: ShuffleMode::Lines,
            output: self.choose_output_mode(1, PartFileContent::FinalResult, directory),
        };
        let mut submission = self.create_submission(ReduceStage::Merge, io, 1)?;
        submission.job.mapper = "cat".into();
        submission.job.input_globs = vec![format_parts_glob(directory)];
        submission.job.sizing_settings.clear();
        submission.job.is_published = self.is_published;
        Ok(submission)
    }

    /// Returns the line that `--dry-run` prints.
    pub fn format_command(&mut self, output: &str) -> Result<String> {
        if self.datasets[0].files.sum_stored_bytes() == 0 {
            return Err(usage!("the input has no data, so there is no job to print"));
        }
        // No command uploads a local input, so the nodes must have it.
        self.datasets[0].is_shared = true;
        match self.build_submission(&self.context.resolve_path(output)?, None)? {
            (submission, PartFileContent::FinalResult) => submission.format_command(output),
            _ => Err(usage!("with several reducers this job needs a final merge, so no single command runs it")),
        }
    }
}
