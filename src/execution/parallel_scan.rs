//! Processes a file's blocks on several threads, and emits their output in input order.

use super::limit::{OutputRowPosition, RowLimit, RowLimitReachedError};
use super::output_buffer::{ChunkReceiver, OutputBuffer, OutputChunk};
use super::parallel::lock_mutex;
use crate::error::diagnostics::{BadRowLimits, Diagnostics};
use crate::formats::source::{Block, BlockSource};
use crate::vector::string::PaddedBuffer;
use anyhow::{Context, Result, anyhow, bail};
use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::thread;

/// The per-thread consumer of decoded blocks.
pub trait BlockConsumer: Send {
    fn consume_block(&mut self, block: &dyn Block, out: &mut OutputBuffer) -> Result<()>;
}

/// The parameters of a parallel scan of one `BlockSource`.
pub struct ParallelScan<'a> {
    pub threads: usize,
    pub limits: BadRowLimits,
    pub diagnostics: &'a mut Diagnostics,
    pub row_limit: Option<&'a mut RowLimit>,
    pub receive: &'a mut ChunkReceiver<'a>,
}

/// The output of a processed block, buffered until all earlier blocks have been emitted.
struct BlockOutput {
    bytes: PaddedBuffer,
    rows: Vec<OutputRowPosition>,
    diagnostics: Result<Diagnostics>,
    lines: u64,
}

/// Passes output to the receiver. Only the thread that has taken it out of `ScanState` may emit.
struct OrderedEmitter<'a> {
    scan: ParallelScan<'a>,
    path: &'a str,
    lines: u64,
}

/// The mutable state that the threads share.
struct ScanState<'a> {
    /// The index of the next block to emit.
    next_to_emit: u64,
    finished: BTreeMap<u64, BlockOutput>,
    free_buffers: Vec<PaddedBuffer>,
    emitter: Option<OrderedEmitter<'a>>,
    error: Option<anyhow::Error>,
}

/// Distributes blocks to the threads, and reorders their output.
struct BlockQueue<'a> {
    source: &'a dyn BlockSource,
    /// The index of the next block. The lock also serialises the claims.
    next_to_claim: Mutex<u64>,
    state: Mutex<ScanState<'a>>,
    /// A thread that waits for `next_to_emit` to reach `n` uses `condvars[n % window]`, so no other thread is woken.
    condvars: Vec<Condvar>,
    /// The maximum number of blocks in flight.
    window: u64,
}

impl<'a> ParallelScan<'a> {
    /// Scans `source`, and returns one worker for each thread that was started.
    pub fn scan_blocks<W: BlockConsumer>(
        self,
        source: &dyn BlockSource,
        create_worker: impl Fn() -> W + Sync,
    ) -> Result<Vec<W>> {
        let threads = self.threads;
        let emitter = Some(OrderedEmitter {
            scan: ParallelScan {
                diagnostics: self.diagnostics,
                receive: self.receive,
                row_limit: self.row_limit.map(|limit| &mut *limit),
                ..self
            },
            path: source.display_name(),
            lines: source.skipped_line_count(),
        });
        let state =
            ScanState { next_to_emit: 0, finished: BTreeMap::new(), free_buffers: Vec::new(), emitter, error: None };
        let window = 2 * threads as u64;
        let queue = BlockQueue {
            source,
            next_to_claim: Mutex::new(0),
            state: Mutex::new(state),
            condvars: (0..window).map(|_| Condvar::new()).collect(),
            window,
        };
        let workers = thread::scope(|scope| {
            let mut handles = Vec::new();
            // Threads are spawned only while blocks remain. If a spawn fails, the scan continues with fewer threads.
            let first = queue.run_worker(create_worker(), || {
                if handles.len() + 1 < threads {
                    let spawn_count = (handles.len() + 1).min(threads - 1 - handles.len());
                    handles.extend((0..spawn_count).map(|_| {
                        thread::Builder::new().spawn_scoped(scope, || queue.run_worker(create_worker(), || ()))
                    }));
                }
            });
            [first]
                .into_iter()
                .chain(handles.into_iter().flatten().map(|handle| handle.join().expect("no thread panics")))
                .collect()
        });
        let state = queue.state.into_inner().expect("no thread panics");
        if let Some(error) = state.error {
            return Err(error);
        }
        source.validate_end_of_input(state.emitter.expect("all threads have finished emitting").lines)?;
        Ok(workers)
    }
}

impl<'scan> BlockQueue<'scan> {
    fn lock_state(&self) -> MutexGuard<'_, ScanState<'scan>> {
        lock_mutex(&self.state)
    }

