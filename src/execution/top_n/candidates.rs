//! For each group, the list of candidate rows for its top N.
//!
//! A list has a capacity of about 1.5 N, and is truncated to N by selection when it is full, so the amortised cost of a
//! row is independent of N. Between truncations, the Nth row is the threshold that rejects later rows. All lists share
//! one vector.

use super::row_buffer::{RowBuffer, SortEntry};
use crate::logical::RankFunction;
use crate::vector::value::sort_prefix::SortKeyPrefix;
use crate::vector::{Column, prefetch_selected_item, select_rows};
use anyhow::{Context, Result};
use prefetch_index::prefetch_index;
use std::ops::Range;

const PREFETCH_DISTANCE: usize = 12;

#[derive(Clone, Copy)]
struct CandidateList {
    /// The prefix of the Nth entry at the last truncation. That entry is the first in the list.
    threshold: SortKeyPrefix,
    start: u32,
    len: u32,
    capacity: u32,
}

impl CandidateList {
    const EMPTY: Self = Self { threshold: SortKeyPrefix::MAX, start: 0, len: 0, capacity: 0 };

    #[inline]
    fn entry_range(self) -> Range<usize> {
        self.start as usize..(self.start + self.len) as usize
    }
}

pub struct TopNCandidateLists {
    /// `usize::MAX` means no limit.
    limit: usize,
    ranks: RankFunction,
    lists: Vec<CandidateList>,
    entries: Vec<SortEntry>,
}

impl TopNCandidateLists {
    pub fn new(limit: Option<usize>, ranks: RankFunction) -> Self {
        Self { limit: limit.unwrap_or(usize::MAX), ranks, lists: Vec::new(), entries: Vec::new() }
    }

    pub fn memory_size(&self) -> usize {
        size_of_val(&self.lists[..]) + size_of_val(&self.entries[..])
    }

    /// Keeps the capacity, because the allocator might not reuse freed memory.
    pub fn clear(&mut self) {
        self.lists.clear();
        self.entries.clear();
    }

    pub fn get_first_group_threshold(&self) -> Option<SortKeyPrefix> {
        self.lists.first().map(|list| list.threshold).filter(|&threshold| threshold != SortKeyPrefix::MAX)
    }

    /// The rows whose prefix does not exceed the threshold of their group.
    pub fn select_candidates(&mut self, groups: &[u32], group_count: usize, prefixes: &[SortKeyPrefix]) -> Vec<u32> {
        self.lists.resize(group_count, CandidateList::EMPTY);
        select_rows(0..if self.limit == 0 { 0 } else { prefixes.len() }, |index| {
            prefetch_selected_item(&self.lists, groups, index);
            prefixes[index] <= self.lists[groups[index] as usize].threshold
        })
    }

    /// Whether `row` of `columns` has the same `prefix` as the Nth entry of `group`, but sorts after it.
    #[inline]
    pub fn is_rejected_by_tie_break(
        &self,
        group: u32,
        prefix: SortKeyPrefix,
        rows: &RowBuffer,
        columns: &[Column],
        row: usize,
    ) -> bool {
        let list = &self.lists[group as usize];
        prefix == list.threshold && {
            let (by_keys, by_tie_break) = rows.compare_candidate(columns, row, &self.entries[list.start as usize]);
            if self.ranks == RankFunction::RowNumber { by_keys.then(by_tie_break).is_ge() } else { by_keys.is_gt() }
        }
    }

    /// Inserts each of `entries` into the list of the corresponding element of `groups`, unless the threshold rejects
    /// it.
    pub fn insert_entries(
        &mut self,
        groups: &[u32],
        entries: impl Iterator<Item = SortEntry>,
        rows: &RowBuffer,
    ) -> Result<()> {
        for (index, (&group, entry)) in groups.iter().zip(entries).enumerate() {
            if let Some(&ahead) = groups.get(index + PREFETCH_DISTANCE) {
                let list = self.lists[ahead as usize].entry_range();
                prefetch_index(&self.entries, list.start);
                prefetch_index(&self.entries, list.end);
            }
            self.insert_entry(group as usize, entry, rows)?;
        }
        Ok(())
    }

    #[inline]
    fn insert_entry(&mut self, group: usize, entry: SortEntry, rows: &RowBuffer) -> Result<()> {
        let list = self.lists[group];
        let loses_tie = || match (&self.entries[list.start as usize], self.ranks) {
            (nth, RankFunction::RowNumber) => rows.compare_tied_entries(&entry, nth).is_gt(),
            (nth, _) => rows.compare_keys(&entry, nth).is_gt(),
        };
        if entry.prefix > list.threshold || entry.prefix == list.threshold && loses_tie() {
            return Ok(());
        }
        if self.has_small_limit() {
            return self.insert_entry_with_small_limit(group, entry, rows);
        }
        if list.len == list.capacity {
            self.grow_list(group)?;
        }
        let list = &mut self.lists[group];
        self.entries[list.entry_range().end] = entry;
        list.len += 1;
        if list.len == list.capacity && list.len as usize > self.limit {
            self.truncate_list(group, rows);
            // Ties may leave so little free capacity that truncation would no longer be amortised.
            let CandidateList { len, capacity, .. } = self.lists[group];
            if capacity - len <= len / 8 {
                self.grow_list(group)?;
            }
        }
        Ok(())
    }

