//! Appends operators to a chain, and compiles logical expressions against its columns.

use crate::expr::{ColumnRef, Expr, ExprKind, PhysicalExpr};
use crate::formats::shuffle::ShuffleEncoding;
use crate::physical::{Exchange, ExchangeEncoding, OperatorChain, Partitioning, PhysicalOperator, TextShuffleFormat};
use foldhash::HashMap;

pub struct ChainBuilder {
    pub chain: OperatorChain,
    /// The name of the scanned input, unless that is an intermediate result.
    pub input_name: Option<String>,
    /// Columns that are projected at their first use, so that a field is parsed only for the rows that get that far.
    deferred: HashMap<ColumnRef, Expr>,
    /// The column of each expression that has been projected, for common subexpression elimination.
    computed: HashMap<Expr, ColumnRef>,
    partitioning: Partitioning,
}

impl ChainBuilder {
    pub fn new(chain: OperatorChain, input_name: Option<String>) -> Self {
        let (deferred, computed) = Default::default();
        Self { chain, input_name, deferred, computed, partitioning: Partitioning::Unknown }
    }

    pub fn add_operator(&mut self, operator: PhysicalOperator) {
        self.chain.operators.push(operator);
    }

    /// Adds an aggregate or a top N. The columns that it does not output are no longer available.
    pub fn add_blocking_operator(&mut self, operator: PhysicalOperator) {
        self.add_operator(operator);
        self.deferred.clear();
        self.computed.clear();
    }

    pub fn add_filter(&mut self, predicate: &Expr) {
        let predicate = self.compile_expr(predicate);
        self.add_operator(PhysicalOperator::Filter(predicate));
    }

    pub fn add_projection(&mut self, column: ColumnRef, expr: &Expr) {
        let expr = self.compile_expr(expr);
        self.chain.push_projection(column, expr);
    }

    /// Adds an exchange of `columns` for an operator that groups by `keys`, unless the current partitioning satisfies it.
    pub fn ensure_partitioning(&mut self, keys: &[ColumnRef], columns: Vec<ColumnRef>, encoding: ShuffleEncoding) {
        if !self.partitioning.satisfies_grouping(keys) {
            let partitioning = Partitioning::from_keys(&columns[..encoding.key_columns]);
            self.add_exchange(partitioning, ExchangeEncoding::Typed { columns, encoding });
        }
    }

    /// The reduce phase after a text exchange is defined on all the lines. Several reducers run it as `Combine`.
    pub fn add_text_exchange(&mut self, encoding: TextShuffleFormat) {
        self.add_exchange(Partitioning::Single, ExchangeEncoding::Text(encoding));
    }

    fn add_exchange(&mut self, partitioning: Partitioning, encoding: ExchangeEncoding) {
        self.partitioning = partitioning.clone();
        self.add_operator(PhysicalOperator::Exchange(Exchange { partitioning, encoding }));
    }

    pub fn defer_columns(&mut self, columns: impl IntoIterator<Item = (ColumnRef, Expr)>) {
        self.deferred.extend(columns);
    }

    /// Appends the deferred projection for `column`, if one is pending, and returns `column`.
    pub fn materialize_column(&mut self, column: ColumnRef) -> ColumnRef {
        if let Some(expr) = self.deferred.remove(&column) {
            let expr = self.compile_expr(&expr);
            self.add_operator(PhysicalOperator::Project(vec![(column, expr)]));
        }
        column
    }

    /// Returns a column with the value of `expr`, and appends a projection if there is none yet.
    pub fn compute_column(&mut self, expr: &Expr) -> ColumnRef {
        let compiled = self.compile_expr(expr);
        self.project_compiled_expr(expr, compiled)
    }

    /// Projects the fallible subexpressions first. Only those must be evaluated for every row, so the rest can be
    /// evaluated lazily or on a build side.
    pub fn compile_expr(&mut self, expr: &Expr) -> PhysicalExpr {
        match expr.expr_kind() {
            ExprKind::Call { function, arguments }
                if !function.short_circuits() && !self.computed.contains_key(expr) =>
            {
                let arguments = function.select_runtime_arguments(arguments);
                PhysicalExpr::Call(
                    function.clone(),
                    arguments.map(|argument| self.compile_infallible_expr(argument)).collect(),
                )
            }
            _ => self.compile_inline_expr(expr),
        }
    }

    /// For a position that cannot report a row error. A fallible `expr` is projected first.
    pub fn compile_infallible_expr(&mut self, expr: &Expr) -> PhysicalExpr {
        match self.compile_expr(expr) {
            compiled if compiled.reports_diagnostics() => self.project_compiled_expr(expr, compiled).into(),
            compiled => compiled,
        }
    }

    /// Projects no subexpression, for an `expr` that is not evaluated for every row of the chain.
    pub fn compile_inline_expr(&mut self, expr: &Expr) -> PhysicalExpr {
        match expr.expr_kind() {
            _ if let Some(&column) = self.computed.get(expr) => column.into(),
            ExprKind::Column(column) => self.materialize_column(*column).into(),
            ExprKind::Constant(literal, _) => PhysicalExpr::Literal(literal.clone()),
            ExprKind::Call { function, arguments } => {
                let arguments = function.select_runtime_arguments(arguments);
                PhysicalExpr::Call(
                    function.clone(),
                    arguments.map(|argument| self.compile_inline_expr(argument)).collect(),
                )
            }
        }
    }

    fn project_compiled_expr(&mut self, expr: &Expr, compiled: PhysicalExpr) -> ColumnRef {
        let column = self.chain.project_expr(compiled);
        self.computed.insert(expr.clone(), column);
        column
    }
}
