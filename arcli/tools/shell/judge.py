"""Judging a whole line against a policy, and rebuilding it from what was judged.

Every path that is judged (a script, a redirect's file, the target of `cd`) is rebuilt as an
absolute one, so it names the same file wherever the shell really is by then.
"""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from arcli.tools.paths import folder_holding, holds_secrets, is_protected, real_path
from arcli.tools.shell.crosscheck import starts_only
from arcli.tools.shell.entries import longest_entry
from arcli.tools.shell.launch import ScriptRecogniser, module_files
from arcli.tools.shell.policy import ShellPolicy, entry_words, steers_commands
from arcli.tools.shell.scripts import Script
from arcli.tools.shell.syntax import Command, Redirect, read_commands
from arcli.tools.shell.verdict import Surroundings, Verdict
from arcli.tools.shell.words import Unsupported, Word, excerpt, quote

# These builtins can assign variables and evaluate subscripts; the programs of the same name cannot.
_PRELUDE = "enable -n printf test '['; "
_STATEFUL_BUILTINS = re.compile(
    r"\.|alias|bg|bind|builtin|caller|command|comp(?:gen|lete|opt)|declare|disown|enable|eval|exec"
    r"|export|fc|fg|getopts|hash|history|jobs|let|local|mapfile|popd|pushd|read|readarray|readonly"
    r"|set|shopt|source|trap|typeset|unalias|unset|wait"
)
# Programs that cannot be told to put content into a file.
_NON_WRITERS = re.compile(
    r"\[|basename|bc|cat|cut|date|dirname|echo|false|grep|head|jq|ls|mkdir|printf|pwd|seq|sleep"
    r"|tail|test|tr|true|wait|wc|which"
)
_SPECIAL_FILE = re.compile(r"/+(?:dev/(?:tcp|udp|fd|std)|proc/)")
_PIPES = ("|", "|&")


def judge(line: str, folder: Path, policy: ShellPolicy, surroundings: Surroundings) -> Verdict:
    try:
        commands = read_commands(line)
    except Unsupported as error:
        remedy = "Use plain commands joined by |, && or ;. Put special characters in single quotes."
        return Verdict(line, problems=[f"{error} {remedy}"], may_write=True)
    return _Judge(line, folder, policy, surroundings).judge_line(commands)


