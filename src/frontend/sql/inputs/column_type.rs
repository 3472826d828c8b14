//! The type of an input column: a scalar type, or for JSON also an object or a list.

use crate::error::message::{quote_value, usage};
use crate::functions::casts::CastTarget;
use crate::types::DataType;
use anyhow::Result;
use sqlparser::ast::{self, ArrayElemTypeDef};
use sqlparser::dialect::DuckDbDialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;
use std::fmt;
use std::mem::ManuallyDrop;

const MAX_LIST_TYPES: usize = 2000;

#[derive(Clone)]
pub enum ColumnType {
    Scalar(DataType),
    List(Box<ColumnType>),
    Object(Vec<(String, ColumnType)>),
}

impl ColumnType {
    /// Parses a DuckDB type name. Every numeric type, including `DOUBLE`, is read as an exact decimal.
    pub fn from_name(name: &str) -> Result<Self> {
        let parse = || {
            let mut parser = Parser::new(&DuckDbDialect)
                .try_with_sql(name)
                .ok()
                .filter(|_| name.matches('[').count() <= MAX_LIST_TYPES)?;
            // As for `Script`, this links no destructors.
            let data_type = ManuallyDrop::new(parser.parse_data_type());
            Self::from_ast(data_type.as_ref().ok().filter(|_| parser.peek_token().token == Token::EOF)?)
        };
        parse().ok_or_else(|| usage!("the type {} is not supported", quote_value(name)))
    }

    fn from_ast(data_type: &ast::DataType) -> Option<Self> {
        Some(match data_type {
            ast::DataType::Array(ArrayElemTypeDef::SquareBracket(element, None)) => {
                Self::List(Self::from_ast(element)?.into())
            }
            ast::DataType::Struct(fields, _) => {
                let members = fields
                    .iter()
                    .map(|field| Some((field.field_name.clone()?.value, Self::from_ast(&field.field_type)?)));
                Self::Object(members.collect::<Option<_>>()?)
            }
            _ => Self::Scalar(match data_type.to_string() {
                name if name == DataType::Unknown.to_sql_name() => DataType::Unknown,
                name if name == DataType::Json.to_sql_name() => DataType::Json,
                name => Some(CastTarget::from_name(&name)?.data_type())
                    .filter(|&kind| kind != DataType::Double)
                    .unwrap_or(DataType::Decimal),
            }),
        })
    }

    pub fn data_type(&self) -> DataType {
        if let Self::Scalar(kind) = self { *kind } else { DataType::Json }
    }

    /// Widens this type to include `other`. If they conflict and `allows_mixed` is false, it is left unchanged.
    pub fn widen_to_common_type(&mut self, other: Self, allows_mixed: bool) {
        match (&mut *self, other) {
            (_, Self::Scalar(DataType::Unknown)) => {}
            (Self::Scalar(DataType::Unknown), other) => *self = other,
            (Self::Scalar(current), Self::Scalar(other)) if let Some(common) = current.find_common_type(other) => {
                *current = common
            }
            (Self::List(current), Self::List(other)) => current.widen_to_common_type(*other, allows_mixed),
            (Self::Object(current), Self::Object(others)) => {
                for (key, member_type) in others {
                    match current.iter_mut().find(|(current, _)| *current == key) {
                        Some((_, current)) => current.widen_to_common_type(member_type, allows_mixed),
                        None => current.push((key, member_type)),
                    }
                }
            }
            _ if !allows_mixed => {}
            (current, other) if current.data_type() == DataType::Json || other.data_type() == DataType::Json => {
                *self = Self::Scalar(DataType::Json)
            }
            _ => *self = Self::Scalar(DataType::Varchar),
        }
    }
}

impl fmt::Display for ColumnType {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Scalar(kind) => formatter.write_str(kind.to_sql_name()),
            Self::List(element) => write!(formatter, "{element}[]"),
            Self::Object(members) if members.is_empty() => formatter.write_str("JSON"),
            Self::Object(members) => {
                let members = members
                    .iter()
                    .map(|(key, member_type)| format!("{} {member_type}", super::unparse::quote_identifier(key)));
                write!(formatter, "STRUCT({})", Vec::from_iter(members).join(", "))
            }
        }
    }
}
