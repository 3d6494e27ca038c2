"""The page of `tosac report`, in headless Chromium."""

import itertools
import time

import pytest

import tosa_operations as op
from browser import Browser
from reports import layers, report
from tosa_program import Program
from tosac_tools import ROOT
from tosac_tools.testing import skip_as_missing
from tosac_tools.tools import MissingToolError, is_full_run

CASES = ROOT / "tests/cases"
MLP = ROOT / "examples/mlp.mlir"
TABS = ("launches", "workspace", "stages", "counting", "graph")
SAMPLE = ("gpt_block_f16", "while_that_rotates_its_values", "cond_if_true", "scf_for_around_tosa")
MODELS = [
    path
    for path in sorted(CASES.glob("*/*/model.mlir"))
    if is_full_run() or path.parent.name in SAMPLE
]
BOX = "['x', 'y', 'right', 'bottom'].map((side) => e.getBoundingClientRect()[side])"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    try:
        browser = Browser(tmp_path_factory.mktemp("profile"))
    except MissingToolError as error:
        skip_as_missing(str(error))
    yield browser
    browser.close()


@pytest.fixture
def show(browser, tmp_path):
    """Opens a program's report. The page must raise nothing, and load nothing but itself."""
    url = (tmp_path / "report.html").as_uri()

    def show(program, *flags, address=""):
        data = report(program, tmp_path, *flags)
        start = time.monotonic()
        browser.open(url + address)
        return data | {"seconds to open": time.monotonic() - start}

    yield show
    browser.settle()
    assert browser.problems == []
    assert [each for each in browser.requests if not each.startswith("data:")] == [url]


def visit_all(browser):
    for tab in TABS:
        browser.click(f"#tab-{tab}")
        assert browser.each("[role=tabpanel]:not([hidden])", "e.id") == [tab]
    for level in ("Launches", "Computed"):
        browser.click("#graph button", level)


def selected(browser):
    return browser.texts("#status")[0]


def test_it_shows_what_became_of_a_small_program(browser, show):
    show(MLP, "--target", "cuda")
    assert browser.texts("h1") == ["mlp.mlir @main"]
    assert browser.texts("header .figures > *")[:2] == [
        "Operations99 computed",
        "Launches22 kernels",
    ]
    assert browser.texts(".card .name") == ["1 matmul_add_clamp_0", "2 softmax_1"]
    # 2 * 2 * 3 * 4 for the product, and for each of its 6 results a bias and two bounds.
    figures = ["FLOPs66", "Bytes read92 B", "Bytes written24 B"]
    assert browser.texts("#details .figures > *") == figures
    assert browser.texts(".sources .key") == ["matmul 15:14", "add 17:13", "clamp 18:11"]

    browser.click(".node", "exp")
    assert selected(browser) == "tosa.exp in launch 2, softmax_1"
    assert len(browser.texts(".edge.chosen")) == 3
    assert "softmax_1(" in browser.texts("#details .listing")[0]
    assert "matmul_add_clamp_0(" not in browser.texts("#details .listing")[0]
    browser.click(".operation .key", "reduce_sum")
    assert browser.texts(".node.chosen") == ["reduce_sum 1\xd72\xd71"]

    marked = """{
        const box = document.querySelector("#stages .mark").getBoundingClientRect();
        const text = [...document.querySelectorAll("#stages pre")].map((e) => e.textContent);
        const top = document.querySelector("#stages .sheet").getBoundingClientRect().y;
        const line = text.join("\\n").split("\\n")[Math.round((box.y - top) / box.height)];
        box.y > 0 && box.y < innerHeight && line;
    }"""
    for link, wanted in [
        ("in the IR", "tosa.reduce_sum"),
        ("fused IR", "func.func private @softmax_1("),
        ("gpu IR", "gpu.func @softmax_1("),
        ("whole file", "// softmax_1: reduce"),
    ]:
        browser.click("#details .link", link)
        assert wanted in browser.evaluate(marked)
        browser.click("#tab-graph")


def test_the_table_and_the_workspace_share_the_selection(browser, show):
    show(layers(3), address="#launches-3")
    assert browser.texts("tr.chosen td")[:2] == ["3", "matmul_tanh_add_0"]
    browser.click("th button", "Operations")
    assert browser.texts(".launches td:first-child") == list("246135")
    browser.click(".launches tbody tr")
    browser.click("#tab-workspace")
    assert len(browser.texts(".block")) == 5
    assert browser.texts("#workspace h3")[-1] == "Live at launch 2: 1 KiB"
    browser.click(".area")
    assert selected(browser).startswith(("launch 3", "launch 4"))


