//! Physical expressions: the form that operators evaluate on batches.

use super::{EvaluationCost, Expr, ExprKind, ScalarFunction};
use crate::vector::string::ScratchArena;
use crate::vector::{Column, ColumnValues, DecimalVector, PhysicalType};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// A column ID and its type. IDs are unique in the process, so operators can be reordered without renumbering.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ColumnRef {
    id: u32,
    pub physical_type: PhysicalType,
}

#[derive(Clone)]
pub enum PhysicalExpr {
    Column(ColumnRef),
    Literal(Literal),
    Call(Arc<ScalarFunction>, Vec<PhysicalExpr>),
}

#[derive(Clone)]
pub enum Literal {
    Null(PhysicalType),
    /// The type is `PhysicalType::Text` or `PhysicalType::Fields`.
    Text(Vec<u8>, PhysicalType),
    /// A vector of length 1.
    Number(DecimalVector),
    Boolean(bool),
}

impl Literal {
    pub fn from_integer(integer: i64) -> Self {
        Self::Number(DecimalVector::from_integers(vec![integer]))
    }

    pub fn to_column<'a>(&self, row_count: usize, scratch: &'a ScratchArena) -> Column<'a> {
        match self {
            Self::Null(physical_type) => Column::new_null(*physical_type, row_count),
            Self::Text(text, physical_type) => {
                ColumnValues::Text(scratch.repeat_string(text, row_count), physical_type.get_content_guarantee()).into()
            }
            Self::Number(number) => ColumnValues::Number(number.repeat_first_value(row_count)).into(),
            Self::Boolean(flag) => ColumnValues::Boolean(vec![*flag; row_count]).into(),
        }
    }
}

impl ColumnRef {
    pub fn new(physical_type: PhysicalType) -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        Self { id: NEXT.fetch_add(1, Relaxed), physical_type }
    }
}

impl From<ColumnRef> for PhysicalExpr {
    fn from(column: ColumnRef) -> Self {
        Self::Column(column)
    }
}

/// Converts every node, with no reuse of common subexpressions.
impl From<&Expr> for PhysicalExpr {
    fn from(expr: &Expr) -> Self {
        match expr.expr_kind() {
            ExprKind::Column(column) => Self::Column(*column),
            ExprKind::Constant(literal, _) => Self::Literal(literal.clone()),
            ExprKind::Call { function, arguments } => {
                Self::Call(function.clone(), function.select_runtime_arguments(arguments).map(Self::from).collect())
            }
        }
    }
}

impl PhysicalExpr {
    pub fn new_call(function: ScalarFunction, arguments: impl IntoIterator<Item = Self>) -> Self {
        Self::Call(Arc::new(function), arguments.into_iter().collect())
    }

    /// Returns a call of the unary `function` on `self`.
    pub fn apply_function(self, function: ScalarFunction) -> Self {
        Self::new_call(function, [self])
    }

    pub fn physical_type(&self) -> PhysicalType {
        match self {
            Self::Column(column) => column.physical_type,
            Self::Literal(Literal::Null(physical_type) | Literal::Text(_, physical_type)) => *physical_type,
            Self::Literal(Literal::Number(_)) => PhysicalType::Number,
            Self::Literal(Literal::Boolean(_)) => PhysicalType::Boolean,
            Self::Call(function, _) => function.return_type().to_physical_type(),
        }
    }

    /// If true, the expression must be evaluated for exactly the rows that reach its operator, even if it is unused.
    pub fn reports_diagnostics(&self) -> bool {
        match self {
            Self::Column(_) | Self::Literal(_) => false,
            Self::Call(function, arguments) => {
                function.reports_diagnostics() || arguments.iter().any(Self::reports_diagnostics)
            }
        }
    }

    pub fn is_cheap(&self) -> bool {
        match self {
            Self::Column(_) | Self::Literal(_) => true,
            Self::Call(function, arguments) => {
                function.cost() == EvaluationCost::Low && arguments.iter().all(Self::is_cheap)
            }
        }
    }

    pub fn collect_columns(&self) -> Vec<ColumnRef> {
        match self {
            Self::Column(column) => vec![*column],
            Self::Literal(_) => Vec::new(),
            Self::Call(_, arguments) => arguments.iter().flat_map(Self::collect_columns).collect(),
        }
    }
}

impl fmt::Display for ColumnRef {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "#{}", self.id)
    }
}

impl fmt::Display for Literal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Null(_) => formatter.write_str("NULL"),
            Self::Text(text, _) => write!(formatter, "'{}'", text.escape_ascii()),
            Self::Number(number) => {
                write!(formatter, "{}", number.format_vector(&ScratchArena::default()).get(0).escape_ascii())
            }
            Self::Boolean(flag) => write!(formatter, "{flag}"),
        }
    }
}

impl fmt::Display for PhysicalExpr {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Column(column) => write!(formatter, "{column}"),
            Self::Literal(literal) => write!(formatter, "{literal}"),
            Self::Call(function, arguments) => function.format_call(arguments, formatter),
        }
    }
}

impl fmt::Debug for PhysicalExpr {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{self}: {:?}", self.physical_type())
    }
}
