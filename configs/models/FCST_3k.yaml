# The architecture of this name in Texas Instruments' Tiny ML ModelZoo.
description: Another name for REGR_3k
same_as: REGR_3k
