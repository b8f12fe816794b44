"""The official mcp package, as a client of a bot's memory and as a server that a bot calls."""

import socket
import threading

import httpx2
import pytest
import uvicorn
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp.server import MCPServer


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_an_agent_shares_a_bots_memory(server, bot, chat_key, mode):
    url = f"{server.url}/v1/bots/{bot}/mcp?person=ann"
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {chat_key}"}, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        assert {"memory", "search"} < {tool.name for tool in (await client.list_tools()).tools}
        profile = "memory:///private/ann/USER.md"
        for fact in ["喜欢乌龙茶", "住在杭州"]:
            added = await client.call_tool(
                "memory", {"action": "add", "target": "user", "content": fact}
            )
            assert not added.is_error, added
            assert fact in (await client.read_resource(profile)).contents[0].text
        assert profile in [str(file.uri) for file in (await client.list_resources()).resources]
        assert (await client.list_resource_templates()).resource_templates == []

        assert (await client.call_tool("read_file", {"path": "USER.md"})).is_error
        with pytest.raises(MCPError, match="pinned"):
            await client.read_resource("memory:///USER.md")
    assert server.get(f"/v1/bots/{bot}/commits")["items"][0]["actor"]["name"] == "agent"


@pytest.fixture
def calculator_url():
    calculator = MCPServer("calculator")

    @calculator.tool()
    def add(a: int, b: int) -> int:
        """Adds two numbers."""
        return a + b

    # It listens from here on, so a request waits for the thread instead of being refused.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        config = uvicorn.Config(calculator.streamable_http_app(), timeout_graceful_shutdown=1)
        running = uvicorn.Server(config)
        thread = threading.Thread(target=running.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        running.should_exit = True
        thread.join()


def test_a_bot_calls_a_python_server(server, bot, calculator_url):
    server.post(f"/v1/bots/{bot}/mcp-servers", name="calc", url=calculator_url, tools=["add"])
    session = server.post(f"/v1/bots/{bot}/sessions")["id"]
    answer = server.post(f"/v1/sessions/{session}/tools/calc__add", a=40, b=2)
    assert (answer["ok"], answer["result"]) == (True, "42")
    assert not server.post(f"/v1/sessions/{session}/tools/calc__add", a="tea")["ok"]
