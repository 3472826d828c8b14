//! The command line of `join-mapper`.

use super::arguments::{self, CliArgument};
use super::dates::DateOptions;
use super::escapes::{decode_delimiter, decode_escapes};
use super::ranking::RankingOptions;
use crate::error::message::{quote_value, usage};
use crate::formats::delimited::MAX_DELIMITER_BYTES;
use crate::formats::delimited::layout::ReadOptions;
use crate::vector::string::trim_spaces;
use anyhow::{Context, Result};
use encoding_rs::Encoding;
use std::num::NonZeroUsize;

pub const NAME: &str = "join-mapper";

const EXAMPLES: &str = "\
Examples:
  join-mapper --table pd.txt --on 2=1 --select 1,pd.2,3 < order.txt
  join-mapper -H --table movies.csv -H --on movie --select time,title < ratings.csv | topn-reducer";

const AFTER_HELP: &str = "\
A field is 3 or NAME for stdin, and TABLE.2 or TABLE.NAME for a table; 2-4 is a range. Ranking options
compute partial results for topn-reducer, on output positions. \\t and \\xNN are decoded in options.
Memory use on two threads is 32 MB plus twice the size of the tables, for any size of stdin.";

/// Join the rows on stdin to in-memory tables, and write them tab-separated
#[derive(clap::Parser)]
#[command(name = NAME, version, before_help = EXAMPLES, after_help = AFTER_HELP, max_term_width = 100)]
pub struct MapperCommand {
    #[command(flatten)]
    input: InputOptions,
    #[command(flatten)]
    join: JoinOptions,
    #[command(flatten)]
    job: JobOptions,
}

#[derive(clap::Parser)]
#[command(next_help_heading = "Input format (of stdin, or of the preceding --table)", about = None, long_about = None)]
pub struct InputOptions {
    /// Field delimiter; a space matches a run of spaces [default: detected]
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    delimiter: Option<String>,
    /// Field names, which fix the field count; b+ absorbs extra delimiters
    #[arg(long, value_name = "a,b+,c")]
    columns: Option<String>,
    /// The file starts with a header
    #[arg(short = 'H', long)]
    header: bool,
    /// Allow any field count that includes the referenced fields
    #[arg(long)]
    ragged: bool,
    /// Parse RFC 4180 quoting [default for , and ;]
    #[arg(long)]
    quote: bool,
    /// Treat quotes as literal characters
    #[arg(long, conflicts_with = "quote")]
    no_quote: bool,
    /// CHAR escapes the next character: inside quotes, or anywhere with --no-quote
    #[arg(long, value_name = "CHAR")]
    escape: Option<String>,
    /// Skip the lines that start with PREFIX
    #[arg(long, value_name = "PREFIX", allow_hyphen_values = true)]
    comment: Option<String>,
    /// Read a field that is exactly TEXT as empty
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    null: Option<String>,
    /// Strip the suffix TEXT from every row [default: detected]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    row_end: Option<String>,
    /// Decode from gbk, latin1, ... [default: bytes pass unchanged]
    #[arg(long, value_name = "LABEL")]
    encoding: Option<String>,
    /// Skip and count up to N bad rows [default: 0]
    #[arg(long, value_name = "N")]
    max_bad_rows: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum DuplicateKeysArg {
    All,
    First,
    Last,
    Error,
}

#[derive(clap::Parser)]
#[command(next_help_heading = "Joins (each option applies to the preceding --table)", about = None, long_about = None)]
pub struct JoinOptions {
    /// Build side: a file, directory (read recursively) or glob, optionally compressed; repeatable
    #[arg(long, value_name = "PATH", value_hint = clap::ValueHint::AnyPath)]
    pub table: Option<String>,
    /// Join keys: LEFT from stdin or an earlier table, RIGHT from this table; id means id=id
    #[arg(long, value_name = "LEFT=RIGHT,...")]
    pub on: Option<String>,
    /// Table alias in field references [default: its file name]
    #[arg(long = "as", value_name = "NAME")]
    pub alias: Option<String>,
    /// Left outer join: also keep unmatched rows
    #[arg(long, group = "kind")]
    pub left: bool,
    /// Semi join: keep only matched rows, and add no fields
    #[arg(long, group = "kind")]
    pub semi: bool,
    /// Anti join: keep only unmatched rows
    #[arg(long, group = "kind")]
    pub anti: bool,
    /// Value of the table's fields in unmatched rows under --left [default: empty]
    #[arg(long, value_name = "TEXT", requires = "left", conflicts_with_all = ["semi", "anti"], allow_hyphen_values = true)]
    pub fill: Option<String>,
    /// Fail on a row with no match
    #[arg(long, conflicts_with_all = ["left", "anti"])]
    pub must_match: bool,
    /// Duplicate key policy: all, first, last or error [default: all]
    #[arg(long, value_name = "WHICH", hide_possible_values = true)]
    pub duplicates: Option<DuplicateKeysArg>,
    /// Match keys case-insensitively
    #[arg(short, long)]
    pub ignore_case: bool,
    /// Match 007 to 7
    #[arg(long)]
    pub ignore_leading_zeros: bool,
}

#[derive(clap::Parser)]
#[command(next_help_heading = "After the joins", about = None, long_about = None)]
pub struct JobOptions {
    /// Split FIELD at SEP, and write one row per element
    #[arg(long, value_name = "FIELD=SEP")]
    pub explode: Option<String>,
    /// Filter by FIELD OP CONSTANT, where OP is = != < <= > >= or ~; repeat for AND
    #[arg(long = "where", value_name = "COND")]
    pub conditions: Vec<String>,
    /// Output fields [default: all, without the tables' keys]
    #[arg(long, value_name = "LIST")]
    pub select: Option<String>,
    #[command(flatten)]
    pub dates: DateOptions,
    #[command(flatten)]
    pub ranking: RankingOptions,
    /// Run the map phase of a query printed by mapjoin explain, instead of a job defined by flags
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath, help_heading = "Execution")]
    pub sql: Option<String>,
    /// Number of threads [default: the task's vcores, or the machine's cores]
    #[arg(long, value_name = "N", help_heading = "Execution")]
    pub threads: Option<NonZeroUsize>,
    /// Memory limit for all tables, in MiB [default: 1024]
    #[arg(long, value_name = "N", help_heading = "Execution")]
    pub max_table_mb: Option<u32>,
    /// Memory limit for groups and ranked rows, in MiB [default: derived from available memory]
    #[arg(long, value_name = "N", help_heading = "Execution")]
    pub max_memory_mb: Option<NonZeroUsize>,
    /// Print the command with the inferred delimiters and columns, without running it
    #[arg(long, help_heading = "Execution")]
    pub explain: bool,
    /// Do not print the summary line on stderr
    #[arg(short, long, help_heading = "Execution")]
    pub quiet: bool,
}

