"""Losses of logits, targets and which targets are known, all of shape (batch, outputs)."""

import torch
import torch.nn.functional as F
from torch import Tensor

_SIGMOID_WEIGHT = 0.3


def sigmoid_loss(logits: Tensor, target: Tensor, known: Tensor) -> Tensor:
    """Sigmoid cross-entropy, which makes each score a probability, plus a softmax term that ranks.

    The softmax has one more class, "nothing", with a logit of 0. Unknown outputs take part in neither.
    """
    sigmoid = F.binary_cross_entropy_with_logits(logits, target, known, reduction="none").sum(dim=1)
    choices = F.pad(logits.masked_fill(known == 0, -1e4), (0, 1))
    wanted = torch.cat([target, 1 - target.amax(dim=1, keepdim=True)], dim=1)
    return _SIGMOID_WEIGHT * sigmoid.mean() + softmax_loss(choices, wanted, known)


def softmax_loss(logits: Tensor, target: Tensor, _known: Tensor) -> Tensor:
    """The papers' categorical cross-entropy, to which background species are noise.

    Several targets share one example's weight, and an example without any teaches nothing.
    """
    return F.cross_entropy(logits, target / target.sum(dim=1, keepdim=True).clamp(min=1))


def imitation_loss(logits: Tensor, teachers: Tensor, temperature: float) -> Tensor:
    """How far logits are from the teachers' mean (Hinton and others 2015), with the class "nothing".

    The temperature lets the unlikely classes count too, which say what a sound resembles.
    """
    own, wanted = ((F.pad(each, (0, 1)) / temperature).log_softmax(dim=1) for each in (logits, teachers))
    return temperature**2 * F.kl_div(own, wanted, reduction="batchmean", log_target=True)


LOSSES = {"sigmoid": sigmoid_loss, "softmax": softmax_loss}
