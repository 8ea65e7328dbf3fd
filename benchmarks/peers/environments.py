"""A virtual environment for each file of pins, made once and kept in the user's cache."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path


def python_for(name: str) -> str:
    pins = Path(__file__).with_name("pins") / f"{name}.txt"
    digest = hashlib.sha256(pins.read_bytes() + sys.version.encode()).hexdigest()[:12]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "sayso-benchmarks" / f"{name}-{digest}"
    python, installed = folder / "bin" / "python", folder / "installed"
    if not installed.exists():
        print(f"Installing {pins.name} into {folder}. This happens once.", flush=True)
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
        pip = [str(python), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "--no-deps", "-r", str(pins)], check=True)
        installed.touch()
    return str(python)
