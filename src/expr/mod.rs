//! Bound, typed expressions. Equality is structural, which enables common subexpression elimination.

mod function;
mod kernel;
mod operator;
mod physical;

pub use function::{CallBuilder, EvaluationCost, ScalarFunction};
pub use kernel::{BatchDiagnostics, KernelContext, into_doubles, into_integers, unpack_arguments};
pub use operator::ScalarOperator;
pub use physical::{ColumnRef, Literal, PhysicalExpr};

use crate::error::message::usage;
use crate::error::{Error, ErrorKind};
use crate::types::DataType;
use crate::vector::string::ScratchArena;
use crate::vector::{Column, ColumnValues};
use anyhow::Result;
use std::collections::BTreeSet;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::num::NonZeroU32;
use std::sync::Arc;

pub const MAX_EXPR_DEPTH: usize = 500;
/// An alias expands to its expression, so the node count can be exponential in the length of the query.
const MAX_EXPR_NODES: usize = 300_000;

pub type ColumnSet = BTreeSet<ColumnRef>;

#[derive(Clone)]
pub struct Expr(Arc<ExprNode>);

struct ExprNode {
    data_type: DataType,
    expr_kind: ExprKind,
    hash: u64,
    node_count: usize,
    depth: usize,
    can_fail: bool,
}

#[derive(Clone)]
pub enum ExprKind {
    Column(ColumnRef),
    /// A literal and its formatted bytes, which are `None` for NULL.
    Constant(Literal, Option<Vec<u8>>),
    /// `arguments` includes the constants that `function` has captured.
    Call {
        function: Arc<ScalarFunction>,
        arguments: Vec<Expr>,
    },
}

/// The part of an `ExprKind` that equality and hashing use.
#[derive(PartialEq, Hash)]
enum ExprEqualityKey<'a> {
    Column(ColumnRef),
    Constant(Option<&'a [u8]>),
    Call((&'a str, Option<NonZeroU32>), &'a [Expr]),
}

impl ExprKind {
    fn to_equality_key(&self) -> ExprEqualityKey<'_> {
        match self {
            Self::Column(column) => ExprEqualityKey::Column(*column),
            Self::Constant(_, bytes) => ExprEqualityKey::Constant(bytes.as_deref()),
            Self::Call { function, arguments } => ExprEqualityKey::Call(function.to_equality_key(), arguments),
        }
    }

    fn arguments(&self) -> &[Expr] {
        if let Self::Call { arguments, .. } = self { arguments } else { &[] }
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.expr_kind() {
            ExprKind::Column(column) => write!(formatter, "{column}"),
            ExprKind::Constant(literal, _) => write!(formatter, "{literal}"),
            ExprKind::Call { function, arguments } => {
                function.format_call(function.select_runtime_arguments(arguments), formatter)
            }
        }
    }
}

impl fmt::Debug for Expr {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{self}: {}", self.data_type())
    }
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || (self.0.hash, self.data_type(), self.expr_kind().to_equality_key())
                == (other.0.hash, other.data_type(), other.expr_kind().to_equality_key())
    }
}

impl Eq for Expr {}

impl From<ColumnRef> for Expr {
    fn from(column: ColumnRef) -> Self {
        Self::from_column(column, DataType::from_physical_type(column.physical_type))
    }
}

impl Hash for Expr {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash.hash(state);
    }
}

impl Expr {
    fn new(data_type: DataType, expr_kind: ExprKind) -> Self {
        let arguments = expr_kind.arguments();
        let is_fallible_call = matches!(&expr_kind, ExprKind::Call { function, .. } if function.reports_diagnostics());
        Self(Arc::new(ExprNode {
            data_type,
            hash: foldhash::fast::FixedState::default().hash_one(expr_kind.to_equality_key()),
            node_count: 1 + arguments.iter().map(|argument| argument.0.node_count).sum::<usize>(),
            depth: 1 + arguments.iter().map(|argument| argument.0.depth).max().unwrap_or(0),
            can_fail: is_fallible_call || arguments.iter().any(Self::can_fail),
            expr_kind,
        }))
    }

    pub fn from_column(column: ColumnRef, data_type: DataType) -> Self {
        Self::new(data_type, ExprKind::Column(column))
    }

