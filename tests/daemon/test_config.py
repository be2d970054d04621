import re
from dataclasses import asdict
from pathlib import Path

import pytest

from depthgate.decision import DEFAULT_STRANGER_RATE
from depthgate.errors import InputError
from depthgate.stages import Zone
from depthgate.tracking import Patience
from depthgate_daemon.config import Config, MetricsConfig, ZoneConfig, load_config
from depthgate_daemon.metrics import Metrics
from depthgate_daemon.supervision.monitoring import monitored

DOCS = Path(__file__).parents[2] / "docs"


def load(tmp_path, text, **overrides):
    (tmp_path / "door.toml").write_bytes(text.encode())
    return load_config(tmp_path / "door.toml", **overrides)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stranger-rate = 0.01", "unknown key 'stranger-rate'; did you mean 'stranger_rate'"),
        ("[Workers]", "unknown key 'Workers'; did you mean 'workers'"),
        ('[[sensors]]\nname = "a"\ncamera = "x"\nzone.colour = 1', "sensors[1].zone: unknown key 'colour'"),
        ('[sensors]\nname = "a"', "[[sensors]]"),
        ("stranger_rate = 5", "stranger_rate: Input should be less than or equal to 0.1, not 5"),
        ("stranger_rate = nan", "stranger_rate"),
        ("version = 2", "version: Input should be 1"),
        ("[workers]\nmatching = 2", "no worker serves registration or occlusion"),
        ('[[sensors]]\nname = "a"', "either camera or replay"),
        ('sensors = [{name = "a", camera = "x"}, {name = "a", camera = "x"}]', "two sensors are named 'a'"),
        ("[workers]\nstranger_rate = 0.01", "it belongs at the top of the file"),
        ('sensors = [{name = "a", camera = "x", zone = {near_mm = 0.3, far_mm = 1}}]', "in millimetres"),
        ('mqtt.host = "mqtt://localhost"', "an IP address alone"),
        ('mqtt.host = "localhost:1883"', "an IP address alone"),
        ("method = default", "not valid TOML"),
        ("x = " + "[" * 5000, "not valid TOML"),
        ("a" + ".a" * 200_000 + " = 1", "at most 16 dots"),
        ("[" + '"a".' * 100_000 + "a]", "at most 16 dots"),
        ("x = {" + "'#'." * 100_000 + "a = 1}", "at most 16 dots"),
        ("stranger_rate = " + "9" * 5000, "at most 100 characters"),
        ("workers.pooled = 0x" + "f_" * 5000 + "f", "at most 100 characters"),
        ("stranger_rate = " + "9" * 90, "stranger_rate"),
        ('x = "' + "\\" * 200_001, "not valid TOML"),
        ('sensors = [{name = "a", external = true, camera = "x"}]', "camera is set where it runs"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_named_with_its_file(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"door\.toml: .*{re.escape(message)}"):
        load(tmp_path, text)


def test_paths_are_beside_the_file_and_options_win(tmp_path):
    text = '\ufeffgallery = "g.db"\r\nmodel = "m.npz"\r\n[[sensors]]\r\nname = "a"\r\nreplay = "scans"\r\n'
    config = load(tmp_path, text)
    assert config.location.database == tmp_path / "g.db"
    assert (config.model, config.sensors[0].replay) == (tmp_path / "m.npz", (tmp_path / "scans",))
    other = load(tmp_path, text, gallery="h.db", method="thesis")
    assert (other.location.database, other.method, other.model) == (Path.cwd() / "h.db", "thesis", None)


def test_dots_and_digits_in_text_and_comments_count_toward_no_limit(tmp_path):
    long = "1." * 200
    text = f"# it's {long}\ngallery = \"a\\\"{long[:90]}\" # {long}\nmodel = '''{long}'''\nmethod = '{long}'\n"
    assert load(tmp_path, text).method == long


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_any_line_ending_is_read(tmp_path, ending):
    assert load(tmp_path, f"[retries]{ending}free_failures = 4{ending}").retries.free_failures == 4


def test_defaults_are_those_of_the_library():
    """They are written again in the config, which must load without NumPy."""
    assert Config().stranger_rate == DEFAULT_STRANGER_RATE
    assert asdict(Patience()).items() <= Config().approach.model_dump().items()
    assert (ZoneConfig().near_mm, ZoneConfig().far_mm) == (Zone().near_mm, Zone().far_mm)


def test_the_documented_examples_load(tmp_path):
    examples = re.findall(r"```toml\n(.*?)```", (DOCS / "reference/configuration.md").read_text(), re.DOTALL)
    assert [load(tmp_path, example) for example in examples]


def test_every_metric_is_documented():
    manual = (DOCS / "reference/metrics.md").read_text()
    names = [family.name.removeprefix("depthgate_") for family in Metrics().registry.collect()]
    assert [name for name in names if not name.startswith("process_") and f"`{name}" not in manual] == []


def test_the_usual_metrics_port_gives_way_when_it_is_busy(monkeypatch):
    with monitored(MetricsConfig(port=0), Metrics().registry, {}) as first:
        monkeypatch.setattr("depthgate_daemon.supervision.monitoring.USUAL_PORT", int(re.search(r":(\d+)/", first)[1]))
        with monitored(MetricsConfig(), Metrics().registry, {}) as second:
            assert second != first
