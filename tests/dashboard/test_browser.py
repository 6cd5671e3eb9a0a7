"""The main journeys, in Chromium, on batches that were really validated."""

import json
import re
import threading
import time
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import numpy as np
import pandas as pd
import pytest
from joserfc import jwt
from joserfc.jwk import RSAKey
from playwright.sync_api import expect
from typer.testing import CliRunner

from browser import TIMEOUT, chromium, listening, serving
from programs import ROOT, free_port, program
from sidecheck import DataContract, track_metric
from sidecheck.cli import app
from sidecheck.store import Store, decisions, reports
from sidecheck.store.database import now
from sidecheck.store.lineage import Origin

# Markup of every kind that the dashboard meets. Were it obeyed, it would load /obeyed.
COLUMN = '=1 <img src="/obeyed"> ![a](/obeyed) **b**'
LABEL = "=2+2 <i>:red[c]</i>"
STAGE = 'x" -> y [label=<<i>z</i>>] \\N &amp;'
TASK = "http://127.0.0.1:8080/dags/shop"
LONG = "a_feed_with_a_long_name_" * 4
NGINX = """daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  access_log off; {temporary}
  server {{ listen 127.0.0.1:{port}; auth_basic team; auth_basic_user_file users; {location} }}
}}"""


def orders(day, rows=400):
    rng = np.random.default_rng(day)
    return pd.DataFrame(
        {
            "order_id": np.arange(rows) + 1000 * day,
            "shop": rng.choice(["north", "south", "east", "west"], rows),
            "price": rng.normal(50, 5, rows).round(2),
            "secret": rng.normal(7777, 5, rows).round(2),
            COLUMN: rng.choice(["card", "cash"], rows),
        }
    )


def fill(folder, patch):
    past = {f"2024-01-{day:02}": orders(day) for day in range(1, 11)}
    first = DataContract.fit("orders", past).tune(owner="ann", closed=[date(2024, 1, 13)])
    first.pin("metric", "takings", sql="sum(price)", by="shop").save(folder)
    narrow = {day: batch[["shop", "price"]] for day, batch in past.items()}
    fitted = {
        name: DataContract.fit(name, narrow).save(folder)
        for name in ("totals", "refunds", "feed", LONG, "unused")
    }
    first.validate(orders(14, rows=20), "2024-01-14")
    for day in range(11, 15):
        batch, period = orders(day), f"2024-01-{day}"
        if day == 14:
            batch.loc[batch.shop == "east", "price"] *= 100
        if day == 12:
            batch.loc[:99, COLUMN] = LABEL
        batch.to_parquet(path := folder / f"orders-{day}.parquet")
        first.validate(path, period, origin=Origin("shop", "run", "load", TASK, [STAGE]))
        below = Origin("shop", parents=["orders"])
        fitted["totals"].validate(batch[["shop", "price"]], period, origin=below)
    by_hand = first.contract.text.replace("  secret:\n", "  secret:\n    sensitive: true\n")
    (folder / "contracts" / "orders.yaml").write_text(by_hand)
    fitted["refunds"].validate(orders(11)[["shop", "price"]].replace("east", "up"), "2024-01-11")
    fitted["refunds"].record_unchecked("2024-01-12", "No file at refunds.csv.")
    stray = orders(11)[["shop", "price"]]
    stray.loc[3, "shop"] = "kiosk"
    fitted[LONG].validate(stray, "2024-01-11")
    for n in range(28, 24, -1):
        day = now() - timedelta(days=n)
        patch.setattr(reports, "now", lambda day=day: day)
        fitted["feed"].validate(orders(n)[["shop", "price"]], day.date())
    values = {f"2024-01-{day:02}": 0.9 + day % 3 / 500 for day in range(1, 15)}
    track_metric(COLUMN, values | {"2024-01-12": 0.4}, folder)
    patch.setattr(reports, "now", now)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("SIDECHECK_STORE", raising=False)
        fill(folder, patch)
    return folder


@pytest.fixture(scope="module")
def root(project):
    with serving(project) as address:
        yield address


