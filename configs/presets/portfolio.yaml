# What `trainhost auto` tries first, in this order, for each kind of sample. Under a chip's limits, a
# list whose name ends in _on_a_chip takes the other's place. Besides any of a member's keys:
#
#   model       training.model_name
#   width       model.width, or less where the time or the chip demands that
#   effort      multiplies the updates that the default recipe would make
#   rate        multiplies its learning rate
#   share       multiplies the time that a candidate may take
#   handicap    it counts only if its loss, times this, is below that of all the models without one
#   quick       it takes a second at most, so that there is soon an answer
#   every_view  it is tried with each frame size, and the rest with the one that leads
#   teaches     it need not fit the chip, and cannot win
#   distils     here the best network that fits learns from the best ensemble
series:
  - {model: minirocket, quick: true}
  - {model: hydra, every_view: true}
  - {model: minirocket}
  - {model: multirocket}
  - {model: shapelets}
  - {model: intervals}
  - {model: CLS_13k_NPU}
  - {model: statistics, every_view: true}
  - {model: ridge}
  - {model: CLS_13k_NPU, model.front: &standardized [{op: standardize, dims: [-1]}]}
  - {model: shapelets, model.front: [difference]}
  - {model: minirocket, model.front: *standardized}
  - {model: CLS_13k_NPU, width: 2}
  - {model: lite, width: 0.5}
  - {model: CLS_4k_NPU, width: 2, model.front: &centred [{op: centre, dims: [-1]}]}
  - {model: CLS_13k_NPU, model.front: [{op: spectrum, size: $length}]}
  - {model: tcn}
  - {model: mlp}
  - {model: fcn, width: 0.25}
  - {model: resnet, width: 0.25}
  - {model: inception}

series_on_a_chip:
  - {model: CLS_1k_NPU, quick: true}
  - {model: CLS_13k_NPU, every_view: true}
  - {model: CLS_13k_NPU, model.front: *centred}
  - {model: statistics}
  - {model: minirocket_pruned, width: 2}
  - {model: CLS_13k_NPU, model.front: *standardized}
  - {model: minirocket, teaches: true}
  - {model: CLS_4k_NPU, width: 2, model.front: *centred}
  - {model: CLS_4k_NPU, width: 2}
  - {model: hydra, teaches: true}
  - {model: CLS_6k_NPU, width: 1.5}
  - {model: mlp}
  - {model: ridge}
  - {distils: true}
  - {model: CLS_ResAdd_3k, width: 2}
  - {model: tcn, width: 0.5}
  - {model: fcn, width: 0.25}

tables:
  - {model: ridge, quick: true}
  - {model: mlp, model.front: &binned [{op: binned_inputs, bins: 32}], quick: true}
  - {model: ridge, model.front: [{op: binned_inputs, bins: 8}]}
  - {model: realmlp}
  - {model: linear, model.front: *binned}
  - {model: tabm}
  - {model: mlp}
  - {model: ridge, model.front: [flatten, robust_scale]}
  - {model: mlp, model.front: [{op: binned_inputs, bins: 64}], training.weight_decay: 1, rate: 0.3}
  - {model: linear}
  - {model: mlp, model.front: [flatten, robust_scale], width: 2, training.weight_decay: 1}
  - {model: realmlp, effort: 4}
  - {model: tabm, width: 2}
  - {model: ridge, model.front: [{op: binned_inputs, bins: 128}]}

tables_on_a_chip:
  - {model: ridge, quick: true}
  - {model: mlp}
  - {model: mlp, model.front: [{op: binned_inputs, bins: 8}]}
  - {model: linear, model.front: [{op: binned_inputs, bins: 16}]}
  - {model: mlp, model.front: [flatten, robust_scale]}
  - {model: realmlp, teaches: true}
  - {model: linear}
  - {model: tabm, teaches: true}
  - {model: realmlp, width: 0.5}
  - {distils: true}

# A model that goes by the level of a series fails once that drifts, which no earlier period shows. So
# it must be clearly better than those within RevIN, where they apply. Windows overlap, so a period holds
# few independent errors to weigh models by, and a network counts only if it beats the linear ones.
forecasts:
  - {model: rlinear, quick: true}
  - {model: ridge, quick: true, handicap: 1.3}
  - {model: rlinear, every_view: true}
  - {model: fits, every_view: true}
  - {model: rmlp, handicap: 1.01}
  - {model: mlp, width: 2, handicap: 1.3}
  - {model: ridge, every_view: true, handicap: 1.3}
  - {model: patchtst, handicap: 1.01}
  - {model: mlp, width: 0.5, handicap: 1.3}
  - {model: dlinear, handicap: 1.3}

images:
  - {model: mlp, quick: true}
  - {model: Lenet5}
  - {model: Lenet5, width: 2, share: 2}
  - {model: mlperf_ic, share: 2}
  - {model: MobileNetV1_58k_NPU, share: 2}
  - {model: mlp, width: 4}
  - {model: DSCNN_NPU, width: 0.5}
  - {model: resnet18, width: 0.25, share: 2}

# Without each coefficient's mean over time, a clip says less of its speaker and its microphone, but
# nothing of a steady sound. So models are tried both ways.
sounds:
  - {model: mlp, quick: true}
  - {model: CLS_13k_NPU, model.front: &cepstra [&columns {op: reshape, shape: [$channels * $height, $length]}, transpose]}
  - {model: CLS_13k_NPU, model.front: [*columns, transpose, {op: centre, dims: [-1]}]}
  - {model: mlperf_kws, model.front: [{op: centre, dims: [-2]}]}
  - {model: minirocket, model.front: *cepstra}
  - {model: mlperf_kws}
  - {model: tcn, model.front: *cepstra}
  - {model: fcn, width: 0.25, model.front: *cepstra}
  - {model: CLS_13k_NPU, width: 2, model.front: *cepstra}

steps:
  - {model: tcn_steps, width: 0.25, quick: true}
  - {model: tcn_steps}
  - {model: tcn_steps, model.front: *centred}
  - {model: tcn_steps, width: 0.5}
  - {model: tcn_steps, width: 2}
