//! Chooses a job's splits, reducers and containers. Starting a task takes seconds, and a task's throughput is high,
//! so a job gets about as many tasks as the cluster runs concurrently, or runs in its ApplicationMaster (uber mode).

use super::commands::HadoopClient;
use super::job_io::AssignedFileRange;
use super::process::BackgroundCommand;
use crate::hadoop::container::{self, MASTER_MEMORY_SETTING, TaskType};
use crate::io::{FileSet, InputFile};
use std::time::{Duration, Instant};

const MB: u64 = 1 << 20;

/// Up to this much text, the ApplicationMaster finishes the job sooner than it could start tasks.
const MAX_UBER_BYTES: u64 = 512 * MB;
const MIN_SPLIT_BYTES: u64 = 128 * MB;
/// Limits the work that a failed attempt loses to about a minute.
const MAX_SPLIT_BYTES: u64 = 4096 * MB;
/// For a cluster whose size is not known.
const FALLBACK_SPLIT_BYTES: u64 = 512 * MB;
const SHUFFLE_BYTES_PER_REDUCER: u64 = 256 * MB;
/// A reducer holds the groups of one partition at a time, and is fastest if they fit its CPU cache.
const SHUFFLE_BYTES_PER_PARTITION: u64 = 8 * MB;
/// Opening a file takes about as long as reading this much.
const FILE_OVERHEAD_BYTES: u64 = MB;

/// The total memory of a Streaming task's JVM, and its heap.
const JVM_MB: u64 = 768;
const HEAP_MB: u64 = 512;
/// The mapper's memory, excluding its tables.
const MAPPER_MB: u64 = 64;

const MAP_MEMORY_SETTING: &str = "mapreduce.map.memory.mb";
pub(super) const UBER_SETTING: &str = "mapreduce.job.ubertask.enable";
const MIN_SPLIT_SETTING: &str = "mapreduce.input.fileinputformat.split.minsize";
const MAX_SPLIT_SETTING: &str = "mapreduce.input.fileinputformat.split.maxsize";

/// A user who gives one of these has chosen the splits.
const SPLIT_SETTINGS: [&str; 7] = [
    MIN_SPLIT_SETTING,
    MAX_SPLIT_SETTING,
    "mapred.min.split.size",
    "mapred.max.split.size",
    "mapreduce.job.maps",
    "mapred.map.tasks",
    "fs.local.block.size",
];

/// How the input is divided among the map tasks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SplitStrategy {
    Configured,
    /// Each is part of one file, and has at least this many bytes if the file has.
    Large(u64),
    /// Each has about this many bytes, from any number of files.
    Combined(u64),
    WholeFiles,
}

/// The size of a job's input and tables.
pub struct JobSizeEstimate {
    file_count: u64,
    text_bytes: u64,
    stored_bytes: u64,
    table_bytes: u64,
    pub shuffle_bytes: u64,
}

/// A node's memory in MiB, and its cores.
type NodeResources = (u64, u64);

/// The resources of the cluster that runs a job.
pub struct ClusterCapacity<'a> {
    hadoop: &'a HadoopClient,
    /// Empty if they are not known.
    nodes: Vec<NodeResources>,
}

impl SplitStrategy {
    pub(super) fn build_settings(self) -> Vec<(&'static str, String)> {
        match self {
            Self::Configured => vec![],
            Self::Large(bytes) => vec![(MIN_SPLIT_SETTING, bytes.to_string())],
            Self::WholeFiles => vec![(MIN_SPLIT_SETTING, i64::MAX.to_string())],
            // Without the last two, each node and rack would give its remainder a task of its own.
            Self::Combined(bytes) => [
                MAX_SPLIT_SETTING,
                "mapreduce.input.fileinputformat.split.minsize.per.node",
                "mapreduce.input.fileinputformat.split.minsize.per.rack",
            ]
            .map(|name| (name, bytes.to_string()))
            .into(),
        }
    }
}

/// The time to read `file`, as a number of bytes of text.
fn estimate_cost(file: &InputFile) -> u64 {
    file.estimate_text_bytes() + FILE_OVERHEAD_BYTES
}

/// Whether one task finishes all the work on `files` sooner than Hadoop could start more tasks, and the user has not
/// configured those.
pub fn fits_one_task<'a>(hadoop: &HadoopClient, files: impl Iterator<Item = &'a InputFile>) -> bool {
    let is_configured = hadoop.get_user_setting(&SPLIT_SETTINGS).or(hadoop.get_user_reducer_count()).is_some();
    files.map(estimate_cost).sum::<u64>() <= MAX_UBER_BYTES && !is_configured && !is_uber_mode_disabled(hadoop)
}

