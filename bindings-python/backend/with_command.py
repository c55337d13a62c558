"""maturin's build backend, with the `steadycall` command built into the wheel."""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path
from typing import Any

import maturin
from maturin import (  # noqa: F401
    build_sdist,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
)

# `data` in pyproject.toml.
DATA = Path("build/wheel")


def build_wheel(*arguments: Any, **settings: Any) -> str:
    shutil.rmtree(DATA, ignore_errors=True)
    install = ["cargo", "install", "--locked", "--no-track", "--path=cli", f"--root={DATA}"]
    subprocess.run(install, check=True)
    (DATA / "bin").rename(DATA / "scripts")
    return str(maturin.build_wheel(*arguments, **settings))
