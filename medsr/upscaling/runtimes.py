"""Run a model folder: its ONNX graph on the CPU, or its torch module on a GPU."""

import ctypes
import os
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

from medsr.errors import InputError
from medsr.networks.card import GRAPH_FILE, SHIPPED_FOLDER, read_card

Enlarge = Callable[[np.ndarray], np.ndarray]
# Across models: one that finished would turn TF32 back on under another.
_ONE_MODULE_AT_A_TIME = threading.Lock()


def best_runtime(folder: Path, threads: int) -> Enlarge:
    if _cuda_driver_has_a_device():
        import torch

        from medsr.networks.export import OWN_NETWORKS

        if torch.cuda.is_available() and read_card(folder)["network"]["_target_"] in OWN_NETWORKS:
            return torch_runtime(folder, "cuda")
    return onnx_runtime(folder, threads)


def onnx_runtime(folder: Path, threads: int) -> Enlarge:
    onnxruntime.disable_telemetry_events()  # Windows builds ignore the environment variable.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # idle between calls
    # Memory patterns are kept per input size, so an archive of many sizes would pile them up.
    options.enable_mem_pattern = False
    graph = (folder / GRAPH_FILE).read_bytes()
    open_session = partial(onnxruntime.InferenceSession, graph, options, ["CPUExecutionProvider"])
    try:
        # A user's graph is tried at once. Ours wait: a lone image wants other threads than a batch.
        idle = [] if folder.parent == SHIPPED_FOLDER.resolve() else [open_session()]
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise InputError(f"{folder / GRAPH_FILE}: cannot be loaded ({error})") from error

    def enlarge(image: np.ndarray) -> np.ndarray:
        # Threads that share a session swap buffers between their caches, and lose a quarter.
        try:
            session = idle.pop()
        except IndexError:
            session = open_session()
        try:
            return session.run(None, {"low": image[None, None]})[0][0, 0]
        finally:
            idle.append(session)

    return enlarge


def torch_runtime(folder: Path, device: str) -> Enlarge:
    import torch

    from medsr.networks.export import load_upscaler
    from medsr.networks.upscaler import cuda_convolutions

    upscaler = load_upscaler(folder).to(device)

    def enlarge(image: np.ndarray) -> np.ndarray:
        with _ONE_MODULE_AT_A_TIME, torch.inference_mode(), cuda_convolutions():
            return upscaler(torch.tensor(image, device=device)[None, None])[0, 0].cpu().numpy()

    return enlarge


def _cuda_driver_has_a_device() -> bool:
    """Ask the driver, since importing torch to ask takes longer than upscaling a small series."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    return driver.cuInit(0) == 0
