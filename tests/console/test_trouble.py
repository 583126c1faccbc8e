"""The overview and the health page, in Chromium."""

import re
from concurrent.futures import ThreadPoolExecutor

import trio
from playwright.sync_api import expect

from actors.session.core.mail import Destination
from gateway.channels.outbound.deliveries import queue
from gateway.config.build.store import open_store
from gateway.config.schema import StoreSettings
from gateway.sessions.outbox_mail import DeliveryRequest
from tests.support.console import accessibility_faults, click_twice, fits_the_screen, row
from tests.support.platforms.telegram import Telegram


def serve_a_long_feed(page, first, last):
    """Gives the list of the cursors that are read."""
    served = []

    def read_feed(route):
        after, limit = map(int, re.findall(r"=(\d+)", route.request.url))
        if after and not first - 1 <= after <= last:
            return route.fulfill(status=410, json={})
        cursors = range(max(after + 1, first), last + 1)[:limit]
        served.extend(cursors)
        drop = {
            "type": "message.dropped",
            "session": "s",
            "reason": "withdrawn",
            "at": "2030-01-01T00:00:00Z",
        }
        events = [drop | {"cursor": cursor, "message": f"m{cursor}"} for cursor in cursors]
        return route.fulfill(
            json={"events": events, "cursor": cursors[-1] if cursors else last, "last_cursor": last}
        )

    page.route("**/v1/events?*", read_feed)
    return served


def queue_notices(store_url, channel, count):
    async def post():
        async with open_store(StoreSettings(url=store_url)) as store:
            for number in range(count):
                await queue(
                    store, "default", Destination(channel), DeliveryRequest(notice="Hi."), str(number)
                )

    with ThreadPoolExecutor() as threads:  # Playwright's own loop runs in this thread.
        threads.submit(trio.run, post).result()


def listed(page, title):
    return page.get_by_label(title, exact=True).get_by_role("link")


def test_the_first_page_shows_trouble_that_the_feed_has_long_passed(
    page, visit, start, model, receiver, webhook
):
    tools = {"agents.default.tools": ["files"], "agents.default.approval": "always"}
    daemon = start(webhook | tools | {"tenants.acme.keys": ["acme-key"], "tenants.acme.tokens_per_day": 40})
    daemon.session("asking").send("Go.")
    model.next().use("read_file", path="<b>plans</b>")
    for name in ("running", "stopped"):
        daemon.session(name).send("Go.")
        model.next()
    daemon.session("stopped").stop()
    model.always_answer()
    daemon.session(key="acme-key").ask("Go.")
    receiver.autopilot = lambda call: call.refuse(404)
    daemon.http.put("/v1/jobs/digest", json={"prompt": "Report.", "deliver": {"channel": "hook"}})
    daemon.http.post("/v1/jobs/digest/runs").raise_for_status()

    served = serve_a_long_feed(page, 5_001, 1_000_000)
    visit(daemon, "")
    expect(listed(page, "Recently dropped messages").first).to_contain_text("m1000000")
    assert len(served) == 1001
    expect(listed(page, "Waiting for approval")).to_contain_text("<b>plans</b>")
    expect(listed(page, "Running")).to_contain_text("running")
    expect(listed(page, "Turns that did not complete")).to_contain_text("Stopped by the user")
    expect(listed(page, "Problems").last).to_contain_text("answered 404. Affects 1 job: digest.")
    expect(page.get_by_role("main").get_by_role("status")).to_contain_text("Something is failing.")
    expect(listed(page, "Other tenants that are affected")).to_contain_text("1 budget")
    assert accessibility_faults(page) == []

    listed(page, "Other tenants that are affected").click()
    expect(listed(page, "Problems")).to_contain_text(["The budget is used up"])
    expect(page.get_by_label("Budgets")).to_contain_text("47 of 40")
    page.set_viewport_size({"width": 360, "height": 700})
    assert fits_the_screen(page)


def test_a_failed_delivery_is_found_behind_many_and_retried(page, visit, start, receiver, webhook, tmp_path):
    url = f"sqlite:///{tmp_path}/store.db"
    queue_notices(url, "a-lost-channel", 260)
    queue_notices(url, "hook", 1)
    visit(start(webhook | {"store.url": url}), "health")
    receiver.next().refuse(410)
    expect(page.get_by_label("Deliveries").get_by_role("row")).to_have_count(26)
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    retry = page.get_by_role("button", name="Retry").first
    click_twice(page, retry, lambda: expect(page.locator("[aria-busy]")).to_have_count(0))
    page.get_by_label("State").select_option("failed")
    row(page, "answered 410").get_by_role("button", name="Retry").click()
    receiver.next().refuse(404)
    expect(row(page, "webhook")).to_contain_text("Failing")
    expect(page.get_by_text("No failed deliveries.")).to_be_visible()
    receiver.next().refuse(200)
    expect(row(page, "webhook")).to_contain_text("Outbound")
    assert len(posts) == 2


def test_nodes_of_one_name_a_bot_that_cannot_send_and_its_senders(page, visit, start, redis):
    with Telegram() as telegram:
        settings = {f"channels.bot.{key}": value for key, value in telegram.settings.items()}
        settings |= {"store.url": redis.url, "server.node": "twin"}
        daemon, _ = start(settings), start(settings, "b")
        visit(daemon, "health")
        expect(row(page, "agent default")).to_contain_text("Connected")
        telegram.fail("bad_gateway", times=100)
        for person in (telegram.alice, telegram.bob):
            telegram.say(telegram.direct(person), person, "Hello.")
        expect(row(page, "agent default")).to_contain_text("it cannot send")
        approve = page.get_by_role("button", name="Approve")
        expect(approve).to_have_count(2)
        click_twice(page, approve.first, lambda: expect(approve).to_have_count(1))
        expect(page.get_by_text("Shares its name")).to_have_count(2)
        assert accessibility_faults(page) == []

        def senders():
            return daemon.http.get("/v1/channels").json()["channels"][0]["senders"]

        assert len(senders()) == 1
        approve.click()
        revoke, shut_out = (page.get_by_role("button", name=name) for name in ("Revoke", "Shut out"))
        expect(revoke).to_have_count(2)
        click_twice(page, revoke.first, expect(shut_out).to_be_visible)
        assert len(senders()) == 2
        click_twice(page, shut_out, lambda: expect(revoke).to_have_count(1))
        expect(page.get_by_role("dialog")).to_have_count(0)
        assert len(senders()) == 1
