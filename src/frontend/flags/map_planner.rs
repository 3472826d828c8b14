//! Plans the map phase from the mapper's flags: the joins, then `--explode`, `--date`, `--where` and `--select`.

use super::operators::OperatorList;
use super::options::escapes::decode_field;
use super::options::mapper::{self, JoinOptions, MapperOptions};
use super::predicates::WhereClause;
use super::query::{FieldReference, FlagQuery, JoinSpec};
use super::ranking::{RankingKey, RankingSpec};
use super::resolver::{FieldId, FieldResolver};
use crate::error::diagnostics::Counter;
use crate::error::message::{quote_value, usage};
use crate::expr::{ColumnRef, Expr};
use crate::formats::ColumnSource;
use crate::formats::delimited::header::normalize_name;
use crate::formats::delimited::input::DelimitedInput;
use crate::functions::flags::call_builtin;
use crate::functions::flags::predicates::build_predicate_function;
use crate::functions::flags::records::build_join_fields_function;
use crate::functions::flags::values::build_format_epoch_function;
use crate::functions::lists::ListFormat;
use crate::logical::{
    DuplicateKeyPolicy, FieldCountMode, Join, JoinKey, JoinKind, KeyNormalization, LogicalOperator, LogicalPlan,
    RootPlan, Scan, UnmatchedRowPolicy, Unnest,
};
use crate::types::DataType;
use crate::vector::PhysicalType;
use crate::vector::value::ValueFormat;
use anyhow::Result;
use foldhash::{HashMap, HashSet};

/// The mapper's plan, excluding any ranking.
pub struct MapperPlan {
    pub plan: RootPlan,
    pub width: FieldCountMode,
    /// The names of the output fields. Empty if the output is ragged.
    pub names: Vec<Vec<u8>>,
    /// The ranking that the mapper's flags specify.
    pub ranking: RankingSpec,
}

/// An item of the mapper's projection.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum ProjectionItem {
    Field(FieldId),
    /// All non-key fields of the `--ragged` input with this index.
    RaggedFields(usize),
}

/// A planned join, with the options that the projection needs.
struct PlannedJoin {
    /// Its build side is a placeholder until `scan` and `build_operators` are complete.
    join: Join,
    build_operators: OperatorList,
    keys: Vec<usize>,
    /// The value that `--left` writes for each table field of an unmatched row.
    fill: Option<Vec<u8>>,
}

struct MapperPlanner<'a> {
    query: &'a FlagQuery,
    resolver: FieldResolver<'a>,
    /// One for each input.
    scans: Vec<Scan>,
    /// The operators after the joins.
    operators: OperatorList,
    joins: Vec<PlannedJoin>,
    /// The current column of each referenced field.
    columns: HashMap<FieldId, ColumnRef>,
    /// The fields that `--explode` or `--date` has transformed.
    transformed_fields: HashSet<FieldId>,
    date_fields: HashSet<FieldId>,
}

impl MapperPlan {
    /// `inputs[0]` is the streamed input, and the tables follow. Records in each input how many fields the plan reads.
    pub fn new(options: &MapperOptions, query: &FlagQuery, inputs: &mut [DelimitedInput]) -> Result<Self> {
        let is_tab_separated = inputs[0].layout.dialect.is_plain_tsv();
        let mut planner = MapperPlanner {
            query,
            resolver: FieldResolver::new(query, inputs),
            scans: vec![Scan { is_tab_separated, ..Scan::default() }],
            operators: OperatorList::default(),
            joins: Vec::new(),
            columns: HashMap::default(),
            transformed_fields: HashSet::default(),
            date_fields: HashSet::default(),
        };
        for (join, table) in options.iter_joins().zip(&query.tables) {
            planner.add_join(join, table)?;
        }
        planner.add_field_transforms()?;
        for (index, filter) in query.filters.iter().enumerate() {
            planner.add_filter(index, filter)?;
        }
        let projection = planner.resolve_projection()?;
        let output = projection.iter().map(|&item| planner.build_output_expr(item)).collect();
        let ranking = planner.resolve_ranking(options, &projection)?;
        let names = planner.get_output_names(&projection).unwrap_or_default();

        let MapperPlanner { scans, joins: tables, operators, columns, .. } = planner;
        for field in columns.keys() {
            inputs[field.input].used_width = inputs[field.input].used_width.max(field.column + 1);
        }
        let is_ragged = projection.iter().any(|item| matches!(item, ProjectionItem::RaggedFields(_)));
        let width = if is_ragged { FieldCountMode::Ragged } else { FieldCountMode::Fixed };
        let input = operators.apply_to_plan(join_tables(scans, tables));
        Ok(Self { plan: RootPlan { input, output }, width, names, ranking })
    }
}

