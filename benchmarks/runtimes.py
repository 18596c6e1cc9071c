"""A torch network on each CPU runtime, in float32, with the same threads as medsr."""

import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import torch

from benchmarks.timing import best_times
from medsr.networks.export import export_graph
from medsr.upscaling.threads import usable_cores

Run = Callable[[np.ndarray], object]


def fastest_runtime(network: torch.nn.Module, slices: np.ndarray) -> tuple[str, Run]:
    """Try every way of running (N, H, W) slices through `network`, and keep the quickest."""
    ways = _ways(network.eval(), slices.shape[-1])
    trial = slices[: 2 * usable_cores()]
    times = best_times(*(lambda run=run: run(trial) for run in ways.values()), rounds=3)
    return list(ways.items())[int(np.argmin(times))]


def _ways(network: torch.nn.Module, side: int) -> dict[str, Run]:
    # Imported after medsr, which turns ONNX Runtime's telemetry off; this does so for OpenVINO.
    sys.modules["openvino_telemetry"] = None
    import onnxruntime
    import openvino

    def onnx(threads: int) -> Run:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Threads that spin after a run would slow down whichever rival is timed next.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        session_of = cache(lambda _thread: onnxruntime.InferenceSession(graph, options))
        return lambda image: session_of(threading.get_ident()).run(None, {"low": image})

    def vino(streams: int) -> Run:
        config = {"INFERENCE_PRECISION_HINT": "f32", "NUM_STREAMS": streams}
        model = openvino.Core().read_model(graph)
        model.reshape([1, 1, side, side])
        queue = openvino.AsyncInferQueue(openvino.compile_model(model, "CPU", config), streams)

        def run(slices: np.ndarray) -> None:
            for image in slices:
                queue.start_async(image[None, None])
            queue.wait_all()

        return run

    @torch.inference_mode()
    def eager(image: np.ndarray) -> object:
        return network(torch.from_numpy(image))

    cores = usable_cores()
    with tempfile.TemporaryDirectory() as folder:
        export_graph(network, Path(folder, "network.onnx"), side)
        graph = Path(folder, "network.onnx").read_bytes()
    network.to(memory_format=torch.channels_last)
    return {
        "ONNX Runtime, all cores per slice": _over_slices(onnx(cores), 1),
        "ONNX Runtime, a slice per core": _over_slices(onnx(1), cores),
        "OpenVINO, all cores per slice": vino(1),
        "OpenVINO, a slice per core": vino(cores),
        "torch": _over_slices(eager, 1),
    }


def _over_slices(run: Run, workers: int) -> Run:
    pool = ThreadPoolExecutor(workers)
    return lambda slices: list(pool.map(run, slices[:, None, None]))
