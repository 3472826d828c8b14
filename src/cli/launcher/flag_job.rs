//! A job that is defined by the flags of `join-mapper` and `topn-reducer`.

use super::Launcher;
use super::task::{RunDefinition, RunSource};
use crate::cli::job_ranking;
use crate::cli::options::launcher::LauncherOptions;
use crate::cli::reducer::build_reducer_plan;
use crate::error::diagnostics::{BadRowLimits, Counter, Diagnostics, Severity, SummaryEntry};
use crate::error::message::usage;
use crate::execution::ExecutionConfig;
use crate::formats::delimited::input::{DelimitedInput, SourceProvider};
use crate::formats::{BatchEncoder, OutputFormat};
use crate::frontend::flags::map_planner::MapperPlan;
use crate::frontend::flags::options::arguments::{self, CliArgument, ParseOutcome};
use crate::frontend::flags::options::mapper::{self, MapperCommand, MapperOptions};
use crate::frontend::flags::options::reducer::{self, ReducerOptions};
use crate::frontend::flags::output::OutputSpec;
use crate::frontend::flags::query::FlagQuery;
use crate::frontend::flags::ranking::RankingSpec;
use crate::frontend::flags::{compile_plan, explain, reduce_planner, summary};
use crate::io::FileSet;
use crate::logical::{FieldCountMode, FileFilter};
use crate::physical::{JobInput, TaskPhase, split_plan};
use crate::scheduler::{InputOpener, JobPhases, JobPlacement, PlanScope, PlannedJob, ReducerParallelism, ScheduledJob};
use anyhow::{Context, Result};
use std::ffi::OsString;

pub struct FlagJob<'a> {
    pub(super) launcher: &'a Launcher<'a>,
    pub mapper: MapperOptions,
    pub query: FlagQuery,
    pub reducer: Option<ReducerCommand>,
}

pub struct ReducerCommand {
    pub arguments: Vec<CliArgument>,
    pub options: ReducerOptions,
    pub ranking: RankingSpec,
}

/// Returns the mapper's arguments, and the reducer's if there is one.
fn split_program_arguments(programs: &[OsString]) -> Result<(&[OsString], Option<&[OsString]>)> {
    match &Vec::from_iter(programs.split(|argument| argument == "--"))[..] {
        [[first, mapper @ ..]] if first == mapper::NAME => Ok((mapper, None)),
        [[first, mapper @ ..], [second, reducer @ ..]] if first == mapper::NAME && second == reducer::NAME => {
            Ok((mapper, Some(reducer)))
        }
        _ => Err(usage!("after the options, give -- join-mapper ARGS, optionally followed by -- topn-reducer ARGS")),
    }
}

/// Appends the launcher's options that both programs accept, unless `arguments` already has them.
fn add_shared_options(arguments: &mut Vec<CliArgument>, options: &LauncherOptions) -> Result<()> {
    if options.max_bad_rows.is_some() && arguments.iter().any(|argument| argument.name == "max-bad-rows") {
        return Err(usage!(
            "--max-bad-rows before the programs applies to the whole job, so it cannot also be given to a program"
        ));
    }
    let shared = Vec::from_iter(
        options.get_forwarded_options().filter(|shared| arguments.iter().all(|given| given.name != shared.name)),
    );
    arguments.extend(shared);
    Ok(())
}

impl<'a> FlagJob<'a> {
    pub(super) fn new(launcher: &'a Launcher) -> Result<ParseOutcome<Self>> {
        let options = launcher.options;
        let (mapper_args, reducer_args) = split_program_arguments(&options.programs)?;
        let mut mapper_arguments =
            match arguments::tokenize_arguments::<MapperCommand>(mapper_args).context(mapper::NAME)? {
                ParseOutcome::Run(arguments) => arguments,
                ParseOutcome::Print(text) => return Ok(ParseOutcome::Print(text)),
            };
        add_shared_options(&mut mapper_arguments, options)?;
        if let Some(limit) =
            options.max_table_mb.filter(|_| mapper_arguments.iter().all(|argument| argument.name != "max-table-mb"))
        {
            mapper_arguments.push(CliArgument::new("max-table-mb", limit.to_string()));
        }
        let mut mapper = MapperOptions::new(mapper_arguments).context(mapper::NAME)?;
        if options.must_match {
            mapper.enable_must_match();
        }
        let reducer = match reducer_args
            .map(arguments::tokenize_arguments::<ReducerOptions>)
            .transpose()
            .context(reducer::NAME)?
        {
            None => None,
            Some(ParseOutcome::Print(text)) => return Ok(ParseOutcome::Print(text)),
            Some(ParseOutcome::Run(mut arguments)) => {
                add_shared_options(&mut arguments, options)?;
                let options: ReducerOptions = arguments::parse_options(&arguments).context(reducer::NAME)?;
                Some(ReducerCommand { ranking: options.build_ranking()?, options, arguments })
            }
        };
        if mapper.job.sql.is_some() || reducer.as_ref().is_some_and(|reducer| reducer.options.sql.is_some()) {
            return Err(usage!("give --sql to mapjoin itself, with no --input and no programs"));
        }
        if mapper.job.explain || reducer.as_ref().is_some_and(|reducer| reducer.options.explain) {
            return Err(usage!(
                "--explain applies only when the programs are run directly; --dry-run shows what they would run"
            ));
        }
        if options.reducers.is_some_and(|count| (count > 0) != reducer.is_some()) {
            return Err(usage!("--reducers takes 1 or more with topn-reducer, and 0 without it"));
        }
        Ok(ParseOutcome::Run(Self { launcher, query: FlagQuery::new(&mapper)?, mapper, reducer }))
    }