@pytest.fixture(scope="module")
def context():
    with chromium() as opened:
        yield opened


@pytest.fixture
def page(context):
    """Every test also shows that no request leaves loopback, and no markup is obeyed."""
    page, requests = context.new_page(), []
    page.on("request", lambda request: requests.append(urlsplit(request.url)))
    yield page
    assert not page.locator(".stException").count()
    page.close()
    assert {request.hostname for request in requests} <= {None, "127.0.0.1", "team.localhost"}
    assert not [request for request in requests if request.path.endswith("obeyed")]


def visit(page, root, **parameters):
    page.goto(f"{root}?{urlencode(parameters)}")
    expect(page.locator("nav").first).to_be_visible()
    settle(page)


def settle(page):
    expect(page.locator("[data-test-script-state=notRunning]")).to_be_attached()


def fact(page, name):
    return page.locator(f".facts dt:text-is('{name}') + dd")


def pick(page, label, option):
    settle(page)
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()


def enter(page, label, text):
    settle(page)
    page.get_by_role("textbox", name=label).fill(text)
    page.get_by_role("textbox", name=label).press("Enter")


def sign(page, button, name=None, note=""):
    settle(page)
    if name:
        page.get_by_role("textbox", name=re.compile("Your name|Owner")).fill(name)
    page.get_by_label("Note").fill(note)
    page.get_by_role("button", name=button, exact=True).click()


def downloaded(page, button, name):
    settle(page)
    with page.expect_download() as download:
        button.click()
    assert download.value.suggested_filename.endswith(name)
    return download.value.path().read_text(encoding="utf-8-sig")


def test_from_a_red_cell_to_the_cause_in_two_clicks(page, root):
    visit(page, root)
    page.evaluate("window.loadedOnce = true")
    page.get_by_label("orders 2024-01-14: failed").click()
    page.get_by_role("link", name="Open the incident").first.click()
    expect(page.locator("h1")).to_contain_text("price")
    expect(fact(page, "Segment")).to_have_text("shop = east")
    expect(fact(page, "Downstream")).to_have_text("totals")
    expect(fact(page, "Airflow task").get_by_role("link")).to_have_attribute("href", TASK)
    expect(page.get_by_role("columnheader", name="order_id")).to_be_visible()
    expect(page.locator(".stVegaLiteChart").first).to_contain_text("14 Jan 2024")
    assert page.evaluate("window.loadedOnce")
    page.get_by_role("button", name="Read them from the source").click()
    button = page.get_by_role("button", name=re.compile(r"Download \d+ failing rows"))
    header, *rows = downloaded(page, button, ".csv").splitlines()
    assert header.startswith("order_id,shop,price,")
    assert "secret" not in header
    assert len(rows) == (orders(14).shop == "east").sum()

    title = page.locator("h1").inner_text()
    page.reload()
    expect(page.locator("h1")).to_have_text(title)


def test_a_later_stage_points_at_the_first_that_broke_and_back_returns(page, root):
    visit(page, root, view="incident", contract="totals", period="2024-01-14")
    fact(page, "First stage that broke").get_by_role("link", name="orders").click()
    expect(fact(page, "Contract")).to_have_text("orders")
    page.go_back()
    expect(fact(page, "Contract")).to_have_text("totals")


def test_the_menu_keeps_an_incidents_period_and_a_column_without_measures_has_pages(page, root):
    visit(page, root, view="incident", contract="orders")
    page.get_by_role("link", name=LABEL).click()
    expect(fact(page, "Began")).to_have_text("2024-01-12")
    page.get_by_role("link", name="Pipeline").click()
    expect(page.locator("h1")).to_have_text("shop 2024-01-12")
    pick(page, "Period", "2024-01 ✕ failed")
    expect(page.locator("h1")).to_have_text("shop 2024-01")
    for query, text in {
        "view=column&contract=totals&column=price&against=fitted": "The baseline was fitted on",
        "view=contract&contract=totals&column=excluded": 'no measure of "excluded"',
    }.items():
        page.evaluate("href => sidecheckOpen(href)", f"?{query}")
        expect(page.get_by_text(text)).to_be_visible()


