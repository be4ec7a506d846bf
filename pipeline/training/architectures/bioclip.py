"""BioCLIP's vision tower (Stevens et al., CVPR 2024) as a timm ViT, so that only the download needs open_clip."""

from functools import partial
from typing import Any

from timm.data import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD
from timm.models import VisionTransformer, build_model_with_cfg, generate_default_cfgs, register_model
from torch import Tensor, nn

from taxonomy.errors import UserError

SOURCE = "hf-hub:imageomics/bioclip"
PATCH = 16

_CONFIG = {"mean": OPENAI_CLIP_MEAN, "std": OPENAI_CLIP_STD, "fixed_input_size": True, "classifier": "head"}
default_cfgs = generate_default_cfgs({"bioclip": _CONFIG})


@register_model
def bioclip(pretrained: bool = False, **options: Any) -> VisionTransformer:
    """ViT-B/16. Its features are the 768 that come before CLIP's projection."""
    norm = partial(nn.LayerNorm, eps=1e-5)
    return build_model_with_cfg(
        VisionTransformer, "bioclip", pretrained, patch_size=PATCH, pre_norm=True, norm_layer=norm, **options
    )


def published_weights() -> dict[str, Tensor]:
    """Under open_clip's keys, which timm translates."""
    try:
        import open_clip
    except ImportError as error:
        raise UserError("--backbone bioclip needs an extra: pip install 'butterfly-pipeline[bioclip]'") from error
    try:
        model = open_clip.create_model(SOURCE, require_pretrained=True)
    except (OSError, RuntimeError) as error:
        raise UserError(
            "BioCLIP's weights could not be downloaded from huggingface.co. Check the connection, "
            "give a copy of them with --weights FILE, or choose another --backbone."
        ) from error
    if any("QuickGELU" in type(module).__name__ for module in model.visual.modules()):  # no key would show it
        raise UserError(f"{SOURCE} uses QuickGELU, which this release does not build. Choose another --backbone.")
    return dict(model.visual.state_dict(prefix="visual."))
