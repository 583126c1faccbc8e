"""docs/chat-page, as it is written, in a browser and on another origin than the daemon's."""

import shutil
import signal
import socket
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from ops.rig.processes import free_port
from tests.support.browser import PATIENCE_MS, chromium
from tests.support.daemon import wait_until
from tests.support.examples import DOCS, serve_example
from tests.support.npm import node_modules


@pytest.fixture
def site(daemons, model, tmp_path):
    """The daemon, and the page's address."""
    unbuilt = shutil.ignore_patterns("node_modules", "page.js")
    shutil.copytree(DOCS / "chat-page", tmp_path, ignore=unbuilt, dirs_exist_ok=True)
    (tmp_path / "node_modules").symlink_to(node_modules(tmp_path / "package.json"))
    subprocess.run(["npm", "run", "--silent", "--no-update-notifier", "build"], cwd=tmp_path, check=True)
    port, daemon = free_port(), daemons({"server.listen": f"127.0.0.1:{free_port()}", "server.drain": 0.01})
    daemon.env["APP_KEY"] = "app-key"
    serve_example(daemon, model, replacing={"8000": str(port), "[server]\norigins": "server.origins"})
    env = daemon.env | {"TURNKEEPER_URL": daemon.url, "PORT": str(port)}
    with subprocess.Popen([sys.executable, tmp_path / "backend.py"], env=env) as backend:
        try:
            wait_until(lambda: is_listening(port))
            yield daemon, f"http://127.0.0.1:{port}"
        finally:
            backend.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def browser():
    with chromium() as launched:
        yield launched


def test_it_sends_reloads_edits_and_uploads(browser, site, model):
    (daemon, address), faults = site, []
    page = browser.new_page(viewport={"width": 1000, "height": 520})
    page.set_default_timeout(PATIENCE_MS)
    page.on("pageerror", faults.append)
    page.goto(address)
    said = page.locator("article p:not(.aside)")

    def send(text):
        page.get_by_label("Message").fill(text)
        page.keyboard.press("Enter")

    send("Count for me.")
    call = model.next().say("One, ")
    expect(said).to_have_text(["Count for me.", "One, "])
    page.reload()
    expect(said).to_have_text(["Count for me.", "One, "])
    call.answer("two.")
    expect(said).to_have_text(["Count for me.", "One, two."])

    page.get_by_role("button", name="Edit").click()
    send("Count in Italian.")
    model.next().say("Una, ")
    expect(said).to_have_text(["Count in Italian.", "Una, "])
    daemon.process.send_signal(signal.SIGTERM)
    daemon.process.wait()
    daemon.start()
    model.next().answer("Uno, due.")
    expect(said).to_have_text(["Count in Italian.", "Uno, due."])

    page.get_by_role("link", name="New chat").click()
    expect(said).to_have_count(0)
    table = {"name": "sales.csv", "mimeType": "text/csv", "buffer": b"town,sum\nOslo,41\nBern,7\n"}
    page.get_by_label("Files").set_input_files(table)
    send("What did we sell in all?")
    (call := model.next()).use(
        ("write_file", {"path": "sum.txt", "content": "48"}), ("send_file", {"path": "sum.txt"})
    )
    assert "Oslo,41" in str(call.body)
    model.next().answer("48 in all: 41 in Oslo and 7 in Bern.")
    expect(said).to_have_count(4)
    with page.expect_download() as download:
        page.get_by_role("button", name="sum.txt").click()
    assert download.value.path().read_text() == "48"
    expect(page.get_by_role("link")).to_have_text(["+ New chat", "What did we sell in all?", "Count for me."])

    page.get_by_role("link", name="Count").click()
    expect(said).to_have_text(["Count in Italian.", "Uno, due."])

    daemon.config.write_text(daemon.config.read_text().replace("tools =", 'approval = "always"\ntools ='))
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_for_log("config.reloaded")
    send("Save it.")
    model.next().use("write_file", path="count.txt", content="Uno, due.")
    expect(page.get_by_role("button", name="Send")).to_be_disabled()
    page.get_by_role("button", name="Allow").click()
    model.next().answer("Saved.")
    expect(said.last).to_have_text("Saved.")
    assert not faults
