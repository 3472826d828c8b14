# Functions and variables for tests/cases/hadoop_client.md.
# shellcheck shell=bash
export HADOOP_CONF_DIR=${BASH_SOURCE[0]%/*} HADOOP_STREAMING_JAR=streaming.jar
PATH=$HADOOP_CONF_DIR:$PATH
# The mock is a Bash script too.
unset BASH_ENV

count_jobs() { echo "$(grep -c '^hadoop jar' calls) submitted"; }

# Makes the mock's jobs fail without a task error, after logging the line $1.
fail_jobs() {
  cat >hooks <<END
finish_job() {
  printf '%s\n' '$1' 'INFO Job: Task Id : attempt_1, Status : FAILED' 'AttemptID:attempt_1 Timed out after 600 secs'
  echo 'INFO Job: Job job_1_0001 failed with state FAILED due to: Task failed' && status=1
}
END
}
