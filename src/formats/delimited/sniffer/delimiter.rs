//! Selects the delimiter. The sample is parsed with each candidate, and the viable ones are compared by a sequence of
//! criteria, which `docs/reference.md` lists.

use super::quoting::{create_ambiguous_quotes_error, infer_quoting};
use crate::error::message::{format_count, quote_value};
use crate::error::{Error, SuggestedFix};
use crate::formats::delimited::header::normalize_name;
use crate::formats::delimited::options::{ColumnRequirements, FileExtent, ReadOptions};
use crate::formats::delimited::parse::ParsedRow;
use crate::formats::delimited::{Dialect, sample};
use crate::vector::string::trim_spaces;
use crate::vector::value::date::{parse_hour, parse_year_first};
use crate::vector::value::number::ParsedDecimal;
use bstr::ByteSlice;

const TAB: &[u8] = b"\t";
const DELIMITERS: [&[u8]; 8] = [TAB, b"\x01", b"::", b",", b";", b"|", b":", b" "];

#[derive(Clone, Copy)]
pub(super) struct DelimiterSniffer<'a> {
    pub sample: &'a [u8],
    pub options: &'a ReadOptions,
    pub requirements: &'a ColumnRequirements,
    pub extent: FileExtent,
}

/// The sample, parsed with one delimiter.
struct DelimiterCandidate<'a> {
    delimiter: &'a [u8],
    dialect: Dialect,
    rows: Vec<ParsedRow>,
    /// The most frequent width of `rows`.
    width: usize,
}

impl DelimiterCandidate<'_> {
    fn is_common_in_text(&self) -> bool {
        matches!(self.delimiter, b":" | b" ")
    }

    fn is_true_for_majority(&self, predicate: impl Fn(&ParsedRow) -> bool) -> bool {
        2 * self.rows.iter().filter(|row| predicate(row)).count() > self.rows.len()
    }

    /// Whether most rows have a typed value that contains the delimiter of `other`.
    fn has_values_split_by(&self, other: &Self) -> bool {
        self.is_true_for_majority(|row| {
            row.fields().any(|field| field.contains_str(other.delimiter) && is_typed(field))
        })
    }

    fn count_typed_fields(&self) -> usize {
        self.rows.iter().flat_map(ParsedRow::fields).filter(|field| is_typed(field)).count()
    }

    /// The first row that is not a title.
    fn find_first_non_title_row(&self) -> Option<&ParsedRow> {
        self.rows.iter().find(|row| !(self.width > 1 && row.is_preamble_row(Some(self.width))))
    }
}

fn is_typed(field: &[u8]) -> bool {
    let field = trim_spaces(field);
    let is_number = b".,".iter().any(|&mark| ParsedDecimal::parse(field, mark).is_some());
    is_number || parse_year_first(field).is_some() || parse_hour(field).is_some()
}

/// Keeps the candidates with the highest score.
fn retain_top_candidates<Score: Ord + Copy>(
    candidates: &mut Vec<DelimiterCandidate>,
    score: impl Fn(&DelimiterCandidate, &[DelimiterCandidate]) -> Score,
) {
    if candidates.len() > 1 {
        let scores = Vec::from_iter(candidates.iter().map(|candidate| score(candidate, candidates)));
        let mut is_best = scores.iter().map(|score| Some(score) == scores.iter().max());
        candidates.retain(|_| is_best.next() == Some(true));
    }
}

fn describe_ambiguity(delimiters: &[&[u8]], reason: &str) -> Error {
    let choices = Vec::from_iter(delimiters.iter().map(quote_value)).join(" or ");
    Error::invalid_data(format!("its delimiter could be {choices}{reason}"))
        .with_suggestion(SuggestedFix::Delimiter(None), "")
}

