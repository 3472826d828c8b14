//! `mapjoin task`: rebuilds the jobs of a run from the client's definition of it, and runs one task's part of them.

use super::Launcher;
use super::flag_job::FlagJob;
use super::query_job::{TaskQuery, schedule_query_jobs};
use crate::cli::options::launcher::LauncherOptions;
use crate::cli::output::StdoutWriter;
use crate::cli::process::{BufferSizes, InputStream, RunSummary};
use crate::cli::progress::ProgressReporter;
use crate::error::message::usage;
use crate::frontend::flags::options::arguments::ParseOutcome;
use crate::frontend::flags::options::{mapper, reducer};
use crate::frontend::hints::OptionSyntax;
use crate::hadoop::{TaskContext, counters};
use crate::scheduler::ProgressListener;
use crate::scheduler::task::{Task, TaskSpec};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

/// A run, with everything that the client has inferred from its inputs.
#[derive(Serialize, Deserialize)]
pub struct RunDefinition {
    /// For a job defined by flags, the programs have explicit arguments.
    pub options: LauncherOptions,
    pub source: RunSource,
}

#[derive(Serialize, Deserialize)]
pub enum RunSource {
    Query(TaskQuery),
    Flags {
        /// The header that every file of the streamed input starts with.
        header: Option<Vec<Vec<u8>>>,
    },
}

pub fn run_task(
    stdin: InputStream,
    stdout: &mut StdoutWriter,
    buffer_sizes: BufferSizes,
    context: &TaskContext,
    progress: &ProgressReporter,
) -> Result<RunSummary> {
    ensure!(context.is_task(), usage!("only a job that mapjoin hadoop has submitted runs mapjoin task"));
    let spec = TaskSpec::read_from_working_directory()?;
    let RunDefinition { options, source } = RunDefinition::deserialize(&spec.definition)?;
    let launcher = Launcher::new(&options, context, buffer_sizes, false)?;
    let task = Task::new(&spec, context, launcher.run_options);
    let counters = counters::run_with_heartbeat(|| match source {
        RunSource::Query(source) => {
            let query = source.compile_query(launcher.build_compile_options())?;
            let counters = task.run_jobs(schedule_query_jobs(&launcher, &query, None), stdin, stdout);
            counters.map_err(|error| OptionSyntax::Sql.append_hint_to_error(error))
        }
        RunSource::Flags { header } => {
            let ParseOutcome::Run(mut job) = FlagJob::new(&launcher)? else {
                unreachable!("the client has handled --help")
            };
            let read_options = &mut job.mapper.inputs[0].read_options;
            (read_options.known_header, read_options.has_known_dialect) = (header, true);
            let counters = task.run_jobs(vec![job.into_scheduled_job()], stdin, stdout);
            counters.map_err(|error| OptionSyntax::Flags.append_hint_to_error(error))
        }
    });
    // The counter groups are those of a job of the two programs.
    let group = if context.is_map_task() { mapper::NAME } else { reducer::NAME };
    for counter in counters.inspect_err(|error| task.report_error(error))? {
        progress.print_line(counters::format_counter_update(group, &counter).trim_end());
    }
    Ok(RunSummary::default())
}
