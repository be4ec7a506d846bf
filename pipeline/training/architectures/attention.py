"""Multi-head self-attention that may change the width, as T2T-ViT and ViTAE both need."""

from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention


class Attention(nn.Module):
    def __init__(
        self, inputs: int, width: int, heads: int, *, bias: bool, add_values: bool = False, scale: float | None = None
    ) -> None:
        """`add_values` stands in for the skip connection where input and output differ in width."""
        super().__init__()
        self.heads, self.add_values, self.scale = heads, add_values, scale
        self.qkv = nn.Linear(inputs, 3 * width, bias=bias)
        self.proj = nn.Linear(width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        """[batch, tokens, inputs] to [batch, tokens, width]."""
        queries, keys, values = self.qkv(tokens).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind(0)
        attended = scaled_dot_product_attention(queries, keys, values, scale=self.scale)
        output: Tensor = self.proj(attended.transpose(1, 2).flatten(2))
        return output + values.transpose(1, 2).flatten(2) if self.add_values else output
