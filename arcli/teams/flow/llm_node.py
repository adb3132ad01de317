"""The node that makes one request to a model."""

from arcli.agent.shapes import Shape, output_shape
from arcli.core.errors import ModelError
from arcli.core.events import Retrying
from arcli.core.frozen import frozen
from arcli.core.messages import Message
from arcli.core.model import Ingredients, Model, ModelChoice, Request
from arcli.runtime.asking import ask_model
from arcli.runtime.loop import MAX_REPAIRS
from arcli.runtime.prompt import output_instruction
from arcli.runtime.scope import Scope
from arcli.runtime.spending import require_prices
from arcli.teams.flow.context import FlowContext
from arcli.teams.flow.graph import GraphNode, NodeResult, Values
from arcli.teams.flow.values import render
from arcli.tools.contract import object_schema
from arcli.tools.conversion import type_names


@frozen(kw_only=True, eq=False)
class LlmNode(GraphNode):
    model: ModelChoice
    template: str

    def prepare(self, context: FlowContext) -> None:
        scope = context.turn.scope
        model = scope.host.open_model(self.model)
        require_prices(model, scope.agent, scope.host)
        context.turn.models[self] = model

    def run(self, inputs: Values, context: FlowContext) -> NodeResult:
        model = context.turn.models[self]
        prompt = Message("user", render(self.template, inputs))
        # In a child run, as the reply is a value and not the flow's answer.
        with context.child() as child:
            scope = child.node_scope()
            if not self._takes_text():
                return NodeResult(_ask_for_object(model, prompt, self._shape(), scope))
            reply = ask_model(model, Request([prompt], ingredients=Ingredients()), scope, round=1)
        return NodeResult(dict.fromkeys(self.outputs, reply.content))

    def _takes_text(self) -> bool:
        if len(self.outputs) != 1:
            return False
        (schema,) = self.outputs.values()
        is_text = set(type_names(schema)) - {"null"} <= {"string"}
        return is_text and "enum" not in schema

    def _shape(self) -> Shape:
        shape = output_shape(object_schema(self.outputs))
        assert shape
        return shape


def _ask_for_object(model: Model, prompt: Message, shape: Shape, scope: Scope) -> Values:
    """The schema has a message of its own, so that the author's prompt is sent as written."""
    messages = [Message("system", output_instruction(shape.schema), bare=""), prompt]
    ingredients = Ingredients(output_schema=shape.schema)
    repair: list[Message] = []
    for number in range(1, MAX_REPAIRS + 2):
        if repair:
            scope.run.emit(Retrying("the answer does not fit the declared outputs", number - 1))
        request = Request([*messages, *repair], output_schema=shape.schema, ingredients=ingredients)
        reply = ask_model(model, request, scope, round=number)
        try:
            values: Values = shape.parse(reply.content)
        except ValueError as error:
            problem = str(error)
        else:
            return values
        correction = f"That answer does not fit the schema: {problem}. Send the corrected JSON."
        repair = [reply, Message("user", correction, bare="")]
    raise ModelError(
        f"the model's answer does not fit its outputs: {problem}.",
        "Simplify the outputs, describe them, or use a stronger model.",
    )
