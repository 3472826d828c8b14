//! End-to-end jobs. This module simulates Hadoop: it splits the input, runs the stages and shuffles.

use crate::command::{MapperJob, NameSource};
use crate::file::format_lines;
use crate::mapper::{check_stdin_counts, check_table_counts};
use crate::program_output::{MISSING_VALUE, SKIPPED};
use crate::query::Row;
use crate::reference::{ProgramOutput, RunConfig, split_args};
use crate::strategies;
use crate::top_n::TopNSpec;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

/// The source of a mapper's top N options.
#[derive(Clone, Copy, Debug, PartialEq)]
enum TopNPushdown {
    None,
    FromArgs,
    /// The mapper runs as a task, and reads the reducer's command from the job configuration.
    FromJobConf,
}

/// One mapper's input split and its execution settings.
#[derive(Clone, Debug)]
struct Split {
    size: Index,
    pushdown: TopNPushdown,
    has_combiner: bool,
    config: RunConfig,
}

/// How the mappers' lines reach a reducer.
#[derive(Clone, Copy, Debug)]
enum Shuffle {
    Pipe,
    Reversed,
    Hadoop,
    /// Through a `--partial` reducer on Hadoop, and then a pipe.
    TwoStages,
}

/// A job, with the execution settings that must not change its result.
#[derive(Clone, Debug)]
struct Job {
    mapper: MapperJob,
    top_n: TopNSpec,
    /// The reducer's limit. It applies per task, so the result is deterministic only for 0 or a very large value.
    max_bad_rows: usize,
    splits: Vec<Split>,
    shuffle: Shuffle,
    reducer_count: usize,
    config: RunConfig,
}

prop_compose! {
    fn arb_split()(
        size in any::<Index>(),
        pushdown in select(vec![TopNPushdown::None, TopNPushdown::FromArgs, TopNPushdown::FromJobConf]),
        has_combiner in any::<bool>(),
        config in strategies::arb_run_config(),
    ) -> Split {
        Split { size, pushdown, has_combiner, config }
    }
}

fn arb_top_n_for_mapper(mapper: &MapperJob) -> impl Strategy<Value = TopNSpec> + use<> {
    strategies::arb_top_n(mapper.spec.value_format, mapper.spec.select.iter().map(|field| field.column).collect())
}

prop_compose! {
    fn arb_job()(
        mapper in strategies::arb_value_domain().prop_flat_map(|values| strategies::arb_mapper_job(values, 200)),
    )(
        top_n in arb_top_n_for_mapper(&mapper),
        mut mapper in Just(mapper),
        max_bad_rows in select(vec![0, 0, 1_000_000]),
        splits in vec(arb_split(), 1..4),
        shuffle in select(vec![Shuffle::Pipe, Shuffle::Reversed, Shuffle::Hadoop, Shuffle::TwoStages]),
        reducer_count in 1..5usize,
        config in strategies::arb_run_config(),
    ) -> Job {
        // Later splits have no header to take the names from.
        if mapper.layouts[0].names == NameSource::Header {
            mapper.layouts[0].names = NameSource::HeaderAndColumns;
        }
        // Hadoop partitions by field 1, so several reducers need that field in `--per`.
        let reducer_count = if top_n.partition_by.contains(&0) { reducer_count } else { 1 };
        Job { mapper, top_n, max_bad_rows, splits, shuffle, reducer_count, config }
    }
}

/// Sorts lines as Hadoop does: by the key's bytes only, and with a tab appended to a line that has none.
fn sort_by_shuffle_key(text: &str) -> String {
    let mut records: Vec<_> = text.lines().map(|line| line.split_once('\t').unwrap_or((line, ""))).collect();
    records.sort_by_key(|(key, _)| *key);
    records.iter().map(|(key, value)| format!("{key}\t{value}\n")).collect()
}

/// The number of rows that all stages of a run have skipped.
#[derive(Debug, Default, PartialEq)]
struct SkippedCounts {
    missing_value_count: usize,
    unreadable: usize,
}

/// A stage exited with a data error, so the job failed.
struct TaskFailure;

impl SkippedCounts {
    /// Adds the counts of a `topn-reducer`, and returns its output.
    fn collect_output(&mut self, result: ProgramOutput) -> Result<String, TaskFailure> {
        if result.status != 0 {
            result.assert_data_error();
            return Err(TaskFailure);
        }
        self.missing_value_count += result.parse_row_count(MISSING_VALUE);
        self.unreadable += result.parse_row_count(SKIPPED);
        Ok(result.expect_stdout().into())
    }
}

impl Job {
    fn build_task_env(&self, task: &str) -> Vec<(&'static str, String)> {
        let reducer = self.top_n.build_reducer_args(self.max_bad_rows).join(" ");
        let encoded_reducer = reducer.replace('%', "%25").replace(' ', "+");
        vec![
            ("mapreduce_task_ismap", (task == "map").to_string()),
            ("mapreduce_job_reduces", self.reducer_count.to_string()),
            ("stream_map_streamprocessor", "join-mapper".into()),
            ("stream_reduce_streamprocessor", format!("topn-reducer+{encoded_reducer}")),
        ]
    }

    fn get_partition(&self, line: &str) -> usize {
        line.bytes().take_while(|&byte| byte != b'\t').map(usize::from).sum::<usize>() % self.reducer_count
    }

    /// Returns each split with its rows.
    fn split_input(&self) -> Vec<(&Split, &[Row])> {
        let (last, others) = self.splits.split_last().unwrap();
        let mut rest = &self.mapper.stdin[..];
        let mut assignments = Vec::new();
        for split in others {
            assignments.push((split, rest.split_off(..split.size.index(rest.len() + 1)).unwrap()));
        }
        assignments.push((last, rest));
        assignments
    }

