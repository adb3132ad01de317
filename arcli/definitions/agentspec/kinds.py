"""The kinds of component that arcli reads, their fields, and the versions that brought them."""

from collections.abc import Collection, Iterator
from typing import Any

from arcli.core.node import Node
from arcli.core.text import nearest, suggest

REFERENCE = "$component_ref"
COMPONENTS = "$referenced_components"
VERSIONS = ("25.4.1", "25.4.2", "26.1.0", "26.1.2", "26.2.0", "26.3.1")

_ANY = f"component_type! name! id description metadata agentspec_version {COMPONENTS}"
_IO = "inputs outputs requires_confirmation"
_LLM = "provider api_provider api_type url api_key default_generation_parameters retry_policy"
_TLS = "key_file cert_file ca_file"
_REMOTE = "url! auth headers sensitive_headers retry_policy session_parameters"
_MUTUAL = f"{_REMOTE} key_file! cert_file! ca_file!"
_REQUEST = (
    "url! http_method! api_spec_uri data query_params headers sensitive_headers url_allow_list "
    "retry_policy"
)
_NODE = "inputs outputs branches"
_OCI = "service_endpoint! auth_type"
_OCI_FILE = f"{_OCI} auth_profile! auth_file_location!"

# A `!` marks a required field.
MODELS = {
    "LlmConfig": f"{_LLM} model_id!",
    "OpenAiConfig": f"{_LLM} model_id!",
    "OpenAiCompatibleConfig": f"{_LLM} {_TLS} model_id! url!",
    "VllmConfig": f"{_LLM} {_TLS} model_id! url!",
    "OllamaConfig": f"{_LLM} {_TLS} model_id! url!",
    "GeminiConfig": f"{_LLM} model_id! auth!",
    "OciGenAiConfig": f"{_LLM} model_id! compartment_id! client_config! serving_mode "
    "conversation_store_id",
    "DbmsVectorChainLlmConfig": f"{_LLM} model_id model provider! url! host credential_name "
    "transfer_timeout connection_config",
}
GEMINI_AUTH = {
    "GeminiAIStudioAuthConfig": "api_key",
    "GeminiVertexAIAuthConfig": "project_id location credentials",
}
OCI_CLIENTS = {
    "OciClientConfigWithApiKey": _OCI_FILE,
    "OciClientConfigWithSecurityToken": _OCI_FILE,
    "OciClientConfigWithInstancePrincipal": _OCI,
    "OciClientConfigWithResourcePrincipal": _OCI,
}
TOOLS = {
    "ServerTool": _IO,
    "ClientTool": _IO,
    "RemoteTool": f"{_IO} {_REQUEST}",
    "BuiltinTool": f"{_IO} tool_type! configuration executor_name tool_version",
    "MCPTool": f"{_IO} client_transport! retry_policy",
}
TRANSPORTS = {
    "StdioTransport": "command! args env cwd session_parameters",
    "SSETransport": _REMOTE,
    "StreamableHTTPTransport": _REMOTE,
    "SSEmTLSTransport": _MUTUAL,
    "StreamableHTTPmTLSTransport": _MUTUAL,
}
TRANSFORMS = ("MessageSummarizationTransform", "ConversationSummarizationTransform")
# What can answer a user, and so be a whole file.
AGENTS = {
    "Agent": "id! llm_config! system_prompt! inputs outputs tools toolboxes human_in_the_loop "
    "transforms",
    "Flow": "start_node! nodes! control_flow_connections! data_flow_connections inputs outputs",
    "Swarm": "first_agent! relationships! handoff inputs outputs",
    "ManagerWorkers": "group_manager! workers! inputs outputs",
    "SpecializedAgent": "agent! agent_specialization_parameters! inputs outputs",
    "A2AAgent": "agent_url! connection_config! session_parameters inputs outputs",
    "OciAgent": "agent_endpoint_id! client_config! retry_policy inputs outputs",
}
NODES = {
    "StartNode": _NODE,
    "EndNode": f"{_NODE} branch_name",
    "LlmNode": f"{_NODE} llm_config! prompt_template!",
    "ToolNode": f"{_NODE} tool!",
    "ApiNode": f"{_NODE} {_REQUEST}",
    "AgentNode": f"{_NODE} agent!",
    "BranchingNode": f"{_NODE} mapping!",
    "FlowNode": f"{_NODE} subflow!",
    "CatchExceptionNode": f"{_NODE} subflow!",
    "MapNode": f"{_NODE} subflow! reducers",
    "ParallelMapNode": f"{_NODE} subflow! reducers",
    "ParallelFlowNode": f"{_NODE} subflows",
    "InputMessageNode": f"{_NODE} message",
    "OutputMessageNode": f"{_NODE} message!",
}

_FIELDS = {
    **AGENTS,
    **NODES,
    "ControlFlowEdge": "from_node! from_branch to_node!",
    "DataFlowEdge": "source_node! source_output! destination_node! destination_input!",
    "AgentSpecializationParameters": "additional_instructions additional_tools "
    "human_in_the_loop inputs outputs",
    "MCPToolBox": "client_transport! tool_filter retry_policy requires_confirmation",
    "MCPToolSpec": _IO,
    **MODELS,
    **GEMINI_AUTH,
    **OCI_CLIENTS,
    **TOOLS,
    **TRANSPORTS,
}
# What `metadata.arcli` may hold. An agent's takes the keys of arcli's own YAML.
_OWN_SETTINGS = {
    **dict.fromkeys(MODELS, "api_key_env context_window price stream"),
    **dict.fromkeys(("RemoteTool", "BuiltinTool", "ApiNode"), "timeout sensitive parallel"),
    **dict.fromkeys(("MCPTool", "MCPToolBox"), "prefix confirm"),
    "ServerTool": "timeout sensitive parallel function",
}
# The version that brought each kind, where that is not the first.
_KIND_SINCE = {
    **dict.fromkeys(("BuiltinTool", "ParallelMapNode", "ParallelFlowNode"), "25.4.2"),
    **dict.fromkeys(("Swarm", "ManagerWorkers", "A2AAgent"), "25.4.2"),
    "CatchExceptionNode": "26.1.2",
    "DbmsVectorChainLlmConfig": "26.3.1",
}
# These hold the author's own data, in which a `component_type` means nothing.
DATA_FIELDS = ("metadata", "data", "configuration", "query_params", "inputs", "outputs")
# These point at components that are listed elsewhere too, or many times over.
LINK_FIELDS = (
    "start_node",
    "from_node",
    "to_node",
    "source_node",
    "destination_node",
    "relationships",
)


