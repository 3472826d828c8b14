//! The transcripts in this directory, on real Hadoop and with the static binaries. `run` starts them.

#[path = "../transcript/mod.rs"]
mod transcript;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use transcript::{TranscriptRunner, get_repository_root, parse_blocks, parse_manual_blocks};

fn build_runner(version: &str) -> TranscriptRunner {
    let jar = get_repository_root().join(format!("target/hadoop/{version}/hadoop-streaming-{version}.jar"));
    let env = vec![
        ("HADOOP_VERSION", version.into()),
        ("HADOOP_STREAMING_JAR", jar.display().to_string()),
        ("HADOOP_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC".into()),
        ("DYNAMIC_BIN", Path::new(env!("CARGO_BIN_EXE_mapjoin")).parent().unwrap().display().to_string()),
        ("BASH_ENV", get_repository_root().join("tests/hadoop/helpers.bash").display().to_string()),
    ];
    TranscriptRunner { bin_directory: get_repository_root().join("dist"), env }
}

/// The `cluster` script stops the servers when its stdin closes, which it does even if the tests are killed.
struct Cluster(Child);

impl Cluster {
    fn start(home: &Path, options: &[&str]) -> Self {
        let mut script = Command::new(get_repository_root().join("tests/hadoop/cluster"));
        let mut cluster =
            Self(script.arg(home).args(options).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        assert_eq!(BufReader::new(cluster.0.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "ready");
        cluster
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}

#[test]
fn example_jobs_on_three_versions() {
    for version in ["3.4.2", "3.3.5", "2.10.2"] {
        println!("Hadoop {version}");
        build_runner(version).check_blocks(parse_blocks("tests/hadoop/versions.md"));
    }
}

#[test]
fn local_runner() {
    build_runner("3.4.2").check_blocks(parse_blocks("tests/hadoop/local_runner.md"));
}

#[test]
fn codecs() {
    build_runner("3.4.2").check_blocks(parse_blocks("tests/hadoop/codecs.md"));
}

#[test]
fn queries_with_banner_and_site_compression() {
    let mut runner = build_runner("3.4.2");
    runner.env.extend([
        // The JVM announces this variable on stderr.
        ("JAVA_TOOL_OPTIONS", "-Xss2m".into()),
        ("HADOOP_CONF_DIR", get_repository_root().join("tests/hadoop/compressing-site").display().to_string()),
    ]);
    runner.check_blocks(parse_blocks("tests/hadoop/queries.md"));
}

#[test]
fn client_on_hadoop_2() {
    build_runner("2.10.2").check_blocks(parse_blocks("tests/hadoop/hadoop2.md"));
}

#[test]
fn manual_examples() {
    let mut runner = build_runner("3.4.2");
    runner.env.push(("HADOOP_CONF_DIR", get_repository_root().join("tests/hadoop/site").display().to_string()));
    runner.check_blocks(parse_manual_blocks(true));
}

fn build_cluster_runner(home: &Path) -> TranscriptRunner {
    let mut runner = build_runner("3.4.2");
    runner.env.extend([
        ("HADOOP_CONF_DIR", home.join("conf").display().to_string()),
        ("CLUSTER_HOME", home.display().to_string()),
    ]);
    runner
}

#[test]
fn yarn() {
    let home = tempfile::tempdir().unwrap();
    let _cluster = Cluster::start(home.path(), &["--nodes", "3", "2"]);
    let runner = build_cluster_runner(home.path());
    runner.check_blocks(parse_blocks("tests/hadoop/yarn.md"));
    // These depend on which containers are free, so they run one at a time.
    for block in parse_blocks("tests/hadoop/direct_io.md") {
        runner.check_blocks(vec![block]);
    }
    runner.check_blocks(parse_blocks("tests/hadoop/lost_datanode.md"));
}

#[test]
fn kerberos() {
    let home = tempfile::tempdir().unwrap();
    let _cluster = Cluster::start(home.path(), &["--kerberos"]);
    let mut runner = build_cluster_runner(home.path());
    runner.env.extend([
        ("HADOOP_CLIENT_OPTS", format!("-Djava.security.krb5.conf={}/krb5.conf", home.path().display())),
        ("KRB5KEYTAB", home.path().join("keytab").display().to_string()),
        ("KRB5PRINCIPAL", "analyst".into()),
    ]);
    runner.check_blocks(parse_blocks("tests/hadoop/kerberos.md"));
}
