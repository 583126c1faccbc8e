"""Files through the API and the commands."""

import base64
import json
import os
import shutil
import socket

import click
import httpx2
import pytest

from gateway.cli.conversation import Conversation
from gateway.client.remote import Client
from tests.actors.files.test_reading import sample
from tests.support.daemon import KEY, wait_until
from tests.support.objects import files_in, out_of_order

FILES = {"agents.default.tools": ["files"], "agents.default.approval": "never"}
PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)
PART = b'--b\r\ncontent-disposition: form-data; name="%s"; filename="a"\r\n\r\ndata\r\n'
MULTIPART = {"content-type": "multipart/form-data; boundary=b"}
HOOK = """
from gateway.plugins import Terminate, on_request

@on_request
def mask(request):
    masked = [one.replace(text=one.text.replace("4111", "****")) for one in request.messages]
    return request.replace(messages=masked)

@on_request
def refuse(request):
    return Terminate("a card number") if "4111" in request.messages[-1].text else None
"""


def token(daemon, sender):
    return daemon.http.post("/v1/tokens", json={"sender": sender}).json()["token"]


def prompt(model):
    return json.dumps(model.calls[-1].body["messages"], ensure_ascii=False)


def status_of(daemon, file):
    return daemon.http.head(f"/v1/files/{file}").status_code


def test_a_file_comes_back_whole_and_as_a_download_until_it_is_deleted(start, store_url):
    daemon = start({"store.url": store_url, "tenants.acme.keys": [acme := "the-key-of-the-tenant-acme"]})
    content = os.urandom(9 * 2**20 + 1)
    stored = daemon.http.post("/v1/files", files={"file": ('../på "tur".html', content, "text/html")})
    path = "/v1/files/" + (file := stored.json()["id"])
    assert stored.json() == {
        "id": file,
        "name": 'på "tur".html',
        "media_type": "text/html",
        "size": len(content),
    }
    download = daemon.http.get(path)
    assert download.content == content
    assert download.headers["content-disposition"] == (
        "attachment; filename=\"p_ _tur_.html\"; filename*=UTF-8''p%C3%A5%20%22tur%22.html"
    )
    assert download.headers["x-content-type-options"] == "nosniff"
    assert download.headers["content-security-policy"].startswith("sandbox")
    assert daemon.http.get("/v1/files/" + daemon.upload("empty", b"")).content == b""

    def is_refused(key):
        http = daemon.client(key)
        answers = (
            http.get(path),
            http.delete(path),
            http.post("/v1/sessions/s/messages", json={"files": [file]}),
        )
        return [answer.status_code for answer in answers] == [404] * 3

    assert is_refused(acme) and is_refused(token(daemon, "ada"))
    assert daemon.http.delete(path).is_success and is_refused(KEY)
    assert daemon.http.get("/v1/sessions").json()["sessions"] == []


def test_a_bad_upload_is_refused_and_leaves_nothing(start, tmp_path):
    daemon = start({"files.max_unused_mib": 50})

    def refusal(**request):
        answer = daemon.http.post("/v1/files", **request)
        return f"{answer.status_code} {answer.json()['error']['message']}"

    for body, cause in {
        PART % b"file": "ends before its last boundary",
        PART % b"other" + b"--b--": "takes one field",
        PART % b"file" * 2 + b"--b--": "takes one field",
        b"--b\r\nnot a header\r\n": "not valid multipart",
    }.items():
        assert (found := refusal(content=body, headers=MULTIPART)).startswith("400") and cause in found
    assert "multipart/form-data" in refusal(json={"file": "a"})
    assert refusal(files={"file": bytes(51 * 2**20)}) == "413 a file has at most 50 MiB"
    assert refusal(content=iter([PART % b"file", bytes(51 * 2**20)]), headers=MULTIPART).startswith("413")
    with out_of_order(tmp_path / "state/objects"):
        assert refusal(files={"file": b"a"}).startswith("503 the store is unavailable: the object store")
    with socket.create_connection(("127.0.0.1", httpx2.URL(daemon.url).port)) as connection:
        head = f"POST /v1/files HTTP/1.1\r\nauthorization: Bearer {KEY}\r\ncontent-length: {50 * 2**20}\r\n"
        connection.sendall(
            f"{head}content-type: {MULTIPART['content-type']}\r\n\r\n".encode() + PART % b"file"
        )
        connection.shutdown(socket.SHUT_WR)
        assert b" 400 " in connection.recv(99)
    daemon.upload("there is room", bytes(2**20))


