"""Calling a stored procedure in Oracle Database."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote

import oracledb

from arcli.core.errors import ToolError
from arcli.core.schema import Schema
from arcli.core.tool import Arguments
from arcli.tools.procedure import URL_VARIABLE, ProcedureTool

# The longest VARCHAR2 in PL/SQL. The driver's own default is 4,000.
LONGEST_TEXT = 32_767

_TYPES: dict[str, type] = {"boolean": bool, "integer": int, "number": float}
# Oracle hides a procedure from a user who may not run it, so PLS-00201 can be a denial too.
_DENIED = re.compile(r"ORA-01031|PLS-00201|PLS-00904")


@contextmanager
def transaction(
    tool: ProcedureTool, url: str, arguments: Arguments, timeout: float
) -> Iterator[dict[str, Any]]:
    """Give the outputs. The work is committed if the block ends well, and otherwise rolled back."""
    try:
        # Closing a connection rolls back whatever was not committed.
        with _connect(url) as connection:
            connection.call_timeout = max(round(timeout * 1000), 1)
            yield _call(connection.cursor(), tool, arguments)
            connection.commit()
    except oracledb.Error as error:
        cause = f"The call of {tool.dotted_name} failed"
        if _DENIED.search(str(error)):
            cause = f"The database denied the call of {tool.dotted_name}, or has no such procedure"
        raise ToolError(f"{cause}: {error}") from None


def _connect(url: str) -> oracledb.Connection:
    login, _, address = url.partition("://")[2].rpartition("@")
    user, _, password = map(unquote, login.partition(":"))
    try:
        return oracledb.connect(user=user or None, password=password or None, dsn=address)
    except (oracledb.Error, OSError) as error:
        raise ToolError(f"Cannot reach the database in {URL_VARIABLE}: {error}") from None


def _call(cursor: oracledb.Cursor, tool: ProcedureTool, arguments: Arguments) -> dict[str, Any]:
    parameters: dict[str, Any] = {
        name.lower(): json.dumps(value) if isinstance(value, dict | list) else value
        for name, value in arguments.items()
    }
    for name, schema in tool.outputs.items():
        kind = _TYPES.get(_type_name(schema), str)
        variable = cursor.var(kind, LONGEST_TEXT if kind is str else 0)
        if name.lower() in parameters:
            variable.setvalue(0, parameters[name.lower()])
        parameters[name.lower()] = variable
    cursor.callproc(tool.dotted_name, keyword_parameters=parameters)
    return {k: _plain(parameters[k.lower()].getvalue(), each) for k, each in tool.outputs.items()}


def _type_name(schema: Schema) -> str:
    """The first type other than null."""
    named = [each.get("type", []) for each in (schema, *schema.get("anyOf", ()))]
    names = [name for each in named for name in ([each] if isinstance(each, str) else each)]
    return next((name for name in names if name != "null"), "string")


def _plain(value: Any, schema: Schema) -> Any:
    if value is None and schema.get("type") == "string" and "default" not in schema:
        return ""  # To Oracle, empty text and NULL are one value.
    if value is not None and _type_name(schema) in ("array", "object"):
        with suppress(ValueError):
            return json.loads(value)
    return value
