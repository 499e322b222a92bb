"""The page in a real browser. No test may leave an error in its console, or make a request."""

import math
import random
import shutil

import pytest
from playwright.sync_api import sync_playwright

from components.report.episodes import EpisodeSet, Item, scored_set, shown_episode
from components.report.games import last_state, legend_of
from components.report.page import Report
from components.types import Artifact, Episode, Turn
from tests.components.report.games import ENV, PUSH_DOWN, PUSH_LEFT, PUSH_RIGHT, played
from tests.components.report.summaries import solved, summary

pytestmark = pytest.mark.needs("chromium")

HOSTILE = "</script><script>window.hacked = 1</script><img src=x onerror='window.hacked = 1'><!--"
LONG = "unbroken" * 40
FLAT = [0.17 + random.Random(step).uniform(-0.05, 0.05) for step in range(40)]

# The least contrast of any text with what is behind it, and of any bar or line.
CONTRASTS = """() => {
  const context = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colour) => {
    context.fillStyle = colour;
    context.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...context.getImageData(0, 0, 1, 1).data].map((c) => c / 255)
      .map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const back = (e) => getComputedStyle(e).backgroundColor;
  const behind = (e) => (back(e) === "rgba(0, 0, 0, 0)" ? behind(e.parentElement) : back(e));
  const ratio = (colour, e) =>
    Math.exp(Math.abs(Math.log(luminance(colour) / luminance(behind(e)))));
  const all = (selector) => [...document.querySelectorAll(selector)];
  const hasText = (e) => [...e.childNodes].some((n) => n.nodeType === 3 && n.data.trim());
  const plots = all(".canvas").filter((e) => e.plot);
  return {
    text: Math.min(
      ...all("body :not(script, option)").filter(hasText)
        .map((e) => ratio(getComputedStyle(e).color, e)),
      ...plots.flatMap((e) => e.plot.axes.map((axis) => ratio(axis.stroke(), e)))),
    marks: Math.min(
      ...all(".track i, [data-is=wall]").map((e) => ratio(back(e), e.parentElement)),
      ...plots.flatMap((e) => e.plot.series.filter((s) => s.isMain)
        .map((s) => ratio(s.stroke(), e)))),
  };
}"""


def chat(text, turns):
    def turn(number):
        call = {"function": {"name": text, "arguments": text}}
        reply = {"role": "assistant", "content": f"reply {number}", "tool_calls": [call]}
        return Turn.without_ids([{"role": text, "content": text}, reply], 1.0)

    scores = {text: math.nan}
    episode = Episode(text, 0, 0, tuple(map(turn, range(turns))), True, text, scores=scores)
    return EpisodeSet(text, [Item(text, [shown_episode(episode)])], 1)


