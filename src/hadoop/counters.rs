//! A task's reports to Hadoop: counters, which replace the summary line, and its status.

use crate::error::diagnostics::SummaryEntry;
use crate::error::message::escape_control_characters;
use rustix::time::{ClockId, clock_gettime};
use std::io::Write;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
/// More than the HDFS client's timers use within Hadoop's default timeout.
const MIN_PROGRESS_CPU_TIME: Duration = Duration::from_millis(20);

/// Returns the stderr line that adds `warning.count` to a counter in `group`.
pub fn format_counter_update(group: &str, warning: &SummaryEntry) -> String {
    format!("reporter:counter:{group},{},{}\n", truncate_counter_name(&warning.counter), warning.count)
}

/// The CPU time of this process's other threads.
fn get_worker_cpu_time() -> Duration {
    let read_clock = |clock| Duration::try_from(clock_gettime(clock)).unwrap_or_default();
    read_clock(ClockId::ProcessCPUTime).saturating_sub(read_clock(ClockId::ThreadCPUTime))
}

/// Runs `run_task`, and reports a status while that uses CPU time. Hadoop kills a task that passes no records and
/// reports nothing, so its timeout then applies only to a blocked task.
pub fn run_with_heartbeat<T>(run_task: impl FnOnce() -> T) -> T {
    let (sender, receiver) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut reported_time = Duration::ZERO;
            while receiver.recv_timeout(HEARTBEAT_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if get_worker_cpu_time() >= reported_time + MIN_PROGRESS_CPU_TIME {
                    reported_time = get_worker_cpu_time();
                    let _ = std::io::stderr().write_all(b"reporter:status:running\n");
                }
            }
        });
        let _stop_on_drop = sender;
        run_task()
    })
}

/// The name under which Hadoop keeps a counter. Hadoop truncates a long name's end, which says what was counted.
/// So a checksum replaces the middle of such a name, where the file's name is, and keeps it unique.
pub fn truncate_counter_name(description: &str) -> String {
    // Java counts UTF-16 units. The two ends hold the longest wording on either side of a file's name.
    const MAX_UNITS: usize = 64;
    const HEAD_UNITS: usize = 22;
    const TAIL_UNITS: usize = 34;
    let name = escape_control_characters(description).replace(',', " ");
    let units: Vec<u16> = name.encode_utf16().collect();
    if units.len() <= MAX_UNITS {
        return name;
    }
    let mut checksum = flate2::Crc::new();
    checksum.update(description.as_bytes());
    let head = String::from_utf16_lossy(&units[..HEAD_UNITS]);
    let tail = String::from_utf16_lossy(&units[units.len() - TAIL_UNITS..]);
    format!("{head}~{:06x}~{tail}", checksum.sum() >> 8)
}
