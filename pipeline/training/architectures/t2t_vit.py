"""T2T-ViT-14 (Yuan et al., ICCV 2021). Attribute names are those of the authors' checkpoint."""

from typing import Any

import torch
from timm.layers import Mlp
from timm.models import build_model_with_cfg, generate_default_cfgs, register_model
from torch import Tensor, nn
from torch.nn.functional import unfold

from pipeline.training.architectures.attention import Attention

WIDTH, HEADS, DEPTH, TOKEN_WIDTH, RANDOM_FEATURES = 384, 6, 14, 64, 32

_CONFIG = {
    "origin_url": "https://github.com/yitu-opensource/T2T-ViT/releases/download/main/81.5_T2T_ViT_14.pth.tar",
    "fixed_input_size": True,
    "crop_pct": 0.9,
    "classifier": "head",
}
default_cfgs = generate_default_cfgs({"t2t_vit_14": _CONFIG, "t2t_vit_14_scale384": _CONFIG})


class Performer(nn.Module):
    """One head of attention whose cost is linear in the number of tokens, then an MLP."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        directions = nn.init.orthogonal_(torch.empty(RANDOM_FEATURES, TOKEN_WIDTH), gain=RANDOM_FEATURES**0.5)
        self.w = nn.Parameter(directions, requires_grad=False)
        self.norm1, self.norm2 = nn.LayerNorm(inputs), nn.LayerNorm(TOKEN_WIDTH)
        self.kqv = nn.Linear(inputs, 3 * TOKEN_WIDTH)
        self.proj = nn.Linear(TOKEN_WIDTH, TOKEN_WIDTH)
        self.mlp = nn.Sequential(nn.Linear(TOKEN_WIDTH, TOKEN_WIDTH), nn.GELU(), nn.Linear(TOKEN_WIDTH, TOKEN_WIDTH))
        self.dropout = nn.Dropout(0.1)

    def forward(self, tokens: Tensor) -> Tensor:
        keys, queries, values = self.kqv(self.norm1(tokens)).float().chunk(3, dim=-1)
        with torch.autocast(tokens.device.type, enabled=False):  # the exponentials underflow in half precision
            keys, queries = self._features(keys), self._features(queries)
            total_weight = queries @ keys.sum(1).unsqueeze(-1)
            attended = queries @ (keys.mT @ values) / (total_weight + 1e-8)
        mixed = values + self.dropout(self.proj(attended))
        output: Tensor = mixed + self.dropout(self.mlp(self.norm2(mixed)))
        return output

    def _features(self, vectors: Tensor) -> Tensor:
        """Positive random features, whose dot products approximate the softmax kernel."""
        exponent = vectors @ self.w.float().T - vectors.square().sum(-1, keepdim=True) / 2
        return torch.div(exponent.exp(), RANDOM_FEATURES**0.5)


class TokensToToken(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention1 = Performer(3 * 7 * 7)
        self.attention2 = Performer(TOKEN_WIDTH * 3 * 3)
        self.project = nn.Linear(TOKEN_WIDTH * 3 * 3, WIDTH)

    def forward(self, images: Tensor) -> Tensor:
        """[batch, 3, 224, 224] to [batch, 14 * 14, width]."""
        tokens = unfold(images, 7, padding=2, stride=4).mT
        for performer, side in ((self.attention1, 56), (self.attention2, 28)):
            picture = performer(tokens).mT.unflatten(-1, (side, side))
            tokens = unfold(picture, 3, padding=1, stride=2).mT
        output: Tensor = self.project(tokens)
        return output


class Block(nn.Module):
    def __init__(self, attention_scale: float) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(WIDTH)
        self.attn = Attention(WIDTH, WIDTH, HEADS, bias=False, scale=attention_scale)
        self.norm2 = nn.LayerNorm(WIDTH)
        self.mlp = Mlp(WIDTH, 3 * WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.attn(self.norm1(tokens))
        output: Tensor = tokens + self.mlp(self.norm2(tokens))
        return output


class T2TViT(nn.Module):
    num_prefix_tokens = 1
    num_features = head_hidden_size = WIDTH

    def __init__(self, attention_scale: float, num_classes: int = 1000) -> None:
        super().__init__()
        self.num_classes = num_classes
        self.tokens_to_token = TokensToToken()
        self.cls_token = nn.Parameter(nn.init.trunc_normal_(torch.empty(1, 1, WIDTH), std=0.02))
        angles = torch.arange(1 + 14 * 14).outer(10_000 ** (-torch.arange(0, WIDTH, 2) / WIDTH))
        positions = torch.stack([angles.sin(), angles.cos()], dim=-1).reshape(1, -1, WIDTH)
        self.pos_embed = nn.Parameter(positions, requires_grad=False)
        self.blocks = nn.Sequential(*(Block(attention_scale) for _ in range(DEPTH)))
        self.norm = nn.LayerNorm(WIDTH)
        self.head = nn.Linear(WIDTH, num_classes) if num_classes else nn.Identity()

    def forward_features(self, images: Tensor) -> Tensor:
        """[batch, 1 + 14 * 14, width], the class token first."""
        tokens = torch.cat([self.cls_token.expand(images.shape[0], -1, -1), self.tokens_to_token(images)], dim=1)
        output: Tensor = self.norm(self.blocks(tokens + self.pos_embed))
        return output

    def forward_head(self, tokens: Tensor, pre_logits: bool = False) -> Tensor:
        return tokens[:, 0] if pre_logits else self.head(tokens[:, 0])

    def forward(self, images: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(images))


def _build(name: str, scale: float, pretrained: bool, options: dict[str, Any]) -> T2TViT:
    fixed: Any = ("in_chans", "img_size")
    return build_model_with_cfg(T2TViT, name, pretrained, kwargs_filter=fixed, attention_scale=scale, **options)


@register_model
def t2t_vit_14(pretrained: bool = False, **options: Any) -> T2TViT:
    """Attention is scaled by the width of a head, as in the authors' evaluation script."""
    return _build("t2t_vit_14", (WIDTH // HEADS) ** -0.5, pretrained, options)


@register_model
def t2t_vit_14_scale384(pretrained: bool = False, **options: Any) -> T2TViT:
    """Attention is scaled by the whole width, as the authors' code does when given pretrained=True."""
    return _build("t2t_vit_14_scale384", WIDTH**-0.5, pretrained, options)
