//! Vectorised, multi-threaded execution of a physical plan, or of one task phase of it.

mod aggregate;
mod batch;
mod config;
mod driver;
mod executor;
mod group_state;
mod groups;
mod join;
mod key_order;
mod layout;
mod limit;
mod memory;
mod operators;
mod output_buffer;
mod parallel;
mod parallel_scan;
mod partitions;
mod pipeline;
mod scan;
mod sink;
mod threshold_filter;
mod top_n;

pub use config::ExecutionConfig;
pub use executor::{ExecutionStats, OutputStream, execute_plan};
pub use join::build::BuildSideTooLargeError;
pub use memory::MemoryLimit;
