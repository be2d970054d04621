"""The files under deploy/, checked by the tools that read them."""

import json
import os
import re
import subprocess
import sys
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

import pytest
import yaml
from hosts import free_port, program
from rig import Rig, wait_for

from depthgate_daemon import load_config
from depthgate_daemon.metrics import Metrics

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
RULES = yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"][0]["rules"]
PANELS = json.loads((DEPLOY / "grafana/dashboards/depthgate.json").read_text())["panels"]


def test_promtool_fires_every_alert_and_each_has_a_runbook_entry():
    for arguments in (["check", "config", "prometheus.yml"], ["test", "rules", "alerts.test.yml"]):
        subprocess.run([program("promtool"), *arguments], cwd=DEPLOY / "prometheus", check=True)
    cases = yaml.safe_load((DEPLOY / "prometheus/alerts.test.yml").read_text())["tests"]
    fired = {check["alertname"] for case in cases for check in case["alert_rule_test"] if check["exp_alerts"]}
    entries = set(re.findall(r"^### (Depthgate\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE))
    assert fired == entries == {rule["alert"] for rule in RULES}
    families = {family.name for family in Metrics().registry.collect()}
    for rule in RULES:
        assert rule["annotations"]["runbook"] == f"docs/runbook.md#{rule['alert'].lower()}"
        assert {re.sub("_(total|bucket)$", "", name) for name in re.findall(r"depthgate_\w+", rule["expr"])} <= families


def test_systemd_accepts_the_unit_and_finds_it_confined(tmp_path):
    unit = tmp_path / "depthgate.service"
    unit.write_text(
        (DEPLOY / "systemd" / unit.name).read_text().replace("/opt/depthgate/bin/depthgate", sys.executable)
    )
    verified = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    assert verified.returncode == 0 and unit.name not in verified.stderr, verified.stderr
    subprocess.run([program("systemd-analyze"), "security", "--offline=true", "--threshold=20", unit], check=True)


def test_compose_needs_no_variable_and_publishes_the_console_on_loopback_alone():
    text = (DEPLOY / "docker/compose.yaml").read_text()
    http = load_config(DEPLOY / "docker/config.toml").http
    assert http.host == "0.0.0.0" and ":?" not in text
    assert yaml.safe_load(text)["services"]["depthgate"]["ports"] == [f"127.0.0.1:{http.port}:{http.port}"]


def test_grafana_keeps_a_random_password_unless_it_is_given_one(tmp_path):
    *shell, script = yaml.safe_load((DEPLOY / "docker/compose.yaml").read_text())["services"]["grafana"]["entrypoint"]
    script = script.replace("$$", "$").replace("/run.sh", "printenv GF_SECURITY_ADMIN_PASSWORD")

    def password(given):
        variables = {"GF_PATHS_DATA": str(tmp_path), "GF_SECURITY_ADMIN_PASSWORD": given, "PATH": os.defpath}
        return subprocess.check_output([*shell, script], env=variables, text=True).strip()

    assert password("mine") == "mine"
    assert len(password("")) == 24 and password("") == (tmp_path / "admin-password").read_text().strip()


@pytest.mark.parametrize("kind", ["systemd", "docker", "kubernetes"])
def test_each_config_loads(kind):
    assert load_config(DEPLOY / kind / "config.toml").metrics.port == 9478


def test_the_containers_arguments_are_ones_that_depthgate_takes(rig):
    files = [*(DEPLOY / "kubernetes").glob("*.yaml"), DEPLOY / "docker/compose.yaml"]
    lists = {found for file in files for found in re.findall(r"\[(?:run|worker), [^]]+]", file.read_text())}
    assert len(lists) == 2
    for arguments in lists:
        assert rig.run(*yaml.safe_load(arguments), "--help").status == 0


@pytest.fixture
def scraped_demo(tmp_path, private_sockets):
    """A function that asks a real Prometheus, which scrapes the demo under the deployed config."""
    with closing(Rig(tmp_path, "default")) as rig:
        target, port = free_port(), free_port()
        demo = rig.start("demo", "--people", 2, "--metrics-port", target, "--json")
        config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
        config["global"]["scrape_interval"] = "500ms"
        config["rule_files"] = [str(DEPLOY / "prometheus" / file) for file in config["rule_files"]]
        config["scrape_configs"][0]["static_configs"] = [{"targets": [f"127.0.0.1:{target}"]}]
        (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
        options = ["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", f"--web.listen-address=127.0.0.1:{port}"]

        def ask(query):
            assert demo.process.poll() is None, demo.err
            with suppress(ConnectionError), closing(HTTPConnection("127.0.0.1", port)) as connection:
                connection.request("GET", f"/api/v1/query?{urlencode({'query': query})}")
                if (response := connection.getresponse()).status != 503:
                    answer = json.load(response)
                    assert response.status == 200, answer
                    return [series for series in answer["data"]["result"] if series["value"][1] != "NaN"]
            return []

        with subprocess.Popen([program("prometheus"), *options], cwd=tmp_path) as prometheus:
            try:
                yield ask
            finally:
                prometheus.kill()
                demo.process.terminate()
                demo.wait()


def test_every_dashboard_query_has_data_and_no_label_names_a_person(scraped_demo):
    wait_for(lambda: scraped_demo("sum(increase(depthgate_decisions_total[1m])) > 0"))
    queries = [target["expr"] for panel in PANELS for target in panel["targets"]]
    assert len(queries) > 20
    for query in queries:
        filled = re.sub(r"\$(instance|sensor)", ".*", query).replace("$__rate_interval", "1m")
        assert wait_for(lambda filled=filled: scraped_demo(filled)), query
    assert "sim-0" not in json.dumps(scraped_demo('{job="depthgate"}'))
