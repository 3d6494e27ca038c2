"""Loops that run ahead of their conditions, and calls that show each round."""

import json
import threading

import numpy as np
import pytest

import tosac
from tosac_tools.testing import skip_as_missing

WIDTH, END = 256, 1

# As a decoder does, it writes a row of a cache and a token in each round, and stops at an end
# token. A token is followed by the table's entry for it. It also sums the tokens, and asserts that
# none is END.
TEXT = """!one = tensor<1x1xi32>
!cell = tensor<1x1x1xi32>
!table = tensor<1x64x1xi32>
!tokens = tensor<1x32x1xi32>
!row = tensor<1x1x256xi32>
!cache = tensor<1x2048x256xi32>
tosa.variable @cache : !cache
func.func @generate(%first: !one, %start: !one, %table: !table) -> (!tokens, !one, !one, !cell) {
  %c0 = arith.constant 0 : index
  %one = "tosa.const"() <{values = dense<1> : !one}> : () -> !one
  %zero = "tosa.const"() <{values = dense<0> : !one}> : () -> !one
  %none = "tosa.const"() <{values = dense<0> : !tokens}> : () -> !tokens
  %cell = tosa.const_shape {values = dense<1> : tensor<3xindex>} : () -> !tosa.shape<3>
  %flat = tosa.const_shape {values = dense<1> : tensor<2xindex>} : () -> !tosa.shape<2>
  %wide = tosa.const_shape {values = dense<[1, 1, 256]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %last:4 = tosa.while_loop (%all = %none, %at = %start, %sum = %zero, %token = %first)
      : (!tokens, !one, !one, !one) -> (!tokens, !one, !one, !one) {
    %goes_on = tosa.greater %token, %one : (!one, !one) -> tensor<1x1xi1>
    tosa.yield %goes_on : tensor<1x1xi1>
  } do {
  ^bb0(%all: !tokens, %at: !one, %sum: !one, %token: !one):
    %own = tensor.extract %token[%c0, %c0] : !one
    %end = arith.constant 1 : i32
    %is_real = arith.cmpi ne, %own, %end : i32
    cf.assert %is_real, "a round after the end"
    %value = tosa.reshape %token, %cell : (!one, !tosa.shape<3>) -> !cell
    %row = tosa.tile %value, %wide : (!cell, !tosa.shape<3>) -> !row
    %old = tosa.variable_read @cache : !cache
    %new = tosa.scatter %old, %at, %row : (!cache, !one, !row) -> !cache
    tosa.variable_write @cache, %new : !cache
    %found = tosa.gather %table, %token : (!table, !one) -> !cell
    %more = tosa.scatter %all, %at, %found : (!tokens, !one, !cell) -> !tokens
    %next = tosa.reshape %found, %flat : (!cell, !tosa.shape<2>) -> !one
    %then = tosa.add %at, %one : (!one, !one) -> !one
    %total = tosa.add %sum, %token : (!one, !one) -> !one
    tosa.yield %more, %then, %total, %next : !tokens, !one, !one, !one
  }
  %most = tosa.reduce_max %last#0 {axis = 1 : i32} : (!tokens) -> !cell
  %less = tosa.sub %last#0, %most : (!tokens, !cell) -> !tokens
  %again = tosa.gather %less, %last#3 : (!tokens, !one) -> !cell
  return %last#0, %last#1, %last#2, %again : !tokens, !one, !one, !cell
}
func.func @peek(%at: tensor<1x32xi32>) -> tensor<1x32x256xi32> {
  %cache = tosa.variable_read @cache : !cache
  %rows = tosa.gather %cache, %at : (!cache, tensor<1x32xi32>) -> tensor<1x32x256xi32>
  return %rows : tensor<1x32x256xi32>
}"""
TABLE = np.int32([n // 2 if n % 2 == 0 else 3 * n + 1 for n in range(64)]).reshape(1, 64, 1)


def arguments(first, start=2):
    return np.int32([[first]]), np.int32([[start]]), TABLE


def rounds_of(first, start=2):
    """The tokens, the position and the sum after each number of rounds, and the cache's column."""
    tokens, column, total, token = np.zeros((1, 32, 1), np.int32), np.zeros(32), 0, first
    states = [([tokens.copy(), [[start]], [[0]]], column.copy())]
    while token != END:
        at = start + len(states) - 1
        column[at], total, token = token, total + token, TABLE[0, token, 0]
        tokens[0, at] = token
        states.append(([tokens.copy(), [[at + 1]], [[total]]], column.copy()))
    return states


def assert_state(program, results, state):
    np.testing.assert_equal(list(results[:3]), state[0])
    (rows,) = program.entry("peek")(np.arange(32, dtype=np.int32)[None])
    np.testing.assert_equal(rows[0], state[1][:, None].repeat(WIDTH, 1))


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streaming") / "bundle"
    tosac.compile(TEXT, device="sim").save(folder)
    return folder


@pytest.fixture(params=["0", "always"])
def ahead(request, monkeypatch):
    monkeypatch.setenv("TOSAC_RUN_AHEAD", request.param)
    return request.param == "always"


def test_the_loop_is_marked_and_copies_no_cache(bundle):
    program = json.loads((bundle / "manifest.json").read_text())["program"]
    (loop,) = [step["while"] for step in program if "while" in step]
    assert loop["kind"] == "runs_ahead"
    copies = [step["copy"] for step in program + loop["before"] + loop["body"] if "copy" in step]
    assert all(copy["bytes"] <= 4 for copy in copies), copies


@pytest.mark.parametrize("first", [END, 2, 7])
def test_a_round_after_the_end_changes_nothing(first, bundle, ahead):
    program = tosac.load(bundle, "sim")
    assert_state(program, program(*arguments(first)), rounds_of(first)[-1])


def assert_streams(program):
    shown, states = [], rounds_of(7)
    results = program.run_streaming(
        *arguments(7), watch=(0, 1, 2), on_round=lambda *all: shown.append(all) or 5
    )
    np.testing.assert_equal(shown, [(n, *it[0]) for n, it in enumerate(states)][1:])
    assert_state(program, results, states[-1])


def test_each_round_is_shown(bundle, ahead):
    assert_streams(tosac.load(bundle, "sim"))


def test_on_vulkan(ahead):
    try:
        program = tosac.compile(TEXT, device="vulkan")
    except tosac.Error as error:
        if error.kind != "unavailable":
            raise
        skip_as_missing(str(error))
    assert_streams(program)


def test_a_stop_ends_the_loop_after_the_rounds_that_are_queued(bundle, ahead):
    program = tosac.load(bundle, "sim")
    results = program.run_streaming(*arguments(7), watch=[1], on_round=lambda _, at: at == 5)
    assert_state(program, results, rounds_of(7)[3 + ahead])


def test_the_function_runs_on_the_callers_thread_and_may_raise(bundle):
    program, threads = tosac.load(bundle, "sim"), []

    def calls_again(_):
        threads.append(threading.current_thread())
        program.entry("peek")(np.zeros((1, 32), np.int32))

    with pytest.raises(tosac.Error, match="from its own `on_round`"):
        program.run_streaming(*arguments(7), watch=(), on_round=calls_again)
    assert threads == [threading.current_thread()]
    assert_streams(program)


def test_what_cannot_be_watched_is_named(bundle):
    program = tosac.load(bundle, "sim")
    for watch, words in [([0, 3], "output 3 of @generate cannot be"), ([4], "no output 4")]:
        with pytest.raises(tosac.Error, match=words):
            program.run_streaming(*arguments(7), watch=watch, on_round=print)
    with pytest.raises(tosac.Error, match="@peek has no loop"):
        program.entry("peek").run_streaming(np.zeros((1, 32), np.int32), watch=(), on_round=print)
