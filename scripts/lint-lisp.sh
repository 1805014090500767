#!/bin/sh
# Lints each Lisp file in an Emacs of its own, so that a missing `require' shows.
root=$(cd "$(dirname "$0")/.." && pwd)
[ $# = 0 ] || printf '%s\0' "$@" | xargs -0 -n 1 -P "$(getconf _NPROCESSORS_ONLN)" \
    "${EMACS:-emacs}" -Q --batch -L "$root/lisp" -l "$root/scripts/lint-lisp.el" -f lint-lisp-batch
