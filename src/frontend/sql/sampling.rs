//! Selects the files from which an input's schema is inferred.
//!
//! The samples should come from files that the query reads. With partition pruning, those are known only after
//! planning, so the query may be planned again with samples of other files.

use super::CompiledQuery;
use super::inputs::{Catalog, FileSample, FileSamples, InputMetadata};
use crate::formats::delimited::layout::ReadOptions;
use crate::formats::delimited::partitions;
use crate::physical::JobInput;
use anyhow::Result;

/// Caches the catalog's listings and samples, so that an input is listed once however often the query is planned.
pub struct InputSampler<'a> {
    catalog: &'a mut dyn Catalog,
    inputs: Vec<SampledInput>,
}

struct SampledInput {
    metadata: InputMetadata,
    /// The files to sample from.
    files: Vec<String>,
    samples: Option<FileSamples>,
}

impl<'a> InputSampler<'a> {
    /// `index` numbers the inputs in the order of their first request. In a task, the samples are `None`.
    pub fn sample_input(
        &mut self,
        index: usize,
        paths: &[String],
        read_options: &ReadOptions,
    ) -> Result<(&InputMetadata, Option<&[FileSample]>)> {
        let encoding = read_options.encoding;
        if index == self.inputs.len() {
            let metadata = self.catalog.list_input(paths, encoding)?;
            self.inputs.push(SampledInput { files: metadata.files.clone(), metadata, samples: None });
        }
        let input = &mut self.inputs[index];
        if input.samples.is_none() {
            input.samples = match read_options.union_by_name {
                true => self.catalog.sample_all_files(index, &input.metadata.files, encoding)?,
                false => self.catalog.sample_files(index, &input.files, encoding)?,
            };
        }
        Ok((&input.metadata, input.samples.as_deref()))
    }

    /// Calls `plan` until the schemas are inferred from files that the query reads, and adds the listing warnings.
    pub fn plan_query(
        catalog: &'a mut dyn Catalog,
        mut plan: impl FnMut(&mut Self) -> Result<CompiledQuery>,
    ) -> Result<CompiledQuery> {
        let mut sampler = Self { catalog, inputs: Vec::new() };
        let mut query = plan(&mut sampler);
        // The query may prune the first partition, so after an error, sample from the last file, then from the middle.
        for divisor in [1, 2] {
            if query.is_err() && sampler.select_files(|_, files| files[(files.len() - 1) / divisor..].to_vec()) {
                query = plan(&mut sampler).or(query);
            }
        }
        let mut query = query?;
        let is_read = |index: usize, file: &String| {
            let mut scans = query.graph.jobs.iter().flat_map(|job| &job.inputs);
            scans.any(|scan| matches!(scan, JobInput::File { input, filter } if *input == index && filter.accepts_path(file, &query.inputs[index].read_options)))
        };
        if sampler.select_files(|index, files| files.iter().filter(|file| is_read(index, file)).cloned().collect()) {
            query = plan(&mut sampler)?;
        }
        query.warnings.extend(sampler.inputs.iter().filter_map(|input| input.metadata.warning.clone()));
        let find_empty_scan = |scan: &JobInput| {
            let JobInput::File { input, filter } = scan else { return None };
            let (files, input) = (&sampler.inputs[*input].metadata.files, &query.inputs[*input]);
            (!files.is_empty() && !files.iter().any(|file| filter.accepts_path(file, &input.read_options)))
                .then(|| input.display_name())
        };
        query.fully_pruned_input = query.graph.jobs.iter().flat_map(|job| &job.inputs).find_map(find_empty_scan);
        Ok(query)
    }

    /// Applies `select` to the files of each partitioned input. Returns whether any input must be sampled again.
    fn select_files(&mut self, select: impl Fn(usize, &[String]) -> Vec<String>) -> bool {
        let mut has_changed = false;
        for (index, input) in self.inputs.iter_mut().enumerate() {
            if input.metadata.files.iter().all(|file| partitions::parse_partitions(file).is_empty()) {
                continue;
            }
            let files = select(index, &input.metadata.files);
            let has_stale_sample = input.samples.iter().flatten().any(|sample| !files.contains(&sample.path));
            if !files.is_empty() && (files.first() != input.files.first() || has_stale_sample) {
                input.files = files;
                input.samples = None;
                has_changed = true;
            }
        }
        has_changed
    }
}
