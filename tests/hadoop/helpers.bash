# Functions for the transcripts in this directory. Each leaves Hadoop's log in ./log.
# shellcheck shell=bash disable=SC2034

latest=(--columns 'user,movie,rating,time' --table "$HOME_OF_TEST/testdata/movies.txt" --columns 'movie,title+,genres' --on movie --select 'time,title')

# Deterministic ratings of the movies in testdata, with timestamps of 9 and 10 digits.
generate_ratings() { awk -v rows="$1" 'BEGIN { for (n = 1; n <= rows; n++) printf "%d:%d:%d:%d\n", n % 97, n * 7 % 8 + 1, n * n % 7 % 5 + 1, 999000000 + n * 7919 % 2000003 }'; }
generate_orders() { seq "$1" | awk '{ printf "%d\t0%d\t%d\n", $1, $1 % 3 + 1, $1 % 11 }'; }

# The local runner splits files only at block boundaries. Concurrent jobs need separate temporary directories.
settings=(-D fs.local.block.size=65536 -D mapreduce.client.completion.pollinterval=100)
[[ -n ${CLUSTER_HOME-} ]] || settings+=(-D "hadoop.tmp.dir=$HOME_OF_TEST/tmp")

run_logged() { "$@" 2>log || { tail -n 25 log >&2 && return 1; }; }
run_streaming() { rm -rf out && run_logged hadoop jar "$HADOOP_STREAMING_JAR" "${settings[@]}" "$@" -output out; }
run_on_hadoop() { run_logged mapjoin hadoop -v "${settings[@]}" "$@"; }

# Copies the input $2 to the directory $3, compressed with Hadoop's codec $1.
compress_file() {
  run_streaming -D mapreduce.output.fileoutputformat.compress=true -D "mapreduce.output.fileoutputformat.compress.codec=org.apache.hadoop.io.compress.$1Codec" \
    -D stream.map.output=keyonlytext -D fs.local.block.size=1000000000 -input "$2" -mapper cat -numReduceTasks 0 && rm -rf "$3" && mv out "$3"
}

# Runs a job or a query locally and on Hadoop, and compares the bytes. Part files may divide the rows differently, unless
# the job has a reducer or the query ends in an ORDER BY.
compare_with_local() {
  mapjoin local -q "$@" >expected && run_on_hadoop "$@" >actual || return
  if [[ $* == *topn-reducer* || ${1##*)} == *'ORDER BY'* ]]; then cmp expected actual; else cmp <(sort expected) <(sort actual); fi &&
    echo "the same $(wc -l <actual) lines"
}

# Runs a job with the splits that mapjoin chooses.
run_with_auto_splits() { mapjoin hadoop "${settings[@]:2}" "$@"; }

# Puts a `hadoop` wrapper on PATH that runs the shell code $1, and then execs the real one.
wrap_hadoop() {
  local real
  real=$(dirname "$(command -v hadoop)")
  mkdir -p wrapper && ln -sf "$real"/{yarn,mapred} wrapper/
  printf '#!/bin/bash\n%s\nexec %s/hadoop "$@"\n' "$1" "$real" >wrapper/hadoop && chmod +x wrapper/hadoop
  PATH=$PWD/wrapper:$PATH
}

# Waits until the file $2 has a line that matches $1.
wait_for_text() { until grep -qs "$1" "$2"; do ((SECONDS < 120)) && sleep 0.05 || return; done; }

print_split_count() { sed -n 's/.*number of splits:\([0-9]*\).*/\1 splits/p' log; }
print_counter() { sed -n "s/^[[:space:]]*$1=//p" log | tail -n 1; }

get_hdfs_url() { grep -o 'hdfs://[0-9.:]*' "$HADOOP_CONF_DIR/core-site.xml"; }

# Prints gzip data of $1 times 5 million rows "1<tab>2", which is small and takes long to read.
generate_slow_input() {
  awk 'BEGIN { while (n++ < 5000000) print "1\t2" }' | gzip >member.gz
  for _ in $(seq "$1"); do cat member.gz; done
}

# Waits for a task of this cluster's job named $1 that reads a gzip file, and prints its process id.
find_task() {
  local process end=$((SECONDS + 120))
  while ((SECONDS < end)); do
    for process in $(pgrep -f "^$CLUSTER_HOME/.*/mapjoin task"); do
      grep -qsxz "mapreduce_job_name=$1" "/proc/$process/environ" &&
        ! grep -qsxz 'mapreduce_map_input_file=hdfs:.*[^z]' "/proc/$process/environ" && echo "$process" && return
    done
    sleep 0.1
  done
  return 1
}

# Slows the task of the job named $1 for $2 seconds, which must be less than it then takes.
throttle_task() {
  local process end
  process=$(find_task "$1") && end=$((SECONDS + $2)) || return
  while ((SECONDS < end)); do kill -STOP "$process" && sleep 0.5 && kill -CONT "$process" && sleep 0.03 || return; done
}
