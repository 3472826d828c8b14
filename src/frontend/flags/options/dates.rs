//! Options for formatting epoch times as dates.

use super::escapes::{decode_escapes, decode_strftime_format};
use crate::error::message::{quote_value, usage};
use crate::vector::value::pattern::DatePattern;
use crate::vector::value::timestamp_format::{DEFAULT_FORMAT, EpochUnit, TimestampFormatter};
use crate::vector::value::zone::{self, TimeZoneRules};
use anyhow::{Context, Result};
use bstr::ByteSlice;

/// The values of `--date-unit`.
#[derive(Clone, Copy, clap::ValueEnum)]
enum EpochUnitArg {
    S,
    Ms,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Dates")]
pub struct DateOptions {
    /// Format these fields (epoch times or dates) with --date-format
    #[arg(long, value_name = "LIST")]
    pub date: Option<String>,
    /// strftime format [default: %Y-%m-%d %H:%M:%S]
    #[arg(long, value_name = "FORMAT", requires = "date", allow_hyphen_values = true)]
    pub date_format: Option<String>,
    /// Unit of the epoch times [default: s]
    #[arg(long, value_name = "s|ms", requires = "date", hide_possible_values = true)]
    date_unit: Option<EpochUnitArg>,
    #[arg(long, value_name = "ZONE", requires = "date", help = format_zone_help())]
    tz: Option<String>,
}

fn format_zone_help() -> String {
    format!("Time zone from the IANA database {} [default: UTC; TZ is ignored]", zone::get_database_version())
}

impl DateOptions {
    /// Builds the formatter for `--date`. `pattern` is the `--parse-date` format, which excludes `--date-unit`.
    pub fn build_epoch_formatter(&self, pattern: Option<DatePattern>) -> Result<TimestampFormatter> {
        let zone = match &self.tz {
            None => TimeZoneRules::Utc,
            Some(name) => TimeZoneRules::from_name(&decode_escapes(name).to_str_lossy())
                .ok_or_else(|| usage!("--tz {} is not an IANA time zone such as Asia/Shanghai", quote_value(name)))?,
        };
        let unit = match self.date_unit {
            Some(_) if pattern.is_some() => {
                return Err(usage!(
                    "--date-unit is for epoch times, but --parse-date reads the --date fields as formatted dates; remove one of the two options"
                ));
            }
            None | Some(EpochUnitArg::S) => EpochUnit::S,
            Some(EpochUnitArg::Ms) => EpochUnit::Ms,
        };
        let format = decode_strftime_format("--date-format", self.date_format.as_deref().unwrap_or(DEFAULT_FORMAT))?;
        TimestampFormatter::new(&format, unit, zone, pattern).context("--date-format")
    }
}
