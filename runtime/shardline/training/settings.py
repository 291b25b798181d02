"""The options of `shardline train`. The command is built from these fields, so each is declared only here."""

import math
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from shardline.contract.defaults import training as defaults
from shardline.errors import ShardlineError

Precision = Literal["fp32", "bf16", "fp16"]
Augment = Literal["none", "basic", "strong"]

_MODEL, _IMAGES, _TEXT, _LOADER = "Model", "Images", "Text", "Loader"
_STEPS, _ENGINE, _SAVING = "Optimization", "Engine", "Checkpoints and metrics"


def _flag(panel: str, text: str, default: Any = None, **limits: Any) -> Any:
    """A field that has a flag, with its heading and its line in --help."""
    return Field(default, title=panel, description=text, **limits)


class Settings(BaseModel):
    """Checked before any rank starts. None leaves the choice to the recipe, the data or the hardware."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    data: str | tuple[str, ...]
    weights: tuple[float, ...] | None = None  # of several datasets
    out: str
    # False for a run of release 0.1, which cuts long documents and lets its template drop part of a chat.
    keeps_all_text: bool = True

    model: str = _flag(
        _MODEL,
        f"A timm name, hf:NAME_OR_FOLDER or module:function. By default, {defaults.MODEL} for images "
        "and all-MiniLM-L6-v2 for text.",
        defaults.MODEL,
    )
    task: str | None = _flag(
        _MODEL, "classify, tag, regress, embed, rerank, generate or raw. By default, the dataset's."
    )
    init_from: str | None = _flag(
        _MODEL, "Start from this run's model and weights. Its head is kept if classes were only added."
    )
    allow_unknown_overlap: bool = _flag(
        _MODEL, "Score even if what the --init-from run was trained on can no longer be read.", False
    )
    pretrained: bool = _flag(
        _IMAGES, "Start from timm's published weights, as a name with a tag does.", False
    )
    image_size: int | None = _flag(_IMAGES, "Side of the square input.", gt=0, le=8192)
    crop: float | None = _flag(
        _IMAGES, "Minimum crop area, as a fraction of the image (torchvision's scale[0]).", gt=0, le=1
    )
    flip: bool = _flag(
        _IMAGES, "Mirror half of the training images. It harms pictures of text or digits.", False
    )
    augment: Augment = _flag(
        _IMAGES,
        "none takes the evaluation's crop, and basic, the default, a random one. strong adds RandAugment, "
        "mixup, CutMix and smoothing: a short run learns less, and the training loss stays high.",
        "basic",
    )
    decode: Literal["auto", "cpu", "gpu"] = _flag(
        _IMAGES, "Where to decode. auto takes the GPU if the cores fall behind.", "auto"
    )
    lora: int | None = _flag(_MODEL, "Train and save only a LoRA adapter of this rank.", gt=0, le=1024)
    lora_all: bool | None = _flag(_MODEL, "Adapt every linear layer, as by default, or only the attention's.")
    max_length: int | None = _flag(
        _TEXT,
        "The most tokens of a row. By default the model's limit, and 2,048 for a document's windows.",
        gt=0,
    )
    trust_remote_code: bool = _flag(_TEXT, "Let a Hugging Face model run its own code.", False)
    seed: int = _flag(_MODEL, "Fixes the weights, sample order and augmentation.", 0, ge=0, lt=2**32)

    epochs: int | None = _flag(_STEPS, f"{defaults.EPOCHS}, unless --max-steps is given.", gt=0)
    max_steps: int | None = _flag(
        _STEPS, "End after this many optimizer steps, unless --epochs ends first.", gt=0
    )
    batch_size: int | None = _flag(
        _STEPS,
        "For each rank. By default, 64 images, 32 texts, or 8 to generate, or fewer if the data is small. "
        "An epoch leaves out its last partial batch.",
        gt=0,
    )
    batch_tokens: int | None = _flag(
        _STEPS,
        "A language model's batch for each rank, in place of --batch-size. It holds whole rows, so it also "
        "limits their length. An epoch leaves none out.",
        ge=2,
    )
    accumulate: int = _flag(_STEPS, "Batches in one optimizer step.", 1, gt=0)
    optimizer: Literal["adamw", "sgd"] | None = _flag(_STEPS, "adamw by default.")
    lr: float | None = _flag(_STEPS, "Peak learning rate.", gt=0)
    weight_decay: float | None = _flag(_STEPS, "0.05 for adamw, 0.0005 for sgd.", ge=0)
    clip: float | None = _flag(_STEPS, "Largest gradient norm.", gt=0)
    ema: bool = _flag(
        _STEPS,
        "Score and keep a moving average of the weights. It helps most where the rate stays high, "
        "and may score lower after only a few dozen steps.",
        False,
    )
    schedule: Literal["cosine", "linear", "constant"] = _flag(_STEPS, "After warm-up.", "cosine")
    warmup: float = _flag(_STEPS, "Share of the run over which the rate rises.", 0.05, ge=0, lt=1)

    device: Literal["cpu", "cuda"] | None = _flag(_ENGINE, "cuda where there is one.")
    strategy: Literal["ddp", "fsdp", "hsdp", "zero1", "zero2", "zero3"] = _flag(
        _ENGINE,
        "How ranks share the model. hsdp suits several nodes, if one node's GPUs hold the model's state.",
        "ddp",
    )
    compress: Literal["none", "fp16", "bf16", "powersgd"] = _flag(
        _ENGINE, "Gradient compression, with ddp.", "none"
    )
    powersgd_rank: int = _flag(_ENGINE, "Higher is more exact and sends more.", 8, gt=0)
    precision: Precision | None = _flag(
        _ENGINE,
        "By default fp32 on a CPU, and bf16 on a GPU. One without bf16 gets fp16 if it can, or else fp32.",
    )
    activation_checkpointing: bool = _flag(_ENGINE, "Recompute blocks to save memory.", False)
    compile: bool = _flag(_ENGINE, "Use torch.compile.", False)
    peer_timeout: int = _flag(_ENGINE, "Seconds after which a silent rank is lost.", 600, gt=0)

    checkpoint_every: int | None = _flag(_SAVING, "Steps between checkpoints.", gt=0)
    checkpoint_seconds: float = _flag(
        _SAVING, "Longest time between checkpoints.", defaults.CHECKPOINT_SECONDS, gt=0
    )
    keep: int = _flag(_SAVING, "Latest checkpoints to keep, besides the best.", defaults.KEEP, gt=0)
    log_every: int = _flag(_SAVING, "Steps between rows of metrics.", 50, gt=0)
    report_to: Literal["mlflow", "wandb"] | None = _flag(_SAVING, "Also send the metrics to this tracker.")

    workers: int | None = _flag(_LOADER, "Decoding workers for each rank.", ge=0)
    shuffle: Literal["node", "global"] = _flag(
        _LOADER, "Shuffle within each node's part, so that caches add up, or across all nodes.", "node"
    )
    shuffle_mib: int | None = _flag(_LOADER, "The span of each rank's shuffle window.", gt=0)
    prefetch_mib: int | None = _flag(_LOADER, "How far each rank reads ahead once a read has stalled.", ge=0)
    cache_mib: int | None = _flag(_LOADER, "The limit of a node's cache; 0 turns it off.", ge=0)
    connections: int | None = _flag(_LOADER, "Reads in flight for each rank.", gt=0, le=1024)
    client: Literal["connector", "boto3", "mount"] | None = _flag(_LOADER, "How S3 is read.")

    @classmethod
    def from_flags(cls, **flags: Any) -> Self:
        try:
            return cls(**flags)
        except ValidationError as error:
            first = error.errors()[0]
            flag = str(first["loc"][0]).replace("_", "-")
            raise ShardlineError(f"--{flag} {first['input']} is not allowed. {first['msg']}.") from error

    @model_validator(mode="after")
    def _supported(self) -> Self:
        if self.init_from and self.pretrained:
            raise ShardlineError("--init-from and --pretrained both give the first weights. Choose one.")
        if self.lora_all is not None and not self.lora:
            flag = "--lora-all" if self.lora_all else "--lora-attention"
            raise ShardlineError(f"{flag} says where an adapter goes, so it needs --lora RANK.")
        if self.batch_tokens and self.batch_size:
            raise ShardlineError("--batch-size and --batch-tokens both give a batch's size. Choose one.")
        if self.batch_tokens and (self.max_length or 0) > self.batch_tokens:
            raise ShardlineError(
                f"A row of --max-length {self.max_length} does not fit in --batch-tokens {self.batch_tokens}."
            )
        if self.compress != "none" and self.strategy != "ddp":
            raise ShardlineError(f"--compress {self.compress} needs --strategy ddp, not {self.strategy}.")
        if self.precision == "fp16" and not self.can_scale_loss:
            raise ShardlineError("--precision fp16 works only with ddp, and not with powersgd. Use bf16.")
        if self.compile and self.strategy == "zero3":
            raise ShardlineError("--compile does not work with zero3. Use fsdp, which shards as much.")
        return self

    @property
    def can_scale_loss(self) -> bool:
        """fp16 overflows on purpose now and then, which would poison PowerSGD's error feedback."""
        return self.strategy == "ddp" and self.compress != "powersgd"

    @property
    def shards_weights(self) -> bool:
        return self.strategy in ("fsdp", "hsdp", "zero3")

    @property
    def loader_options(self) -> dict[str, Any]:
        """The arguments of `Loader` that were chosen."""
        sizes = {"shuffle": self.shuffle_mib, "prefetch": self.prefetch_mib, "cache": self.cache_mib}
        options = {f"{name}_bytes": mib << 20 for name, mib in sizes.items() if mib is not None}
        options |= self.model_dump(include={"workers", "connections", "client"}, exclude_none=True)
        return options | ({"nodes": 1} if self.shuffle == "global" else {})

    def ends_by(self, epoch: int, step: int) -> bool:
        """Whether a run is over once it has done so many epochs and steps."""
        return epoch >= (self.last_epoch or math.inf) or step >= (self.max_steps or math.inf)

    @property
    def last_epoch(self) -> int | None:
        """None when only `max_steps` ends the run."""
        return self.epochs or (None if self.max_steps else defaults.EPOCHS)
