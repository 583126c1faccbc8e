"""The page of usage, in Chromium."""

import csv
import sqlite3
from contextlib import closing
from datetime import timedelta

from playwright.sync_api import expect

from actors.conversation import NANOS
from actors.session.usage import today
from tests.support.console import DOLLAR_A_CALL, accessibility_faults, fits_the_screen, row


def record_past_turns(daemon, days_ago, senders):
    """One turn of a cent for each sender, as the store has them."""
    day = (today() - timedelta(days=days_ago)).toordinal()
    share = {"input": 10, "priced": 10, "cost": NANOS // 100, "ended:answered": 1}
    with closing(sqlite3.connect(daemon.folder / "state/turnkeeper.db")) as db, db:
        for name, count in share.items():
            own = name if name.startswith("ended") else f"{name} main"
            db.execute("INSERT INTO counts VALUES ('default', ?, ?, ?)", (day, own, count * len(senders)))
            rows = [(day, f"sender:{sender}", name, count) for sender in senders]
            db.executemany("INSERT INTO shares VALUES ('default', ?, ?, ?, ?)", rows)


def test_a_tenant_sees_its_spending_against_its_limits(page, visit, start, model):
    limits = {"spend_per_day": 4, "spend_per_month": 100, "sender_spend_per_day": 2, "max_running_turns": 3}
    acme = {f"tenants.acme.{name}": value for name, value in (limits | {"keys": ["acme-key"]}).items()}
    daemon = start(DOLLAR_A_CALL | acme)
    model.always_answer()
    hostile = "<img src=x>" + "x" * 150
    for number, sender in enumerate(["ada", "ada", hostile, None, "late"]):
        daemon.session(f"s{number}", "acme-key").ask("Go.", sender=sender)
    page.set_viewport_size({"width": 390, "height": 800})
    visit(daemon, "usage", "acme-key")
    expect(row(page, "$4.00 of $4.00")).to_contain_text("Used up")
    expect(row(page, "Spending a month")).to_contain_text("$4.00 of $100.00")
    expect(row(page, "Each sender's spending")).to_contain_text("$2.00 of $2.00Most today: ada")
    expect(row(page, "Turns at once")).to_contain_text("0 of 3")
    endings = page.get_by_label("Endings by cause").locator("tbody tr")
    expect(endings).to_have_text(["Completed480%", "The budget is used up120%"])

    page.get_by_label("By", exact=True).select_option("Sender")
    spending = page.get_by_role("figure", name="Spending by day")
    expect(spending.get_by_role("listitem")).to_have_text(["ada", hostile, "No sender", "Limit: $4.00"])
    bars = [bar.bounding_box() for bar in spending.locator(".bars rect").all()]
    limit = spending.locator(".bars .limit").bounding_box()
    assert [round(bar["height"] / 40) for bar in bars] == [2, 1, 1] and abs(bars[-1]["y"] - limit["y"]) < 2
    spending.get_by_text("As a table").click()
    expect(row(spending, "ada: $2.00")).to_contain_text("No sender: $1.00")
    assert fits_the_screen(page) and not accessibility_faults(page)

    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    rows = csv.DictReader(download.value.path().read_text().splitlines())
    assert {one["sender"]: one["turns"] for one in rows} == {"ada": "2", hostile: "1", "late": "1"}
    page.get_by_label("Period").select_option("Last month")
    expect(page.get_by_text("Nothing was used in this period.")).to_be_visible()


def test_many_senders_are_folded_and_tokens_stand_in_for_an_unknown_price(page, visit, daemon, model):
    model.always_answer()
    daemon.session().ask("Go.", sender="unpriced")
    record_past_turns(daemon, 10, [f"user-{number}" for number in range(1100)])
    visit(daemon, "usage")
    page.get_by_label("By", exact=True).select_option("Sender")
    spending = page.get_by_role("figure", name="Spending by day")
    expect(spending.get_by_role("listitem").last).to_have_text("1,096 other senders")
    expect(row(page, "1,081 other senders")).to_contain_text("$10.80 and more")
    page.get_by_label("Period").select_option("Last 7 days")
    expect(row(page, "unpriced")).to_contain_text("Unknown")
    expect(page.get_by_role("figure").get_by_role("heading")).to_have_text(["Tokens by day", "Turns by day"])
