//! Lookup of functions by name.

use super::aggregates::{self, AggregateCall};
use super::lists::{self, ListFormat};
use super::signature::Signature;
use super::{comparisons, datetime, logic, numbers, patterns, strings};
use crate::error::message::{format_count, usage};
use crate::expr::{CallBuilder, Expr};
use anyhow::Result;

/// A function's definition. `bind` builds the result from the coerced arguments.
pub struct FunctionDefinition<Bind> {
    pub names: &'static [&'static str],
    /// The parameter list in docs/sql.md and in error messages. A unit test compares it with `signature`.
    pub parameters: &'static str,
    pub signature: Signature,
    /// The description in docs/sql.md. A unit test compares the two.
    #[cfg_attr(not(test), expect(dead_code))]
    pub description: &'static str,
    pub bind: Bind,
}

pub type ScalarFunctionDefinition = FunctionDefinition<fn(CallBuilder) -> Result<Expr>>;
pub type ListFunctionDefinition = FunctionDefinition<fn(&mut CallBuilder) -> Result<ListFormat>>;
pub type AggregateFunctionDefinition = FunctionDefinition<fn(AggregateCall) -> Result<Expr>>;

/// The functions and operators that can be called by name. Names are lower case and unique.
pub struct FunctionRegistry {
    scalars: &'static [&'static [ScalarFunctionDefinition]],
    lists: &'static [ListFunctionDefinition],
    aggregates: &'static [AggregateFunctionDefinition],
}

pub static REGISTRY: FunctionRegistry = FunctionRegistry {
    scalars: &[
        logic::FUNCTIONS,
        comparisons::FUNCTIONS,
        numbers::FUNCTIONS,
        strings::FUNCTIONS,
        patterns::FUNCTIONS,
        datetime::FUNCTIONS,
    ],
    lists: lists::FUNCTIONS,
    aggregates: aggregates::FUNCTIONS,
};

impl FunctionRegistry {
    pub fn find_scalar_function(&self, name: &str) -> Option<&'static ScalarFunctionDefinition> {
        self.iter_scalars().find(|definition| definition.names.contains(&name))
    }

    pub fn find_list_function(&self, name: &str) -> Option<&'static ListFunctionDefinition> {
        self.lists.iter().find(|definition| definition.names.contains(&name))
    }

    pub fn find_aggregate_function(&self, name: &str) -> Option<&'static AggregateFunctionDefinition> {
        self.aggregates.iter().find(|definition| definition.names.contains(&name))
    }

    pub fn iter_names(&self) -> impl Iterator<Item = &'static str> {
        let scalars = self.iter_scalars().flat_map(|scalar| scalar.names);
        let aggregates = self.aggregates.iter().flat_map(|aggregate| aggregate.names);
        scalars.chain(aggregates).chain(self.lists.iter().flat_map(|list| list.names)).copied()
    }

    fn iter_scalars(&self) -> impl Iterator<Item = &'static ScalarFunctionDefinition> {
        self.scalars.iter().copied().flatten()
    }
}

impl<Bind> FunctionDefinition<Bind> {
    /// Checks the argument count, and casts each argument to its parameter's type. `name` is one of `names`.
    pub fn check_arguments(&self, name: &str, arguments: Vec<Expr>) -> Result<Vec<Expr>> {
        if !self.signature.accepts_argument_count(arguments.len()) {
            let actual = format_count(arguments.len(), "argument");
            return Err(usage!("{name} takes ({}), not {actual}", self.parameters));
        }
        self.signature.coerce_arguments(name, arguments)
    }
}

/// Binds a call of the scalar function `name`. Panics if it is not in the registry.
pub fn call_function(name: &str, arguments: impl IntoIterator<Item = Expr>) -> Result<Expr> {
    let definition = REGISTRY.find_scalar_function(name).expect("the function is in the registry");
    (definition.bind)(CallBuilder::new(name, definition.check_arguments(name, arguments.into_iter().collect())?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    fn format_table_row<Bind>(definition: &FunctionDefinition<Bind>) -> String {
        let is_operator = !definition.names[0].starts_with(char::is_alphabetic);
        let names = Vec::from_iter(definition.names.iter().map(|name| format!("`{}`", name.replace('|', "\\|"))));
        let parameters = if is_operator { "" } else { definition.parameters };
        format!("| {} | {parameters} | {} |\n", names.join(", "), definition.description)
    }

    /// In `parameters`, those after `[` are optional, and `...` repeats the last.
    fn assert_documented_arity<Bind>(definition: &FunctionDefinition<Bind>) {
        let count_names = |list: &str| list.split(',').filter(|name| name.contains(char::is_alphabetic)).count();
        let parameters = definition.parameters;
        let min_count = count_names(parameters.split('[').next().unwrap());
        let max_count = if parameters.ends_with("...") { usize::MAX } else { count_names(parameters) };
        for count in 0..8 {
            let expected = (min_count..=max_count).contains(&count);
            assert_eq!(
                definition.signature.accepts_argument_count(count),
                expected,
                "{:?} with {count}",
                definition.names
            );
        }
    }

    #[test]
    fn manual_lists_every_function() {
        let mut table = String::from_iter(REGISTRY.iter_scalars().map(format_table_row));
        table.extend(REGISTRY.lists.iter().map(format_table_row));
        table.extend(REGISTRY.aggregates.iter().map(format_table_row));
        assert!(include_str!("../../docs/sql.md").contains(&table), "docs/sql.md should have:\n{table}");
    }

    #[test]
    fn signatures_match_documented_parameters() {
        REGISTRY.iter_scalars().for_each(assert_documented_arity);
        REGISTRY.lists.iter().for_each(assert_documented_arity);
        REGISTRY.aggregates.iter().for_each(assert_documented_arity);
    }

    #[test]
    fn names_are_unique_and_lower_case() {
        let mut names = BTreeSet::new();
        for name in REGISTRY.iter_names() {
            assert_eq!(name, name.to_lowercase());
            assert!(names.insert(name), "{name} is defined twice");
        }
    }

    #[test]
    fn lookup_matches_full_names_within_one_category() {
        assert_eq!(REGISTRY.find_scalar_function("ifnull").unwrap().names[0], "coalesce");
        assert!(REGISTRY.find_scalar_function("min").is_none());
        assert!(REGISTRY.find_aggregate_function("minute").is_none());
        assert!(REGISTRY.find_list_function("split").is_some() && REGISTRY.find_list_function("split_part").is_none());
    }

    #[test]
    fn arity_error_lists_parameters() {
        let error = call_function("round", []).unwrap_err();
        assert_eq!(error.to_string(), "round takes (x[, digits]), not 0 arguments");
    }
}
