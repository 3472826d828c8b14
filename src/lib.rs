//! The library behind `join-mapper`, `topn-reducer` and `mapjoin`.
//!
//! The command lines are the product. This library is public only for the binaries, their tests and the man page
//! generator. `docs/architecture.md` describes it.

#![cfg_attr(not(feature = "launcher"), allow(dead_code, unused_imports))]

// Each module imports only from those above it, which `tests/layers.rs` checks.
mod error;

mod io;

mod vector;

mod formats;

mod types;

mod expr;

mod functions;

mod logical;

mod optimizer;

mod physical;

mod execution;

mod hadoop;

mod frontend;

#[cfg(feature = "launcher")]
mod scheduler;

pub mod cli;