    /// Runs one mapper, and checks its exit status and counts.
    fn run_map_task(
        &self,
        split: &Split,
        rows: &[Row],
        is_first: bool,
        args: &[String],
    ) -> Result<ProgramOutput, TaskFailure> {
        let spec = &self.mapper.spec;
        let expected = spec.run(rows);
        let pushdown = split.pushdown;

        let layout = self.mapper.layouts[0];
        let mut stdin = layout.format_file(0, rows);
        let mut args = args.to_vec();
        let mut env = Vec::new();
        match pushdown {
            TopNPushdown::None => {}
            TopNPushdown::FromArgs => args.extend(self.top_n.build_mapper_args()),
            TopNPushdown::FromJobConf => {
                env = self.build_task_env("map");
                if !is_first {
                    env.push(("mapreduce_map_input_start", "4096".into()));
                    stdin = layout.dialect.format_rows(rows);
                }
            }
        }
        let result = split.config.run_mapper(&args, &env, stdin.as_bytes());

        let is_pushdown_requested = match pushdown {
            TopNPushdown::None => false,
            TopNPushdown::FromArgs => true,
            TopNPushdown::FromJobConf => self.max_bad_rows == 0,
        };
        let is_pushed_down = is_pushdown_requested && (self.top_n.limit.is_some() || self.top_n.is_aggregate());
        if spec.exceeds_bad_row_limit(&expected) || is_pushed_down && self.top_n.run(&expected.rows).unreadable > 0 {
            result.assert_data_error();
            return Err(TaskFailure);
        }
        assert_eq!(result.status, 0, "{}", result.stderr);
        check_table_counts(&result, &expected);
        if !is_pushed_down || self.top_n.is_aggregate() {
            check_stdin_counts(&result, &expected);
        }
        Ok(result)
    }

    fn run_reduce_task(&self, map_output: &str, skipped: &mut SkippedCounts) -> Result<String, TaskFailure> {
        let mut env = Vec::new();
        let stdin = match self.shuffle {
            Shuffle::Pipe => map_output.into(),
            Shuffle::Reversed => map_output.split_inclusive('\n').rev().collect(),
            Shuffle::Hadoop => {
                env = self.build_task_env("reduce");
                sort_by_shuffle_key(map_output)
            }
            Shuffle::TwoStages => {
                let args = self.top_n.build_partial_args(self.max_bad_rows);
                let sorted = sort_by_shuffle_key(map_output);
                skipped.collect_output(self.config.run_reducer(
                    &args,
                    &self.build_task_env("reduce"),
                    sorted.as_bytes(),
                ))?
            }
        };
        let args = self.top_n.build_reducer_args(self.max_bad_rows);
        skipped.collect_output(self.config.run_reducer(&args, &env, stdin.as_bytes()))
    }

    /// Runs the combiners and reducers on the mappers' output, and returns each reducer's output.
    fn run_reduce_phase(
        &self,
        mappers: &[ProgramOutput],
        skipped: &mut SkippedCounts,
    ) -> Result<Vec<String>, TaskFailure> {
        let mut partitions = vec![String::new(); self.reducer_count];
        for (split, mapper) in self.splits.iter().zip(mappers) {
            skipped.missing_value_count += mapper.parse_row_count(MISSING_VALUE);
            let mut output = mapper.expect_stdout().to_string();
            if split.has_combiner {
                let sorted = sort_by_shuffle_key(&output);
                let combiner =
                    split.config.run_reducer(&split_args("--partial"), &self.build_task_env("map"), sorted.as_bytes());
                output = skipped.collect_output(combiner)?;
            }
            for line in output.lines() {
                partitions[self.get_partition(line)] += &format!("{line}\n");
            }
        }
        partitions.iter().map(|partition| self.run_reduce_task(partition, skipped)).collect()
    }

    fn check_result(&self) {
        let directory = tempfile::tempdir().unwrap();
        let args = self.mapper.build_args(directory.path());
        let mut mappers = Vec::new();
        for (index, (split, rows)) in self.split_input().into_iter().enumerate() {
            // `run_map_task` has verified that the failure is expected, and it ends the job.
            let Ok(result) = self.run_map_task(split, rows, index == 0, &args) else { return };
            mappers.push(result);
        }

        let mut partitions = vec![Vec::new(); self.reducer_count];
        for row in self.mapper.spec.run(&self.mapper.stdin).rows {
            partitions[self.get_partition(&row[0])].push(row);
        }
        let mut expected_outputs = Vec::new();
        let mut expected_skipped = SkippedCounts::default();
        for partition in &partitions {
            let expected = self.top_n.run(partition);
            expected_outputs.push(format_lines(&expected.rows));
            expected_skipped.missing_value_count += expected.missing_value_count;
            expected_skipped.unreadable += expected.unreadable;
        }

        let mut skipped = SkippedCounts::default();
        let outputs = self.run_reduce_phase(&mappers, &mut skipped).ok();
        if expected_skipped.unreadable > self.max_bad_rows {
            assert_eq!(outputs, None);
        } else {
            assert_eq!(outputs, Some(expected_outputs));
            assert_eq!(skipped, expected_skipped);
        }
    }
}

proptest! {
    #![proptest_config(crate::build_proptest_config(5))]

    #[test]
    fn job_result_is_independent_of_execution_settings(job in arb_job()) {
        job.check_result();
    }
}
