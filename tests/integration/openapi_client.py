# SPDX-License-Identifier: Apache-2.0
"""A client that checks every request and reply against an OpenAPI 3.0 description."""

import json

import jsonschema
import yaml

from harness import ROOT

METHODS = ("get", "post", "delete")


class Description:
    def __init__(self, document):
        self.document = document
        self.operations = {(method.upper(), path): {**item[method], "parameters": [
            self.resolve(parameter)
            for parameter in item.get("parameters", []) + item[method].get("parameters", [])]}
            for path, item in document["paths"].items() for method in METHODS if method in item}

    def resolve(self, node):
        if "$ref" not in node:
            return node
        _, _, kind, name = node["$ref"].split("/")
        return self.document["components"][kind][name]

    def strict(self, schema):
        """As JSON Schema, in which an object may have only the fields that are described."""
        schema = dict(self.resolve(schema))
        if "allOf" in schema:
            parts = [self.strict(part) for part in schema["allOf"]]
            return {"type": "object", "additionalProperties": False,
                    "required": [name for part in parts for name in part.get("required", [])],
                    "properties": {name: field for part in parts
                                   for name, field in part["properties"].items()}}
        if schema.get("type") == "object":
            others = schema.get("additionalProperties", False)
            schema["additionalProperties"] = self.strict(others) if type(others) is dict else others
            schema["properties"] = {name: self.strict(field)
                                    for name, field in schema.get("properties", {}).items()}
        if "items" in schema:
            schema["items"] = self.strict(schema["items"])
        if schema.get("nullable"):
            schema["type"] = [schema["type"], "null"]
        return schema

    def fields(self, schema, value=...):
        """The described fields that a value has, or with no value all of them, by identity."""
        schema = self.resolve(schema)
        found = {}
        for part in schema.get("allOf", []):
            found |= self.fields(part, value)
        for name, field in schema.get("properties", {}).items() if value is not None else ():
            if value is ... or name in value:
                found[id(schema), name] = name
                found |= self.fields(field, value if value is ... else value[name])
        if "items" in schema and value is not None:
            for item in [...] if value is ... else value:
                found |= self.fields(schema["items"], item)
        return found

    def reply_fields(self):
        found = {}
        for operation in self.operations.values():
            for response in map(self.resolve, operation["responses"].values()):
                for content in response.get("content", {}).values():
                    found |= self.fields(content["schema"])
        return found


SOURCE = (ROOT / "mod_xprof/api/openapi.yaml").read_text()
DESCRIPTION = Description(yaml.safe_load(SOURCE))


class CheckedClient:
    """Remembers which operations have succeeded, and which described fields have been seen."""

    def __init__(self, client, description):
        self.client = client
        self.description = description
        self.succeeded = set()
        self.seen = {}

    def __call__(self, route, status=200, /, body=None, headers=None, **params):
        """route is a path as described, after its method unless that is GET. None is any status."""
        method, _, path = route.rpartition(" ")
        key = (method or "GET", path)
        operation = self.description.operations[key]
        parameters = {parameter["name"]: parameter for parameter in operation["parameters"]}
        assert set(params) <= set(parameters), f"{route} has no such parameter"
        for name in [name for name in params if parameters[name]["in"] == "path"]:
            path = path.replace(f"{{{name}}}", params.pop(name))

        reply = self.client.request(key[0], path, body=body, headers=headers, **params)
        assert status in (None, reply.status), f"{route}: {reply}"
        responses = operation["responses"]
        response = responses.get(str(reply.status), reply.status >= 400 and responses["default"])
        assert response, f"{route}: the status {reply.status} is not described"
        if reply.status < 300:
            self.succeeded.add(key)
        return self._check(route, reply, self.description.resolve(response))

    def _check(self, route, reply, response):
        for name, header in response.get("headers", {}).items():
            assert name in reply.headers or not header["required"], f"{route}: no {name}"
        if "content" not in response:
            assert reply.body == b"", f"{route}: a body is not described"
            return reply
        media_type = reply.headers.get_content_type()
        assert media_type in response["content"], f"{route}: {media_type} is not described"
        if media_type != "application/json":
            return reply

        schema, value = response["content"][media_type]["schema"], json.loads(reply.body)
        errors = jsonschema.Draft4Validator(self.description.strict(schema)).iter_errors(value)
        problems = {f"{error.json_path}: {error.message}" for error in errors}
        assert not problems, f"{route} differs from openapi.yaml: {sorted(problems)[:10]}"
        self.seen |= self.description.fields(schema, value)
        return value
