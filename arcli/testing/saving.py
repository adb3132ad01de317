"""Turning a conversation into a test with its recording, without a model or a tool."""

import os
import re
from base64 import b64decode
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from arcli.agent.config import SKILL_TOOLS
from arcli.api.editable import EditableConversation
from arcli.api.hosts import override_default_host
from arcli.core.errors import ArcliError, DefinitionError, SetupError
from arcli.core.files import shown_path, write_atomically
from arcli.core.images import Image
from arcli.core.model import Model
from arcli.core.text import plural
from arcli.core.yamlfile import dump_yaml, parse_yaml
from arcli.definitions.config import config_file, read_config
from arcli.definitions.discovery import ASSISTANT, locate, split_path
from arcli.definitions.project import Project
from arcli.definitions.trust import is_trusted
from arcli.runtime.skillset import find_skills, skill_search
from arcli.runtime.state import ConversationState
from arcli.skills.skill import Skill
from arcli.testing.cases import SUFFIX, CaseFile, cases_in, recording_path
from arcli.testing.drafting import SavedTurn, draft_turn, turns_of
from arcli.testing.placeholders import PathPlaceholders
from arcli.testing.recording_file import write_recording
from arcli.testing.repeating import BY_HAND, NOT_KEPT, repeat_conversation
from arcli.testing.suite import Suite, open_suite

_NAME = re.compile(r"\w[\w.-]{0,99}")


def save_test(
    name: str,
    state: ConversationState,
    project: Project,
    *,
    reference: str,
    tools: Path | None = None,
    components: Path | None = None,
    started: float | None = None,
) -> list[Path]:
    """Write `tests/NAME.arcli.yaml` and its recording, or raise `ArcliError` and write nothing.

    `started` is when the first of the conversation's turns began.
    """
    path = _free_path(name, project.root)
    paths = PathPlaceholders(project.root, state.host.workdir)
    skill_folders = _skill_folders(state)
    for skill, folder in skill_folders.items():
        paths.learn_skill(skill, folder)
    saved_turns = turns_of(state.messages)
    kept = [saved_turn for saved_turn in saved_turns if saved_turn.is_finished]
    _check_turns(kept, state)
    header: dict[str, Any] = {"agent": _written_reference(reference, project.root, path.parent)}
    extras = {"tools": tools, "components": components}
    header |= {key: _relative(each, path.parent) for key, each in extras.items() if each}

    def read(case: dict[str, Any]) -> tuple[str, CaseFile]:
        text = dump_yaml({**header, "cases": [case]})
        return text, cases_in(parse_yaml(text, str(path)), path)

    _check_skills(kept, skill_folders, project.root)
    # The turns can be drafted only once the agent is loaded, which takes a file with some case.
    _, provisional = read({"say": name})
    suite = _open_as_a_test(provisional, project.root, reference)
    _check_unchanged(suite, started)
    inputs = dict(state.inputs)
    if suite.definition.agent.filter_input:
        inputs.update(state.filtered_inputs)
    confirmed = _confirmed_tools(suite, inputs)
    turns = [draft_turn(each, suite.definition.agent, inputs, confirmed, paths) for each in kept]
    case: dict[str, Any] = {"name": path.name.removesuffix(SUFFIX)}
    if inputs:
        case["inputs"] = inputs
    images = _name_images(kept, turns, path)
    if len(turns) == 1:
        case |= turns[0]
    else:
        case["turns"] = turns
    text, file = read(paths.pack(case))
    recorded = repeat_conversation(replace(suite, file=file), kept, paths, started)

    write_recording(recording_path(path), {file.cases[0].name: recorded})
    for image_path, image in images.items():
        write_atomically(image_path, b64decode(image.base64))
    write_atomically(path, _comments(kept, len(saved_turns) - len(kept), confirmed) + text)
    return [path, recording_path(path), *images]


def _comments(kept: Sequence[SavedTurn], left_out: int, confirmed: set[str]) -> str:
    """The lines at the top of the test file."""
    lines = ["Saved from a conversation. Edit `expect` to say what matters."]
    if left_out:
        lines.append(f"Left out: {plural(left_out, 'turn')} that the model did not finish.")
    called = {call.name for turn in kept for call, _ in turn.calls}
    real = ", ".join(sorted(called - confirmed - set(SKILL_TOOLS)))
    if real:
        flags = "`--record`, `--live` and `--run-tools`"
        lines.append(f"{flags} really run {real}, unless given `results`.")
    return "".join(f"# {line}\n" for line in lines)


