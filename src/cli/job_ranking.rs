//! Resolves a program's ranking from the other commands of its Streaming job, and rejects job configurations that would
//! produce a wrong result.

use crate::error::message::usage;
use crate::frontend::flags::options::arguments::{self, ParseOutcome};
use crate::frontend::flags::options::reducer::ReducerOptions;
use crate::frontend::flags::options::{mapper, reducer};
use crate::frontend::flags::ranking::RankingSpec;
use crate::hadoop::{StageCommand, StreamingStage, TaskContext};
use anyhow::Result;

/// Returns the options of `stage`, if it runs `topn-reducer` with valid arguments.
fn parse_stage_options(stage: StreamingStage, context: &TaskContext) -> Option<ReducerOptions> {
    let StageCommand::Program(args) = context.get_stage_command(stage, reducer::NAME) else { return None };
    let ParseOutcome::Run(arguments) = arguments::tokenize_arguments::<ReducerOptions>(&args).ok()? else {
        return None;
    };
    arguments::parse_options(&arguments).ok().filter(|_| context.get_reducer_count() > 0)
}

/// Runs the reducers' partitioning check in the mapper, so that the job fails before the map phase ends.
pub fn check_reducer_partitioning(context: &TaskContext) -> Result<()> {
    let reducer = parse_stage_options(StreamingStage::Reducer, context)
        .filter(|reducer| context.is_map_task() && !reducer.partial);
    match reducer.and_then(|reducer| reducer.build_ranking().ok()) {
        Some(ranking) => context.check_partitioning(|field| ranking.is_constant_in_partition(field)),
        None => Ok(()),
    }
}

/// Fails if there is a `conflict`: the option in which the mapper's ranking differs from the reducer's.
pub fn check_map_side_ranking(conflict: Option<&str>) -> Result<()> {
    match conflict {
        Some(option) => Err(usage!(
            "{option} differs from the job's reducer in a way that could lose rows; leave --top, --count, --sum and --mean off the mapper, which then ranks as the reducer does"
        )),
        None => Ok(()),
    }
}

/// Returns `own_ranking` if it reduces the input, or else the reducer's ranking if that is safe to push down.
pub fn resolve_mapper_ranking(own_ranking: RankingSpec, context: &TaskContext) -> Result<Option<RankingSpec>> {
    let reducer = parse_stage_options(StreamingStage::Reducer, context).filter(|_| !context.is_reduce_task());
    let final_ranking = reducer.as_ref().and_then(|reducer| reducer.build_ranking().ok());
    let mapper_command = context.get_stage_command(StreamingStage::Mapper, mapper::NAME);
    if own_ranking.reduces_row_count() {
        let conflict = final_ranking.and_then(|final_ranking| match mapper_command {
            // A wrapper script may reorder the fields, so only `--top` is comparable.
            StageCommand::Other => own_ranking.has_lower_limit_than(&final_ranking).then_some("--top"),
            _ => own_ranking.find_conflicting_option(&final_ranking),
        });
        return check_map_side_ranking(conflict).map(|()| Some(own_ranking));
    }
    let combiner_is_safe =
        matches!(context.get_stage_command(StreamingStage::Combiner, reducer::NAME), StageCommand::Absent)
            || parse_stage_options(StreamingStage::Combiner, context)
                .is_some_and(|combiner| combiner.partial && combiner.max_bad_rows.is_none());
    let is_safe = matches!(mapper_command, StageCommand::Program(_))
        && combiner_is_safe
        && context.has_default_shuffle()
        && reducer.is_some_and(|reducer| reducer.max_bad_rows.unwrap_or(0) == 0);
    Ok(final_ranking.filter(|final_ranking| is_safe && final_ranking.reduces_row_count()))
}

/// Returns the reducer's ranking and its bad-row limit.
pub fn resolve_reducer_ranking(options: &ReducerOptions, context: &TaskContext) -> Result<(RankingSpec, u64)> {
    let own_ranking = options.build_ranking()?;
    let bad_row_limit = options.max_bad_rows.unwrap_or(0);
    if !context.is_task() {
        return Ok((own_ranking, bad_row_limit));
    }
    context.check_map_output()?;
    if !options.partial {
        if context.is_map_task() {
            return Err(usage!("as a mapper or a combiner it sees only some of the rows, and needs --partial"));
        }
        context.check_partitioning(|field| own_ranking.is_constant_in_partition(field))?;
        return Ok((own_ranking, bad_row_limit));
    }
    let final_ranking = parse_stage_options(StreamingStage::Reducer, context)
        .and_then(|reducer| Some((reducer.build_ranking().ok()?, reducer.max_bad_rows)));
    match final_ranking {
        Some((final_ranking, final_bad_row_limit)) if options.ranking.is_empty() => {
            Ok((final_ranking, options.max_bad_rows.or(final_bad_row_limit).unwrap_or(0)))
        }
        None if options.ranking.is_empty() => Err(usage!(
            "--partial has no ranking options, and the job's reducer is not a topn-reducer command to take them from; give them here"
        )),
        _ => match final_ranking.and_then(|(final_ranking, _)| own_ranking.find_conflicting_option(&final_ranking)) {
            Some(option) => Err(usage!(
                "{option} differs from the job's reducer in a way that could lose rows; give a combiner only --partial, and it takes the reducer's options"
            )),
            None => Ok((own_ranking, bad_row_limit)),
        },
    }
}
