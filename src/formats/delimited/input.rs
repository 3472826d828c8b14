//! One input of a plan: a stream, or several files with one layout and one header.

use super::block_source::DelimitedBlockSource;
use super::layout::InputLayout;
use super::options::{ColumnRequirements, FileExtent, ReadOptions};
use super::source::BlockReader;
use super::split::RowConstraints;
use crate::error::diagnostics::{BadRowLimits, Diagnostics, SummaryEntry};
use crate::formats::shuffle;
use crate::formats::source::{BlockSource, DataSource};
use anyhow::{Context, Result};

/// Opens the files of an input in order, on any file system.
pub trait SourceProvider: Send {
    /// Called only after the previous file has been read to EOF, or if it has no rows.
    fn open_next(&mut self, options: &ReadOptions) -> Result<Option<(BlockReader, FileExtent)>>;

    /// Sets the run's thread count, for providers that prefetch files.
    fn set_thread_count(&mut self, _threads: usize) {}
}

impl SourceProvider for Option<(BlockReader, FileExtent)> {
    fn open_next(&mut self, _: &ReadOptions) -> Result<Option<(BlockReader, FileExtent)>> {
        Ok(self.take())
    }
}

impl SourceProvider for Box<dyn SourceProvider> {
    fn open_next(&mut self, options: &ReadOptions) -> Result<Option<(BlockReader, FileExtent)>> {
        (**self).open_next(options)
    }

    fn set_thread_count(&mut self, thread_count: usize) {
        (**self).set_thread_count(thread_count);
    }
}

/// The boundary at which each source ends. It determines how an unterminated quote there is handled.
#[derive(Clone, Copy, PartialEq)]
pub enum SourceEndBoundary {
    File,
    /// The row may continue in the next split.
    Split,
    /// Only the start of the input is read, so the row is dropped.
    Truncated,
}

/// An open input whose layout has been inferred.
pub struct DelimitedInput {
    pub options: ReadOptions,
    /// Inferred from the first file that has rows.
    pub layout: InputLayout,
    /// The diagnostics for the rows read so far.
    pub diagnostics: Diagnostics,
    pub limits: BadRowLimits,
    /// The minimum field count that the plan requires.
    pub used_width: usize,
    pub end: SourceEndBoundary,
    /// The summary line's warning about files that the listing skipped.
    pub listing_warning: Option<SummaryEntry>,
    is_shuffled: bool,
    /// `None` after `open_next_split` has returned it.
    first_source: Option<BlockReader>,
    remaining_sources: Box<dyn SourceProvider>,
}

impl DelimitedInput {
    fn new(
        first_source: Option<BlockReader>,
        remaining_sources: impl SourceProvider + 'static,
        options: ReadOptions,
        layout: InputLayout,
    ) -> Self {
        Self {
            limits: BadRowLimits { rows: options.max_bad_rows, values: None },
            options,
            layout,
            diagnostics: Diagnostics::default(),
            used_width: 0,
            end: SourceEndBoundary::File,
            listing_warning: None,
            is_shuffled: false,
            first_source,
            remaining_sources: Box::new(remaining_sources),
        }
    }

    pub fn open(
        mut files: impl SourceProvider + 'static,
        options: &ReadOptions,
        requirements: &ColumnRequirements,
    ) -> Result<Self> {
        let mut first = (BlockReader::empty(), FileExtent::WholeFile);
        while !first.0.has_rows(options.comment_prefix())?
            && let Some(next) = files.open_next(options)?
        {
            first = next;
        }
        let (mut source, extent) = first;
        let mut diagnostics = Diagnostics::default();
        let layout = InputLayout::infer_from_source(&mut source, options, requirements, extent, &mut diagnostics)?;
        if source.is_non_first_split() {
            // The file's first split counts the lines above the header.
            diagnostics = Diagnostics::default();
        }
        Ok(Self { diagnostics, ..Self::new(Some(source), files, options.clone(), layout) })
    }

    /// Reads the TSV lines that a mapper has written.
    pub fn from_shuffle(sources: impl SourceProvider + 'static, max_bad_rows: u64) -> Self {
        let options = ReadOptions { max_bad_rows, ..ReadOptions::default() };
        Self { is_shuffled: true, ..Self::new(None, sources, options, InputLayout::for_shuffle()) }
    }

    /// Reads lines in the `ShuffleEncoding`, written by the previous phase or job of a query.
    pub fn from_encoded_shuffle(files: impl SourceProvider + 'static) -> Self {
        let mut input = Self::from_shuffle(files, 0);
        input.layout.dialect.delimiter = vec![shuffle::DELIMITER];
        input
    }

    /// Limits the input to about `max_bytes` of its first file. Returns the size that remains.
    pub fn truncate(&mut self, max_bytes: usize) -> Result<usize> {
        if self.first_source.is_none() {
            self.first_source = self.remaining_sources.open_next(&self.options)?.map(|(source, _)| source);
        }
        self.remaining_sources = Box::new(None);
        self.end = SourceEndBoundary::Truncated;
        self.first_source.as_mut().map_or(Ok(0), |source| source.truncate(max_bytes))
    }
}

impl DataSource for DelimitedInput {
    fn set_thread_count(&mut self, thread_count: usize) {
        self.remaining_sources.set_thread_count(thread_count);
    }

    fn open_next_split(&mut self) -> Result<Option<Box<dyn BlockSource>>> {
        let mut source = match self.first_source.take() {
            Some(first) => first,
            None => {
                let Some((mut source, extent)) = self.remaining_sources.open_next(&self.options)? else {
                    return Ok(None);
                };
                if extent != FileExtent::LaterSplit && !self.is_shuffled {
                    let diagnostics =
                        if source.is_non_first_split() { &mut Diagnostics::default() } else { &mut self.diagnostics };
                    self.layout.seek_to_next_file_data(&mut source, &self.options, extent, diagnostics)?;
                }
                source
            }
        };
        let constraints = match self.is_shuffled {
            true => RowConstraints::for_shuffle(self.layout.dialect.clone()),
            false => self.layout.create_row_constraints(&self.options, &source, self.used_width),
        };
        source.seek_to_split(&constraints).with_context(|| format!("cannot read {}", source.display_name))?;
        Ok(Some(Box::new(DelimitedBlockSource::new(source, constraints, self.end))))
    }

    fn bad_row_limits(&self) -> BadRowLimits {
        self.limits
    }

    fn diagnostics_mut(&mut self) -> &mut Diagnostics {
        &mut self.diagnostics
    }
}
