"""Running Python and the command line in a process of their own."""

import os
import subprocess
import sys

JAXGO = [sys.executable, "-m", "jaxgo"]


def run(command, cwd=None, **environment):
    """The finished process, with its output as text."""
    command, env = [str(part) for part in command], {**os.environ, **environment}
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=1200)


def python(script, cwd=None, **environment):
    """What a script prints. It must succeed."""
    done = run([sys.executable, "-c", script], cwd, **environment)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout.strip()
