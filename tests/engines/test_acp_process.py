"""What an ACP agent and we owe each other is settled, wherever its turn was cut."""

import trio

from actors.engines.acp.agent_process import AgentProcess
from actors.engines.acp.connection import launch

AGENT = """read prompt; echo '{"jsonrpc": "2.0", "id": 1, "result": {}}'; read next; echo "$next" """


async def test_a_response_that_its_turn_never_acted_on_is_not_awaited_again(tmp_path):
    async with launch(["/bin/sh", "-c", AGENT], tmp_path, {}) as connection:
        process = AgentProcess(connection)
        process.prompt([])
        await process.receive()
        with trio.fail_after(30):
            await process.cancel()
        connection.notify("next", {})
        assert (await connection.receive()).method == "next"