impl DelimiterSniffer<'_> {
    pub fn select_dialect(&self) -> Result<Dialect, Error> {
        let ReadOptions { delimiter, names, greedy, row_end, .. } = self.options;
        let dialect = match (self.select_trailing_tab_dialect()?, delimiter) {
            (Some(dialect), _) => dialect,
            (None, Some(delimiter)) => self.parse_candidate(delimiter).dialect,
            (None, None) => self.select_delimiter()?,
        };
        // `--explain` prints the delimiter and the names, and a row end too if the first split has one.
        let contradicts_first_split = delimiter.is_some() && names.is_some() && self.extent == FileExtent::LaterSplit;
        let may_be_empty_field = greedy.is_some() && dialect.has_trailing_delimiter();
        match dialect.row_end.clone().filter(|_| row_end.is_none() && (contradicts_first_split || may_be_empty_field)) {
            Some(text) => Err(Error::invalid_data(format!("{} ends each of its first rows", quote_value(&text)))
                .with_suggestion(SuggestedFix::RowEnd(text), "to drop it")
                .with_suggestion(SuggestedFix::RowEnd(Vec::new()), "if it is part of the row")),
            None => Ok(dialect),
        }
    }

    /// Hadoop appends a tab to each output line that has none. Returns the dialect of such lines, if they have another
    /// delimiter.
    fn select_trailing_tab_dialect(&self) -> Result<Option<Dialect>, Error> {
        let mut lines = self.iterate_lines().peekable();
        let has_trailing_tabs = lines.peek().is_some() && lines.all(|line| line.find(TAB) == Some(line.len() - 1));
        if self.options.row_end.is_some() || !has_trailing_tabs {
            return Ok(None);
        }
        let options = &ReadOptions { row_end: Some(TAB.to_vec()), ..self.options.clone() };
        let sniffer = DelimiterSniffer { options, ..*self };
        if options.delimiter.is_none() && sniffer.list_viable_candidates().is_empty() {
            return Ok(None);
        }
        let dialect = sniffer.select_dialect()?;
        let is_uncertain = options.delimiter.is_none() && matches!(&dialect.delimiter[..], b":" | b" ");
        if is_uncertain && self.is_viable_candidate(&self.parse_candidate(TAB)) {
            return Err(describe_ambiguity(&[TAB, &dialect.delimiter], ", since a tab ends each of its first lines"));
        }
        Ok(Some(dialect).filter(|dialect| dialect.delimiter != TAB))
    }

    fn select_delimiter(&self) -> Result<Dialect, Error> {
        self.reject_json()?;
        let mut candidates = self.list_viable_candidates();
        let single_column = self.parse_candidate(TAB);
        let is_split = self.extent != FileExtent::WholeFile;
        match &candidates[..] {
            [first, ..] if matches!(first.delimiter, TAB | b"\x01") || first.delimiter == b"::" && !is_split => {
                candidates.truncate(1);
            }
            _ if is_split => self.check_delimiter_unambiguous(&candidates)?,
            _ => self.eliminate_candidates(&mut candidates, &single_column),
        }
        match &candidates[..] {
            [] => self.select_single_column_dialect(single_column),
            [only] if only.is_common_in_text() && self.allows_single_column() => Err(Error::invalid_data(format!(
                "it could be split at {} or be whole lines",
                quote_value(only.delimiter)
            ))
            .with_suggestion(SuggestedFix::Delimiter(Some(only.delimiter.into())), "to split it")
            .with_suggestion(SuggestedFix::WholeLines, "to keep lines whole")),
            [only] => Ok(only.dialect.clone()),
            several => {
                Err(describe_ambiguity(&Vec::from_iter(several.iter().map(|candidate| candidate.delimiter)), ""))
            }
        }
    }

    /// Applies the criteria in order, removing the `candidates` that rank lower.
    fn eliminate_candidates(&self, candidates: &mut Vec<DelimiterCandidate>, single_column: &DelimiterCandidate) {
        let max_names =
            candidates.iter().chain([single_column]).map(|candidate| self.count_used_names(candidate)).max();
        candidates.retain(|candidate| Some(self.count_used_names(candidate)) == max_names);
        if self.options.greedy.is_some() {
            return retain_top_candidates(candidates, |candidate, all| self.count_first_occurrences(candidate, all));
        }
        if candidates.iter().any(|candidate| matches!(candidate.delimiter, b"," | b";")) {
            candidates.retain(|candidate| !candidate.is_common_in_text());
        } else if self.get_min_width() <= 1 {
            candidates.retain(|candidate| !single_column.has_values_split_by(candidate));
        }
        retain_top_candidates(candidates, |candidate, all| {
            !all.iter().any(|other| other.has_values_split_by(candidate))
        });
        retain_top_candidates(candidates, |candidate, _| candidate.rows[0].field_count() == candidate.width);
        // Keys come first in a row, and free text later. But a space or a comma may also be part of a first field.
        retain_top_candidates(candidates, |candidate, all| {
            let mut others = all.iter().filter(|other| other.delimiter != candidate.delimiter);
            let outranks = |competitor: &DelimiterCandidate| {
                let has_better_types = candidate.count_typed_fields() > competitor.count_typed_fields();
                self.count_first_occurrences(candidate, all) > self.count_first_occurrences(competitor, all)
                    && match candidate.delimiter {
                        b"|" | b":" => true,
                        b" " => has_better_types && competitor.is_common_in_text(),
                        _ => has_better_types,
                    }
            };
            others.all(outranks)
        });
    }

    /// Fails if several delimiters are possible. Another split could break the tie differently.
    fn check_delimiter_unambiguous(&self, candidates: &[DelimiterCandidate]) -> Result<(), Error> {
        let mut possible = Vec::from_iter(candidates.iter().map(|candidate| candidate.delimiter));
        let allows_single_column = possible.is_empty() || self.allows_single_column();
        if possible.is_empty() && self.options.names.is_none() && self.get_min_width() <= 1 {
            // The rest of the file may be split at a delimiter that only some of these lines have.
            possible.extend(DELIMITERS.iter().find(|delimiter| self.sample.trim().contains_str(delimiter)));
        }
        if possible.len() + usize::from(allows_single_column) <= 1 {
            return Ok(());
        }
        let or_none = if allows_single_column { " or none" } else { "" };
        Err(describe_ambiguity(&possible, &format!("{or_none}, and a task cannot infer it from one split")))
    }

    fn select_single_column_dialect(&self, single_column: DelimiterCandidate) -> Result<Dialect, Error> {
        let min_width = self.get_min_width();
        if min_width > 1 && self.iterate_lines().any(|line| !line.trim().is_empty()) {
            let candidates = DELIMITERS.map(|delimiter| self.parse_candidate(delimiter));
            let is_wide_enough =
                |candidate: &&DelimiterCandidate| candidate.is_true_for_majority(|row| row.field_count() >= min_width);
            if let Some(ragged) = candidates.iter().find(is_wide_enough).filter(|_| self.options.names.is_none()) {
                return Err(Error::invalid_data(format!(
                    "its rows have varying field counts when split at {}",
                    quote_value(ragged.delimiter)
                ))
                .with_suggestion(SuggestedFix::GreedyColumn, "if that field may contain the delimiter")
                .with_suggestion(SuggestedFix::RaggedRows, "if rows differ only in their last fields"));
            }
            let nearest = candidates.iter().find(|candidate| candidate.width > 1);
            let nearest =
                nearest.map(|nearest| format!(" ({} gives {})", quote_value(nearest.delimiter), nearest.width));
            let (expected, nearest) = (format_count(min_width, "field"), nearest.unwrap_or_default());
            return Err(Error::invalid_data(format!(
                "no delimiter splits most of the first lines into {expected}{nearest}"
            ))
            .with_suggestion(SuggestedFix::Delimiter(None), "")
            .with_suggestion(SuggestedFix::ColumnNames, "with a name for each field"));
        }
        let with_quotes = Dialect { quoted: true, ..single_column.dialect.clone() };
        let is_quoting_unknown = self.options.quoted.is_none() && !single_column.dialect.quoted;
        if is_quoting_unknown
            && self.iterate_lines().any(|line| line.starts_with(b"\""))
            && sample::has_valid_quotes(self.sample, &with_quotes)
        {
            return Err(create_ambiguous_quotes_error("it has one column, and only some values are quoted"));
        }
        Ok(single_column.dialect)
    }

    /// JSON has commas, colons and spaces, any of which could pass for a delimiter.
    fn reject_json(&self) -> Result<(), Error> {
        let line = self.iterate_lines().next().map(trim_spaces).unwrap_or_default();
        let is_json = match &Vec::from_iter(line.iter().copied().filter(|&byte| byte != b' ').take(2))[..] {
            b"{" | b"[" => true,
            b"{\"" | b"[{" | b"[\"" | b"[[" => matches!(line.last(), Some(b'}' | b']' | b',' | b'{' | b'[')),
            _ => false,
        };
        if !is_json || line.contains(&b'\t') || self.options.names.as_ref().is_some_and(|names| names.len() == 1) {
            return Ok(());
        }
        Err(Error::invalid_data(format!("{} looks like JSON, not delimited text", quote_value(line)))
            .with_suggestion(SuggestedFix::JsonLines, "")
            .with_suggestion(SuggestedFix::WholeLines, "to keep lines whole")
            .with_suggestion(SuggestedFix::Delimiter(None), "to split them"))
    }

    fn parse_candidate<'a>(&self, delimiter: &'a [u8]) -> DelimiterCandidate<'a> {
        let mut dialect = self.options.create_dialect(delimiter);
        if self.extent == FileExtent::WholeFile && !self.options.is_resolved {
            let keeps_delimiter =
                |inferred: &Dialect| self.options.delimiter.is_none() || inferred.delimiter == delimiter;
            dialect = infer_quoting(self.sample, &dialect, self.options).filter(keeps_delimiter).unwrap_or(dialect);
        }
        if self.options.row_end.is_none() && self.detect_trailing_delimiter(&dialect) {
            dialect.row_end = Some(dialect.delimiter.clone());
        }
        let rows = sample::parse_rows(self.sample, &dialect);
        DelimiterCandidate { delimiter, width: sample::find_modal_width(&rows).unwrap_or(0), dialect, rows }
    }

    /// An empty last field is a regular field, unless the column names show that it is extra.
    fn detect_trailing_delimiter(&self, dialect: &Dialect) -> bool {
        let ReadOptions { names, has_header, ragged, greedy, .. } = self.options;
        if *ragged || dialect.is_space_delimited() || names.is_none() && !has_header {
            return false;
        }
        let mut rows = sample::parse_rows(self.sample, dialect);
        // Ignore titles and malformed lines, and also the header if `names` is given.
        rows.retain(|row| row.field_count() > 1);
        let rows = &rows[usize::from(*has_header && names.is_some() && rows.len() > 1)..];
        let has_extra_field = sample::find_modal_width(rows).is_some_and(|width| match names {
            Some(names) if greedy.is_some() => rows.iter().all(|row| row.field_count() > names.len()),
            Some(names) => width == names.len() + 1,
            None => rows.len() > 1 && width > self.requirements.width,
        });
        has_extra_field && rows.iter().all(|row| row.get_raw_bytes(self.sample).ends_with(&dialect.delimiter))
    }

    fn list_viable_candidates(&self) -> Vec<DelimiterCandidate<'static>> {
        let present = DELIMITERS.into_iter().filter(|delimiter| self.sample.contains_str(delimiter));
        let mut viable = Vec::from_iter(
            present
                .map(|delimiter| self.parse_candidate(delimiter))
                .filter(|candidate| self.is_viable_candidate(candidate)),
        );
        if viable.iter().any(|candidate| candidate.delimiter == b"::") {
            viable.retain(|candidate| candidate.delimiter != b":");
        }
        viable
    }

    /// Whether most rows have one width, which is at least 2 and enough for the command.
    fn is_viable_candidate(&self, candidate: &DelimiterCandidate) -> bool {
        let ReadOptions { names, greedy, ragged, .. } = self.options;
        // What looks like a position may be a name, such as 2019.
        let is_name = self.list_header_names(candidate).contains(&self.requirements.width.to_string().into_bytes());
        let min_width = if is_name { 2 } else { self.get_min_width().max(2) };
        candidate.is_true_for_majority(|row| match names {
            Some(names) if names.len() == 1 && !ragged => false,
            _ if *ragged || greedy.is_some() => row.field_count() >= min_width,
            Some(names) => row.field_count() == names.len(),
            None => row.field_count() == candidate.width && candidate.width >= min_width,
        })
    }

    fn get_min_width(&self) -> usize {
        self.options.names.as_ref().filter(|_| !self.options.ragged).map_or(self.requirements.width, Vec::len)
    }

    /// Whether the command is also valid if each line is a single field.
    fn allows_single_column(&self) -> bool {
        let has_names = self.options.has_header || self.options.names.is_some();
        !has_names && self.requirements.width <= 1 && !self.requirements.uses_every_field
    }

    fn list_header_names(&self, candidate: &DelimiterCandidate) -> Vec<Vec<u8>> {
        let gives_names = self.options.has_header && self.options.names.is_none();
        candidate
            .find_first_non_title_row()
            .filter(|_| gives_names)
            .into_iter()
            .flat_map(ParsedRow::fields)
            .map(normalize_name)
            .collect()
    }

    fn count_used_names(&self, candidate: &DelimiterCandidate) -> usize {
        self.list_header_names(candidate).iter().filter(|name| self.requirements.names.contains(name)).count()
    }

    /// The number of lines in which `candidate` occurs before the others of `all`.
    fn count_first_occurrences(&self, candidate: &DelimiterCandidate, all: &[DelimiterCandidate]) -> usize {
        let is_first = |line: &&[u8]| {
            let line = line.trim();
            let quoted_field = line.strip_prefix(b"\"").and_then(|inside| inside.split_once_str("\""));
            let rest = quoted_field.map_or(line, |(_, rest)| rest);
            let first = all.iter().filter_map(|other| Some((rest.find(other.delimiter)?, other.delimiter))).min();
            first.is_some_and(|(_, delimiter)| delimiter == candidate.delimiter)
        };
        self.iterate_lines().filter(is_first).count()
    }

    fn iterate_lines(&self) -> impl Iterator<Item = &[u8]> {
        sample::iterate_lines(self.sample, self.options.comment_prefix())
    }
}
