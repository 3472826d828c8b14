//! Suggested fixes for errors, independent of each front end's option syntax.

/// Alternatives, the most likely first.
pub type Hint = Vec<Suggestion>;

#[derive(Clone, Debug, PartialEq)]
pub struct Suggestion {
    pub fix: SuggestedFix,
    /// When the fix gives the correct result, as in "if it is CSV", or what it does, as in "to skip such rows".
    pub condition: &'static str,
}

/// An option to set. `None` leaves its value to the user.
#[derive(Clone, Debug, PartialEq)]
pub enum SuggestedFix {
    Delimiter(Option<Vec<u8>>),
    /// A delimiter that has no quoting by default, with quoting.
    QuotedDelimiter(Vec<u8>),
    Quote(bool),
    BackslashWithinQuotes,
    BackslashWithoutQuotes,
    /// Whether `#` starts a comment.
    Comment(bool),
    /// An empty value means that rows have no terminator.
    RowEnd(Vec<u8>),
    Header(bool),
    ColumnNames,
    /// A column that absorbs excess delimiters.
    GreedyColumn,
    RaggedRows,
    WholeLines,
    JsonLines,
    Encoding(Option<&'static str>),
    NullText(Vec<u8>),
    DecimalComma,
    DateFormat,
    EpochMilliseconds,
    ColumnType {
        column: String,
        type_name: &'static str,
    },
    PartitionType {
        column: String,
        type_name: &'static str,
    },
    /// Read empty rows and totals as data.
    AllRows,
    UnionByName,
    RankByField,
    RankAsText,
    /// The aggregate options of the stage that wrote the input.
    SameAggregate,
    Duplicates,
    /// Keep each file in one Hadoop split.
    WholeFileSplits,
    MaxBadRows,
    MaxMemoryMb,
}
