//! Makes a job's files available to its tasks, and submits it.

use super::context::ClusterContext;
use super::dataset::{HadoopDataset, copy_files};
use super::staging::StagingArea;
use crate::error::message::usage;
use crate::hadoop::client::{
    Counters, DistributedCacheFiles, InputMode, JobFailure, JobFailureState, JobIoConfig, JobOutcome, PROGRAM_NAME,
    StreamingJob,
};
use crate::hadoop::paths::{escape_glob, format_file_uri, is_valid_job_path, join_path, strip_file_scheme};
use crate::io::compression::needs_hadoop_codec;
use crate::io::{FileSet, InputFile, generate_token};
use crate::scheduler::shell;
use crate::scheduler::task::TaskSpec;
use crate::scheduler::task::spec::{SPEC_FILE_NAME, TaskFile, TaskScope};
use anyhow::{Result, bail};
use foldhash::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

/// The shipped directory of the files that a task cannot read at their own paths.
const SHIPPED_DIRECTORY: &str = "mapjoin-files";

/// A Streaming job of `mapjoin task`, under construction.
pub struct JobSubmission<'a> {
    context: &'a ClusterContext<'a>,
    pub job: StreamingJob<'a>,
    pub spec: TaskSpec,
    spec_path: PathBuf,
    shipped_directory: Option<PathBuf>,
}

/// A job that has run to its end.
pub struct FinishedJob {
    pub output_directory: String,
    pub report_directory: Option<String>,
    /// The counters are `None` if they are unavailable.
    pub outcome: Result<Option<Counters>, Box<JobFailure>>,
}

impl<'a> JobSubmission<'a> {
    pub fn new(
        context: &'a ClusterContext,
        definition: serde_json::Value,
        work: TaskScope,
        io: JobIoConfig,
    ) -> Result<Self> {
        let mut cache_files = DistributedCacheFiles::new(context.allocate_local_path())?;
        std::os::unix::fs::symlink(&context.program.path, cache_files.add_entry(PROGRAM_NAME))?;
        let spec_path = cache_files.add_entry(SPEC_FILE_NAME);
        let command = format!("./{PROGRAM_NAME} task");
        let job = StreamingJob {
            mapper: command.clone(),
            reducer: command,
            io: io.clone(),
            allows_uber_mode: context.allows_uber_mode.load(Relaxed),
            ..StreamingJob::new(&context.hadoop, cache_files, Vec::new())
        };
        let spec = TaskSpec {
            definition,
            work,
            inputs: Vec::new(),
            io,
            map_output_names: Vec::new(),
            hdfs_config: context.hdfs_config.clone(),
            output_directory: String::new(),
            report_directory: None,
        };
        Ok(Self { context, job, spec, spec_path, shipped_directory: None })
    }

    /// Adds an input that every task reads whole. A file that a task cannot read in place is shipped to it.
    pub fn add_broadcast_input(&mut self, dataset: &HadoopDataset) -> Result<()> {
        let context = self.context;
        let get_uri = |file: &InputFile| {
            dataset
                .get_shared_uri(file)
                .filter(|uri| context.is_direct_uri(uri) && !needs_hadoop_codec(&file.info.path))
        };
        let files = locate_files(dataset, get_uri, |files| {
            let directory =
                self.shipped_directory.get_or_insert_with(|| self.job.cache_files.add_entry(SHIPPED_DIRECTORY));
            Ok((format!("file://{SHIPPED_DIRECTORY}"), copy_files(files, directory)?))
        })?;
        self.job.direct_uris.extend(files.iter().map(|file| file.uri.clone()));
        self.spec.inputs.push(files);
        Ok(())
    }

    /// Adds the input that the map tasks divide among them. A local file that is not shared is uploaded. A file whose path
    /// Hadoop would skip or reject, if it must read it, is replaced with a symbolic link or a copy.
    pub fn add_streamed_input(&mut self, dataset: &HadoopDataset, staging: Option<&mut dyn StagingArea>) -> Result<()> {
        let is_read_by_hadoop = !matches!(self.spec.io.input, InputMode::Assigned(_));
        let mut has_colon_by_directory = HashMap::default();
        let get_uri = |file: &InputFile| {
            dataset.get_shared_uri(file).filter(|uri| {
                !is_read_by_hadoop
                    || is_valid_job_path(uri) && !has_comma_colon_conflict(uri, &mut has_colon_by_directory)
            })
        };
        let files = locate_files(dataset, get_uri, |files| {
            let directory = self
                .context
                .allocate_local_path()
                .join(staging.as_ref().map_or("input", |staging| staging.get_upload_name()));
            let copies = copy_files(files, &directory)?;
            let root_uri = match staging {
                _ if dataset.is_shared && files.opener.is_local() => format_file_uri(&directory)?,
                Some(staging) => staging.upload_directory(&directory)?,
                None => {
                    let name = &files.files[0].name;
                    return Err(usage!(
                        "a job cannot read {name} under that name, so no single command runs it; rename the file"
                    ));
                }
            };
            Ok((root_uri, copies))
        })?;
        // Hadoop fails on an empty file with a codec's extension.
        self.job.input_globs = files.iter().filter(|file| file.size > 0).map(|file| escape_glob(&file.uri)).collect();
        self.job.direct_uris.extend(files.iter().map(|file| file.uri.clone()));
        self.spec.inputs.insert(0, files);
        Ok(())
    }