def test_the_overview_shows_late_and_unchecked_batches_and_filters(page, root):
    visit(page, root, all="attention")
    expect(page.get_by_role("link", name="No file at refunds.csv.")).to_be_visible()
    expect(page.get_by_role("link", name=f"metric:{COLUMN}")).to_be_visible()
    expect(page.get_by_label("refunds 2024-01-12: not checked")).to_have_text("?")
    expect(page.get_by_label("orders 2024-01-13: passed (closed)")).to_be_visible()
    expect(page.get_by_role("heading", name="never checked (1)")).to_be_visible()
    pick(page, "Owner", "ann")
    expect(page).to_have_url(f"{root}?owner=ann")
    expect(page.locator(".grid tbody th")).to_have_text(["orders"])
    visit(page, root, pipeline="shop", to="2024-01-12")
    expect(page.locator(".grid td")).to_have_text(["✓", "✕", "✓", "✓"])
    enter(page, "To", "2024-01")
    expect(page.locator(".grid td")).to_have_count(8)
    visit(page, root)
    enter(page, "Search", "FEED")
    expect(page.locator(".grid tbody th")).to_have_text(["feed", LONG])
    pick(page, "Group by", "owner")
    expect(page.locator("h3")).to_have_text("No owner 2 contracts · 1 with an incident")
    page.get_by_label(re.compile("feed .*: late")).first.click()
    expect(page.locator("h1")).to_contain_text("has not come")


def test_on_a_phone_links_and_the_newest_periods_are_on_the_screen(page, root):
    page.set_viewport_size({"width": 375, "height": 700})

    def is_in_sight(locator):
        box = locator.bounding_box()
        return box["x"] >= 0 and box["x"] + box["width"] <= 375

    visit(page, root, all="attention")
    assert all(map(is_in_sight, page.locator(".wordy a").all()))
    late = page.get_by_label(re.compile("feed .*: late"))
    assert (is_in_sight(late.first), is_in_sight(late.last)) == (False, True)
    for view in ("notices", "contract", "report", "pipeline"):
        visit(page, root, view=view, contract=LONG)
        assert page.locator(".stMain").evaluate("main => main.scrollWidth") <= 375
    nodes = page.locator(".stGraphVizChart .node")
    expect(nodes).to_have_count(3)
    assert all(map(is_in_sight, nodes.all()))
    assert nodes.locator("text").first.bounding_box()["height"] >= 12


def test_an_alerts_link_opens_the_newest_attempt(page, root):
    visit(page, root, view="report", contract="orders", period="2024-01-14")
    expect(fact(page, "Rows")).to_have_text("400")
    expect(page.get_by_text("orders-14.parquet")).to_be_visible()
    page.get_by_role("link", name="Attempt 1").click()
    expect(fact(page, "Rows")).to_have_text("20")
    page.get_by_role("link", name="Failed", exact=True).click()
    expect(page).to_have_url(re.compile("status=failed"))
    pick(page, "Period", "2024-01-11")
    expect(fact(page, "Status")).to_contain_text("passed")
    assert not re.search("attempt|status", page.url)
    pick(page, "Contract", "refunds")
    expect(fact(page, "Status")).to_contain_text("not checked")


def test_from_the_heat_map_to_a_new_category(page, root):
    visit(page, root, view="contract", contract="orders")
    pick(page, "Column", "price")
    expect(page.locator(".stVegaLiteChart .mark-line path")).to_be_attached()
    rows = downloaded(
        page, page.locator(".st-key-csv-measure button").first, "orders-price-median-measure.csv"
    ).splitlines()
    assert [row[:10] for row in rows[1:]] == [f"2024-01-{day}" for day in range(11, 15)]
    page.get_by_label(f"{COLUMN} 2024-01-12: drift").click()
    expect(page.locator("h1")).to_have_text(COLUMN)
    expect(page.get_by_role("row", name="new")).to_contain_text(f"{LABEL}25%")
    expect(page.locator(".stVegaLiteChart")).to_contain_text("=2+2 <i>")
    assert f"new,'{LABEL},0.25" in downloaded(
        page, page.locator(".st-key-csv-categories button").first, "-2024-01-12-categories.csv"
    )
    visit(page, root, view="column", contract="orders", column=COLUMN, against="2024-01-12")
    expect(page.get_by_role("row", name="lost")).to_contain_text(LABEL)


