//! A task's view of its job's settings, which Hadoop Streaming passes as environment variables.

use super::container::{self, TaskType};
use super::error_record::{self, ErrorRecord};
use super::typed_bytes::LINE_FRAMING_HINT;
use crate::error::ErrorKind;
use crate::error::message::format_split_name;
use crate::error::message::usage;
use crate::execution::MemoryLimit;
use crate::formats::delimited::input::{DelimitedInput, SourceEndBoundary};
use crate::formats::delimited::layout::{ColumnRequirements, FileExtent, ReadOptions};
use crate::formats::delimited::source::{BlockReader, InputStream};
use crate::physical::KeyOrder;
use anyhow::{Result, bail};
use std::collections::HashMap;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

/// The one input format whose keys Hadoop drops by default.
const TEXT_INPUT_FORMAT: &str = "org.apache.hadoop.mapred.TextInputFormat";

/// The class names of the input formats whose splits are known to lie within one file.
const SINGLE_FILE_INPUT_FORMATS: [&str; 8] = [
    "TextInputFormat",
    "KeyValueTextInputFormat",
    "NLineInputFormat",
    "SequenceFileInputFormat",
    "SequenceFileAsTextInputFormat",
    "StreamInputFormat",
    "AvroAsTextInputFormat",
    "DeprecatedLzoTextInputFormat",
];

/// The settings of the job that this process is part of. Outside Hadoop there are none.
pub struct TaskContext(HashMap<OsString, OsString>);

/// A stage of a job that can run a command.
#[derive(Clone, Copy, PartialEq)]
pub enum StreamingStage {
    Mapper,
    Combiner,
    Reducer,
}

/// The command that a `StreamingStage` runs.
pub enum StageCommand {
    Absent,
    /// The program that `get_stage_command` was given, with these arguments.
    Program(Vec<OsString>),
    Other,
}

impl TaskContext {
    pub fn new(env: Vec<(OsString, OsString)>) -> Self {
        Self(env.into_iter().collect())
    }

    fn get_setting(&self, name: &str) -> Option<&str> {
        self.0.get(&OsString::from(name.replace(['.', '-'], "_"))).map(|value| value.to_str().unwrap_or("?"))
    }

    fn get_number(&self, name: &str) -> Option<u64> {
        self.get_setting(name)?.trim().parse().ok()
    }

    fn is_unset_or_ends_with(&self, name: &str, suffix: &str) -> bool {
        self.get_setting(name).is_none_or(|value| value.ends_with(suffix))
    }

    pub fn is_task(&self) -> bool {
        self.get_setting("mapreduce.task.ismap").is_some()
    }

    pub fn is_map_task(&self) -> bool {
        self.get_setting("mapreduce.task.ismap") == Some("true")
    }

    pub fn is_reduce_task(&self) -> bool {
        self.is_task() && !self.is_map_task()
    }

    pub fn get_reducer_count(&self) -> u64 {
        self.get_number("mapreduce.job.reduces").unwrap_or(1)
    }

    /// The `requested` number, or else the task's vcores, or else the machine's cores.
    pub fn choose_thread_count(&self, requested: Option<NonZeroUsize>) -> usize {
        let setting = if self.is_map_task() { "mapreduce.map.cpu.vcores" } else { "mapreduce.reduce.cpu.vcores" };
        match requested {
            Some(threads) => threads.get(),
            None if self.is_task() => self.get_number(setting).unwrap_or(1).max(1) as usize,
            None => std::thread::available_parallelism().map_or(1, usize::from),
        }
    }

    pub fn get_split_start(&self) -> u64 {
        self.get_number("mapreduce.map.input.start").unwrap_or(0)
    }

    /// The limit in MiB that was `requested`, or else one that fits the machine and the task's container.
    pub fn choose_memory_limit(&self, requested: Option<NonZeroUsize>) -> MemoryLimit {
        let get_setting = |name: &str| self.get_setting(name);
        let is_in_container = self.is_task() && self.get_setting("mapreduce.framework.name") == Some("yarn");
        let container_mb = is_in_container.then(|| match self.get_setting("mapreduce.task.uberized") {
            Some("true") => container::get_master_memory_mb(get_setting),
            _ if self.is_map_task() => container::get_task_memory_mb(TaskType::Map, get_setting),
            _ => container::get_task_memory_mb(TaskType::Reduce, get_setting),
        } as usize);
        requested.map_or(MemoryLimit::Auto { container_mb }, |megabytes| MemoryLimit::Explicit(megabytes.get()))
    }

