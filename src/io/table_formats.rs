//! Recognises table formats whose directories also hold superseded or uncommitted files.

use super::FileSystem;
use crate::error::Error;
use anyhow::Result;
use std::ffi::OsString;
use std::path::Path;

/// Hive names its directories `base_0000002` or `delta_0000003_0000003_0000`.
fn is_hive_acid_directory(name: &str) -> bool {
    let write_ids = ["base_", "delta_", "delete_delta_"].iter().find_map(|prefix| name.strip_prefix(prefix));
    // Hive pads a write ID to seven digits, which distinguishes it from a date such as `base_20240105`.
    write_ids.and_then(|ids| ids.split('_').next()).is_some_and(|id| id.len() == 7 && id.parse::<u32>().is_ok())
}

fn has_iceberg_metadata(file_system: &dyn FileSystem, directory: &Path) -> bool {
    let names = file_system.read_directory(directory).unwrap_or_default();
    names.iter().any(|name| name.as_encoded_bytes().ends_with(b".metadata.json"))
}

/// Fails if `names`, the entries of `directory`, indicate a format whose live files depend on a transaction log.
pub(super) fn reject_table_format(file_system: &dyn FileSystem, directory: &Path, names: &[OsString]) -> Result<()> {
    for name in names.iter().filter_map(|name| name.to_str()) {
        let format = match name {
            "_delta_log" => "a Delta table",
            ".hoodie" => "a Hudi table",
            "_spark_metadata" => "the output of Spark's streaming sink",
            "metadata" if has_iceberg_metadata(file_system, &directory.join(name)) => "an Iceberg table",
            _ if is_hive_acid_directory(name) => "a Hive ACID table",
            _ => continue,
        };
        let message = format!(
            "this is part of {format}, in which some files are not live data; export the table to a plain directory first"
        );
        return Err(Error::invalid_data(message).with_file(&directory.join(name).display().to_string()).into());
    }
    Ok(())
}
