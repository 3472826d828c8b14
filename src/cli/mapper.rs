//! `join-mapper`: runs the map phase of a plan on stdin.

use super::job_ranking;
use super::output::StdoutWriter;
use super::process::{ProcessContext, Program, RunSummary};
use super::progress::ProgressReporter;
use super::queries::tasks;
use crate::error::diagnostics::Severity;
use crate::execution::{self};
use crate::formats::BatchEncoder;
use crate::frontend::flags::map_planner::MapperPlan;
use crate::frontend::flags::options::arguments::{self, ParseOutcome};
use crate::frontend::flags::options::mapper::{MapperCommand, MapperOptions, NAME};
use crate::frontend::flags::query::FlagQuery;
use crate::frontend::flags::ranking::RankingSpec;
use crate::frontend::flags::{compile_plan, explain, reduce_planner, summary, tables};
use crate::frontend::hints::OptionSyntax;
use crate::hadoop::TaskContext;
use crate::hadoop::typed_bytes::TypedBytesWriter;
use crate::logical::{FieldCountMode, RootPlan};
use crate::physical::{TaskPhase, split_plan};
use anyhow::Result;

pub const PROGRAM: Program = Program { name: NAME, run: run_mapper };

fn run_mapper(process: ProcessContext, context: &TaskContext, progress: &ProgressReporter) -> Result<RunSummary> {
    let block_bytes = process.buffer_sizes.block_bytes;
    let options = match arguments::tokenize_arguments::<MapperCommand>(&process.args)? {
        ParseOutcome::Run(arguments) if tasks::has_query(&arguments) => {
            return tasks::run_map_task(&arguments, process, context, progress)
                .map_err(|error| OptionSyntax::Sql.append_hint_to_error(error));
        }
        ParseOutcome::Run(arguments) => MapperOptions::new(arguments)?,
        ParseOutcome::Print(text) => return StdoutWriter::new(process.stdout, progress).print_text(&text),
    };
    let mut output = StdoutWriter::new(process.stdout, progress);
    let query = FlagQuery::new(&options)?;
    context.check_map_input()?;
    job_ranking::check_reducer_partitioning(context)?;

    let requirements = query.build_column_requirements();
    let given_paths = tables::get_table_paths(&options);
    let paths =
        (0..given_paths.len()).map(|index| context.locate_table(index, &given_paths)).collect::<Result<Vec<_>>>()?;
    let mut inputs = tables::open_tables(&options, &paths, &requirements[1..], block_bytes)?;
    progress.print_stdin_prompt("rows to join");
    inputs.insert(
        0,
        context.open_map_input(process.stdin, &options.inputs[0].read_options, &requirements[0], block_bytes)?,
    );

    let MapperPlan { mut plan, width, ranking, .. } = MapperPlan::new(&options, &query, &mut inputs)?;
    let mut is_framed = false;
    if inputs[0].layout.width.is_some() {
        is_framed = !options.job.explain && context.needs_typed_bytes(plan.output.len())?;
        add_map_side_ranking(&mut plan, width, ranking, context)?;
    }
    if options.job.explain {
        return output.print_text(&(explain::format_explicit_command(&options, &inputs) + "\n"));
    }
    let settings = process.buffer_sizes.build_settings(
        context,
        options.job.threads,
        options.job.max_memory_mb,
        options.job.max_table_mb,
    );
    execution::execute_plan(
        &split_plan(compile_plan(plan, BatchEncoder::Tsv)?, TaskPhase::Map),
        &mut inputs,
        &settings,
        &mut TypedBytesWriter { stdout: &mut output, is_framed },
    )?;

    let warnings = summary::summarize_map_phase("stdin", &query, &inputs);
    Ok(RunSummary { warnings, quiet: options.job.quiet })
}

/// Adds `own_ranking` to `plan`, or else the ranking of the job's reducer if that cannot change the result.
fn add_map_side_ranking(
    plan: &mut RootPlan,
    width: FieldCountMode,
    own_ranking: RankingSpec,
    context: &TaskContext,
) -> Result<()> {
    if own_ranking.reduces_row_count() {
        own_ranking.check_output_field_count(width, plan.output.len())?;
    }
    if let Some(ranking) = job_ranking::resolve_mapper_ranking(own_ranking, context)? {
        // An unreadable value would fail the reducer.
        reduce_planner::add_ranking(plan, width, &ranking, None, Severity::Fatal);
    }
    Ok(())
}
