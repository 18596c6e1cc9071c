import shutil
from unittest.mock import Mock

import numpy as np
import onnxruntime
import pytest

from medsr.errors import InputError
from medsr.networks.card import GRAPH_FILE, SHIPPED_FOLDER
from medsr.upscaling.runtimes import onnx_runtime


def test_a_shipped_graph_is_opened_once_when_first_needed(monkeypatch):
    opened = Mock(wraps=onnxruntime.InferenceSession)
    monkeypatch.setattr(onnxruntime, "InferenceSession", opened)
    enlarge = onnx_runtime((SHIPPED_FOLDER / "fast-x2").resolve(), threads=1)
    assert opened.call_count == 0
    for _ in range(2):
        assert enlarge(np.ones((8, 9), np.float32)).shape == (16, 18)
    assert opened.call_count == 1


def test_a_users_broken_graph_is_refused_before_any_image(tmp_path):
    folder = shutil.copytree(SHIPPED_FOLDER / "fast-x2", tmp_path / "model")
    (folder / GRAPH_FILE).write_bytes(b"no graph")
    with pytest.raises(InputError, match=f"{GRAPH_FILE}: cannot be loaded"):
        onnx_runtime(folder, threads=1)
