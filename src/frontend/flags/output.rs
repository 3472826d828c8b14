//! The output columns of the reducer: `--select`, `--decimals` and `--date`.

use super::map_planner::format_default_name;
use super::options::positions;
use super::options::reducer::ReducerOptions;
use super::ranking::{RankingAggregate, RankingKey, RankingSpec};
use crate::error::message::{quote_value, usage};
use crate::formats::OutputFormat;
use crate::vector::value::timestamp_format::TimestampFormatter;
use anyhow::Result;
use std::sync::Arc;

const DEFAULT_DECIMALS: u32 = 4;

/// An item of the reducer's select list.
#[derive(Clone, Copy, PartialEq)]
pub enum OutputItem {
    /// All fields of the row, or all key fields of the group.
    AllFields,
    Field(usize),
    Rank,
    Aggregate(RankingAggregate),
}

impl OutputItem {
    fn get_column_name(self, input_names: &[Vec<u8>]) -> Vec<u8> {
        match self {
            Self::AllFields => unreachable!("AllFields is expanded before its columns are named"),
            Self::Field(field) => input_names.get(field).cloned().unwrap_or_else(|| format_default_name(field)),
            Self::Rank => b"rank".into(),
            Self::Aggregate(RankingAggregate::Count) => b"count".into(),
            Self::Aggregate(RankingAggregate::Sum) => b"sum".into(),
            Self::Aggregate(RankingAggregate::Mean) => b"mean".into(),
        }
    }
}

/// The columns and the format of the reducer's output.
pub struct OutputSpec {
    pub items: Vec<OutputItem>,
    /// The indices of the fields that are formatted as dates.
    pub date_fields: Vec<usize>,
    pub date_format: Arc<TimestampFormatter>,
    pub decimals: u32,
    pub output_format: OutputFormat,
    /// The names of the output columns. Empty if the input's field names are unknown.
    pub names: Vec<Vec<u8>>,
}

fn parse_select_list(list: &str, ranking: &RankingSpec) -> Result<Vec<OutputItem>> {
    let mut items = Vec::new();
    let is_summed = !ranking.get_summed_fields().is_empty();
    for token in list.split(',') {
        match token.trim().to_ascii_lowercase().as_str() {
            "rank" => items.push(OutputItem::Rank),
            "count" if ranking.get_sort_field().is_none() => items.push(OutputItem::Aggregate(RankingAggregate::Count)),
            "sum" if is_summed => items.push(OutputItem::Aggregate(RankingAggregate::Sum)),
            "mean" if is_summed => items.push(OutputItem::Aggregate(RankingAggregate::Mean)),
            token @ ("count" | "sum" | "mean") => return Err(usage!("--select {token} needs --{token}")),
            _ => {
                let fields = positions::parse_range(token).ok_or_else(|| {
                    usage!(
                        "--select takes positions from 1 and the words rank, count, sum and mean, not {}",
                        quote_value(token)
                    )
                })?;
                items.extend(fields.map(OutputItem::Field));
            }
        }
    }
    Ok(items)
}

impl OutputSpec {
    /// `input_names` are the names of the input fields, or empty if those are unknown.
    pub fn new(
        options: &ReducerOptions,
        ranking: &RankingSpec,
        output_format: OutputFormat,
        input_names: &[Vec<u8>],
    ) -> Result<Self> {
        let mut items = match (&options.select, &ranking.key) {
            (Some(list), _) => parse_select_list(list, ranking)?,
            (None, RankingKey::Aggregate(statistic, _)) => {
                vec![OutputItem::AllFields, OutputItem::Aggregate(*statistic)]
            }
            (None, _) => vec![OutputItem::AllFields],
        };
        let kept_fields =
            (0..input_names.len()).filter(|field| !ranking.get_summed_fields().contains(field)).map(OutputItem::Field);
        let expand_item =
            |&item| if item == OutputItem::AllFields { kept_fields.clone().collect() } else { vec![item] };
        let expanded_items = Vec::from_iter(items.iter().flat_map(expand_item));
        let names = Vec::from_iter(
            expanded_items.iter().filter(|_| !input_names.is_empty()).map(|item| item.get_column_name(input_names)),
        );
        if output_format != OutputFormat::Tsv && !expanded_items.is_empty() {
            items = expanded_items;
        }
        let dates = options.dates.date.as_ref().map_or(Ok(Vec::new()), |list| positions::parse_list("--date", list))?;
        let date_format = Arc::new(options.dates.build_epoch_formatter(ranking.value_format.date_pattern.clone())?);
        let decimals = options.decimals.unwrap_or(DEFAULT_DECIMALS);
        let output_spec = Self { items, date_fields: dates, date_format, decimals, output_format, names };
        if let Some(field) =
            output_spec.iter_referenced_fields().find(|field| ranking.get_summed_fields().contains(field))
        {
            return Err(usage!(
                "field {} is summed, so a group has no single value for it; --select takes the words sum and mean",
                field + 1
            ));
        }
        let is_group_key =
            |field: &&usize| ranking.partition_fields.contains(field) || ranking.get_sort_field().is_none();
        if let Some(field) = output_spec.date_fields.iter().find(is_group_key)
            && !output_spec.date_format.is_injective()
        {
            return Err(usage!(
                "--date is applied after the ranking, so different times in field {} would be ranked separately but formatted identically; give join-mapper the --date instead",
                field + 1
            ));
        }
        Ok(output_spec)
    }

    /// The indices of the fields that `--select` or `--date` references individually.
    pub fn iter_referenced_fields(&self) -> impl Iterator<Item = usize> {
        let selected =
            self.items.iter().filter_map(|item| if let OutputItem::Field(field) = *item { Some(field) } else { None });
        selected.chain(self.date_fields.iter().copied())
    }
}
