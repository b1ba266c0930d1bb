// cuDNN's LSTM and GRU. LibTorch asks where each weight lies, and checks the answer against its own
// tensors, so the weights' layout is the one thing that is worked out here.
#include <algorithm>
#include <vector>

#include "library.hpp"

using namespace simulated;

namespace {

// These are values of cudnnRNNMode_t and cudnnDataType_t.
constexpr int kLstm = 2;
constexpr int kFloat = 0;

struct Tensor {
  int type = kFloat;
  std::vector<int> sizes{};
};

// Each direction of each layer has its input's matrices and its state's, one for each gate, and
// then the biases of both.
struct Network {
  int type = kFloat;
  int gates = 0;
  int directions = 0;
  int inputs = 0;
  int hidden = 0;
  int layers = 0;

  size_t element_bytes() const { return type == kFloat ? 4 : 2; }
  int inputs_of(int part) const { return part < directions ? inputs : directions * hidden; }
  size_t start_of(int part) const {
    size_t elements = 0;
    for (int before = 0; before < part; ++before)
      elements += size_t{1} * gates * hidden * (inputs_of(before) + hidden + 2);
    return elements;
  }
};

}  // namespace

extern "C" {

int cudnnCreateTensorDescriptor(Tensor** tensor) {
  *tensor = new Tensor;
  return 0;
}

int cudnnDestroyTensorDescriptor(const Tensor* tensor) {
  delete tensor;
  return 0;
}

int cudnnGetTensorNdDescriptor(const Tensor* tensor, int wanted, int* type, int* count, int* sizes,
                               int* strides) {
  *type = tensor->type;
  *count = static_cast<int>(tensor->sizes.size());
  int stride = 1;
  for (int i = std::min(wanted, *count) - 1; i >= 0; --i) {
    sizes[i] = tensor->sizes[i];
    strides[i] = stride;
    stride *= sizes[i];
  }
  return 0;
}

int cudnnCreateRNNDescriptor(Network** network) {
  *network = new Network;
  return 0;
}

int cudnnDestroyRNNDescriptor(const Network* network) {
  delete network;
  return 0;
}

int cudnnSetRNNDescriptor_v8(Network* network, int /*algorithm*/, int cell, int /*biases*/,
                             int is_bidirectional, int /*input_mode*/, int type, int /*precision*/,
                             int /*math*/, int inputs, int hidden, int /*projected*/, int layers) {
  *network = {type, cell == kLstm ? 4 : 3, 1 + is_bidirectional, inputs, hidden, layers};
  return 0;
}

int cudnnGetRNNWeightSpaceSize(Unread, const Network* network, size_t* bytes) {
  *bytes = network->element_bytes() * network->start_of(network->layers * network->directions);
  return 0;
}

int cudnnGetRNNWeightParams(Unread, const Network* network, int part, size_t /*bytes*/,
                            char* weights, int index, Tensor* matrix, void** matrix_address,
                            Tensor* bias, void** bias_address) {
  const size_t hidden = network->hidden;
  const int inputs = network->inputs_of(part);
  const auto matrices_before = [&](int place) {
    const int of_input = std::min(place, network->gates);
    return hidden * ((size_t{1} * of_input * inputs) + ((place - of_input) * hidden));
  };
  const auto address = [&](size_t offset) {
    return weights + (network->element_bytes() * (network->start_of(part) + offset));
  };
  if (matrix != nullptr) {
    *matrix = {network->type,
               {1, network->hidden, index < network->gates ? inputs : network->hidden}};
    *matrix_address = address(matrices_before(index));
  }
  if (bias != nullptr) {
    *bias = {network->type, {1, network->hidden, 1}};
    *bias_address = address(matrices_before(2 * network->gates) + (index * hidden));
  }
  return 0;
}

int cudnnGetRNNTempSpaceSizes(Unread, Unread, Unread, Unread, size_t* workspace, size_t* reserve) {
  *workspace = 0;
  if (reserve != nullptr) *reserve = 0;
  return 0;
}
}

CREATES_DESCRIPTOR(cudnnCreateDropoutDescriptor)
CREATES_DESCRIPTOR(cudnnCreateFilterDescriptor)
CREATES_DESCRIPTOR(cudnnCreateRNNDataDescriptor)
IGNORED(cudnnDestroyDropoutDescriptor)
IGNORED(cudnnDestroyFilterDescriptor)
IGNORED(cudnnDestroyRNNDataDescriptor)
IGNORED(cudnnSetDropoutDescriptor)
IGNORED(cudnnSetFilterNdDescriptor)
IGNORED(cudnnSetRNNDataDescriptor)
IGNORED(cudnnSetTensorNdDescriptor)
LAUNCHES(cudnnRNNBackwardData_v8, kCudnnExecutionFailed)
LAUNCHES(cudnnRNNBackwardWeights_v8, kCudnnExecutionFailed)
LAUNCHES(cudnnRNNForward, kCudnnExecutionFailed)
