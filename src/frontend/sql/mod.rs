//! The SQL front end.
//!
//! `parser` parses the text. `binder` resolves names and types, with the schemas from `inputs`, and builds the logical
//! plan. `compile` also optimizes that plan, because partition pruning decides which files are sampled.

mod binder;
mod errors;
mod explain;
mod inputs;
mod parser;
mod sampling;

pub use inputs::{
    Catalog, FileSample, FileSamples, InputMetadata, ResolvedInput, STDIN, SizeOnlyCatalog, quote_string,
};
pub use parser::MAX_QUERY_BYTES;

use crate::error::diagnostics::SummaryEntry;
use crate::formats::{BatchEncoder, OutputFormat};
use crate::optimizer::optimize_query;
use crate::physical::{JobGraph, create_job_graph};
use anyhow::Result;
use binder::BoundQuery;
use parser::{Script, TokenizedQuery};
use sampling::InputSampler;
use std::collections::BTreeSet;

/// A compiled query.
pub struct CompiledQuery {
    text: String,
    pub graph: JobGraph,
    pub inputs: Vec<ResolvedInput>,
    /// The names of the result's columns.
    pub column_names: Vec<Vec<u8>>,
    pub must_match: bool,
    /// The summary's warnings about the inputs, other than row counts.
    pub warnings: Vec<SummaryEntry>,
    /// The name of an input of which a partition filter leaves no file.
    pub fully_pruned_input: Option<String>,
}

/// The settings of a run that affect the plan.
#[derive(Clone, Copy, Default)]
pub struct CompileOptions {
    pub style: OutputFormat,
    pub must_match: bool,
    /// Whether the result goes to part files, which a later query may read.
    pub writes_files: bool,
    /// Whether one process can read an input from its start, as a `LIMIT` that keeps the first rows requires.
    pub knows_input_order: bool,
}

pub fn compile_query(source: &str, catalog: &mut dyn Catalog, options: CompileOptions) -> Result<CompiledQuery> {
    let text = TokenizedQuery::new(source.trim_start_matches('\u{feff}'))?;
    text.run_with_parsed_script(|script| {
        InputSampler::plan_query(catalog, |sampler| {
            let mut bound = bind_with_checked_headers(&text, script, sampler, options)?;
            let names = Vec::from_iter(bound.names.iter().map(|name| name.as_bytes().to_vec()));
            let format = match options.style.create_encoder(&names) {
                BatchEncoder::Csv { .. } => BatchEncoder::Csv { quotes_empty_text: true },
                BatchEncoder::JsonLines(mut fields) => {
                    let kinds = bound.query.result.output.iter().map(|value| value.data_type());
                    fields
                        .iter_mut()
                        .zip(kinds)
                        .for_each(|(field, kind)| field.is_json = kind == crate::types::DataType::Json);
                    BatchEncoder::JsonLines(fields)
                }
                format => format,
            };
            let warnings = bound
                .inputs
                .iter_mut()
                .filter_map(|input| input.warning.take())
                .map(SummaryEntry::new_warning)
                .collect();
            optimize_query(&mut bound.query, options.must_match)?;
            let (graph, inputs) = (create_job_graph(bound.query, format, text.compute_checksum())?, bound.inputs);
            let must_match = options.must_match;
            Ok(CompiledQuery {
                text: text.source.into(),
                graph,
                inputs,
                column_names: names,
                must_match,
                warnings,
                fully_pruned_input: None,
            })
        })
    })
}

/// Any word of the query may decide whether an input has a header. If binding shows that none of those words refers to
/// the input's columns, as with an alias, the query is bound again without that evidence.
fn bind_with_checked_headers(
    text: &TokenizedQuery,
    script: &Script,
    sampler: &mut InputSampler,
    options: CompileOptions,
) -> Result<BoundQuery> {
    let words = Vec::from_iter(text.iter_candidate_names());
    let mut bind = |without_evidence: &BTreeSet<usize>| {
        let mut unconfirmed = BTreeSet::new();
        let mut open = |index, request| {
            let input = ResolvedInput::new(
                index,
                request,
                if without_evidence.contains(&index) { &[] } else { &words },
                sampler,
            )?;
            unconfirmed.extend((!input.header_evidence.is_empty()).then_some(index));
            Ok(input)
        };
        let (bound, confirmed) = binder::bind_script(text, script, &mut open, options);
        (bound, &unconfirmed - &confirmed)
    };
    match bind(&BTreeSet::new()) {
        (bound, unconfirmed) if unconfirmed.is_empty() => bound,
        (Ok(_), unconfirmed) => bind(&unconfirmed).0,
        (Err(error), unconfirmed) => bind(&unconfirmed).0.or(Err(error)),
    }
}