    pub fn get_split_length(&self) -> Option<u64> {
        self.get_number("mapreduce.map.input.length")
    }

    pub fn get_map_count(&self) -> Option<u64> {
        self.get_number("mapreduce.job.maps")
    }

    /// The 0-based index of this task among the job's map tasks, or among its reduce tasks.
    pub fn get_task_index(&self) -> Option<u64> {
        self.get_number("mapreduce.task.partition")
    }

    pub fn get_attempt_id(&self) -> Option<&str> {
        self.get_setting("mapreduce.task.attempt.id")
    }

    /// The user who submitted the job. The process may belong to another.
    pub fn get_user_name(&self) -> Option<&str> {
        self.get_setting("mapreduce.job.user.name")
    }

    /// The directory against which Hadoop resolves a relative path.
    pub fn get_working_directory(&self) -> Option<&str> {
        self.get_setting("mapreduce.job.working.dir")
    }

    /// Returns the part of the attempt's output directory below the job's, if `FileOutputCommitter` commits it.
    pub fn get_attempt_subdirectory(&self) -> Option<&str> {
        let directory = self.get_setting("mapreduce.task.output.dir")?;
        directory
            .strip_prefix(self.get_setting("mapreduce.output.fileoutputformat.outputdir")?)
            .filter(|rest| rest.starts_with("/_temporary/"))
    }

    /// Returns stdin's name for messages: the split's file and offset if they are known.
    pub fn describe_stdin(&self) -> String {
        match self.get_split_file() {
            Some(file) => format_split_name(file, self.get_split_start()),
            None => "stdin".into(),
        }
    }

    /// Returns the file of the task's split, if it has only one. In a combined split, the setting is the first file.
    pub fn get_split_file(&self) -> Option<&str> {
        let format = self.get_setting("mapred.input.format.class").unwrap_or(TEXT_INPUT_FORMAT);
        let is_single_file = SINGLE_FILE_INPUT_FORMATS.contains(&format.rsplit('.').next().unwrap_or_default());
        self.get_setting("mapreduce.map.input.file").filter(|_| self.is_map_task() && is_single_file)
    }

    /// Returns the line that reports `error` to `mapjoin hadoop`, and the exit status if it may retry the job.
    /// The line is empty if `mapjoin hadoop` has not submitted the job.
    pub fn format_error_record(&self, error: &anyhow::Error) -> (String, Option<u8>) {
        let Some(token) = self.get_setting(error_record::TOKEN_SETTING) else { return (String::new(), None) };
        (ErrorRecord::new(error).encode(token), error_record::get_retry_exit_status(ErrorKind::from_error(error)))
    }

    /// Opens the mapper's stdin, which in a task is one split of a file.
    pub fn open_map_input(
        &self,
        stdin: InputStream,
        read_options: &ReadOptions,
        requirements: &ColumnRequirements,
        block_bytes: usize,
    ) -> Result<DelimitedInput> {
        let mut source = BlockReader::open(stdin, self.describe_stdin(), read_options.encoding, block_bytes)?;
        if !self.is_map_task() {
            return DelimitedInput::open(Some((source, FileExtent::WholeFile)), read_options, requirements);
        }
        check_ascii_compatible(&source)?;
        if read_options.has_header && read_options.names.is_none() && source.has_rows(None)? {
            return Err(usage!(
                "in a task, stdin's names must come from --columns, since only a file's first split holds its header; --explain prints the command with them"
            ));
        }
        let extent = if self.get_split_start() == 0 { FileExtent::FirstSplit } else { FileExtent::LaterSplit };
        let mut input = DelimitedInput::open(Some((source, extent)), read_options, requirements)?;
        input.end = SourceEndBoundary::Split;
        Ok(input)
    }

    /// Returns `path`, or its base name if this is a task and `path` does not exist. `-files` ships it under that name.
    pub fn locate_cached_file(&self, path: &Path) -> PathBuf {
        if self.is_task() && !path.exists() { path.file_name().unwrap_or_default().into() } else { path.into() }
    }

    pub fn has_input_path(&self) -> bool {
        self.get_split_file().is_some()
    }

