//! Builds a join's hash table: encodes each build-side row as a record of its key and columns, then indexes them.

use super::interval_index::{Interval, IntervalIndex};
use super::key_membership::KeyMembershipSet;
use super::keys;
use super::table::{JoinHashTable, is_membership_test};
use crate::error::diagnostics::{Counter, Diagnostics};
use crate::error::message::quote_value;
use crate::error::{Error, SuggestedFix};
use crate::execution::batch::{Batch, evaluate_expr};
use crate::execution::output_buffer::{OutputBuffer, OutputChunk};
use crate::execution::parallel::lock_mutex;
use crate::execution::sink::Sink;
use crate::expr::{BatchDiagnostics, ColumnRef};
use crate::logical::DuplicateKeyPolicy;
use crate::physical::{PhysicalJoin, PhysicalOperator, RangeKey};
use crate::vector::hash_table::{
    DirectIndex, DuplicateRecordPolicy, HashTable, HashedKeys, KeySet, MAX_RECORD_BYTES, NO_RECORD, RecordBuffer,
    RecordId, TagMode,
};
use crate::vector::sort_key::{self, SortOrder};
use crate::vector::string::{PaddedBuffer, ScratchArena, StringVector};
use crate::vector::{
    Column, ColumnValues, NullMask, PhysicalType, StringContentGuarantee, prefetch_selected_item, row_encoding,
    select_rows,
};
use anyhow::{Context, Result, bail, ensure};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

const DEFAULT_LIMIT_MB: u32 = 1024;

/// The error for a build side that takes the total size of all build sides over `limit_mb`.
#[derive(Debug)]
pub struct BuildSideTooLargeError {
    pub input: usize,
    pub limit_mb: u32,
    path: String,
}

impl std::fmt::Display for BuildSideTooLargeError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { path, limit_mb, .. } = self;
        write!(
            formatter,
            "{path}: the join tables exceed the limit of {limit_mb} MiB; raise --max-table-mb, or put the larger input on stdin"
        )
    }
}

impl std::error::Error for BuildSideTooLargeError {}

/// Encodes build-side rows as records. Until it is indexed, a record's tag is its line number within its block.
/// All threads share one instance.
pub struct BuildSink<'a> {
    plan: &'a PhysicalJoin,
    /// Whether any string contains a tab or a line break.
    has_separators: AtomicBool,
    has_null_key: AtomicBool,
    row_count: AtomicUsize,
    known_keys: Mutex<KeyMembershipSet>,
}

impl<'plan> BuildSink<'plan> {
    pub fn new(plan: &'plan PhysicalJoin) -> Self {
        Self {
            plan,
            has_separators: false.into(),
            has_null_key: false.into(),
            row_count: 0.into(),
            known_keys: KeyMembershipSet::new().into(),
        }
    }

    fn write_records(&self, columns: Vec<Column>, tags: impl Iterator<Item = u32>, out: &mut PaddedBuffer) {
        if columns[1..].iter().any(Column::contains_separators) {
            self.has_separators.store(true, Relaxed);
        }
        RecordBuffer::encode_records(columns, tags, out);
    }

    /// The encoded key of each row of `batch`, and the mask of the NULL keys.
    fn encode_keys<'a>(&self, batch: &mut Batch<'a>) -> (StringVector<'a>, NullMask) {
        let columns = batch.get_columns(&self.plan.build_keys);
        let Some(normalization) = self.plan.normalization else {
            let nulls = NullMask::union_all(columns.iter().map(|column| &column.nulls));
            let keys = if columns.is_empty() {
                StringVector::new_empty(batch.len())
            } else {
                row_encoding::encode_keys(columns, batch.scratch)
            };
            return (keys, nulls);
        };
        let mut fields = Vec::from_iter(columns.into_iter().map(Column::into_strings));
        keys::trim_fields(&mut fields);
        keys::normalize_fields(&mut fields, normalization, batch.scratch);
        let is_absent = |row: usize| fields.iter().any(|field| keys::is_null_field(field.get(row)));
        let nulls = NullMask::from_flags((0..batch.len()).map(is_absent));
        (keys::encode_key(fields, batch.scratch), nulls)
    }

    /// Creates the record buffer, with the sentinel record for no match.
    fn create_record_buffer(&self) -> RecordBuffer {
        let scratch = ScratchArena::default();
        let null = &mut |column: ColumnRef| Column::new_null(column.physical_type, 1);
        let mut no_match = vec![Column::new_null(PhysicalType::Text, 1)];
        no_match.extend(
            self.plan
                .build_projections
                .iter()
                .map(|(_, expr)| evaluate_expr(expr, 1, &scratch, &mut BatchDiagnostics::default(), null)),
        );
        let mut records = RecordBuffer::new(no_match.len(), TagMode::Tagged);
        self.write_records(no_match, [NO_RECORD].into_iter(), &mut records.buffer);
        records
    }
}

