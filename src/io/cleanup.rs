//! Cleanup actions that run on drop or on a fatal signal.

use anyhow::{Context, Result};
use signal_hook::consts::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};
use signal_hook::iterator::Signals;
use std::collections::BTreeMap;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::thread;

type CleanupAction = Box<dyn FnOnce() + Send>;

/// The pending actions, in registration order.
static PENDING: Mutex<BTreeMap<u64, CleanupAction>> = Mutex::new(BTreeMap::new());

fn lock_pending_actions() -> MutexGuard<'static, BTreeMap<u64, CleanupAction>> {
    PENDING.lock().expect("the cleanup mutex is not poisoned")
}

/// Installs a handler that runs all pending actions in reverse order, then terminates the process. Idempotent.
pub fn install_signal_handler() -> Result<()> {
    static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
    if IS_INSTALLED.swap(true, Relaxed) {
        return Ok(());
    }
    // `nohup` sets SIGHUP to be ignored, and a handler would override that.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    let is_fatal = |signal: &i32| ignored.is_some_and(|mask| mask & 1 << (signal - 1) == 0);
    let others = [SIGHUP, SIGQUIT, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU].into_iter().filter(is_fatal);
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGXFSZ].into_iter().chain(others))
        .context("cannot install the signal handler")?;
    let handler = move || {
        // Once SIGXFSZ is handled, the write that raised it fails, and that error is reported.
        let Some(signal) = signals.forever().find(|&signal| signal != SIGXFSZ) else { return };
        // The lock is never released, so other threads cannot register more actions.
        let mut pending = lock_pending_actions();
        while let Some((_, action)) = pending.pop_last() {
            action();
        }
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    };
    thread::Builder::new().spawn(handler).map(drop).context("cannot install the signal handler")
}

/// Runs its action when it is dropped, or on a fatal signal.
pub struct CleanupGuard(u64);

impl CleanupGuard {
    /// Runs `setup`, which returns a value and its cleanup action. Atomic with respect to the signal handler.
    pub fn register_action<T, A: FnOnce() + Send + 'static>(
        setup: impl FnOnce() -> Result<(T, A)>,
    ) -> Result<(T, Self)> {
        let mut pending = lock_pending_actions();
        let (value, action) = setup()?;
        let id = pending.last_key_value().map_or(0, |(last, _)| last + 1);
        pending.insert(id, Box::new(action));
        Ok((value, Self(id)))
    }

    /// Unregisters the action and runs `finish` instead. The signal handler blocks until `finish` returns.
    pub fn unregister_and_run<T>(self, finish: impl FnOnce() -> T) -> T {
        let mut pending = lock_pending_actions();
        pending.remove(&self.0);
        std::mem::forget(self);
        finish()
    }
}

impl Drop for CleanupGuard {
    fn drop(&mut self) {
        let mut pending = lock_pending_actions();
        if let Some(action) = pending.remove(&self.0) {
            action();
        }
    }
}

/// Creates a private, uniquely named directory in `parent`. The guard removes it recursively.
pub fn create_temporary_directory(parent: &Path, prefix: &str) -> Result<(PathBuf, CleanupGuard)> {
    CleanupGuard::register_action(|| {
        let directory =
            tempfile::Builder::new().prefix(prefix).permissions(Permissions::from_mode(0o700)).tempdir_in(parent);
        let path =
            directory.with_context(|| format!("cannot create a temporary directory in {}", parent.display()))?.keep();
        Ok((path.clone(), move || drop(std::fs::remove_dir_all(path))))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_temporary_directory_is_private_and_removed_unless_disarmed() {
        let parent = tempfile::tempdir().unwrap();
        let (removed, guard) = create_temporary_directory(parent.path(), "job-").unwrap();
        assert_eq!(removed.metadata().unwrap().permissions().mode() & 0o777, 0o700);
        std::fs::write(removed.join("part-00000"), "row").unwrap();
        drop(guard);
        let (retained, guard) = create_temporary_directory(parent.path(), "job-").unwrap();
        guard.unregister_and_run(|| ());
        assert_eq!((removed.exists(), retained.exists()), (false, true));
    }
}
