"""Runs the manual's examples as they are printed."""

import json
import re
import shlex
import sys

from .front_ends import BUILT, PHP, ROOT, TOKEN, execute
from .shop import CREATE, order


def example(page, language, containing):
    text = (ROOT / page).read_text()
    blocks = re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    [block] = [block for block in blocks if containing in block]
    return block


def prelude(language, endpoint, **options):
    """Defines the names that the examples use."""
    names, options = (
        "endpoint, token, options, mutation, variables",
        {"profile": "prynt", **options},
    )
    values = [endpoint, TOKEN, options, CREATE, order("żółć 😀")]
    if language == "python":
        client = "client = Client(endpoint, api_key=token, **options)"
        return f"from steadycall import *\n{names} = {values!r}\n{client}\n"
    if language == "js":
        client = "const client = new Client(endpoint, { apiKey: token, ...options });"
        return f"import {{ Client }} from 'steadycall';\nconst [{names}] = {json.dumps(values)};\n{client}\n"
    if language == "php":
        client = "$client = new Steadycall\\Client($endpoint, ['api_key' => $token] + $options);"
        return f"[${names.replace(' ', ' $')}] = json_decode('{json.dumps(values)}', true);\n{client}\n"
    settings = {"endpoint": endpoint, "api_key": TOKEN, **options}
    exports = " ".join(f"STEADYCALL_{name.upper()}={value}" for name, value in settings.items())
    request = shlex.quote(json.dumps({"query": CREATE, "variables": values[-1]}))
    return f"export {exports}\nprintf %s {request} > request.json\n"


def script_command(language, script, folder):
    """Node finds steadycall and the tests' packages by name."""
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
    return [*program, path]


def run_script(language, script, folder, env=None):
    """Gives what it prints."""
    done = execute(script_command(language, script, folder), env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
