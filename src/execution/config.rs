//! The configuration of one execution.

use super::memory::MemoryLimit;

/// Resource limits for one execution. None of them changes the result.
pub struct ExecutionConfig {
    pub threads: usize,
    /// The size in bytes at which a thread flushes its local group table.
    pub thread_bytes: usize,
    pub memory: MemoryLimit,
    /// The limit in MiB on all join build sides together. `None` selects the default.
    pub table_limit_mb: Option<u32>,
}
