//! Memory accounting for aggregates and top N.

use crate::error::{Error, ErrorKind, SuggestedFix};
use anyhow::{Result, bail};
use rustix::process::{Resource, getrlimit};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const MIB: usize = 1 << 20;

/// Usage up to this size is always allowed, so a small job does not query the operating system.
const MIN_DEFAULT_LIMIT: usize = 4 * MIB;

#[derive(Clone, Copy)]
pub enum MemoryLimit {
    /// A limit in MiB.
    Explicit(usize),
    /// Derived from the available memory, the cgroup, `ulimit` and, if set, `container_mb`.
    Auto { container_mb: Option<usize> },
}

/// The memory limit, and the total size of all threads' reservations.
pub struct MemoryPool {
    limit: MemoryLimit,
    detected_limit: OnceLock<usize>,
    used: AtomicUsize,
}

/// The bytes that one consumer has reserved from a `MemoryPool`. They are released on drop.
pub struct MemoryReservation<'a> {
    pool: &'a MemoryPool,
    bytes: usize,
}

impl MemoryPool {
    pub fn new(limit: MemoryLimit) -> Self {
        Self { limit, detected_limit: OnceLock::new(), used: AtomicUsize::new(0) }
    }

    pub fn new_reservation(&self) -> MemoryReservation<'_> {
        MemoryReservation { pool: self, bytes: 0 }
    }

    /// The limit in bytes. An automatic limit is detected only once `used` exceeds `MIN_DEFAULT_LIMIT`.
    fn resolve_memory_limit(&self, used: usize) -> usize {
        match self.limit {
            MemoryLimit::Explicit(megabytes) => megabytes.saturating_mul(MIB),
            MemoryLimit::Auto { .. } if used <= MIN_DEFAULT_LIMIT => MIN_DEFAULT_LIMIT,
            MemoryLimit::Auto { container_mb } => {
                *self.detected_limit.get_or_init(|| detect_memory_limit(container_mb))
            }
        }
    }

    fn check_limit(&self, used: usize) -> Result<()> {
        let limit = self.resolve_memory_limit(used);
        if used > limit {
            let message = format!("the aggregate and top-N state needs more than {} MiB of memory", limit / MIB);
            bail!(Error::new(ErrorKind::OutOfMemory, message).with_suggestion(
                SuggestedFix::MaxMemoryMb,
                "if there is more, or use mapjoin hadoop, whose reducers finish one key at a time"
            ));
        }
        Ok(())
    }
}

fn detect_memory_limit(container_mb: Option<usize>) -> usize {
    let system = sysinfo::System::new().ok().map(|mut system| {
        system.refresh_memory();
        system
    });
    let available = system.as_ref().map(sysinfo::System::available_memory);
    let in_cgroup = system.and_then(|system| system.cgroup_limits()).map(|limits| limits.total_memory);
    let in_container = container_mb.map(|megabytes| (megabytes * MIB) as u64);
    let resident = [available, in_cgroup, in_container].map(|bytes| Some(bytes? / 3 * 2));
    // These limits also count the unused capacity of vectors.
    let mapped = [Resource::Data, Resource::As].map(|resource| Some(getrlimit(resource).current? / 3));
    let min_bytes = resident.into_iter().chain(mapped).flatten().filter(|&bytes| bytes > 0).min();
    min_bytes.map_or(usize::MAX, |bytes| MIN_DEFAULT_LIMIT.max(bytes as usize))
}

impl MemoryReservation<'_> {
    /// The unreserved bytes of the pool.
    pub fn available_bytes(&self) -> usize {
        self.pool.resolve_memory_limit(usize::MAX).saturating_sub(self.pool.used.load(Relaxed))
    }

    /// Sets the reservation to `bytes`. Fails if the pool then exceeds its limit.
    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        // Changes below 16 KiB are skipped, to avoid contention on the shared counter.
        if bytes.abs_diff(self.bytes) < 16 << 10 {
            return Ok(());
        }
        let change = bytes.wrapping_sub(std::mem::replace(&mut self.bytes, bytes));
        self.pool.check_limit(self.pool.used.fetch_add(change, Relaxed).wrapping_add(change))
    }
}

impl Drop for MemoryReservation<'_> {
    fn drop(&mut self) {
        self.pool.used.fetch_sub(self.bytes, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limit_applies_to_the_sum_of_reservations() {
        let pool = MemoryPool::new(MemoryLimit::Explicit(3));
        let (mut first, mut second) = (pool.new_reservation(), pool.new_reservation());
        first.resize(2 * MIB).unwrap();
        second.resize(MIB).unwrap();
        assert_eq!(first.available_bytes(), 0);
        let error = second.resize(2 * MIB).unwrap_err();
        assert!(error.to_string().contains("more than 3 MiB"), "{error}");
    }

    #[test]
    fn shrinking_and_dropping_release_memory() {
        let pool = MemoryPool::new(MemoryLimit::Explicit(4));
        let mut reservation = pool.new_reservation();
        reservation.resize(3 * MIB).unwrap();
        reservation.resize(MIB).unwrap();
        assert_eq!(reservation.available_bytes(), 3 * MIB);
        drop(reservation);
        assert_eq!(pool.new_reservation().available_bytes(), 4 * MIB);
    }

    #[test]
    fn automatic_limit_is_detected_lazily_and_respects_the_container() {
        let pool = MemoryPool::new(MemoryLimit::Auto { container_mb: Some(12) });
        let mut reservation = pool.new_reservation();
        reservation.resize(MIN_DEFAULT_LIMIT).unwrap();
        assert_eq!(pool.detected_limit.get(), None);
        assert!(reservation.resize(9 * MIB).is_err());
        assert_eq!(pool.detected_limit.get(), Some(&(8 * MIB)));
    }
}