def _name_images(
    saved: Sequence[SavedTurn], drafts: Sequence[dict[str, Any]], test: Path
) -> dict[Path, Image]:
    """Choose a file beside the test for each attached image, and add `attach` to its turn."""
    images: dict[Path, Image] = {}
    for turn, draft in zip(saved, drafts, strict=True):
        names = []
        for image in turn.request.images:
            ending = image.media_type.rpartition("/")[2]
            names.append(f"{test.name.removesuffix(SUFFIX)}-{len(images) + 1}.{ending}")
            images[_unused(test.with_name(names[-1]))] = image
        if names:
            draft["attach"] = names
            draft["expect"] = draft.pop("expect")  # It reads best last.
    return images


def _unused(path: Path) -> Path:
    if os.path.lexists(path):
        raise SetupError(f"{shown_path(path)} already exists.", "Choose another name.")
    return path


def _skill_folders(state: ConversationState) -> dict[str, Path]:
    """Where each skill that the conversation loaded lies."""
    loaded = state.loaded_skills()
    skills = list(find_skills(loaded, skill_search(state.agent, state.host)).skills)
    if not callable(state.agent.skills):
        skills += [each for each in state.agent.skills if isinstance(each, Skill)]
    return {each.name: each.folder for each in skills if each.folder and each.name in loaded}


def _free_path(name: str, root: Path) -> Path:
    stem = name.removesuffix(".yaml").removesuffix(".arcli")
    if not _NAME.fullmatch(stem):
        raise SetupError(f"`{name}` cannot name a test.", "Use letters, digits, `-` and `_`.")
    path = root / "tests" / f"{stem}{SUFFIX}"
    for each in (path, path.with_suffix(".yml"), recording_path(path)):
        _unused(each)
    return path


def _written_reference(reference: str, root: Path, folder: Path) -> str:
    """The agent's name where that finds it, and otherwise its path from the test."""
    parts = split_path(reference)
    if reference == ASSISTANT or not parts:
        return reference
    path, member = parts
    try:
        if locate(member or path.stem, root)[0].samefile(path):
            return member or path.stem
    except SetupError:
        pass
    return _relative(path, folder) + (f":{member}" if member else "")


def _relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path, folder)).as_posix()


def _check_turns(saved_turns: Sequence[SavedTurn], state: ConversationState) -> None:
    if not saved_turns:
        cause = "the model has finished no answer" if state.messages else "it is empty"
        raise ArcliError(f"The conversation cannot be a test yet: {cause}.", "Ask something first.")


def _open_as_a_test(file: CaseFile, root: Path, reference: str) -> Suite:
    # Saving from the assistant must not take up what the user declined in a stranger's checkout.
    trusted = reference != ASSISTANT or is_trusted(root)
    if not trusted and _has_remote_skills(root):
        raise ArcliError(
            "A test would use this project's remote skills, which you have not trusted.",
            "Trust the project when `arcli chat` asks, or save a conversation with another agent.",
        )
    try:
        return open_suite(file, trusted=trusted)
    except DefinitionError as error:
        raise ArcliError(
            f"The agent does not load as a test loads it: {error.diagnostics[0].message}",
            "Tests ignore your home skills and your own config. Put what it needs in the project.",
        ) from None


def _has_remote_skills(root: Path) -> bool:
    return any(source.is_remote for source in read_config(config_file(root)).skill_sources)


def _confirmed_tools(suite: Suite, inputs: Mapping[str, Any]) -> set[str]:
    """The tools that ask before each call."""

    def no_model(choice: object, override: object = None) -> Model:
        raise ArcliError(f"The conversation cannot be repeated. {NOT_KEPT}", BY_HAND)

    host = replace(suite.host, open_model=no_model)
    with override_default_host(lambda folder: host):
        state = ConversationState(suite.definition.pinned, host, inputs=inputs)
        plan = EditableConversation(state).preview()
    return {name for name, tool in plan.tools.items() if tool.confirm}


def _check_unchanged(suite: Suite, started: float | None) -> None:
    for file in suite.definition.files:
        if started and file.exists() and file.stat().st_mtime > started:
            raise ArcliError(
                f"{shown_path(file)} changed after this conversation began, so its answers do not "
                "show what the agent does now.",
                "Ask again in a new conversation (/clear in a chat), and save that.",
            )


def _check_skills(turns: Sequence[SavedTurn], folders: Mapping[str, Path], root: Path) -> None:
    home = Path.home()
    if home == root:
        return
    home_skills = [home / name / "skills" for name in (".agents", ".claude")]
    loaded = {message.skill for turn in turns for message in turn.messages}
    for name, folder in folders.items():
        if name in loaded and any(map(folder.is_relative_to, home_skills)):
            raise ArcliError(
                f"The skill `{name}` is from your home folder, which tests ignore.",
                f"Copy it into the project with `arcli skills add {folder}`, ask again, "
                "and save that.",
            )