class _Judge:
    def __init__(self, line: str, folder: Path, policy: ShellPolicy, around: Surroundings) -> None:
        self.line = line
        self.policy = policy
        self.around = around
        self.verdict = Verdict(line)
        # Where the shell is, or None once that depends on whether a command succeeded.
        self.folder: Path | None = folder
        self.left_workdir = folder != around.workdir
        self.respellings: list[tuple[Word, str]] = []
        # Programs that might write files: those already finished, and those of this pipeline.
        self.earlier_writers: list[Command] = []
        self.piped_writers: list[Command] = []
        self.piped_scripts: list[Script] = []

    def judge_line(self, commands: list[Command]) -> Verdict:
        rebuilt: list[str] = []
        programs: list[str] = []
        # The operator in front of the command.
        before = ";"
        # Of the current list of commands: where it began, whether it has a `cd`, and whether
        # that `cd` runs whatever the other commands do.
        list_start = self.folder
        moved = False
        surely_moved = True
        for command in commands:
            prefix = [self.redirect(redirect) for redirect in command.redirects]
            prefix += (self.assignment(name, value) for name, value in command.assignments)
            if command.words[0].literal != "cd":
                words = self.program(command)
            else:
                words = self.change_folder(command, before)
                moved = True
                surely_moved = surely_moved and before in (";", "&")
            rebuilt += [*prefix, *words, command.then]
            programs += words[:1]
            before = command.then
            if before not in _PIPES:
                self.end_pipeline()
            if moved and not surely_moved and before in ("||", ";"):
                self.folder = None
            if before == "&":
                # A list that runs in the background moves only its own shell.
                self.folder = list_start
            if before in (";", "&"):
                list_start = self.folder
                moved = False
                surely_moved = True
        if not commands:
            self.object("The command is empty.")
        text = " ".join(rebuilt)
        self.verdict.rebuilt = _PRELUDE + text
        if not self.verdict.problems and not starts_only(text, programs):
            self.object("The line can be read in two ways. Quote its unusual words.")
        for word, spelling in sorted(self.respellings, key=lambda each: -each[0].start):
            located = self.verdict.located
            self.verdict.located = located[: word.start] + spelling + located[word.end :]
        return self.verdict

    def object(self, problem: str) -> None:
        self.verdict.problems.append(problem)

    def written(self, first: Word, last: Word | None = None) -> str:
        return excerpt(self.line[first.start : (last or first).end])

    def path_text(self, word: Word) -> str | None:
        environment = self.around.environment
        if self.folder is None:
            return word.as_path({"HOME": environment.get("HOME", "/")})
        return word.as_path({**environment, "PWD": str(self.folder)})

    def path(self, word: Word) -> Path | None:
        text = self.path_text(word)
        if not text:
            self.object(f"{self.written(word)} must be a plain path, with no pattern or variable.")
        elif self.folder or text.startswith("/"):
            return (self.folder or Path()) / text
        else:
            self.object(f"{self.written(word)} follows a `cd` that may not run. Put `cd` first.")
        return None

    def assignment(self, name: str, value: Word) -> str:
        if steers_commands(name):
            self.object(f"Setting `{name}` changes what runs, and is never allowed.")
        elif not self.policy.may_assign(name):
            allowed = ", ".join(["LANG", "LC_*", "TZ", *self.policy.allowed_env])
            self.object(f"`{name}` is not in allowed_env. You may set: {allowed}.")
        return f"{name}={value.rebuilt()}"

    def change_folder(self, command: Command, before: str) -> list[str]:
        if before in _PIPES or command.then in _PIPES:
            self.object("`cd` has no effect in a pipeline. Write `cd FOLDER && COMMAND`.")
        arguments = [word for word in command.words[1:] if word.literal != "--"]
        if len(arguments) != 1 or arguments[0].unquoted.startswith("-"):
            self.object("`cd` takes one folder and no options.")
            self.folder = None
            return []
        path = self.path(arguments[0])
        target = path and real_path(path)
        if target and not self.around.may_enter(target):
            rule = "`cd` may enter only the working folder and a skill's folder"
            self.object(f"{self.written(arguments[0])} is out of bounds: {rule}.")
        self.folder = None if before == "||" else target
        self.left_workdir |= target != self.around.workdir
        return ["cd", quote(str(target))]

    def redirect(self, redirect: Redirect) -> str:
        operator = redirect.operator
        target = redirect.target
        duplicates = operator in ("<&", ">&") and re.fullmatch(r"[0-9]+|-", target.literal or "")
        if duplicates or target.literal == "/dev/null":
            return f"{redirect.descriptor}{operator} {target.rebuilt()}"
        if operator == "<<<":
            # Before a program's name, bash would take a bare `a[` for the start of a subscript.
            guard = "''" if target.unquoted[:1] not in (" ", "~") else ""
            return f"{redirect.descriptor}{operator} {guard}{target.rebuilt()}"
        part = excerpt(redirect.written)
        if not self.policy.allow_redirects:
            self.object(
                f"{part} redirects to or from a file, and allow_redirects is off. "
                "Output comes back to you anyway; give input files as arguments."
            )
        path = self.path(target)
        if not path:
            return ""
        context = self.around.context
        real = real_path(path)
        writes = operator != "<"
        if _SPECIAL_FILE.match(os.path.normpath(path)) or _SPECIAL_FILE.match(str(real)):
            self.object(f"{part} is not an ordinary file. Use >&2, 2>&1 or /dev/null.")
        elif holds_secrets(path, context) or (writes and self.is_protected(path)):
            self.verdict.reaches_protected = True
            self.object(f"{part} reaches a protected file. Use another in {self.around.workdir}.")
        elif writes and not folder_holding(real, self.around.writable):
            self.verdict.unwritable = real
            self.object(f"{part} is outside the working folder, $TMPDIR and sandbox.write.")
        # Bash expands the file after `>&` a second time; `&>` means the same and does not.
        opening = "&>" if operator == ">&" else redirect.descriptor + operator
        return f"{opening} {quote(str(real))}"

    def is_protected(self, path: Path) -> bool:
        # Resolving every skill's folder would take long, so pass only those that can match.
        spellings = f"{os.path.normpath(path)}\0{real_path(path)}".casefold()
        skills = [each for each in self.around.script_folders if str(each).casefold() in spellings]
        return is_protected(path, self.around.context, skills)

    def program(self, command: Command) -> list[str]:
        literals = [word.literal for word in command.words]
        words = self.script(command, literals)
        if words:
            return words
        name = literals[0]
        part = self.written(command.words[0], command.words[:2][-1])
        allowed = longest_entry(self.policy.allowed_commands, literals, unknown_matches=False)
        asked = longest_entry(self.policy.ask_commands, literals, unknown_matches=bool(allowed))
        entry = allowed or asked
        if not _NON_WRITERS.fullmatch(name or ""):
            self.verdict.may_write = True
            if entry:  # Any other is refused for a plainer reason.
                self.piped_writers.append(command)
        if name is None:
            self.object(f"{self.written(command.words[0])} must be a program's plain name.")
        elif _changes_shell(literals):
            self.object(f"`{name}` changes the shell itself, and is never allowed.")
        elif not entry:
            self.object(f"{part} is not in allowed_commands.")
        elif self.left_workdir and any(map(self.names_local_file, entry)):
            self.object(f"`{shlex.join(entry)}` is allowed only from the working folder.")
        elif len(asked) >= len(allowed):
            self.verdict.asks.append(f"`{shlex.join(asked)}`")
            self.verdict.named_asks.append(f"`{shlex.join(asked)}`")
        return [word.rebuilt() for word in command.words]

    def names_local_file(self, word: str) -> bool:
        """Elsewhere, an entry such as `python manage.py` would run another file."""
        relative = re.match(r"(?![-/]).*[./]", word)
        return bool(relative) and os.path.isfile(self.around.workdir / word)  # noqa: PTH113

    def script(self, command: Command, literals: list[str | None]) -> list[str] | None:
        """The command's words, if it runs a bundled script."""
        uv_entry = longest_entry(self.policy.allowed_commands, ["uv", "run"], unknown_matches=False)
        recogniser = ScriptRecogniser(
            [self.folder or self.around.workdir, *self.around.loaded_folders],
            self.around.script_folders,
            self.around.environment.get("PATH", os.defpath),
            trusts_uv=bool(uv_entry),
        )
        launch = recogniser.find(literals, list(map(self.path_text, command.words)))
        if not launch:
            return None
        self.verdict.scripts.append(launch.script)
        self.verdict.may_write = True
        self.piped_scripts.append(launch.script)
        is_listed = self.is_listed_to_ask(launch.script)
        if is_listed:
            self.verdict.named_asks.append(str(launch.script.path))
        if is_listed or self.policy.ask_scripts:
            self.verdict.asks.append(str(launch.script.path))
        words: list[str] = []
        for at, word in enumerate(command.words):
            change = launch.changes.get(at)
            if change:
                self.respellings.append((word, shlex.join(change)))
                words += map(quote, change)
            elif at < launch.first_argument:
                words.append(word.rebuilt())
            else:
                words.append(self.data_path(word))
        return words

    def is_listed_to_ask(self, script: Script) -> bool:
        """An entry covers its script, however either of them starts it."""
        words = [word for entry in self.policy.ask_commands for word in entry_words(entry)]
        names = [*words, *(file for word in words for file in module_files(word))]
        bases = (script.folder, self.around.workdir)
        return any(real_path(base / name) == script.path for base in bases for name in names)

    def data_path(self, word: Word) -> str:
        """After `cd` to a skill, a file that only the user's folder has is still the user's."""
        text = word.literal or ""
        folder = self.folder
        if (
            folder
            and folder_holding(folder, self.around.script_folders)
            and re.search("[./]", text)
        ):
            users = self.around.workdir / text
            if not os.path.lexists(folder / text) and os.path.lexists(users):
                self.respellings.append((word, shlex.quote(str(users))))
                return quote(str(users))
        return word.rebuilt()

    def end_pipeline(self) -> None:
        """A script is judged as it is now, so nothing in the line may rewrite it first."""
        for script in {each.folder: each for each in self.piped_scripts}.values():
            near = [each for each in self.piped_writers if self.may_name(each, script.folder)]
            for writer in [*self.earlier_writers, *near][:1]:
                self.object(
                    f"{self.written(writer.words[0])} could change {script.path.name} before it "
                    "runs. Run the script in a call of its own."
                )
        self.earlier_writers += self.piped_writers
        self.piped_writers = []
        self.piped_scripts = []

    def may_name(self, command: Command, folder: Path) -> bool:
        texts = [self.path_text(word) for word in command.words[1:]]
        return any(
            text is None
            or self.folder is None
            or folder.name in text
            or (not text.startswith("-") and real_path(self.folder / text).is_relative_to(folder))
            for text in texts
        )


def _changes_shell(words: Sequence[str | None]) -> bool:
    harmless = list(words) == ["wait"] or list(words[:2]) == ["command", "-v"]
    return bool(_STATEFUL_BUILTINS.fullmatch(words[0] or "")) and not harmless
