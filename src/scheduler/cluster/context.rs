//! The state that all the jobs of a run on Hadoop share.

use crate::error::message::{quote_value, usage};
use crate::hadoop::client::{FileSystemRouter, HadoopClient, JobEvent, JobFailure, ProgramBinary};
use crate::hadoop::hdfs::HdfsConfig;
use crate::hadoop::paths::{format_file_uri, has_scheme, strip_file_scheme};
use crate::scheduler::RunOptions;
use anyhow::{Context, Result};
use std::ffi::OsStr;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// Displays the progress of a run.
pub trait ProgressListener: Sync {
    /// Prints `message` on its own line, prefixed with the program's name.
    fn print_message(&self, message: &str);

    /// Prints `line` unchanged.
    fn print_line(&self, line: &str);

    /// Replaces the text of the progress line.
    fn set_status(&self, status: &str);
}

pub struct ClusterContext<'a> {
    pub options: RunOptions<'a>,
    pub progress: &'a dyn ProgressListener,
    pub hadoop: HadoopClient,
    pub hdfs_config: HdfsConfig,
    pub router: FileSystemRouter,
    pub program: ProgramBinary,
    /// Whether Hadoop resolves a path with no scheme on this machine.
    pub is_default_file_system_local: bool,
    /// A private directory on this machine.
    pub work_directory: PathBuf,
    pub(super) local_path_count: AtomicUsize,
    /// Cleared for the rest of the run once a task's own I/O has failed.
    pub allows_direct_io: AtomicBool,
    /// Likewise, once a job has failed in uber mode.
    pub allows_uber_mode: AtomicBool,
}

pub fn require_utf8(path: &OsStr) -> Result<&str> {
    path.to_str()
        .ok_or_else(|| usage!("Hadoop needs paths in UTF-8, and {} is not", quote_value(path.as_encoded_bytes())))
}

impl ClusterContext<'_> {
    /// Returns an unused path in `work_directory`.
    pub fn allocate_local_path(&self) -> PathBuf {
        self.work_directory.join(self.local_path_count.fetch_add(1, Relaxed).to_string())
    }

    /// Whether Hadoop resolves `path` to this machine's file system.
    pub fn is_local_path(&self, path: &str) -> bool {
        path.starts_with("file://") || self.is_default_file_system_local && !has_scheme(path)
    }

    /// Makes `path` independent of the working directory, on which only those of the local file system depend.
    pub fn resolve_path(&self, path: &str) -> Result<String> {
        match self.is_default_file_system_local && !has_scheme(path) {
            true => format_file_uri(path.as_ref()).context("cannot find the working directory"),
            false => Ok(path.into()),
        }
    }

    /// Whether a task can be expected to read and write `uri`, a result of `resolve_path`, without Hadoop.
    pub fn is_direct_uri(&self, uri: &str) -> bool {
        let is_on_hdfs = || self.hdfs_config.resolve_path(uri).is_some() && self.router.get_hdfs_failure().is_none();
        self.allows_direct_io.load(Relaxed) && (strip_file_scheme(uri).is_some() || is_on_hdfs())
    }

    /// Disables direct I/O after `failure`.
    pub fn fall_back_to_streaming(&self, failure: &JobFailure) {
        self.allows_direct_io.store(false, Relaxed);
        let reason = failure.get_error_record().map(|record| format!(" ({})", record.message)).unwrap_or_default();
        self.print_status(&format!("a task's own I/O has failed{reason}, so the job runs again with Streaming's"));
    }

    pub fn print_status(&self, message: &str) {
        if !self.options.is_quiet {
            self.progress.print_message(message);
        }
    }

    pub fn print_verbose_message(&self, message: &str) {
        if self.options.is_verbose {
            self.progress.print_message(message);
        }
    }

    pub fn print_job_event(&self, event: JobEvent) {
        match event {
            JobEvent::Line(line) if self.options.is_verbose => self.progress.print_line(line),
            JobEvent::Line(_) => {}
            JobEvent::Started { id, url: Some(url) } => self.print_status(&format!("{id} is at {url}")),
            JobEvent::Started { id, url: None } => self.print_status(&format!("{id} has started")),
            JobEvent::Progress(state) => self.progress.set_status(state),
        }
    }
}
