//! Finds key boundaries in the sorted input of a reduce task. All groups before a boundary are complete.

use crate::error::diagnostics::{Diagnostics, RowError};
use crate::error::message::quote_value;
use crate::formats::source::ShuffleBlock;
use std::ops::Range;

/// Tracks the last key, and verifies that the keys are sorted.
pub struct KeyBoundaryDetector {
    /// No boundary is reported until the open groups use this many bytes.
    min_flush_bytes: usize,
    /// A row's key extends from the start of the line to the end of this field.
    last_field: usize,
    last_key: Vec<u8>,
    is_sorted: bool,
    has_flushed: bool,
}

impl KeyBoundaryDetector {
    pub fn new(min_flush_bytes: usize, last_field: usize) -> Self {
        Self { min_flush_bytes, last_field, last_key: Vec::new(), is_sorted: true, has_flushed: false }
    }

    /// Checks the key order of `rows`. If `open_bytes >= min_flush_bytes`, returns the first row of the last new key.
    pub fn find_boundary(
        &mut self,
        block: &dyn ShuffleBlock,
        rows: Range<u32>,
        open_bytes: usize,
        diagnostics: &mut Diagnostics,
    ) -> Option<u32> {
        if !self.is_sorted {
            return None;
        }
        let keys = block.read_shuffle_keys(&Vec::from_iter(rows.clone()), self.last_field);
        let mut last_key = &self.last_key[..];
        let mut boundary = None;
        for (index, row) in rows.enumerate() {
            let key = keys.get(index);
            if key > last_key {
                last_key = key;
                boundary = Some(row);
            } else if key < last_key {
                if self.has_flushed {
                    let message = format!(
                        "the key {} follows {}, but the job configuration specifies keys sorted in byte order",
                        quote_value(key),
                        quote_value(last_key)
                    );
                    diagnostics.record_error(block.get_line_numbers(&[row])[0].into(), RowError::new_fatal(message));
                }
                self.is_sorted = false;
                return None;
            }
        }
        self.last_key = last_key.to_vec();
        boundary.filter(|_| open_bytes >= self.min_flush_bytes).inspect(|_| self.has_flushed = true)
    }
}