fn is_uber_mode_disabled(hadoop: &HadoopClient) -> bool {
    hadoop.get_user_setting(&[UBER_SETTING]).is_some_and(|value| value != "true")
}

/// Divides `files` into at most `task_count` consecutive parts of about equal cost. Only an uncompressed file is split,
/// and only if `splits_files` is set.
fn assign_ranges(files: &[InputFile], task_count: u64, splits_files: bool) -> Vec<Vec<AssignedFileRange>> {
    let task_cost = files.iter().map(estimate_cost).sum::<u64>().div_ceil(task_count);
    let mut tasks = vec![Vec::new(); task_count as usize];
    let mut cost_before = 0;
    for (file_index, file) in files.iter().enumerate() {
        let (size, is_splittable) = (file.info.size, splits_files && !file.is_compressed());
        let mut start = 0;
        loop {
            let task_index = (cost_before + start) / task_cost;
            let end = if is_splittable { size.min((task_index + 1) * task_cost - cost_before) } else { size };
            tasks[task_index as usize]
                .push(AssignedFileRange { file_index, bytes: Some(start..end).filter(|_| end - start < size) });
            start = end;
            if end == size {
                break;
            }
        }
        cost_before += estimate_cost(file);
    }
    tasks.retain(|ranges| !ranges.is_empty());
    tasks
}

impl JobSizeEstimate {
    /// `shuffle_ratio` is the size of the map phase's output for each byte of its input.
    pub fn new(files: &FileSet, table_bytes: usize, shuffle_ratio: f64) -> Self {
        Self {
            file_count: files.files.len() as u64,
            text_bytes: files.files.iter().map(estimate_cost).sum(),
            shuffle_bytes: (files.estimate_text_bytes() as f64 * shuffle_ratio) as u64,
            stored_bytes: files.sum_stored_bytes(),
            table_bytes: table_bytes as u64,
        }
    }

    /// The factor covers the spare capacity of a table's vectors, and its read buffers.
    fn estimate_container_memory_mb(&self) -> u64 {
        JVM_MB + MAPPER_MB + self.table_bytes * 5 / 4 / MB
    }

    /// The sample may understate the shuffle of an input that is sorted by the key, so a part of the input is a minimum.
    pub fn choose_partition_count(&self, reducer_count: u64) -> u32 {
        let partitions = self.shuffle_bytes.max(self.text_bytes / 4).div_ceil(SHUFFLE_BYTES_PER_PARTITION);
        partitions.clamp(1, 1 << 16).next_multiple_of(reducer_count) as u32
    }

    fn choose_task_count(&self, concurrent_tasks: Option<u64>) -> u64 {
        // Every task loads the tables, which should stay the smaller part of its workload.
        let max_tasks = (self.text_bytes / MIN_SPLIT_BYTES.max(2 * self.table_bytes)).max(1);
        let tasks = match concurrent_tasks {
            Some(wave) => wave * self.text_bytes.div_ceil(wave * MAX_SPLIT_BYTES).max(1),
            None => self.text_bytes.div_ceil(FALLBACK_SPLIT_BYTES).max(1),
        };
        tasks.min(max_tasks)
    }

    fn choose_split_strategy(&self, tasks: u64) -> SplitStrategy {
        // Add 2%, so that no remainder needs a task of its own.
        let split_bytes = self.stored_bytes / tasks + self.stored_bytes / tasks / 50 + 1;
        if self.file_count > tasks { SplitStrategy::Combined(split_bytes) } else { SplitStrategy::Large(split_bytes) }
    }
}

impl<'a> ClusterCapacity<'a> {
    /// For a job that needs only one task.
    pub fn without_nodes(hadoop: &'a HadoopClient) -> Self {
        Self { hadoop, nodes: Vec::new() }
    }

