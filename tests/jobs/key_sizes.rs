//! Key counts and lengths at which a data structure is likely to change its representation.

use crate::reference::{RunConfig, split_args};
use mapjoin::cli::process::BufferSizes;

fn build_config() -> RunConfig {
    RunConfig { read_sizes: Vec::new(), threads: 1, buffer_sizes: BufferSizes::default() }
}

fn run_join(stdin: &str, table: &str, options: &str) -> String {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("table");
    std::fs::write(&path, table).unwrap();
    let args = split_args(&format!(r"-d \t --table {} -d \t --on 1=1 {options}", path.display()));
    build_config().run_mapper(&args, &[], stdin.as_bytes()).expect_stdout().into()
}

fn run_top_n(stdin: &str, options: &str) -> String {
    build_config().run_reducer(&split_args(options), &[], stdin.as_bytes()).expect_stdout().into()
}

fn format_key_lines(keys: &[String], line: impl Fn(&str) -> String) -> String {
    keys.iter().map(|key| line(key) + "\n").collect()
}

/// Like `assert_eq!`, but prints only the first line that differs.
#[track_caller]
fn assert_same_lines(actual: &str, expected: &str) {
    for (actual, expected) in actual.lines().zip(expected.lines()) {
        assert_eq!(actual, expected);
    }
    assert_eq!(actual.lines().count(), expected.lines().count());
}

/// Checks that distinct `keys`, sorted by bytes, stay distinct as join keys, group keys and partition keys.
fn check_keys_stay_distinct(keys: &[String]) {
    let stdin = format_key_lines(keys, |key| format!("{key}\t1"));
    let table_keys: Vec<String> = keys.iter().step_by(2).cloned().collect();
    let table = format_key_lines(&table_keys, |key| format!("{key}\t{key}\tend"));
    assert_same_lines(
        &run_join(&stdin, &table, ""),
        &format_key_lines(&table_keys, |key| format!("{key}\t1\t{key}\tend")),
    );
    assert_same_lines(&run_join(&stdin, &table, "--semi"), &format_key_lines(&table_keys, |key| format!("{key}\t1")));

    let twice = stdin.repeat(2);
    assert_same_lines(&run_top_n(&twice, "--sum 2 -n all"), &format_key_lines(keys, |key| format!("{key}\t2")));
    assert_same_lines(&run_top_n(&twice, "--per 1 --by 2 -n 1"), &stdin);
}

/// Generates keys of `length` bytes that differ only in the four bytes from `start`. Some of the 65,536 collide in
/// the hash bits that a hash table stores, so only a full comparison distinguishes them.
fn generate_similar_keys(length: usize, start: usize) -> Vec<String> {
    let prefix = "k".repeat(start);
    let suffix = "k".repeat(length - start - 4);
    (0..=0xffff).map(|number| format!("{prefix}{number:04x}{suffix}")).collect()
}

#[test]
fn keys_that_differ_only_at_their_end_stay_distinct() {
    for length in [16, 20, 32, 36] {
        check_keys_stay_distinct(&generate_similar_keys(length, length - 4));
    }
}

#[test]
fn keys_that_differ_only_at_their_start_or_in_their_middle_stay_distinct() {
    check_keys_stay_distinct(&generate_similar_keys(24, 0));
    check_keys_stay_distinct(&generate_similar_keys(40, 18));
}

#[test]
fn keys_and_values_keep_their_bytes_at_any_length() {
    let mut keys = Vec::new();
    for length in (1..=300).chain(65_533..=65_537) {
        for last in ["a", "b", "c"] {
            keys.push("k".repeat(length - 1) + last);
        }
    }
    keys.sort();
    check_keys_stay_distinct(&keys);
}
