# SPDX-License-Identifier: Apache-2.0
"""What a release sent to OpenSearch, which every later release must send on and read.

Each tests/fixtures/opensearch-VERSION has that release's index templates and its outbox files. The
files hold the documents of trace_fixture.py's traces, and of one call graph. replies.json.gz has
what that release's API made of them. After a change to the documents or the outbox, add one, and
keep the others:

    PYTHONPATH=tests /usr/bin/python3 tests/integration/fleet_fixture.py VERSION
"""

import gzip
import json
import shutil
import subprocess
import sys

from fleets import proxy
from harness import BUILD, Server, opensearch, scratch, wait_until
from harness.xhprof import Aggregator, profile
from planted_traces import US, give_to_httpd
from release_fixture import RETENTION, reply_of
from trace_fixture import DIRECTORY, RICH_ID, START, traces

PREFIX = "fixture"
GRAPH_ID = "from-the-outbox"
GRAPH = profile({"main()": 900, "main()==>render": (2, 700), "render==>query": (5, 400)})


def write(directory):
    templates = {}

    def take_only_templates(path, body):
        if not path.startswith("/_index_template/"):
            return 503, b""
        templates[path.rpartition("/")[2]] = json.loads(body)
        return 200, b"{}"

    state_dir = scratch.new_directory("fixture")
    with proxy(None, take_only_templates) as url:
        store = [url, f"prefix={PREFIX}"]
        subprocess.run([BUILD / "tests/integration/plant_traces", state_dir, str(1 << 30),
                        str(START * US), *store], check=True, text=True,
                       input="".join(json.dumps(one) + "\n" for one in traces()))
        give_to_httpd(state_dir)
        with Server("event", state_dir=state_dir, probe=False,
                    directives=f"XProfStore {' '.join(store)}") as server:
            assert Aggregator(server).collect(GRAPH_ID, GRAPH).status == 202
            wait_until(lambda: {"traces", "graphs"} <= {name.split("-")[1] for name in templates},
                       "the templates")
    for file in state_dir.glob("outbox-*/*.bulk1"):
        (directory / file.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, directory / file.relative_to(state_dir))
    (directory / "templates.json").write_text(json.dumps(templates, sort_keys=True) + "\n")


def state_with_outbox(directory):
    state_dir = scratch.new_directory("fixture")
    for outbox in directory.glob("outbox-*"):
        shutil.copytree(outbox, state_dir / outbox.name)
    give_to_httpd(state_dir)
    return state_dir


def write_replies(directory):
    window = f"after={START}&before={START + 3600}"
    paths = [f"/api/traces?after={START}&before={START + 3}", f"/api/overview?{window}",
             f"/api/flamegraph?{window}&output=collapsed", f"/api/traces/{RICH_ID}",
             f"/api/traces/{RICH_ID}/profile?output=json"]
    cluster = opensearch.shared()
    state_dir = state_with_outbox(directory)
    with Server("event", state_dir=state_dir, probe=False,
                directives=f"{RETENTION}XProfStore {cluster.url()} prefix={PREFIX}") as server:
        opensearch.await_sent(state_dir)
        cluster.call("POST", f"/{PREFIX}-*/_refresh")
        replies = json.dumps({path: reply_of(server, path) for path in paths})
    (directory / "replies.json.gz").write_bytes(gzip.compress(replies.encode(), mtime=0))


if __name__ == "__main__":
    scratch.create()
    try:
        write(DIRECTORY / f"opensearch-{sys.argv[1]}")
        write_replies(DIRECTORY / f"opensearch-{sys.argv[1]}")
    finally:
        opensearch.stop_shared()
        scratch.remove(scratch.path())