/// The arguments and parsed options of one input: stdin or a `--table`.
pub struct InputArgumentGroup {
    pub arguments: Vec<CliArgument>,
    pub read_options: ReadOptions,
    /// `None` for stdin.
    pub join: Option<JoinOptions>,
}

pub struct MapperOptions {
    /// Stdin, then the tables.
    pub inputs: Vec<InputArgumentGroup>,
    pub job: JobOptions,
    pub job_arguments: Vec<CliArgument>,
}

impl MapperOptions {
    pub fn new(arguments: Vec<CliArgument>) -> Result<Self> {
        let (job_arguments, input_arguments): (Vec<_>, Vec<_>) =
            arguments.into_iter().partition(CliArgument::is_defined_in::<JobOptions>);
        let mut sections = vec![Vec::new()];
        for argument in input_arguments {
            if argument.name == "table" {
                sections.push(Vec::new());
            }
            sections.last_mut().expect("sections starts with the section for stdin").push(argument);
        }
        Ok(Self {
            inputs: sections.into_iter().map(InputArgumentGroup::new).collect::<Result<_>>()?,
            job: arguments::parse_options(&job_arguments)?,
            job_arguments,
        })
    }

    /// Sets `--must-match` on every inner and semi join.
    pub fn enable_must_match(&mut self) {
        for InputArgumentGroup { arguments, join, .. } in &mut self.inputs {
            if let Some(join) = join.as_mut().filter(|join| !join.left && !join.anti && !join.must_match) {
                join.must_match = true;
                arguments.push(CliArgument::from_flag("must-match"));
            }
        }
    }

    pub fn iter_joins(&self) -> impl Iterator<Item = &JoinOptions> {
        self.inputs.iter().filter_map(|input| input.join.as_ref())
    }
}