    /// Whether N is so small that a linear search for the Nth entry on each insert is faster than truncation.
    #[inline]
    fn has_small_limit(&self) -> bool {
        self.limit <= 4 && self.ranks == RankFunction::RowNumber
    }

    #[inline]
    fn insert_entry_with_small_limit(&mut self, group: usize, entry: SortEntry, rows: &RowBuffer) -> Result<()> {
        if self.lists[group].capacity == 0 {
            self.grow_list(group)?;
        }
        let list = &mut self.lists[group];
        let entries = &mut self.entries[list.start as usize..][..self.limit];
        entries[if list.len == list.capacity { 0 } else { list.len as usize }] = entry;
        list.len = list.capacity.min(list.len + 1);
        if list.len == list.capacity {
            let nth = (0..entries.len()).max_by(|&left, &right| rows.compare_entries(&entries[left], &entries[right]));
            entries.swap(0, nth.expect("the list is not empty"));
            list.threshold = entries[0].prefix;
        }
        Ok(())
    }

    /// Increases the capacity of the list of `group`, and moves it to the end of `entries`.
    fn grow_list(&mut self, group: usize) -> Result<()> {
        let default_capacity = self.limit.saturating_add(self.limit / 2 + 1);
        let capacity = match self.lists[group].capacity as usize {
            _ if self.has_small_limit() => self.limit,
            capacity if capacity < default_capacity => (2 * capacity).max(2).min(default_capacity),
            capacity => 2 * capacity,
        };
        let list = &mut self.lists[group];
        let is_last = (list.start + list.capacity) as usize == self.entries.len();
        let start = if is_last { list.start as usize } else { self.entries.len() };
        u32::try_from(start + capacity)
            .ok()
            .context("the top-N row count exceeds the limit of 2^32 for one process")?;
        self.entries.resize(start + capacity, SortEntry { prefix: SortKeyPrefix::MAX, row: 0 });
        if !is_last {
            self.entries.copy_within(list.entry_range(), start);
        }
        list.start = start as u32;
        list.capacity = capacity as u32;
        Ok(())
    }

    /// Truncates the list of `group`, which has over `limit` entries, to those whose rank is at most `limit`.
    fn truncate_list(&mut self, group: usize, rows: &RowBuffer) {
        let list = &mut self.lists[group];
        let entries = &mut self.entries[list.entry_range()];
        let by_keys = |left: &SortEntry, right: &SortEntry| rows.compare_keys(left, right);
        let mut kept = self.limit;
        let nth = match self.ranks {
            RankFunction::RowNumber => {
                entries.select_nth_unstable_by(self.limit - 1, |left, right| rows.compare_entries(left, right));
                Some(self.limit - 1)
            }
            RankFunction::Rank => {
                let nth = *entries.select_nth_unstable_by(self.limit - 1, by_keys).1;
                for index in self.limit..entries.len() {
                    if by_keys(&entries[index], &nth).is_eq() {
                        entries.swap(index, kept);
                        kept += 1;
                    }
                }
                Some(self.limit - 1)
            }
            RankFunction::DenseRank => {
                entries.sort_unstable_by(by_keys);
                let peers = entries.chunk_by(|left, right| by_keys(left, right).is_eq()).take(self.limit);
                let sizes = Vec::from_iter(peers.map(<[SortEntry]>::len));
                kept = sizes.iter().sum();
                (sizes.len() == self.limit).then(|| kept - 1)
            }
        };
        list.len = kept as u32;
        if let Some(nth) = nth {
            entries.swap(0, nth);
            list.threshold = entries[0].prefix;
        }
    }

    /// The total number of entries in all lists.
    pub fn len(&self) -> usize {
        self.lists.iter().map(|list| list.len as usize).sum()
    }

    /// Renumbers the referenced rows of a buffer of `rows` rows densely, preserving order. Returns their old indices.
    pub fn renumber_rows(&mut self, rows: usize) -> Vec<u32> {
        let mut new_rows = vec![u32::MAX; rows];
        for entry in self.lists.iter().flat_map(|list| &self.entries[list.entry_range()]) {
            new_rows[entry.row as usize] = 0;
        }
        let old_rows = select_rows(0..rows, |row| new_rows[row] == 0);
        old_rows.iter().zip(0..).for_each(|(&old, new)| new_rows[old as usize] = new);
        for list in &self.lists {
            self.entries[list.entry_range()].iter_mut().for_each(|entry| entry.row = new_rows[entry.row as usize]);
        }
        old_rows
    }

    /// Truncates each list to the limit, and calls `sort_list` on it. No entry may be inserted afterwards.
    pub fn finalize_lists(&mut self, rows: &RowBuffer, mut sort_list: impl FnMut(&mut [SortEntry])) {
        for group in 0..self.lists.len() {
            if self.lists[group].len as usize > self.limit {
                self.truncate_list(group, rows);
            }
            sort_list(&mut self.entries[self.lists[group].entry_range()]);
        }
    }

    /// Iterates over the group IDs and their entries.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &[SortEntry])> {
        (0..).zip(self.lists.iter().map(|list| &self.entries[list.entry_range()]))
    }
}
