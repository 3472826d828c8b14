//! Sorts buffered rows by key prefix. A string comparison misses the cache, so each large run of equal prefixes is
//! sorted recursively by the prefix of its next bytes.

use super::row_buffer::{RowBuffer, SortEntry};
use crate::execution::parallel;
use crate::vector::StringBuilder;
use crate::vector::value::sort_prefix::{STRING_PREFIX_BYTES, SortKeyPrefix};

/// Fewer rows than this stay in cache, and are sorted by comparison.
const MIN_PREFIX_SORT_ROWS: usize = 32;

/// Strings whose common prefix is longer than this are sorted by comparison.
const MAX_PREFIX_OFFSET: usize = 40 * STRING_PREFIX_BYTES;

const MIN_ROWS_PER_THREAD: usize = 1 << 15;

pub fn sort_entries(entries: &mut [SortEntry], rows: &RowBuffer, threads: usize) {
    if entries.len() < MIN_PREFIX_SORT_ROWS {
        return entries.sort_unstable_by(|left, right| rows.compare_entries(left, right));
    }
    let texts = Vec::from_iter(rows.tie_break_columns().filter(|texts| texts.max_len() > 0));
    let mut partitions = Vec::new();
    partition_entries(entries, threads.min(entries.len() / MIN_ROWS_PER_THREAD), rows, &mut partitions);
    let sorted = parallel::run_tasks(&mut vec![(); partitions.len()], partitions, |(), partition| {
        sort_by_prefix(partition, |ties| sort_tied_entries(ties, rows, &texts, 0));
        Ok(())
    });
    sorted.expect("sorting cannot fail");
}

/// Splits `entries` into `count` range partitions, in sort order.
fn partition_entries<'a>(
    entries: &'a mut [SortEntry],
    count: usize,
    rows: &RowBuffer,
    partitions: &mut Vec<&'a mut [SortEntry]>,
) {
    if count <= 1 {
        return partitions.push(entries);
    }
    let middle = entries.len() / count * (count / 2);
    entries.select_nth_unstable_by(middle, |left, right| rows.compare_entries(left, right));
    let (before, after) = entries.split_at_mut(middle);
    partition_entries(before, count / 2, rows, partitions);
    partition_entries(after, count - count / 2, rows, partitions);
}

/// Sorts `entries` by prefix, and calls `sort_run` on each run of ties. It may overwrite the run's prefixes, which are
/// then restored.
fn sort_by_prefix(entries: &mut [SortEntry], mut sort_run: impl FnMut(&mut [SortEntry])) {
    entries.sort_unstable_by_key(|entry| entry.prefix);
    for ties in entries.chunk_by_mut(|left, right| left.prefix == right.prefix).filter(|ties| ties.len() > 1) {
        let prefix = ties[0].prefix;
        sort_run(ties);
        ties.iter_mut().for_each(|entry| entry.prefix = prefix);
    }
}

/// Sorts `entries` that are equal up to `offset` in the first of `texts`, by the remaining bytes and columns.
fn sort_tied_entries(entries: &mut [SortEntry], rows: &RowBuffer, texts: &[&StringBuilder], offset: usize) {
    let Some((first, others)) = texts.split_first() else { return entries.sort_unstable_by_key(|entry| entry.row) };
    if entries.len() < MIN_PREFIX_SORT_ROWS || offset > MAX_PREFIX_OFFSET {
        return entries.sort_unstable_by(|left, right| rows.compare_tied_entries(left, right));
    }
    for entry in entries.iter_mut() {
        entry.prefix = SortKeyPrefix::from_string(&first.get(entry.row)[offset..]);
    }
    sort_by_prefix(entries, |ties| match ties[0].prefix.is_exact() {
        true => sort_tied_entries(ties, rows, others, 0),
        false => sort_tied_entries(ties, rows, texts, offset + STRING_PREFIX_BYTES),
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vector::string::ScratchArena;
    use crate::vector::{ColumnValues, PhysicalType, StringContentGuarantee};

    /// Sorts rows of a prefix, a suffix and a tie-break string, and compares the order with that of a stable sort.
    fn assert_matches_stable_sort(keys: &[(i64, String, String)], threads: usize) {
        let scratch = ScratchArena::default();
        let suffixes = scratch.build_strings_per_row(keys.len(), |row, out| out.push(keys[row].1.as_bytes()));
        let tie_breaks = scratch.build_strings_per_row(keys.len(), |row, out| out.push(keys[row].2.as_bytes()));
        let columns =
            [suffixes, tie_breaks].map(|strings| ColumnValues::Text(strings, StringContentGuarantee::Arbitrary).into());
        let mut rows = RowBuffer::new(&[PhysicalType::Text; 2], Some(1));
        rows.append(columns.into()).unwrap();

        let mut expected = Vec::from_iter(0..keys.len() as u32);
        let create_entry = |&row: &u32| SortEntry { prefix: keys[row as usize].0.into(), row };
        let mut entries = Vec::from_iter(expected.iter().rev().map(create_entry));
        sort_entries(&mut entries, &rows, threads);
        expected.sort_by_key(|&row| &keys[row as usize]);
        assert!(entries.iter().map(|entry| entry.row).eq(expected), "{} rows, {threads} threads", keys.len());
        assert!(entries.iter().all(|entry| i64::from(entry.prefix) == keys[entry.row as usize].0));
    }

    #[test]
    fn ties_are_ordered_by_suffix_then_tie_break_then_row() {
        for (row_count, common_len) in [(MIN_PREFIX_SORT_ROWS - 1, 0), (2000, 20), (2000, 2 * MAX_PREFIX_OFFSET)] {
            let create_key = |row: usize| {
                let suffix = format!("{}{}", "x".repeat(common_len), row * 7 % 13);
                (row as i64 % 2, suffix, (row % 3).to_string())
            };
            assert_matches_stable_sort(&Vec::from_iter((0..row_count).map(create_key)), 1);
        }
    }

    #[test]
    fn parallel_sort_matches_stable_sort() {
        let create_key = |row: usize| (row as i64 * 7919 % 1000, (row % 7).to_string(), String::new());
        assert_matches_stable_sort(&Vec::from_iter((0..3 * MIN_ROWS_PER_THREAD).map(create_key)), 3);
    }
}
