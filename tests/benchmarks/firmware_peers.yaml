# What other libraries take for the work of firmware.py. docs/firmware.md has the method and versions.

# Instructions of CMSIS-NN.
models:
  CLS_13k_NPU: {cortex-m4: 484720, cortex-m55: 102531}
  DSCNN_NPU: {cortex-m4: 7691040, cortex-m55: 1806343}
  mlperf_kws: {cortex-m4: 7691040, cortex-m55: 1806343}
  mlperf_ic: {cortex-m4: 29843920, cortex-m55: 4902718}
  mlperf_vww: {cortex-m4: 24090680, cortex-m55: 6546312}
  mlperf_ad: {cortex-m4: 579440, cortex-m55: 146812}

# Bytes of TensorFlow Lite Micro on a Cortex-M4.
memory:
  CLS_13k_NPU: {flash: 55772, ram: 5704}
  DSCNN_NPU: {flash: 77344, ram: 23244}
  mlperf_kws: {flash: 75760, ram: 23080}
  mlperf_ic: {flash: 126156, ram: 55240}
  mlperf_vww: {flash: 297472, ram: 100904}
  mlperf_ad: {flash: 318424, ram: 20780}

# Instructions of CMSIS-DSP: in floats where there is an FPU, and else in Q15, which is its fastest.
features:
  FFT of 256: {cortex-m0plus: 167800, cortex-m4: 13520, cortex-m55: 4468}
  FFT of 1024: {cortex-m0plus: 692000, cortex-m4: 53280, cortex-m55: 18437}
  MFCC at 8 kHz: {cortex-m0plus: 10098520, cortex-m4: 1392800, cortex-m55: 516875}
  MFCC at 16 kHz: {cortex-m0plus: 16131800, cortex-m4: 2562040, cortex-m55: 882750}
  Q15 FFT of 256: {cortex-m0plus: 167800, cortex-m4: 21480, cortex-m55: 5312}
