# SPDX-License-Identifier: Apache-2.0
"""The official MCP client from npm, which tests/run installs in tests/mcp_client."""

import json
import subprocess

from .build import ROOT
from .process import PATIENCE

REVISIONS = ["2025-06-18", "2025-11-25", "2026-07-28"]


class McpClient:
    """Connected for the length of a with block. tools maps each name to its description."""

    def __init__(self, api, revision=REVISIONS[-1]):
        login = [":".join(api.auth)] if api.auth else []
        self._node = subprocess.Popen(
            ["node", ROOT / "tests/mcp_client/client.mjs", api.url("/mcp"), revision, *login],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        listing = json.loads(self._node.stdout.readline())
        self.revision = listing["revision"]
        self.tools = {tool["name"]: tool for tool in listing["tools"]}

    def call(self, tool, /, **arguments):
        print(json.dumps({"name": tool, "arguments": arguments}), file=self._node.stdin, flush=True)
        return json.loads(self._node.stdout.readline())

    def text(self, tool, /, **arguments):
        """The answer of a call that must succeed."""
        result = self.call(tool, **arguments)
        assert result.get("isError") is False, result
        return result["content"][0]["text"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._node.communicate(timeout=PATIENCE)