    pub fn is_quiet(&self) -> bool {
        self.launcher.options.quiet
            || self.mapper.job.quiet
            || self.reducer.as_ref().is_some_and(|reducer| reducer.options.quiet)
    }

    /// Returns the one job of the run. It reads the sources in order: the streamed input, and then the tables.
    pub fn into_scheduled_job(self) -> ScheduledJob<'a> {
        let read_source = |input| JobInput::File { input, filter: FileFilter::default() };
        ScheduledJob {
            index: 0,
            inputs: (0..self.mapper.inputs.len()).map(read_source).collect(),
            can_fail_during_output: self.reducer.is_some(),
            parallelism: self.get_reducer_parallelism(),
            placement: JobPlacement::Cluster,
            uses_paths: false,
            column_names: None,
            sample_scope: PlanScope::WholeJob,
            phases: Box::new(self),
        }
    }

    fn get_reducer_parallelism(&self) -> ReducerParallelism {
        match &self.reducer {
            None => ReducerParallelism::MapOnly,
            // Printed groups must come in one order, while those in part files need not.
            Some(reducer) if self.launcher.options.output.is_some() && reducer.ranking.is_constant_in_partition(0) => {
                ReducerParallelism::Independent
            }
            Some(reducer) if reducer.options.partial => ReducerParallelism::PartialOutput,
            Some(_) => ReducerParallelism::NeedsMerge,
        }
    }

    fn get_reducer(&self) -> &ReducerCommand {
        self.reducer.as_ref().expect("only a job with a reducer has a shuffle")
    }
}