def test_a_column_that_became_sensitive_shows_no_old_values(page, root):
    visit(page, root, view="column", contract="orders", column="secret")
    expect(page.get_by_text("sensitive columns are not kept")).to_be_visible()
    assert "7,77" not in page.inner_text("body")


def test_the_pipeline_and_the_metrics_in_the_dark(page, root):
    page.emulate_media(color_scheme="dark")
    visit(page, root, view="pipeline", pipeline="shop", period="2024-01-14")
    nodes = page.locator(".stGraphVizChart .node")
    expect(nodes).to_contain_text([STAGE[:20], "failed first", "400 in, 400 out"])
    expect(page.get_by_role("link", name="totals").last).to_have_css("color", "rgb(108, 178, 255)")
    pick(page, "Period", "2024-01-12 ✕ failed")
    expect(page.locator("h1")).to_have_text("shop 2024-01-12")
    page.go_back()
    expect(page.locator("h1")).to_have_text("shop 2024-01-14")
    expect(nodes.last).to_contain_text("failed")
    nodes.last.click()
    expect(page.locator("h1")).to_have_text("totals 2024-01-14")
    page.get_by_role("link", name="Metrics").click()
    expect(page.locator("h1")).to_have_text(COLUMN)
    expect(fact(page, "Anomalies")).to_have_text("1 of 14 values")


def test_an_incident_is_worked_to_its_end_and_a_second_tab_is_told(page, root, project):
    path = project / "contracts" / "refunds.yaml"
    before = path.read_text()
    visit(page, root, view="incident", contract="refunds", period="2024-01-11")
    expect(fact(page, "Began")).to_have_text("2024-01-11")
    page.get_by_role("link", name="Snooze").click()
    expect(page.get_by_text("No alerts are sent")).to_be_visible()
    expect(page.get_by_label("Your name")).to_have_value("")
    sign(page, "Cancel")
    expect(page.get_by_text("No alerts are sent")).to_be_hidden()
    page.get_by_role("link", name="Snooze").click()
    page.get_by_label("Until").fill("2999-01")
    sign(page, "Snooze", "cy")
    expect(page.get_by_text("Snoozed until 2999-01-01 00:00 UTC.")).to_be_visible()
    page.get_by_role("link", name="Undo").click()
    expect(page.get_by_text("taken back: Snoozed by cy")).to_be_visible()
    sign(page, "Undo")
    expect(fact(page, "Status")).to_have_text("✕failed")
    page.get_by_role("link", name="Acknowledge").click()
    expect(page.get_by_label("Owner")).to_be_visible()
    sign(page, "Acknowledge", "sales")
    expect(fact(page, "Status")).to_contain_text("acknowledged")

    with page.context.new_page() as second:
        second.goto(f"{page.url}&decide=dismiss")
        expect(second.get_by_label("Note")).to_be_visible()
        page.get_by_role("link", name="Accept as the new normal").click()
        expect(page.locator("pre .removed", has_text="allowed_values")).to_be_visible()
        sign(page, "Accept")
        expect(page.get_by_role("alert")).to_contain_text("Give a note")
        assert path.read_text() == before
        sign(page, "Accept", "ann", COLUMN)
        expect(fact(page, "Status")).to_contain_text("resolved")
        sign(second, "Dismiss", "bo", "Too late")
        expect(second.get_by_role("alert")).to_contain_text("decided first. Accepted by ann")
    steps = page.locator("[data-label=What]")
    expect(steps).to_have_text(
        ["failed", re.compile("snoozed"), re.compile("undone"), "acknowledged", "accepted"]
    )
    expect(page.locator("[data-label=Note]").last).to_have_text(COLUMN)

    changed = orders(15)[["shop", "price"]].replace("east", "up")
    report = DataContract.load(project, "refunds").validate(changed, "2024-01-13")
    assert report.passed
    visit(page, root, view="contract", contract="refunds", tab="rules", version=report.version)
    expect(page.locator("pre .heading")).to_have_text(["columns:", "shop:"])
    expect(page.get_by_role("row", name="null_share").first).to_contain_text("the share of nulls")
    visit(page, root, view="contract", contract="refunds")
    expect(page.locator(".stVegaLiteChart")).to_contain_text("new version")
    visit(page, root, view="column", contract="refunds", column="shop", period="2024-01-13")
    expect(page.get_by_text("is the batch 2024-01-11, which ann accepted")).to_be_visible()


