//! Renders hints with the option names of the flags or of SQL.

use super::flags::options::escapes::{encode_escapes, quote_argument};
use super::sql::quote_string;
use crate::error::{Error, Hint, SuggestedFix};
use crate::hadoop::WHOLE_FILE_SPLITS;

/// The front end whose options a message names.
#[derive(Clone, Copy, PartialEq)]
pub enum OptionSyntax {
    Flags,
    Sql,
}

impl OptionSyntax {
    /// The text that follows a message: "; give A if ..., or B if ...". It is empty if `hint` is.
    pub fn format_hint(self, hint: &Hint) -> String {
        let alternatives = hint.iter().filter_map(|suggestion| {
            let option = match self {
                Self::Flags => format_suggested_flag(&suggestion.fix)?,
                Self::Sql => format_sql_option(&suggestion.fix)?,
            };
            Some(format!("{option} {}", suggestion.condition).trim_end().to_owned())
        });
        match Vec::from_iter(alternatives).join(", or ") {
            none if none.is_empty() => none,
            alternatives => format!("; give {alternatives}"),
        }
    }

    /// Moves the hint of `error` into its message.
    pub fn append_hint_to_error(self, mut error: anyhow::Error) -> anyhow::Error {
        if let Some(Error { message, hint, .. }) = error.downcast_mut() {
            *message += &self.format_hint(&std::mem::take(hint));
        }
        error
    }
}

/// `None` if the flags have no such option.
fn format_suggested_flag(fix: &SuggestedFix) -> Option<String> {
    let with_value = |flag: &str, value: &[u8]| match value {
        [] => format!("{flag}="),
        _ => format!("{flag} {}", quote_argument(&encode_escapes(value, b""))),
    };
    let flag = match fix {
        SuggestedFix::Delimiter(Some(delimiter)) => &with_value("-d", delimiter),
        SuggestedFix::Delimiter(None) => "-d",
        SuggestedFix::QuotedDelimiter(delimiter) => &format!("{} --quote", with_value("-d", delimiter)),
        SuggestedFix::Quote(true) => "--quote",
        SuggestedFix::Quote(false) => "--no-quote",
        SuggestedFix::BackslashWithinQuotes => r"--escape '\x5c'",
        SuggestedFix::BackslashWithoutQuotes => r"--no-quote --escape '\x5c'",
        SuggestedFix::Comment(true) => "--comment '#'",
        SuggestedFix::Comment(false) => "--comment=",
        SuggestedFix::RowEnd(text) => &with_value("--row-end", text),
        SuggestedFix::Header(true) => "-H",
        SuggestedFix::Header(false) => "no -H",
        SuggestedFix::ColumnNames => "--columns",
        SuggestedFix::GreedyColumn => "--columns with a + after one name",
        SuggestedFix::RaggedRows => "--ragged",
        SuggestedFix::WholeLines => "--columns NAME",
        SuggestedFix::Encoding(Some(label)) => &format!("--encoding {label}"),
        SuggestedFix::Encoding(None) => "--encoding",
        SuggestedFix::NullText(text) => &with_value("--null", text),
        SuggestedFix::DecimalComma => "--decimal-comma",
        SuggestedFix::DateFormat => "--parse-date FORMAT",
        SuggestedFix::EpochMilliseconds => "--date-unit ms",
        SuggestedFix::RankByField => "--by",
        SuggestedFix::RankAsText => "--text",
        SuggestedFix::SameAggregate => "the same --count, --sum, --mean and --decimal-comma",
        SuggestedFix::Duplicates => "--duplicates all, first or last",
        SuggestedFix::WholeFileSplits => WHOLE_FILE_SPLITS,
        SuggestedFix::MaxBadRows => "--max-bad-rows N",
        SuggestedFix::MaxMemoryMb => "a larger --max-memory-mb",
        SuggestedFix::JsonLines => "mapjoin a query with read_json",
        SuggestedFix::ColumnType { .. }
        | SuggestedFix::PartitionType { .. }
        | SuggestedFix::AllRows
        | SuggestedFix::UnionByName => return None,
    };
    Some(flag.into())
}

/// `None` if SQL has no such option.
fn format_sql_option(fix: &SuggestedFix) -> Option<String> {
    let option = match fix {
        SuggestedFix::Delimiter(Some(delimiter)) => &format!("delim={}", quote_string(delimiter)),
        SuggestedFix::Delimiter(None) => "delim=",
        SuggestedFix::Quote(true) => "quote='\"'",
        SuggestedFix::QuotedDelimiter(delimiter) => &format!("delim={}, quote='\"'", quote_string(delimiter)),
        SuggestedFix::Quote(false) => "quote=''",
        SuggestedFix::BackslashWithinQuotes => r"escape='\'",
        SuggestedFix::BackslashWithoutQuotes => r"quote='', escape='\'",
        SuggestedFix::Comment(true) => "comment='#'",
        SuggestedFix::Comment(false) => "comment=''",
        SuggestedFix::RowEnd(text) => &format!("row_end={}", quote_string(text)),
        SuggestedFix::Header(has_header) => &format!("header={has_header}"),
        SuggestedFix::ColumnNames => "names=",
        SuggestedFix::GreedyColumn => "names= with a + after one name",
        SuggestedFix::RaggedRows => "null_padding=true",
        SuggestedFix::WholeLines => "delim=''",
        SuggestedFix::JsonLines => "the path to read_json",
        SuggestedFix::Encoding(Some(label)) => &format!("encoding='{label}'"),
        SuggestedFix::Encoding(None) => "encoding=",
        SuggestedFix::NullText(text) => &format!("nullstr={}", quote_string(text)),
        SuggestedFix::DecimalComma => "decimal_separator=','",
        SuggestedFix::DateFormat => "dateformat= or timestampformat=",
        SuggestedFix::ColumnType { column, type_name } => &format!("types={{{}: '{type_name}'}}", quote_string(column)),
        SuggestedFix::PartitionType { column, type_name } => {
            &format!("hive_types={{{}: '{type_name}'}}", quote_string(column))
        }
        SuggestedFix::AllRows => "all_rows=true",
        SuggestedFix::UnionByName => "union_by_name=true",
        SuggestedFix::WholeFileSplits | SuggestedFix::MaxBadRows | SuggestedFix::MaxMemoryMb => {
            return format_suggested_flag(fix);
        }
        SuggestedFix::EpochMilliseconds
        | SuggestedFix::RankByField
        | SuggestedFix::RankAsText
        | SuggestedFix::SameAggregate
        | SuggestedFix::Duplicates => {
            return None;
        }
    };
    Some(option.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(syntax: OptionSyntax, error: Error) -> String {
        format!("{:#}", syntax.append_hint_to_error(error.into()))
    }

    #[test]
    fn each_front_end_names_its_own_options() {
        let error = Error::invalid_data("ambiguous")
            .with_file("sales-H.csv")
            .with_suggestion(SuggestedFix::Header(true), "if it is a header")
            .with_suggestion(SuggestedFix::Delimiter(Some(b"|".into())), "");
        assert_eq!(
            render(OptionSyntax::Flags, error.clone()),
            "sales-H.csv: ambiguous; give -H if it is a header, or -d '|'"
        );
        assert_eq!(
            render(OptionSyntax::Sql, error),
            "sales-H.csv: ambiguous; give header=true if it is a header, or delim='|'"
        );
    }

    #[test]
    fn an_option_that_the_front_end_lacks_is_omitted() {
        assert_eq!(
            render(OptionSyntax::Flags, Error::invalid_data("mismatch").with_suggestion(SuggestedFix::UnionByName, "")),
            "mismatch"
        );
    }
}
