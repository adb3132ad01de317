import os
import signal
import sys
import threading

import pytest

from arcli.tools.shell.process import KEPT_BYTES
from tests.support.processes import eventually, is_gone

LINGER = "sleep 600 & echo $! > pid.tmp; mv pid.tmp pid; echo started; wait"


@pytest.fixture
def lingering(shell, workspace):
    """A program whose own child outlives it unless the whole group is ended."""
    workspace.write("linger.sh", LINGER)
    shell.allow("sh linger.sh")
    return lambda: int((workspace / "pid").read_text())


def test_the_result_holds_the_exit_code_and_both_streams(shell):
    result = shell.call(shell.tool, command="echo out; echo err >&2; cat missing 2>/dev/null")
    assert result.text == "exit code: 1\nstdout:\nout\nstderr:\nerr"
    assert result.is_error


def test_input_is_closed(shell):
    assert shell("cat") == "exit code: 0"


def test_long_output_keeps_its_ends(shell):
    shell.allow("seq")
    output = shell.output("seq 1000000")
    assert output.startswith("1\n2\n") and output.endswith("\n1000000")
    assert "bytes left out" in output and len(output) < 2 * KEPT_BYTES + 100


def test_bytes_that_are_not_text_are_replaced(shell, workspace):
    workspace.write("data", b"a\xffb")
    assert shell.output("cat data") == "a\ufffdb"


def test_a_time_out_ends_the_whole_group_and_keeps_the_output(shell, lingering):
    shell.timeout = 2
    text = shell("sh linger.sh", timeout=500)
    assert text == "The command timed out after 2 s and was stopped.\nstdout:\nstarted"
    eventually(lambda: is_gone(lingering()))


def test_ctrl_c_ends_the_whole_group(shell, lingering, workspace):
    def interrupt():
        eventually((workspace / "pid").exists)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        shell("sh linger.sh")
    signal.signal(signal.SIGINT, before)
    eventually(lambda: is_gone(lingering()))


def test_a_background_job_ends_with_its_call(shell):
    shell.allow("sleep", "echo")
    for redirect in ("", "&>/dev/null"):
        pid, hint = shell.output(f"sleep 600 {redirect} & echo $!").splitlines()
        assert "they were stopped" in hint and "background: true" in hint
        assert is_gone(pid)
    assert shell.output("sleep 0.1 && echo late &") == "late"


def test_keys_reach_a_command_only_by_name(shell):
    os.environ.update(ACME_API_KEY="key-0123456789", ACME_TOKEN="token-0123456789", ACME="plain")
    shell.allow("echo", pass_env=["ACME_TOKEN"])
    assert shell.output("echo $ACME_API_KEY $ACME_TOKEN $ACME") == "token-0123456789 plain"


def test_death_by_signal_is_reported_as_a_shell_would(shell):
    shell.allow(sys.executable)
    assert shell(f"{sys.executable} -c 'import os; os.kill(os.getpid(), 9)'").startswith(
        "exit code: 137"
    )
