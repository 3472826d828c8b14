//! The command line of `topn-reducer`.

use super::dates::DateOptions;
use super::positions;
use super::ranking::RankingOptions;
use crate::frontend::flags::ranking::RankingSpec;
use anyhow::Result;
use std::num::NonZeroUsize;

pub const NAME: &str = "topn-reducer";
const DEFAULT_TOP: usize = 10;

const EXAMPLES: &str = "\
Examples:
  topn-reducer -n 10 --date 1 --select 2,1 < joined.tsv    # the 10 latest
  topn-reducer --mean 2 --min-count 100 < joined.tsv       # the highest means
  topn-reducer --per 1 --by 3 -n 3 < joined.tsv            # top 3 per partition";

/// Print the top N of the tab-separated lines on stdin, which need not be sorted
#[derive(clap::Parser)]
#[command(name = NAME, version, before_help = EXAMPLES, max_term_width = 100)]
#[command(after_help = "Fields are 1-based positions. Memory use is N rows per partition, or one state per group.")]
pub struct ReducerOptions {
    #[command(flatten)]
    pub ranking: RankingOptions,
    #[command(flatten)]
    pub dates: DateOptions,
    /// Output fields: positions, rank, count, sum, mean [default: the whole line]
    #[arg(long, value_name = "LIST", help_heading = "Output")]
    pub select: Option<String>,
    /// Decimal places of a mean [default: 4]
    #[arg(long, value_name = "N", help_heading = "Output", value_parser = clap::value_parser!(u32).range(0..=18))]
    pub decimals: Option<u32>,
    /// Run as a combiner or first stage: write unformatted partial results
    #[arg(long, help_heading = "Output")]
    pub partial: bool,
    /// Skip and count up to N bad rows [default: 0]
    #[arg(long, value_name = "N", help_heading = "Execution")]
    pub max_bad_rows: Option<u64>,
    /// Run the reduce phase of a query printed by mapjoin explain, instead of a job defined by flags
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath, help_heading = "Execution")]
    pub sql: Option<String>,
    /// Number of threads [default: the task's vcores, or the machine's cores]
    #[arg(long, value_name = "N", help_heading = "Execution")]
    pub threads: Option<NonZeroUsize>,
    /// Memory limit for groups and ranked rows, in MiB [default: derived from available memory]
    #[arg(long, value_name = "N", help_heading = "Execution")]
    pub max_memory_mb: Option<NonZeroUsize>,
    /// Validate the command and print it quoted for Hadoop and shells, without running it
    #[arg(long, help_heading = "Execution")]
    pub explain: bool,
    /// Do not print the summary line on stderr
    #[arg(short, long, help_heading = "Execution")]
    pub quiet: bool,
}

impl ReducerOptions {
    pub fn build_ranking(&self) -> Result<RankingSpec> {
        self.ranking.build_ranking(Some(DEFAULT_TOP), positions::parse_list)
    }
}
