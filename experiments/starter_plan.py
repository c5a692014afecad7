"""The runs of starter.py, each as its changes to the default recipe."""

COMMON = {
    "schedule": {"epochs": 40, "batch_size": 128},
    "optimiser": {"learning_rate": 0.002},
    "validation": {"share": 0.27},
}


def merged(*changes):
    sections = {name for each in changes for name in each}
    return {
        name: {k: v for each in changes for k, v in each.get(name, {}).items()} for name in sorted(sections)
    }


FACTORS = {
    "position": {"features": {"position": True}},
    "pcen": {"features": {"pcen": True}},
    "attention": {"network": {"attention": True}},
    "ambience": {"augment": {"ambience": 0.7}},
    "chorus": {"augment": {"chorus": 0.4}},
    "focus": {"sampling": {"focus": 1.0}},
    "warp": {"augment": {"pitch": 0.045, "stretch": 0.22}},
    "mask": {"augment": {"mask": 0.3}},
    "bands": {"features": {"bands": 128, "frame_samples": 640, "hop_samples": 374}},
    "rate": {"optimiser": {"learning_rate": 0.005}},
    "decay": {"optimiser": {"weight_decay": 0.1}, "network": {"drop_path": 0.2}},
}
# Plackett and Burman's design: twelve runs, in which each factor is on in six, evenly against every other.
_ROW = "++-+++---+-"
DESIGN = [[name for at, name in enumerate(FACTORS) if _ROW[(at - run) % 11] == "+"] for run in range(11)] + [
    []
]

_GUESS = merged(FACTORS["ambience"], FACTORS["position"])
_BACKBONES = ["tf_efficientnetv2_s.in21k_ft_in1k", "tf_efficientnet_b0.ns_jft_in1k"]
TEACHERS = ["v2-s", "b0-jft"]
_LONG = merged(_GUESS, {"schedule": {"epochs": 120}})

RUNS = {
    **{
        name: merged(_GUESS, {"network": {"backbone": backbone}, "schedule": {"seed": seed}})
        for seed, (name, backbone) in enumerate(zip(TEACHERS, _BACKBONES, strict=True), start=1)
    },
    "long": _LONG,
    **{f"design-{at}": merged(*(FACTORS[name] for name in row)) for at, row in enumerate(DESIGN[:8])},
    "distilled": merged(
        _LONG, {"teachers": {"backbones": _BACKBONES, "epochs": 40}, "schedule": {"epochs": 80}}
    ),
    **{f"design-{at}": merged(*(FACTORS[name] for name in row)) for at, row in enumerate(DESIGN) if at >= 8},
}
