#!/bin/sh
# Usage: fuzz/run.sh [SECONDS [TARGET...]]
# Fuzzes each target in turn, for ten minutes by default. Needs cargo-fuzz and a C++ compiler.
set -eu
cd "$(dirname "$0")"
seconds=${1:-600}
[ $# -gt 0 ] && shift
[ $# -gt 0 ] || set -- framing decode arguments hook paths commands parens
[ -e Cargo.lock ] || cp ../Cargo.lock .
for target; do
    mkdir -p "corpus/$target"
    # None of this code is unsafe, and without a sanitizer stable Rust will do.
    cargo fuzz run --sanitizer none "$target" "corpus/$target" "seeds/$target" -- \
        -max_total_time="$seconds" -max_len=1024 -timeout=60 -print_final_stats=1
done
