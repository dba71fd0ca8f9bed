"""The report page keeps users' text as text and needs no other file."""

import json

import numpy as np
import pytest
import yaml
from matplotlib.figure import Figure

from reckoning_common.errors import ReckoningError
from reckoning_common.report import Report

NAME = '<script>"$\\x$"</script>'


def test_page_metrics_and_config(tmp_path):
    figure = Figure(figsize=(1, 1))
    figure.suptitle(NAME)
    report = Report(NAME)
    report.heading(NAME)
    report.paragraph(NAME)
    report.table([NAME], [[NAME]])
    report.figure(figure, NAME)
    page = report.write(tmp_path, {"a": np.float32(0.5), "b": np.nan}, {NAME: (1, 2)}).read_text()
    assert "<script" not in page
    assert page.count("src=") == page.count('src="data:image/png') == 1
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics == {"format_version": 1, "a": 0.5, "b": None}
    assert yaml.safe_load((tmp_path / "config.yaml").read_text()) == {NAME: [1, 2]}


def test_a_users_file_is_not_overwritten(tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    with pytest.raises(ReckoningError, match="already exists"):
        Report("").write(tmp_path, {}, {})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
