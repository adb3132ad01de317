"""One call of the `bash` tool: judge the line, ask where needed, run it, report."""

import os
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from arcli.core.errors import Refused, ToolError
from arcli.core.events import Notice
from arcli.core.files import expand_home, shown_path
from arcli.core.questions import ApprovalRequest
from arcli.core.text import well_formed
from arcli.core.tool import Arguments, ToolContext, ToolResult
from arcli.tools.paths import real_path
from arcli.tools.shell import sandbox, scripts
from arcli.tools.shell.hints import path_hints
from arcli.tools.shell.judge import judge
from arcli.tools.shell.policy import ANY_LINE, DEFAULT_TIMEOUT, ShellPolicy
from arcli.tools.shell.process import CommandOutput, run_bash, shell_environment, temporary_folder
from arcli.tools.shell.verdict import Surroundings, Verdict

LONGEST_LINE = 100_000

_MOST_LISTED = 5
_NOT_EXECUTABLE = 126

_already_said: set[str] = set()


class ShellCall:
    def __init__(
        self,
        policy: ShellPolicy,
        context: ToolContext,
        skill_folders: Sequence[Path],
        loaded_folders: Sequence[Path],
    ) -> None:
        if sys.platform == "win32":
            raise ToolError("The shell tool needs Linux or macOS.")
        self.policy = policy
        self.context = context
        self.guarded = [*skill_folders, *policy.script_dirs, *context.protected]
        workdir = real_path(context.workdir)
        writable = [workdir, temporary_folder(), *sandbox.granted_places(policy.sandbox, workdir)]
        self.around = Surroundings(
            context,
            workdir,
            [real_path(folder) for folder in (*skill_folders, *policy.script_dirs)],
            [real_path(folder) for folder in loaded_folders],
            [Path("/")] if policy.sandbox.mode == "off" else writable,
            shell_environment(policy.pass_env, context.env),
        )
        self.confined = policy.sandbox.mode != "off" and bool(sandbox.landlock_version())

    def run(self, arguments: Arguments) -> ToolResult:
        line = well_formed(arguments["command"]).replace("\r\n", "\n")
        if not line.strip() or "\0" in line:
            raise Refused("Command rejected: it is empty, or holds a NUL character.")
        _check_length(line)
        folder = self._starting_folder(arguments.get("cwd") or ".")
        verdict = judge(line, folder, self.policy, self.around)
        if verdict.problems and ANY_LINE not in self.policy.ask_commands:
            if verdict.unwritable and self.policy.allow_redirects:
                self.context.run.emit(Notice(sandbox.write_remedy(str(verdict.unwritable))))
            raise Refused(self._refusal(line, folder, verdict))
        _check_length(verdict.text)
        self._check_sandbox()
        self._ask(verdict, folder)

        watched = self.guarded if verdict.may_write else []
        before = scripts.snapshot(watched)
        timeout = self._timeout(arguments)
        try:
            outcome = self._execute(verdict, folder, timeout)
        finally:
            changed = scripts.note_changes(before, scripts.snapshot(watched))
        self.context.run.check()
        if changed:
            self.context.run.emit(
                Notice(f"The command changed protected files: {_listed(changed)}.")
            )

        hints = list(path_hints(line, folder, verdict, self.around)) if outcome.exit_code else []
        if remedy := self._sandbox_remedy(outcome):
            hints.append(remedy)
            self.context.run.emit(Notice(remedy))
        output = [text.rstrip() for text in (outcome.stdout, outcome.stderr) if text.strip()]
        return ToolResult(
            _report(outcome, timeout, hints),
            is_error=outcome.exit_code != 0,
            bare="\n".join(output),
        )

    def _starting_folder(self, written: str) -> Path:
        written = well_formed(written).replace("\0", "")
        folder = real_path(self.around.workdir / expand_home(written))
        if not self.around.may_enter(folder) or not os.path.isdir(folder):  # noqa: PTH112
            rule = "cwd must be a folder inside the working folder or a skill"
            raise Refused(f"Command rejected: {rule}, and {written} is not. Leave cwd out.")
        return folder

    def _timeout(self, arguments: Arguments) -> float:
        wanted = arguments.get("timeout") or self.context.timeout or DEFAULT_TIMEOUT
        return float(min(wanted, self.context.timeout or sys.maxsize))

    def _refusal(self, line: str, folder: Path, verdict: Verdict) -> str:
        problems = list(dict.fromkeys(verdict.problems))[:_MOST_LISTED]
        allowed = self.policy.summary(has_scripts=bool(self.around.script_folders))
        hints = path_hints(line, folder, verdict, self.around)
        return "\n".join([f"Command rejected: {' '.join(problems)}", allowed, *hints])

    def _sandbox_remedy(self, outcome: CommandOutput) -> str | None:
        if not self.confined or outcome.exit_code == _NOT_EXECUTABLE:
            return None
        # A pipeline's exit code hides an early failure, and `2>&1` moves its message.
        said = outcome.stderr + (f"\n{outcome.stdout}" if outcome.exit_code else "")
        return sandbox.explain_denial(said, self.policy.sandbox, self.around.writable)

    def _check_sandbox(self) -> None:
        lack = sandbox.shortfall(self.policy.sandbox)
        if lack and self.policy.sandbox.mode == "required":
            raise Refused(f"Command rejected: `sandbox.mode` is `required`. {lack}")
        if lack and lack not in _already_said:
            _already_said.add(lack)
            self.context.run.emit(
                Notice(f"{lack} They run anyway; `sandbox.mode: required` would refuse them.")
            )

    def _ask(self, verdict: Verdict, folder: Path) -> None:
        rewritten = [name for script in verdict.scripts for name in script.written_by_commands()]
        if not (verdict.problems or verdict.asks or rewritten):
            return
        place = "" if folder == self.around.workdir else f" in {shown_path(folder)}"
        title = f"Run a command{place}"
        if rewritten:
            title += f", using code that an earlier command wrote ({_listed(rewritten)})"
        elif verdict.reaches_protected:
            title += " that reaches a protected file"
        scope = " with ".join(sorted(set(verdict.asks))) + ", with any arguments"
        if verdict.problems or not verdict.asks:
            scope = f"exactly this command{place}: {verdict.located}"
        in_person = bool(rewritten) or verdict.reaches_protected
        self.context.approve(
            ApprovalRequest("bash", title, verdict.located, "command", scope, in_person=in_person)
        )
        scripts.accept_changes(rewritten)

    def _execute(self, verdict: Verdict, folder: Path, timeout: float) -> CommandOutput:
        environment = dict(self.around.environment)
        if self.around.script_folders:
            environment["PYTHONDONTWRITEBYTECODE"] = "1"  # It would count as a change to a skill.
        writable, network = self.around.writable, self.policy.sandbox.network is not False
        confine = partial(sandbox.confine_this_thread, writable, network=network)
        try:
            for path in writable:
                if not path.exists():
                    path.mkdir(parents=True, exist_ok=True)
            return run_bash(
                verdict.text,
                folder,
                environment,
                timeout,
                confine if self.confined else None,
                self.context.run.on_cancel,
            )
        except OSError as error:
            raise ToolError(f"The command could not be started: {error}") from None


def _check_length(text: str) -> None:
    """Linux limits one argument, which the line is, to 128 KiB."""
    if len(os.fsencode(text)) > LONGEST_LINE:
        raise Refused(f"Command rejected: it is longer than {LONGEST_LINE:,} bytes. Split it up.")


def _report(outcome: CommandOutput, timeout: float, hints: Sequence[str]) -> str:
    lines = [f"exit code: {outcome.exit_code}"]
    if outcome.exit_code is None:
        lines = [f"The command timed out after {timeout:g} s and was stopped."]
    for name, text in (("stdout", outcome.stdout), ("stderr", outcome.stderr)):
        if text.strip():
            lines += [f"{name}:", text.rstrip()]
    return "\n".join([*lines, *(f"hint: {hint}" for hint in hints)])


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(map(shown_path, names[:_MOST_LISTED])) + more
