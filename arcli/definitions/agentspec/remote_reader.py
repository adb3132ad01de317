"""An `A2AAgent` component. Nothing is contacted, and no certificate is opened."""

from arcli.core.model import RetryPolicy
from arcli.core.node import Node
from arcli.definitions.agentspec.kinds import REFERENCE, kind_of, warn_of_unknown
from arcli.definitions.agentspec.models import read_file_name, read_retry
from arcli.definitions.agentspec.tool_fields import read_pairs
from arcli.definitions.declared_entries import note_unset_variables
from arcli.teams.remote import RemoteAgent
from arcli.tools.http import is_address
from arcli.tools.variables import VARIABLE

_CONNECTION = (
    "timeout",
    "headers",
    "verify",
    "key_file",
    "cert_file",
    "ssl_ca_cert",
    "retry_policy",
)
_OF_ANY_COMPONENT = ("component_type", "id", "name", "description", "metadata")
_SESSION = ("timeout", "poll_interval", "max_retries")
_USUAL = RemoteAgent(url="")


def read_remote_agent(node: Node) -> RemoteAgent:
    connection = node["connection_config"]
    session = node["session_parameters"]
    # Published files leave its `component_type` out.
    if connection["component_type"].given:
        kind_of(connection, ["A2AConnectionConfig"])
    for mapping, fields in ((connection, _CONNECTION), (session, _SESSION)):
        if REFERENCE not in mapping.mapping():
            warn_of_unknown(mapping, [*fields, *_OF_ANY_COMPONENT], "Remove it.")
    retry, request_timeout = read_retry(connection["retry_policy"], RetryPolicy(retries=0))
    note_unset_variables([node["agent_url"], connection["headers"]])
    return RemoteAgent(
        url=_read_url(node["agent_url"]),
        timeout=request_timeout or _seconds(connection["timeout"], _USUAL.timeout),
        headers=read_pairs(connection["headers"]),
        verify=connection["verify"].boolean(True),
        ca_file=read_file_name(connection["ssl_ca_cert"]),
        cert_file=read_file_name(connection["cert_file"]),
        key_file=read_file_name(connection["key_file"]),
        retry=retry,
        task_timeout=_seconds(session["timeout"], _USUAL.task_timeout),
        poll_interval=_seconds(session["poll_interval"], _USUAL.poll_interval),
        max_poll_errors=session["max_retries"].integer(_USUAL.max_poll_errors),
    )


def _read_url(node: Node) -> str:
    url = node.text().strip()
    if url and not VARIABLE.search(url) and not is_address(url):
        remedy = "Fill in the real address, starting with http:// or https://."
        node.report("note", "needs-url", "The agent's `agent_url` is a placeholder.", remedy)
    return url


def _seconds(node: Node, default: float) -> float:
    seconds = node.number(default)
    if seconds <= 0:
        node.expected("a number of seconds above zero")
    return seconds
