#!/bin/sh
# Names each system package that the tests need and this machine lacks.
missing=
need() {
    command -v "$1" >/dev/null || missing="$missing $2"
}
need "${EMACS:-emacs}" emacs-nox
need clangd clangd
need gcc gcc
need git git
need gpg gnupg
need import imagemagick
need npm npm
need pass pass
need socat socat
need sqlite3 sqlite3
need tmux tmux
need xdotool xdotool
need Xvfb xvfb
for package in eglot evil eyebrowse flycheck ivy lsp-mode magit org-roam perspective \
    undo-tree vterm ws-butler; do
    ls -d /usr/share/emacs/site-lisp/elpa-src/"$package"-[0-9]* >/dev/null 2>&1 ||
        missing="$missing elpa-$package"
done

status=0
if [ -n "$missing" ]; then
    echo "The tests need these Debian packages: apt-get install$missing" >&2
    status=1
fi
if ! node -e 'process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)' 2>/dev/null; then
    echo "The conformance suite needs Node.js 22 or later on PATH (conda-forge: nodejs)" >&2
    status=1
fi
if ! "${GRAPHICAL_EMACS:-${EMACS:-emacs}}" -Q --batch \
    --eval '(kill-emacs (if (fboundp (quote x-create-frame)) 0 1))' 2>/dev/null; then
    echo "Set GRAPHICAL_EMACS to an Emacs built for X (Debian: emacs-gtk; conda-forge: emacs)" >&2
    status=1
fi
exit "$status"
