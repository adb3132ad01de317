"""Skills that were written for another host name their files by its variables and folders.

Such a path is replaced with the real one before the line is judged, so that what is judged, shown
and run is the same text.
"""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from arcli.core.files import expand_home
from arcli.tools.shell.scripts import language
from arcli.tools.shell.skill_folders import SkillFolders

_VARIABLE = r"(?:[A-Z]+_)*(?:SKILLS?|PLUGIN)_(?:DIR|ROOT|PATH|HOME|FOLDER|BASE_DIR)"
_PLACEHOLDER = r"\{\{?(?:baseDir|base_dir|skillDir|skill_dir|skill_path|SKILL_DIR)\}\}?"
_HOST = r"claude|codex|agents?|cursor|gemini|copilot|github|opencode|windsurf|openclaw|kiro|qwen"
_BASE = r"(?:~|\.|\$\{?(?:HOME|PWD|CLAUDE_PROJECT_DIR)\}?|/root|/home/\w+)/"
_INSTALL_FOLDER = (
    rf"(?:{_BASE})?\.(?:config/)?(?:{_HOST})/(?:plugins/(?:[\w.@-]+/)+?)?skills"
    r"|\$\{?(?:CODEX_HOME|CLAUDE_CONFIG_DIR)(?::-[^}]*)?\}?/skills"
    r"|/mnt/skills/(?:public|user|examples|private)"
)
_FOREIGN_PATH = re.compile(
    rf"""(?<![^\s"'=(;&|<])(?P<start>
        \$\{{(?P<braced>{_VARIABLE})\}} | \$(?P<plain>{_VARIABLE})\b | {_PLACEHOLDER}
        | (?P<install>{_INSTALL_FOLDER})(?=/)
    )(?P<quote>"?)(?P<rest>(?:/[\w.@+-]*)*)""".encode(),
    re.VERBOSE,
)
_RELATIVE_SCRIPT = re.compile(rb"(?<=\s)(?:\./)?\w[\w.-]*(?:/[\w.-]+)+(?![^\s;&|)])")
# For these, an install path is meant as written: to install, remove or mention a skill.
_LITERAL_COMMANDS = frozenset(
    {"rm", "rmdir", "mv", "mkdir", "ln", "rsync", "git", "echo", "printf", "tee", "touch", "unzip"}
)
_TEXT_NODES = ("comment", "heredoc_body", "heredoc_content", "ansi_c_string")


def host_variables(loaded: Sequence[Path], root: Path) -> dict[str, str]:
    """Claude Code's variables, for scripts that read them. They name the latest loaded skill."""
    if not loaded:
        return {}
    return {
        "CLAUDE_SKILL_DIR": str(loaded[0]),
        "CLAUDE_PLUGIN_ROOT": str(_plugin_root(loaded[0])),
        "CLAUDE_PROJECT_DIR": str(root),
    }


def with_real_paths(
    line: str,
    folder: Path,
    skills: SkillFolders,
    loaded: Sequence[Path],
    environment: Mapping[str, str],
) -> str:
    """The line, with each such path that names a file of an enabled skill spelt out."""
    source = line.encode()
    matches = list(_FOREIGN_PATH.finditer(source))
    if not matches or not skills.listed:
        return line
    tree = _parse(source)
    for match in reversed(matches):
        node = tree.descendant_for_byte_range(match.start(), match.start() + 1)
        if node is None or _is_meant_as_written(match, node, folder, environment):
            continue
        rest = match["rest"].decode()
        for replacement, used in _candidates(match, rest, skills, loaded):
            if os.path.lexists(f"{replacement}{rest[used:]}"):
                text = _quoted(str(replacement), node) + match["quote"].decode() + rest[used:]
                source = source[: match.start()] + os.fsencode(text) + source[match.end() :]
                break
    return os.fsdecode(source)


def with_script_paths(line: str, folder: Path, loaded: Sequence[Path]) -> str:
    """For a line that is not judged: spell out a loaded skill's script after its interpreter."""
    source = os.fsencode(line)
    matches = list(_RELATIVE_SCRIPT.finditer(source))
    if not matches or not loaded or re.search(r"\b(?:cd|pushd)\b", line):
        return line
    tree = _parse(source)
    for match in reversed(matches):
        node = tree.descendant_for_byte_range(match.start(), match.end())
        before = node.prev_sibling if node else None
        if not before or before.type != "command_name" or not language(_text(before)):
            continue
        name = match[0].decode()
        script = next(filter(os.path.isfile, (skill / name for skill in loaded)), None)
        if script and not os.path.lexists(folder / name):
            text = os.fsencode(shlex.quote(str(script)))
            source = source[: match.start()] + text + source[match.end() :]
    return os.fsdecode(source)


def _parse(source: bytes) -> Node:
    return Parser(Language(tree_sitter_bash.language())).parse(source).root_node


def _is_meant_as_written(
    match: re.Match[bytes], node: Node, folder: Path, environment: Mapping[str, str]
) -> bool:
    if _enclosing(node, *_TEXT_NODES):
        return True
    variable = (match["braced"] or match["plain"] or b"").decode()
    if variable:
        is_set = variable in environment and not variable.startswith("CLAUDE_")
        is_assigned = f"{variable}=".encode() in match.string
        return is_set or is_assigned or node.type == "raw_string"
    quotes = _enclosing(node, "string", "raw_string")
    if quotes and match.start() != quotes.start_byte + 1:
        return True
    if not match["install"]:
        return False
    written = (match["start"] + match["rest"]).decode()
    written = re.sub(r"^\$\{?HOME\}?", "~", written)
    return os.path.lexists(folder / expand_home(written)) or _is_target(node)


def _is_target(node: Node) -> bool:
    """Whether the command would write or remove this path, and not read or run it."""
    holder = _enclosing(node, "command", "file_redirect")
    if holder is None:
        return False
    if holder.type == "file_redirect":
        return ">" in _text(holder)
    name = _text(holder.child_by_field_name("name"))
    is_last = holder.children[-1].start_byte <= node.start_byte
    return name in _LITERAL_COMMANDS or (name in ("cp", "install") and is_last)


def _candidates(
    match: re.Match[bytes], rest: str, skills: SkillFolders, loaded: Sequence[Path]
) -> Iterator[tuple[Path, int]]:
    """Each folder that may be meant, and how many characters of `rest` it stands for too."""
    named = re.match(r"(?:/skills)?/([^/]+)", rest)
    if named:
        for skill in skills.by_name.get(named[1], ()):
            yield skill, named.end()
    if match["install"]:
        return
    for skill in loaded:
        if b"PLUGIN" in match["start"]:
            yield _plugin_root(skill), 0
        yield skill, 0


def _plugin_root(skill: Path) -> Path:
    """A plugin keeps its skills in `skills/`."""
    if skill.parent.name == "skills":
        return skill.parent.parent
    return skill


def _quoted(path: str, node: Node) -> str:
    quotes = _enclosing(node, "string", "raw_string", "command_substitution")
    if quotes and quotes.type == "string":
        return re.sub(r'(["$`\\])', r"\\\1", path)
    if quotes and quotes.type == "raw_string":
        return path.replace("'", "'\\''")
    return shlex.quote(path)


def _enclosing(node: Node | None, *kinds: str) -> Node | None:
    while node and node.type not in kinds:
        node = node.parent
    return node


def _text(node: Node | None) -> str:
    if node is None or node.text is None:
        return ""
    return os.fsdecode(node.text)