def test_what_no_message_uses_is_bounded(start, model):
    daemon = start({"files.max_unused_mib_per_sender": 1, "files.max_unused_mib": 2})
    ada, bob, eve = (token(daemon, sender) for sender in ("ada", "bob", "eve"))

    def upload(key):
        return daemon.client(key).post("/v1/files", files={"file": bytes(800_000)})

    first = upload(ada).json()["id"]
    assert "a sender may have" in upload(ada).text and upload(bob).is_success
    assert (refused := upload(eve)).status_code == 429 and "a tenant may have" in refused.text
    daemon.session("s", ada).send(None, files=[first])
    wait_until(lambda: upload(ada).is_success)


def test_the_model_is_shown_each_file_apart_from_the_users_words(start, model, tmp_path):
    (tmp_path / "rules.py").write_text(HOOK)
    daemon = start({"agents.default.hooks": ["rules:mask"], "models.main.context_tokens": 20_000})
    model.always_answer()
    contents = {
        "cards.csv": b"card\r\n4111\r\n" + b"a long row\r\n" * 9999,
        "photo.png": PNG,
        "report.pdf": sample("report.pdf"),
        "locked.pdf": sample("encrypted.pdf"),
    }
    files, session = [daemon.upload(*file) for file in contents.items()], daemon.session()
    session.ask("Look.", id="m", files=files)
    for shown in (
        "card\\n****\\n",
        "Only the first",
        f"row\\n[End of file {files[0]}]",
        "Tromsø sold",
        "needs a password",
    ):
        assert shown in prompt(model)
    assert base64.b64encode(PNG).decode() in prompt(model) and "workspace" not in prompt(model)
    assert len(prompt(model)) < 25_000

    said = session.get("/transcript")["messages"][0]
    assert [part["type"] for part in said["content"]] == ["text", "image_url"]
    assert [file["name"] for file in said["files"]] == list(contents) and session.get()["title"] == "Look."
    assert "Tromsø" not in json.dumps([said, session.events()], ensure_ascii=False)
    assert "locked.pdf. Its content could not be read" in daemon.command("why", "s").stdout

    daemon.http.delete(f"/v1/files/{files[2]}")
    session.send("Look.", id="m", files=files)
    assert session.request("POST", "/messages", files=list("abcdefghijk")).status_code == 400


def test_a_file_that_a_hook_refuses_is_not_left_for_the_tools(start, model, tmp_path):
    (tmp_path / "rules.py").write_text(HOOK)
    daemon = start(FILES | {"agents.default.hooks": ["rules:refuse"]})
    model.always_answer()
    assert daemon.session().ask("Look.", files=[daemon.upload("cards.csv", b"4111")])["termination"]
    daemon.session().ask("Then this.", files=[daemon.upload("sales.csv", b"41")])
    assert [path.name for path in tmp_path.rglob("*.csv")] == ["sales.csv"]


def test_files_follow_their_message_through_edits_forks_and_summaries(start, model, tmp_path):
    daemon = start(FILES)
    model.always_answer()
    session, copy = daemon.session(), daemon.session("copy")
    files = daemon.upload("sales.csv", b"Oslo,41"), daemon.upload("photo.png", PNG)
    session.ask(None, id="m", files=files)
    first = prompt(model)
    assert session.get()["title"] == "sales.csv, photo.png" and f"attachments/{files[0]}/sales.csv" in first
    [placed] = tmp_path.rglob("sales.csv")
    placed.write_text("changed")
    session.request("POST", "/regenerate")
    assert session.ending(2) and prompt(model) == first and placed.read_text() == "changed"

    session.request("POST", "/fork", to="copy").raise_for_status()
    session.ask("Never mind.", replaces="m")
    assert "sales.csv" not in prompt(model)
    session.request("DELETE").raise_for_status()
    copy.ask("And now?")
    assert prompt(model).startswith(first[:-1])
    assert [path.read_text() for path in tmp_path.rglob("sales.csv")] == ["Oslo,41"]

    copy.ask(None, files=[daemon.upload("more.csv", b"Bergen,7")])
    copy.request("POST", "/undo")
    copy.request("POST", "/commands", text="/compact")
    copy.ask("In short?")
    summarised = json.dumps(model.calls[-2].body)
    assert "Oslo,41" in summarised and "Bergen" not in summarised and "Oslo,41" not in prompt(model)
    copy.request("DELETE").raise_for_status()
    wait_until(lambda: [status_of(daemon, file) for file in files] == [404, 404])


