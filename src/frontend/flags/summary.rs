//! The summary entries of a run, and the Hadoop counters from which the launcher rebuilds them after a job.

use super::query::FlagQuery;
use crate::error::diagnostics::{Counter, CounterValue, Diagnostics, SummaryEntry};
use crate::error::message::{format_count, quote_value};
use crate::formats::delimited::input::DelimitedInput;
use crate::frontend::hints::OptionSyntax;

/// Hadoop limits a job to 120 counters, and uses about half of them itself.
const MAX_COUNTED_FILTERS: usize = 20;

const OMITTED_GROUPS_COUNTER: &str = "Items left out by the default of -n";
const KEPT_GROUPS_COUNTER: &str = "Items kept by the default of -n";

/// A row counter, with its summary text and its Hadoop counter name.
pub struct RowCounter {
    pub counter: Counter,
    /// The text that follows "3 rows" in the summary line.
    description: String,
    /// Counter names are public, so they do not change with the wording of `description`.
    pub name: String,
}

impl RowCounter {
    /// The counters that every input has. `input` is its display name.
    pub fn for_input(input: &str) -> Vec<Self> {
        let counters = [
            (Counter::BadRow, "skipped as unreadable", "skipped as unreadable"),
            (Counter::BadValue, "skipped for an unreadable value", "skipped for an unreadable value"),
            (Counter::Title, "skipped above the header", "skipped above the header"),
            (Counter::RepeatedHeader, "skipped for repeating the header", "skipped for repeating the header"),
            (Counter::EmptyKey, "skipped for an empty key", "left out for an empty key"),
            (Counter::NoValue, "skipped for having no value", "left out for having no value"),
            (Counter::DuplicateKey, "with a repeated key", "with a repeated key"),
        ];
        let counter = |(topic, description, name)| Self {
            counter: topic,
            description: format!("of {input} {description}"),
            name: format!("Rows of {input} {name}"),
        };
        counters.map(counter).into()
    }

    /// Counts the rows with no match in `table`. `probe_input` names their input, unless it is the streamed input.
    pub fn for_unmatched_rows(topic: Counter, table: &str, probe_input: Option<&str>) -> Self {
        let owner = probe_input.map(|input| format!("of {input} ")).unwrap_or_default();
        Self {
            counter: topic,
            description: format!("{owner}with no match in {table}"),
            name: format!("Rows {owner}with no match in {table}"),
        }
    }

    /// Returns the entry "3 rows ... (first: ...)", if `diagnostics` has a count for this counter.
    pub fn create_summary_entry(&self, diagnostics: &Diagnostics, syntax: OptionSyntax) -> Option<SummaryEntry> {
        let CounterValue { rows, example, hint, .. } = diagnostics.get_counter(self.counter)?;
        let first =
            if example.is_empty() { String::new() } else { format!(" (first: {example}{})", syntax.format_hint(hint)) };
        let message = format!("{} {}{first}", format_count(rows, "row"), self.description);
        Some(SummaryEntry { counter: self.name.clone(), count: *rows, message })
    }
}

fn format_empty_filter_counter(filter: usize) -> String {
    format!("Rows in tasks where filter {} passed nothing", filter + 1)
}

fn format_passed_counter(filter: usize) -> String {
    format!("Rows that passed filter {}", filter + 1)
}

fn summarize_rows(name: &str, diagnostics: &Diagnostics) -> impl Iterator<Item = SummaryEntry> {
    RowCounter::for_input(name)
        .into_iter()
        .filter_map(|counter| counter.create_summary_entry(diagnostics, OptionSyntax::Flags))
}

fn summarize_input(name: &str, input: &DelimitedInput) -> Vec<SummaryEntry> {
    summarize_rows(name, &input.diagnostics).chain(input.listing_warning.clone()).collect()
}

pub fn summarize_reduce_phase(diagnostics: &Diagnostics) -> Vec<SummaryEntry> {
    summarize_rows("stdin", diagnostics).chain(summarize_default_limit(diagnostics)).collect()
}

/// The summary entries of the map phase. `inputs[0]` is the streamed input, called `name`; the rest are the tables.
pub fn summarize_map_phase(name: &str, query: &FlagQuery, inputs: &[DelimitedInput]) -> Vec<SummaryEntry> {
    let diagnostics = &inputs[0].diagnostics;
    let mut entries = summarize_input(name, &inputs[0]);
    for (index, (table, input)) in query.tables.iter().zip(&inputs[1..]).enumerate() {
        entries.extend(summarize_input(&table.name, input));
        entries.extend(
            RowCounter::for_unmatched_rows(Counter::Unmatched(index + 1), &table.name, None)
                .create_summary_entry(diagnostics, OptionSyntax::Flags),
        );
    }
    for (index, filter) in query.filters.iter().enumerate() {
        if let (count @ 1.., 0) =
            (diagnostics.row_count(Counter::Tested(index)), diagnostics.row_count(Counter::Passed(index)))
        {
            let message =
                format!("--where {} passed none of {}", quote_value(&filter.text), format_count(count, "row"));
            entries.push(SummaryEntry { counter: format_empty_filter_counter(index), count, message });
        }
    }
    entries
}

/// The summary entry for the groups that the default `--top` omitted, if there are any.
pub fn summarize_default_limit(diagnostics: &Diagnostics) -> Option<SummaryEntry> {
    let ranked = diagnostics.row_count(Counter::Ranked);
    let kept = diagnostics.row_count(Counter::Kept);
    (kept < ranked).then(|| SummaryEntry {
        counter: OMITTED_GROUPS_COUNTER.into(),
        count: ranked - kept,
        message: format!("these are {kept} of {ranked} items; -n all gives them all"),
    })
}

/// The counters that have no summary text in a task, but which `read_job_counts` needs for the whole job.
pub fn collect_launcher_counters(diagnostics: &Diagnostics) -> Vec<SummaryEntry> {
    let filters = (0..MAX_COUNTED_FILTERS).map(|filter| (Counter::Passed(filter), format_passed_counter(filter)));
    let counter = |(topic, counter)| {
        Some(SummaryEntry { counter, count: diagnostics.get_counter(topic)?.rows, message: String::new() })
    };
    filters.chain([(Counter::Kept, KEPT_GROUPS_COUNTER.into())]).filter_map(counter).collect()
}

/// Returns the job-wide counts of the streamed input. `read_counter` returns a Hadoop counter's value by name.
pub fn read_job_counts(query: &FlagQuery, read_counter: impl Fn(&str) -> u64) -> Vec<(Counter, u64)> {
    let mut row_counters = RowCounter::for_input("stdin");
    for (index, table) in query.tables.iter().enumerate() {
        // Tables with the same name share a counter.
        if query.tables[..index].iter().all(|earlier| earlier.name != table.name) {
            row_counters.push(RowCounter::for_unmatched_rows(Counter::Unmatched(index + 1), &table.name, None));
        }
    }
    let mut counts = Vec::from_iter(
        row_counters.into_iter().map(|row_counter| (row_counter.counter, read_counter(&row_counter.name))),
    );
    for filter in 0..query.filters.len().min(MAX_COUNTED_FILTERS) {
        counts.push((Counter::Tested(filter), read_counter(&format_empty_filter_counter(filter))));
        counts.push((Counter::Passed(filter), read_counter(&format_passed_counter(filter))));
    }
    counts.push((Counter::Kept, read_counter(KEPT_GROUPS_COUNTER)));
    counts.push((Counter::Ranked, read_counter(KEPT_GROUPS_COUNTER) + read_counter(OMITTED_GROUPS_COUNTER)));
    counts
}
