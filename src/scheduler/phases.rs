//! The interface through which a runner or a task opens, plans and executes a job of either front end.

use crate::error::diagnostics::{Counter, Diagnostics, SummaryEntry};
use crate::execution::{self, ExecutionConfig, ExecutionStats, OutputStream};
use crate::formats::delimited::input::{DelimitedInput, SourceProvider};
use crate::physical::{PhysicalPlan, TaskPhase};
use anyhow::Result;

/// The files of one input, as this process reads them.
pub struct InputSource {
    pub files: Box<dyn SourceProvider>,
    /// The warning about files that the lister has skipped.
    pub listing_warning: Option<SummaryEntry>,
}

/// Returns the source of the job's input at an index. It may be called only once for each index.
pub type InputOpener<'a> = dyn FnMut(usize) -> Result<InputSource> + 'a;

/// A job's plan for one process, and its column names.
pub struct PlannedJob {
    pub plan: PhysicalPlan,
    /// The result's column names. Empty if rows have no fixed width, or if another job reads the result.
    pub column_names: Vec<Vec<u8>>,
    /// The names of the fields that the map phase writes, if the reduce phase needs them.
    pub map_output_names: Vec<Vec<u8>>,
}

/// How much of a job a process that reads its inputs runs.
#[derive(Clone, Copy, PartialEq)]
pub enum PlanScope {
    WholeJob,
    MapPhase,
}

/// The map and reduce phases of one job.
pub trait JobPhases {
    /// Whether the file at `path` passes the partition filter of the input at `input_index`.
    fn should_scan_file(&self, input_index: usize, path: &str) -> bool;

    /// Opens all the job's inputs, and returns them in index order.
    fn open_inputs(&self, open_source: &mut InputOpener) -> Result<Vec<DelimitedInput>>;

    fn build_plan(&self, inputs: &mut [DelimitedInput], scope: PlanScope) -> Result<PlannedJob>;

    /// Opens the lines that the map phase or a combiner has written.
    fn open_shuffled_lines(&self, lines: Box<dyn SourceProvider>) -> DelimitedInput;

    /// Plans `phase`, which starts at an exchange. `map_output_names` are those of the map phase's `PlannedJob`.
    fn build_reduce_plan(&self, phase: TaskPhase, map_output_names: &[Vec<u8>]) -> Result<PlannedJob>;

    fn build_execution_config(&self) -> ExecutionConfig;

    fn execute_plan(
        &self,
        plan: &PhysicalPlan,
        inputs: &mut [DelimitedInput],
        output: &mut dyn OutputStream,
    ) -> Result<ExecutionStats> {
        execution::execute_plan(plan, inputs, &self.build_execution_config(), output)
    }

    /// Summarises the diagnostics of `inputs`.
    fn collect_warnings(&self, inputs: &[DelimitedInput]) -> Vec<SummaryEntry>;

    /// Returns the Hadoop counters of a map task that has read `inputs`.
    fn collect_map_counters(&self, inputs: &[DelimitedInput]) -> Vec<SummaryEntry>;

    fn collect_reduce_counters(&self, diagnostics: &Diagnostics) -> Vec<SummaryEntry>;

    /// Returns the streamed input's row counts. `get_counter` looks up a Hadoop counter by name.
    fn read_row_counts(&self, get_counter: &dyn Fn(&str) -> u64) -> Vec<(Counter, u64)>;

    /// Serialises what a task needs to rebuild the run's jobs, with the layouts that were inferred from `inputs`.
    fn serialize_definition(&self, inputs: &[DelimitedInput]) -> Result<serde_json::Value>;
}

impl InputSource {
    pub(super) fn new(files: impl SourceProvider + 'static) -> Self {
        Self { files: Box::new(files), listing_warning: None }
    }
}
