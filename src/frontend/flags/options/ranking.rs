//! The ranking options, shared by the mapper and the reducer.

use super::escapes::decode_strftime_format;
use crate::error::message::{quote_value, usage};
use crate::frontend::flags::ranking::{RankingAggregate, RankingKey, RankingSpec};
use crate::logical::RankFunction;
use crate::vector::sort_key::SortOrder;
use crate::vector::value::ValueFormat;
use crate::vector::value::pattern::DatePattern;
use anyhow::{Context, Result};

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Ranking")]
#[command(group(clap::ArgGroup::new("aggregate").args(["count", "sum", "mean"]).conflicts_with_all(["by", "text"])))]
pub struct RankingOptions {
    /// Keep the top N, or 'all' [reducer's default: 10]
    #[arg(short = 'n', long, value_name = "N")]
    top: Option<String>,
    /// Rank rows by this field [default: 1]
    #[arg(long, value_name = "FIELD")]
    by: Option<String>,
    /// Group equal rows, and rank the groups by row count
    #[arg(long)]
    count: bool,
    /// Group by all other fields, and rank by the sum of F, such as 2 or 2*3
    #[arg(long, value_name = "F")]
    sum: Option<String>,
    /// Group by all other fields, and rank by the mean of F
    #[arg(long, value_name = "F")]
    mean: Option<String>,
    /// Drop groups with fewer than N rows
    #[arg(long, value_name = "N", requires = "aggregate")]
    min_count: Option<u64>,
    /// Rank in ascending order
    #[arg(long)]
    ascending: bool,
    /// Partition by these fields, and keep a top N per partition
    #[arg(long, value_name = "LIST")]
    per: Option<String>,
    /// Also keep the rows that tie with the Nth
    #[arg(long, conflicts_with = "dense")]
    ties: bool,
    /// Keep all rows with one of the top N distinct values
    #[arg(long)]
    dense: bool,
    /// Compare bytewise, not as numbers or dates
    #[arg(long)]
    text: bool,
    /// strftime format of input dates; also applies to --date
    #[arg(long, value_name = "FORMAT")]
    pub parse_date: Option<String>,
    /// Parse numbers with a decimal comma, as in 3,5
    #[arg(long)]
    decimal_comma: bool,
}

impl RankingOptions {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Builds the input format of numbers and dates from `--decimal-comma` and `--parse-date`.
    pub fn build_value_format(&self) -> Result<ValueFormat> {
        let date_pattern = self
            .parse_date
            .as_ref()
            .map(|format| DatePattern::new(&decode_strftime_format("--parse-date", format)?).context("--parse-date"))
            .transpose()?;
        Ok(ValueFormat { decimal_mark: if self.decimal_comma { b',' } else { b'.' }, date_pattern })
    }

    /// Validates the options. `parse_positions` resolves an option name and its field list to 0-based indices.
    pub fn build_ranking(
        &self,
        default_top: Option<usize>,
        parse_positions: impl Fn(&str, &str) -> Result<Vec<usize>>,
    ) -> Result<RankingSpec> {
        let parse_field = |option: &str, field: &str| match parse_positions(option, field)?[..] {
            [position] => Ok(position),
            _ => Err(usage!("{option} takes one field, not {}", quote_value(field))),
        };
        let product = |option: &str, product: &str| -> Result<_> {
            let mut factors =
                product.split('*').map(|factor| parse_field(option, factor)).collect::<Result<Vec<_>>>()?;
            factors.sort();
            Ok(factors)
        };
        let ranked = match self {
            Self { count: true, .. } => RankingKey::Aggregate(RankingAggregate::Count, Vec::new()),
            Self { sum: Some(sum), .. } => RankingKey::Aggregate(RankingAggregate::Sum, product("--sum", sum)?),
            Self { mean: Some(mean), .. } => RankingKey::Aggregate(RankingAggregate::Mean, product("--mean", mean)?),
            Self { by, text, .. } => {
                let by = by.as_ref().map_or(Ok(0), |by| parse_field("--by", by))?;
                if *text { RankingKey::Text(by) } else { RankingKey::Value(by) }
            }
        };
        let top = match self.top.as_deref() {
            None => default_top,
            Some("all") => None,
            Some(top) => Some(
                top.parse()
                    .map_err(|_| usage!("--top takes a non-negative integer or 'all', not {}", quote_value(top)))?,
            ),
        };
        let ranking = RankingSpec {
            key: ranked,
            limit: top,
            has_default_limit: self.top.is_none(),
            rank_function: if self.dense {
                RankFunction::DenseRank
            } else if self.ties {
                RankFunction::Rank
            } else {
                RankFunction::RowNumber
            },
            direction: if self.ascending { SortOrder::Ascending } else { SortOrder::Descending },
            partition_fields: self.per.as_ref().map_or(Ok(Vec::new()), |per| parse_positions("--per", per))?,
            min_count: self.min_count.unwrap_or(0),
            value_format: self.build_value_format()?,
        };
        match ranking.partition_fields.iter().find(|field| ranking.get_summed_fields().contains(field)) {
            Some(field) => Err(usage!("--per cannot partition by field {}, which is summed", field + 1)),
            None => Ok(ranking),
        }
    }
}
