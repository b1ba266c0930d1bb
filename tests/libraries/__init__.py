import torch

# torchvision's wheel has compiled ops that need CUDA's libraries. No model here calls one, but its
# import fails unless these two are declared.
for name in ("nms", "qnms"):
    torch.library.define(
        f"torchvision::{name}", "(Tensor boxes, Tensor scores, float iou) -> Tensor"
    )
