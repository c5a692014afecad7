"""The network: a mel spectrogram, a timm backbone and one linear layer."""

from typing import Any

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from earbird.errors import ModelError, UsageError
from earbird.training import augment
from earbird.training.features import MelSpectrogram, as_image, compress
from earbird.training.recipe import NetworkSettings, Recipe

# Most classes are absent from most crops, so outputs start low.
_FIRST_LOGIT = -5.0
_SIGMOID_WEIGHT = 0.3


class Network(nn.Module):
    """Samples (batch, window) to logits and embeddings. In training mode it augments its features."""

    def __init__(self, recipe: Recipe, outputs: int, *, pretrained: bool) -> None:
        super().__init__()
        self._recipe = recipe
        self.spectrogram = MelSpectrogram(recipe.features, rate_hz=recipe.audio.rate_hz)
        self.backbone = _backbone(recipe.network, pretrained)
        self.head = nn.Linear(self._embedding_width(), outputs)
        nn.init.normal_(self.head.weight, std=0.005)
        nn.init.constant_(self.head.bias, _FIRST_LOGIT)

    def forward(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        return self.classify(self.image(samples))

    def image(self, samples: Tensor) -> Tensor:
        changes, range_db = self._recipe.augment, self._recipe.features.range_db
        power = self.spectrogram(samples)
        if not self.training:
            return as_image(compress(power, range_db=range_db))
        levels = augment.warp(compress(augment.colour(power, changes), range_db=range_db), changes)
        return augment.mask(as_image(levels), changes).contiguous(memory_format=torch.channels_last)

    def classify(self, image: Tensor) -> tuple[Tensor, Tensor]:
        over_time = self._feature_map(image).float().mean(dim=2)
        # The maximum keeps one short call from being averaged away.
        embedding = (over_time.mean(dim=2) + over_time.amax(dim=2)) / 2
        with torch.autocast(image.device.type, enabled=False):
            return self.head(F.dropout(embedding, self._recipe.network.dropout, self.training)), embedding

    def _feature_map(self, image: Tensor) -> Tensor:
        features: Tensor = self.backbone.forward_features(image)  # type: ignore[operator]
        return features

    def _embedding_width(self) -> int:
        name = self._recipe.network.backbone
        try:
            with torch.no_grad():
                features = self.eval()._feature_map(
                    self.image(torch.zeros(1, self._recipe.audio.cutter.length))
                )
        except (AssertionError, RuntimeError) as error:
            raise UsageError(f"the backbone {name} cannot take this spectrogram: {error}") from None
        if features.ndim != 4 or features.shape[1] != self.backbone.num_features:
            raise UsageError(f"the backbone {name} gives no convolutional feature map; choose a CNN")
        return features.shape[1]


def loss_of(logits: Tensor, target: Tensor, known: Tensor) -> Tensor:
    """Sigmoid cross-entropy, which makes each score a probability, plus a softmax term that ranks.

    The softmax has one more class, "nothing", with a logit of 0. Unknown outputs take part in neither.
    """
    sigmoid = F.binary_cross_entropy_with_logits(logits, target, known, reduction="none").sum(dim=1)
    choices = F.pad(logits.masked_fill(known == 0, -1e4), (0, 1))
    wanted = torch.cat([target, 1 - target.amax(dim=1, keepdim=True)], dim=1)
    return _SIGMOID_WEIGHT * sigmoid.mean() + F.cross_entropy(
        choices, wanted / wanted.sum(dim=1, keepdim=True)
    )


def check_backbone(settings: NetworkSettings) -> None:
    if not timm.is_model(settings.backbone):
        raise UsageError(f"network.backbone: timm has no model {settings.backbone!r}; see timm.list_models()")


def _backbone(settings: NetworkSettings, pretrained: bool) -> nn.Module:
    # Models ported from TensorFlow pad in a step of their own, which costs time and gains nothing here.
    padding: dict[str, Any] = {"pad_type": ""} if settings.backbone.startswith("tf_") else {}
    try:
        backbone = timm.create_model(
            settings.backbone, pretrained, num_classes=0, drop_path_rate=settings.drop_path or None, **padding
        )
    except TypeError as error:
        raise UsageError(
            f"the backbone {settings.backbone} has no drop path; set network.drop_path = 0"
        ) from error
    except Exception as error:  # the hub's client raises many kinds
        raise ModelError(
            f"could not load the backbone {settings.backbone}: {error}. Its weights come from huggingface.co "
            "on first use; network.pretrained = false trains without them"
        ) from error
    stages = getattr(backbone, "blocks", None)
    if isinstance(stages, nn.Sequential) and isinstance(last := stages[-1], nn.Sequential):
        stages[-1] = last[: settings.last_stage_blocks]
    return backbone
