"""The page in Chromium, and the graph in Graphviz."""

import json
import subprocess

from tests.support.outside import need

NASTY = '</title></svg><script>document.title="x"</script>"\\N&lt;'


def test_a_healthy_fabric_and_one_that_was_not_read(show, small):
    assert show(small).inner_text("h1") == "OK"
    for node in small.network.nodes:
        node.silent = True
    assert show(small).inner_text("h1") == "UNKNOWN"


def test_graphviz_reads_the_graph_and_a_name_stays_text(demo):
    need("dot")
    demo["node11"].description = NASTY.encode()
    text = demo.run("discover", "--dot").out
    graph = json.loads(subprocess.run(["dot", "-Tjson"], input=text, capture_output=True, text=True, check=True).stdout)
    drawn = [step["text"] for item in graph["objects"] for step in item.get("_ldraw_", ()) if "text" in step]
    assert (len(drawn), len(graph["edges"]), NASTY in drawn) == (42, 47, True)
