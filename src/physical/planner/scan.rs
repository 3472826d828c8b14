//! Plans the scan of a user's input.

use super::{ChainBuilder, PhysicalPlanner};
use crate::expr::{ColumnRef, ColumnSet, Expr, collect_referenced_columns};
use crate::formats::ColumnSource;
use crate::functions::json::{self, JsonKeySet};
use crate::logical::{JsonMembers, Scan};
use crate::physical::{JobInput, OperatorChain, ScanEncoding};
use crate::types::DataType;
use anyhow::Result;

impl PhysicalPlanner {
    pub(super) fn plan_scan(&mut self, scan: Scan) -> Result<ChainBuilder> {
        let input = self.register_scan(JobInput::File { input: scan.input, filter: scan.file_filter });
        let mut chain = OperatorChain::new(input, ScanEncoding::File { is_tab_separated: scan.is_tab_separated });
        chain.scan.columns = scan.fields;
        let mut builder = ChainBuilder::new(chain, Some(scan.name));
        if let Some(json) = scan.json {
            add_json_member_projection(
                &mut builder,
                json,
                &collect_referenced_columns(scan.columns.iter().map(|(_, parser)| parser)),
            )?;
        }
        builder.defer_columns(scan.columns);
        Ok(builder)
    }
}

/// Adds the projection that validates each line and locates the members in `required`.
fn add_json_member_projection(builder: &mut ChainBuilder, json: JsonMembers, required: &ColumnSet) -> Result<()> {
    let line = Expr::from_column(builder.chain.scan.add_column(ColumnSource::Field(0)), DataType::Varchar);
    let (used, unused): (Vec<_>, Vec<_>) = json.members.into_iter().partition(|(column, _)| required.contains(column));
    let collect_keys = |members: &[(ColumnRef, String)]| members.iter().map(|(_, key)| key.clone()).collect();
    let are_all = json.rejects_unknown_keys && unused.is_empty();
    let spans = json::bind_member_spans(
        line.clone(),
        JsonKeySet { projected: collect_keys(&used), ignored: collect_keys(&unused), is_exhaustive: are_all },
    )?;
    builder.compute_column(&spans);
    for (index, (column, _)) in used.into_iter().enumerate() {
        builder.defer_columns([(column, json::bind_json_member(line.clone(), spans.clone(), index)?)]);
    }
    Ok(())
}
