//! The columns that are in scope for name resolution.

use crate::error::message::quote_value;
use crate::expr::Expr;
use crate::frontend::sql::errors::{create_bind_error, suggest_name};
use anyhow::{Error, Result};
use sqlparser::ast::Ident;

#[derive(Clone)]
pub struct ScopeColumn {
    /// The table qualifier, in lower case.
    pub table: String,
    pub name: String,
    pub value: Expr,
    /// Whether a `USING` column or an inner query's column shadows this one, so that only a qualified name finds it.
    pub is_shadowed: bool,
}

#[derive(Default)]
pub struct Scope {
    pub columns: Vec<ScopeColumn>,
}

pub fn is_same_name(left: &str, right: &str) -> bool {
    left.eq_ignore_ascii_case(right) || !left.is_ascii() && left.to_lowercase() == right.to_lowercase()
}

impl Scope {
    pub fn new(table: &str, names: Vec<String>, values: Vec<Expr>) -> Self {
        let field = |(name, value)| ScopeColumn { table: table.to_lowercase(), name, value, is_shadowed: false };
        Self { columns: names.into_iter().zip(values).map(field).collect() }
    }

    pub fn has_table(&self, table: &Ident) -> bool {
        self.columns.iter().any(|field| is_same_name(&field.table, &table.value))
    }

    /// The columns of `table`, or all unshadowed columns if it is `None`, with their indices.
    pub fn iter_visible_columns(&self, table: Option<&Ident>) -> impl Iterator<Item = (usize, &ScopeColumn)> {
        let is_visible = move |field: &ScopeColumn| {
            table.map_or(!field.is_shadowed, |table| is_same_name(&field.table, &table.value))
        };
        self.columns.iter().enumerate().filter(move |(_, field)| is_visible(field))
    }

    /// Returns the index in `columns` of `table.name`, or an error if it matches columns with different values.
    pub fn find_column_index(&self, table: Option<&Ident>, name: &Ident) -> Result<Option<usize>> {
        let found = Vec::from_iter(
            self.iter_visible_columns(table).filter(|(_, field)| is_same_name(&field.name, &name.value)),
        );
        if found.iter().all(|(_, field)| field.value == found[0].1.value) {
            return Ok(found.first().map(|(index, _)| *index));
        }
        let candidates = Vec::from_iter(found.iter().map(|(_, field)| format!("{}.{}", field.table, field.name)));
        let alternatives = match candidates[0] == candidates[1] || found.iter().any(|(_, field)| field.table.is_empty())
        {
            true => "any of several columns; give them distinct aliases with AS".into(),
            false => candidates.join(" or "),
        };
        Err(create_bind_error(name.span, format_args!("{} could be {alternatives}", quote_value(&name.value))))
    }

    pub fn resolve_column(&self, table: Option<&Ident>, name: &Ident) -> Result<Option<Expr>> {
        Ok(self.find_column_index(table, name)?.map(|index| self.columns[index].value.clone()))
    }

    /// The error for an unresolved column `name`. `extra_names` are additional candidates for the suggestion.
    pub fn create_unknown_column_error<'a>(
        &'a self,
        table: Option<&'a Ident>,
        name: &Ident,
        extra_names: impl Iterator<Item = &'a str>,
    ) -> Error {
        let names =
            Vec::from_iter(self.iter_visible_columns(table).map(|(_, field)| field.name.as_str()).chain(extra_names));
        create_unknown_name_error("column", name, &names)
    }

    pub fn create_unknown_table_error(&self, table: &Ident) -> Error {
        let mut names =
            Vec::from_iter(self.columns.iter().map(|field| field.table.as_str()).filter(|name| !name.is_empty()));
        names.dedup();
        create_unknown_name_error("table", table, &names)
    }
}

pub fn create_unknown_name_error(category: &str, name: &Ident, names: &[&str]) -> Error {
    create_bind_error(name.span, format_unknown_name(category, name, names))
}

pub fn format_unknown_name(category: &str, name: &Ident, names: &[&str]) -> String {
    const MAX_LISTED_NAMES: usize = 20;
    let list_names = || match names {
        [] => String::new(),
        _ => format!(
            "; there are {}{}",
            names[..names.len().min(MAX_LISTED_NAMES)].join(", "),
            if names.len() > MAX_LISTED_NAMES { ", ..." } else { "" }
        ),
    };
    let hint = if name.quote_style == Some('"') { "; text goes in single quotes" } else { "" };
    let nearest = suggest_name(&name.value, names.iter().copied()).unwrap_or_else(|| list_names() + hint);
    format!("no {category} is called {}{nearest}", quote_value(&name.value))
}