def test_a_group_and_a_selection_each_take_one_decision(page, root):
    visit(page, root, view="incident", search="PRICE", state="unresolved", to="2024-01-14")
    page.get_by_role("link", name="orders and 1 table below it failed").click()
    members = page.locator("[data-label=Status]")
    expect(page.get_by_role("heading", name="Its incidents (2)")).to_be_visible()
    page.get_by_role("link", name="Dismiss as a one-off").click()
    page.get_by_label("Your name").fill("ann")
    page.get_by_label("Note").fill("A test load")
    settle(page)
    page.get_by_role("button", name="Dismiss", exact=True).dblclick()
    expect(fact(page, "Status")).to_contain_text("resolved")
    expect(page.get_by_role("status")).to_contain_text("Done")
    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_label("totals 2024-01-14: dismissed")).to_be_visible()
    page.go_back()
    page.get_by_role("link", name="Undo").click()
    sign(page, "Undo")
    expect(members).to_have_text(["✕failed"] * 2)

    page.get_by_role("link", name="Incident", exact=True).click()
    for text in ("has not come", "No file at refunds.csv."):
        page.get_by_role("row", name=text).get_by_role("checkbox").click()
    expect(page.get_by_text("2 incidents selected")).to_be_visible()
    page.get_by_role("link", name="Acknowledge…").click()
    sign(page, "Acknowledge", "night shift")
    expect(page.get_by_role("status")).to_contain_text("Done")
    enter(page, "Search", "night shift")
    expect(page.locator("[data-label=Owner]")).to_have_text(["night shift"] * 2)
    expect(members.first).to_have_text("◷late, acknowledged")


def test_a_notice_is_pinned_and_a_contract_retired_and_brought_back(page, root, project):
    visit(page, root, view="notices", contract=LONG)
    page.get_by_role("row", name="kiosk").get_by_role("link", name="Pin as a rule").first.click()
    expect(page.locator("pre .added")).to_contain_text("pinned: true")
    sign(page, "Pin", "ann")
    page.get_by_role("link", name="Pinned by ann").click()
    expect(page.get_by_role("row", name="pinned").first).to_contain_text(
        "east, north, south and west"
    )
    page.get_by_role("link", name="Retire the contract").click()
    expect(page.get_by_label("Your name")).to_have_value("ann")
    sign(page, "Retire", note="Sold")
    expect(page.get_by_role("status")).to_contain_text("Done")
    visit(page, root)
    expect(page.locator(".grid").get_by_text(LONG)).to_have_count(0)
    page.get_by_role("row", name="Retired by ann").get_by_role("link").click()
    page.get_by_role("link", name="Bring it back").click()
    sign(page, "Bring it back", "bo")
    expect(page.locator("[data-label=Decision]").first).to_have_text("retired (undone)")


def test_a_metric_has_a_small_chart_for_each_group_with_its_closed_days(page, root):
    visit(page, root, view="metrics", metric="orders: takings")
    expect(page.locator(".stVegaLiteChart .mark-line path")).to_have_count(4)
    expect(page.locator(".stVegaLiteChart .mark-rect path")).to_have_count(4)
    expect(page.locator("h3")).to_have_count(4)


