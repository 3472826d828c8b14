//! The per-thread buffer for encoded output and diagnostics.

use super::limit::OutputRowPosition;
use crate::error::diagnostics::Diagnostics;
use crate::vector::string::PaddedBuffer;
use anyhow::Result;

/// The size at which output is flushed within a block, because a join can expand its input without bound.
const FLUSH_BYTES: usize = 1 << 20;

/// A chunk of encoded output, with its origin in the input.
pub struct OutputChunk<'a> {
    pub bytes: &'a [u8],
    /// The input file. `lines_before` counts the lines of that file before the chunk's block.
    pub path: &'a str,
    pub lines_before: u64,
    /// The number of lines in the block if this is its last chunk, otherwise 0.
    pub line_count: u64,
}

pub type ChunkReceiver<'a> = dyn FnMut(OutputChunk) -> Result<()> + Send + 'a;

impl<'a> OutputChunk<'a> {
    /// A chunk without an origin, produced after the end of the input.
    pub fn from_bytes(bytes: &'a [u8]) -> Self {
        Self { bytes, path: "", lines_before: 0, line_count: 0 }
    }
}

/// Buffers a thread's output and diagnostics until they are emitted.
pub struct OutputBuffer<'a> {
    pub bytes: PaddedBuffer,
    pub diagnostics: Diagnostics,
    /// The row boundaries in `bytes`. Recorded only if the plan has a limit.
    pub rows: Vec<OutputRowPosition>,
    emit: &'a dyn Fn(&[u8]) -> Result<()>,
}

impl<'a> OutputBuffer<'a> {
    pub fn new(bytes: PaddedBuffer, emit: &'a dyn Fn(&[u8]) -> Result<()>) -> Self {
        Self { bytes, diagnostics: Diagnostics::default(), rows: Vec::new(), emit }
    }

    pub fn flush(&mut self) -> Result<()> {
        (self.emit)(self.bytes.as_bytes())?;
        self.bytes.clear();
        Ok(())
    }

    pub fn flush_if_full(&mut self) -> Result<()> {
        if self.bytes.len() < FLUSH_BYTES { Ok(()) } else { self.flush() }
    }
}
