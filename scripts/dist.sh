#!/bin/sh
# Makes the tar for M-x package-install-file, in the directory given or dist/, and prints its path.
# With --binary first, the tar also has what `make gateway` built, and needs no Rust.
set -eu

platform=
if [ "${1-}" = --binary ]; then
    platform=$(uname -m | sed 's/^arm64$/aarch64/')-$(uname -s | tr '[:upper:]' '[:lower:]')
    shift
fi

root=$(cd "$(dirname "$0")/.." && pwd)
output=${1:-$root/dist}
version=$(sed -n 's/^version = "\(.*\)"/\1/p' "$root/Cargo.toml")
name=mcp-server-$version

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
package=$stage/$name
mkdir -p "$package/scripts" "$output"

(
    cd "$root"
    # Flat, since package.el puts no subdirectory on the load path.
    cp -R lisp/*.el Cargo.toml Cargo.lock build.rs src docs README.md LICENSE "$package"
    cp scripts/mcp-wrapper.* "$package/scripts"
    if [ -n "$platform" ]; then
        mkdir -p "$package/prebuilt/$platform"
        cd target/release
        [ "$(uname -s)" = Darwin ] && library=dylib || library=so
        cp "libmcp_server_native.$library" emacs-mcp emacs-mcp-http "$package/prebuilt/$platform"
    fi
)
rm -f "$package"/*-autoloads.el "$package"/*-pkg.el
cat >"$package/mcp-server-pkg.el" <<EOF
;; -*- no-byte-compile: t; lexical-binding: t -*-
(define-package "mcp-server" "$version" "Model Context Protocol server" '((emacs "28.1")))
EOF

tar=$output/$name${platform:+-$platform}.tar
# Emacs 28 cannot read the pax format. COPYFILE_DISABLE keeps macOS's ._ files out.
COPYFILE_DISABLE=1 tar --format=ustar -C "$stage" -cf "$tar" "$name"
echo "$tar"
