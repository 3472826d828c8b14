//! Executes operator chains: builds their join tables, scans their input, and finalises each pipeline in order.

use super::config::ExecutionConfig;
use super::driver::WorkerState;
use super::group_state::{GlobalGroupState, LocalGroupState, PipelineBreakerOutput};
use super::join::build::{BuildSink, JoinTableBuilder};
use super::join::table::JoinHashTable;
use super::limit::{RowLimit, RowLimitReachedError};
use super::memory::MemoryPool;
use super::output_buffer::{ChunkReceiver, OutputBuffer, OutputChunk};
use super::parallel;
use super::parallel::lock_mutex;
use super::parallel_scan::ParallelScan;
use super::pipeline::Pipeline;
use super::scan::ScanWorker;
use super::sink::{ResultSink, SinkFactory};
use crate::error::diagnostics::Diagnostics;
use crate::formats::source::DataSource;
use crate::physical::{OperatorChain, PhysicalJoin, PhysicalPlan};
use crate::vector::string::PaddedBuffer;
use anyhow::Result;
use std::ops::Range;
use std::sync::{Arc, Mutex};

/// The destination of the encoded result rows and of progress updates.
pub trait OutputStream: Send {
    /// Writes `bytes`, which holds only complete rows.
    fn write(&mut self, bytes: &[u8]) -> Result<()>;

    fn add_lines_read(&mut self, lines_read: u64);
}

/// Statistics of a completed execution.
pub struct ExecutionStats {
    pub table_bytes: usize,
}

/// Executes `plan` and writes its result to `output`. Row diagnostics are merged into those of each of `inputs`.
pub fn execute_plan(
    plan: &PhysicalPlan,
    inputs: &mut [impl DataSource],
    config: &ExecutionConfig,
    output: &mut dyn OutputStream,
) -> Result<ExecutionStats> {
    let memory_pool = MemoryPool::new(config.memory);
    let inputs = inputs.iter_mut().map(|input| input as &mut dyn DataSource).collect();
    let mut executor = Executor { inputs, config, memory_pool: &memory_pool, output, table_bytes: 0 };
    match executor
        .execute_chain(&plan.chain, &|| Box::new(ResultSink::new(plan)), &mut |chunk, output| output.write(chunk.bytes))
    {
        Err(error) if !error.is::<RowLimitReachedError>() => Err(error),
        _ => Ok(ExecutionStats { table_bytes: executor.table_bytes }),
    }
}

/// The state that all operator chains of one plan share.
struct Executor<'a> {
    inputs: Vec<&'a mut dyn DataSource>,
    config: &'a ExecutionConfig,
    memory_pool: &'a MemoryPool,
    output: &'a mut dyn OutputStream,
    /// The total size of the join build sides that have been built so far.
    table_bytes: usize,
}

/// Receives the output of a chain's sink, in input order.
type ChunkConsumer<'a> = dyn FnMut(OutputChunk, &mut dyn OutputStream) -> Result<()> + Send + 'a;

