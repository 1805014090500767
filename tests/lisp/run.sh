#!/bin/sh
# Runs the ERT files named, or all in this directory, each in a batch Emacs with a throwaway home.
set -eu
here=$(cd "$(dirname "$0")" && pwd)

if [ $# != 1 ]; then
    [ $# != 0 ] || set -- "$here"/*-test.el
    printf '%s\0' "$@" | xargs -0 -n 1 -P "$(getconf _NPROCESSORS_ONLN)" "$here/run.sh"
    exit
fi

file=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
scratch=$(cd "$(mktemp -d /tmp/mcpXXXXXX)" && pwd -P)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' INT TERM
mkdir -p "$scratch/h/project"
cd "$scratch/h/project"

# ERT's backtraces take seconds each to print, and `should' says more.
# A skipped test, or a file without any, is a failure too.
if env -i HOME="$scratch/h" PATH="$PATH" SHELL=/bin/sh LANG=C.UTF-8 \
    "${EMACS:-emacs}" -Q --batch --module-assertions -L "$here/../../lisp" -L "$here" \
    -l "$here/../support/harness.el" -l mcp-server-native -l "$file" \
    --eval "(advice-add 'backtrace-to-string :override (lambda (&rest _) \"\"))" \
    -f ert-run-tests-batch-and-exit </dev/null >"$scratch/output" 2>&1 &&
    summary=$(grep -a '^Ran \([1-9][0-9]*\) tests, \1 results as expected' "$scratch/output"); then
    echo "$(basename "$file"): $summary"
else
    grep -av '^ *passed ' "$scratch/output"
    echo "$(basename "$file"): FAILED"
    exit 1
fi
