"""The HTML report, in a real browser."""

import html
import json
import re
import shutil
import subprocess
from pathlib import Path

import onnx
import pytest

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
EXAMPLE = Path(__file__).resolve().parents[2] / "examples/gated_block.onnxtxt"
MARKUP = '</script><!--<script><img src=x onerror="window.ran=1">\'$(true)&amp;'

pytestmark = pytest.mark.skipif(BROWSER is None, reason="needs Chromium")

HELPERS = """
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((element) => element.textContent);
const type = (words) => { all("#filter")[0].value = words; all("#filter")[0].dispatchEvent(new Event("input")); };
"""


def in_browser(page, steps):
    """Opens `page`, runs the function body `steps` in it, and returns what that returns."""
    probe = page.with_name("probe.html")
    answer = f"document.title = JSON.stringify((() => {{ {HELPERS} {steps} }})());"
    probe.write_text(f"{page.read_text()}<script>{answer}</script>")
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
    command = [BROWSER, *flags, f"--user-data-dir={page.parent / 'profile'}", probe.as_uri()]
    document = subprocess.run(command, capture_output=True, text=True, check=True, timeout=200).stdout
    return json.loads(html.unescape(re.search("<title>(.*?)</title>", document)[1]))


def test_markup_in_names_stays_text(onnxvet, save_model, tmp_path):
    model = onnx.parser.parse_model(EXAMPLE.read_text())
    for node in model.graph.node:
        node.name += MARKUP
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "<b>N"
    flags = ("--target", "ort-cuda", "--fuse", "always", "--device", "cpu", "--report", "r.html")
    report = onnxvet.json(save_model(model, "<i>.onnx"), "out.onnx", *flags)
    seen = in_browser(
        tmp_path / "r.html",
        """return {ran: window.ran ?? 0, foreign: all("img, i, [src], [href]").length, verdict: texts("#verdict h2"),
                   where: texts(".where"), pictures: all("figure svg").length, flags: texts("dd code"),
                   drawn: texts("svg .node text:first-of-type"), operators: texts("#operators td:first-child")};""",
    )
    assert (seen["ran"], seen["foreign"]) == (0, 0)
    assert seen["verdict"] == ["Verified, CPU only"]
    assert f"conv{MARKUP}, norm{MARKUP}" in seen["where"]
    assert seen["pictures"] >= 3
    assert "--disable fuse-conv/add-activation" in seen["flags"]
    assert {"BatchNormalization", "Conv"} <= set(seen["drawn"]) & set(seen["operators"])
    # The flag, pasted into a shell, is the key and nothing else.
    flag = next(flag for flag in seen["flags"] if flag.startswith("--reject"))
    words = subprocess.run(["sh", "-c", f"printf '%s\\n' {flag}"], capture_output=True, text=True, check=True)
    assert words.stdout.splitlines() == ["--reject", report["rewrites"][0]["key"]]


def test_assumptions_are_shown_as_text(onnxvet, save_model, tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 17]>
        g (float[n] x, float[n] z) => (float[n] y) { s = Shape(z) r = Reshape(x, s) y = Sin(r) }""")
    model.graph.node[1].name = MARKUP
    for port in model.graph.input:
        port.type.tensor_type.shape.dim[0].dim_param = MARKUP
    onnxvet(save_model(model), "out.onnx", "--trust-dim-names", "--no-validate", "--report", "r.html")
    foreign, condition, rules, nodes = in_browser(
        tmp_path / "r.html", """return [all("img").length, ...texts("#assumptions p, #assumptions dd")];"""
    )
    assert foreign == 0
    assert condition.endswith(MARKUP)
    assert "clean/reshape" in rules
    assert MARKUP in nodes


def test_ten_thousand_rewrites_are_paged_and_filtered(onnxvet, save_model, tmp_path):
    steps = "".join(f"[copy_{i}_] c{i} = Identity (v{i}) v{i + 1} = Sin (c{i})\n" for i in range(10_000))
    model = save_model('<ir_version: 8, opset_import: ["" : 17]> g (float[4] v0) => (float[4] v10000) {' + steps + "}")
    onnxvet(model, "out.onnx", "--no-validate", "--report", "r.html")
    seen = in_browser(
        tmp_path / "r.html",
        """const seen = {elements: all("*").length, rows: all("details").length, count: texts("#count")};
           all("#more")[0].click();
           seen.more = all("details").length;
           type("COPY_9876_ identity");
           return {...seen, found: texts(".where"), pictures: all("figure svg").length};""",
    )
    assert (seen["rows"], seen["more"], seen["count"]) == (100, 200, ["10,000 of 10,000"])
    assert seen["elements"] < 2000
    assert seen["found"] == ["copy_9876_"]
    assert seen["pictures"] >= 1


def test_a_folder_has_one_page(onnxvet, tmp_path):
    (tmp_path / "export").mkdir()
    for name in ("<img src=x>.onnx", "b.onnx"):
        onnx.save(onnx.parser.parse_model(EXAMPLE.read_text()), tmp_path / "export" / name)
    (tmp_path / "export/c.onnx").touch()
    onnxvet("export", "out", "--device", "cpu", "--report", "r.html", status=2)
    foreign, rows, title = in_browser(
        tmp_path / "r.html", """return [all("img").length, texts("#folder td:last-child"), texts("#title")[0]];"""
    )
    assert foreign == 0
    assert rows[:2] == ["verified, CPU only"] * 2
    assert "the file is empty" in rows[2]
    assert title.startswith("export/<img src=x>.onnx")


def test_the_error_is_plotted_along_the_model(onnxvet, save_model, tmp_path):
    model = onnx.parser.parse_model(EXAMPLE.read_text())
    next(node for node in model.graph.node if node.name == "conv").name = MARKUP
    flags = ("--fp16", "--keep-node", "*img*", "--device", "cpu", "--report", "r.html")
    steps = onnxvet.json(save_model(model), "out.onnx", *flags)["precision"]["steps"]
    seen = in_browser(
        tmp_path / "r.html",
        """const plot = all("svg.plot")[0], band = all("svg.plot rect")[0].getBoundingClientRect();
           plot.onpointermove({clientX: band.left + 1});
           return {ran: window.ran ?? 0, points: all("svg.plot polyline")[0].points.length, pointed: texts("#pointed"),
                   reasons: texts("#precision dt")};""",
    )
    assert 0 < steps[-1]["error"] < 0.01
    assert (seen["ran"], seen["points"]) == (0, sum(step["error"] is not None for step in steps))
    assert "float32 (user)" in seen["pointed"][0]
    assert MARKUP in seen["pointed"][0]
    assert "1 in float32, user" in seen["reasons"]
