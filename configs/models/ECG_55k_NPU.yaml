# The architecture of this name in Texas Instruments' Tiny ML ModelZoo.
description: Another name for CLS_55k_NPU
same_as: CLS_55k_NPU