def report(text):
    """A report with every section, and with `text` wherever a user's text can be."""
    problems = [PUSH_DOWN, PUSH_RIGHT, PUSH_LEFT, PUSH_RIGHT]

    def show(episode):
        return shown_episode(episode, last=last_state(ENV, episode, problems[episode.group]))

    boards = scored_set(
        "Held-out", played("Right", problems), played("Left", problems), False, show
    )
    test = {"difference": 0.1, "ci95": [-0.1, 0.3], "p_problems": 0.4, "p_seeds": None}
    group = {"runs": [text], "statuses": ["completed"], "mean": 0.5, "by_seed": [0.5], "n": 9}
    phase = {"name": text, "round": 1, "run": text, "proxy": solved(9), "adopted": True}
    own = summary(
        {"trained": solved(44), "base": solved(10), text: solved(60)},
        {"proxy": solved(50), "proxy_base": solved(12)},
        command=f"python -m flows.train_recipe {text}",
        warnings=[f"nothing to learn from {text}"],
        model_path=text,
        stages=[{"name": text, "digest": "c", "cached": False, "seconds": 3.0}],
        counts={"read": 9, "kept": 5, "unreadable": 0, "dropped": {"low_reward": 4}},
        unused_fields={text: 3},
        phases=[phase],
    )
    compared = summary(
        split="proxy",
        metric="solve_rate",
        groups=[
            group | {"versus_first": None},
            group | {"versus_first": test | {"verdict": "within noise"}, "changed": {text: [1, 2]}},
        ],
    )
    curves = {
        "proxy/solve_rate": [(40, 0.25)],
        "rollout/solve_rate": list(enumerate(FLAT, start=1)),
        "rollout/return": [(1, 0.0), (2, math.nan), (3, 2.0)],
        text: [(1, 1.0), (2, 3.0)],
    }
    lineage = [
        Artifact(digest="c" * 64, kind="checkpoint", parents=(), info={"step": 40}),
        Artifact(digest="s", kind="scores", parents=("c" * 64,), info={"score": solved(50)}),
    ]
    side = {"tokens": 2, "trained_tokens": 1, "pieces": [("context", text), ("trained", text)]}
    examples = [{"number": 1, "sides": [side, side]}]
    sets = [boards, chat(text, turns=20)]
    failed = summary(status="failed", stop_reason=f"{text}\n  line 3: {text}")
    return {
        "run": Report(f"{text}!", own, curves, lineage, sets, examples, legend_of(ENV)),
        "comparison": Report(text, compared),
        "failed": Report(text, failed),
    }


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    for name, text in {"plain": "plain", "long": LONG, "hostile": HOSTILE}.items():
        for kind, made in report(text).items():
            (folder / f"{name}-{kind}.html").write_text(made.html(), "utf-8")
    return folder


@pytest.fixture(scope="module")
def browser(pages):  # The episodes are played first, because Playwright takes the event loop.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def opened(browser, pages):
    faults = []

    def open_page(name="plain-run", width=1200, **options):
        size = {"width": width, "height": 900}
        page = browser.new_context(offline=True, viewport=size, **options).new_page()
        page.set_default_timeout(10_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda r: r.is_navigation_request() or faults.append(r.url))
        page.goto((pages / f"{name}.html").as_uri())
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert faults == []


def unfold(page):
    page.evaluate("document.querySelectorAll('details').forEach((d) => (d.open = true))")
    page.wait_for_selector(".canvas:not(:has(canvas))", state="detached")


def boards(page):
    return [board.get_attribute("aria-label") for board in page.locator(".board").all()]


def test_the_page_opens_with_the_verdict_the_command_and_the_warnings(opened):
    lines = [line for line in opened().inner_text("body").splitlines() if line]
    at = next(at for at, line in enumerate(lines) if line.startswith("Training raised"))
    assert at <= 3
    assert lines[at + 1 : at + 5] == [
        "python -m flows.train_recipe plain",
        "Warnings",
        "nothing to learn from plain",
        "The trained model does not beat the plain policy, which learns nothing.",
    ]


def test_a_failed_run_shows_its_whole_error(opened):
    page = opened("plain-failed")
    assert page.inner_text("#verdict") == "The run failed: plain."
    assert "line 3" in page.inner_text("#reason")


@pytest.mark.parametrize("kind", ["run", "comparison", "failed"])
def test_nothing_is_wider_than_a_phone(opened, kind):
    page = opened(f"long-{kind}", width=390)
    unfold(page)
    for at in range(page.locator("#set option").count() or 1):
        if at:
            page.select_option("#set", index=at)
        assert page.evaluate("document.documentElement.scrollWidth") == 390


@pytest.mark.parametrize("width", [390, 1200])
def test_a_22_percent_bar_fills_22_percent_of_a_track_that_is_on_the_screen(opened, width):
    row = opened(width=width).locator("#scores tr", has_text="held-out, trained")
    track, bar = (row.locator(part).bounding_box() for part in (".track", ".track i"))
    assert bar["width"] / track["width"] == pytest.approx(0.22, abs=0.005)
    assert bar["x"] == track["x"] and track["x"] + track["width"] <= width


