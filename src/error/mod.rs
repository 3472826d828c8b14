//! Typed errors. They are wrapped in `anyhow::Error`, so callers can add context and still match on the kind.

pub mod diagnostics;
mod hint;
pub mod message;

pub use hint::{Hint, SuggestedFix, Suggestion};

use std::fmt;

/// What callers can match on. Nothing depends on the text of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The command line or the query is invalid. The exit status is 2.
    Usage,
    /// A value or an input cannot be used.
    Data,
    /// A row has the wrong field count or unbalanced quotes, or a header differs. Splitting a file can also cause this.
    MalformedRow,
    /// An output that must be UTF-8 is not.
    InvalidUtf8Output,
    NotFound,
    OutOfMemory,
    /// The in-process HDFS client cannot perform an operation that Hadoop's own client may be able to.
    DirectIo,
    /// Any other failure of the environment.
    Io,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SourceLocation {
    /// A one-based position in the query text. Line 0 denotes the entire query.
    Query {
        line: u64,
        column: u64,
    },
    File(String),
    /// A one-based line of an input file.
    Line {
        file: String,
        line: u64,
    },
}

/// `Display` omits the hint, whose option names only a front end knows.
#[derive(Clone, Debug, PartialEq)]
pub struct Error {
    pub kind: ErrorKind,
    pub location: Option<SourceLocation>,
    pub message: String,
    pub hint: Hint,
}

impl ErrorKind {
    /// The identifier that is passed between processes. It is stable across releases.
    pub fn code(self) -> &'static str {
        match self {
            Self::Usage => "usage",
            Self::Data => "data",
            Self::MalformedRow => "malformed-row",
            Self::InvalidUtf8Output => "invalid-utf8-output",
            Self::NotFound => "not-found",
            Self::OutOfMemory => "out-of-memory",
            Self::DirectIo => "direct-io",
            Self::Io => "io",
        }
    }

    /// The kind of the `Error` within `error`, or `Io` if there is none.
    pub fn from_error(error: &anyhow::Error) -> Self {
        error.downcast_ref::<Error>().map_or(Self::Io, |error| error.kind)
    }
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, location: None, message: message.into(), hint: Hint::default() }
    }

    pub fn invalid_usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub fn invalid_data(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Data, message)
    }

    /// Folds the context of `error` and its location into the message, and keeps its kind and hint.
    pub fn from_error_chain(error: &anyhow::Error) -> Self {
        let hint = error.downcast_ref::<Self>().map(|inner| inner.hint.clone()).unwrap_or_default();
        Self { hint, ..Self::new(ErrorKind::from_error(error), format!("{error:#}")) }
    }

    pub fn with_location(self, location: SourceLocation) -> Self {
        Self { location: Some(location), ..self }
    }

    pub fn with_file(self, file: &str) -> Self {
        self.with_location(SourceLocation::File(file.into()))
    }

    pub fn with_line(self, file: &str, line: u64) -> Self {
        self.with_location(SourceLocation::Line { file: file.into(), line })
    }

    /// Adds an alternative to the hint. See `Suggestion` for the form of `condition`.
    pub fn with_suggestion(mut self, fix: SuggestedFix, condition: &'static str) -> Self {
        self.hint.push(Suggestion { fix, condition });
        self
    }

    /// Appends `clause` to the message, after a semicolon.
    pub fn with_detail(mut self, clause: impl fmt::Display) -> Self {
        self.message = format!("{}; {clause}", self.message);
        self
    }

    /// Prepends `context` and a colon to the message.
    pub fn with_prefix(mut self, context: impl fmt::Display) -> Self {
        self.message = format!("{context}: {}", self.message);
        self
    }
}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self::invalid_data(message)
    }
}

impl fmt::Display for SourceLocation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Query { line: 0, .. } => write!(formatter, "the query"),
            Self::Query { line, column } => write!(formatter, "the query, line {line}, column {column}"),
            Self::File(file) => write!(formatter, "{file}"),
            Self::Line { file, line } => write!(formatter, "{file}, line {line}"),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if let Some(location) = &self.location {
            write!(formatter, "{location}: ")?;
        }
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn context_preserves_the_kind_and_the_hint() {
        let inner = Error::new(ErrorKind::MalformedRow, "bad quote")
            .with_line("a.csv", 7)
            .with_suggestion(SuggestedFix::Quote(false), "");
        let flat = Error::from_error_chain(&anyhow::Error::new(inner.clone()).context("the job failed"));
        assert_eq!(flat.to_string(), "the job failed: a.csv, line 7: bad quote");
        assert_eq!((flat.kind, flat.hint), (inner.kind, inner.hint));
    }

    #[test]
    fn an_untyped_error_is_io() {
        assert_eq!(ErrorKind::from_error(&anyhow::anyhow!("disk full")), ErrorKind::Io);
    }
}
