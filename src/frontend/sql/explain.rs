//! Formats a job file: the plan as SQL comments, and then the query with explicit read options.

use super::{CompiledQuery, STDIN};
use crate::error::message::{escape_control_characters, format_count};
use crate::logical::JoinKind;
use crate::physical::{Job, JobInput, OperatorChain, PhysicalOperator};
use std::fmt::Write;

impl CompiledQuery {
    /// The query text with every input's options explicit. The input at `stdin_input` is replaced with stdin.
    pub fn to_explicit_sql(&self, stdin_input: Option<usize>) -> String {
        let mut inputs = Vec::from_iter(self.inputs.iter().enumerate());
        inputs.sort_by_key(|(_, input)| std::cmp::Reverse(input.source_range.start));
        let mut text = self.text.clone();
        for (index, input) in inputs {
            let paths = if stdin_input == Some(index) { &[STDIN.into()][..] } else { &input.paths };
            text.replace_range(input.source_range.clone(), &input.to_explicit_sql(paths));
        }
        text
    }

    /// For a query of one job: the index of its probe input, and whether that input is also a build side.
    pub fn find_probe_input(&self) -> Option<(usize, bool)> {
        let [Job { inputs, .. }] = &self.graph.jobs[..] else { return None };
        let [JobInput::File { input: probe_input, .. }, tables @ ..] = &inputs[..] else { return None };
        Some((
            *probe_input,
            tables.iter().any(|table| matches!(table, JobInput::File { input, .. } if input == probe_input)),
        ))
    }

    pub fn get_input_name(&self, input: &JobInput) -> String {
        match input {
            JobInput::File { input, .. } => self.inputs[*input].display_name(),
            JobInput::Result(job) => format!("the result of job {}", job + 1),
        }
    }

    /// Formats the plan as SQL comments.
    pub fn format_plan(&self) -> String {
        let mut lines = Vec::new();
        for (index, job) in self.graph.jobs.iter().enumerate() {
            lines.push(format!("Job {} of {}", index + 1, self.graph.jobs.len()));
            self.format_chain(&job.plan.chain, job, 1, &mut lines);
        }
        lines.iter().fold(String::new(), |mut text, line| {
            let _ = writeln!(text, "-- {}", escape_control_characters(line));
            text
        })
    }

    pub fn format_job_file(&self) -> String {
        let mut text = self.format_plan();
        let Some((probe_input, is_also_build_side)) = self.find_probe_input() else {
            return format!(
                "{text}-- The two programs take only a query of one job.\n{}\n",
                self.to_explicit_sql(None).trim()
            );
        };
        text += &format!("-- Pipe in: {}\n", escape_control_characters(&self.inputs[probe_input].paths.join(" ")));
        if self.must_match {
            text += "-- Give join-mapper --must-match.\n";
        }
        if self.graph.jobs[0].get_partition_key_counts().is_empty() {
            text += "-- Map only.\n";
        }
        format!("{text}{}\n", self.to_explicit_sql((!is_also_build_side).then_some(probe_input)).trim())
    }

    fn format_chain(&self, chain: &OperatorChain, job: &Job, depth: usize, lines: &mut Vec<String>) {
        let indent = "  ".repeat(depth);
        let input = &job.inputs[chain.scan.input];
        let is_pruned = matches!(input, JobInput::File { filter, .. } if !filter.is_empty());
        lines.push(format!(
            "{indent}scan {}{}",
            self.get_input_name(input),
            if is_pruned { ", with partition pruning" } else { "" }
        ));
        // The first operator after the scan of a result only checks the signature.
        for operator in &chain.operators[usize::from(matches!(input, JobInput::Result(_)))..] {
            let description = match operator {
                PhysicalOperator::Filter(_) => "filter".into(),
                PhysicalOperator::Unnest(_) => "unnest".into(),
                PhysicalOperator::Exchange(_) => "shuffle".into(),
                PhysicalOperator::Join(join) => {
                    let kind = match join.kind {
                        JoinKind::Inner => "join",
                        JoinKind::Left | JoinKind::Single => "left join",
                        JoinKind::Semi => "semi join",
                        JoinKind::Anti => "anti join",
                        JoinKind::Exists(_) | JoinKind::In(_) => "mark join",
                    };
                    let strategy = if join.range.is_some() {
                        "a range".into()
                    } else {
                        format_count(join.probe_keys.len(), "key")
                    };
                    lines.push(format!("{indent}{kind} on {strategy}, to"));
                    self.format_chain(&join.build, job, depth + 1, lines);
                    continue;
                }
                PhysicalOperator::Aggregate(aggregate) => {
                    format!("aggregate by {}", format_count(aggregate.keys.len(), "key"))
                }
                PhysicalOperator::TopN(top_n) => {
                    let scope = if top_n.partition.is_empty() { "" } else { " in each partition" };
                    top_n.limit.map_or(format!("sort{scope}"), |limit| format!("top {limit}{scope}"))
                }
                PhysicalOperator::Project(_) | PhysicalOperator::CountRows(_) | PhysicalOperator::RecordKeys => {
                    continue;
                }
            };
            let line = format!("{indent}{description}");
            lines.extend((lines.last() != Some(&line)).then_some(line));
        }
        lines.extend(chain.limit.iter().map(|rows| format!("{indent}first {}", format_count(rows.len(), "row"))));
    }
}
