"""Real databases on loopback, and a journal in each kind of store."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing
from itertools import count
from pathlib import Path

from .front_ends import COMMAND, execute
from .processes import free_port

STORES = ["sqlite", "postgres", "mysql"]
PASSWORD = "planted-password"


class Server:
    """It keeps its files and port across a restart."""

    def __init__(self):
        self.folder, self.port, self.names = Path(tempfile.mkdtemp()), free_port(), count()
        # Neither server runs as root.
        self.user = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}
        if self.user:
            shutil.chown(self.folder, "nobody")
        self.install()
        self.start()

    def quietly(self, arguments):
        arguments = list(map(str, arguments))
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return subprocess.Popen(arguments, start_new_session=True, **quiet, **self.user)

    def start(self):
        self.process, deadline = self.quietly(self.command()), time.monotonic() + 120
        while execute(self.client(None), "SELECT 1").returncode != 0:
            assert time.monotonic() < deadline and self.process.poll() is None, "it did not start"
            time.sleep(0.1)

    def crash(self):
        self.process.send_signal(self.AT_ONCE)
        self.process.wait()

    def close(self):
        self.crash()
        shutil.rmtree(self.folder)

    def sql(self, statement, database=None):
        done = execute(self.client(database), statement, timeout=600)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def database(self):
        name = f"shop{next(self.names)}"
        self.sql(f"CREATE DATABASE {name}")
        url = f"{self.SCHEME}://shop:{PASSWORD}@127.0.0.1:{self.port}/{name}"
        return Store(url, lambda statement: self.sql(statement, name), self)


class Postgres(Server):
    SCHEME, AT_ONCE = "postgres", signal.SIGQUIT

    def install(self):
        self.programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        (self.folder / "password").write_text(PASSWORD)
        flags = ["-N", "-E", "UTF8", "--no-locale", "-U", "shop", "--auth-host=scram-sha-256"]
        flags += ["--auth-local=trust", f"--pwfile={self.folder}/password"]
        assert self.quietly([self.programs / "initdb", self.folder / "data", *flags]).wait() == 0

    def command(self):
        flags = ["-h", "127.0.0.1", "-p", self.port, "-k", self.folder]
        return [self.programs / "postgres", "-D", self.folder / "data", *flags]

    def client(self, database):
        flags = ["-XAtq", "-vON_ERROR_STOP=1", "-h", self.folder, "-p", self.port, "-U", "shop"]
        return [self.programs / "psql", *flags, database or "postgres"]


class Mysql(Server):
    SCHEME, AT_ONCE = "mysql", signal.SIGKILL

    def install(self):
        self.flags = ["--no-defaults", f"--datadir={self.folder}/data", f"--tmpdir={self.folder}"]
        self.flags += ["--innodb-log-file-size=16M"]
        assert self.quietly(["mariadb-install-db", *self.flags, "--skip-test-db"]).wait() == 0
        (self.folder / "users.sql").write_text(
            f"GRANT ALL ON *.* TO shop@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';\n"
        )

    def command(self):
        flags = ["--bind-address=127.0.0.1", f"--port={self.port}", "--skip-name-resolve"]
        flags += [f"--socket={self.folder}/socket", f"--init-file={self.folder}/users.sql"]
        return ["/usr/sbin/mariadbd", *self.flags, *flags]

    def client(self, database):
        flags = ["--no-defaults", "-NB", "-h127.0.0.1", f"-P{self.port}", "-ushop", f"-p{PASSWORD}"]
        return ["mariadb", *flags, *([database] if database else [])]


SERVERS = {"postgres": Postgres, "mysql": Mysql}


class Store:
    def __init__(self, url, sql, server=None):
        self.url, self.sql, self.server = url, sql, server

    def command(self, *arguments, status=0, **settings):
        env = {"STEADYCALL_JOURNAL": self.url, **settings.pop("env", {})}
        done = execute([COMMAND, "journal", *arguments], env=env, **settings)
        assert done.returncode == status, done.stderr
        assert PASSWORD not in done.stdout + done.stderr
        return done

    def records(self, *arguments):
        return [json.loads(line) for line in self.command(*arguments, "--json").stdout.splitlines()]

    def states(self):
        return {entry["operation_id"]: entry["state"] for entry in self.records("list", "--all")}

    def pass_time(self, seconds):
        times = ["created_at", "updated_at", "first_sent_at", "doubt_until", "due_at"]
        earlier = ", ".join(f"{name} = {name} - {seconds * 1000}" for name in times)
        self.sql(f"UPDATE steadycall_operations SET {earlier}")


def sqlite(path):
    def sql(statement):
        with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as connection:
            return "\n".join(str(row[0]) for row in connection.execute(statement))

    return Store(str(path), sql)
