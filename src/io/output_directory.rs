//! Validation of an output directory, shared by all file systems.

use crate::error::message::usage;
use anyhow::{Error, Result, anyhow, bail};

pub const SUCCESS_FILE_NAME: &str = "_SUCCESS";

/// Returns the name that Hadoop gives to the part file of the task at `task_index`.
pub fn format_part_name(task_index: u64) -> String {
    format!("part-{task_index:05}")
}

/// What to do if the output directory exists.
#[derive(Clone, Copy, PartialEq)]
pub enum OverwritePolicy {
    Refuse,
    Replace,
}

/// Whether `name` is `_SUCCESS`, a part file as Hadoop or Spark names it, or the checksum file of one.
fn is_job_output_file(name: &str) -> bool {
    const CODEC_EXTENSIONS: [&str; 9] =
        ["", ".gz", ".bz2", ".zst", ".deflate", ".snappy", ".lz4", ".lzo", ".lzo_deflate"];
    const SPARK_SUFFIX: &[u8] = b"-00000000-0000-0000-0000-000000000000";
    let name = name.strip_prefix('.').and_then(|name| name.strip_suffix(".crc")).unwrap_or(name);
    let Some(numbered) = ["part-m-", "part-r-", "part-"].iter().find_map(|prefix| name.strip_prefix(prefix)) else {
        return name == SUCCESS_FILE_NAME;
    };
    let suffix = numbered.trim_start_matches(|character: char| character.is_ascii_digit());
    let fits = |(byte, pattern): (u8, &u8)| if *pattern == b'0' { byte.is_ascii_hexdigit() } else { byte == *pattern };
    let has_uuid = suffix.len() >= SPARK_SUFFIX.len() && suffix.bytes().zip(SPARK_SUFFIX).all(fits);
    numbered.len() - suffix.len() >= 5 && (CODEC_EXTENSIONS.contains(&suffix) || has_uuid)
}

/// Validates `name`, the last component of the path `output`.
pub fn validate_output_name(name: &str, output: &str) -> Result<()> {
    if matches!(name, "" | "." | "..") || is_job_output_file(name) {
        return Err(usage!("--output must end in the name of the output directory, and {output} does not"));
    }
    Ok(())
}

/// Checks that the existing directory `output` may be replaced. `entries` yields `(name, is_directory)`.
pub fn validate_output_replaceable(
    output: &str,
    policy: OverwritePolicy,
    mut entries: impl Iterator<Item = (String, bool)>,
) -> Result<()> {
    if policy == OverwritePolicy::Refuse {
        bail!("the output {output} exists; --overwrite replaces it");
    }
    match entries.find(|(name, is_directory)| *is_directory || !is_job_output_file(name)) {
        Some((name, _)) => Err(usage!(
            "--overwrite replaces only a job's output, and would delete {output}/{name}; choose another output"
        )),
        None => Ok(()),
    }
}

pub fn build_not_a_directory_error(output: &str) -> Error {
    usage!("--overwrite replaces only a job's output, and {output} is not a directory")
}

pub fn build_contains_input_error(output: &str) -> Error {
    usage!("--overwrite would delete an input or a table in {output}; choose another output")
}

pub fn build_concurrent_creation_error(output: &str) -> Error {
    anyhow!("another run created the output {output} after this run started")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recognizes_only_job_output_file_names() {
        let spark = "part-00000-3f2b8c1e-7a4d-4e0b-9c55-0d1e2f3a4b5c-c000.csv";
        for name in ["_SUCCESS", "._SUCCESS.crc", "part-00000", "part-r-00012.gz", ".part-m-123456.crc", spark] {
            assert!(is_job_output_file(name), "{name}");
        }
        for name in ["part-1", "part-1-introduction.docx", "part-00001.docx", "part-20240105-notes", "part-", "notes"] {
            assert!(!is_job_output_file(name), "{name}");
        }
    }
}
