//! How the rows of a job reach its tasks and leave them, and the job settings that select each way.

use super::commands::HadoopClient;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// With `false`, Hadoop does all the I/O of the client and of the tasks.
const DIRECT_IO_SETTING: &str = "mapjoin.direct.io";

/// A user who gives a setting with one of these prefixes has configured Hadoop's own record I/O.
const RECORD_IO_PREFIXES: [&str; 7] = [
    "stream.map.",
    "stream.reduce.",
    "stream.num.",
    "textinputformat.",
    "mapred.input.format.",
    "mapred.output.format.",
    "mapreduce.output.textoutputformat.",
];

/// A record reader that yields no records, because its two-byte marker cannot match in a one-byte window.
const EMPTY_RECORD_READER: &str = "StreamXmlRecordReader,begin=xx,end=xx,slowmatch=true,maxrec=1,lookahead=1";

/// Every node has this file, and Hadoop makes one empty split for each time that it is an input.
const PLACEHOLDER_INPUT: &str = "file:///dev/null";

#[derive(Clone, Serialize, Deserialize)]
pub struct JobIoConfig {
    pub input: InputMode,
    pub shuffle: ShuffleMode,
    pub output: OutputMode,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum InputMode {
    /// Hadoop splits each file and places a task near its data. The task reads the split itself.
    FileSplits,
    /// Each task reads the ranges at its index itself.
    Assigned(Vec<Vec<AssignedFileRange>>),
    /// Hadoop pipes the lines of one file's split to each task.
    Stdin {
        /// Whether the split is a whole file.
        is_whole_file: bool,
        /// Whether Hadoop ends lines only at LF, so that a CR within quotes is preserved.
        keeps_carriage_returns: bool,
    },
    /// Hadoop pipes the lines of several files to each task.
    CombinedStdin {
        /// Whether each line follows its offset, from which the task finds where a file starts.
        has_offsets: bool,
        keeps_carriage_returns: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AssignedFileRange {
    pub file_index: usize,
    /// `None` for the whole file.
    pub bytes: Option<Range<u64>>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum ShuffleMode {
    /// The job has no reducers.
    None,
    /// One record for each block of a hash partition.
    Blocks { partition_count: u32 },
    /// One record for each line. Hadoop sorts them, so a reducer needs memory for only one key.
    Lines,
}

/// How the last stage writes its part file. In no case does Hadoop add a tab to its lines.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum OutputMode {
    /// The task creates the file in its attempt's directory, which Hadoop commits.
    Direct,
    Lines,
    /// Faster than `Lines`, for a map-only job whose lines are UTF-8 and have a tab.
    TypedBytes,
}

impl HadoopClient {
    pub fn allows_direct_io(&self) -> bool {
        let is_disabled = self.get_setting(DIRECT_IO_SETTING).is_some_and(|value| value.eq_ignore_ascii_case("false"));
        !is_disabled && !self.has_record_io_settings()
    }

    pub fn has_record_io_settings(&self) -> bool {
        self.user_settings.iter().any(|(name, _)| RECORD_IO_PREFIXES.iter().any(|prefix| name.starts_with(prefix)))
    }
}

impl InputMode {
    pub fn uses_direct_io(&self) -> bool {
        matches!(self, Self::FileSplits | Self::Assigned(_))
    }

    /// Returns the values of `-input`. `file_globs` select the streamed files.
    pub(super) fn select_globs(&self, file_globs: &[String]) -> Vec<String> {
        match self {
            Self::Assigned(tasks) => vec![PLACEHOLDER_INPUT.into(); tasks.len()],
            _ => file_globs.to_vec(),
        }
    }
}

impl JobIoConfig {
    pub(super) fn build_settings(&self) -> Vec<(&'static str, String)> {
        let output_setting =
            if self.shuffle == ShuffleMode::None { "stream.map.output" } else { "stream.reduce.output" };
        let mut settings =
            vec![(output_setting, if self.output == OutputMode::TypedBytes { "typedbytes" } else { "keyonlytext" })];
        if let ShuffleMode::Blocks { .. } = self.shuffle {
            settings.extend([("stream.map.output", "rawbytes"), ("stream.reduce.input", "rawbytes")]);
        }
        if let InputMode::CombinedStdin { has_offsets, .. } = self.input {
            settings.push(("stream.map.input.ignoreKey", if has_offsets { "false" } else { "true" }));
        }
        if let InputMode::Stdin { keeps_carriage_returns: true, .. }
        | InputMode::CombinedStdin { keeps_carriage_returns: true, .. } = self.input
        {
            settings.push(("textinputformat.record.delimiter", "\n"));
        }
        settings.into_iter().map(|(name, value)| (name, value.into())).collect()
    }

    /// Returns the Streaming options other than the input paths.
    pub(super) fn build_streaming_options(&self) -> Vec<&'static str> {
        let mut options = match self.input {
            InputMode::FileSplits => vec!["-inputreader", EMPTY_RECORD_READER],
            InputMode::CombinedStdin { .. } => {
                vec!["-inputformat", "org.apache.hadoop.mapred.lib.CombineTextInputFormat"]
            }
            InputMode::Assigned(_) | InputMode::Stdin { .. } => Vec::new(),
        };
        // Hadoop then creates no part file of its own.
        options.extend((self.output == OutputMode::Direct).then_some("-lazyOutput"));
        options
    }

    /// Describes the modes for `--verbose`.
    pub fn describe_modes(&self) -> String {
        let input = if self.input.uses_direct_io() { "read their splits directly" } else { "read Streaming's stdin" };
        let shuffle = match self.shuffle {
            ShuffleMode::None => String::new(),
            ShuffleMode::Blocks { partition_count } => format!(", shuffle blocks of {partition_count} partitions,"),
            ShuffleMode::Lines => ", shuffle lines,".into(),
        };
        let output =
            if self.output == OutputMode::Direct { "their part files directly" } else { "to Streaming's stdout" };
        format!("the tasks {input}{shuffle} and write {output}")
    }
}
