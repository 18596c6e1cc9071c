"""Record a step's GPU work once and replay it: launching its kernels takes longer than they run."""

from collections.abc import Callable
from typing import Generic, TypeVar

import torch

from medsr.training.patches import Batch

Result = TypeVar("Result")
WARM_UP_CALLS = 3


class Replayed(Generic[Result]):
    """`work` must launch the same kernels for every batch, and never wait for their results.

    Each call overwrites the tensors that `work` made when it was recorded, gradients included.
    """

    def __init__(self, work: Callable[[Batch], Result], example: Batch) -> None:
        self._batch = Batch(*(tensor.clone() for tensor in example))
        self._graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(WARM_UP_CALLS):
                work(self._batch)
        with torch.cuda.graph(self._graph, stream=stream):
            self._result = work(self._batch)

    def __call__(self, batch: Batch) -> Result:
        for recorded, tensor in zip(self._batch, batch, strict=True):
            recorded.copy_(tensor)
        self._graph.replay()
        return self._result