impl Executor<'_> {
    /// Executes the build side of `plan`, and indexes its rows.
    fn build_join_table<'plan>(&mut self, plan: &'plan PhysicalJoin) -> Result<JoinHashTable<'plan>> {
        let sink = BuildSink::new(plan);
        let mut builder = JoinTableBuilder::new(&sink, self.config.table_limit_mb, self.table_bytes);
        self.execute_chain(&plan.build, &|| Box::new(&sink), &mut |chunk, _| builder.append_chunk(&chunk))?;
        self.table_bytes += builder.memory_size();
        builder.finish(self.inputs[plan.build.scan.input].diagnostics_mut())
    }

    fn execute_chain(
        &mut self,
        chain: &OperatorChain,
        create_sink: &SinkFactory,
        receive: &mut ChunkConsumer,
    ) -> Result<()> {
        let pipelines = Pipeline::build_pipelines(chain, &mut |join| self.build_join_table(join))?;
        let (config, memory_pool) = (self.config, self.memory_pool);
        let create_states = |range: Range<usize>| {
            let states =
                pipelines[range].iter().flat_map(|pipeline| GlobalGroupState::new(pipeline, config, memory_pool));
            Vec::from_iter(states.map(Arc::new))
        };
        // The leading partition-local pipelines get new state for each split. The later ones keep theirs until the end.
        let local_count = pipelines.iter().take_while(|pipeline| pipeline.is_partition_local).count();
        let global_states = create_states(local_count..pipelines.len());
        let create_worker = |pipeline: usize| {
            WorkerState::new(&pipelines[pipeline..], &global_states[pipeline - local_count..], create_sink())
        };
        let needs_input_order = pipelines[0].is_streaming || pipelines[0].is_combiner() && local_count == 0;
        let threads = if needs_input_order { 1 } else { config.threads };
        let output = &mut *self.output;
        let receive: &mut ChunkReceiver = &mut |chunk| {
            output.add_lines_read(chunk.line_count);
            receive(chunk, output)
        };
        let input = &mut self.inputs[chain.scan.input];
        input.set_thread_count(threads);

        // Between splits, every worker is at the first pipeline that is not partition-local.
        let (idle_workers, idle_scanners) = (Mutex::new(Vec::new()), Mutex::new(Vec::new()));
        let mut row_limit = chain.limit.clone().map(RowLimit);
        while !row_limit.as_ref().is_some_and(RowLimit::is_reached)
            && let Some(source) = input.open_next_split()?
        {
            let split_states = create_states(0..local_count);
            let start_worker = |pipeline: usize| {
                let mut worker = lock_mutex(&idle_workers).pop().unwrap_or_else(|| create_worker(local_count));
                worker.prepend_pipelines(&pipelines[pipeline..], &split_states[pipeline..]);
                worker
            };
            let scan = ParallelScan {
                threads,
                limits: input.bad_row_limits(),
                diagnostics: input.diagnostics_mut(),
                row_limit: row_limit.as_mut(),
                receive,
            };
            let create_scanner = || ScanWorker::new(&chain.scan, start_worker(0), config);
            let scanners =
                scan.scan_blocks(&*source, || lock_mutex(&idle_scanners).pop().unwrap_or_else(create_scanner))?;
            if local_count == 0 {
                lock_mutex(&idle_scanners).extend(scanners);
                continue;
            }
            let mut workers = Vec::from_iter(scanners.into_iter().map(|scanner| scanner.worker));
            for index in 1..=local_count {
                workers =
                    finalize_pipeline(workers, &|| start_worker(index), threads, receive, input.diagnostics_mut())?;
            }
            lock_mutex(&idle_workers).extend(workers);
        }

        let mut workers = std::mem::take(&mut *lock_mutex(&idle_workers));
        workers.extend(lock_mutex(&idle_scanners).drain(..).map(|scanner| scanner.worker));
        // An ungrouped aggregate outputs one row even if there were no input files.
        workers.resize_with(workers.len().max(1), || create_worker(local_count));
        for index in local_count + 1..pipelines.len() {
            workers = finalize_pipeline(workers, &|| create_worker(index), threads, receive, input.diagnostics_mut())?;
        }
        workers.iter_mut().try_for_each(|worker| finish_sink(worker, receive))
    }
}

/// Emits the rows that the sink of `worker` has buffered.
fn finish_sink(worker: &mut WorkerState, receive: &mut ChunkReceiver) -> Result<()> {
    let receive = Mutex::new(receive);
    let emit = |bytes: &[u8]| lock_mutex(&receive)(OutputChunk::from_bytes(bytes));
    let mut out = OutputBuffer::new(PaddedBuffer::default(), &emit);
    worker.finish_sink(&mut out)?;
    if out.bytes.len() > 0 { out.flush() } else { Ok(()) }
}

/// Combines the `workers`' group tables for their current pipeline, and pushes the results through the next pipeline.
fn finalize_pipeline<'a>(
    mut workers: Vec<WorkerState<'a>>,
    create_worker: &dyn Fn() -> WorkerState<'a>,
    threads: usize,
    receive: &mut ChunkReceiver,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<WorkerState<'a>>> {
    let local_states = workers.iter_mut().map(WorkerState::finish_pipeline).collect();
    let partitions = LocalGroupState::combine_local_states(local_states, threads)?;
    workers.resize_with(workers.len().max(threads.min(partitions.len())), create_worker);
    let sort_threads = if partitions.len() == 1 { threads } else { 1 };
    let (receive, diagnostics) = (Mutex::new(receive), Mutex::new(diagnostics));
    let flush = |bytes: &[u8]| lock_mutex(&receive)(OutputChunk::from_bytes(bytes));
    parallel::run_tasks(&mut workers, partitions, |worker, partition| {
        let (mut groups, _reservation) = partition.finalize_groups()?;
        let mut out = OutputBuffer::new(PaddedBuffer::default(), &flush);
        let mut driver = worker.create_driver(&mut out);
        groups.drain_results(sort_threads, &mut |columns| driver.push_columns(columns))?;
        out.flush()?;
        lock_mutex(&diagnostics).merge_counts(out.diagnostics);
        Ok(())
    })?;
    Ok(workers)
}
