//! Hive partitioning: a directory named `day=2024-01-05` adds a column `day` to the files in it.

use percent_encoding::percent_decode_str;

const HIVE_DEFAULT_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// Returns the partition names and values in `path`, outermost first. NULL is an empty value.
pub fn parse_partitions(path: &str) -> Vec<(String, Vec<u8>)> {
    let directories = path.rsplit_once('/').map_or("", |(directories, _)| directories).split('/');
    let decode = |(name, value): (&str, &str)| {
        let value = if value == HIVE_DEFAULT_PARTITION { Vec::new() } else { percent_decode_str(value).collect() };
        (percent_decode_str(name).decode_utf8_lossy().into_owned(), value)
    };
    directories
        .filter_map(|directory| directory.split_once('='))
        .filter(|(name, _)| !name.is_empty())
        .map(decode)
        .collect()
}

/// Returns the value in `path` of each of `names`. The innermost directory takes precedence.
pub fn get_partition_values(path: &str, names: &[String]) -> Vec<Vec<u8>> {
    let directories = if names.is_empty() { Vec::new() } else { parse_partitions(path) };
    let value = |name: &String| directories.iter().rfind(|(key, _)| key.eq_ignore_ascii_case(name));
    names.iter().map(|name| value(name).map(|(_, value)| value.clone()).unwrap_or_default()).collect()
}
