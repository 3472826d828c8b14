//! The command line of `mapjoin`.

use crate::cli::queries;
use crate::error::message::{quote_value, usage};
use crate::frontend::flags::options::arguments::CliArgument;
use crate::io::output_directory::OverwritePolicy;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

pub const NAME: &str = "mapjoin";

const EXAMPLES: &str = "\
Examples:
  mapjoin local \"SELECT name, sum(quantity) FROM 'sales.csv'
    JOIN 'products.csv' USING (product) GROUP BY name\"
  mapjoin hadoop --output best --sql best.sql
  mapjoin local --input order.txt -- join-mapper --table pd.txt --on 2=1 --select 1,pd.2,3
  mapjoin hadoop --input sales --output best \\
    -- join-mapper -H --select product,quantity -- topn-reducer --sum 2";

/// Run a query, or a join-mapper and topn-reducer job, locally or on Hadoop
#[derive(clap::Parser)]
#[command(name = NAME, version, before_help = EXAMPLES, max_term_width = 100, disable_help_subcommand = true)]
pub enum LauncherCommand {
    /// Run the whole job in this process
    Local(LauncherOptions),
    /// Submit the job with the hadoop command on PATH
    Hadoop(LauncherOptions),
    /// Print a query's plan, and the explicit SQL that join-mapper and topn-reducer accept
    Explain {
        #[command(flatten)]
        query: QueryOptions,
        /// Plan for a run with --must-match, which makes the first input in FROM the probe side
        #[arg(long)]
        must_match: bool,
    },
    /// Run one task of a job that mapjoin hadoop has submitted
    #[command(hide = true)]
    Task,
}

#[derive(Clone, Default, clap::Args)]
pub struct QueryOptions {
    /// One SELECT after any CREATE VIEW statements, in a subset of DuckDB's SQL
    #[arg(value_name = "QUERY", conflicts_with = "sql")]
    query: Option<String>,
    /// Read the query from a file
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    sql: Option<PathBuf>,
}

impl QueryOptions {
    pub fn read_query_text(&self) -> Result<Option<String>> {
        let is_path =
            |text: &&String| text.ends_with(".sql") && !text.contains(char::is_whitespace) || Path::new(text).is_file();
        if let Some(path) = self.query.as_ref().filter(is_path) {
            return Err(usage!(
                "{} is a path and not a query; to read the query from it, put --sql before it",
                quote_value(path)
            ));
        }
        self.sql.as_deref().map(queries::read_query_file).transpose().map(|text| text.or_else(|| self.query.clone()))
    }
}

/// The values of `--format`.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
pub enum OutputFormatArg {
    Tsv,
    Csv,
    Jsonl,
    Table,
}

// The tasks of a job on Hadoop get these options too, except those that only the client needs.
#[derive(Clone, Serialize, Deserialize, clap::Args)]
#[command(before_help = EXAMPLES)]
pub struct LauncherOptions {
    #[command(flatten)]
    #[serde(skip)]
    pub query: QueryOptions,
    /// Input of a job defined by flags: comma-separated files, directories or globs; repeatable
    #[arg(long = "input", value_name = "PATH", value_hint = clap::ValueHint::AnyPath)]
    #[arg(required_unless_present_any = ["query", "sql"], conflicts_with_all = ["query", "sql"])]
    #[serde(skip)]
    pub inputs: Vec<OsString>,
    /// Output directory [default: stdout]
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    pub output: Option<OsString>,
    /// Replace the output directory, if it contains only a previous result
    #[arg(long)]
    overwrite: bool,
    /// Output format [default: table on a terminal, otherwise tsv]
    #[arg(long)]
    pub format: Option<OutputFormatArg>,
    /// Skip and count up to N bad rows in the whole job [default: 0]
    #[arg(long, value_name = "N")]
    pub max_bad_rows: Option<u64>,
    /// Fail on a probe row with no match in an inner join. A query's probe side is then stdin or its first input
    #[arg(long)]
    pub must_match: bool,
    /// Memory limit for groups and ranked rows, in MiB [default: derived from available memory]
    #[arg(long, value_name = "N")]
    pub max_memory_mb: Option<NonZeroUsize>,
    /// Memory limit for a job's join tables, in MiB [default: 1024]
    #[arg(long, value_name = "N")]
    pub max_table_mb: Option<u32>,
    /// Number of threads, locally or per task [default: the machine's cores, or the task's vcores]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Print the job's command without running it
    #[arg(long)]
    pub dry_run: bool,
    /// Do not print the summary line on stderr
    #[arg(short, long)]
    pub quiet: bool,
    /// Number of reducers [default: chosen per job]
    #[arg(long, value_name = "N", help_heading = "On Hadoop")]
    pub reducers: Option<u64>,
    /// Set a job property, overriding mapjoin's choice
    #[arg(short = 'D', value_name = "NAME=VALUE", help_heading = "On Hadoop")]
    #[serde(skip)]
    settings: Vec<String>,
    /// Show the Hadoop client's log, and how the client and the tasks read and write
    #[arg(short, long, help_heading = "On Hadoop")]
    pub verbose: bool,
    /// join-mapper and its options, optionally followed by -- topn-reducer and its options
    #[arg(last = true, value_name = "PROGRAMS")]
    #[arg(required_unless_present_any = ["query", "sql"], conflicts_with_all = ["query", "sql"])]
    pub programs: Vec<OsString>,
}

impl LauncherOptions {
    pub fn get_overwrite_policy(&self) -> OverwritePolicy {
        if self.overwrite { OverwritePolicy::Replace } else { OverwritePolicy::Refuse }
    }

    /// Returns the options that are forwarded unchanged to both the mapper and the reducer.
    pub fn get_forwarded_options(&self) -> impl Iterator<Item = CliArgument> {
        let values = [("threads", self.threads), ("max-memory-mb", self.max_memory_mb)];
        values.into_iter().filter_map(|(name, value)| Some(CliArgument::new(name, value?.to_string())))
    }

    /// Parses each `-D` into a property name and value.
    pub fn parse_job_properties(&self) -> Result<Vec<(String, String)>> {
        let parse_property = |text: &String| match text.split_once('=') {
            Some((name, value)) if !name.is_empty() => Ok((name.into(), value.into())),
            _ => Err(usage!("-D takes NAME=VALUE, not {}", quote_value(text))),
        };
        self.settings.iter().map(parse_property).collect()
    }
}
