//! What is known about a job that did not succeed.

use super::commands::HadoopClient;
use crate::error::ErrorKind;
use crate::hadoop::error_record::{ErrorRecord, get_retry_error_kind};
use signal_hook::consts::{SIGFPE, SIGSEGV};
use std::time::Duration;

/// YARN aggregates a job's logs some seconds after the job has ended.
const LOG_FETCH_DELAYS: [Duration; 4] =
    [Duration::from_secs(1), Duration::from_secs(2), Duration::from_secs(3), Duration::from_secs(4)];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JobFailureState {
    Failed,
    Killed,
}

#[derive(Default)]
pub struct JobFailure {
    /// `None` if the job was not submitted, or if Hadoop's client ended before it.
    pub final_state: Option<JobFailureState>,
    pub tracking_url: Option<String>,
    /// In uber mode, Hadoop attempts each task only once.
    pub used_uber_mode: bool,
    /// The most specific error in the log of Hadoop's client.
    pub hadoop_message: String,
    pub(super) job_id: Option<String>,
    pub(super) run_token: String,
    /// Of the last attempt that failed.
    pub(super) task_exit_status: Option<u8>,
    pub(super) record: Option<ErrorRecord>,
    pub(super) has_fetched_logs: bool,
}

impl JobFailure {
    /// The record, if it is known without fetching the logs.
    pub fn get_error_record(&self) -> Option<&ErrorRecord> {
        self.record.as_ref()
    }

    /// Looks for the record among the lines of `reports`, unless the log has had one.
    pub fn scan_reports_for_error(&mut self, reports: &str) {
        self.record =
            self.record.take().or_else(|| reports.lines().find_map(|line| ErrorRecord::decode(line, &self.run_token)));
    }

    /// Whether a task has reported an error of `kind`, as far as is known without fetching the logs. A crash counts as
    /// `ErrorKind::DirectIo`, since a static binary can crash when it loads a node's NSS or GSSAPI library.
    pub fn has_reported_error_kind(&self, kind: ErrorKind) -> bool {
        const CRASH_STATUSES: [u8; 2] = [128 + SIGFPE as u8, 128 + SIGSEGV as u8];
        match (&self.record, self.task_exit_status) {
            (Some(record), _) => record.code == kind.code(),
            (None, Some(status)) if CRASH_STATUSES.contains(&status) => kind == ErrorKind::DirectIo,
            (None, status) => status.and_then(get_retry_error_kind) == Some(kind),
        }
    }

    /// The local runner's log includes the tasks' stderr. On YARN, the record is in the aggregated logs, if any.
    pub fn fetch_error_record(&mut self, hadoop: &HadoopClient) -> Option<&ErrorRecord> {
        let application_id = self.job_id.as_ref().filter(|id| !id.starts_with("job_local"));
        let application_id = application_id.map(|id| id.replace("job_", "application_"));
        if let Some(id) = application_id.filter(|_| self.record.is_none() && !self.has_fetched_logs) {
            self.has_fetched_logs = true;
            let record = LOG_FETCH_DELAYS.into_iter().find_map(|delay| {
                std::thread::sleep(delay);
                let mut command = hadoop.build_command("yarn", "logs");
                command.command.args(["-applicationId", &id, "-log_files", "stderr"]);
                let logs = command.run_and_capture_output().ok()?;
                logs.lines().find_map(|line| ErrorRecord::decode(line, &self.run_token))
            });
            self.record = record;
        }
        self.record.as_ref()
    }

    /// Like `has_reported_error_kind`, but it fetches the logs if no exit status is known either.
    pub fn has_error_kind(&mut self, hadoop: &HadoopClient, kind: ErrorKind) -> bool {
        if self.task_exit_status.is_none() {
            self.fetch_error_record(hadoop);
        }
        self.has_reported_error_kind(kind)
    }

    /// Whether a program reported an error, which another attempt would repeat. A timeout or a kill is not one.
    pub fn is_program_error(&mut self, hadoop: &HadoopClient) -> bool {
        // The status of a process that a signal ended is above 128.
        self.task_exit_status.is_some_and(|status| status <= 128) || self.fetch_error_record(hadoop).is_some()
    }
}
