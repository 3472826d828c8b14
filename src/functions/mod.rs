//! Scalar, list and aggregate functions.
//!
//! A function that is called by name has a `FunctionDefinition` in the registry. One whose options are not SQL values,
//! such as a cast or a parser of the flags, has a Rust function that binds it. Both are declared with `FunctionBuilder`.

pub mod accumulators;
pub mod aggregates;
pub mod casts;
mod comparisons;
pub mod datetime;
pub mod flags;
pub mod formatting;
pub mod json;
pub mod lists;
mod logic;
mod numbers;
mod ordered;
mod patterns;
mod regexes;
mod registry;
mod signature;
mod strings;

pub use logic::{build_conjunction, build_disjunction, build_value_or_null};
pub use registry::{REGISTRY, call_function};
