//! Collects all values of a group, for holistic aggregates such as quantiles.

use super::{Accumulator, AggregateFunction};
use crate::vector::string::ScratchArena;
use crate::vector::{
    Column, ColumnValues, DecimalMultisets, NullMask, PREFETCH_ROWS, PhysicalType, StringContentGuarantee,
    prefetch_selected_item,
};
use prefetch_index::prefetch_index;
use std::ops::Range;

/// The initial size at which a group is compacted.
const MIN_COMPACTION_BYTES: usize = 256;

const INLINE_COPY_BYTES: usize = 16;

/// Concatenates the strings of a group in unspecified order. An empty result is NULL.
#[derive(Clone, Copy, PartialEq)]
pub enum CollectAggregate {
    Strings,
    /// Each string is an encoded decimal multiset, so duplicates can be compacted into counts.
    Multisets,
}

impl AggregateFunction for CollectAggregate {
    fn state_types(&self) -> &[PhysicalType] {
        &[PhysicalType::Text]
    }

    fn convert_rows_to_states<'a>(&self, arguments: Vec<Column<'a>>, _: usize) -> Vec<Column<'a>> {
        arguments
    }

    fn create_accumulator(&self) -> Box<dyn Accumulator> {
        let compaction_threshold = if *self == Self::Multisets { MIN_COMPACTION_BYTES } else { usize::MAX };
        Box::new(CollectAccumulator { groups: Vec::new(), bytes: 0, compaction_threshold })
    }
}

struct CollectAccumulator {
    groups: Vec<Vec<u8>>,
    bytes: usize,
    /// The size at which a group is compacted. It grows to 4 times the largest compacted size.
    compaction_threshold: usize,
}

impl CollectAccumulator {
    #[cold]
    fn compact_group(&mut self, group: usize) {
        let compacted = DecimalMultisets::compact_multiset(&self.groups[group]);
        self.bytes = self.bytes + compacted.len() - self.groups[group].len();
        self.compaction_threshold = self.compaction_threshold.max(4 * compacted.len());
        self.groups[group] = compacted;
    }
}

impl Accumulator for CollectAccumulator {
    fn merge(&mut self, groups: &[u32], group_count: usize, states: Vec<Column>) {
        self.groups.resize(group_count.max(self.groups.len()), Vec::new());
        let texts = states[0].as_strings();
        self.bytes += texts.byte_count();
        for (row, &group) in groups.iter().enumerate() {
            if let Some(&ahead) = groups.get(row + PREFETCH_ROWS / 2) {
                prefetch_selected_item(&self.groups, groups, row);
                let collected = &self.groups[ahead as usize];
                prefetch_index(collected, collected.len() + INLINE_COPY_BYTES - 1);
            }
            let collected = &mut self.groups[group as usize];
            let span = texts.spans[row];
            if span.len() <= INLINE_COPY_BYTES {
                // A fixed width is a vector move, where `memcpy` is a call.
                collected.extend_from_slice(&texts.text[span.start as usize..][..INLINE_COPY_BYTES]);
                collected.truncate(collected.len() - INLINE_COPY_BYTES + span.len());
            } else {
                collected.extend_from_slice(texts.get(row));
            }
            if collected.len() >= self.compaction_threshold {
                self.compact_group(group as usize);
            }
        }
    }

    fn export_states<'a>(&'a self, groups: Range<usize>, scratch: &'a ScratchArena) -> Vec<Column<'a>> {
        let groups = &self.groups[groups];
        let texts = scratch.build_strings_per_row(groups.len(), |row, out| out.push(&groups[row]));
        vec![Column {
            nulls: NullMask::from_empty_strings(&texts),
            values: ColumnValues::Text(texts, StringContentGuarantee::Arbitrary),
        }]
    }

    /// `bytes` counts twice, since `export_states` copies it.
    fn memory_size(&self) -> usize {
        size_of_val(&self.groups[..]) + 2 * self.bytes
    }

    /// Keeps the buffers that were over a quarter full, since the next groups probably have similar sizes.
    fn clear(&mut self) {
        self.groups.retain(|group| group.capacity() < 4 * group.len());
        self.groups.iter_mut().for_each(Vec::clear);
        self.bytes = 0;
    }
}
