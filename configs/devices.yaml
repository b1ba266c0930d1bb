# The GPUs that `trainhost check --assume-device NAME` knows, from the least capable. `memory` is the
# nominal size of the smallest common model; for a Mac, the two thirds of it that Metal recommends.
m1: {description: "Apple M1, 8 GB", memory: 5.3GiB, precisions: fp16, alignment_bytes: 0}
m2: {description: "Apple M2, 8 GB", memory: 5.3GiB, precisions: bf16 fp16, alignment_bytes: 0}
m4: {description: "Apple M4, 16 GB", memory: 10.6GiB, precisions: bf16 fp16, alignment_bytes: 0}
t4: {description: NVIDIA T4, memory: 16GB, precisions: fp16, alignment_bytes: 16}
v100: {description: NVIDIA V100, memory: 16GB, precisions: fp16, alignment_bytes: 16}
a10: {description: NVIDIA A10, memory: 24GB, precisions: tf32 bf16 fp16, alignment_bytes: 16}
l4: {description: NVIDIA L4, memory: 24GB, precisions: tf32 bf16 fp16 fp8, alignment_bytes: 16}
rtx4090: {description: NVIDIA RTX 4090, memory: 24GB, precisions: tf32 bf16 fp16 fp8, alignment_bytes: 16}
a100: {description: NVIDIA A100, memory: 40GB, precisions: tf32 bf16 fp16, alignment_bytes: 16}
h100: {description: NVIDIA H100, memory: 80GB, precisions: tf32 bf16 fp16 fp8, alignment_bytes: 16}
h200: {description: NVIDIA H200, memory: 141GB, precisions: tf32 bf16 fp16 fp8, alignment_bytes: 16}
