//! `mapjoin`: turns a query or the programs' flags into an `ExecutionGraph`, and runs it locally or on Hadoop.

mod dry_run;
mod flag_job;
mod query_job;
mod task;

use super::options::launcher::{LauncherCommand, LauncherOptions, NAME, OutputFormatArg};
use super::output::StdoutWriter;
use super::process::{BufferSizes, ProcessContext, Program, RunSummary};
use super::progress::ProgressReporter;
use crate::error::Error;
use crate::error::diagnostics::SummaryEntry;
use crate::error::message::usage;
use crate::execution::{ExecutionConfig, OutputStream};
use crate::formats::OutputFormat;
use crate::formats::delimited::source::InputStream;
use crate::frontend::flags::options::arguments::{self, ParseOutcome};
use crate::frontend::flags::tables::{get_table_paths, list_table_files};
use crate::frontend::hints::OptionSyntax;
use crate::frontend::sql;
use crate::hadoop::TaskContext;
use crate::hadoop::client::LocalRunFileLister;
use crate::io::cleanup;
use crate::io::output_directory::OverwritePolicy;
use crate::scheduler::catalog::FileCatalog;
use crate::scheduler::local::LocalRunner;
use crate::scheduler::local::dataset::{LocalDataset, list_inputs};
use crate::scheduler::{ExecutionGraph, HadoopRunner, RunDiagnostics, RunOptions, run_job_graph};
use anyhow::{Result, ensure};
use flag_job::FlagJob;
use query_job::{TaskQuery, schedule_query_jobs};
use std::ffi::OsString;

pub const PROGRAM: Program = Program { name: NAME, run: run_launcher };

/// The options of a run, for flags and for SQL alike.
struct Launcher<'a> {
    options: &'a LauncherOptions,
    /// Has settings only in a task of `mapjoin hadoop`.
    context: &'a TaskContext,
    buffer_sizes: BufferSizes,
    run_options: RunOptions<'a>,
}

fn run_launcher(process: ProcessContext, context: &TaskContext, progress: &ProgressReporter) -> Result<RunSummary> {
    let mut stdout = StdoutWriter::new(process.stdout, progress);
    // A leading space keeps a query that starts with a comment from being parsed as an option.
    let is_comment = |arg: &OsString| arg.as_encoded_bytes().starts_with(b"-- ");
    let args = process
        .args
        .iter()
        .map(|arg| if is_comment(arg) { [" ".as_ref(), &**arg].into_iter().collect() } else { arg.clone() });
    let subcommand = match arguments::parse_command_line::<LauncherCommand>(&Vec::from_iter(args))? {
        ParseOutcome::Run(subcommand) => subcommand,
        ParseOutcome::Print(text) => return stdout.print_text(&text),
    };
    let options = match &subcommand {
        LauncherCommand::Local(options) | LauncherCommand::Hadoop(options) => options,
        LauncherCommand::Task => {
            return task::run_task(process.stdin, &mut stdout, process.buffer_sizes, context, progress);
        }
        LauncherCommand::Explain { query, must_match } => {
            let text = query.read_query_text()?.ok_or_else(|| usage!("give a query, or --sql FILE"))?;
            let options = sql::CompileOptions { must_match: *must_match, ..sql::CompileOptions::default() };
            let lister = LocalRunFileLister::default();
            let mut catalog = FileCatalog::new(&lister, process.stdin, process.buffer_sizes.block_bytes);
            let query = sql::compile_query(&text, &mut catalog, options);
            return stdout
                .print_text(&query.map_err(|error| OptionSyntax::Sql.append_hint_to_error(error))?.format_job_file());
        }
    };
    let empty_context = TaskContext::new(Vec::new());
    let launcher = Launcher::new(options, &empty_context, process.buffer_sizes, process.stdout_is_terminal)?;
    let is_local = matches!(subcommand, LauncherCommand::Local(_));
    if let Some(text) = options.query.read_query_text()? {
        cleanup::install_signal_handler()?;
        let warnings = match is_local {
            true => launcher.run_query_locally(&text, process.stdin, &mut stdout),
            false => launcher.run_query_on_hadoop(&text, process.stdin, &mut stdout, progress),
        };
        let warnings = warnings.map_err(|error| OptionSyntax::Sql.append_hint_to_error(error))?;
        return Ok(RunSummary { warnings, quiet: options.quiet });
    }
    let flag_job = match FlagJob::new(&launcher)? {
        ParseOutcome::Run(flag_job) => flag_job,
        ParseOutcome::Print(text) => return stdout.print_text(&text),
    };
    let quiet = flag_job.is_quiet();
    cleanup::install_signal_handler()?;
    let warnings = match is_local {
        true => launcher.run_flag_job_locally(flag_job, &mut stdout)?,
        false => launcher.run_flag_job_on_hadoop(flag_job, &mut stdout, progress)?,
    };
    Ok(RunSummary { warnings, quiet })
}

impl<'a> Launcher<'a> {
    fn new(
        options: &'a LauncherOptions,
        context: &'a TaskContext,
        buffer_sizes: BufferSizes,
        stdout_is_terminal: bool,
    ) -> Result<Self> {
        options.parse_job_properties()?;
        let is_printed = options.output.is_none() && !options.dry_run;
        let format = match options.format {
            Some(OutputFormatArg::Csv) => OutputFormat::Csv,
            Some(OutputFormatArg::Jsonl) => OutputFormat::JsonLines,
            Some(OutputFormatArg::Table) if !is_printed => {
                return Err(usage!("--format table is only for printing a result"));
            }
            Some(OutputFormatArg::Tsv | OutputFormatArg::Table) | None => OutputFormat::Tsv,
        };
        let is_aligned =
            options.format.map_or(is_printed && stdout_is_terminal, |format| format == OutputFormatArg::Table);
        let run_options = RunOptions {
            output: options.output.as_deref(),
            overwrite_policy: options.get_overwrite_policy(),
            format,
            is_aligned,
            writes_header: true,
            block_bytes: buffer_sizes.block_bytes,
            max_bad_rows: options.max_bad_rows,
            reducer_count: options.reducers,
            is_dry_run: options.dry_run,
            is_quiet: options.quiet,
            is_verbose: options.verbose,
        };
        Ok(Self { options, context, buffer_sizes, run_options })
    }

