//! The transcripts in `tests/cases/` and in the manual, run on the real binaries.

mod transcript;

use std::path::Path;
use transcript::{TranscriptBlock, TranscriptRunner, get_repository_root, parse_blocks, parse_manual_blocks};

fn check_blocks(blocks: Vec<TranscriptBlock>) {
    TranscriptRunner {
        bin_directory: Path::new(env!("CARGO_BIN_EXE_join-mapper")).parent().unwrap().into(),
        env: Vec::new(),
    }
    .check_blocks(blocks);
}

macro_rules! transcripts {
    ($($name:ident)*) => {
        $(#[test]
        fn $name() {
            check_blocks(parse_blocks(concat!("tests/cases/", stringify!($name), ".md")));
        })*
    };
}

transcripts! {
    aggregates command_line compression dates file_listing format_detection hadoop_tasks input_formats joins json_values
    limits local_mode outputs schema_inference sql_errors sql_execution sql_expressions sql_inputs sql_joins
    sql_subqueries stored_formats top_n
}

#[test]
fn hadoop_client() {
    let bin_directory = Path::new(env!("CARGO_BIN_EXE_mapjoin")).parent().unwrap().into();
    let env = vec![("BASH_ENV", get_repository_root().join("tests/hadoop/mock/helpers.bash").display().to_string())];
    TranscriptRunner { bin_directory, env }.check_blocks(parse_blocks("tests/cases/hadoop_client.md"));
}

#[test]
fn manual_examples() {
    check_blocks(parse_manual_blocks(false));
}
