//! A program's process context, and the only conversion of its result to a message and an exit status.

use super::progress::ProgressReporter;
use crate::error::ErrorKind;
use crate::error::diagnostics::SummaryEntry;
use crate::error::message::escape_control_characters;
use crate::execution::{ExecutionConfig, MemoryLimit};
pub use crate::formats::delimited::source::InputStream;
use crate::frontend::hints::OptionSyntax;
use crate::hadoop::{TaskContext, counters};
use anyhow::Result;
use signal_hook::consts::SIGABRT;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::num::NonZeroUsize;
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::sync::Arc;

const MAX_THREADS: usize = 256;

/// Sizes that affect speed and never the result. Tests reduce them to exercise buffer boundaries.
#[derive(Clone, Copy, Debug)]
pub struct BufferSizes {
    /// The size of the input block that a thread reads at a time.
    pub block_bytes: usize,
    /// The memory that top-N and aggregate state may use before partial results are flushed.
    pub ranking_bytes: usize,
}

impl Default for BufferSizes {
    fn default() -> Self {
        Self { block_bytes: 256 << 10, ranking_bytes: 14 << 20 }
    }
}

impl BufferSizes {
    /// A missing `threads` or `memory_mb` defaults to the resources of the task, or else of the machine.
    pub(crate) fn build_settings(
        self,
        context: &TaskContext,
        threads: Option<NonZeroUsize>,
        memory_mb: Option<NonZeroUsize>,
        table_limit_mb: Option<u32>,
    ) -> ExecutionConfig {
        let (threads, memory) =
            (context.choose_thread_count(threads).min(MAX_THREADS), context.choose_memory_limit(memory_mb));
        let ranking_bytes = match memory {
            MemoryLimit::Explicit(megabytes) => self.ranking_bytes.min(megabytes.saturating_mul(1 << 20) / threads),
            MemoryLimit::Auto { .. } => self.ranking_bytes,
        };
        // Every thread sees the same groups, so the memory per thread does not shrink beyond two threads.
        ExecutionConfig { threads, thread_bytes: ranking_bytes / threads.min(2), memory, table_limit_mb }
    }
}

/// A program's arguments, environment and streams.
pub struct ProcessContext<'a> {
    /// Excludes the program's name.
    pub args: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
    pub stdin: InputStream,
    pub stdout: &'a mut (dyn Write + Send),
    pub stdout_is_terminal: bool,
    pub buffer_sizes: BufferSizes,
}

/// The warnings of a successful run, for the summary line or for Hadoop's counters.
#[derive(Default)]
pub(crate) struct RunSummary {
    pub warnings: Vec<SummaryEntry>,
    pub quiet: bool,
}

#[derive(Clone, Copy)]
pub struct Program {
    pub(crate) name: &'static str,
    pub(crate) run: fn(ProcessContext, &TaskContext, &ProgressReporter) -> Result<RunSummary>,
}

impl Program {
    /// Runs the program. Returns its exit status and its stderr.
    pub fn run(self, process: ProcessContext) -> (u8, String) {
        self.run_with_progress(process, ProgressReporter::new_hidden())
    }

    fn run_with_progress(self, mut process: ProcessContext, progress: ProgressReporter) -> (u8, String) {
        let context = TaskContext::new(std::mem::take(&mut process.env));
        let result = (self.run)(process, &context, &progress);
        drop(progress);
        match result {
            Ok(summary) if context.is_task() => (
                0,
                summary.warnings.iter().map(|warning| counters::format_counter_update(self.name, warning)).collect(),
            ),
            Ok(summary) if summary.quiet || summary.warnings.is_empty() => (0, String::new()),
            Ok(summary) => {
                let messages: Vec<_> = summary.warnings.into_iter().map(|warning| warning.message).collect();
                (0, self.format_message(&messages.join("; ")))
            }
            Err(error) if is_broken_pipe(&error) => (0, String::new()),
            Err(error) => {
                let status = if ErrorKind::from_error(&error) == ErrorKind::Usage { 2 } else { 1 };
                let error = OptionSyntax::Flags.append_hint_to_error(error);
                let (record, retry_status) = context.format_error_record(&error);
                (retry_status.unwrap_or(status), self.format_message(&format!("{error:#}")) + &record)
            }
        }
    }

    fn format_message(self, message: &str) -> String {
        format!("{}: {}\n", self.name, escape_control_characters(message))
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Runs the program on this process's own arguments and streams.
pub fn main(program: Program) -> ExitCode {
    // If an allocation fails below the configured limits, the runtime prints an error and aborts. Exit with 1.
    let _ = signal_hook::flag::register_conditional_shutdown(SIGABRT, 1, Arc::new(true.into()));
    let (status, stderr) = match (open_unbuffered_stream(io::stdin()), open_unbuffered_stream(io::stdout())) {
        (Ok(stdin), Ok(mut stdout)) => {
            let progress = ProgressReporter::new(program.name, stdin.is_terminal());
            let process = ProcessContext {
                args: std::env::args_os().skip(1).collect(),
                env: std::env::vars_os().collect(),
                stdin: InputStream::File(stdin),
                stdout_is_terminal: stdout.is_terminal(),
                stdout: &mut stdout,
                buffer_sizes: BufferSizes::default(),
            };
            program.run_with_progress(process, progress)
        }
        (Err(error), _) | (_, Err(error)) => {
            (1, program.format_message(&format!("cannot use stdin and stdout: {error}")))
        }
    };
    // A failed write to stderr cannot be reported.
    let _ = io::stderr().write_all(stderr.as_bytes());
    ExitCode::from(status)
}

fn open_unbuffered_stream(stream: impl AsFd) -> io::Result<File> {
    // A larger pipe buffer reduces context switches. The call fails harmlessly if `stream` is not a pipe.
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(&stream, 1 << 20);
    Ok(stream.as_fd().try_clone_to_owned()?.into())
}
