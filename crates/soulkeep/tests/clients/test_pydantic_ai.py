"""An agent framework, with a tool of its own and a typed output."""

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider


class Order(BaseModel):
    number: str
    state: str


@pytest.mark.anyio
async def test_a_tool_and_a_typed_output_twice_in_one_session(server, bot, chat_key):
    provider = OpenAIProvider(base_url=f"{server.url}/v1", api_key=chat_key)
    agent = Agent(OpenAIChatModel(bot, provider=provider), output_type=Order)
    states = ["已发货", "已签收"]

    @agent.tool_plain
    def find_order(number: str) -> str:
        """Gives an order's state."""
        return states.pop(0) if number == "A7" else "unknown"

    first = await agent.run("where is A7")
    assert first.output == Order(number="A7", state="已发货")
    async with agent.run_stream("where is A7", message_history=first.all_messages()) as second:
        assert await second.get_output() == Order(number="A7", state="已签收")
    assert len(server.get(f"/v1/bots/{bot}/sessions")["items"]) == 1
