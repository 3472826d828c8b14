//! Submits a job through Hadoop's own commands, and uses them for the file systems that this process cannot access
//! itself. Each command starts a JVM and takes seconds, so the client runs few of them, concurrently where it can.

mod cat;
mod command_error;
mod commands;
mod distributed_cache;
mod failure;
mod file_system;
mod job;
mod job_input;
mod job_io;
mod log;
mod ls;
mod ls_plan;
mod output;
mod permissions;
mod process;
mod programs;
mod router;
mod site;
mod sizing;
mod staging;

pub use commands::HadoopClient;
pub use distributed_cache::DistributedCacheFiles;
pub use failure::{JobFailure, JobFailureState};
pub use job::StreamingJob;
pub use job_io::{AssignedFileRange, InputMode, JobIoConfig, OutputMode, ShuffleMode};
pub use log::{Counters, JobEvent, JobOutcome};
pub use output::OutputDirectoryValidator;
pub use programs::{PROGRAM_NAME, ProgramBinary, TASK_PROTOCOL, find_program};
pub use router::{FileSystemRouter, LocalRunFileLister};
pub use sizing::{ClusterCapacity, JobSizeEstimate, SplitStrategy, fits_one_task};
pub use staging::ShellStagingDirectory;
