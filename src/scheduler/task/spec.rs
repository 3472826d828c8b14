//! What the client tells the tasks of one Streaming job. It is shipped as a JSON file.

use crate::hadoop::client::{JobIoConfig, TASK_PROTOCOL};
use crate::hadoop::hdfs::HdfsConfig;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

/// The file's name in a task's working directory.
pub const SPEC_FILE_NAME: &str = "mapjoin-task.json";

#[derive(Serialize, Deserialize)]
pub struct TaskSpec {
    /// From `JobPhases::serialize_definition`.
    pub definition: serde_json::Value,
    pub work: TaskScope,
    /// The files of each of the graph's sources for `TaskScope::WholeGraph`, and otherwise of each of the job's inputs.
    pub inputs: Vec<Vec<TaskFile>>,
    pub io: JobIoConfig,
    pub map_output_names: Vec<Vec<u8>>,
    pub hdfs_config: HdfsConfig,
    pub output_directory: String,
    /// Where an attempt writes its error record or its summary, if it can.
    pub report_directory: Option<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum TaskScope {
    /// One map task runs all the jobs.
    WholeGraph,
    /// The tasks run the job at `index`.
    Job { index: usize, reduce_stage: ReduceStage },
}

/// The part of a job's reduce phase that its reducers run.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum ReduceStage {
    Complete,
    Partial,
    /// The final merge of the output of `Partial` reducers.
    Merge,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TaskFile {
    /// The path as it was listed.
    pub name: String,
    /// The file or a copy of it. After `file://`, a relative path is in the task's working directory.
    pub uri: String,
    pub size: u64,
}

impl TaskSpec {
    pub fn encode(&self) -> Result<String> {
        Ok(format!("{TASK_PROTOCOL}\n{}", serde_json::to_string(self)?))
    }

    pub fn read_from_working_directory() -> Result<Self> {
        let text = std::fs::read_to_string(SPEC_FILE_NAME).with_context(|| format!("cannot read {SPEC_FILE_NAME}"))?;
        let (protocol, json) = text.split_once('\n').unwrap_or_default();
        ensure!(protocol == TASK_PROTOCOL, "{SPEC_FILE_NAME} is for another version; submit the job with this one");
        serde_json::from_str(json).with_context(|| format!("cannot parse {SPEC_FILE_NAME}"))
    }
}