    fn write_spec(&mut self, output_directory: &str) -> Result<()> {
        self.spec.output_directory = output_directory.into();
        self.job.check_settings()?;
        Ok(std::fs::write(&self.spec_path, self.spec.encode()?)?)
    }

    /// Returns the line that `--dry-run` prints.
    pub fn format_command(mut self, output: &str) -> Result<String> {
        let output = self.context.resolve_path(output)?;
        self.write_spec(&output)?;
        Ok(format!("hadoop jar {}\n", shell::join_arguments(self.job.build_arguments(&output, None)?)))
    }

    /// Fails if the job was not submitted, or was killed.
    pub fn run_job(mut self, staging: &mut dyn StagingArea) -> Result<FinishedJob> {
        let context = self.context;
        let output_directory = staging.allocate_path()?;
        let report_directory = join_path(staging.get_uri(), &format!("reports-{}", generate_token()));
        self.spec.report_directory = Some(report_directory).filter(|uri| context.is_direct_uri(uri));
        self.write_spec(&output_directory)?;
        context.print_verbose_message(&self.spec.io.describe_modes());
        let outcome = match self.job.run_job(&output_directory, &mut |event| context.print_job_event(event))? {
            JobOutcome::Success(counters) => Ok(counters),
            JobOutcome::Failure(mut failure) if failure.final_state == Some(JobFailureState::Failed) => {
                let reports =
                    self.spec.report_directory.as_ref().and_then(|directory| staging.read_text_files(directory).ok());
                failure.scan_reports_for_error(&reports.unwrap_or_default());
                Err(failure)
            }
            JobOutcome::Failure(failure) => bail!("the job failed: {}; -v shows Hadoop's log", failure.hadoop_message),
        };
        Ok(FinishedJob { output_directory, report_directory: self.spec.report_directory, outcome })
    }
}

/// Returns the files of `dataset` at the URIs that `get_uri` returns. Those for which it returns `None` are passed to
/// `copy_others`, which returns the URI of a directory and the result of `copy_files` there.
fn locate_files(
    dataset: &HadoopDataset,
    get_uri: impl FnMut(&InputFile) -> Option<String>,
    copy_others: impl FnOnce(&FileSet) -> Result<(String, Vec<(String, u64)>)>,
) -> Result<Vec<TaskFile>> {
    let files = &dataset.files.files;
    let uris = Vec::from_iter(files.iter().map(get_uri));
    let others = Vec::from_iter(files.iter().zip(&uris).filter(|(_, uri)| uri.is_none()).map(|(file, _)| file.clone()));
    let (root_uri, copies) =
        if others.is_empty() { Default::default() } else { copy_others(&dataset.files.with_files(others))? };
    let mut copies = copies.into_iter().map(|(name, size)| (join_path(&root_uri, &name), size));
    let locate_file = |(file, uri): (&InputFile, Option<String>)| {
        let (uri, size) =
            uri.map(|uri| (uri, file.info.size)).or_else(|| copies.next()).expect("every other file has a copy");
        TaskFile { name: file.name.clone(), uri, size }
    };
    Ok(files.iter().zip(uris).map(locate_file).collect())
}

/// `-input` needs a wildcard for a comma. Hadoop then lists the parent directory, and fails if a name there has a colon.
fn has_comma_colon_conflict(uri: &str, has_colon_by_directory: &mut HashMap<PathBuf, bool>) -> bool {
    let contains = |name: &std::ffi::OsStr, byte| name.as_encoded_bytes().contains(&byte);
    let has_colon = |directory: &PathBuf| {
        directory.read_dir().into_iter().flatten().flatten().any(|entry| contains(&entry.file_name(), b':'))
    };
    let ancestors = Path::new(strip_file_scheme(uri).unwrap_or_default()).ancestors();
    let with_comma = ancestors.filter(|path| path.file_name().is_some_and(|name| contains(name, b',')));
    with_comma
        .filter_map(Path::parent)
        .any(|directory| *has_colon_by_directory.entry(directory.into()).or_insert_with_key(has_colon))
}
