"""What a training config may say. Defaults here mean "off"; the bundles make the choices."""

from pathlib import Path
from typing import Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)
from pydantic import NonNegativeFloat as Weight

from medsr.choices import DEGRADATIONS

# Settings that say where things are or how they are shown, and do not change the weights.
_PATHS = {"manifest", "output_dir", "windows", "init_model", "teacher_model", "edge_model"}
_INCIDENTAL = _PATHS | {"report_split", "progress", "compile"}


class TrainingSettings(BaseModel):
    """docs/training.md explains each setting."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    manifest: Path | None = None
    windows: Path | None = None
    output_dir: Path
    scale: Literal[2, 4, 8]
    seed: NonNegativeInt = 0
    report_split: str | None = "test"
    progress: bool = True

    network_def: dict[str, Any]
    discriminator_def: dict[str, Any] | None = None
    init_model: str | None = None
    extra_blocks: NonNegativeInt = 0
    add_context_after: NonNegativeInt = 0
    self_ensemble: bool = False
    teacher_model: str | None = None
    edge_model: str | None = None

    degradation: Literal["bicubic", "mixed"] = "bicubic"
    protocol_share: float = Field(0, ge=0, le=1)
    warp_share: float = Field(0, ge=0, le=1)
    reuse_batches: bool = False
    batch_size: PositiveInt
    patch_side: int = Field(ge=8)
    native_patches: NonNegativeInt = 0
    native_weight: PositiveFloat = 1.0
    native_coarsening: float = Field(0, ge=0, le=1)

    window_weight: Weight = 0
    unwindowed_weight: Weight = 1
    psnr_weight: Weight = 0
    subpixel_weight: Weight = 0
    edge_weight: Weight = 0
    edge_threshold: Weight = 0
    band_weight: Weight = 0
    tv_weight: Weight = 0
    adversarial_weight: Weight = 0
    adversarial_start: float = Field(0, ge=0, le=1)
    band_patches: PositiveInt | None = None

    max_epochs: PositiveInt
    epoch_length: PositiveInt
    adam_rate: PositiveFloat
    muon_rate: Weight = 0
    context_rate: Weight = 0
    weight_decay: Weight = 0
    discriminator_rate: PositiveFloat = 1e-4
    halve_every_epochs: PositiveInt | None = None
    patience_epochs: PositiveInt | None = None
    min_gain_db: Weight = 0.1
    keep: Literal["best", "last"] = "best"
    mixed_precision: bool = True
    compile: bool = False

    @field_validator(
        "report_split",
        "teacher_model",
        "edge_model",
        "band_patches",
        "halve_every_epochs",
        "patience_epochs",
        mode="before",
    )
    @classmethod
    def _unset_by_name(cls, value: object) -> object:
        """MONAI drops an override of `None`, so the command line needs a word for it."""
        return None if value in ("none", "null") else value

    @property
    def steps(self) -> int:
        return self.max_epochs * self.epoch_length

    @property
    def scored_on(self) -> tuple[str, ...]:
        """The protocol's degradations that validation and the report use."""
        return DEGRADATIONS if self.degradation == "mixed" else ("bicubic",)

    def recipe(self) -> dict[str, Any]:
        """The settings that shape the weights. None is a path, which could name a patient."""
        return self.model_dump(mode="json", exclude=_INCIDENTAL)
