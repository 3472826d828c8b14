//! Batch size limits, and selection vectors: lists of row indices into a batch.

use prefetch_index::prefetch_index;
use std::ops::Range;

/// Maximum rows per batch: enough to hide memory latency, few enough to stay in cache.
pub const BATCH_ROWS: usize = 1024;

/// Approximate maximum bytes per batch, which ends a batch of long rows early.
pub const BATCH_BYTES: usize = 1 << 20;

/// The prefetch distance. The CPU drops prefetches that are issued much earlier and in a burst.
pub const PREFETCH_ROWS: usize = 32;

pub fn take<T: Clone>(items: &[T], selection: &[u32]) -> Vec<T> {
    selection.iter().map(|&index| items[index as usize].clone()).collect()
}

/// Whether `items` is larger than a 32 KiB L1 cache. Smaller slices are not worth prefetching.
#[inline(always)]
pub fn exceeds_l1_cache<T>(items: &[T]) -> bool {
    size_of_val(items) > 32 << 10
}

/// Prefetches the item that `selection[index + PREFETCH_ROWS]` refers to.
#[inline(always)]
pub fn prefetch_selected_item<T>(items: &[T], selection: &[u32], index: usize) {
    if exceeds_l1_cache(items)
        && let Some(&row) = selection.get(index + PREFETCH_ROWS)
    {
        prefetch_index(items, row as usize);
    }
}

/// Prefetches the memory that the next `count` items will be appended to. The hardware prefetcher cannot predict
/// interleaved appends to many vectors.
#[inline]
pub fn prefetch_spare_capacity<T>(items: &[T], count: usize) {
    const CACHE_LINE_BYTES: usize = 64;
    let ahead = items.len()..items.len() + count.min(16 * CACHE_LINE_BYTES / size_of::<T>());
    ahead
        .step_by(CACHE_LINE_BYTES / size_of::<T>())
        .for_each(|index| prefetch_index(items, index + CACHE_LINE_BYTES / size_of::<T>()));
}

/// Returns the rows in `range` that satisfy `predicate`. The loop is branchless.
#[inline]
pub fn select_rows(range: Range<usize>, mut predicate: impl FnMut(usize) -> bool) -> Vec<u32> {
    let mut selection = vec![0; range.len()];
    let mut selected_count = 0;
    for row in range {
        selection[selected_count] = row as u32;
        selected_count += usize::from(predicate(row));
    }
    selection.truncate(selected_count);
    selection
}
