"""Debian's Prometheus on loopback, with the shipped rules and the dashboard's queries."""

import json
import re
import urllib.parse
import urllib.request

from tests.support.outside import ROOT

DEPLOY = ROOT / "deploy"


def start_prometheus(lab, target):
    """Returns a function for PromQL. The server ends with the lab."""
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(DEPLOY / "alerts.yml")],
        "scrape_configs": [{"job_name": "ibmad", "static_configs": [{"targets": [target]}]}],
    }
    (lab.folder / "prometheus.yml").write_text(json.dumps(config))
    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"]
    server = lab.start("prometheus", ["prometheus", *options], lab.env | {"LD_PRELOAD": ""})
    lab.await_text("prometheus.log", "Server is ready", server)
    address = listening_on(lab, "prometheus")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def query(expression):
        url = f"http://{address}/api/v1/query?" + urllib.parse.urlencode({"query": expression})
        with opener.open(url) as reply:
            return json.load(reply)["data"]["result"]

    return query


def listening_on(lab, name):
    return re.search(r'"Listening on" address=(\S+)', (lab.folder / f"{name}.log").read_text())[1]


def dashboard_queries(instance, fabric=".*", local_port=""):
    """Each panel's, by its title, with the variables filled in as Grafana does."""
    text = (DEPLOY / "dashboard.json").read_text()
    for name, value in {
        "instance": instance,
        "fabric": fabric,
        "local_port": local_port,
        "__rate_interval": "1m",
    }.items():
        text = text.replace(f"${name}", value)
    return {panel["title"]: [target["expr"] for target in panel["targets"]] for panel in json.loads(text)["panels"]}
