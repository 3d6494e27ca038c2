"""`tosac disasm` in its three forms, and what it and `inspect` make of damaged files."""

import contextlib
import os
import pty
import random
import re
import subprocess
from html.parser import HTMLParser

import pytest

from spirv_files import (
    NAMES,
    assemble,
    bytes_of,
    compile_bundle,
    disassemble,
    glslang,
    refusal,
    spirv_bundle,
    words_of,
)
from tosac_tools.program import tosac
from tosac_tools.tools import tosac_path

COLOUR = re.compile("\x1b\\[([0-9]+)m")
# spirt reads the first, and the second gets a listing.
IN_BOTH_NOTATIONS = ["kernel", "specialized"]
TAGS = {"html", "head", "meta", "title", "style", "body", "h2", "pre", "a", "span"}
MARKUP = "</pre><script>alert('&amp;')</script> x=\"y"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.ids, self.links, self.text, self.is_code = set(), [], [], "", False
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.is_code |= tag == "pre"
        assert {name for name, _ in attributes} <= {"class", "id", "href", "lang", "charset"}
        self.ids += [value for name, value in attributes if name == "id"]
        self.links += [value for name, value in attributes if name == "href"]

    def handle_endtag(self, tag):
        self.is_code &= tag != "pre"

    def handle_data(self, data):
        self.text += data if self.is_code else ""

    def check(self):
        assert self.tags <= TAGS
        assert len(self.links) > len(self.ids) == len(set(self.ids))
        assert set(self.links) == {f"#{id}" for id in self.ids}


def renamed(path, name):
    """Gives the function `main` another debug name."""
    quoted = name.replace('"', '\\"')
    text = disassemble(path)
    assert 'OpName %main "main"' in text
    return assemble(text.replace('OpName %main "main"', f'OpName %main "{quoted}"'), path)


@pytest.mark.parametrize("vulkan", ["1.1", "1.2"])
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("kernel", ["`exchange`", "`arg0_dim1`", "OpGroupNonUniformShuffleXor", "Sqrt", "SpecId"]),
        ("resources", ["`picture`", "OpImageWrite", "OpSwitch", "PushConstant"]),
    ],
)
def test_spirt_prints_debug_names(tmp_path, name, words, vulkan):
    path = glslang(name, tmp_path, vulkan=vulkan)
    text = tosac("disasm", path)
    assert text.startswith("module.dialect")
    assert [word for word in words if word not in text] == []
    assert tosac("disasm", path) == text


@pytest.mark.parametrize("vulkan", ["1.0", "1.3"])
def test_a_listing_stands_in_for_spirt(tmp_path, vulkan):
    path = glslang("specialized", tmp_path, vulkan=vulkan)
    text = tosac("disasm", path)
    assert "plain listing since spirt does not read OpSpecConstantOp" in text.splitlines()[0]
    opcodes = re.compile(r"^ *(?:%\S+ = )?(Op\w+)", re.MULTILINE)
    assert opcodes.findall(text) == opcodes.findall(disassemble(path))
    assert re.search(r"^%SCALE = OpSpecConstant %\d+ 0\.1$", text, re.MULTILINE)
    assert re.search(r"OpExtInst %\d+ %\d+ Sqrt %\d+", text)


@pytest.mark.parametrize("name", IN_BOTH_NOTATIONS)
def test_each_kind_of_token_has_its_colour(tmp_path, name):
    path = glslang(name, tmp_path)
    coloured = tosac("disasm", path, "--color", "always")
    assert COLOUR.sub("", coloured) == tosac("disasm", path) != coloured
    kinds = ["OpControlBarrier", "Workgroup", "0.1", '"main"', "gl_"]
    found = [re.findall(f"\x1b\\[(\\d+)m[^\x1b]*{re.escape(word)}", coloured)[-1] for word in kinds]
    assert len(set(found) - {"0"}) == len(kinds), found


def on_a_terminal(*words, **variables):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | variables
    output = b""
    with subprocess.Popen([tosac_path(), *words], stdout=theirs, env=environment) as process:
        os.close(theirs)
        # Linux reports the end of a terminal's output as an error.
        with contextlib.suppress(OSError):
            while more := os.read(ours, 1 << 16):
                output += more
    os.close(ours)
    assert process.returncode == 0
    return output.decode()