impl InputArgumentGroup {
    fn new(arguments: Vec<CliArgument>) -> Result<Self> {
        let (join_arguments, input_arguments): (Vec<_>, Vec<_>) =
            arguments.iter().cloned().partition(CliArgument::is_defined_in::<JoinOptions>);
        let input = match join_arguments.first() {
            None => "stdin",
            Some(CliArgument { name, value: Some(path) }) if name == "table" => path,
            Some(CliArgument { name, .. }) => {
                return Err(usage!("--{name} must follow the --table that it applies to"));
            }
        };
        let parse = || {
            let join = (!join_arguments.is_empty())
                .then(|| arguments::parse_options::<JoinOptions>(&join_arguments))
                .transpose()?;
            if join.as_ref().is_some_and(|join| join.on.is_none()) {
                return Err(usage!("--table needs --on LEFT=RIGHT after it"));
            }
            Ok((arguments::parse_options::<InputOptions>(&input_arguments)?.into_read_options()?, join))
        };
        let (read_options, join) = parse().with_context(|| format!("for {input}"))?;
        Ok(Self { arguments, read_options, join })
    }
}

impl InputOptions {
    fn into_read_options(self) -> Result<ReadOptions> {
        let quoted_by_option = (self.quote || self.no_quote).then_some(self.quote);
        let delimiter = self.delimiter.as_deref().map(decode_delimiter);
        if let Some(delimiter) = &delimiter {
            let is_forbidden =
                |byte: &u8| b"\r\n".contains(byte) || *byte == b'"' && (self.quote || self.escape.is_some());
            if !(1..=MAX_DELIMITER_BYTES).contains(&delimiter.len()) || delimiter.iter().any(is_forbidden) {
                return Err(usage!(
                    "-d takes 1 to {MAX_DELIMITER_BYTES} bytes with no line break, and no quote under --quote, not {}",
                    quote_value(delimiter)
                ));
            }
        }
        let escape = match self.escape.as_deref().map(decode_escapes).as_deref() {
            None => None,
            Some(&[byte]) if !b"\r\n".contains(&byte) => Some(byte),
            Some(other) => {
                return Err(usage!(
                    "--escape takes one byte, such as \\x5c for a backslash, not {}",
                    quote_value(other)
                ));
            }
        };
        let decode_single_line = |option: &str, text: Option<String>| match text.as_deref().map(decode_escapes) {
            Some(text) if text.iter().any(|byte| b"\r\n".contains(byte)) => {
                Err(usage!("{option} takes text with no line break, not {}", quote_value(text)))
            }
            text => Ok(text),
        };
        let parse_encoding = |label: String| {
            Encoding::for_label_no_replacement(&decode_escapes(&label)).ok_or_else(|| {
                usage!("--encoding {} is not a label such as gbk, latin1 or utf-16le", quote_value(label))
            })
        };
        let (names, greedy) = self.columns.as_deref().map(parse_column_names).transpose()?.unzip();
        Ok(ReadOptions {
            delimiter,
            names,
            greedy: greedy.flatten(),
            has_header: self.header,
            ragged: self.ragged,
            // `--escape` implies quoting. An escape of `"` is dropped, since RFC 4180 already doubles quotes.
            quoted: quoted_by_option.or(escape.map(|_| true)),
            escape: escape.filter(|&escape| escape != b'"' || self.no_quote),
            comment: decode_single_line("--comment", self.comment)?,
            row_end: decode_single_line("--row-end", self.row_end)?,
            null: decode_single_line("--null", self.null)?,
            encoding: self.encoding.map(parse_encoding).transpose()?,
            max_bad_rows: self.max_bad_rows.unwrap_or(0),
            ..ReadOptions::default()
        })
    }
}

/// Parses `--columns` into the names and the index of the greedy column, whose name ends in `+`.
fn parse_column_names(list: &str) -> Result<(Vec<Vec<u8>>, Option<usize>)> {
    let (mut names, mut greedy) = (Vec::new(), None);
    for name in list.split(',').map(str::trim) {
        if name.ends_with('+') && greedy.replace(names.len()).is_some() {
            return Err(usage!("only one name in --columns may end in +"));
        }
        names.push(trim_spaces(&decode_escapes(name.strip_suffix('+').unwrap_or(name))).to_vec());
    }
    Ok((names, greedy))
}
