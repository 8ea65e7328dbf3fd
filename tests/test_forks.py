"""A forked process stands for a cold one in most tests, so it must behave like one."""

import os
import signal
import subprocess
import sys

import pytest

from tests.support import forks

pytestmark = pytest.mark.parametrize("env", [{}, {"TESTS_START_COLD": "1"}], ids=["forked", "cold"])


def test_a_process_has_its_own_arguments_variables_folder_output_and_status(env, tmp_path):
    program = "import os, sys; print(sys.argv[1], os.environ['WORD'], os.getcwd(), 'sayso' in sys.modules)"
    command = [sys.executable, "-c", f"{program}; sys.exit('No.')", "one"]
    done = forks.run(command, env=os.environ | env | {"WORD": "two"}, cwd=tmp_path)
    assert (done.stdout, done.stderr, done.returncode) == (f"one two {tmp_path.resolve()} False\n", "No.\n", 1)


def test_a_process_runs_until_it_is_killed(env, tmp_path):
    command = [sys.executable, "-c", "import signal; signal.pause()"]
    with (tmp_path / "log").open("w") as log:
        process = forks.launch(command, env=os.environ | env, cwd=tmp_path, stdout=log, stderr=log)
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.05)
    assert process.poll() is None
    process.kill()
    assert (process.wait(60), process.poll()) == (-signal.SIGKILL, -signal.SIGKILL)