    /// Starts to list the nodes, if the input is large enough for them to matter. The closure waits for the result.
    pub fn start_node_listing(hadoop: &'a HadoopClient, files: &FileSet) -> impl FnOnce() -> Self + use<'a> {
        const TIMEOUT: Duration = Duration::from_secs(20);
        let mut command = hadoop.build_command("yarn", "node");
        command.command.args(hadoop.format_user_settings()).args(["-list", "-showDetails"]);
        let is_needed = hadoop.is_on_yarn() && files.files.iter().map(estimate_cost).sum::<u64>() > MIN_SPLIT_BYTES;
        let command = is_needed.then(|| command.run_in_background().ok()).flatten();
        let start = Instant::now();
        move || {
            while command.as_ref().is_some_and(|command| !command.is_finished()) && start.elapsed() < TIMEOUT {
                std::thread::sleep(Duration::from_millis(20));
            }
            let report =
                command.filter(BackgroundCommand::is_finished).and_then(|command| command.wait_for_stdout().ok());
            Self { hadoop, nodes: parse_nodes(&report.unwrap_or_default()) }
        }
    }

    fn get_app_master_memory_mb(&self) -> u64 {
        container::get_master_memory_mb(|name| self.hadoop.get_setting(name))
    }

    fn get_configured_memory_mb(&self, task_type: TaskType) -> u64 {
        container::get_task_memory_mb(task_type, |name| self.hadoop.get_setting(name))
    }

    fn choose_map_memory_mb(&self, workload: &JobSizeEstimate) -> u64 {
        match self.hadoop.get_user_setting(&[MAP_MEMORY_SETTING]) {
            Some(_) => self.get_configured_memory_mb(TaskType::Map),
            None if workload.estimate_container_memory_mb() <= self.get_configured_memory_mb(TaskType::Map) => {
                self.get_configured_memory_mb(TaskType::Map)
            }
            None => workload.estimate_container_memory_mb().next_multiple_of(512),
        }
    }

    fn count_concurrent_tasks(&self, workload: &JobSizeEstimate) -> Option<u64> {
        if !self.hadoop.is_on_yarn() {
            return Some(count_cores());
        }
        let map_mb = self.choose_map_memory_mb(workload);
        let containers: u64 = self.nodes.iter().map(|&(megabytes, cores)| (megabytes / map_mb).min(cores)).sum();
        let master_containers = self.get_app_master_memory_mb().div_ceil(map_mb);
        (!self.nodes.is_empty()).then(|| containers.saturating_sub(master_containers).max(1))
    }

    fn fits_uber_mode(&self, workload: &JobSizeEstimate, reducer_count: u64) -> bool {
        let is_small = workload.text_bytes <= MAX_UBER_BYTES && workload.estimate_container_memory_mb() <= 1024;
        self.hadoop.is_on_yarn() && is_small && reducer_count <= 1 && !is_uber_mode_disabled(self.hadoop)
    }

    pub fn choose_split_strategy(&self, workload: &JobSizeEstimate, reducer_count: u64) -> SplitStrategy {
        match self.hadoop.get_user_setting(&SPLIT_SETTINGS) {
            Some(_) => SplitStrategy::Configured,
            None => workload.choose_split_strategy(self.choose_task_count(workload, reducer_count)),
        }
    }

    fn choose_task_count(&self, workload: &JobSizeEstimate, reducer_count: u64) -> u64 {
        let is_uber = self.fits_uber_mode(workload, reducer_count);
        workload.choose_task_count(if is_uber { Some(1) } else { self.count_concurrent_tasks(workload) })
    }

    /// Returns the ranges of `files` for each task, as an alternative to Hadoop's own splits.
    pub fn assign_ranges(
        &self,
        workload: &JobSizeEstimate,
        reducer_count: u64,
        files: &[InputFile],
        splits_files: bool,
    ) -> Vec<Vec<AssignedFileRange>> {
        assign_ranges(files, self.choose_task_count(workload, reducer_count), splits_files)
    }

    /// For a job whose reducers can finish their groups independently.
    pub fn choose_reducer_count(&self, workload: &JobSizeEstimate) -> u64 {
        (workload.shuffle_bytes / SHUFFLE_BYTES_PER_REDUCER)
            .clamp(1, self.count_concurrent_tasks(workload).unwrap_or(1))
    }

    /// The settings that put these choices into effect.
    pub fn build_settings(
        &self,
        workload: &JobSizeEstimate,
        splits: SplitStrategy,
        reducer_count: u64,
    ) -> Vec<(&'static str, String)> {
        let mut settings = splits.build_settings();
        if !self.hadoop.is_on_yarn() {
            settings.push(("mapreduce.local.map.tasks.maximum", count_cores().to_string()));
        } else if self.fits_uber_mode(workload, reducer_count) {
            // Hadoop uses uber mode only if the ApplicationMaster's container is as large as a task's.
            let task_mb =
                self.get_configured_memory_mb(TaskType::Map).max(self.get_configured_memory_mb(TaskType::Reduce));
            settings.push((UBER_SETTING, "true".into()));
            settings.push(("mapreduce.job.ubertask.maxbytes", MAX_UBER_BYTES.to_string()));
            settings.extend(
                (task_mb > self.get_app_master_memory_mb()).then(|| (MASTER_MEMORY_SETTING, task_mb.to_string())),
            );
        } else {
            // A reducer that starts early takes a container from the mappers, and has little to fetch.
            settings.push(("mapreduce.job.reduce.slowstart.completedmaps", "1".into()));
        }
        // By default the heap may take four fifths of the container, which the tables need.
        if self.hadoop.is_on_yarn()
            && workload.estimate_container_memory_mb() - JVM_MB > self.get_configured_memory_mb(TaskType::Map) / 5
        {
            let options = self.hadoop.get_setting("mapreduce.map.java.opts").unwrap_or_default();
            settings.push((MAP_MEMORY_SETTING, self.choose_map_memory_mb(workload).to_string()));
            settings.push(("mapreduce.map.java.opts", format!("{options} -Xmx{HEAP_MB}m").trim().into()));
        }
        settings
    }
}

fn count_cores() -> u64 {
    std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64)
}

