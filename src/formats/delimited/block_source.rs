//! The `BlockSource` of one delimited file or split.

use super::block::ParsedBlock;
use super::input::SourceEndBoundary;
use super::quote_resolver::QuoteResolver;
use super::row_errors::create_unterminated_row_error;
use super::source::{BlockReader, PendingBlock};
use super::split::RowConstraints;
use crate::error::diagnostics::Diagnostics;
use crate::error::message::format_split_name;
use crate::formats::source::{Block, BlockDecoder, BlockSource};
use anyhow::{Context, Result, bail};
use std::io;
use std::sync::{Mutex, MutexGuard};

pub(super) struct DelimitedBlockSource {
    display_name: String,
    skipped_line_count: u64,
    reader: Mutex<BlockReader>,
    constraints: RowConstraints,
    end: SourceEndBoundary,
    resolver: QuoteResolver,
}

impl DelimitedBlockSource {
    /// `reader` must be positioned at the first row.
    pub fn new(reader: BlockReader, constraints: RowConstraints, end: SourceEndBoundary) -> Self {
        Self {
            display_name: match reader.start_offset {
                0 => reader.display_name.clone(),
                offset => format_split_name(&reader.display_name, offset),
            },
            skipped_line_count: reader.lines_skipped,
            reader: Mutex::new(reader),
            constraints,
            end,
            resolver: QuoteResolver::new(),
        }
    }

    fn lock_reader(&self) -> MutexGuard<'_, BlockReader> {
        self.reader.lock().expect("no thread panics")
    }
}

impl BlockSource for DelimitedBlockSource {
    fn display_name(&self) -> &str {
        &self.display_name
    }

    fn skipped_line_count(&self) -> u64 {
        self.skipped_line_count
    }

    fn is_exhausted(&self) -> bool {
        self.lock_reader().is_finished()
    }

    fn create_decoder(&self) -> Box<dyn BlockDecoder + '_> {
        Box::new(DelimitedBlockDecoder { source: self, block: ParsedBlock::default(), pending: None })
    }

    fn validate_end_of_input(&self, line_count: u64) -> Result<()> {
        let partial_row = self.resolver.take_partial_row();
        if !partial_row.is_empty() && self.end != SourceEndBoundary::Truncated {
            let error = create_unterminated_row_error(&partial_row, &self.constraints.dialect, self.end);
            bail!(error.with_line(&self.display_name, line_count + 1));
        }
        Ok(())
    }
}

struct DelimitedBlockDecoder<'a> {
    source: &'a DelimitedBlockSource,
    block: ParsedBlock,
    /// `Some` between `claim_block` and `decode_block`.
    pending: Option<io::Result<PendingBlock>>,
}

impl BlockDecoder for DelimitedBlockDecoder<'_> {
    fn claim_block(&mut self, block_index: u64) {
        self.block.block_index = block_index;
        self.pending = Some(self.source.lock_reader().reserve_block(&mut self.block.text));
    }

    fn decode_block(&mut self, diagnostics: &mut Diagnostics) -> Result<&dyn Block> {
        let Self { source, block, pending } = self;
        let pending = pending.take().expect("a block has been claimed");
        pending
            .and_then(|pending| pending.read_into_buffer(&mut block.text))
            .inspect_err(|_| source.resolver.abort_from_block(block.block_index))
            .with_context(|| format!("cannot read {}", source.display_name))?;
        block.line_count = source.resolver.parse_block(block, &source.constraints, diagnostics)?;
        Ok(block)
    }
}