    /// Rejects a job whose partitioning would split a query's groups among reducers. `key_columns` has the number of
    /// key columns of each of the query's exchanges.
    pub fn check_shuffle(&self, key_columns: &[usize]) -> Result<()> {
        let is_by_whole_key = self.get_partition_fields().is_some() && self.count_key_fields() == 1;
        let is_partitionable = matches!(key_columns, [count] if *count > 0)
            && is_by_whole_key
            && self.get_setting("mapreduce.partition.keypartitioner.options").is_none();
        match (self.get_reducer_count(), key_columns) {
            _ if !self.is_task() => Ok(()),
            (0, []) | (1, [_, ..]) => Ok(()),
            (_, []) => Err(usage!("this query is map-only; give -numReduceTasks 0")),
            (2.., _) if is_partitionable => Ok(()),
            _ => Err(usage!(
                "this query needs one topn-reducer to see all its rows; give -numReduceTasks 1, or use mapjoin hadoop"
            )),
        }
    }

    /// Returns the path at which this process reads `table_paths[index]`. `-files` puts a table in the task's working
    /// directory under its base name.
    pub fn locate_table(&self, index: usize, table_paths: &[PathBuf]) -> Result<PathBuf> {
        let path = &table_paths[index];
        if !self.is_task() || path.exists() {
            return Ok(path.into());
        }
        let shipped = self.locate_cached_file(path);
        if let Some(other) = table_paths.iter().find(|other| *other != path && other.file_name() == path.file_name()) {
            return Err(usage!(
                "the tables {} and {} have the same base name, so they conflict in a task's working directory; ship each with -files PATH#NAME, and give --table NAME",
                path.display(),
                other.display()
            ));
        }
        if !shipped.exists() {
            bail!(
                "the table {} is not in the task's working directory; ship it with -files, which goes once, before the streaming options",
                path.display()
            );
        }
        Ok(shipped)
    }

    /// Rejects a job in which Hadoop would add a field to the mapper's input or output lines.
    pub fn check_map_input(&self) -> Result<()> {
        let format = self.get_setting("mapred.input.format.class").unwrap_or(TEXT_INPUT_FORMAT);
        // Only the user knows whether the key is an offset or data, so either value is accepted.
        let is_specified = self
            .get_setting("stream.map.input.ignoreKey")
            .is_some_and(|value| ["true", "false"].iter().any(|known| value.trim().eq_ignore_ascii_case(known)));
        if self.is_map_task() && format != TEXT_INPUT_FORMAT && !is_specified {
            return Err(usage!(
                "{format} puts a key before each line; give -D stream.map.input.ignoreKey=true if that is an offset, or =false if it is the row's first field"
            ));
        }
        self.check_map_output()
    }

    /// Rejects a job in which the shuffle would add a field to each line.
    pub fn check_map_output(&self) -> Result<()> {
        if self.is_task() && self.get_reducer_count() > 0 && self.is_map_output_format("keyonlytext") {
            return Err(usage!(
                "stream.map.output=keyonlytext adds a field \"(null)\" on the way to a reducer; remove that setting"
            ));
        }
        Ok(())
    }

    fn is_map_output_format(&self, format: &str) -> bool {
        self.get_setting("stream.map.output").is_some_and(|value| value.eq_ignore_ascii_case(format))
    }

    /// Rejects a job that would split one group of its final ranking among reducers. `is_same_in_group` says whether
    /// the field at an index is constant within a group.
    pub fn check_partitioning(&self, is_same_in_group: impl Fn(usize) -> bool) -> Result<()> {
        if self.get_reducer_count() > 1
            && !self.get_partition_fields().is_some_and(|fields| fields.into_iter().all(is_same_in_group))
        {
            return Err(usage!(
                "each of {} reducers would print a separate top N; give -numReduceTasks 1, or --partial and a second job, or partition the job by --per fields that come first in the row",
                self.get_reducer_count()
            ));
        }
        Ok(())
    }

    pub fn get_stage_command(&self, stage: StreamingStage, program: &str) -> StageCommand {
        let stage_name = match stage {
            StreamingStage::Mapper => "map",
            StreamingStage::Combiner => "combine",
            StreamingStage::Reducer => "reduce",
        };
        let Some(encoded) = self.get_setting(&format!("stream.{stage_name}.streamprocessor")) else {
            return if stage == StreamingStage::Combiner && self.get_setting("mapred.combiner.class").is_some() {
                StageCommand::Other
            } else {
                StageCommand::Absent
            };
        };
        let command = percent_encoding::percent_decode_str(&encoded.replace('+', " ")).decode_utf8_lossy().into_owned();
        let may_be_truncated =
            self.get_number("stream.jobconf.truncate.limit").is_some_and(|limit| encoded.len() as u64 >= limit);
        match split_command(&command).split_first() {
            Some((first, args)) if !may_be_truncated && Path::new(first).ends_with(program) => {
                StageCommand::Program(args.iter().map(Into::into).collect())
            }
            _ => StageCommand::Other,
        }
    }

