//! SQL support that the three programs share: reading the query, opening its inputs and collecting its warnings.

pub mod tasks;

use crate::error::diagnostics::{Counter, SummaryEntry};
use crate::error::message::usage;
use crate::execution::{self, BuildSideTooLargeError, ExecutionConfig, ExecutionStats, OutputStream};
use crate::formats::delimited::input::{DelimitedInput, SourceProvider};
use crate::formats::delimited::layout::{ColumnRequirements, ReadOptions};
use crate::frontend::flags::summary::RowCounter;
use crate::frontend::hints::OptionSyntax;
use crate::frontend::sql::{CompiledQuery, MAX_QUERY_BYTES};
use crate::physical::{Job, JobInput, PhysicalPlan};
use anyhow::{Context, Result, anyhow};
use std::fs::File;
use std::io::Read;
use std::path::Path;

pub fn read_query_file(path: &Path) -> Result<String> {
    let mut text = Vec::new();
    let read = File::open(path).and_then(|file| {
        let mut decoded = encoding_rs_io::DecodeReaderBytes::new(file).take(MAX_QUERY_BYTES as u64 + 4);
        decoded.read_to_end(&mut text)
    });
    read.with_context(|| format!("cannot read the query {}", path.display()))?;
    let is_too_long = text.len() > MAX_QUERY_BYTES;
    match String::from_utf8(text) {
        Ok(text) => Ok(text),
        Err(error) if is_too_long => Ok(String::from_utf8_lossy(error.as_bytes()).into()),
        Err(_) => Err(usage!("the query {} is not UTF-8", path.display())),
    }
}

/// Opens the inputs of one job of a query, and executes its plan in this process.
#[derive(Clone, Copy)]
pub struct QueryJobExecutor<'a> {
    pub query: &'a CompiledQuery,
    pub job: &'a Job,
    max_bad_rows: u64,
    /// Whether the files of an input may have their columns in different orders.
    pub matches_columns_by_name: bool,
}

impl<'a> QueryJobExecutor<'a> {
    pub fn new(query: &'a CompiledQuery, job_index: usize, max_bad_rows: Option<u64>) -> Self {
        Self {
            query,
            job: &query.graph.jobs[job_index],
            max_bad_rows: max_bad_rows.unwrap_or(0),
            matches_columns_by_name: false,
        }
    }

    /// Returns the read options of the input at `index`, or `None` if it is an earlier job's result.
    pub fn get_read_options(&self, index: usize) -> Option<ReadOptions> {
        let JobInput::File { input, .. } = self.job.inputs[index] else { return None };
        Some(ReadOptions {
            max_bad_rows: self.max_bad_rows,
            matches_columns_by_name: self.matches_columns_by_name,
            ..self.query.inputs[input].read_options.clone()
        })
    }

    pub fn open_input(&self, index: usize, files: impl SourceProvider + 'static) -> Result<DelimitedInput> {
        match self.get_read_options(index) {
            Some(read_options) => DelimitedInput::open(files, &read_options, &ColumnRequirements::default()),
            None => Ok(DelimitedInput::from_encoded_shuffle(files)),
        }
    }

    /// Whether the file at `path` passes the partition filter of the input at `index`.
    pub fn should_scan_file(&self, index: usize, path: &str) -> bool {
        let JobInput::File { input, filter } = &self.job.inputs[index] else { return true };
        filter.accepts_path(path, &self.query.inputs[*input].read_options)
    }

    pub fn execute_plan(
        &self,
        plan: &PhysicalPlan,
        inputs: &mut [DelimitedInput],
        settings: &ExecutionConfig,
        output: &mut dyn OutputStream,
    ) -> Result<ExecutionStats> {
        execution::execute_plan(plan, inputs, settings, output).map_err(|error| match error.downcast_ref() {
            Some(&BuildSideTooLargeError { input, limit_mb, .. }) => {
                let table = &self.job.inputs[input];
                let size = match table {
                    JobInput::File { input, .. } => format!(", of {} MiB,", self.query.inputs[*input].size_bytes.div_ceil(1 << 20)),
                    JobInput::Result(_) => String::new(),
                };
                let hint = if self.query.must_match { "put it first in FROM, " } else { "" };
                anyhow!(
                    "{}{size} makes the tables exceed their limit of {limit_mb} MiB in memory, and only {} can be streamed; {hint}filter it, or raise --max-table-mb",
                    self.query.get_input_name(table),
                    self.get_input_name(0)
                )
            }
            None => error,
        })
    }

    fn get_input_name(&self, index: usize) -> String {
        self.query.get_input_name(&self.job.inputs[index])
    }

    /// The counters of the input at `index`, which messages call `name`.
    fn list_input_counters(&self, index: usize, name: &str) -> Vec<RowCounter> {
        let mut counters = RowCounter::for_input(name);
        // In SQL, a NULL key is expected not to match.
        counters.retain(|counter| counter.counter != Counter::EmptyKey);
        let probe_input = (index > 0).then_some(name);
        let unmatched =
            |table| RowCounter::for_unmatched_rows(Counter::Unmatched(table), &self.get_input_name(table), probe_input);
        counters.into_iter().chain((index + 1..self.job.inputs.len()).map(unmatched)).collect()
    }

    /// If `is_task` is set, the streamed input is named `stdin`, as it is in counter names.
    pub fn collect_warnings(&self, inputs: &[DelimitedInput], is_task: bool) -> Vec<SummaryEntry> {
        let summarize_input = |(index, input): (usize, &DelimitedInput)| {
            let name = if index == 0 && is_task { "stdin".into() } else { self.get_input_name(index) };
            let counters = self.list_input_counters(index, &name);
            Vec::from_iter(
                counters
                    .iter()
                    .filter_map(|counter| counter.create_summary_entry(&input.diagnostics, OptionSyntax::Sql)),
            )
        };
        // Every task loads the tables, so Hadoop would multiply their counts by the number of tasks.
        inputs.iter().enumerate().take(if is_task { 1 } else { usize::MAX }).flat_map(summarize_input).collect()
    }

    /// Returns the streamed input's row counts for the whole job. `read_counter` looks up a Hadoop counter by name.
    pub fn read_row_counts(&self, read_counter: &dyn Fn(&str) -> u64) -> Vec<(Counter, u64)> {
        let mut counters = self.list_input_counters(0, "stdin");
        // Tables with the same name share a counter.
        let mut names = foldhash::HashSet::default();
        counters.retain(|counter| names.insert(counter.name.clone()));
        counters.iter().map(|counter| (counter.counter, read_counter(&counter.name))).collect()
    }
}
