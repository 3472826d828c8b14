//! Speculative parallel parsing of dialects in which a row may span lines.
//!
//! Whether a block starts inside quotes depends on all earlier blocks. Each thread parses its block as if it started at
//! a row boundary, waits until the earlier blocks are resolved, and reparses the block only if that was wrong.

use super::block::ParsedBlock;
use super::split::{RowConstraints, split_block, split_continued_block};
use crate::error::diagnostics::Diagnostics;
use anyhow::{Result, ensure};
use std::collections::BTreeSet;
use std::mem;
use std::sync::{Condvar, Mutex, MutexGuard};

/// With more blocks in flight than this, threads share condition variables, which only causes spurious wake-ups.
const CONDVAR_COUNT: usize = 256;

/// Carries the quoting state of one file from each block to the next.
pub(super) struct QuoteResolver {
    state: Mutex<QuoteResolverState>,
    /// The thread of block `n` waits on `condvars[n % CONDVAR_COUNT]`, so resolving a block wakes only its successor.
    condvars: [Condvar; CONDVAR_COUNT],
}

#[derive(Default)]
struct QuoteResolverState {
    /// Blocks before this index are known to end outside quotes, or to leave `partial_row`.
    resolved_count: u64,
    partial_row: Vec<u8>,
    /// Later blocks that end outside quotes, provided that they start outside quotes.
    speculated: BTreeSet<u64>,
    /// Whether the last resolved block lay entirely within one row.
    in_long_row: bool,
    /// The index of the first block that could not be read. No later block can be resolved.
    first_failed: Option<u64>,
}

impl QuoteResolver {
    pub fn new() -> Self {
        Self { state: Mutex::default(), condvars: [const { Condvar::new() }; CONDVAR_COUNT] }
    }

