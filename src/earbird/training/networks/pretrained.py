"""A timm backbone as a network's body."""

from functools import partial
from typing import Any

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from earbird.errors import ModelError, UsageError
from earbird.training.networks.body import Body, Shape
from earbird.training.settings import TimmSettings

# Most classes are absent from most crops, so outputs start low.
_FIRST_LOGIT = -5.0
_ATTENTION_HEADS = 8


class Pooled(nn.Module):
    """The mean over frequency of a backbone's features, and then their mean and maximum over time.

    With `attention`, each group of features is instead a mean with learnt weights.
    """

    def __init__(self, backbone: Any, attention: bool) -> None:
        super().__init__()
        self.backbone = backbone
        self.attention = nn.Conv2d(backbone.num_features, _ATTENTION_HEADS, 1) if attention else None

    def forward(self, image: Tensor) -> Tensor:
        features: Tensor = self.backbone.forward_features(image)
        if features.ndim != 4 or features.shape[1] != self.backbone.num_features:
            raise UsageError("this backbone gives no convolutional feature map; choose a CNN")
        if self.attention:
            weights = self.attention(features).float().flatten(2).softmax(dim=2)
            cells = features.float().flatten(2).unflatten(1, (_ATTENTION_HEADS, -1))
            return torch.sum(cells * weights[:, :, None], dim=3).flatten(1)
        over_time = F.avg_pool2d(features.float(), (features.shape[2], 1)).squeeze(2)
        # The maximum keeps one short call from being averaged away.
        return (over_time.mean(dim=2) + over_time.amax(dim=2)) / 2


def timm_body(settings: TimmSettings, shape: Shape, *, download: bool) -> Body:
    if not timm.is_model(settings.backbone):
        raise UsageError(f"network.backbone: timm has no model {settings.backbone!r}; see timm.list_models()")
    # Models ported from TensorFlow pad in a step of their own, which costs time and gains nothing here.
    options: dict[str, Any] = {"pad_type": ""} if settings.backbone.startswith("tf_") else {}
    options |= {"in_chans": shape[0], "num_classes": 0, "drop_path_rate": settings.drop_path or None}
    try:
        backbone = timm.create_model(settings.backbone, settings.pretrained and download, **options)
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
    return Body(
        Pooled(backbone, settings.attention),
        settings.dropout,
        partial(nn.init.normal_, std=0.005),
        _FIRST_LOGIT,
    )
