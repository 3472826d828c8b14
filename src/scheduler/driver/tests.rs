use super::*;
use crate::error::diagnostics::{Counter, Diagnostics};
use crate::execution::ExecutionConfig;
use crate::formats::delimited::input::{DelimitedInput, SourceProvider};
use crate::logical::FileFilter;
use crate::physical::TaskPhase;
use crate::scheduler::result_writer::NullOutput;
use crate::scheduler::{InputOpener, JobPhases, JobPlacement, PlanScope, PlannedJob, ReducerParallelism};
use anyhow::ensure;

/// A dataset is a list of paths.
impl Dataset for Vec<String> {
    fn filter_files(&self, is_needed: &dyn Fn(&str) -> bool) -> Self {
        self.iter().filter(|path| is_needed(path)).cloned().collect()
    }
}

/// Appends each call, and its own drop, to `calls`. Each job adds one warning.
struct RecordingRunner<'a> {
    calls: &'a mut Vec<String>,
    /// The name of the call that returns an error.
    failing_call: Option<&'static str>,
}

impl RecordingRunner<'_> {
    fn record_call(&mut self, name: &str, datasets: &[Vec<String>]) -> Result<()> {
        let datasets = Vec::from_iter(datasets.iter().map(|paths| paths.join("+")));
        self.calls.push(format!("{name}({})", datasets.join(", ")));
        ensure!(self.failing_call != Some(name), "{name} failed");
        Ok(())
    }
}

impl JobRunner for RecordingRunner<'_> {
    type Dataset = Vec<String>;

    fn prepare_output(&mut self, sources: &[Vec<String>]) -> Result<()> {
        self.record_call("prepare", sources)
    }

    fn run_intermediate_job(
        &mut self,
        job: &ScheduledJob,
        inputs: Vec<Vec<String>>,
        diagnostics: &mut RunDiagnostics,
    ) -> Result<Vec<String>> {
        self.record_call(&format!("job{}", job.index), &inputs)?;
        diagnostics.add_job(&[], vec![SummaryEntry::new_warning(format!("job{}", job.index))])?;
        Ok(vec![format!("result{}", job.index)])
    }

    fn run_final_job(
        mut self,
        job: &ScheduledJob,
        inputs: Vec<Vec<String>>,
        diagnostics: &mut RunDiagnostics,
        _: &mut dyn OutputStream,
    ) -> Result<()> {
        self.record_call(&format!("final{}", job.index), &inputs)?;
        diagnostics.add_job(&[], vec![SummaryEntry::new_warning("final".into())])
    }
}

impl Drop for RecordingRunner<'_> {
    fn drop(&mut self) {
        self.calls.push("drop".into());
    }
}

/// Phases whose partition filter rejects these pairs of an input index and a path. The driver needs nothing else of them.
struct PrunedFiles(&'static [(usize, &'static str)]);

impl JobPhases for PrunedFiles {
    fn should_scan_file(&self, input_index: usize, path: &str) -> bool {
        !self.0.contains(&(input_index, path))
    }

    fn open_inputs(&self, _: &mut InputOpener) -> Result<Vec<DelimitedInput>> {
        panic!("only a runner may call open_inputs")
    }

    fn build_plan(&self, _: &mut [DelimitedInput], _: PlanScope) -> Result<PlannedJob> {
        panic!("only a runner may call build_plan")
    }

    fn open_shuffled_lines(&self, _: Box<dyn SourceProvider>) -> DelimitedInput {
        panic!("only a runner may call open_shuffled_lines")
    }

    fn build_reduce_plan(&self, _: TaskPhase, _: &[Vec<u8>]) -> Result<PlannedJob> {
        panic!("only a runner may call build_reduce_plan")
    }

    fn build_execution_config(&self) -> ExecutionConfig {
        panic!("only a runner may call build_execution_config")
    }

    fn collect_warnings(&self, _: &[DelimitedInput]) -> Vec<SummaryEntry> {
        panic!("only a runner may call collect_warnings")
    }

    fn collect_map_counters(&self, _: &[DelimitedInput]) -> Vec<SummaryEntry> {
        panic!("only a runner may call collect_map_counters")
    }

    fn collect_reduce_counters(&self, _: &Diagnostics) -> Vec<SummaryEntry> {
        panic!("only a runner may call collect_reduce_counters")
    }

