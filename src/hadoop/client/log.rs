//! Parses the log of Hadoop's job client.

use super::failure::{JobFailure, JobFailureState};
use crate::error::ErrorKind;
use crate::hadoop::counters::truncate_counter_name;
use crate::hadoop::error_record::ErrorRecord;
use std::collections::HashMap;
use std::process::ExitStatus;

const MISSING_ZSTD_MESSAGE: &str = "Hadoop reads .zst input only with its native libraries, which this cluster lacks (see hadoop checknative); recompress it as .gz or .bz2, or use mapjoin local";

/// What the launcher may show while a job runs.
pub enum JobEvent<'a> {
    /// Any line of the log.
    Line(&'a str),
    Started {
        id: &'a str,
        url: Option<&'a str>,
    },
    /// Such as `map 50% reduce 0%`.
    Progress(&'a str),
}

pub enum JobOutcome {
    /// `None` if the counters are unavailable.
    Success(Option<Counters>),
    Failure(Box<JobFailure>),
}

/// The value for each counter name, summed over the counter groups.
#[derive(Default)]
pub struct Counters(HashMap<String, u64>);

#[derive(Default)]
pub(super) struct LogParser {
    /// The job's state so far. It is returned only if the client fails.
    pub failure: JobFailure,
    /// If so, the client has nothing more to report, and may wait long for a history server.
    pub has_lost_master: bool,
    has_succeeded: bool,
    counters: Option<Counters>,
    /// The line after a failed attempt's status gives the cause.
    expects_diagnostics: bool,
    attempt_diagnostics: Option<String>,
    first_error: Option<String>,
}

impl Counters {
    pub fn get(&self, description: &str) -> u64 {
        self.0.get(&truncate_counter_name(description)).copied().unwrap_or(0)
    }

    /// Hadoop's own counter of the bytes in the part files. A task that writes directly adds to one of the same name.
    pub const BYTES_WRITTEN: &str = "Bytes Written";

    pub fn get_bytes_written(&self) -> u64 {
        self.get(Self::BYTES_WRITTEN)
    }

    pub fn merge(mut self, other: Self) -> Self {
        other.0.into_iter().for_each(|(name, value)| *self.0.entry(name).or_default() += value);
        self
    }
}

impl LogParser {
    pub fn new(run_token: String) -> Self {
        Self { failure: JobFailure { run_token, ..JobFailure::default() }, ..Self::default() }
    }

    pub fn parse_line(&mut self, line: &str, report_event: &mut dyn FnMut(JobEvent)) {
        let failure = &mut self.failure;
        if let Some(record) = ErrorRecord::decode(line, &failure.run_token) {
            failure.record.get_or_insert(record);
            return;
        }
        report_event(JobEvent::Line(line));
        let find_suffix = |marker: &str| line.split_once(marker).map(|(_, suffix)| suffix.trim());
        if std::mem::take(&mut self.expects_diagnostics) && !line.trim().is_empty() {
            self.attempt_diagnostics = Some(line.strip_prefix("Error: ").unwrap_or(line).trim().into());
        }
        if line.starts_with("mapjoin: ") {
            // A task's message quotes its input, which may resemble any of the lines below.
        } else if let (Some(counters), Some(counter)) = (&mut self.counters, line.strip_prefix("\t\t")) {
            let (name, value) = counter.rsplit_once('=').unwrap_or_default();
            *counters.0.entry(name.into()).or_default() += value.parse().unwrap_or(0);
        } else if line.contains("native zStandard library not available") {
            let (code, message) = (ErrorKind::Io.code().into(), MISSING_ZSTD_MESSAGE.into());
            failure.record.get_or_insert(ErrorRecord { code, split_line: None, message });
        } else if let Some(id) = find_suffix("Submitting tokens for job: ") {
            failure.job_id = Some(id.into());
        } else if let Some(url) = find_suffix("The url to track the job: ") {
            failure.tracking_url = Some(url.into());
        } else if let Some(id) = find_suffix("Running job: ") {
            failure.job_id = Some(id.into());
            // The local runner prints a URL at which nothing listens.
            failure.tracking_url.take_if(|_| id.starts_with("job_local"));
            report_event(JobEvent::Started { id, url: failure.tracking_url.as_deref() });
        } else if let Some(mode) = find_suffix(" running in uber mode : ") {
            failure.used_uber_mode = mode == "true";
        } else if let Some(index) = line.find(" map ").filter(|_| line.contains("% reduce ")) {
            report_event(JobEvent::Progress(line[index..].trim()));
        } else if line.contains(" completed successfully") {
            self.has_succeeded = true;
        } else if let Some(state) = find_suffix(" failed with state ") {
            failure.final_state =
                Some(if state.starts_with("KILLED") { JobFailureState::Killed } else { JobFailureState::Failed });
            self.first_error.get_or_insert(format!("it ended as {state}"));
        } else if line.contains("FinalApplicationStatus=FAILED") {
            // In uber mode, a map task that fails can end the ApplicationMaster too.
            failure.final_state = Some(JobFailureState::Failed);
            self.has_lost_master = true;
            self.first_error.get_or_insert("its ApplicationMaster stopped".into());
        } else if line.contains("Job not successful") {
            // This is the only line about the job's end if the site suppresses INFO lines.
            failure.final_state.get_or_insert(JobFailureState::Failed);
            self.first_error.get_or_insert("Hadoop's log gives no cause".into());
        } else if self.has_succeeded && line.contains("Counters: ") {
            self.counters = Some(Counters::default());
        } else if line.ends_with(", Status : FAILED") {
            self.expects_diagnostics = true;
        } else if let Some(status) = find_suffix("subprocess failed with code ") {
            failure.task_exit_status = status.parse().ok();
            self.attempt_diagnostics = Some(format!("a task's program ended with status {status}"));
        } else if let Some(cause) = line.strip_prefix("java.lang.Exception: ") {
            // The local runner's form of an attempt's diagnostics.
            self.attempt_diagnostics.get_or_insert(cause.into());
        } else if let Some(error) =
            find_suffix(" ERROR ").or(line.strip_prefix("Error: ")).or(line.strip_prefix("Exception in "))
        {
            self.first_error.get_or_insert(error.into());
        }
    }

    pub fn finish(mut self, status: ExitStatus) -> JobOutcome {
        if status.success() {
            // `Counters: 0` means that they are unavailable, since every job has some.
            return JobOutcome::Success(self.counters.filter(|counters| !counters.0.is_empty()));
        }
        let diagnostics =
            self.attempt_diagnostics.filter(|_| self.failure.final_state == Some(JobFailureState::Failed));
        self.failure.hadoop_message =
            diagnostics.or(self.first_error).unwrap_or_else(|| format!("Hadoop's client ended with {status}"));
        JobOutcome::Failure(Box::new(self.failure))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::process::ExitStatusExt;

    fn parse_log(log: &str, exit_status: i32) -> JobOutcome {
        let mut parser = LogParser::new("token".into());
        log.lines().for_each(|line| parser.parse_line(line, &mut |_| ()));
        parser.finish(ExitStatus::from_raw(exit_status << 8))
    }

    fn parse_failure(log: &str) -> JobFailure {
        match parse_log(log, 1) {
            JobOutcome::Failure(failure) => *failure,
            JobOutcome::Success(_) => panic!("the exit status is 1"),
        }
    }

    #[test]
    fn zero_counters_are_unavailable() {
        let success = "INFO Job: Job job_1_1 completed successfully\n";
        assert!(matches!(parse_log(&format!("{success}INFO Job: Counters: 0\n"), 0), JobOutcome::Success(None)));
        let outcome = parse_log(&format!("{success}INFO Job: Counters: 1\n\tGroup\n\t\tBytes Written=7\n"), 0);
        assert!(matches!(outcome, JobOutcome::Success(Some(counters)) if counters.get_bytes_written() == 7));
    }

    #[test]
    fn timeout_is_the_message() {
        let failure = parse_failure(
            "INFO Job: Task Id : attempt_1, Status : FAILED\nAttemptID:attempt_1 Timed out after 600 secs\n\
            INFO Job: Job job_1_1 failed with state FAILED due to: Task failed task_1\n",
        );
        assert_eq!(failure.hadoop_message, "AttemptID:attempt_1 Timed out after 600 secs");
        assert_eq!((failure.final_state, failure.task_exit_status), (Some(JobFailureState::Failed), None));
    }

    #[test]
    fn task_message_is_not_parsed() {
        let failure = parse_failure(
            "mapjoin: in, line 1: \"subprocess failed with code 3\nmapjoin-error guess code=malformed-row message=\n",
        );
        assert_eq!((failure.task_exit_status, failure.record), (None, None));
    }
}
