//! The memory of a YARN container, derived from a job's settings by Hadoop's rules.

pub const MASTER_MEMORY_SETTING: &str = "yarn.app.mapreduce.am.resource.mb";

const DEFAULT_TASK_MB: u64 = 1024;
const DEFAULT_MASTER_MB: u64 = 1536;
const DEFAULT_MIN_ALLOCATION_MB: u64 = 1024;
const DEFAULT_HEAP_RATIO: f64 = 0.8;

#[derive(Clone, Copy)]
pub enum TaskType {
    Map,
    Reduce,
}

fn parse_positive_integer(value: Option<&str>) -> Option<u64> {
    value?.trim().parse().ok().filter(|&number| number > 0)
}

pub fn get_master_memory_mb<'a>(get_setting: impl Fn(&str) -> Option<&'a str>) -> u64 {
    parse_positive_integer(get_setting(MASTER_MEMORY_SETTING)).unwrap_or(DEFAULT_MASTER_MB)
}

/// Hadoop 3's default for `mapreduce.{map,reduce}.memory.mb` is -1, which derives the size from the JVM's heap.
pub fn get_task_memory_mb<'a>(task_type: TaskType, get_setting: impl Fn(&str) -> Option<&'a str>) -> u64 {
    let (memory_setting, options_setting) = match task_type {
        TaskType::Map => ("mapreduce.map.memory.mb", "mapreduce.map.java.opts"),
        TaskType::Reduce => ("mapreduce.reduce.memory.mb", "mapreduce.reduce.java.opts"),
    };
    parse_positive_integer(get_setting(memory_setting)).unwrap_or_else(|| {
        let java_options = get_setting(options_setting).or_else(|| get_setting("mapred.child.java.opts"));
        let ratio = get_setting("mapreduce.job.heap.memory-mb.ratio").and_then(|ratio| ratio.trim().parse().ok());
        let ratio = ratio.filter(|&ratio| ratio > 0.0 && ratio <= 1.0).unwrap_or(DEFAULT_HEAP_RATIO);
        let heap_mb = java_options.and_then(parse_max_heap_mb);
        let requested_mb = heap_mb.map_or(DEFAULT_TASK_MB, |heap_mb| (heap_mb as f64 / ratio).ceil() as u64);
        let min_allocation_mb = parse_positive_integer(get_setting("yarn.scheduler.minimum-allocation-mb"));
        requested_mb.max(min_allocation_mb.unwrap_or(DEFAULT_MIN_ALLOCATION_MB))
    })
}

/// Parses the last `-Xmx` option.
fn parse_max_heap_mb(java_options: &str) -> Option<u64> {
    let size = java_options.split_ascii_whitespace().rev().find_map(|option| option.strip_prefix("-Xmx"))?;
    let (digits, unit) = size.split_at(size.find(|character: char| !character.is_ascii_digit()).unwrap_or(size.len()));
    let exponent = ["", "k", "m", "g"].iter().position(|known| unit.eq_ignore_ascii_case(known))?;
    Some(digits.parse::<u64>().ok()?.checked_mul(1 << (10 * exponent))? >> 20)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get_map_memory_mb(settings: &[(&str, &str)]) -> u64 {
        get_task_memory_mb(TaskType::Map, |name| settings.iter().find(|(key, _)| *key == name).map(|(_, value)| *value))
    }

    #[test]
    fn explicit_size_takes_precedence() {
        assert_eq!(
            get_map_memory_mb(&[("mapreduce.map.memory.mb", "3000"), ("mapreduce.map.java.opts", "-Xmx1g")]),
            3000
        );
    }

    #[test]
    fn negative_size_is_derived_from_the_heap() {
        let unset = ("mapreduce.map.memory.mb", "-1");
        assert_eq!(get_map_memory_mb(&[unset]), 1024);
        assert_eq!(get_map_memory_mb(&[unset, ("mapreduce.map.java.opts", "-Xmx1g -ea -Xmx2G")]), 2560);
        assert_eq!(get_map_memory_mb(&[unset, ("mapreduce.reduce.java.opts", "-Xmx4g")]), 1024);
        assert_eq!(get_map_memory_mb(&[unset, ("mapreduce.map.java.opts", "-Xmx512m")]), 1024);
        let ratio = ("mapreduce.job.heap.memory-mb.ratio", "0.5");
        assert_eq!(get_map_memory_mb(&[unset, ratio, ("mapred.child.java.opts", "-Xmx1048576k")]), 2048);
    }
}