def test_a_wrong_url_says_what_is_wrong(page, root):
    incident = {"view": "incident", "contract": "orders"}
    visit(page, root)
    for parameters, message in [
        ({"view": "report", "contract": "order"}, 'Did you mean "orders"?'),
        ({"view": "report", "contract": "orders", "period": "2023"}, "no report for 2023"),
        ({"view": COLUMN}, COLUMN),
        ({"from": "soon"}, "is not a period"),
        ({"owner": "an"}, 'no owner "an"'),
        (incident | {"contract": "nothing", "period": "2024-01-14"}, 'no contract "nothing"'),
        (incident | {"period": "2031-01-01"}, "orders has no report for 2031-01-01"),
        (incident | {"period": "2024-01-14", "version": "abc"}, 'no version "abc"'),
        (incident | {"period": "2024-01-12", "batch": "2020"}, 'no batch "2020"'),
        (incident | {"id": "999"}, 'no incident "999"'),
        ({"view": "notices", "notice": "1-x"}, 'no notice "1-x"'),
    ]:
        page.evaluate("href => sidecheckOpen(href)", f"?{urlencode(parameters)}")
        expect(page.get_by_role("alert")).to_contain_text(message)
    visit(page, root, **incident, period="2024-01-12", id="f00d12")
    expect(fact(page, "Periods")).to_have_text("2024-01-12")


def test_the_html_report_is_one_file(page, root, project, tmp_path):
    command = ["report", "orders", "--period", "2024-01-12", "--project", str(project)]
    assert CliRunner().invoke(app, [*command, "--output", str(tmp_path)]).exit_code == 0
    path, requests = tmp_path / "orders-2024-01-12.html", []
    visit(page, root, view="report", contract="orders", period="2024-01-12")
    button = page.get_by_role("button", name="Download as HTML")
    assert downloaded(page, button, path.name) == path.read_text(encoding="utf-8")
    page.goto("about:blank")
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    expect(page.locator("h3").first).to_contain_text(COLUMN)
    expect(page.locator("svg").first).to_be_visible()
    assert requests == [path.as_uri()]
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").first.click()
    assert f"'{LABEL}" in download.value.path().read_text(encoding="utf-8")


def test_under_another_name_nothing_shows(page, root):
    """Chromium itself resolves every name under .localhost to loopback."""
    page.goto(root.replace("127.0.0.1", "team.localhost"))
    expect(page.get_by_text("shows nothing without a login")).to_be_visible()
    settle(page)
    assert "orders" not in page.content()


