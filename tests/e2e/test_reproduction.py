"""`check` takes a failure as evidence only for the error at that very node, whatever the nodes are called."""

import pytest
from conftest import HEADER, NO_GPU

FUNCTION = """<domain: "custom", opset_import: ["" : 17]> F (v) => (w) {{
    to = Constant<value_ints = [99]>() {} w = Reshape(v, to) }}"""


@pytest.fixture
def errors(onnxvet, save_model):
    def run(model):
        findings = onnxvet.json("check", save_model(HEADER + model), status=1, env=NO_GPU)["findings"]
        return {
            (finding["id"], finding["node"], "reproduced" in finding["evidence"])
            for finding in findings
            if finding["severity"] == "error"
        }

    return run


@pytest.mark.parametrize("node", ["Foo(x)", "Relu<foo = 1>(x)"])
def test_a_refusal_at_load_reproduces_an_invalid_node(errors, node):
    assert errors(f"(float[2] x) => (float[2] y) {{ [a] y = {node} }}") == {("invalid-model", "a", True)}


def test_a_node_of_the_same_name_in_a_subgraph_is_another_node(errors):
    found = errors("""(float[4] x) => (float[A,B] y)
        <int64 n = {1}, bool go = {1}, float[1] far = {90}, int64[2] to = {7, 3}> {
        r = Sqrt(far) i = Cast<to=7>(r)
        [loop] z = Loop(n, go) <body = b (int64 t, bool c) => (bool d, float[1] g) {
            d = Identity(c) [n1] g = Gather(x, i) }>
        [n1] y = Reshape(z, to) }""")
    assert found == {("shape-contradiction", "n1", False), ("cpu-failure", "loop/body/n1", False)}


@pytest.mark.parametrize("name", ['["/enc/Reshape_1"]', ""])
def test_a_failure_in_a_function_reproduces_only_its_own_error(errors, name):
    found = errors(
        """(float[4] x) => (float[A,B] y) <int64[2] to = {7, 3}> {
        [call] z = custom.F(x) s = ReduceSum<keepdims=0>(z) t = Add(x, s) ["/head/Reshape"] y = Reshape(t, to) }"""
        + FUNCTION.format(name)
    )
    assert {(node.startswith("call/"), reproduced) for _, node, reproduced in found} == {(True, True), (False, False)}