impl JobPhases for FlagJob<'_> {
    fn should_scan_file(&self, _: usize, _: &str) -> bool {
        true
    }

    /// Opens the tables first, as `join-mapper` does, so that both report the same error.
    fn open_inputs(&self, open_source: &mut InputOpener) -> Result<Vec<DelimitedInput>> {
        let requirements = self.query.build_column_requirements();
        let mut open_input = |index: usize| {
            let source = open_source(index)?;
            let mut input =
                DelimitedInput::open(source.files, &self.mapper.inputs[index].read_options, &requirements[index])?;
            input.listing_warning = source.listing_warning;
            anyhow::Ok(input)
        };
        let mut inputs = (1..self.mapper.inputs.len()).map(&mut open_input).collect::<Result<Vec<_>>>()?;
        inputs.insert(0, open_input(0)?);
        match self.launcher.options.max_bad_rows {
            Some(rows) => inputs.iter_mut().for_each(|input| input.limits = BadRowLimits { rows, values: None }),
            None => {
                inputs[0].limits.values =
                    Some(self.reducer.as_ref().and_then(|reducer| reducer.options.max_bad_rows).unwrap_or(0))
            }
        }
        Ok(inputs)
    }

    fn build_plan(&self, inputs: &mut [DelimitedInput], scope: PlanScope) -> Result<PlannedJob> {
        let MapperPlan { mut plan, width, names: map_output_names, ranking: mapper_ranking } =
            MapperPlan::new(&self.mapper, &self.query, inputs)?;
        let output_format = self.launcher.run_options.format;
        let has_rows = inputs[0].layout.width.is_some();
        if output_format != OutputFormat::Tsv && width == FieldCountMode::Ragged {
            return Err(usage!(
                "--format {} needs to know the fields, so --ragged needs --select",
                output_format.name()
            ));
        }
        if let (Some(reducer), PlanScope::MapPhase) = (&self.reducer, scope) {
            // An unreadable value would fail the reducer, so only a job-wide `max_bad_rows` may skip it here.
            let severity =
                if self.launcher.options.max_bad_rows.is_some() { Severity::BadValue } else { Severity::Fatal };
            let pushed_ranking = Some(&reducer.ranking).filter(|_| reducer.options.max_bad_rows.unwrap_or(0) == 0);
            if let Some(ranking) =
                [&mapper_ranking].into_iter().chain(pushed_ranking).find(|ranking| ranking.reduces_row_count())
            {
                reduce_planner::add_ranking(&mut plan, width, ranking, None, severity);
            }
            let plan = split_plan(compile_plan(plan, BatchEncoder::Tsv)?, TaskPhase::Map);
            return Ok(PlannedJob { plan, map_output_names, column_names: Vec::new() });
        }
        let mut names = map_output_names.clone();
        let phase = match &self.reducer {
            Some(ReducerCommand { options, ranking, .. }) => {
                if has_rows {
                    job_ranking::check_map_side_ranking(mapper_ranking.find_conflicting_option(ranking))?;
                    ranking.check_output_field_count(width, plan.output.len())?;
                }
                let output_spec =
                    (!options.partial).then(|| OutputSpec::new(options, ranking, output_format, &names)).transpose()?;
                names = output_spec.as_ref().map(|output_spec| output_spec.names.clone()).unwrap_or_default();
                reduce_planner::add_ranking(&mut plan, width, ranking, output_spec.as_ref(), Severity::BadValue);
                if options.partial { TaskPhase::MapAndCombine } else { TaskPhase::Whole }
            }
            None if mapper_ranking.reduces_row_count() && has_rows => {
                mapper_ranking.check_output_field_count(width, plan.output.len())?;
                reduce_planner::add_ranking(&mut plan, width, &mapper_ranking, None, Severity::Fatal);
                names.clear();
                TaskPhase::Map
            }
            None => TaskPhase::Whole,
        };
        if output_format != OutputFormat::Tsv && !matches!(phase, TaskPhase::Whole) {
            return Err(usage!(
                "--format {} applies only to a final result, and this job writes a partial one",
                output_format.name()
            ));
        }
        let plan = compile_plan(plan, output_format.create_encoder(&names))?;
        Ok(PlannedJob { plan: split_plan(plan, phase), map_output_names, column_names: names })
    }

    fn open_shuffled_lines(&self, lines: Box<dyn SourceProvider>) -> DelimitedInput {
        let max_bad_rows = self.launcher.options.max_bad_rows.or(self.get_reducer().options.max_bad_rows);
        DelimitedInput::from_shuffle(lines, max_bad_rows.unwrap_or(0))
    }

    fn build_reduce_plan(&self, phase: TaskPhase, map_output_names: &[Vec<u8>]) -> Result<PlannedJob> {
        let ReducerCommand { options, ranking, .. } = self.get_reducer();
        let (plan, column_names) =
            build_reducer_plan(options, ranking, self.launcher.run_options.format, map_output_names)?;
        let phase = match phase {
            TaskPhase::Reduce(order) if options.partial => TaskPhase::Combine(order),
            phase => phase,
        };
        Ok(PlannedJob { plan: split_plan(plan, phase), column_names, map_output_names: Vec::new() })
    }

    fn build_execution_config(&self) -> ExecutionConfig {
        let Launcher { buffer_sizes, context, .. } = self.launcher;
        let mapper = (self.mapper.job.threads, self.mapper.job.max_memory_mb);
        let reducer = self
            .reducer
            .as_ref()
            .map(|ReducerCommand { options, .. }| (options.threads, options.max_memory_mb))
            .unwrap_or_default();
        let (threads, memory_mb) = match context.is_reduce_task() {
            true => reducer,
            false => (mapper.0.or(reducer.0), reducer.1.or(mapper.1)),
        };
        buffer_sizes.build_settings(context, threads, memory_mb, self.mapper.job.max_table_mb)
    }

    fn collect_warnings(&self, inputs: &[DelimitedInput]) -> Vec<SummaryEntry> {
        let mut warnings = summary::summarize_map_phase(FileSet::INPUT_LABEL, &self.query, inputs);
        warnings.extend(summary::summarize_default_limit(&inputs[0].diagnostics));
        warnings
    }

    fn collect_map_counters(&self, inputs: &[DelimitedInput]) -> Vec<SummaryEntry> {
        let counters = summary::summarize_map_phase("stdin", &self.query, inputs);
        [counters, summary::collect_launcher_counters(&inputs[0].diagnostics)].concat()
    }

    fn collect_reduce_counters(&self, diagnostics: &Diagnostics) -> Vec<SummaryEntry> {
        [summary::summarize_reduce_phase(diagnostics), summary::collect_launcher_counters(diagnostics)].concat()
    }

    fn serialize_definition(&self, inputs: &[DelimitedInput]) -> Result<serde_json::Value> {
        let mut programs = vec![mapper::NAME.into()];
        programs.extend(explain::list_explicit_arguments(&self.mapper, inputs).iter().map(CliArgument::to_os_string));
        if let Some(reducer) = &self.reducer {
            programs.extend(["--", reducer::NAME].map(OsString::from));
            programs.extend(reducer.arguments.iter().map(CliArgument::to_os_string));
        }
        let mut options = self.launcher.options.clone();
        options.programs = programs;
        let source = RunSource::Flags { header: inputs[0].layout.header.clone() };
        Ok(serde_json::to_value(RunDefinition { options, source })?)
    }

    fn read_row_counts(&self, get_counter: &dyn Fn(&str) -> u64) -> Vec<(Counter, u64)> {
        summary::read_job_counts(&self.query, get_counter)
    }
}
