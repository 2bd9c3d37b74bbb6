import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import Project

BIN = Path(sys.executable).parent


class Shell(Project):
    """A project whose jobs run as real processes."""

    def environment(self, **more):
        own = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "SPARK_LOCAL_IP": "127.0.0.1"}
        quick = {"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1", "SPARK_DRIVER_MEMORY": "2g"}
        return os.environ | own | quick | more

    def start(self, *command, environment=None, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        env = self.environment(**(environment or {}))
        return subprocess.Popen(list(map(str, command)), cwd=self.root, env=env, **pipes | options)

    def call(self, *command, code=0, **options):
        process = self.start(*command, stdin=subprocess.DEVNULL, **options)
        output, _ = process.communicate(timeout=900)
        assert process.returncode == code, output[-4000:]
        return output


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path)
