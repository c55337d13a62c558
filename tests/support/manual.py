"""Runs the manual's examples as they are printed."""

import re
import sys

from .front_ends import BUILT, PHP, ROOT, execute


def example(page, language, containing):
    text = (ROOT / page).read_text()
    blocks = re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    [block] = [block for block in blocks if containing in block]
    return block


def run_script(language, script, folder, env=None):
    """Gives what it prints. Node finds steadycall and the tests' packages by name."""
    path = (
        folder
        / {"python": "main.py", "js": "main.mjs", "php": "main.php", "sh": "main.sh"}[language]
    )
    path.write_text(f"<?php\n{script}" if language == "php" else script)
    if language == "js" and not (folder / "node_modules").exists():
        (folder / "node_modules").mkdir()
        for package in [ROOT, *(ROOT / "tests" / "node_modules").iterdir()]:
            name = "steadycall" if package == ROOT else package.name
            (folder / "node_modules" / name).symlink_to(package)
    shell = ["sh", "-ec", f'cd "{folder}"; PATH="{BUILT}:$PATH"; . "$0"']
    program = {"python": [sys.executable], "js": ["node"], "php": PHP, "sh": shell}[language]
    done = execute([*program, path], env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
