//! `--sql` on `join-mapper` and `topn-reducer`: each runs its phase of one job of a query with explicit read options.

use super::{QueryJobExecutor, read_query_file};
use crate::cli::options::task::TaskOptions;
use crate::cli::output::StdoutWriter;
use crate::cli::process::{BufferSizes, ProcessContext, RunSummary};
use crate::cli::progress::ProgressReporter;
use crate::error::message::{format_count, usage};
use crate::execution::OutputStream;
use crate::formats::delimited::files::FileProvider;
use crate::formats::delimited::input::DelimitedInput;
use crate::formats::delimited::layout::{ColumnRequirements, FileExtent, ReadOptions};
use crate::formats::delimited::source::BlockReader;
use crate::formats::shuffle;
use crate::frontend::flags::options::arguments::{self, CliArgument};
use crate::frontend::flags::options::escapes::decode_escapes;
use crate::frontend::flags::options::{mapper, reducer};
use crate::frontend::sql::{self, CompiledQuery, STDIN, SizeOnlyCatalog};
use crate::hadoop::TaskContext;
use crate::hadoop::typed_bytes::TypedBytesWriter;
use crate::io::{FileLister, FileSet, LocalFileSystem};
use crate::physical::{JobInput, TaskPhase, split_plan};
use anyhow::{Context, Result};
use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

pub fn has_query(arguments: &[CliArgument]) -> bool {
    arguments.iter().any(|argument| argument.name == "sql")
}

/// A task's options and its compiled query.
struct SqlTask<'a> {
    options: TaskOptions,
    context: &'a TaskContext,
    query: CompiledQuery,
}

impl<'a> SqlTask<'a> {
    fn new(arguments: &[CliArgument], context: &'a TaskContext) -> Result<Self> {
        if let Some(other) = arguments.iter().find(|argument| !argument.is_defined_in::<TaskOptions>()) {
            return Err(usage!(
                "--{} cannot be combined with --sql, since the query defines the whole job",
                other.name
            ));
        }
        let options: TaskOptions = arguments::parse_options(arguments)?;
        let text = read_query_file(
            &context.locate_cached_file(&PathBuf::from(OsString::from_vec(decode_escapes(&options.sql)))),
        )?;
        let mut sizes = SizeOnlyCatalog(|paths: &[String]| match paths == [STDIN] {
            true => u64::MAX,
            // The reduce phase does not depend on the choice of probe side, so a reducer needs no tables.
            false => list_table_files(paths, context).map_or(0, |files| files.estimate_text_bytes()),
        });
        let compile_options = sql::CompileOptions { must_match: options.must_match, ..sql::CompileOptions::default() };
        let query = sql::compile_query(&text, &mut sizes, compile_options)?;
        if query.inputs.iter().any(|input| input.read_options.has_filename || input.read_options.union_by_name) {
            return Err(usage!(
                "filename=true and union_by_name need mapjoin, since this program sees only the lines of stdin"
            ));
        }
        if query.graph.jobs.len() > 1 {
            return Err(usage!(
                "the query takes {}, and this program runs one; mapjoin runs them all",
                format_count(query.graph.jobs.len(), "job")
            ));
        }
        context.check_shuffle(&query.graph.jobs[0].get_partition_key_counts())?;
        Ok(Self { options, context, query })
    }