    fn shuffles_tab_separated_text(&self) -> bool {
        ["stream.map.output.field.separator", "stream.reduce.input.field.separator"]
            .iter()
            .all(|name| self.get_setting(name).is_none_or(|separator| separator == "\t"))
            && ["stream.map.output", "stream.reduce.input"]
                .iter()
                .all(|name| self.get_setting(name).is_none_or(|format| format.eq_ignore_ascii_case("text")))
            && self.is_unset_or_ends_with("stream.map.output.reader.class", ".TextOutputReader")
            && self.is_unset_or_ends_with("stream.reduce.input.writer.class", ".TextInputWriter")
    }

    fn count_key_fields(&self) -> usize {
        self.get_number("stream.num.map.output.key.fields").unwrap_or(1) as usize
    }

    /// Whether the mapper's lines reach the reducer unchanged, with field 1 as the key.
    pub fn has_default_shuffle(&self) -> bool {
        self.shuffles_tab_separated_text() && self.count_key_fields() == 1
    }

    /// Returns the order of stdin, if this process is `program`.
    pub fn get_key_order(&self, program: &str) -> KeyOrder {
        let is_sorted = self.is_reduce_task()
            && self.has_default_shuffle()
            && ["mapreduce.job.output.key.comparator.class", "mapreduce.job.output.group.comparator.class"]
                .iter()
                .all(|name| self.get_setting(name).is_none())
            && !matches!(self.get_stage_command(StreamingStage::Reducer, program), StageCommand::Other);
        if is_sorted { KeyOrder::Sorted } else { KeyOrder::Unordered }
    }

    /// Returns the 0-based indexes of the partition key's fields, or `None` for an unknown partitioner.
    fn get_partition_fields(&self) -> Option<Vec<usize>> {
        let by_fields = !self.is_unset_or_ends_with("mapred.partitioner.class", ".HashPartitioner");
        if !self.shuffles_tab_separated_text()
            || by_fields && !self.is_unset_or_ends_with("mapred.partitioner.class", ".KeyFieldBasedPartitioner")
        {
            return None;
        }
        let options = self
            .get_setting("mapreduce.partition.keypartitioner.options")
            .filter(|_| by_fields && self.get_setting("mapreduce.map.output.key.field.separator").is_none());
        let range = |options: &str| {
            let (first, last) = options.trim().strip_prefix("-k")?.split_once(',')?;
            Some(first.parse::<usize>().ok()?.checked_sub(1)?..last.parse::<usize>().ok()?.min(self.count_key_fields()))
        };
        // Partitioning by any subset of the key fields sends equal keys to one reducer.
        Some(options.and_then(range).unwrap_or(0..self.count_key_fields()).collect())
    }

    /// Whether the mapper's output is to be framed by `frame_lines`.
    pub fn needs_typed_bytes(&self, width: usize) -> Result<bool> {
        let is_requested = self.is_map_task() && self.is_map_output_format("typedbytes");
        let writes_plain_text = self.is_unset_or_ends_with("mapred.output.format.class", ".TextOutputFormat")
            && self
                .get_setting("mapreduce.output.textoutputformat.separator")
                .is_none_or(|separator| separator == "\t");
        let writes_final_text = self.get_reducer_count() == 0 && writes_plain_text;
        if is_requested && (!writes_final_text || width < 2) {
            let hint = if writes_final_text { LINE_FRAMING_HINT } else { "remove that setting" };
            return Err(usage!(
                "stream.map.output=typedbytes is for a map-only job that writes text of two fields or more; {hint}"
            ));
        }
        Ok(is_requested)
    }
}

pub fn check_ascii_compatible(source: &BlockReader) -> Result<()> {
    if source.encoding.is_some_and(|encoding| !encoding.is_ascii_compatible()) {
        bail!(
            "{}: Hadoop splits lines at single bytes, which corrupts this encoding; convert the file to UTF-8 first",
            source.display_name
        );
    }
    Ok(())
}

/// Splits `command` as Hadoop does, without a shell: arguments end at spaces and quotes, and empty ones are dropped.
fn split_command(mut command: &str) -> Vec<&str> {
    let mut arguments = Vec::new();
    while let Some(first) = command.chars().next() {
        let (argument, rest) = match first {
            ' ' => ("", &command[1..]),
            '\'' | '"' => command[1..].split_once(first).unwrap_or((&command[1..], "")),
            _ => command.split_at(command.find([' ', '\'', '"']).unwrap_or(command.len())),
        };
        arguments.extend((!argument.is_empty()).then_some(argument));
        command = rest;
    }
    arguments
}