def kind_of(node: Node, kinds: Collection[str]) -> str | None:
    """The component's kind with its fields checked, or None if it is not one of `kinds`."""
    if not node.given or REFERENCE in node.children:
        return None
    if not isinstance(node.value, dict):
        node.expected("a component", f'Write one here, or {{"{REFERENCE}": ID}}.')
        return None
    kind = node["component_type"].text()
    key = next(iter(node.children), "")
    if not kind and len(node.children) == 1 and "ref" in str(key):
        message = f"`{key}` makes no reference."
        (node[key].key or node).error("unknown-key", message, f"Write `{REFERENCE}`.")
        return None
    if kind not in kinds:
        _report_kind(node["component_type"], kinds)
        return None
    if kind in _FIELDS:
        fields = f"{_ANY} {_FIELDS[kind]}".split()
        node.mapping(required=[name[:-1] for name in fields if name.endswith("!")])
        node["metadata"].mapping()
        own_settings(node).mapping()
        warn_of_unknown(node, [name.rstrip("!") for name in fields], "Move it into `metadata`.")
        if kind not in AGENTS:
            known = _OWN_SETTINGS.get(kind, "").split()
            warn_of_unknown(own_settings(node), known, "Remove it.")
    return kind


def _report_kind(node: Node, kinds: Collection[str]) -> None:
    kind = node.text()
    remedy = suggest(kind, kinds)
    if not kind:
        node.error("missing-key", "`component_type` is missing.", remedy)
    elif kind in _FIELDS:
        remedy = f"This place takes: {', '.join(kinds)}."
        if kind == "MCPToolBox" or (kind in TOOLS and "MCPToolBox" in kinds):
            remedy = f"Move it to the agent's `{'tools' if kind in TOOLS else 'toolboxes'}`."
        node.error("wrong-component", f"`{kind}` is the wrong kind of component here.", remedy)
    else:
        node.error("unsupported-component", f"arcli knows no `{kind}` component here.", remedy)


def warn_of_unknown(node: Node, fields: Collection[str], otherwise: str) -> None:
    """Other runtimes ignore an unknown field, so it is no error. It may be a misspelt guard."""
    for name, child in node.children.items():
        if name not in fields and not str(name).endswith("agentspec_version"):
            meant = nearest(str(name), fields)
            remedy = f"Did you mean `{meant}`?" if meant else otherwise
            message = f"The unknown field `{name}` is ignored."
            (child.key or child).report("warning", "unknown-key", message, remedy)


def identity(component: Node) -> int:
    """The same for every reference to one component, each of which has a `Node` of its own."""
    return id(component.children)


def components(node: Node, seen: set[int] | None = None) -> Iterator[Node]:
    """Every component at or below a node, once however many references share it."""
    if seen is None:
        seen = set()
    if "component_type" in node.children:
        if identity(node) in seen:
            return
        seen.add(identity(node))
        yield node
    for name, child in node.children.items():
        if child.children and name not in DATA_FIELDS:
            yield from components(child, seen)


def own_settings(component: Node) -> Node:
    """What Agent Spec has no field for, and arcli keeps in `metadata`."""
    return component["metadata"]["arcli"]


def check_version(declared: Node, agent: Node) -> None:
    version = declared.text()
    if not version:
        message = f"There is no `agentspec_version`, so the file is read as {VERSIONS[-1]}."
        declared.report("warning", "no-version", message, f"Add it, with the value {VERSIONS[-1]}.")
    elif version not in VERSIONS:
        remedy = f"Use one of {', '.join(VERSIONS)}, or upgrade arcli."
        declared.error("unknown-version", f"Agent Spec {version} is not a known version.", remedy)
    else:
        for node, feature, since in (f for each in components(agent) for f in _features(each)):
            if VERSIONS.index(since) > VERSIONS.index(version):
                message = f"{feature} came with Agent Spec {since}, and the file says {version}."
                remedy = f"Raise `agentspec_version` to {since}, or other runtimes will refuse it."
                node.report("warning", "newer-feature", message, remedy)


def _features(component: Node) -> Iterator[tuple[Node, str, str]]:
    kind: Any = component["component_type"].written
    if kind in _KIND_SINCE:
        yield component["component_type"], f"`{kind}`", _KIND_SINCE[kind]
    if component["human_in_the_loop"].value is False:
        yield component["human_in_the_loop"], "`human_in_the_loop: false`", "25.4.2"
    for field, since in (
        ("toolboxes", "25.4.2"),
        ("requires_confirmation", "26.1.2" if kind == "MCPToolBox" else "25.4.2"),
        ("transforms", "26.1.2"),
        ("url_allow_list", "26.1.2"),
    ):
        if component[field].value:
            yield component[field].key or component, f"`{field}`", since