    fn create_executor(&self) -> QueryJobExecutor<'_> {
        QueryJobExecutor::new(&self.query, 0, self.options.max_bad_rows)
    }

    fn run_phase(
        &self,
        phase: TaskPhase,
        inputs: &mut [DelimitedInput],
        buffer_sizes: BufferSizes,
        output: &mut dyn OutputStream,
    ) -> Result<RunSummary> {
        let plan = split_plan(self.create_executor().job.plan.clone(), phase);
        let TaskOptions { threads, max_memory_mb, max_table_mb, .. } = self.options;
        self.create_executor().execute_plan(
            &plan,
            inputs,
            &buffer_sizes.build_settings(self.context, threads, max_memory_mb, max_table_mb),
            output,
        )?;
        Ok(RunSummary {
            warnings: self.create_executor().collect_warnings(inputs, self.context.is_task()),
            quiet: self.options.quiet,
        })
    }

    fn open_table(&self, index: usize, block_bytes: usize) -> Result<DelimitedInput> {
        let executor = self.create_executor();
        let JobInput::File { input, .. } = executor.job.inputs[index] else { unreachable!("the query has one job") };
        let cached_paths = Vec::from_iter(self.query.inputs.iter().flat_map(|input| &input.paths).map(PathBuf::from));
        let table_paths = &self.query.inputs[input].paths;
        for path in table_paths.iter().filter(|path| !path.contains(['*', '?', '[', '{'])) {
            let path_index =
                cached_paths.iter().position(|other| other == path).expect("the list has every input's paths");
            self.context.locate_table(path_index, &cached_paths)?;
        }
        let files = list_table_files(table_paths, self.context)?
            .filter_files(|file| executor.should_scan_file(index, &file.name));
        executor.open_input(index, FileProvider::new(files, block_bytes))
    }

    fn check_stdin_is_streamed(&self) -> Result<()> {
        let stdin = self.query.inputs.iter().position(sql::ResolvedInput::is_stdin);
        match self.query.find_probe_input() {
            Some((streamed, is_also_table)) if stdin == (!is_also_table).then_some(streamed) => {}
            _ => {
                return Err(usage!(
                    "the input that is streamed must be '{STDIN}', and no other; mapjoin explain prints the query so"
                ));
            }
        }
        if self.create_executor().job.depends_on_file_paths() && !self.context.has_input_path() {
            return Err(usage!(
                "the query uses partition columns from directory names, and stdin has no path; run it with mapjoin, or as a job on TextInputFormat"
            ));
        }
        Ok(())
    }
}

fn list_table_files(paths: &[String], context: &TaskContext) -> Result<FileSet> {
    LocalFileSystem.list_file_set(&Vec::from_iter(paths.iter().map(|path| context.locate_cached_file(path.as_ref()))))
}

pub fn run_map_task(
    arguments: &[CliArgument],
    process: ProcessContext,
    context: &TaskContext,
    progress: &ProgressReporter,
) -> Result<RunSummary> {
    let task = SqlTask::new(arguments, context)?;
    let executor = task.create_executor();
    context.check_map_input()?;
    task.check_stdin_is_streamed()?;
    let block_bytes = process.buffer_sizes.block_bytes;
    let mut inputs =
        (1..executor.job.inputs.len()).map(|index| task.open_table(index, block_bytes)).collect::<Result<Vec<_>>>()?;
    progress.print_stdin_prompt(&format!("the rows of {}'s input", mapper::NAME));
    let read_options = executor.get_read_options(0).expect("the query has one job");
    let read_options = ReadOptions { may_lack_header: read_options.has_header, ..read_options };
    inputs
        .insert(0, context.open_map_input(process.stdin, &read_options, &ColumnRequirements::default(), block_bytes)?);
    let is_framed = context.needs_typed_bytes(task.query.column_names.len())?;
    let mut output = TypedBytesWriter { stdout: &mut StdoutWriter::new(process.stdout, progress), is_framed };
    if context.is_map_task() && !executor.job.get_partition_key_counts().is_empty() {
        output.write(&[shuffle::SENTINEL_PREFIX, b"\n"].concat())?;
    }
    task.run_phase(TaskPhase::Map, &mut inputs, process.buffer_sizes, &mut output)
}

pub fn run_reduce_task(
    arguments: &[CliArgument],
    process: ProcessContext,
    context: &TaskContext,
    progress: &ProgressReporter,
) -> Result<RunSummary> {
    let task = SqlTask::new(arguments, context)?;
    if context.is_map_task() {
        return Err(usage!(
            "with --sql it cannot be a mapper or a combiner, and join-mapper already does the partial aggregation"
        ));
    }
    let mut output = StdoutWriter::new(process.stdout, progress);
    progress.print_stdin_prompt("the lines of join-mapper");
    if task.create_executor().job.get_partition_key_counts().is_empty() {
        // The job is map-only, so stdin is already the result.
        let mut lines = BufReader::with_capacity(process.buffer_sizes.block_bytes, process.stdin.into_reader());
        while let bytes @ [_, ..] = lines.fill_buf().context("cannot read stdin")? {
            let len = bytes.len();
            output.write(bytes)?;
            lines.consume(len);
        }
        return Ok(RunSummary::default());
    }
    let phase = TaskPhase::Reduce(context.get_key_order(reducer::NAME));
    let stdin = BlockReader::open(process.stdin, context.describe_stdin(), None, process.buffer_sizes.block_bytes)?;
    let mut inputs = [DelimitedInput::from_encoded_shuffle(Some((stdin, FileExtent::WholeFile)))];
    task.run_phase(phase, &mut inputs, process.buffer_sizes, &mut output)
}