    fn read_row_counts(&self, _: &dyn Fn(&str) -> u64) -> Vec<(Counter, u64)> {
        panic!("only a runner may call read_row_counts")
    }

    fn serialize_definition(&self, _: &[DelimitedInput]) -> Result<serde_json::Value> {
        panic!("only a runner may call serialize_definition")
    }
}

type TestGraph = ExecutionGraph<'static, Vec<String>>;

fn read_source(input: usize) -> JobInput {
    JobInput::File { input, filter: FileFilter::default() }
}

/// Source 0 has the files `a` and `b`, and source 1 has `t`.
fn build_graph(inputs_by_job: Vec<Vec<JobInput>>) -> TestGraph {
    let build_job = |(index, inputs)| ScheduledJob {
        index,
        inputs,
        phases: Box::new(PrunedFiles(&[])),
        can_fail_during_output: false,
        parallelism: ReducerParallelism::MapOnly,
        placement: JobPlacement::Cluster,
        uses_paths: false,
        column_names: None,
        sample_scope: PlanScope::WholeJob,
    };
    let sources = vec![vec!["a".into(), "b".into()], vec!["t".into()]];
    ExecutionGraph { sources, jobs: inputs_by_job.into_iter().enumerate().map(build_job).collect() }
}

/// Jobs 1 and 2 both read the result of job 0.
fn build_diamond_graph() -> TestGraph {
    build_graph(vec![
        vec![read_source(0)],
        vec![read_source(1), JobInput::Result(0)],
        vec![JobInput::Result(1), JobInput::Result(0)],
    ])
}

/// Returns the recorded calls, and the messages of the warnings or of the error.
fn run_graph(graph: &TestGraph, failing_call: Option<&'static str>) -> (Vec<String>, Result<Vec<String>, String>) {
    let mut calls = Vec::new();
    let mut diagnostics = RunDiagnostics::new(None);
    diagnostics.warnings.push(SummaryEntry::new_warning("listing".into()));
    let result = run_job_graph(
        graph,
        RecordingRunner { calls: &mut calls, failing_call },
        diagnostics,
        &mut NullOutput::default(),
    );
    let messages = result.map(|warnings| warnings.into_iter().map(|warning| warning.message).collect());
    (calls, messages.map_err(|error| error.to_string()))
}

#[test]
fn single_job_is_the_final_job() {
    let (calls, _) = run_graph(&build_graph(vec![vec![read_source(0), read_source(1)]]), None);
    assert_eq!(calls, ["prepare(a+b, t)", "final0(a+b, t)", "drop"]);
}

#[test]
fn each_job_receives_the_results_of_its_dependencies() {
    let (calls, _) = run_graph(&build_diamond_graph(), None);
    assert_eq!(calls, ["prepare(a+b, t)", "job0(a+b)", "job1(t, result0)", "final2(result1, result0)", "drop"]);
}

#[test]
fn partition_filter_applies_to_one_input_of_one_job() {
    let mut graph = build_graph(vec![vec![read_source(0), read_source(0)], vec![read_source(0), JobInput::Result(0)]]);
    graph.jobs[0].phases = Box::new(PrunedFiles(&[(1, "a")]));
    graph.jobs[1].phases = Box::new(PrunedFiles(&[(0, "a"), (0, "b"), (1, "result0")]));
    let (calls, _) = run_graph(&graph, None);
    // The output check covers pruned files too, and an intermediate result is never pruned.
    assert_eq!(calls, ["prepare(a+b, t)", "job0(a+b, b)", "final1(, result0)", "drop"]);
}

#[test]
fn warnings_are_in_job_order() {
    assert_eq!(run_graph(&build_diamond_graph(), None).1.unwrap(), ["listing", "job0", "job1", "final"]);
}

#[test]
fn first_error_stops_the_run_and_drops_the_runner() {
    let (all_calls, _) = run_graph(&build_diamond_graph(), None);
    for (index, failing_call) in ["prepare", "job0", "job1", "final2"].into_iter().enumerate() {
        let (calls, result) = run_graph(&build_diamond_graph(), Some(failing_call));
        assert_eq!(calls, [&all_calls[..=index], &["drop".into()]].concat());
        assert_eq!(result, Err(format!("{failing_call} failed")));
    }
}