def test_a_terminal_gets_colour_unless_declined(tmp_path):
    path = glslang("kernel", tmp_path)
    assert COLOUR.search(on_a_terminal("disasm", path))
    assert not COLOUR.search(on_a_terminal("disasm", path, "--color", "never"))
    assert not COLOUR.search(on_a_terminal("disasm", path, NO_COLOR="1"))
    assert on_a_terminal("disasm", path, "-o", tmp_path / "text") == ""
    assert (tmp_path / "text").read_text() == tosac("disasm", path)


@pytest.mark.parametrize("name", IN_BOTH_NOTATIONS)
def test_a_page_links_ids_and_keeps_names_as_text(tmp_path, name):
    path = renamed(glslang(name, tmp_path), MARKUP).rename(tmp_path / "<b>.spv")
    page = Page(tosac("disasm", path, "--html"))
    page.check()
    assert page.text == tosac("disasm", path)
    assert MARKUP[:-2] in page.text
    assert ("plain listing" in page.text) == (name == "specialized")


@pytest.mark.parametrize("command", ["disasm", "inspect"])
def test_a_name_cannot_command_the_terminal(tmp_path, command):
    path = glslang("kernel", tmp_path)
    assemble(disassemble(path).replace('"exchange"', '"a\x1b[2J\nb"'), path)
    text = tosac(command, path)
    assert "\x1b" not in text
    assert "a\\u{1b}[2J\\nb" in text


def test_a_bundle_gives_each_of_its_modules(tmp_path):
    bundle = spirv_bundle(tmp_path)
    manifest = bundle / "manifest.json"
    glslang("resources", bundle)
    manifest.write_text(manifest.read_text().replace('.spv"]', '.spv", "resources.spv"]'))
    files = ["kernel.spv", "resources.spv"]
    each = [f"// {file}\n" + tosac("disasm", bundle / file) for file in files]
    assert tosac("disasm", bundle) == "\n".join(each)
    Page(tosac("disasm", bundle, "--html")).check()

    (bundle / "kernel.spv").write_bytes(b"")
    for command in ["disasm", "inspect"]:
        assert "kernel.spv: invalid SPIR-V" in refusal(command, bundle)


def test_other_input_is_refused_and_output_left_alone(tmp_path):
    output = tmp_path / "text"
    output.write_text("earlier")
    assert "holds no SPIR-V" in refusal("disasm", compile_bundle(tmp_path), "-o", output)
    assert "not SPIR-V" in refusal("disasm", tmp_path / "add.mlir", "-o", output)
    assert "cannot read" in refusal("disasm", tmp_path / "missing.spv", "-o", output)
    assert output.read_text() == "earlier"


def from_standard_input(command, data):
    return subprocess.run([tosac_path(), command, "-"], input=data, capture_output=True, timeout=60)


@pytest.mark.parametrize("command", ["disasm", "inspect"])
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.sampled(2)
def test_damaged_files_give_one_line_of_error(tmp_path, name, command):
    words, draw = words_of(glslang(name, tmp_path)), random.Random(name + command)
    one_error = re.compile(rb"error: <stdin>: (invalid SPIR-V|unsupported|over a limit): .*\n")
    for length in [0, 20, *draw.sample(range(0, 4 * len(words), 2), 10)]:
        done = from_standard_input(command, bytes_of(words)[:length])
        assert (done.returncode, done.stdout) == (1, b""), length
        assert one_error.fullmatch(done.stderr), (length, done.stderr)

    # Many changes leave a module that can still be read.
    statuses = set()
    for at in draw.sample(range(len(words)), 30):
        word = draw.choice([0, 2**32 - 1, draw.choice(words), words[at] ^ 1 << draw.randrange(32)])
        done = from_standard_input(command, bytes_of([*words[:at], word, *words[at + 1 :]]))
        statuses.add(done.returncode)
        is_clean = one_error.fullmatch(done.stderr) if done.returncode else not done.stderr
        assert is_clean, (at, word, done.stderr)
    assert statuses == {0, 1}
