//! The options that the mapper and the reducer accept together with `--sql`.

use std::num::NonZeroUsize;

#[derive(clap::Parser)]
pub struct TaskOptions {
    #[arg(long)]
    pub sql: String,
    #[arg(long)]
    pub max_bad_rows: Option<u64>,
    #[arg(long)]
    pub must_match: bool,
    #[arg(long)]
    pub threads: Option<NonZeroUsize>,
    #[arg(long)]
    pub max_table_mb: Option<u32>,
    #[arg(long)]
    pub max_memory_mb: Option<NonZeroUsize>,
    #[arg(long)]
    pub quiet: bool,
}
