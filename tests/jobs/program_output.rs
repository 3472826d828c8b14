//! Parses a program's output.

use crate::reference::ProgramOutput;

pub const SKIPPED: &str = "of stdin skipped as unreadable";
pub const MISSING_VALUE: &str = "of stdin skipped for having no value";

impl ProgramOutput {
    /// Asserts that the exit status is 0, and returns stdout.
    #[track_caller]
    pub fn expect_stdout(&self) -> &str {
        assert_eq!(self.status, 0, "{}", self.stderr);
        std::str::from_utf8(&self.stdout).unwrap()
    }

    #[track_caller]
    pub fn assert_data_error(&self) {
        assert_eq!(self.status, 1, "{}", self.stderr);
        assert_eq!(self.stderr.lines().count(), 1, "{}", self.stderr);
    }

    /// Returns the row count that the summary line or a counter reports for `phrase`, or 0.
    pub fn parse_row_count(&self, phrase: &str) -> usize {
        let counter = phrase.replace("skipped for having", "left out for having");
        let counter = counter.replace("skipped for an empty", "left out for an empty");
        if let Some((_, after)) = self.stderr.split_once(&format!(",Rows {counter},")) {
            return after.lines().next().unwrap().parse().unwrap();
        }
        for noun in ["row", "rows"] {
            if let Some((before, _)) = self.stderr.split_once(&format!(" {noun} {phrase}")) {
                return before.rsplit(' ').next().unwrap().replace(',', "").parse().unwrap();
            }
        }
        0
    }
}