    /// Allocates a column ID, and returns it with an expression that references it.
    pub fn new_column(data_type: DataType) -> (ColumnRef, Self) {
        let column = ColumnRef::new(data_type.to_physical_type());
        (column, Self::from_column(column, data_type))
    }

    pub fn from_literal(literal: Literal, data_type: DataType) -> Self {
        let scratch = ScratchArena::default();
        let formatted = literal.to_column(1, &scratch).into_formatted(&scratch);
        let bytes = (!formatted.nulls.is_null(0)).then(|| formatted.as_strings().get(0).to_vec());
        Self::new(data_type, ExprKind::Constant(literal, bytes))
    }

    pub fn new_null(data_type: DataType) -> Self {
        Self::from_literal(Literal::Null(data_type.to_physical_type()), data_type)
    }

    pub fn from_integer(integer: i64) -> Self {
        Self::from_literal(Literal::from_integer(integer), DataType::Decimal)
    }

    pub fn from_bool(flag: bool) -> Self {
        Self::from_literal(Literal::Boolean(flag), DataType::Boolean)
    }

    pub fn from_string(text: impl Into<Vec<u8>>, data_type: DataType) -> Self {
        Self::from_literal(Literal::Text(text.into(), data_type.to_physical_type()), data_type)
    }

    /// Builds a call, and folds it to a constant if all its runtime arguments are constants.
    fn new_call(function: Arc<ScalarFunction>, arguments: Vec<Self>, data_type: DataType) -> Result<Self> {
        let scratch = ScratchArena::default();
        let constant = |argument: &Self| argument.as_literal().map(|literal| literal.to_column(1, &scratch));
        let Some(constants) = function.select_runtime_arguments(&arguments).map(constant).collect() else {
            let call = Self::new(data_type, ExprKind::Call { function, arguments });
            if call.0.depth > MAX_EXPR_DEPTH || call.0.node_count > MAX_EXPR_NODES {
                return Err(usage!(
                    "an expression exceeds the limit of {MAX_EXPR_DEPTH} levels or {MAX_EXPR_NODES} terms"
                ));
            }
            return Ok(call);
        };
        let mut diagnostics = BatchDiagnostics::default();
        let value = function.invoke_batch(constants, &scratch, &mut diagnostics);
        match diagnostics.errors.pop() {
            Some((_, row_error)) => Err(Error { kind: ErrorKind::Usage, ..row_error.error }.into()),
            None => Ok(Self::from_literal(convert_column_to_literal(value, data_type)?, data_type)),
        }
    }

    /// Builds a call without constant folding, so `function` is evaluated, and can count, once for each row.
    pub fn call_function(function: ScalarFunction, arguments: impl IntoIterator<Item = Self>) -> Self {
        let (data_type, arguments) = (function.return_type(), arguments.into_iter().collect());
        Self::new(data_type, ExprKind::Call { function: Arc::new(function), arguments })
    }

    pub fn apply_unary_function(self, function: ScalarFunction) -> Self {
        Self::call_function(function, [self])
    }

    pub fn data_type(&self) -> DataType {
        self.0.data_type
    }

    pub fn expr_kind(&self) -> &ExprKind {
        &self.0.expr_kind
    }

    /// Reinterprets the values as `data_type`, which must have the same physical type.
    pub fn with_data_type(&self, data_type: DataType) -> Self {
        Self::new(data_type, self.expr_kind().clone())
    }

    /// Whether evaluation can report a row error.
    pub fn can_fail(&self) -> bool {
        self.0.can_fail
    }

    pub fn as_column(&self) -> Option<ColumnRef> {
        if let ExprKind::Column(column) = self.expr_kind() { Some(*column) } else { None }
    }

    pub fn as_literal(&self) -> Option<&Literal> {
        if let ExprKind::Constant(literal, _) = self.expr_kind() { Some(literal) } else { None }
    }

    /// Returns the formatted bytes of a non-NULL constant.
    pub fn as_constant_bytes(&self) -> Option<&[u8]> {
        if let ExprKind::Constant(_, bytes) = self.expr_kind() { bytes.as_deref() } else { None }
    }

    pub fn to_constant_integer(&self) -> Option<i64> {
        std::str::from_utf8(self.as_constant_bytes().filter(|_| self.data_type() == DataType::Decimal)?)
            .ok()?
            .parse()
            .ok()
    }

