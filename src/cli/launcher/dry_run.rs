//! The shell scripts that `mapjoin local --dry-run` prints.

use super::flag_job::FlagJob;
use crate::error::message::usage;
use crate::formats::OutputFormat;
use crate::frontend::flags::explain;
use crate::frontend::flags::options::{arguments, reducer};
use crate::frontend::sql::CompiledQuery;
use crate::io::{FileSet, InputFile};
use crate::scheduler::local::dataset::LocalDataset;
use crate::scheduler::shell;
use crate::scheduler::{JobPhases, PlanScope};
use anyhow::Result;

fn quote_paths(files: &[InputFile]) -> String {
    shell::join_arguments(files.iter().map(|file| file.info.path.as_os_str().as_encoded_bytes()))
}

/// Returns a script that runs the programs of `job`. `sources` are the streamed input and then the tables.
pub fn format_flag_job_script(job: &FlagJob, sources: &[LocalDataset]) -> Result<String> {
    let launcher = job.launcher;
    let mut inputs = job.open_inputs(&mut |index| sources[index].open(launcher.buffer_sizes.block_bytes))?;
    // Planning reports the errors that the script would fail with.
    job.build_plan(&mut inputs, PlanScope::WholeJob)?;
    if launcher.run_options.format != OutputFormat::Tsv || launcher.options.max_bad_rows.is_some() {
        return Err(usage!(
            "--dry-run prints a script of the two programs, which have no --format and no job-wide --max-bad-rows"
        ));
    }
    let files = quote_paths(sources[0].get_files());
    let mapper = explain::format_explicit_command(&job.mapper, &inputs);
    let map = format!("for file in {files}; do {mapper} < \"$file\" || exit; done");
    // With a pipe, the reducer would print a partial result after a mapper had failed.
    Ok(match &job.reducer {
        None => format!("({map})\n"),
        Some(command) => {
            let reducer = arguments::format_command_line(reducer::NAME, &command.arguments);
            format!("(rows=$(mktemp) && trap 'rm \"$rows\"' EXIT && {map} > \"$rows\" && {reducer} < \"$rows\")\n")
        }
    })
}

/// Formats the plan of `query` as shell comments.
pub fn format_plan_comments(query: &CompiledQuery) -> String {
    query.format_plan().lines().map(|line| format!("#{}\n", &line[2..])).collect()
}

/// Returns the plan, followed by a script of the two programs if `query` is one job that streams files.
pub fn format_query_script(query: &CompiledQuery, sources: &[LocalDataset]) -> String {
    let mut text = format_plan_comments(query);
    if let Some((streamed, is_also_table)) =
        query.find_probe_input().filter(|_| !query.graph.jobs[0].depends_on_file_paths())
        && let LocalDataset::Files(FileSet { files, .. }) = &sources[streamed]
    {
        let sql = shell::quote_argument(query.to_explicit_sql((!is_also_table).then_some(streamed)).as_bytes());
        let files = quote_paths(files);
        let must_match = if query.must_match { " --must-match" } else { "" };
        text += &format!(
            "(job=$(mktemp -d) && trap 'rm -r \"$job\"' EXIT && printf '%s\\n' {sql} > \"$job/query\" &&\nfor file in {files}; do join-mapper{must_match} --sql \"$job/query\" < \"$file\" || exit; done > \"$job/rows\" &&\ntopn-reducer --sql \"$job/query\" < \"$job/rows\")\n"
        );
    }
    text
}