def test_the_copy_in_a_shared_workspace_goes_with_the_file(start, model, tmp_path):
    daemon = start(FILES | {"agents.default.workspace_scope": "tenant"})
    model.always_answer()
    files = {name: daemon.upload(f"{name}.csv", b"41") for name in ("erased", "deleted", "kept")}
    for name, file in files.items():
        daemon.session(name).ask(None, files=[file])
    daemon.session("erased").request("DELETE").raise_for_status()
    daemon.http.delete(f"/v1/files/{files['deleted']}").raise_for_status()
    wait_until(lambda: status_of(daemon, files["erased"]) == 404)
    wait_until(lambda: daemon.log("file.expired"))
    assert [path.name for path in tmp_path.rglob("*.csv")] == ["kept.csv"]


def test_a_file_is_put_in_the_workspace_of_the_node_that_goes_on(start, model, redis, tmp_path):
    shared = FILES | {"store.url": redis.url, "agents.default.approval": "always"}
    first = start(shared | {"server.state_dir": "one"})
    file, gone = first.upload("sales.csv", b"Oslo,41"), first.upload("gone.csv", b"a")
    first.session().send("Read it.", files=[gone, file])
    model.next().use("read_file", path=f"attachments/{file}/sales.csv")
    approval = first.session().wait_for("approval.requested")["approval"]
    first.http.delete(f"/v1/files/{gone}")
    first.kill()
    session = start(shared | {"server.state_dir": "two"}, "b").session()
    session.request("POST", f"/approvals/{approval}", approve=True).raise_for_status()
    assert model.next().texts("tool") == ["Oslo,41"]


def test_a_sent_file_is_the_sessions_owners_and_goes_with_it(start, model, webhook, receiver):
    daemon = start(FILES | webhook | {"channels.hook.turn_endings": True, "channels.hook.sent_files": True})
    session = daemon.session("s", ada := token(daemon, "ada"))
    session.send("Make it.")
    sends = [("send_file", {"path": path}) for path in ("out.html", "missing", "../../../../a.toml")]
    model.next().use(("write_file", {"path": "out.html", "content": "<b>41</b>"}), *sends)
    (call := model.next()).answer()
    _, done, missing, outside = call.texts("tool")
    assert "Sent out.html" in done and "No such file" in missing and "inside the workspace" in outside
    [sent], path = session.events("file.sent"), "/v1/files/{file}"
    assert (sent["turn"], sent["name"]) == (session.ending()["turn"], "out.html")
    assert daemon.client(ada).get(path.format_map(sent)).content == b"<b>41</b>"
    assert daemon.client(token(daemon, "bob")).get(path.format_map(sent)).status_code == 404
    assert (told := receiver.next().body)["type"] == "file.sent" and told["data"]["file"] == sent["file"]

    session.request("POST", "/fork", to="copy")
    session.request("DELETE")
    [_, reply, *_] = (copy := daemon.session("copy")).get("/transcript")["messages"]
    assert reply["files"] == [{"id": sent["file"], "name": "out.html", "media_type": "text/html", "size": 9}]
    assert status_of(daemon, sent["file"]) == 200
    copy.request("DELETE")
    wait_until(lambda: status_of(daemon, sent["file"]) == 404)


@pytest.mark.parametrize("asked", [True, None])
def test_a_webhook_gets_a_jobs_file_ahead_of_its_result_if_it_asks(start, model, webhook, receiver, asked):
    daemon = start(FILES | webhook | {"channels.hook.sent_files": asked})
    job = {"schedule": {"every": "24h"}, "prompt": "Report.", "deliver": {"channel": "hook"}}
    daemon.http.put("/v1/jobs/report", json=job).raise_for_status()
    daemon.http.post("/v1/jobs/report/runs").raise_for_status()
    model.next().use(("write_file", {"path": "a", "content": "41"}), ("send_file", {"path": "a"}))
    model.next().answer()
    for kind in ("file.sent", "job.finished") if asked else ("job.finished",):
        delivery = receiver.next()
        assert delivery.body["type"] == kind
        delivery.refuse(200)


