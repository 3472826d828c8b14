//! `topn-reducer`: runs the reduce phase of a plan on stdin.

use super::job_ranking;
use super::output::StdoutWriter;
use super::process::{ProcessContext, Program, RunSummary};
use super::progress::ProgressReporter;
use super::queries::tasks;
use crate::error::diagnostics::Severity;
use crate::execution::{self};
use crate::formats::OutputFormat;
use crate::formats::delimited::input::DelimitedInput;
use crate::formats::delimited::layout::FileExtent;
use crate::formats::delimited::source::BlockReader;
use crate::frontend::flags::options::arguments::{self, ParseOutcome};
use crate::frontend::flags::options::reducer::{NAME, ReducerOptions};
use crate::frontend::flags::output::OutputSpec;
use crate::frontend::flags::ranking::RankingSpec;
use crate::frontend::flags::{compile_plan, reduce_planner, summary};
use crate::frontend::hints::OptionSyntax;
use crate::hadoop::TaskContext;
use crate::logical::{FieldCountMode, LogicalPlan, RootPlan, Scan};
use crate::physical::{PhysicalPlan, TaskPhase, split_plan};
use anyhow::Result;
use std::num::NonZeroUsize;

pub const PROGRAM: Program = Program { name: NAME, run: run_reducer };

/// Reading the pipe is the bottleneck beyond this many threads.
const MAX_THREADS: usize = 8;

fn run_reducer(process: ProcessContext, context: &TaskContext, progress: &ProgressReporter) -> Result<RunSummary> {
    let arguments = match arguments::tokenize_arguments::<ReducerOptions>(&process.args)? {
        ParseOutcome::Run(arguments) if tasks::has_query(&arguments) => {
            return tasks::run_reduce_task(&arguments, process, context, progress)
                .map_err(|error| OptionSyntax::Sql.append_hint_to_error(error));
        }
        ParseOutcome::Run(arguments) => arguments,
        ParseOutcome::Print(text) => return StdoutWriter::new(process.stdout, progress).print_text(&text),
    };
    let mut output = StdoutWriter::new(process.stdout, progress);
    let options: ReducerOptions = arguments::parse_options(&arguments)?;
    let (ranking, max_bad_rows) = job_ranking::resolve_reducer_ranking(&options, context)?;
    let (plan, _) = build_reducer_plan(&options, &ranking, OutputFormat::Tsv, &[])?;
    if options.explain {
        return output.print_text(&(arguments::format_command_line(NAME, &arguments) + "\n"));
    }
    let order = context.get_key_order(NAME);
    let phase = if options.partial { TaskPhase::Combine(order) } else { TaskPhase::Reduce(order) };

    progress.print_stdin_prompt("tab-separated lines to rank");
    let stdin = BlockReader::open(process.stdin, context.describe_stdin(), None, process.buffer_sizes.block_bytes)?;
    let mut inputs = [DelimitedInput::from_shuffle(Some((stdin, FileExtent::WholeFile)), max_bad_rows)];
    // Each thread would keep its own top N, and one thread already matches a pipe's throughput.
    let is_global_top_n =
        ranking.get_sort_field().is_some() && ranking.partition_fields.is_empty() && ranking.limit.is_some();
    let threads = if is_global_top_n { 1 } else { context.choose_thread_count(options.threads).min(MAX_THREADS) };
    let settings =
        process.buffer_sizes.build_settings(context, NonZeroUsize::new(threads), options.max_memory_mb, None);
    execution::execute_plan(&split_plan(plan, phase), &mut inputs, &settings, &mut output)?;

    Ok(RunSummary { warnings: summary::summarize_reduce_phase(&inputs[0].diagnostics), quiet: options.quiet })
}

/// Returns the plan before `split_plan`, and its output column names. `line_names` are the input's field names, or
/// empty if they are unknown.
pub(super) fn build_reducer_plan(
    options: &ReducerOptions,
    ranking: &RankingSpec,
    output_format: OutputFormat,
    line_names: &[Vec<u8>],
) -> Result<(PhysicalPlan, Vec<Vec<u8>>)> {
    let printing =
        (!options.partial).then(|| OutputSpec::new(options, ranking, output_format, line_names)).transpose()?;
    let names = printing.as_ref().map(|printing| printing.names.clone()).unwrap_or_default();
    // The mapper may be any program, so the input's schema is unknown.
    let mut plan = RootPlan { input: LogicalPlan::Scan(Scan::default()), output: Vec::new() };
    reduce_planner::add_ranking(&mut plan, FieldCountMode::Ragged, ranking, printing.as_ref(), Severity::BadValue);
    Ok((compile_plan(plan, output_format.create_encoder(&names))?, names))
}