    fn get_condvar(&self, block: u64) -> &Condvar {
        &self.condvars[(block % self.window) as usize]
    }

    /// Waits until all blocks before `block` have been emitted. Fails if the scan has failed.
    fn wait_until_emitted(&self, block: u64) -> Result<MutexGuard<'_, ScanState<'scan>>> {
        let must_wait = |state: &mut ScanState| state.error.is_none() && state.next_to_emit < block;
        let state = self.get_condvar(block).wait_while(self.lock_state(), must_wait).expect("no thread panics");
        if state.error.is_some() { Err(anyhow!("the scan was cancelled")) } else { Ok(state) }
    }

    fn run_worker<W: BlockConsumer>(&self, mut worker: W, mut on_more_blocks: impl FnMut()) -> W {
        let mut decoder = self.source.create_decoder();
        let mut bytes = PaddedBuffer::default();
        loop {
            let mut next = lock_mutex(&self.next_to_claim);
            let min_emitted = (*next + 1).saturating_sub(self.window);
            if self.source.is_exhausted() || self.wait_until_emitted(min_emitted).is_err() {
                return worker;
            }
            let block_index = *next;
            *next += 1;
            decoder.claim_block(block_index);
            let is_last = self.source.is_exhausted();
            drop(next);
            if !is_last {
                on_more_blocks();
            }
            let emit_partial = |bytes: &[u8]| self.emit_partial_output(block_index, bytes);
            let mut out = OutputBuffer::new(bytes, &emit_partial);
            let outcome = decoder
                .decode_block(&mut out.diagnostics)
                .and_then(|block| worker.consume_block(block, &mut out).map(|()| block.line_count()));
            let lines = *outcome.as_ref().unwrap_or(&0);
            let diagnostics = outcome.map(|_| out.diagnostics);
            bytes =
                self.complete_block(block_index, BlockOutput { bytes: out.bytes, rows: out.rows, diagnostics, lines });
        }
    }

    /// Stores the output of `block`, and emits all consecutive completed blocks unless another thread is emitting.
    /// Returns an empty buffer for reuse.
    fn complete_block(&self, block: u64, finished: BlockOutput) -> PaddedBuffer {
        let mut state = self.lock_state();
        state.finished.insert(block, finished);
        while state.error.is_none()
            && state.finished.contains_key(&state.next_to_emit)
            && let Some(mut emitter) = state.emitter.take()
        {
            let (_, BlockOutput { mut bytes, rows, diagnostics, lines }) =
                state.finished.pop_first().expect("the next block is complete");
            drop(state);
            let outcome =
                diagnostics.and_then(|diagnostics| emitter.emit_chunk(bytes.as_bytes(), &rows, diagnostics, lines));
            bytes.clear();
            state = self.lock_state();
            state.emitter = Some(emitter);
            state.next_to_emit += 1;
            state.error = outcome.err();
            state.free_buffers.push(bytes);
            match state.error {
                None => self.get_condvar(state.next_to_emit).notify_all(),
                Some(_) => self.condvars.iter().for_each(Condvar::notify_all),
            }
        }
        state.free_buffers.pop().unwrap_or_default()
    }

    /// Waits until all blocks before `block` have been emitted, then emits `bytes`, the output of `block` so far.
    fn emit_partial_output(&self, block: u64, bytes: &[u8]) -> Result<()> {
        let mut emitter = self.wait_until_emitted(block)?.emitter.take().context("another thread holds the emitter")?;
        let outcome = emitter.emit_chunk(bytes, &[], Diagnostics::default(), 0);
        self.lock_state().emitter = Some(emitter);
        outcome
    }
}

impl OrderedEmitter<'_> {
    fn emit_chunk(
        &mut self,
        bytes: &[u8],
        rows: &[OutputRowPosition],
        mut diagnostics: Diagnostics,
        lines: u64,
    ) -> Result<()> {
        let bytes =
            self.scan.row_limit.as_mut().map_or(bytes, |limit| &bytes[limit.consume_rows(rows, &mut diagnostics)]);
        self.scan.diagnostics.merge_block_diagnostics(diagnostics, self.path, self.lines, self.scan.limits)?;
        (self.scan.receive)(OutputChunk { bytes, path: self.path, lines_before: self.lines, line_count: lines })?;
        self.lines += lines;
        if self.scan.row_limit.as_ref().is_some_and(|limit| limit.is_reached()) {
            bail!(RowLimitReachedError);
        }
        Ok(())
    }
}