    fn run_query_locally(
        &self,
        text: &str,
        stdin: InputStream,
        stdout: &mut StdoutWriter,
    ) -> Result<Vec<SummaryEntry>> {
        let lister = LocalRunFileLister::default();
        let mut catalog = FileCatalog::new(&lister, stdin, self.buffer_sizes.block_bytes);
        // The script of a dry run starts one mapper for each file.
        let options = sql::CompileOptions { knows_input_order: !self.options.dry_run, ..self.build_compile_options() };
        let query = sql::compile_query(text, &mut catalog, options)?;
        let sources = catalog.into_datasets(&query);
        if self.options.dry_run {
            return stdout.write(dry_run::format_query_script(&query, &sources).as_bytes()).map(|()| Vec::new());
        }
        let graph = ExecutionGraph { sources, jobs: schedule_query_jobs(self, &query, None) };
        run_job_graph(&graph, LocalRunner::new(self.run_options), self.create_query_diagnostics(&query)?, stdout)
    }

    fn run_flag_job_locally(&self, job: FlagJob, stdout: &mut StdoutWriter) -> Result<Vec<SummaryEntry>> {
        let lister = LocalRunFileLister::default();
        let mut sources = vec![LocalDataset::Files(list_inputs(&lister, &self.options.inputs)?)];
        for path in get_table_paths(&job.mapper) {
            sources.push(LocalDataset::Files(list_table_files(&lister, &path)?));
        }
        if self.options.dry_run {
            return stdout.write(dry_run::format_flag_job_script(&job, &sources)?.as_bytes()).map(|()| Vec::new());
        }
        let graph = ExecutionGraph { sources, jobs: vec![job.into_scheduled_job()] };
        run_job_graph(&graph, LocalRunner::new(self.run_options), self.create_diagnostics(), stdout)
    }

    fn run_query_on_hadoop(
        &self,
        text: &str,
        stdin: InputStream,
        stdout: &mut StdoutWriter,
        progress: &ProgressReporter,
    ) -> Result<Vec<SummaryEntry>> {
        let runner = HadoopRunner::new(self.run_options, self.options.parse_job_properties()?, progress)?;
        let (sampled_query, sources) = runner.compile_query(text, stdin, self.build_compile_options())?;
        let diagnostics = self.create_query_diagnostics(&sampled_query)?;
        let task_query = TaskQuery::new(&sampled_query);
        let query = task_query.compile_query(self.build_compile_options())?;
        if self.options.dry_run {
            stdout.write(dry_run::format_plan_comments(&query).as_bytes())?;
            // Only a single Streaming job has a command.
            if query.graph.jobs.len() > 1 || query.graph.jobs[0].has_limit() {
                return Ok(Vec::new());
            }
        }
        let graph = ExecutionGraph { sources, jobs: schedule_query_jobs(self, &query, Some(&task_query)) };
        run_job_graph(&graph, runner, diagnostics, stdout)
    }

    fn run_flag_job_on_hadoop(
        &self,
        job: FlagJob,
        stdout: &mut StdoutWriter,
        progress: &ProgressReporter,
    ) -> Result<Vec<SummaryEntry>> {
        let runner = HadoopRunner::new(self.run_options, self.options.parse_job_properties()?, progress)?;
        let table_paths = get_table_paths(&job.mapper);
        let job = job.into_scheduled_job();
        let (sources, warnings) = runner.list_sources(&self.options.inputs, &table_paths)?;
        let mut diagnostics = self.create_diagnostics();
        if !self.options.dry_run {
            diagnostics.add_job(&[], warnings)?;
        }
        run_job_graph(&ExecutionGraph { sources, jobs: vec![job] }, runner, diagnostics, stdout)
    }

    fn build_compile_options(&self) -> sql::CompileOptions {
        sql::CompileOptions {
            style: self.run_options.format,
            must_match: self.options.must_match,
            writes_files: self.options.output.is_some(),
            knows_input_order: true,
        }
    }

    /// Returns the diagnostics of `query` before any job has run. Fails if `--overwrite` would replace a previous
    /// result with one that is empty because a partition is missing.
    fn create_query_diagnostics(&self, query: &sql::CompiledQuery) -> Result<RunDiagnostics> {
        let mut diagnostics = self.create_diagnostics();
        diagnostics.warnings.clone_from(&query.warnings);
        if let Some(input) = &query.fully_pruned_input {
            let message = format!("the partition filter matches no file of {input}");
            ensure!(
                self.options.get_overwrite_policy() == OverwritePolicy::Refuse,
                Error::invalid_data(message).with_detail("--overwrite does not run without one")
            );
            diagnostics.warnings.push(SummaryEntry::new_warning(message));
        }
        Ok(diagnostics)
    }

    fn build_execution_config(&self) -> ExecutionConfig {
        let LauncherOptions { threads, max_memory_mb, max_table_mb, .. } = *self.options;
        self.buffer_sizes.build_settings(self.context, threads, max_memory_mb, max_table_mb)
    }

    fn create_diagnostics(&self) -> RunDiagnostics {
        RunDiagnostics::new(self.options.max_bad_rows)
    }
}
