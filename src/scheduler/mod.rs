//! Runs the jobs of a query or of a flags command line, in this process or on Hadoop.
//!
//! The caller lists the sources and builds an `ExecutionGraph`. `run_job_graph` resolves each job's inputs in dependency
//! order, and passes the job to a `JobRunner`. A runner knows a job's front end only through `JobPhases`. On Hadoop, each
//! `task` rebuilds the same jobs, and runs its part of them.

pub mod catalog;
mod cluster;
mod diagnostics;
mod driver;
mod graph;
pub mod local;
mod phases;
mod result_writer;
pub mod shell;
pub mod task;

pub use cluster::{HadoopRunner, ProgressListener};
pub use diagnostics::RunDiagnostics;
pub use driver::run_job_graph;
pub use graph::{ExecutionGraph, JobPlacement, ReducerParallelism, ScheduledJob};
pub use phases::{InputOpener, JobPhases, PlanScope, PlannedJob};

use crate::formats::OutputFormat;
use crate::io::output_directory::OverwritePolicy;
use result_writer::DisplayOptions;
use std::ffi::OsStr;

/// The options that apply to all the jobs of a run.
#[derive(Clone, Copy)]
pub struct RunOptions<'a> {
    /// The output directory. With `None`, the result is printed.
    pub output: Option<&'a OsStr>,
    pub overwrite_policy: OverwritePolicy,
    pub format: OutputFormat,
    /// Whether a printed result is an aligned table.
    pub is_aligned: bool,
    /// Whether the result starts with the header of `format`.
    pub writes_header: bool,
    pub block_bytes: usize,
    /// The limit for all the jobs together.
    pub max_bad_rows: Option<u64>,
    /// The number of reducers that `--reducers` requests.
    pub reducer_count: Option<u64>,
    /// Whether `HadoopRunner` prints the final job's command instead of submitting the job.
    pub is_dry_run: bool,
    /// Whether to suppress status messages.
    pub is_quiet: bool,
    /// Whether to print Hadoop's log.
    pub is_verbose: bool,
}

impl RunOptions<'_> {
    fn get_display_options(&self, buffers_rows: bool) -> DisplayOptions {
        DisplayOptions {
            format: self.format,
            is_aligned: self.is_aligned,
            writes_header: self.writes_header,
            buffers_rows,
        }
    }
}
