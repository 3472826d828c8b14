#!/bin/sh
# Starts mapjoin with the same arguments. In a checkout, it first builds what is stale. See docs/mapjoin.md.
set -eu
root=$(dirname "$(dirname "$(readlink -f "$0")")")

# $MAPJOIN_BIN and the tarball's programs may be for another architecture.
for directory in "${MAPJOIN_BIN:-$root/bin}" "$root/bin"; do
  if "$directory/mapjoin" --version >/dev/null 2>&1; then exec "$directory/mapjoin" "$@"; fi
done
[ -f "$root/Cargo.toml" ] || exec mapjoin "$@"

if [ "${1-}" = hadoop ] && [ -z "${MAPJOIN_BIN-}" ]; then
  CARGO_TERM_QUIET=true "$root/scripts/dist.sh" --binaries-only
  MAPJOIN_BIN=$root/dist exec "$0" "$@"
fi
cargo build --quiet --release --locked --manifest-path "$root/Cargo.toml" --target-dir "$root/target"
exec "$root/target/release/mapjoin" "$@"
