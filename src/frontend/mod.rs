//! The two front ends. Each builds a logical plan, and neither imports the other.

pub mod flags;
pub mod hints;
pub mod sql;
