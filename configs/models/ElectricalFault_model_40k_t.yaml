# The architecture of this name in Texas Instruments' Tiny ML ModelZoo.
description: Another name for CLS_40k_NPU
same_as: CLS_40k_NPU
