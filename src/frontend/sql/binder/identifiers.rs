//! Resolves an identifier to a column, a select-list alias or a JSON object member.

use super::expressions::ExprBinder;
use super::scope::{Scope, create_unknown_name_error, is_same_name};
use crate::error::message::quote_value;
use crate::error::{Error, SuggestedFix, Suggestion};
use crate::expr::Expr;
use crate::frontend::sql::errors::{create_bind_error, create_unsupported_error};
use crate::frontend::sql::inputs::ColumnType;
use crate::functions::json::{self, JsonKeySet};
use anyhow::Result;
use sqlparser::ast::Ident;

impl ExprBinder<'_, '_> {
    /// Binds `[table.]column[.key ...]`, where each key selects a member of a JSON object.
    pub(super) fn bind_identifier(&mut self, parts: &[Ident]) -> Result<Expr> {
        let (mut value, keys) = self.resolve_identifier(parts)?;
        self.has_column_reference = true;
        self.binder.record_reference(&value);
        for column in value.collect_columns() {
            self.first_references.entry(column).or_insert_with(|| parts[parts.len() - keys.len() - 1].clone());
        }
        for key in keys {
            let Some(ColumnType::Object(members)) = self.binder.json_types.get(&value) else {
                return Err(create_bind_error(
                    key.span,
                    format_args!(
                        "{} follows a value that is not always a JSON object; types= can declare it as a STRUCT",
                        quote_value(&key.value)
                    ),
                ));
            };
            let names = Vec::from_iter(members.iter().map(|(name, _)| name.as_str()));
            let index = names
                .iter()
                .position(|name| *name == key.value)
                .or(names.iter().position(|name| is_same_name(name, &key.value)));
            let (name, json_type) =
                members[index.ok_or_else(|| create_unknown_name_error("key in the sample", key, &names))?].clone();
            let other_keys = names.iter().filter(|other| **other != name).map(|other| other.to_string()).collect();
            let member_spans = json::bind_member_spans(
                value.clone(),
                JsonKeySet { projected: vec![name], ignored: other_keys, is_exhaustive: false },
            )?;
            value = self.binder.decode_json_value(json::bind_json_member(value, member_spans, 0)?, json_type)?;
        }
        Ok(value)
    }

    /// Resolves the leading `parts` to a column or alias. Returns it with the remaining parts, which are JSON keys.
    fn resolve_identifier<'p>(&self, parts: &'p [Ident]) -> Result<(Expr, &'p [Ident])> {
        let find = |scope: &Scope| -> Result<_> {
            if let [table, name, keys @ ..] = parts
                && let Some(value) = scope.resolve_column(Some(table), name)?
            {
                return Ok(Some((value, keys)));
            }
            let is_object = |value: &Expr| parts.len() == 1 || self.binder.json_types.contains_key(value);
            Ok(scope.resolve_column(None, &parts[0])?.filter(is_object).map(|value| (value, &parts[1..])))
        };
        let alias = self.aliases.iter().rfind(|(alias, value)| {
            is_same_name(alias, &parts[0].value) && (parts.len() == 1 || self.binder.json_types.contains_key(value))
        });
        let is_ungrouped = |value: &Expr| self.group_keys.as_ref().is_some_and(|keys| !keys.contains(value));
        match (find(self.scope), alias) {
            (Ok(Some((column, _))), Some((_, value))) if is_ungrouped(&column) => {
                return Ok((value.clone(), &parts[1..]));
            }
            (Ok(Some(found)), _) => return Ok(found),
            (_, Some((_, value))) => return Ok((value.clone(), &parts[1..])),
            (Err(error), None) => return Err(error),
            (Ok(None), None) => {}
        }
        match (self.outer.map(find).transpose()?.flatten(), parts) {
            (Some(found), _) if self.allows_correlation => Ok(found),
            (Some(_), _) => Err(create_unsupported_error(
                parts[0].span,
                "a column of the outer query anywhere but in a subquery's WHERE",
            )),
            (None, [table, name, ..]) if self.scope.has_table(table) => {
                Err(self.scope.create_unknown_column_error(Some(table), name, [].into_iter()))
            }
            (None, [table, name, ..]) if let Some(outer) = self.outer.filter(|outer| outer.has_table(table)) => {
                Err(outer.create_unknown_column_error(Some(table), name, [].into_iter()))
            }
            (None, [table, _, ..]) => Err(self.scope.create_unknown_table_error(table)),
            (None, _) => {
                let mut error = self.scope.create_unknown_column_error(
                    None,
                    &parts[0],
                    self.aliases.iter().map(|(alias, _)| alias.as_str()),
                );
                if self.binder.inputs.iter().any(|input| input.has_all_keys)
                    && let Some(Error { hint, .. }) = error.downcast_mut()
                {
                    let fix = SuggestedFix::ColumnType { column: parts[0].value.clone(), type_name: "VARCHAR" };
                    hint.push(Suggestion {
                        fix,
                        condition: "or another type if it is a JSON key that the sample lacks",
                    });
                }
                Err(error)
            }
        }
    }
}
