//! The index of a range join: finds the build-side intervals that may contain a value. Intervals may overlap.
//!
//! It compares sort key prefixes, which may be truncated. So it can return false positives, which the join condition
//! removes.

use crate::vector::hash_table::RecordId;
use crate::vector::value::sort_prefix::SortKeyPrefix;
use prefetch_index::prefetch_index;

/// The closed interval of one build-side record.
pub struct Interval {
    pub low: SortKeyPrefix,
    pub high: SortKeyPrefix,
    pub record: RecordId,
}

/// Intervals sorted by lower bound.
pub struct IntervalIndex {
    lows: Vec<SortKeyPrefix>,
    /// Each interval's record, and the running maximum of the upper bounds.
    rows: Vec<(RecordId, SortKeyPrefix)>,
    /// An implicit max tree with its root at index 1. Its leaves are the upper bounds.
    highs: Vec<SortKeyPrefix>,
}

impl IntervalIndex {
    pub fn new(mut intervals: Vec<Interval>) -> Self {
        intervals.sort_unstable_by_key(|interval| (interval.low, interval.record));
        let leaves = intervals.len().next_power_of_two();
        let mut highs = vec![SortKeyPrefix::INVALID; 2 * leaves];
        highs[leaves..].iter_mut().zip(&intervals).for_each(|(leaf, interval)| *leaf = interval.high);
        (1..leaves).rev().for_each(|node| highs[node] = highs[2 * node].max(highs[2 * node + 1]));
        let rows = intervals.iter().scan(SortKeyPrefix::INVALID, |highest, interval| {
            *highest = interval.high.max(*highest);
            Some((interval.record, *highest))
        });
        Self { lows: intervals.iter().map(|interval| interval.low).collect(), rows: rows.collect(), highs }
    }

    /// For each of `prefixes`, the number of intervals whose lower bound is at most that prefix. The binary searches
    /// are interleaved, so that their cache misses overlap.
    pub fn count_lower_bounds_at_most(&self, prefixes: &[SortKeyPrefix]) -> Vec<usize> {
        let mut counts = vec![0; prefixes.len()];
        let mut size = self.lows.len();
        while size > 0 {
            let half = size.div_ceil(2);
            for (count, prefix) in counts.iter_mut().zip(prefixes) {
                *count =
                    std::hint::select_unpredictable(self.lows[*count + half - 1] <= *prefix, *count + half, *count);
            }
            size -= half;
        }
        for last in counts.iter().filter_map(|count| count.checked_sub(1)) {
            prefetch_index(&self.rows, last);
            prefetch_index(&self.highs, self.highs.len() / 2 + last);
        }
        counts
    }

    /// The records of those of the first `count` intervals whose upper bound is at least `prefix`, in reverse order.
    pub fn find_overlapping_records(&self, mut count: usize, prefix: SortKeyPrefix) -> impl Iterator<Item = RecordId> {
        let leaves = self.highs.len() / 2;
        std::iter::from_fn(move || {
            let last = count.checked_sub(1).filter(|&last| self.rows[last].1 >= prefix)?;
            let mut node = leaves + last;
            while self.highs[node] < prefix {
                node = (node >> node.trailing_zeros()) - 1;
            }
            while node < leaves {
                node = 2 * node + usize::from(self.highs[2 * node + 1] >= prefix);
            }
            count = node - leaves;
            Some(self.rows[count].0)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn search_agrees_with_a_linear_scan() {
        let probes = Vec::from_iter((0..70).map(SortKeyPrefix::from));
        for interval_count in 0..40 {
            // The bounds include nested, duplicate, single-point and empty intervals.
            let create_interval = |record: RecordId| {
                let low = i64::from(record * 17 % 31 + 2);
                Interval { low: low.into(), high: (low + i64::from(record * record % 23) - 1).into(), record }
            };
            let intervals = Vec::from_iter((0..interval_count).map(create_interval));
            let index = IntervalIndex::new((0..interval_count).map(create_interval).collect());
            for (&probe, count) in probes.iter().zip(index.count_lower_bounds_at_most(&probes)) {
                let mut actual = Vec::from_iter(index.find_overlapping_records(count, probe));
                actual.sort_unstable();
                let matches = intervals.iter().filter(|interval| (interval.low..=interval.high).contains(&probe));
                let expected = Vec::from_iter(matches.map(|interval| interval.record));
                assert_eq!(actual, expected, "{interval_count} intervals, probe {}", i64::from(probe));
            }
        }
    }
}