    pub fn as_call(&self) -> Option<(&ScalarFunction, &[Self])> {
        if let ExprKind::Call { function, arguments } = self.expr_kind() { Some((function, arguments)) } else { None }
    }

    /// Returns the operator and its operands, if this is a call of an operator.
    pub fn as_operator(&self) -> Option<(ScalarOperator, &[Self])> {
        self.as_call().and_then(|(function, operands)| Some((function.operator()?, operands)))
    }

    /// Flattens nested calls of `AND`. Any other expression is its own single operand.
    pub fn split_conjunction(&self) -> Vec<Self> {
        self.split_operands(ScalarOperator::And)
    }

    /// Like `split_conjunction`, for `OR`.
    pub fn split_disjunction(&self) -> Vec<Self> {
        self.split_operands(ScalarOperator::Or)
    }

    fn split_operands(&self, operator: ScalarOperator) -> Vec<Self> {
        match self.as_operator() {
            Some((actual, operands)) if actual == operator => {
                operands.iter().flat_map(|operand| operand.split_operands(operator)).collect()
            }
            _ => vec![self.clone()],
        }
    }

    pub fn collect_columns(&self) -> ColumnSet {
        collect_referenced_columns([self])
    }

    pub fn references_only_columns(&self, columns: &ColumnSet) -> bool {
        self.collect_columns().is_subset(columns)
    }

    pub fn references_any_of_columns(&self, columns: &ColumnSet) -> bool {
        !self.collect_columns().is_disjoint(columns)
    }

    /// Replaces, top-down, each non-constant subexpression for which `replacement` returns `Some`.
    pub fn replace_subexprs(&self, replacement: &impl Fn(&Self) -> Option<Self>) -> Result<Self> {
        if let Some(replaced) = self.as_literal().is_none().then(|| replacement(self)).flatten() {
            return Ok(replaced);
        }
        let ExprKind::Call { function, arguments } = self.expr_kind() else { return Ok(self.clone()) };
        let arguments =
            arguments.iter().map(|argument| argument.replace_subexprs(replacement)).collect::<Result<_>>()?;
        Self::new_call(function.clone(), arguments, self.data_type())
    }

    /// Replaces each subexpression that is listed in `columns` with a reference to its column.
    pub fn substitute_columns(&self, columns: &[(ColumnRef, Self)]) -> Result<Self> {
        self.replace_subexprs(&|subexpr| {
            let is_same = |(_, candidate): &&(_, Self)| {
                candidate.0.hash == subexpr.0.hash
                    && candidate.expr_kind().to_equality_key() == subexpr.expr_kind().to_equality_key()
            };
            columns.iter().find(is_same).map(|(column, _)| Self::from_column(*column, subexpr.data_type()))
        })
    }
}

pub fn collect_referenced_columns<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> ColumnSet {
    let mut columns = ColumnSet::new();
    let mut pending = Vec::from_iter(exprs);
    while let Some(expr) = pending.pop() {
        columns.extend(expr.as_column());
        pending.extend(expr.expr_kind().arguments());
    }
    columns
}

fn convert_column_to_literal(value: Column, data_type: DataType) -> Result<Literal> {
    /// Bounds constant folding: nested calls of SQL's `replace` grow a string exponentially.
    const MAX_LITERAL_BYTES: usize = 1 << 20;
    let literal = match value.values {
        _ if value.nulls.is_null(0) => Literal::Null(data_type.to_physical_type()),
        ColumnValues::Text(texts, _) if texts.byte_count() <= MAX_LITERAL_BYTES => {
            Literal::Text(texts.get(0).into(), data_type.to_physical_type())
        }
        ColumnValues::Number(number) if number.estimate_digit_count() <= MAX_LITERAL_BYTES / 100 => {
            Literal::Number(number)
        }
        ColumnValues::Boolean(flags) => Literal::Boolean(flags[0]),
        _ => {
            let max_digits = MAX_LITERAL_BYTES / 100;
            return Err(usage!(
                "a constant is too large; the limit is {MAX_LITERAL_BYTES} bytes or {max_digits} digits"
            ));
        }
    };
    Ok(literal)
}
