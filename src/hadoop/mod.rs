//! Hadoop support: a Streaming task's context and protocols, an HDFS client, and the client that submits jobs.

#[cfg(feature = "launcher")]
pub mod client;
pub mod combined_split;
mod container;
pub mod counters;
pub mod error_record;
#[cfg(feature = "launcher")]
pub mod hdfs;
pub mod paths;
pub mod raw_bytes;
mod task;
pub mod typed_bytes;

pub use task::{StageCommand, StreamingStage, TaskContext, check_ascii_compatible};

/// The option that keeps each input file in one split.
pub const WHOLE_FILE_SPLITS: &str = "-D mapreduce.input.fileinputformat.split.minsize=9223372036854775807";
