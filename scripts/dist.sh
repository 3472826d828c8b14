#!/usr/bin/env bash
# Builds static binaries into dist/, and a tarball with run.sh, the manual, man pages and completions.
# usage: dist.sh [--binaries-only]      TARGET=aarch64-unknown-linux-gnu builds for other nodes.
set -euo pipefail
cd "$(dirname "$0")/.."
[[ $* == '' || $* == --binaries-only ]] || { echo 'usage: dist.sh [--binaries-only]' >&2 && exit 2; }

target=${TARGET:-$(rustc -vV | sed -n 's/^host: //p')}
# This replaces any flags in the environment, which could tie the binaries to this machine's processor.
flags=(
  -Ctarget-feature=+crt-static
  # The other flags reduce what each job ships. Processors without AVX2 use the baseline kernels.
  -Crelocation-model=static '-Clink-arg=-Wl,--no-eh-frame-hdr,-T,scripts/discard-unwind-tables.ld'
  --cfg=disable_dispatch_sse4_2
)
# Only this target links with lld by default, and GNU ld cannot fold identical functions.
[[ $target != x86_64-unknown-linux-gnu ]] || flags+=('-Clink-arg=-Wl,--icf=all')
build_binaries() {
  CARGO_ENCODED_RUSTFLAGS=$(IFS=$'\x1f' && echo "${flags[*]}") \
    cargo build --release --locked --target "$target" --target-dir target "$@"
}
build_binaries --no-default-features --bin join-mapper --bin topn-reducer
build_binaries --bin mapjoin
mkdir -p dist
install -C "target/$target/release/"{join-mapper,topn-reducer,mapjoin} dist/
[[ $# == 0 ]] || exit 0

name=mapjoin-$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)-$target
stage=target/$name
rm -rf "$stage"
mkdir -p "$stage"/{bin,scripts}
cp dist/{join-mapper,topn-reducer,mapjoin} "$stage/bin"
cp scripts/run.sh "$stage/scripts"
cp -R README.md CHANGELOG.md LICENSE docs testdata "$stage"
cargo run --quiet --locked --example manuals -- "$stage/share"
tar -czf "dist/$name.tar.gz" -C target "$name"
ls -l dist
