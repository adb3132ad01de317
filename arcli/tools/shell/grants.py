"""Asking a person to let one command out of the sandbox's usual bounds."""

from pathlib import Path

from arcli.core.errors import InvalidArguments, NotApproved, Refused
from arcli.core.files import expand_home
from arcli.core.questions import ApprovalRequest
from arcli.core.text import well_formed
from arcli.core.tool import Arguments
from arcli.tools.paths import folder_holding, is_hidden, is_protected, real_path
from arcli.tools.shell.confinement import Access, writable_places
from arcli.tools.shell.policy import ShellPolicy
from arcli.tools.shell.session import session_of
from arcli.tools.shell.verdict import Surroundings

_LONGEST_REASON = 300
_NEVER_OPENED = (Path("/proc"), Path("/sys"), Path("/dev"), Path("/run"))


def requested_access(
    arguments: Arguments, line: str, policy: ShellPolicy, around: Surroundings
) -> Access:
    """What the model asks for under `--auto`, once a person has granted it. Raises `Refused`."""
    if policy.confinement != "bubblewrap":
        return Access()
    network = bool(arguments.get("network")) and not policy.sandbox.network
    writable = writable_places(policy, around.workdir, session_of(around.context))
    folders = []
    for written in arguments.get("write") or ():
        folder = real_path(around.workdir / expand_home(well_formed(written).replace("\0", "")))
        if not _may_open(folder, policy, around):
            raise Refused(f"Command rejected: {folder} is protected, and cannot be opened.")
        if not folder_holding(folder, writable):
            folders.append(folder)
    if not network and not folders:
        return Access()
    reason = " ".join(well_formed(arguments.get("reason") or "").split())[:_LONGEST_REASON]
    if not reason:
        raise InvalidArguments("`network` and `write` need a `reason`, for the user to read.")

    writing = f"writing in {', '.join(map(str, folders))}"
    wanted = [text for text, asked in (("the network", network), (writing, folders)) if asked]
    title = f"Allow {' and '.join(wanted)} for this command. The model's reason: {reason}"
    request = ApprovalRequest(
        "bash", title, line, "command", writing, in_person=True, offers_chat=not network
    )
    decision = around.context.decide(request)
    if not decision.granted:
        setting = "`sandbox.network: true`" if network else "`--write FOLDER`"
        raise NotApproved(
            f"Not approved: {decision.reason or 'the user said no.'}",
            f"The user can allow it beforehand with {setting}.",
        )
    if decision.for_chat and not network:
        session_of(around.context).granted += folders
    return Access(network, folders)


def offer_folder(folder: Path, line: str, policy: ShellPolicy, around: Surroundings) -> bool:
    """After a denial: whether a person lets the command run again, and write in this folder."""
    if not _may_open(folder, policy, around):
        return False
    title = f"The sandbox kept this command from writing in {folder}. Allow that and run it again"
    scope = f"writing in {folder}"
    request = ApprovalRequest(
        "bash", title, line, "command", scope, in_person=True, offers_chat=True
    )
    decision = around.context.decide(request)
    if decision.granted and decision.for_chat:
        session_of(around.context).granted.append(folder)
    return decision.granted


def _may_open(folder: Path, policy: ShellPolicy, around: Surroundings) -> bool:
    return not (
        folder == Path("/")
        or folder_holding(folder, _NEVER_OPENED)
        or folder_holding(folder, around.script_folders)
        or is_hidden(folder, around.context, policy.sandbox.hide)
        or is_protected(folder, around.context)
    )
