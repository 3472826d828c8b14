//! Runs a job on the start of its input in the client. That takes a second, finds errors that a cluster would take minutes
//! to report, and measures the job.

use super::context::ClusterContext;
use super::dataset::HadoopDataset;
use crate::error::Error;
use crate::formats::delimited::files::FileProvider;
use crate::formats::delimited::input::{DelimitedInput, SourceProvider};
use crate::formats::delimited::layout::{FileExtent, ReadOptions};
use crate::formats::delimited::source::BlockReader;
use crate::hadoop::check_ascii_compatible;
use crate::hadoop::client::JobSizeEstimate;
use crate::io::FileSet;
use crate::io::compression::Codec;
use crate::scheduler::local::dataset::open_file_set;
use crate::scheduler::phases::InputSource;
use crate::scheduler::result_writer::NullOutput;
use crate::scheduler::{PlanScope, PlannedJob, ReducerParallelism, RunDiagnostics, ScheduledJob};
use anyhow::{Context, Result};
use std::sync::{Arc, OnceLock};

/// The sample is this fraction of the input, within these limits, and is taken from its first file.
const SAMPLE_DIVISOR: u64 = 256;
const MIN_SAMPLE_BYTES: u64 = 1 << 20;
const MAX_SAMPLE_BYTES: u64 = 16 << 20;

const ERROR_CONTEXT: &str = "the job was not submitted";

pub struct SampleRun {
    /// They have the diagnostics of the sample, and of all of each table.
    pub inputs: Vec<DelimitedInput>,
    pub planned: PlannedJob,
    pub workload: JobSizeEstimate,
    pub first_file: FileCompatibility,
}

/// What matters about a file if Hadoop reads it.
#[derive(Clone, Default)]
pub struct FileCompatibility {
    pub has_line_feeds: bool,
    /// Why Hadoop would misread it.
    pub stdin_error: Option<Error>,
}

/// Opens the inputs of `job` in the client, with `streamed` as the first.
pub fn open_inputs(
    context: &ClusterContext,
    job: &ScheduledJob,
    streamed: InputSource,
    tables: &[HadoopDataset],
) -> Result<Vec<DelimitedInput>> {
    let mut streamed = Some(streamed);
    job.phases.open_inputs(&mut |index| match index {
        0 => Ok(streamed.take().expect("each input is opened once")),
        _ => Ok(open_file_set(&tables[index - 1].files, context.options.block_bytes)),
    })
}

impl SampleRun {
    /// The workload has a shuffle size only if `measures_shuffle` is set.
    pub fn new(
        context: &ClusterContext,
        job: &ScheduledJob,
        datasets: &[HadoopDataset],
        measures_shuffle: bool,
    ) -> Result<Self> {
        let mut sample = Self::run_plan_on_sample(context, job, datasets, job.sample_scope)?;
        if measures_shuffle && job.sample_scope != PlanScope::MapPhase && job.parallelism != ReducerParallelism::MapOnly
        {
            sample.workload = Self::run_plan_on_sample(context, job, datasets, PlanScope::MapPhase)?.workload;
        }
        Ok(sample)
    }

    fn run_plan_on_sample(
        context: &ClusterContext,
        job: &ScheduledJob,
        datasets: &[HadoopDataset],
        scope: PlanScope,
    ) -> Result<Self> {
        let files = &datasets[0].files;
        let first_file = Arc::new(OnceLock::new());
        let provider =
            FilePropertiesRecorder::new(context, files.filter_files(|file| file.info.size > 0), first_file.clone());
        let mut inputs = open_inputs(context, job, InputSource::new(provider), &datasets[1..])?;
        let max_bytes = (files.estimate_text_bytes() / SAMPLE_DIVISOR).clamp(MIN_SAMPLE_BYTES, MAX_SAMPLE_BYTES);
        let sample_bytes = inputs[0].truncate(max_bytes as usize)?;
        let planned = job.phases.build_plan(&mut inputs, scope).context(ERROR_CONTEXT)?;
        let mut output = NullOutput::default();
        let stats = job.phases.execute_plan(&planned.plan, &mut inputs, &mut output).context(ERROR_CONTEXT)?;
        let mut diagnostics = RunDiagnostics::new(context.options.max_bad_rows);
        diagnostics.add_job(&inputs, job.phases.collect_warnings(&inputs)).context(ERROR_CONTEXT)?;
        let workload =
            JobSizeEstimate::new(files, stats.table_bytes, output.byte_count as f64 / sample_bytes.max(1) as f64);
        Ok(Self { inputs, planned, workload, first_file: first_file.get().cloned().unwrap_or_default() })
    }
}

/// Records the properties of the first file that it opens.
struct FilePropertiesRecorder {
    files: FileProvider,
    first_file: Arc<OnceLock<FileCompatibility>>,
}

impl FilePropertiesRecorder {
    fn new(context: &ClusterContext, files: FileSet, first_file: Arc<OnceLock<FileCompatibility>>) -> Self {
        Self { files: FileProvider::new(files, context.options.block_bytes), first_file }
    }
}

impl SourceProvider for FilePropertiesRecorder {
    fn open_next(&mut self, options: &ReadOptions) -> Result<Option<(BlockReader, FileExtent)>> {
        let Some((mut reader, extent)) = self.files.open_next(options)? else { return Ok(None) };
        let has_line_feeds = reader.peek_sample(None)?.contains(&b'\n');
        let stdin_error = check_extension(&reader).and_then(|()| check_ascii_compatible(&reader)).err();
        self.first_file.get_or_init(|| FileCompatibility {
            has_line_feeds,
            stdin_error: stdin_error.as_ref().map(Error::from_error_chain),
        });
        Ok(Some((reader, extent)))
    }
}

/// Hadoop selects a codec by the case-sensitive extension alone, so that must name the detected codec.
fn check_extension(BlockReader { display_name, codec, .. }: &BlockReader) -> Result<()> {
    let message = match (*codec, Codec::from_extension(display_name.as_ref())) {
        (Some(detected), named) if named != *codec || !display_name.ends_with(detected.extension()) => format!(
            "it is compressed with {}, which Hadoop detects only if its name ends in .{}; rename it",
            detected.name(),
            detected.extension()
        ),
        (None, Some(named)) => format!(
            "it is not compressed with {}, which Hadoop expects of a name that ends in .{}; rename it",
            named.name(),
            named.extension()
        ),
        _ => return Ok(()),
    };
    Err(Error::invalid_data(message).with_file(display_name).into())
}