def nginx(folder, upstream):
    """With the manual's settings, and a password for Ann."""
    manual, port = (ROOT / "docs" / "dashboard.md").read_text(encoding="utf-8"), free_port()
    location = re.search(r"```nginx\n(.*?)```", manual, re.DOTALL)[1]
    location = location.replace("http://127.0.0.1:8501", upstream.rstrip("/"))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = " ".join(f"{kind}_temp_path {folder};" for kind in kinds)
    (folder / "users").write_text("ann:{PLAIN}open\n")
    (folder / "nginx.conf").write_text(
        NGINX.format(port=port, location=location, temporary=temporary)
    )
    command = [program("nginx", "/usr/sbin"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    return listening(command, port)


def test_every_page_behind_a_proxy_and_on_postgres(context, root, tmp_path, postgres, monkeypatch):
    monkeypatch.setenv("SIDECHECK_STORE", postgres)
    fill(tmp_path, monkeypatch)
    ann = {"username": "ann", "password": "open"}
    with context.browser.new_page(http_credentials=ann) as page:
        page.set_default_timeout(TIMEOUT)
        with nginx(tmp_path, root) as unannounced:
            page.goto(unannounced)
            expect(page.get_by_text("shows nothing without a login")).to_be_visible()
        with (
            serving(tmp_path, "--proxy-authenticates", SIDECHECK_STORE=postgres) as upstream,
            nginx(tmp_path, upstream) as proxy,
        ):
            visit(page, proxy)
            for query, text in {
                "view=overview": "Needs attention",
                "view=incident": "has not come",
                "view=notices": "kiosk",
                "view=contract&contract=orders": "Drift",
                "view=contract&contract=orders&tab=rules": "In words",
                "view=column&contract=orders&column=price": "Quantiles over time",
                "view=report&contract=orders": "Every rule",
                "view=pipeline&period=2024-01": "failed first in 2 of 4",
                "view=metrics": "1 of 14 values",
                "view=incident&contract=totals&period=2024-01-14&decide=dismiss": "Timeline",
            }.items():
                page.evaluate("href => sidecheckOpen(href)", f"?{query}")
                expect(page.get_by_text(text).first).to_be_visible()
                settle(page)
                assert not page.locator(".stException, .sc [role=alert]").count()
            sign(page, "Dismiss", note="A test load")
            expect(page.get_by_text("Dismissed by ann")).to_be_visible()
            page.goto("about:blank")
    assert not (tmp_path / ".sidecheck").exists()


class Provider(BaseHTTPRequestHandler):
    """An OIDC provider at which everyone is Ann."""

    key = RSAKey.generate_key(2048, auto_kid=True)

    def do_GET(self):
        path, _, query = self.path.partition("?")
        asked, home = dict(parse_qsl(query)), f"http://127.0.0.1:{self.server.server_port}"
        if path == "/authorize":
            back = urlencode({"code": asked["nonce"], "state": asked["state"]})
            return self.answer({}, 302, f"{asked['redirect_uri']}?{back}")
        if path == "/keys":
            return self.answer({"keys": [self.key.as_dict(private=False)]})
        ends = {"authorization_endpoint": "/authorize", "token_endpoint": "/", "jwks_uri": "/keys"}
        return self.answer({"issuer": home} | {name: home + end for name, end in ends.items()})

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        claims = {
            "iss": f"http://{self.headers['Host']}",
            "aud": "sidecheck",
            "sub": "1",
            "email": "ann@example.com",
        }
        claims |= {"nonce": form["code"], "iat": int(time.time()), "exp": int(time.time()) + 600}
        token = jwt.encode({"alg": "RS256", "kid": self.key.kid}, claims, self.key)
        self.answer({"access_token": "-", "token_type": "Bearer", "id_token": token})

    def answer(self, body, status=200, location=""):
        self.send_response(status)
        self.send_header("Location", location)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


def test_a_login_leads_to_the_page_asked_for_and_signs_a_dismissal(page, tmp_path):
    contract = DataContract("stock", orders(1)).save(tmp_path)
    contract.validate(orders(2).assign(price=None), "2024-01-02")
    port = free_port()
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        manual = (ROOT / "docs" / "dashboard.md").read_text(encoding="utf-8")
        secrets = re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1]
        secrets = secrets.replace("https://sidecheck.example.com", f"http://127.0.0.1:{port}")
        secrets = secrets.replace(
            "https://id.example.com", f"http://127.0.0.1:{provider.server_port}"
        )
        (tmp_path / ".streamlit").mkdir()
        (tmp_path / ".streamlit" / "secrets.toml").write_text(secrets)
        with serving(tmp_path, port=port) as root:
            page.goto(f"{root}?view=incident&contract=stock&period=2024-01-02&decide=dismiss")
            expect(page.get_by_role("button", name="Log in")).to_be_visible()
            page.wait_for_function("() => sessionStorage.sidecheckWanted")
            assert "price" not in page.inner_text("body")
            page.get_by_role("button", name="Log in").click()
            expect(page.get_by_label("Note")).to_be_visible()
            sign(page, "Dismiss", note="A test load")
            expect(fact(page, "Status")).to_contain_text("resolved")
            page.goto("about:blank")
        provider.shutdown()
    page.context.clear_cookies()
    [decision] = decisions.listed(Store(tmp_path))
    assert (decision.who, decision.why) == ("ann@example.com", "A test load")