impl Sink for &BuildSink<'_> {
    fn consume_batch<'a>(&'a mut self, mut batch: Batch<'a>, out: &mut OutputBuffer) -> Result<()> {
        if is_membership_test(self.plan) {
            let keys = batch.get_columns(&self.plan.build_keys);
            self.has_null_key.fetch_or(keys.iter().any(|key| key.nulls.has_nulls()), Relaxed);
            self.row_count.fetch_add(batch.len(), Relaxed);
            return lock_mutex(&self.known_keys).insert(&keys);
        }
        let mut batch_diagnostics = BatchDiagnostics::default();
        let cells = Vec::from_iter(
            self.plan.build_projections.iter().map(|(_, expr)| batch.evaluate_expr(expr, &mut batch_diagnostics)),
        );
        let valid_rows = batch.report_diagnostics(&mut batch_diagnostics, &mut out.diagnostics)?;

        let (keys, absent) = self.encode_keys(&mut batch);
        if absent.has_nulls() {
            self.has_null_key.store(true, Relaxed);
        }
        let line_numbers = batch.get_line_numbers();
        let selection = select_rows(0..batch.len(), |row| {
            let is_valid = valid_rows.as_ref().is_none_or(|valid_rows| valid_rows.binary_search(&(row as u32)).is_ok());
            let has_key = !absent.is_null(row);
            if is_valid && !has_key {
                out.diagnostics.increment_counter(Counter::EmptyKey, 1, line_numbers[row].into(), String::new);
            }
            is_valid && has_key
        });

        let mut columns = vec![ColumnValues::Text(keys, StringContentGuarantee::Arbitrary).into()];
        columns.extend(cells);
        if selection.len() < batch.len() {
            columns = columns.iter().map(|column: &Column| column.take(&selection)).collect();
        }
        self.row_count.fetch_add(selection.len(), Relaxed);
        self.write_records(columns, selection.iter().map(|&row| line_numbers[row as usize]), &mut out.bytes);
        out.flush_if_full()
    }

    fn write_unaggregated_rows<'a>(&mut self, _: Vec<Column<'a>>, _: &Batch<'a>, _: &mut OutputBuffer) -> Result<()> {
        unreachable!("a build side has no partial aggregate or top N")
    }

    fn record_keys(&mut self, batch: &mut Batch) -> Result<()> {
        let keys = batch.get_columns(&self.plan.build_keys);
        lock_mutex(&self.known_keys).insert(&keys)
    }
}

/// A build side under construction.
enum BuildState {
    Rows {
        records: RecordBuffer,
        blocks: Vec<BuildBlockLocation>,
    },
    /// For a join that outputs no build-side columns. The second field is scratch space for one chunk's records.
    DistinctKeys(KeySet, RecordBuffer),
}

/// The input file and line offset of the records from `first_record` on.
struct BuildBlockLocation {
    first_record: usize,
    path: String,
    lines_before: u64,
}

impl BuildState {
    fn new(sink: &BuildSink) -> Self {
        let plan = sink.plan;
        if !plan.kind.outputs_build_columns() && plan.residual.is_none() && plan.duplicates != DuplicateKeyPolicy::Error
        {
            return Self::DistinctKeys(KeySet::without_ids(), RecordBuffer::new(1, TagMode::Tagged));
        }
        Self::Rows { records: sink.create_record_buffer(), blocks: Vec::new() }
    }

    fn memory_size(&self, rows: usize) -> usize {
        match self {
            Self::Rows { records, .. } => records.buffer.len() + HashTable::estimate_memory_size(rows),
            Self::DistinctKeys(keys, _) => keys.memory_size(),
        }
    }

    fn append_chunk(&mut self, chunk: &OutputChunk) -> Result<()> {
        match self {
            Self::Rows { records, blocks } => {
                let first_record = records.buffer.len();
                let fits = first_record + chunk.bytes.len() <= MAX_RECORD_BYTES;
                ensure!(fits, "a join table is limited to {} MiB", MAX_RECORD_BYTES >> 20);
                blocks.push(BuildBlockLocation {
                    first_record,
                    path: chunk.path.into(),
                    lines_before: chunk.lines_before,
                });
                let reserved = records.buffer.try_reserve(chunk.bytes.len());
                reserved.context("cannot allocate memory for a join table that is within --max-table-mb")?;
                records.buffer.push(chunk.bytes);
            }
            Self::DistinctKeys(keys, chunk_records) => {
                chunk_records.buffer.clear();
                chunk_records.buffer.push(chunk.bytes);
                let mut next = 0;
                while let Some(batch) = chunk_records.read_record_batch(&mut next) {
                    keys.insert(&HashedKeys::new(chunk_records.get_keys(&batch)))?;
                }
            }
        }
        Ok(())
    }
}

