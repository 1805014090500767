"""Our Lisp as native code, as an Emacs with native compilation runs an installed package."""

import hashlib
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from soak_client import SoakError

from support import ROOT, Emacs, emacs_program, environment, lisp_string

# Our loaded files that have no native function. Even a native file has some in byte code.
NOT_NATIVE = """
(cl-loop for (file . items) in load-history
         for functions = (cl-loop for item in items
                                  when (eq (car-safe item) 'defun)
                                  collect (symbol-function (cdr item)))
         when (and file (string-prefix-p "mcp-server" (file-name-nondirectory file))
                   (seq-some #'byte-code-function-p functions)
                   (not (seq-some #'subr-native-elisp-p functions)))
         collect file)
"""


def linker_environment() -> dict[str, str]:
    """Where the C compiler has the start files, which conda-forge's Emacs does not find."""
    commands = [["cc", f"-print-file-name={name}"] for name in ("crti.o", "crtbeginS.o")]
    files = [Path(subprocess.check_output(command, text=True).strip()) for command in commands]
    return {"LIBRARY_PATH": ":".join(str(file.parent) for file in files)}


def compile_natively() -> str:
    """Compile the server's Lisp, and return the form that makes Emacs load the result."""
    files = sorted(ROOT.glob("lisp/mcp-server*.el"))
    # Emacs goes by each file's own text, though a macro in another may have changed.
    digest = hashlib.sha1(emacs_program().encode() + b"".join(map(Path.read_bytes, files)))
    # Any other test would load what is in the cache of trampolines.
    cache = ROOT / "target/soak-eln" / digest.hexdigest()[:12]
    use_cache = f"(push {lisp_string(f'{cache}/')} native-comp-eln-load-path)"

    def compile_file(file: Path) -> None:
        command = [emacs_program(), "-Q", "--batch", "-L", file.parent, "--eval", use_cache]
        command += ["-f", "batch-native-compile", file]
        subprocess.run(command, env=environment(cache) | linker_environment(), check=True)

    if not (cache / "done").exists():
        print(f"Compiling {len(files)} files natively", flush=True)
        cache.mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(compile_file, files))
        (cache / "done").touch()
    return use_cache


def check_native(emacs: Emacs) -> None:
    """Emacs falls back on byte code without a word."""
    if files := emacs.value(NOT_NATIVE):
        raise SoakError(f"Not natively compiled: {files}")
