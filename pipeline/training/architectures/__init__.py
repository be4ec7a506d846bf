"""Networks that timm lacks. Importing this package registers them, so that timm builds them by name like its own."""

from pipeline.training.architectures import bioclip, t2t_vit, vitae

__all__ = ["bioclip", "t2t_vit", "vitae"]
