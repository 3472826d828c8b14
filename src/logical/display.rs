//! Prints a plan as an indented tree, for snapshot tests.

use super::{Join, JoinKey, JoinKind, LogicalOperator, LogicalPlan};
use crate::expr::{ColumnRef, Expr, ExprKind};

/// Formats plans. A column is printed under its name in `column_names`.
pub struct PlanPrinter<'a> {
    pub column_names: &'a [(ColumnRef, String)],
}

impl PlanPrinter<'_> {
    /// One line for each node. A node's inputs follow it, indented, and a join's probe side comes first.
    pub fn format_plan(&self, plan: &LogicalPlan) -> Vec<String> {
        match plan {
            LogicalPlan::Scan(scan) => {
                let columns = format_list(&scan.columns, |(column, _)| self.format_column(column));
                let pruning = if scan.file_filter.is_empty() { "" } else { " with file filter" };
                vec![format!("Scan {} [{columns}]{pruning}", scan.name)]
            }
            LogicalPlan::CteScan(scan) => {
                let columns = format_list(&scan.columns, |(_, column)| self.format_column(column));
                vec![format!("CteScan {} [{columns}]", scan.cte)]
            }
            LogicalPlan::QueryBlock(block) => {
                let inputs = block.inputs.iter().flat_map(|input| self.format_plan(input));
                let operators = block.operators.iter().flat_map(|operator| self.format_operator(operator, Vec::new()));
                format_node(format!("QueryBlock [{}]", self.format_exprs(&block.predicates)), inputs.chain(operators))
            }
            LogicalPlan::Operator { operator, input } => self.format_operator(operator, self.format_plan(input)),
        }
    }

    fn format_operator(&self, operator: &LogicalOperator, mut children: Vec<String>) -> Vec<String> {
        let title = match operator {
            LogicalOperator::Filter(predicates) => format!("Filter [{}]", self.format_exprs(predicates)),
            LogicalOperator::Project(column, expr, evaluation) => {
                format!("Project {} := {} {evaluation:?}", self.format_column(column), self.format_expr(expr))
            }
            LogicalOperator::Unnest(unnest) => format!("Unnest {}", self.format_expr(&unnest.list)),
            LogicalOperator::Join(join) => {
                children.extend(self.format_plan(&join.build));
                self.format_join(join)
            }
            LogicalOperator::Aggregate(aggregate) => format!(
                "Aggregate [{}] by [{}]",
                format_list(&aggregate.aggregates, |aggregate| self.format_column(&aggregate.result)),
                format_list(&aggregate.keys, |(_, key)| self.format_expr(key)),
            ),
            LogicalOperator::TopN(top_n) => {
                let name = top_n.limit.map_or("Sort".into(), |limit| format!("Top {limit}"));
                format!("{name} by [{}]", format_list(&top_n.order, |(key, _)| self.format_expr(key)))
            }
            LogicalOperator::Limit(rows) => format!("Limit {rows:?}"),
            LogicalOperator::CountRows(_) => "CountRows".into(),
            LogicalOperator::RecordKeys(keys) => format!("RecordKeys [{}]", self.format_exprs(keys)),
            LogicalOperator::TextExchange(exchange) => {
                format!("TextExchange [{}]", self.format_exprs(&exchange.fields))
            }
        };
        format_node(title, children)
    }

    fn format_join(&self, join: &Join) -> String {
        let format_key =
            |key: &JoinKey| format!("({}, {})", self.format_expr(&key.probe), self.format_expr(&key.build));
        let mut title = match join.kind {
            JoinKind::Exists(mark) | JoinKind::In(mark) => format!("Join Mark({})", self.format_column(&mark)),
            kind => format!("Join {kind:?}"),
        };
        let clauses = [
            ("keys", format_list(&join.keys, format_key)),
            ("range", format_list(join.range.iter().flat_map(|range| [&range.lower, &range.upper]), format_key)),
            ("on", self.format_exprs(&join.predicates)),
            ("unmatched", format_list(join.unmatched, |policy| format!("{policy:?}"))),
        ];
        title.extend(
            clauses.iter().filter(|(_, list)| !list.is_empty()).map(|(name, list)| format!(" {name} [{list}]")),
        );
        title
    }

    fn format_exprs(&self, exprs: &[Expr]) -> String {
        format_list(exprs, |expr| self.format_expr(expr))
    }

    fn format_expr(&self, expr: &Expr) -> String {
        match expr.expr_kind() {
            ExprKind::Column(column) => self.format_column(column),
            ExprKind::Constant(_, bytes) => String::from_utf8_lossy(bytes.as_deref().unwrap_or(b"NULL")).into(),
            ExprKind::Call { function, arguments } => format!("{function}({})", self.format_exprs(arguments)),
        }
    }

    fn format_column(&self, column: &ColumnRef) -> String {
        self.column_names.iter().find(|(named, _)| named == column).map_or("?".into(), |(_, name)| name.clone())
    }
}

fn format_list<T>(items: impl IntoIterator<Item = T>, format_item: impl Fn(T) -> String) -> String {
    Vec::from_iter(items.into_iter().map(format_item)).join(", ")
}

fn format_node(title: String, children: impl IntoIterator<Item = String>) -> Vec<String> {
    [title].into_iter().chain(children.into_iter().map(|line| format!("  {line}"))).collect()
}