def test_pointing_at_a_chart_gives_the_step_the_value_and_its_interval(opened):
    page = opened()

    def pointed_at(name, share):
        plot = page.locator(f"[data-name='{name}'] .u-over")
        plot.hover(position={"x": share * plot.bounding_box()["width"], "y": 20})
        return page.inner_text(f"[data-name='{name}'] .tooltip").splitlines()

    start = ["step 0", "6.0%", "95% interval 3.5% to 10.2%", "untrained, n = 200"]
    assert pointed_at("proxy/solve_rate", 0.05) == start
    assert pointed_at("rollout/solve_rate", 0.5)[:2] == ["step 20", f"{FLAT[19]:.1%}"]
    assert page.locator(".tooltip:visible").count() == 1


def test_a_flat_noisy_curve_looks_flat_on_axes_that_start_at_0(opened):
    page = opened()
    page.wait_for_selector("[data-name='rollout/solve_rate'] canvas")
    plot = page.locator("[data-name='rollout/solve_rate'] .canvas")
    scales = plot.evaluate("({plot}) => Object.values(plot.scales).map((s) => [s.min, s.max])")
    assert scales == [[0, 40], [0, 1]]


def test_the_viewer_filters_problems_by_what_training_did(opened):
    page = opened()
    filters = ["all 4", "fixed 2", "broken 1", "still failing 1", "still solved 0"]
    assert page.locator("#filters button").all_inner_texts() == filters
    for kind, numbers, results in [
        ("fixed", [2, 4], ["not solved", "solved"]),
        ("broken", [3], ["solved", "not solved"]),
        ("still failing", [1], ["not solved", "not solved"]),
    ]:
        page.click(f"#filters [value='{kind}']")
        titles = [f"problem {number}: {kind}" for number in numbers]
        assert page.locator("#item option").all_inner_texts() == titles
        assert page.locator(".side .badge").all_inner_texts() == results


@pytest.mark.parametrize("width", [390, 1200])
def test_both_models_boards_step_side_by_side_from_the_start_to_the_last_state(opened, width):
    page = opened(width=width)
    page.click("#filters [value=fixed]")
    assert boards(page) == [PUSH_RIGHT.text, "#######\n#__P√_#\n#######"]
    left, right = (board.bounding_box() for board in page.locator(".board").all())
    assert left["y"] == right["y"] and left["x"] + left["width"] < right["x"]
    assert page.locator(".board [data-is='box on target']").count() == 1
    assert "box on target" in page.inner_text("#legend")
    seen = []
    while page.is_enabled("#back"):
        page.click("#back")
        seen.append(boards(page)[1].split("\n")[1])
    assert seen == ["#__P√_#", "#_PXO_#", "#P_XO_#"]  # The trained model needed one move less.


def test_a_long_chat_shows_its_end_and_unfolds_its_middle(opened):
    page = opened()
    page.select_option("#set", index=1)
    assert "reply 19" in page.inner_text(".chat") and "reply 10" not in page.inner_text(".chat")
    page.click(".unfold")
    assert page.locator(".chat .assistant").count() == 20


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_and_marks_have_the_contrast_that_wcag_asks_for(opened, scheme):
    page = opened(color_scheme=scheme)
    unfold(page)
    least = page.evaluate(CONTRASTS)
    assert 4.5 <= least["text"] < 21 and 3 <= least["marks"] < 21
    assert opened("plain-failed", color_scheme=scheme).evaluate(CONTRASTS)["text"] >= 4.5


@pytest.mark.parametrize("kind", ["run", "comparison", "failed"])
def test_hostile_text_stays_text_even_with_no_content_policy(opened, kind):
    page = opened(f"hostile-{kind}", bypass_csp=True)
    unfold(page)
    if kind == "run":
        page.select_option("#set", index=1)
        page.locator("[data-name=phases] .canvas").press("ArrowRight")
        assert HOSTILE in page.inner_text(".chat")
    assert HOSTILE in page.inner_text("h1")
    assert (page.evaluate("window.hacked"), page.locator("img").count()) == (None, 0)
