//! Infers the dialect options that the user has not set. Both front ends use it.

mod comments;
mod delimiter;
mod header;
mod quoting;

pub use comments::{create_possible_comment_error, is_likely_comment};
pub use header::{FirstRowClass, classify_first_row};

use super::Dialect;
use super::options::{ColumnRequirements, FileExtent, ReadOptions};
use crate::error::Error;

/// Infers the dialect of an input from `sample`, the first lines of `extent`.
pub fn sniff_dialect(
    sample: &[u8],
    options: &ReadOptions,
    requirements: &ColumnRequirements,
    extent: FileExtent,
) -> Result<Dialect, Error> {
    if extent != FileExtent::LaterSplit {
        comments::check_no_leading_comment(sample, options)?;
    }
    delimiter::DelimiterSniffer { sample, options, requirements, extent }.select_dialect()
}

/// Fails if `sample`, the first rows of any file of an input, contradicts what was inferred of `dialect`.
pub fn check_dialect(sample: &[u8], dialect: &Dialect, options: &ReadOptions) -> Result<(), Error> {
    comments::check_no_comment_rows(sample, dialect, options)?;
    quoting::check_quoting(sample, dialect, options)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The delimiter, with `"` appended if quotes are read, or `None` if the sample is ambiguous.
    fn sniff_delimiter(sample: &str) -> Option<String> {
        let requirements = ColumnRequirements { uses_every_field: true, ..ColumnRequirements::default() };
        let dialect =
            sniff_dialect(sample.as_bytes(), &ReadOptions::default(), &requirements, FileExtent::WholeFile).ok()?;
        Some(String::from_utf8(dialect.delimiter).unwrap() + if dialect.quoted { "\"" } else { "" })
    }

    #[test]
    fn rejects_delimiter_within_typed_values() {
        assert_eq!(sniff_delimiter("2024-01-05 10:00:00|7\n2024-01-05 11:30:00|8\n").unwrap(), "|");
        assert_eq!(sniff_delimiter("10.0.0.1 10:30:00 up\n10.0.0.2 10:31:00 down\n").unwrap(), " ");
        assert_eq!(sniff_delimiter("pen;1,5\nink;2,25\n").unwrap(), ";\"");
        assert_eq!(sniff_delimiter("2024-01-05T10:00:00\n2024-01-05T10:20:00\n").unwrap(), "\t");
        assert_eq!(sniff_delimiter("1,5\n2,25\n").unwrap(), ",\"");
    }

    #[test]
    fn rejects_delimiter_missing_from_first_row() {
        assert_eq!(sniff_delimiter("name;note\na;x,y\nb;z,w\n").unwrap(), ";\"");
    }

    #[test]
    fn typed_fragment_does_not_select_delimiter() {
        assert_eq!(sniff_delimiter("web|host:80\ndb|host:5432\n").unwrap(), "|");
        assert_eq!(sniff_delimiter("Apollo 13,5\nRocky 2,4\n").unwrap(), ",\"");
        assert_eq!(sniff_delimiter("1 Elm|Oslo\n2 Oak|Rome\n"), None);
        assert_eq!(sniff_delimiter("a;b,c\nd;e,f\n"), None);
    }

    #[test]
    fn quoting_is_inferred_only_from_evidence() {
        assert_eq!(sniff_delimiter("1\t\"pen\"\n2\t\"ink\"\n").unwrap(), "\t\"");
        assert_eq!(sniff_delimiter("1\tpen\n2\tcap\n3\t\"a\tb\"\n").unwrap(), "\t\"");
        assert_eq!(sniff_delimiter("1, \"Lane, Ada\"\n2, \"Moss\"\n").unwrap(), ", \"");
        assert_eq!(sniff_delimiter("1\tpen\n2\t\"Heroes\"\n").unwrap(), "\t");
        assert_eq!(sniff_delimiter("1\t\"Grand\" Hotel\n").unwrap(), "\t");
        assert_eq!(sniff_delimiter("note\n\"first\nsecond\"\nplain\n"), None);
    }
}
