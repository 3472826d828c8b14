//! Runs a list of tasks on scoped threads.

use anyhow::Result;
use std::sync::{Mutex, MutexGuard};
use std::thread;

pub fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no thread panics")
}

/// Runs `tasks` in unspecified order, on at most one thread for each of `workers`. If a spawn fails, the remaining
/// threads run its share.
pub fn run_tasks<W: Send, T: Send>(
    workers: &mut [W],
    tasks: Vec<T>,
    run_task: impl Fn(&mut W, T) -> Result<()> + Sync,
) -> Result<()> {
    let threads = workers.len().min(tasks.len());
    let Some((first, others)) = workers[..threads].split_first_mut() else { return Ok(()) };
    let queue = Mutex::new(tasks.into_iter());
    let run =
        |worker: &mut W| std::iter::from_fn(|| lock_mutex(&queue).next()).try_for_each(|task| run_task(worker, task));
    thread::scope(|scope| {
        let spawn = |worker| thread::Builder::new().spawn_scoped(scope, || run(worker));
        let handles = Vec::from_iter(others.iter_mut().flat_map(spawn));
        run(first)?;
        handles.into_iter().try_for_each(|handle| handle.join().expect("no thread panics"))
    })
}
