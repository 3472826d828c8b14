//! The comparison, logical and arithmetic operators.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScalarOperator {
    Eq,
    NotEq,
    Lt,
    LtEq,
    Gt,
    GtEq,
    And,
    Or,
    Not,
    Plus,
    Minus,
    Multiply,
    Divide,
    IntegerDivide,
    Modulo,
}

impl ScalarOperator {
    /// `symbol` is the operator's name in the function registry.
    pub fn from_symbol(symbol: &str) -> Option<Self> {
        Some(match symbol {
            "=" => Self::Eq,
            "<>" => Self::NotEq,
            "<" => Self::Lt,
            "<=" => Self::LtEq,
            ">" => Self::Gt,
            ">=" => Self::GtEq,
            "and" => Self::And,
            "or" => Self::Or,
            "not" => Self::Not,
            "+" => Self::Plus,
            "-" => Self::Minus,
            "*" => Self::Multiply,
            "/" => Self::Divide,
            "//" => Self::IntegerDivide,
            "%" => Self::Modulo,
            _ => return None,
        })
    }

    /// Returns the comparison that has the same result on swapped operands, or `None` if this is not a comparison.
    pub fn swap_comparison(self) -> Option<Self> {
        match self {
            Self::Eq | Self::NotEq => Some(self),
            Self::Lt => Some(Self::Gt),
            Self::LtEq => Some(Self::GtEq),
            Self::Gt => Some(Self::Lt),
            Self::GtEq => Some(Self::LtEq),
            _ => None,
        }
    }

    pub fn is_division(self) -> bool {
        matches!(self, Self::Divide | Self::IntegerDivide | Self::Modulo)
    }
}