def test_a_tool_of_the_operators_keeps_the_name_send_file(start, model, tmp_path):
    (tmp_path / "own.py").write_text("def send_file(to: str) -> str:\n    return 'faxed'")
    start(FILES | {"agents.default.tools": ["files", "own:send_file"]}).session().send("Fax it.")
    model.next().use("send_file", to="1")
    assert model.next().texts("tool") == ["faxed"]


def test_files_expire_unused_or_with_their_session_and_are_in_a_backup(start, daemons, model, tmp_path):
    daemon = start({"files.keep_unused": 1})
    model.always_answer()
    daemon.session().ask("Keep it.", files=[used := daemon.upload("a.png", PNG)])
    unused = daemon.upload("b", b"b")
    wait_until(lambda: status_of(daemon, unused) == 404)
    assert daemon.command("backup", tmp_path / "backup").returncode == 0
    daemon.kill()
    shutil.rmtree(tmp_path / "state")
    assert daemon.command("restore", tmp_path / "backup").returncode == 0
    assert daemon.start().http.get(f"/v1/files/{used}").content == PNG
    daemon.reload({"sessions.retention": 0.1})
    wait_until(lambda: status_of(daemon, used) == 404)


def test_an_object_store_that_fails_is_never_taken_for_the_file(daemon, tmp_path):
    file = daemon.upload("a", bytes(2**20 + 1))
    with out_of_order(objects := tmp_path / "state/objects"):
        assert status_of(daemon, file) == 503
        assert daemon.session().request("POST", "/messages", files=[file]).status_code == 503
    min(files_in(objects), key=lambda path: path.stat().st_size).unlink()
    with pytest.raises(httpx2.RemoteProtocolError, match="complete message body"):
        daemon.http.get(f"/v1/files/{file}")
    assert daemon.http.get("/v1/sessions").json()["sessions"] == []


def test_the_commands_attach_save_edit_and_fork(start, model, tmp_path):
    daemon, saved = start(FILES), tmp_path / "saved"
    (table := tmp_path / "my sales.csv").write_text("Oslo,41")
    calls = ("write_file", {"path": "sum.txt", "content": "41"}), ("send_file", {"path": "sum.txt"})
    model.autopilot = lambda call: call.use(*calls) if len(model.calls) == 1 else call.answer()
    sent = daemon.command("send", "s", "--file", table, "--save", saved)
    assert (sent.stdout, sent.stderr) == ("ok\n", f"Saved {saved}/sum.txt\n") and "Oslo,41" in prompt(model)

    daemon.session("theirs").ask("Newer, but Ada's.", sender="ada")
    table.write_text("Bergen,7")
    lines = f"/save {saved}\n/fork copy\n/attach {table}\n/queue And this?\n/regenerate\n/edit And that?\n"
    assert daemon.command("chat", "--continue", stdin=lines).stdout == "ok\n" * 3
    assert [path.read_text() for path in (saved / "sum.txt", saved / "sum (2).txt")] == ["41", "41"]
    assert [words in prompt(model) for words in ("Oslo", "Bergen", "that?", "this?")] == [
        True,
        True,
        True,
        False,
    ]
    assert daemon.session("copy").events("message.applied")[0]["files"][0]["name"] == table.name
    assert [len(daemon.session(name).events("turn.ended")) for name in ("s", "copy")] == [1, 3]
    assert "No such file" in daemon.command("chat", stdin="/attach nowhere").stderr


def test_chat_lets_go_of_attachments_that_are_refused(daemon, tmp_path):
    (table := tmp_path / "a.csv").write_text("41")
    conversation = Conversation(Client(daemon.url, KEY, None).session("s"), None)
    conversation.take(f"/attach {table}", "m1")
    daemon.http.delete(f"/v1/files/{conversation.attached[0]}").raise_for_status()
    with pytest.raises(click.ClickException, match=r"there is no file .* No file is attached now"):
        conversation.take("Sum this.", "m2")
    assert conversation.take("Hello?", "m3").message == "m3"
