"""The server under test, which tests/it/clients.rs starts with a fake model."""

import os
import uuid

import httpx2
import pytest


class Server:
    def __init__(self, url, admin_key):
        self.url = url
        self.admin_key = admin_key

    def send(self, method, route, **request):
        headers = {"Authorization": f"Bearer {self.admin_key}"}
        reply = httpx2.request(method, self.url + route, headers=headers, timeout=60, **request)
        assert reply.is_success, reply.text
        return reply.json()

    def get(self, route):
        return self.send("GET", route)

    def post(self, route, **body):
        return self.send("POST", route, json=body)

    def new_bot(self):
        return self.post("/v1/bots", slug=f"bot-{uuid.uuid4().hex[:8]}", soul="你是茶博士。")[
            "slug"
        ]


@pytest.fixture
def server():
    return Server(os.environ["SERVER_URL"], os.environ["ADMIN_KEY"])


@pytest.fixture
def bot(server):
    return server.new_bot()


@pytest.fixture
def chat_key(server, bot):
    return server.post("/v1/keys", role="chat", name="agent", bots=[bot])["key"]


@pytest.fixture
def anyio_backend():
    return "asyncio"
