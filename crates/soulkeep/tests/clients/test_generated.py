"""A client that openapi-python-client generates from /openapi.json."""

import json
import subprocess
import sys

# The generator knows neither media type, and would leave those two bodies unparsed.
MEDIA = {
    "application/zip": "application/octet-stream",
    "application/openmetrics-text": "text/plain",
}
CONFIG = {"post_hooks": [], "content_type_overrides": MEDIA}


def test_a_generated_client_patches_searches_and_answers_tools(server, bot, tmp_path, monkeypatch):
    (tmp_path / "openapi.json").write_text(json.dumps(server.get("/openapi.json")))
    (tmp_path / "config.json").write_text(json.dumps(CONFIG))
    command = [sys.executable, "-m", "openapi_python_client", "generate", "--fail-on-warning"]
    options = ["--path=openapi.json", "--config=config.json", "--meta=none", "--output-path=keep"]
    subprocess.run(command + options, cwd=tmp_path, check=True)
    monkeypatch.syspath_prepend(tmp_path)
    from keep import AuthenticatedClient, models
    from keep.api.bots import patch_bot, sum_usage
    from keep.api.events import list_events
    from keep.api.models import list_model_configs
    from keep.api.search import search_bot
    from keep.api.sessions import create_session
    from keep.api.turns import create_turn, give_tool_results

    api = {"client": AuthenticatedClient(server.url, token=server.admin_key)}
    chosen = {"recall_chars": 500, "language": "zh-Hans", "memory_scope": "team"}
    before = server.send("PATCH", f"/v1/bots/{bot}", json={"settings": chosen})["settings"]
    patch = models.BotPatch(settings=models.SettingsPatch(max_tool_rounds=5))
    patched = patch_bot.sync(bot, body=patch, **api)
    assert patched.settings.to_dict() == before | {"max_tool_rounds": 5}

    server.send("PUT", f"/v1/bots/{bot}/files/orders.md", content="A7 是乌龙茶")
    new = models.NewSession(person="ann", tools=[models.AppTool(name="find_order")])
    session = str(create_session.sync(bot, body=new, **api).id)
    turn = create_turn.sync(session, body=models.NewTurn(text="where is A7"), **api)
    results = [models.CallResult(call_id=call.id, text="已发货") for call in turn.tool_calls]
    body = models.ToolResults(results=results)
    assert give_tool_results.sync(session, str(turn.id), body=body, **api).reply.endswith("已发货")

    hits = search_bot.sync(bot, q="A7", **api).items
    assert {hit.path or str(hit.session_id) for hit in hits} == {"orders.md", session}
    assert "turn.finished" in [event.type_ for event in list_events.sync(bot=bot, **api).items]
    assert sum_usage.sync(bot=bot, **api).items[0].calls == 2
    assert list_model_configs.sync(**api).items[0].model.name == "scripted"
