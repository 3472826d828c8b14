//! The machine-readable form of a task's error, which the task prints for the client that launched it.
//!
//! A record is one line of stderr. It starts with the run's random token, so neither an input nor a file name can
//! forge one, even where Hadoop copies them to its log.

use crate::error::message::parse_split_name;
use crate::error::{Error, ErrorKind, SourceLocation};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// The job setting that carries the token.
pub const TOKEN_SETTING: &str = "mapjoin.error.token";

const PREFIX: &str = "mapjoin-error";

/// The errors after which the client may rerun a job, with the exit status of a task that prints their record. The
/// status reaches the client even on a cluster that does not aggregate logs.
const RETRY_EXIT_STATUSES: [(ErrorKind, u8); 4] = [
    (ErrorKind::MalformedRow, 3),
    (ErrorKind::InvalidUtf8Output, 4),
    (ErrorKind::OutOfMemory, 5),
    (ErrorKind::DirectIo, 6),
];

#[derive(Clone, Debug, PartialEq)]
pub struct ErrorRecord {
    /// From `ErrorKind::code`.
    pub code: String,
    /// Set if the error is in a split whose line numbers are not those of its file.
    pub split_line: Option<SplitLineLocation>,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SplitLineLocation {
    pub file: String,
    pub split_start: u64,
    /// Counted from 1 at `split_start`.
    pub line: u64,
}

impl SplitLineLocation {
    /// Returns a shell pipeline that selects the line from the file's text.
    pub fn format_shell_pipeline(&self) -> String {
        format!("tail -c +{} | sed -n '{}{{p;q}}'", self.split_start + 1, self.line)
    }
}

pub fn get_retry_exit_status(kind: ErrorKind) -> Option<u8> {
    RETRY_EXIT_STATUSES.iter().find(|(known, _)| *known == kind).map(|(_, status)| *status)
}

pub fn get_retry_error_kind(exit_status: u8) -> Option<ErrorKind> {
    RETRY_EXIT_STATUSES.iter().find(|(_, known)| *known == exit_status).map(|(kind, _)| *kind)
}

impl ErrorRecord {
    pub fn new(error: &anyhow::Error) -> Self {
        let split_line = match error.downcast_ref::<Error>().and_then(|error| error.location.as_ref()) {
            Some(&SourceLocation::Line { ref file, line }) => parse_split_name(file)
                .map(|(file, split_start)| SplitLineLocation { file: file.into(), split_start, line }),
            _ => None,
        };
        Self { code: ErrorKind::from_error(error).code().into(), split_line, message: format!("{error:#}") }
    }

    /// Returns the line, with its terminator.
    pub fn encode(&self, token: &str) -> String {
        let encode_text = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
        let mut record = format!("{PREFIX} {token} code={}", self.code);
        if let Some(SplitLineLocation { file, split_start, line }) = &self.split_line {
            record += &format!(" file={} start={split_start} line={line}", encode_text(file));
        }
        format!("{record} message={}\n", encode_text(&self.message))
    }

    pub fn decode(line: &str, token: &str) -> Option<Self> {
        let fields = line.strip_prefix(PREFIX)?.strip_prefix(' ')?.strip_prefix(token)?.strip_prefix(' ')?;
        let get_text = |name: &str| {
            let value = fields.split(' ').find_map(|field| field.strip_prefix(name)?.strip_prefix('='))?;
            Some(percent_decode_str(value).decode_utf8_lossy().into_owned())
        };
        let get_number = |name| get_text(name)?.parse().ok();
        Some(Self {
            code: get_text("code")?,
            split_line: get_text("file").and_then(|file| {
                Some(SplitLineLocation { file, split_start: get_number("start")?, line: get_number("line")? })
            }),
            message: get_text("message")?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::message::format_split_name;

    fn build_record(message: &str) -> ErrorRecord {
        let name = format_split_name("hdfs://nn/a line=1 b.csv", 77);
        ErrorRecord::new(&Error::invalid_data(message).with_line(&name, 3).into())
    }

    #[test]
    fn text_cannot_add_fields_or_lines() {
        let record = build_record("\"x code=malformed-row\"\nmapjoin-error token code=io message=é");
        let encoded = record.encode("token");
        assert_eq!(encoded.lines().count(), 1);
        assert_eq!(ErrorRecord::decode(encoded.trim_end(), "token"), Some(record));
    }

    #[test]
    fn record_with_another_token_is_ignored() {
        assert_eq!(ErrorRecord::decode(build_record("").encode("token2").trim_end(), "token"), None);
    }

    #[test]
    fn filter_counts_lines_from_the_start_of_the_split() {
        assert_eq!(build_record("").split_line.unwrap().format_shell_pipeline(), "tail -c +78 | sed -n '3{p;q}'");
    }
}
