"""The floating-point type in which networks train."""

import torch

from medsr.training.settings import TrainingSettings


def training_type(device: torch.device, settings: TrainingSettings) -> torch.dtype:
    """With `mixed_precision`, the narrowest type that the hardware computes natively."""
    if not settings.mixed_precision:
        return torch.float32
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    capabilities = torch.cpu.get_capabilities()
    native = capabilities.get("avx512_bf16") or capabilities.get("amx_bf16")
    return torch.bfloat16 if native else torch.float32


def autocast(device: torch.device, settings: TrainingSettings) -> torch.autocast:
    dtype = training_type(device, settings)
    return torch.autocast(device.type, dtype, enabled=dtype != torch.float32)