/// Joins the first of `scans` to each of the others in order.
fn join_tables(scans: Vec<Scan>, tables: Vec<PlannedJoin>) -> LogicalPlan {
    let mut scans = scans.into_iter().map(LogicalPlan::Scan);
    let probe = scans.next().expect("the first scan is that of the streamed input");
    scans.zip(tables).fold(probe, |probe, (scan, PlannedJoin { mut join, build_operators, .. })| {
        *join.build = build_operators.apply_to_plan(scan);
        probe.with_operator(join.into())
    })
}

impl MapperPlanner<'_> {
    fn get_or_add_column(&mut self, field: FieldId) -> ColumnRef {
        if !self.columns.contains_key(&field) {
            let column = self.scans[field.input].add_field(ColumnSource::Field(field.column));
            self.columns.insert(field, column);
        }
        self.columns[&field]
    }

    fn add_join(&mut self, options: &JoinOptions, table: &JoinSpec) -> Result<()> {
        let index = self.joins.len();
        let (probe_keys, build_keys) = self.resolver.resolve_join_keys(index + 1, &table.on)?;
        let kinds = [(options.left, JoinKind::Left), (options.semi, JoinKind::Semi), (options.anti, JoinKind::Anti)];
        let kind = kinds.into_iter().find_map(|(is_set, kind)| is_set.then_some(kind)).unwrap_or(JoinKind::Inner);
        self.scans.push(Scan { input: index + 1, name: table.name.clone(), ..Scan::default() });
        let keys = probe_keys.iter().zip(&build_keys);
        let keys = keys.map(|(&probe, &build)| JoinKey {
            probe: self.get_or_add_column(probe).into(),
            build: self.get_or_add_column(build).into(),
        });
        let join = Join {
            keys: keys.collect(),
            normalization: Some(KeyNormalization {
                ignore_case: options.ignore_case,
                ignore_leading_zeros: options.ignore_leading_zeros,
            }),
            duplicates: match options.duplicates {
                None => DuplicateKeyPolicy::Count,
                Some(mapper::DuplicateKeysArg::All) => DuplicateKeyPolicy::All,
                Some(mapper::DuplicateKeysArg::First) => DuplicateKeyPolicy::First,
                Some(mapper::DuplicateKeysArg::Last) => DuplicateKeyPolicy::Last,
                Some(mapper::DuplicateKeysArg::Error) => DuplicateKeyPolicy::Error,
            },
            unmatched: Some(match kind {
                _ if options.must_match => UnmatchedRowPolicy::Error,
                JoinKind::Inner | JoinKind::Left => UnmatchedRowPolicy::Count,
                _ => UnmatchedRowPolicy::Ignore,
            }),
            ..Join::new(kind, LogicalPlan::default(), Vec::new())
        };
        let fill = decode_field("--fill", options.fill.as_deref().unwrap_or_default())?;
        self.joins.push(PlannedJoin {
            join,
            build_operators: OperatorList::default(),
            keys: build_keys.iter().map(|field| field.column).collect(),
            fill: options.left.then_some(fill),
        });
        Ok(())
    }

    /// Adds the operators for `--explode` and `--date`.
    fn add_field_transforms(&mut self) -> Result<()> {
        if let Some((field, separator)) = &self.query.explode {
            let field = self.resolver.resolve_field("--explode", field)?;
            let unnest = Unnest {
                list: self.get_or_add_column(field).into(),
                format: ListFormat::Delimited(separator.clone()),
                element: ColumnRef::new(PhysicalType::Text),
                keeps_null_lists: true,
            };
            self.columns.insert(field, unnest.element);
            self.transformed_fields.insert(field);
            self.operators.push(LogicalOperator::Unnest(unnest));
        }
        for field in self.resolver.resolve_fields("--date", &self.query.date_fields)? {
            if self.date_fields.insert(field) {
                let date = Expr::from(self.get_or_add_column(field))
                    .apply_unary_function(build_format_epoch_function(self.query.date_format.clone()));
                self.columns.insert(field, self.operators.add_projection(date));
                self.transformed_fields.insert(field);
            }
        }
        Ok(())
    }

    /// `--parse-date` gives the input format of a field, which no longer applies once `--date` has reformatted it.
    fn get_value_format(&self, field: FieldId) -> &ValueFormat {
        if self.date_fields.contains(&field) { &self.query.date_value_format } else { &self.query.value_format }
    }

    fn add_filter(&mut self, index: usize, filter: &WhereClause) -> Result<()> {
        let field = self.resolver.resolve_field("--where", &filter.field)?;
        if let Some(constant) =
            filter.unquoted_constant.as_ref().filter(|constant| self.resolver.refers_to_other_field(constant, field))
        {
            return Err(usage!(
                "--where cannot compare two fields, and {0} names one; if that text is meant, write it in quotes, as in 'FIELD={0}'",
                quote_value(&constant.0)
            ));
        }
        let mut condition = Expr::from(self.get_or_add_column(field))
            .apply_unary_function(build_predicate_function(filter.build_predicate(self.get_value_format(field))?));
        // A build-side predicate is evaluated while the table loads, so an unparsable value is a bad row of the table.
        if field.input > 0 && !self.transformed_fields.contains(&field) {
            let result_column = ColumnRef::new(PhysicalType::Boolean);
            self.joins[field.input - 1]
                .join
                .build_projections
                .push((result_column, std::mem::replace(&mut condition, result_column.into())));
        }
        self.operators.push(LogicalOperator::CountRows(Counter::Tested(index)));
        self.operators.add_filter(condition);
        self.operators.push(LogicalOperator::CountRows(Counter::Passed(index)));
        Ok(())
    }

    /// The fields of `input` that are projected if there is no `--select`: all except a table's join keys.
    fn iter_default_fields(&self, input: usize) -> impl Iterator<Item = FieldId> {
        let is_key = move |column: &usize| input > 0 && self.joins[input - 1].keys.contains(column);
        let columns = 0..self.resolver.inputs[input].layout.width.unwrap_or(0);
        columns.filter(move |column| !is_key(column)).map(move |column| FieldId { input, column })
    }

    fn resolve_projection(&self) -> Result<Vec<ProjectionItem>> {
        if let Some(references) = &self.query.select {
            return Ok(self
                .resolver
                .resolve_fields("--select", references)?
                .into_iter()
                .map(ProjectionItem::Field)
                .collect());
        }
        let mut projection = Vec::new();
        for (input, schema) in self.resolver.inputs.iter().enumerate().filter(|(_, schema)| schema.projects_fields()) {
            if !schema.read_options.ragged {
                projection.extend(self.iter_default_fields(input).map(ProjectionItem::Field));
            } else if self.transformed_fields.iter().any(|field| field.input == input) {
                return Err(usage!("--explode and --date on a --ragged input need --select"));
            } else {
                projection.push(ProjectionItem::RaggedFields(input));
            }
        }
        Ok(projection)
    }

    fn build_output_expr(&mut self, item: ProjectionItem) -> Expr {
        let (input, column, fill_count) = match item {
            ProjectionItem::Field(field) => (field.input, self.get_or_add_column(field), 1),
            ProjectionItem::RaggedFields(0) => return self.scans[0].add_field(ColumnSource::WHOLE_ROW).into(),
            ProjectionItem::RaggedFields(input) => {
                (input, self.project_non_key_fields(input), self.iter_default_fields(input).count())
            }
        };
        let Some(fill) = input.checked_sub(1).and_then(|table| self.joins[table].fill.clone()) else {
            return column.into();
        };
        let mut fill = Expr::from_string(fill, DataType::Varchar);
        if column.physical_type == PhysicalType::Fields {
            fill = if fill_count > 0 {
                Expr::call_function(build_join_fields_function(), vec![fill; fill_count])
            } else {
                build_empty_field_literal()
            };
        }
        call_builtin("coalesce", [column.into(), fill])
    }

    /// Projects all fields of a ragged table except its join keys, as one column.
    fn project_non_key_fields(&mut self, input: usize) -> ColumnRef {
        let mut keys = self.joins[input - 1].keys.clone();
        keys.sort();
        let starts = [0].into_iter().chain(keys.iter().map(|key| key + 1));
        let ranges = starts.zip(keys.iter().copied().chain([usize::MAX])).filter(|(start, end)| start < end);
        let scan = &mut self.scans[input];
        let ranges = Vec::from_iter(ranges.map(|(start, end)| scan.add_field(ColumnSource::Fields(start..end)).into()));
        self.joins[input - 1].build_operators.add_projection(call_builtin(
            "coalesce",
            [Expr::call_function(build_join_fields_function(), ranges), build_empty_field_literal()],
        ))
    }

    fn get_output_names(&self, projection: &[ProjectionItem]) -> Option<Vec<Vec<u8>>> {
        let name = |(index, item): (usize, &ProjectionItem)| {
            let ProjectionItem::Field(field) = item else { return None };
            let source_name = self.resolver.inputs[field.input].layout.names.get(field.column);
            Some(
                source_name
                    .filter(|name| !normalize_name(name).is_empty())
                    .cloned()
                    .unwrap_or_else(|| format_default_name(index)),
            )
        };
        projection.iter().enumerate().map(name).collect()
    }

    /// Resolves the ranking options. A position refers to the output, and a name must be in `projection`.
    fn resolve_ranking(&self, options: &MapperOptions, projection: &[ProjectionItem]) -> Result<RankingSpec> {
        let output_positions: HashMap<_, _> = projection.iter().copied().zip(0..projection.len()).rev().collect();
        let resolve_positions = |option: &str, reference: FieldReference| {
            if let Some(positions) = reference.parse_positions() {
                return Ok(positions.collect());
            }
            // An empty input has no header to resolve a name against.
            if self.resolver.inputs[0].layout.width.is_none() {
                return Ok(vec![projection.len()]);
            }
            let fields = self.resolver.resolve_fields(option, std::slice::from_ref(&reference))?;
            let positions =
                fields.into_iter().map(|field| output_positions.get(&ProjectionItem::Field(field)).copied());
            positions
                .collect::<Option<Vec<_>>>()
                .ok_or_else(|| usage!("{option} {} is not in --select", quote_value(&reference.0)))
        };
        let mut ranking = options.job.ranking.build_ranking(None, |option, list| {
            let lists = list.split(',').map(|item| resolve_positions(option, FieldReference::new(item)));
            Ok(lists.collect::<Result<Vec<_>>>()?.concat())
        })?;
        if let RankingKey::Value(by) = ranking.key
            && let Some(&ProjectionItem::Field(field)) = projection.get(by)
        {
            ranking.value_format = self.get_value_format(field).clone();
        }
        Ok(ranking)
    }
}

/// The default name of the unnamed field at the 0-based `position`.
pub fn format_default_name(position: usize) -> Vec<u8> {
    format!("column{}", position + 1).into_bytes()
}

/// A literal that is one empty field.
fn build_empty_field_literal() -> Expr {
    Expr::from_string(Vec::new(), DataType::EncodedRow)
}
