# A flow: sort a customer's message, ask for what is missing, and draft a reply.
#   arcli agents graph triage
#   arcli chat triage
component_type: Flow
agentspec_version: 26.3.1
id: triage
name: triage
description: Sorts a customer's message and drafts a reply, asking for the order number if needed.
start_node: {$component_ref: start}
nodes:
  - {$component_ref: start}
  - {$component_ref: classify}
  - {$component_ref: route}
  - {$component_ref: ask_order}
  - {$component_ref: draft}
  - {$component_ref: end}
# With no `data_flow_connections`, an output goes to every input of the same name.
control_flow_connections:
  - component_type: ControlFlowEdge
    name: begin
    from_node: {$component_ref: start}
    to_node: {$component_ref: classify}
  - component_type: ControlFlowEdge
    name: classified
    from_node: {$component_ref: classify}
    to_node: {$component_ref: route}
  - component_type: ControlFlowEdge
    name: about an order
    from_node: {$component_ref: route}
    from_branch: order
    to_node: {$component_ref: ask_order}
  - component_type: ControlFlowEdge
    name: anything else
    from_node: {$component_ref: route}
    from_branch: default
    to_node: {$component_ref: draft}
  - component_type: ControlFlowEdge
    name: answered
    from_node: {$component_ref: ask_order}
    to_node: {$component_ref: draft}
  - component_type: ControlFlowEdge
    name: finish
    from_node: {$component_ref: draft}
    to_node: {$component_ref: end}

$referenced_components:
  model: {component_type: LlmConfig, id: model, name: model, model_id: default}
  start:
    component_type: StartNode
    id: start
    name: start
    inputs: [{title: message, type: string}]
  classify:
    component_type: LlmNode
    id: classify
    name: classify
    llm_config: {$component_ref: model}
    prompt_template: "What is this message from a customer about?\n\n{{message}}"
    outputs: [{title: topic, type: string, enum: [delivery, refund, other]}]
  route:
    component_type: BranchingNode
    id: route
    name: route
    inputs: [{title: topic, type: string}]
    mapping: {delivery: order, refund: order}
  ask_order:
    component_type: InputMessageNode
    id: ask_order
    name: ask_order
    message: Which order is the {{topic}} for?
    outputs: [{title: order, type: string}]
  draft:
    component_type: LlmNode
    id: draft
    name: draft
    llm_config: {$component_ref: model}
    prompt_template: |
      Write a short, kind reply to this customer. Promise nothing but to look into it.
      Their order: {{order}}
      Their message: {{message}}
    inputs:
      - {title: message, type: string}
      - {title: order, type: string, default: none}
    outputs: [{title: reply, type: string}]
  end:
    component_type: EndNode
    id: end
    name: end
    outputs: [{title: reply, type: string}]