/// The number of build-side rows whose key repeats an earlier row's, and the first such row.
struct DuplicateKeyStats {
    row_count: u64,
    first: RecordId,
    line_in_block: u32,
}

/// Collects the output of a `BuildSink` in input order, and indexes it.
pub struct JoinTableBuilder<'sink, 'a> {
    sink: &'sink BuildSink<'a>,
    state: BuildState,
    limit_mb: u32,
    available_bytes: usize,
}

impl<'sink, 'a> JoinTableBuilder<'sink, 'a> {
    /// `limit_mb` applies to all join tables together, of which the earlier ones take `used_bytes`.
    pub fn new(sink: &'sink BuildSink<'a>, limit_mb: Option<u32>, used_bytes: usize) -> Self {
        let limit_mb = limit_mb.unwrap_or(DEFAULT_LIMIT_MB);
        let available_bytes = ((limit_mb as usize) << 20).saturating_sub(used_bytes);
        Self { sink, state: BuildState::new(sink), limit_mb, available_bytes }
    }

    /// The size in bytes that the table will have, including its index.
    pub fn memory_size(&self) -> usize {
        self.state.memory_size(self.sink.row_count.load(Relaxed)) + lock_mutex(&self.sink.known_keys).memory_size()
    }

    /// Appends the records in `chunk`. Fails with `BuildSideTooLargeError` if the limit is exceeded.
    pub fn append_chunk(&mut self, chunk: &OutputChunk) -> Result<()> {
        self.state.append_chunk(chunk).with_context(|| chunk.path.to_owned())?;
        if self.memory_size() > self.available_bytes {
            let input = self.sink.plan.build.scan.input;
            bail!(BuildSideTooLargeError { input, path: chunk.path.into(), limit_mb: self.limit_mb });
        }
        Ok(())
    }

    /// Builds the index. Duplicate keys are counted in `diagnostics`, which belongs to the build side's input.
    pub fn finish(self, diagnostics: &mut Diagnostics) -> Result<JoinHashTable<'a>> {
        let Self { sink, state, .. } = self;
        let (plan, row_count) = (sink.plan, sink.row_count.load(Relaxed));
        let table = match state {
            BuildState::DistinctKeys(keys, _) => {
                JoinHashTable { min_record_bytes: 1, ..JoinHashTable::new(plan, keys.records, keys.table) }
            }
            BuildState::Rows { records, blocks } => {
                let mut table = JoinHashTable::new(plan, records, HashTable::new(0, 0)?);
                if let Some(range) = &plan.range {
                    table.build_interval_index(range);
                } else if let Some(duplicates) = table.build_hash_index(row_count)? {
                    table.apply_duplicate_policy(&duplicates, &blocks, diagnostics)?;
                }
                table
            }
        };
        let records_keys = plan.build.operators.iter().any(|operator| matches!(operator, PhysicalOperator::RecordKeys));
        let known_keys = std::mem::replace(&mut *lock_mutex(&sink.known_keys), KeyMembershipSet::new());
        Ok(JoinHashTable {
            has_separators: sink.has_separators.load(Relaxed),
            has_null_key: sink.has_null_key.load(Relaxed),
            is_empty: row_count == 0,
            known_keys: (records_keys || is_membership_test(plan)).then_some(known_keys),
            ..table
        })
    }
}

impl<'a> JoinHashTable<'a> {
    fn new(plan: &'a PhysicalJoin, records: RecordBuffer, index: HashTable) -> Self {
        Self {
            plan,
            records,
            index,
            direct: None,
            intervals: None,
            known_keys: None,
            is_empty: false,
            has_null_key: false,
            has_separators: false,
            has_duplicate_keys: false,
            min_record_bytes: usize::MAX,
            max_record_bytes: 0,
            integer_keys: OnceLock::new(),
        }
    }

