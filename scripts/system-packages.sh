#!/bin/sh
# Installs the Debian packages that this machine lacks for a purpose, and is silent if it has all.
#   build    Emacs and a linker
#   tools    also the programs and Lisp packages that the tests and linters use
#   display  also an Emacs built for X
set -eu
purpose=$1
emacs=${EMACS:-emacs}
graphical_emacs=${GRAPHICAL_EMACS:-$emacs}

tools="clangd emacs-el fonts-dejavu-core gcc git gnupg imagemagick iproute2 libc6-dev pass
    procps python3-venv shellcheck socat sqlite3 tmux util-linux xauth xdotool xvfb
    elpa-eglot elpa-evil elpa-eyebrowse elpa-flycheck elpa-ivy elpa-lsp-mode elpa-magit
    elpa-org-roam elpa-package-lint elpa-perspective elpa-undo-tree elpa-vterm elpa-ws-butler"

has() { command -v "$1" >/dev/null; }

installed() {
    # shellcheck disable=SC2016
    ! has dpkg-query || dpkg-query --show --showformat '${db:Status-Status} ${Package}\n' |
        sed -n 's/^installed //p'
}

opens_frames() {
    "$graphical_emacs" -Q --batch \
        --eval "(kill-emacs (if (fboundp 'x-create-frame) 0 1))" 2>/dev/null
}

if [ "$purpose" = build ]; then
    wanted=
    has cc || wanted="gcc libc6-dev"
    has "$emacs" || has /usr/bin/emacs || wanted="$wanted emacs-lucid"
else
    # Debian's Emacs compiles the Lisp packages, so it is needed whichever Emacs is tested.
    wanted=$tools
    if has "$graphical_emacs"; then
        if [ "$purpose" = display ] && ! opens_frames; then
            wanted="$wanted emacs-lucid"
        elif ! has /usr/bin/emacs; then
            wanted="$wanted emacs-nox"
        fi
    elif ! has /usr/bin/emacs; then
        wanted="$wanted emacs-lucid"
    fi
fi

missing=
present=" $([ -z "$wanted" ] || installed | tr '\n' ' ')"
for package in $wanted; do
    case $present in *" $package "*) ;; *) missing="$missing $package" ;; esac
done

if [ -n "$missing" ] && has apt-get; then
    echo "Installing with apt-get:$missing"
    case "$missing/$present" in *emacs-lucid*/*" emacs-nox "*)
        echo "emacs-lucid replaces emacs-nox: it is the same Emacs, and can also open X frames." ;;
    esac
    sudo=
    [ "$(id -u)" = 0 ] || sudo=sudo
    # shellcheck disable=SC2086
    if ! { $sudo apt-get update -qq &&
        $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
            -o DPkg::Lock::Timeout=300 $missing >/dev/null; }; then
        echo "That failed. As root, run: apt-get install$missing" >&2
        exit 1
    fi
elif [ -n "$missing" ]; then
    echo "There is no apt-get here. Install what Debian calls:$missing" >&2
    echo "Whatever needs one that you lack will fail." >&2
fi

if ! has "$emacs"; then
    echo "There is no $emacs. Set EMACS to the program of Emacs 28.1 or later." >&2
    exit 1
fi
if [ "$purpose" = display ] && has apt-get && ! opens_frames; then
    echo "$graphical_emacs cannot open X frames. Set GRAPHICAL_EMACS to an Emacs that" \
        "can, such as /usr/bin/emacs." >&2
    exit 1
fi