def test_it_works_by_keyboard(browser, show):
    show(layers(2))
    browser.press("Tab", "Tab")
    browser.type("reciprocal")
    assert browser.texts("#graph output") == ["2 found"]
    browser.press("Enter", "Enter")
    assert selected(browser) == "tosa.reciprocal in launch 4, softmax_1"
    browser.press(*["Tab"] * 4, "ArrowUp")
    assert selected(browser) == "tosa.reduce_sum in launch 4, softmax_1"
    browser.press("ArrowLeft")
    assert selected(browser) == "launch 3, matmul_tanh_add_0"
    browser.press("End")
    assert selected(browser) == "output 0"

    show(layers(2))
    browser.press("Tab", "ArrowRight", "Tab", "End", "ArrowUp")
    assert browser.texts("[aria-selected=true]") == ["Launches"]
    assert browser.texts("tr.chosen td")[0] == "3"


def test_the_graph_has_three_levels_of_detail(browser, show):
    show(layers(2))
    assert browser.texts(".node[data-fate=folded]") == ["transpose"] * 2
    browser.click("#graph button", "Computed")
    assert browser.texts(".node[data-fate=folded]") == []
    assert len(browser.texts(".node")) == 2 + 18
    browser.click("#graph button", "Launches")
    assert browser.texts(".node")[1:-1] == [
        f"{n} operations → 1\xd78\xd716 f32" for n in (3, 6, 3, 6)
    ]
    assert len(browser.texts(".edge")) == 5


@pytest.mark.parametrize("model", MODELS, ids=lambda path: path.parent.name)
def test_each_operation_is_drawn_inside_its_launch(browser, show, model):
    data = show(model)
    nodes = browser.each(".node rect", BOX)
    assert len(nodes) >= sum(each["fate"] != "constant" for each in data["operations"])
    for a, b in itertools.combinations(nodes, 2):
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]
    working = browser.each(".node:is([data-fate=computed], [data-fate=index]) rect", BOX)
    for card, site in zip(browser.each(".card rect", BOX), data["sites"], strict=True):
        inside = [it for it in working if card[1] < it[1] < card[3] and it[2] < card[2]]
        own = [data["operations"][number]["fate"] for number in site.get("operations", [])]
        assert len(inside) == len(own) - own.count("control")
    assert bool(browser.texts(".frame")) == any(it["kind"] != "site" for it in data["program"])
    visit_all(browser)


def test_names_stay_text(browser, show, tmp_path):
    name = "</script><b>"
    model = tmp_path / "<img src=x onerror=alert(1)><!--<script>&amp;\"'\u2028{data}.mlir"
    model.write_text(MLP.read_text().replace("@main", f'@"{name}"'))
    show(model, "--target", "cuda")
    visit_all(browser)
    browser.click("#details .link", "whole file")
    assert browser.texts("h1") == [f"{model.name} @{name}"]
    assert name in browser.evaluate("document.title")
    browser.click("#stages button", "tosa")
    assert f'@"{name}"' in browser.texts("#stages .listing")[0]
    assert browser.each("b, img, script", "e.type") == ["application/json", "module"]


def test_times_on_the_cpu_say_so(browser, show):
    show(MLP)
    assert "CPU" not in browser.texts("header")[0] + browser.texts("#details")[0]
    show(MLP, "--device", "sim", address="#launches")
    for part in ("header", "#details"):
        assert "nothing of a GPU" in browser.texts(part)[0]
    assert browser.texts("th")[-1] == "CPU time"
    assert "FLOP/s" not in browser.texts("#details")[0]


def test_a_program_with_no_launch_has_a_page(browser, show):
    assert show("func.func @main(%x: tensor<3xf32>) { return }")["sites"] == []
    visit_all(browser)
    assert browser.texts(".node") == ["input 0 3 f32"]


def test_dark_and_light_have_their_own_colours(browser, show):
    show(MLP)
    papers = []
    for scheme in ("dark", "light"):
        browser.prefer(scheme)
        papers += browser.each("body", "getComputedStyle(e).backgroundColor")
    assert papers == ["rgb(20, 24, 30)", "rgb(255, 255, 255)"]


def fan(count):
    """Many values that live until the end."""
    p = Program()
    x, kept = p.random("f32", 1, 8, 8), []
    for _ in range(count):
        kept.append(x := op.apply("tanh", op.matmul(x, x)))
    p.expect(op.concat(kept, 1))
    return p


@pytest.mark.parametrize(
    "make", [lambda n: layers(n // 10), lambda n: fan(n // 2)], ids=["deep", "wide"]
)
@pytest.mark.parametrize("count", [600, 5000] if is_full_run() else [600])
@pytest.mark.sampled(1)
def test_a_long_program_opens_quickly(browser, show, make, count):
    # Most of this is room for a busy machine.
    assert show(make(count))["seconds to open"] < count / 60
    assert len(browser.texts(".node")) > count
    visit_all(browser)