    fn build_interval_index(&mut self, key: &RangeKey) {
        let mut ranges = Vec::new();
        for batch in self.records.iter_batches() {
            let [lows, highs] = [key.low, key.high].map(|column| {
                let cell = self
                    .plan
                    .build_projections
                    .iter()
                    .position(|(cell, _)| *cell == column)
                    .expect("both bounds are build-side columns");
                self.records.decode_column(&batch, cell + 1, column.physical_type)
            });
            let nulls = NullMask::union_all([&lows.nulls, &highs.nulls]);
            let [lows, highs] = [lows, highs].map(|ends| sort_key::encode_prefixes(ends, SortOrder::Ascending));
            for (row, &record) in batch.iter().enumerate().filter(|(row, _)| !nulls.is_null(*row)) {
                self.max_record_bytes =
                    self.max_record_bytes.max((self.records.find_next_record(record) - record) as usize);
                self.min_record_bytes =
                    self.min_record_bytes.min((self.records.find_next_record(record) - record) as usize);
                ranges.push(Interval { low: lows[row], high: highs[row], record });
            }
        }
        self.intervals = Some(IntervalIndex::new(ranges));
    }

    /// Inserts all `rows` records into the index, and chains the records that have equal keys.
    fn build_hash_index(&mut self, rows: usize) -> Result<Option<DuplicateKeyStats>> {
        let Self { records, index, direct, .. } = self;
        if let [ColumnRef { physical_type: PhysicalType::Number, .. }] = self.plan.build_keys[..] {
            *direct = DirectIndex::try_from_keys(
                records.iter_batches().map(|batch| DirectIndex::decode_keys(records, &batch)),
            );
        }
        if direct.is_none() {
            *index = HashTable::new(rows, records.buffer.len())?;
        }
        let on_duplicate = if self.plan.duplicates == DuplicateKeyPolicy::First {
            DuplicateRecordPolicy::KeepFirst
        } else {
            DuplicateRecordPolicy::KeepLast
        };
        let mut duplicates: Option<DuplicateKeyStats> = None;
        let mut next = records.find_next_record(NO_RECORD);
        while let Some(batch) = records.read_record_batch(&mut next) {
            let previous_records: Vec<RecordId> = match direct {
                Some(direct) => {
                    let keys = DirectIndex::decode_keys(records, &batch).into_iter().zip(&batch);
                    keys.map(|(key, &record)| std::mem::replace(direct.slot_mut(key), record)).collect()
                }
                None => {
                    let hashes = index.prefetch_key_buckets(records.get_keys(&batch)).into_iter().zip(&batch);
                    hashes.map(|(hash, &record)| index.insert(records, record, hash, on_duplicate)).collect()
                }
            };
            let ends = batch[1..].iter().chain([&next]);
            for (position, ((&previous, &record), end)) in previous_records.iter().zip(&batch).zip(ends).enumerate() {
                prefetch_selected_item(records.buffer.as_padded(), &previous_records, position);
                self.min_record_bytes = self.min_record_bytes.min((end - record) as usize);
                self.max_record_bytes = self.max_record_bytes.max((end - record) as usize);
                if previous == NO_RECORD {
                    records.set_tag(record, record);
                    continue;
                }
                duplicates
                    .get_or_insert(DuplicateKeyStats {
                        row_count: 0,
                        first: record,
                        line_in_block: records.get_tag(record),
                    })
                    .row_count += 1;
                records.set_tag(record, records.get_tag(previous));
                records.set_tag(previous, record);
            }
        }
        Ok(duplicates)
    }

    fn apply_duplicate_policy(
        &mut self,
        duplicates: &DuplicateKeyStats,
        blocks: &[BuildBlockLocation],
        diagnostics: &mut Diagnostics,
    ) -> Result<()> {
        self.has_duplicate_keys = matches!(self.plan.duplicates, DuplicateKeyPolicy::All | DuplicateKeyPolicy::Count);
        if !matches!(self.plan.duplicates, DuplicateKeyPolicy::Error | DuplicateKeyPolicy::Count) {
            return Ok(());
        }
        let block = &blocks[blocks.partition_point(|block| block.first_record <= duplicates.first as usize) - 1];
        let path = &block.path;
        let line = block.lines_before + u64::from(duplicates.line_in_block);
        let fields = keys::decode_key(self.records.get_keys(&[duplicates.first]), self.plan.probe_keys.len());
        let key = fields.iter().map(|field| quote_value(field.get(0))).collect::<Vec<_>>().join(", ");
        if self.plan.duplicates == DuplicateKeyPolicy::Error {
            let error = Error::invalid_data(format!("duplicate build-side key {key}")).with_line(path, line);
            bail!(error.with_suggestion(SuggestedFix::Duplicates, "to allow that"));
        }
        let example = Error::invalid_data(format!("{key}; each match outputs a row"))
            .with_suggestion(SuggestedFix::Duplicates, "to choose");
        diagnostics.increment_counter_with_error(Counter::DuplicateKey, duplicates.row_count, path, line, example);
        Ok(())
    }
}
