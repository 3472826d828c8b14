//! The front end that builds a logical plan from the flags of `join-mapper` and `topn-reducer`.
//!
//! `query` parses the mapper's flags, `resolver` resolves their field references, and `map_planner` plans the map
//! phase. `ranking` and `output` describe the reducer's flags, from which `reduce_planner` plans the reduce phase.

pub mod explain;
pub mod map_planner;
mod operators;
pub mod options;
pub mod output;
mod predicates;
pub mod query;
pub mod ranking;
pub mod reduce_planner;
mod resolver;
pub mod summary;
pub mod tables;

use crate::formats::BatchEncoder;
use crate::logical::{LogicalQuery, RootPlan};
use crate::optimizer::optimize_query;
use crate::physical::{JobGraph, PhysicalPlan, create_job_graph};
use anyhow::Result;

/// Returns the physical plan of the one job that `plan` becomes.
pub fn compile_plan(plan: RootPlan, format: BatchEncoder) -> Result<PhysicalPlan> {
    let mut query = LogicalQuery { ctes: Vec::new(), result: plan };
    optimize_query(&mut query, false)?;
    let JobGraph { mut jobs } = create_job_graph(query, format, 0)?;
    Ok(jobs.pop().expect("a job graph has a job").plan)
}
