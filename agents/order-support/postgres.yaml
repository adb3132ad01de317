# The order-support agent with stored procedures as its tools. Load postgres.sql first, then:
#   export ARCLI_DATABASE_URL=postgresql://USER:PASSWORD@HOST/DATABASE
#   arcli run order-support-postgres "Has order 1042 arrived?"
component_type: Agent
agentspec_version: 26.3.1
id: order-support-postgres
name: order-support-postgres
description: Tracks a shop's orders and starts returns, through stored procedures.
inputs:
  - {title: request, type: string}
outputs:
  - {title: response, type: string}
llm_config:
  component_type: LlmConfig
  id: model
  name: model
  model_id: default  # Whichever model arcli is set to use.
system_prompt: |
  You work at the help desk of a shop. Look up every fact about an order with a tool, and never
  guess one. Start a return only if the customer asks for it. Answer in a few friendly sentences.
tools:
  - $component_ref: lookup-order
  - $component_ref: check-return
  - $component_ref: start-return

$referenced_components:
  lookup-order:
    component_type: BuiltinTool
    id: lookup-order
    name: lookup_order
    description: Says what was ordered, where it is, and the day it arrived or is due.
    inputs:
      - {title: order_id, type: string, description: The order's number.}
    outputs:
      - {title: item, type: string}
      - {title: status, type: string}
      - {title: delivery_date, type: string}
    tool_type: plsql_exec
    configuration: {schema_name: shop, procedure_name: lookup_order}

  check-return:
    component_type: BuiltinTool
    id: check-return
    name: check_return
    description: Says whether an order can be sent back now, and for how many more days.
    inputs:
      - {title: order_id, type: string, description: The order's number.}
    outputs:
      - {title: returnable, type: boolean}
      - {title: days_left, type: integer}
    tool_type: plsql_exec
    configuration: {schema_name: shop, procedure_name: check_return}

  start-return:
    component_type: BuiltinTool
    id: start-return
    name: start_return
    description: Starts the return of an order, and gives the code for its parcel.
    requires_confirmation: true
    inputs:
      - {title: order_id, type: string, description: The order's number.}
    outputs:
      - {title: return_code, type: string}
    tool_type: plsql_exec
    configuration: {schema_name: shop, procedure_name: start_return}
