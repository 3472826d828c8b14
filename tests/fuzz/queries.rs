//! No query text causes a panic or a stack overflow, in the SQL front end or in execution.

#![no_main]

use mapjoin::cli::launcher::PROGRAM;
use mapjoin::cli::process::{BufferSizes, InputStream, ProcessContext};
use std::sync::LazyLock;
use tempfile::TempDir;

const VIEWS: &str = "CREATE VIEW t AS FROM 't.csv'; CREATE VIEW u AS FROM 'u.csv'; CREATE VIEW j AS FROM 'j.jsonl';";

static WORKING_DIRECTORY: LazyLock<TempDir> = LazyLock::new(|| {
    let directory = tempfile::tempdir().unwrap();
    std::env::set_current_dir(&directory).unwrap();
    std::fs::write("t.csv", "k,n,s,d\n1,2.5,é,2024-01-31\n2,,\"a,b\",\n1,-7,,1969-12-31\n").unwrap();
    std::fs::write("u.csv", "k,b,at\n1,true,2024-01-31T10:00:00Z\n,false,\n").unwrap();
    std::fs::write("j.jsonl", "{\"k\":1,\"o\":{\"s\":\"x\"},\"l\":[1,null]}\n{}\n").unwrap();
    directory
});

libfuzzer_sys::fuzz_target!(|query: &str| {
    LazyLock::force(&WORKING_DIRECTORY);
    // Skip queries whose paths could leave the temporary directory.
    if ["'/", "\"/", "`/", "..", "{/", ",/", "\\", "file:"].iter().any(|pattern| query.contains(pattern)) {
        return;
    }
    for subcommand in ["explain", "local"] {
        let (status, _) = PROGRAM.run(ProcessContext {
            args: vec![subcommand.into(), format!("{VIEWS}{query}").into()],
            env: Vec::new(),
            stdin: InputStream::Reader(Box::new(std::io::empty())),
            stdout: &mut std::io::sink(),
            stdout_is_terminal: false,
            buffer_sizes: BufferSizes::default(),
        });
        if status != 0 {
            return;
        }
    }
});
