from arcli.models.tool_schemas import for_openai

TEXT = {"type": "string"}


def test_every_array_has_items_and_values_are_left_alone():
    bare = {"type": "array"}
    filled = {"type": "array", "items": {}}
    schema = {
        "type": "object",
        "properties": {
            "rows": {"type": "array", "items": bare, "default": bare},
            "items": {"anyOf": [{"type": ["array", "null"]}]},
            "pair": {"type": "array", "items": [TEXT, TEXT]},
        },
        "$defs": {"List": bare},
    }
    assert for_openai(schema) == {
        "type": "object",
        "properties": {
            "rows": {"type": "array", "items": filled, "default": bare},
            "items": {"anyOf": [{"type": ["array", "null"], "items": {}}]},
            "pair": {**filled, "prefixItems": [TEXT, TEXT]},
        },
        "$defs": {"List": filled},
    }


def test_a_union_at_the_top_becomes_one_object():
    by_id = {"properties": {"kind": {"const": "id"}, "id": TEXT}, "required": ["kind", "id"]}
    by_name = {
        "properties": {"kind": {"const": "name"}, "name": TEXT},
        "required": ["kind", "name"],
    }
    schema = {
        "oneOf": [by_id, {"$ref": "#/$defs/ByName"}],
        "allOf": [{"properties": {"why": TEXT}, "required": ["why"]}],
        "$defs": {"ByName": by_name},
    }
    plain = for_openai(schema)
    kind = {"anyOf": [{"const": "id"}, {"const": "name"}]}
    assert plain["properties"] == {"why": TEXT, "kind": kind, "id": TEXT, "name": TEXT}
    assert plain["required"] == ["why", "kind"]
    assert plain.keys() == {"type", "properties", "required", "description", "$defs"}
    assert "oneOf" in plain["description"]