    fn lock_state(&self) -> MutexGuard<'_, QuoteResolverState> {
        self.state.lock().expect("no thread panics")
    }

    fn get_condvar(&self, block_index: u64) -> &Condvar {
        &self.condvars[block_index as usize % CONDVAR_COUNT]
    }

    /// Finds the rows of `block`, and returns its line count. Blocks until all earlier blocks have been resolved, and
    /// fails if one of them could not be read.
    pub fn parse_block(
        &self,
        block: &mut ParsedBlock,
        constraints: &RowConstraints,
        diagnostics: &mut Diagnostics,
    ) -> Result<u64> {
        if !constraints.dialect.allows_multiline_rows() {
            return Ok(split_block(block, constraints, diagnostics).lines);
        }
        let (block_index, len) = (block.block_index, block.text.len());
        let skip_speculation = self.lock_state().in_long_row;
        let speculative = (!skip_speculation).then(|| split_block(block, constraints, diagnostics));
        if speculative.as_ref().is_some_and(|speculative| speculative.partial_row.is_empty()) {
            let mut state = self.lock_state();
            state.speculated.insert(block_index);
            self.commit_speculated_blocks(&mut state);
        }
        let mut state = self.wait_for_earlier_blocks(block_index)?;
        if let Some(speculative) = speculative.as_ref().filter(|_| state.resolved_count > block_index) {
            return Ok(speculative.lines);
        }
        state.speculated.remove(&block_index);
        let carry_over = mem::take(&mut state.partial_row);
        drop(state);
        let continues_row = !carry_over.is_empty();
        let outcome = if continues_row {
            block.text.truncate(len);
            *diagnostics = Diagnostics::default();
            split_continued_block(carry_over, block, constraints, diagnostics)
        } else {
            speculative.unwrap_or_else(|| split_block(block, constraints, diagnostics))
        };
        let mut state = self.lock_state();
        state.resolved_count = block_index + 1;
        state.in_long_row = continues_row && outcome.lines == 0;
        state.partial_row = outcome.partial_row;
        self.get_condvar(state.resolved_count).notify_all();
        self.commit_speculated_blocks(&mut state);
        Ok(outcome.lines)
    }

    /// Records that the block at `block_index` will never be parsed, so that later blocks fail instead of waiting.
    pub fn abort_from_block(&self, block_index: u64) {
        let mut state = self.lock_state();
        state.first_failed = Some(state.first_failed.map_or(block_index, |first| first.min(block_index)));
        self.condvars.iter().for_each(Condvar::notify_all);
    }

    /// Returns the start of a row that the last resolved block left unterminated. It is empty if there is none.
    pub fn take_partial_row(&self) -> Vec<u8> {
        mem::take(&mut self.lock_state().partial_row)
    }

    fn wait_for_earlier_blocks(&self, block_index: u64) -> Result<MutexGuard<'_, QuoteResolverState>> {
        let is_aborted = |state: &QuoteResolverState| state.first_failed.is_some_and(|first| first < block_index);
        let must_wait = |state: &mut QuoteResolverState| state.resolved_count < block_index && !is_aborted(state);
        let state = self.get_condvar(block_index).wait_while(self.lock_state(), must_wait).expect("no thread panics");
        ensure!(!is_aborted(&state), "a block before block {block_index} could not be read");
        Ok(state)
    }

    /// Advances `resolved_count` past consecutive blocks whose speculative parse is valid, and wakes their threads.
    fn commit_speculated_blocks(&self, state: &mut QuoteResolverState) {
        while state.partial_row.is_empty() && state.speculated.remove(&state.resolved_count) {
            state.resolved_count += 1;
            state.in_long_row = false;
            self.get_condvar(state.resolved_count).notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::Dialect;
    use super::*;
    use crate::formats::ColumnSource;
    use crate::formats::source::Block;
    use crate::vector::PhysicalType;
    use crate::vector::string::ScratchArena;
    use std::thread;

    /// Parses `text` as CSV, and returns the first field of each row.
    fn parse_csv_block(resolver: &QuoteResolver, block_index: u64, text: &str) -> Result<Vec<String>> {
        let (delimiter, escape, comment, row_end, null) = (b",".to_vec(), None, None, None, None);
        let dialect = Dialect { delimiter, quoted: true, escape, comment, row_end, null };
        let mut block = ParsedBlock { block_index, ..ParsedBlock::default() };
        block.text.push(text.as_bytes());
        resolver.parse_block(&mut block, &RowConstraints::for_shuffle(dialect), &mut Diagnostics::default())?;
        let (rows, scratch) = (Vec::from_iter(0..block.row_count() as u32), ScratchArena::default());
        let fields = block.read_column(&rows, &ColumnSource::Field(0), PhysicalType::Text, &scratch).into_strings();
        Ok((0..fields.len()).map(|row| String::from_utf8_lossy(fields.get(row)).into_owned()).collect())
    }

    #[test]
    fn quoted_field_spans_concurrently_parsed_blocks() {
        let resolver = &QuoteResolver::new();
        let blocks = [(3, "f,4\n"), (2, "d\",2\ne,3\n"), (1, "c,9\n"), (0, "a,1\n\"b\n")];
        let fields = thread::scope(|scope| {
            let handles = blocks.map(|(index, text)| scope.spawn(move || parse_csv_block(resolver, index, text)));
            handles.map(|handle| handle.join().unwrap().unwrap())
        });
        assert_eq!(fields, [vec!["f"], vec!["b\nc,9\nd", "e"], vec![], vec!["a"]]);
        assert_eq!(resolver.take_partial_row(), b"");
    }

    #[test]
    fn read_failure_aborts_only_later_blocks() {
        let resolver = QuoteResolver::new();
        thread::scope(|scope| {
            let later = scope.spawn(|| parse_csv_block(&resolver, 3, "d\n"));
            let earlier = scope.spawn(|| parse_csv_block(&resolver, 1, "b\n"));
            resolver.abort_from_block(2);
            assert!(later.join().unwrap().is_err());
            assert_eq!(parse_csv_block(&resolver, 0, "a\n").unwrap(), ["a"]);
            assert_eq!(earlier.join().unwrap().unwrap(), ["b"]);
        });
    }
}
