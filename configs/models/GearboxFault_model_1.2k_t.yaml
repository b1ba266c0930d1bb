# The architecture of this name in Texas Instruments' Tiny ML ModelZoo.
description: Another name for CLS_1.2k_NPU
same_as: CLS_1.2k_NPU
