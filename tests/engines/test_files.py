"""Files and other people's agents."""

from pathlib import Path

from tests.engines.test_acp_calls import tools_of
from tests.support import ag_ui


async def test_an_acp_agent_finds_the_file_and_is_lent_only_send_file(start, acp):
    daemon = start(acp.settings(tools=["files"]))
    (session := daemon.session()).send("Send it back.", files=[file := daemon.upload("a.csv", b"Oslo,41")])
    agent = acp.next().update("tool_call", toolCallId="c", title="turnkeeper_send_file")
    path = Path(agent.place["cwd"], "attachments", file, "a.csv")
    async with tools_of(agent) as tools:
        assert [tool.name for tool in (await tools.list_tools()).tools] == ["send_file"]
        assert not (await tools.call_tool("send_file", {"path": str(path)})).is_error
    agent.finish("c").answer()
    assert session.ending() and "Oslo,41" in str(agent.texts)
    [sent] = (
        message["files"] for message in session.get("/transcript")["messages"][1:] if "files" in message
    )
    assert daemon.http.get(f"/v1/files/{sent[0]['id']}").content == b"Oslo,41"


def test_an_ag_ui_agent_is_shown_the_file_and_can_send_one(start, model):
    daemon = start(ag_ui.settings_for(model) | {"agents.default.tools": ["files"]})
    (session := daemon.session()).send(None, files=[file := daemon.upload("a.csv", b"Oslo,41")])
    run = ag_ui.Run.next(model)
    assert "Oslo,41" in run.said[0]
    run.finish(*ag_ui.call("c", "send_file", f'{{"path": "attachments/{file}/a.csv"}}'))
    ag_ui.Run.next(model).answer()
    assert session.wait_for("file.sent")["name"] == "a.csv"