/// Parses the output of `yarn node -list -showDetails`.
fn parse_nodes(report: &str) -> Vec<NodeResources> {
    let parse_node = |line: &str| {
        let resources = line.trim().strip_prefix("Configured Resources")?;
        let parse_number = |name| resources.split_once(name)?.1.split([',', '>']).next()?.trim().parse().ok();
        parse_number("memory:").zip(parse_number("vCores:"))
    };
    report.lines().filter_map(parse_node).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::io::{FileInfo, FileKind};

    /// No test cluster is large enough to show these.
    #[test]
    fn task_count_follows_cluster_concurrency() {
        let count_tasks = |file_count, megabytes: u64, table_mb: u64, concurrency| {
            let bytes = megabytes * MB;
            let workload = JobSizeEstimate {
                file_count,
                text_bytes: bytes,
                stored_bytes: bytes,
                table_bytes: table_mb * MB,
                shuffle_bytes: 0,
            };
            match workload.choose_split_strategy(workload.choose_task_count(concurrency)) {
                SplitStrategy::Large(split) => ("large", bytes.div_ceil(split)),
                SplitStrategy::Combined(split) => ("combined", bytes.div_ceil(split)),
                other => panic!("{other:?}"),
            }
        };
        assert_eq!(count_tasks(1, 2300, 0, Some(2)), ("large", 2));
        assert_eq!(count_tasks(10, 100_000, 0, Some(40)), ("large", 40));
        assert_eq!(count_tasks(50_000, 100_000, 0, Some(40)), ("combined", 40));
        assert_eq!(count_tasks(1, 1280, 0, Some(4000)), ("large", 10));
        assert_eq!(count_tasks(1, 10_000, 500, Some(4000)), ("large", 10));
        assert_eq!(count_tasks(1, 80_000, 0, Some(10)), ("large", 20));
        assert_eq!(count_tasks(1, 5120, 0, None), ("large", 10));
    }

    /// Formats each task's ranges as the file's index and, for a part of the file, its end in MiB.
    fn format_assignment(files: &[(&str, u64)], task_count: u64, splits_files: bool) -> Vec<String> {
        let create_file = |&(path, megabytes): &(&str, u64)| {
            InputFile::from(FileInfo {
                path: path.into(),
                kind: FileKind::File,
                size: megabytes * MB,
                identity: None,
                modified: None,
            })
        };
        let format_range = |AssignedFileRange { file_index, bytes }: &AssignedFileRange| match bytes {
            Some(bytes) => format!("{file_index}:{}-{}", bytes.start / MB, bytes.end / MB),
            None => file_index.to_string(),
        };
        let tasks = assign_ranges(&Vec::from_iter(files.iter().map(create_file)), task_count, splits_files);
        tasks.iter().map(|ranges| Vec::from_iter(ranges.iter().map(format_range)).join(" ")).collect()
    }

    #[test]
    fn ranges_cover_each_file_once() {
        let files = [("a", 9), ("empty", 0), ("b", 99), ("c.gz", 2)];
        assert_eq!(format_assignment(&files, 1, true), ["0 1 2 3"]);
        assert_eq!(format_assignment(&files, 3, true), ["0 1 2:0-29", "2:29-69", "2:69-99 3"]);
        assert_eq!(format_assignment(&files, 3, false), ["0 1 2", "3"]);
    }
}
