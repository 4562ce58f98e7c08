#include "runtime/cuda/ops/attributes.h"
#include "runtime/cuda/ops/einsum.h"
#include "runtime/cuda/probe/sequences.h"

namespace onnxvet::cuda::probes {
namespace {

using cudnn::handle;

// The provider converts integers to float for cuDNN.
DType real_type(const Tensor& x) { return ir::is_float(x.dtype()) ? x.dtype() : DType::Float32; }

bool has_own_kernel(const Call& call, const Window& window) {
  const bool is_dilated = window.dilations != Dims(window.input.size(), 1);
  if (call.op() == "MaxPool") return is_dilated || call.output_count() > 1;
  return is_dilated || window.pads_begin != window.pads_end;
}

cudnnPoolingMode_t pooling_mode(const Call& call) {
  if (call.op().ends_with("MaxPool")) return CUDNN_POOLING_MAX;
  return call.flag("count_include_pad") ? CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING
                                        : CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING;
}

cudnnReduceTensorOp_t reduction_kind(const std::string& op) {
  if (op.ends_with("Max")) return CUDNN_REDUCE_TENSOR_MAX;
  if (op.ends_with("Min")) return CUDNN_REDUCE_TENSOR_MIN;
  if (op == "ReduceMean") return CUDNN_REDUCE_TENSOR_AVG;
  if (op == "ReduceProd") return CUDNN_REDUCE_TENSOR_MUL;
  if (op == "ReduceL1") return CUDNN_REDUCE_TENSOR_NORM1;
  return op == "ReduceL2" ? CUDNN_REDUCE_TENSOR_NORM2 : CUDNN_REDUCE_TENSOR_ADD;
}

// The rows or the columns of a matrix.
bool reduces_matrix(const Dims& x, const Dims& y) {
  std::vector<bool> runs;  // of reduced and of kept axes, in turn
  for (size_t axis = 0; axis < x.size(); ++axis) {
    if (x[axis] != 1 && (runs.empty() || runs.back() != (y[axis] == 1))) runs.push_back(y[axis] == 1);
  }
  return runs.size() <= 2;
}

bool has_own_kernel(const Call& call, const Tensor& x, const Dims& y) {
  const std::string& op = call.op();
  if (op.starts_with("Arg")) return read_reduced_axes(call)[0] == x.rank() - 1;
  if (op == "ReduceSum" && x.rank() > CUDNN_DIM_MAX) return true;
  if (!ir::is_float(x.dtype())) return op == "ReduceSum" || x.count() == product(y);
  const bool sums = op == "ReduceSum" || op == "ReduceMean" || op == "ReduceSumSquare" || op == "ReduceLogSum";
  return sums && reduces_matrix(x.dims(), y);
}

void reduce_tensor(const std::string& op, DType dtype, const Dims& given, const Dims& reduced) {
  const Operand x(dtype, padded_to(given, 3, 1));
  const Operand y(dtype, padded_to(reduced, 3, 1));
  if (product(given) == product(reduced)) return;
  const auto how = CUDNN_DESCRIPTOR(ReduceTensor);
  CUDNN_CHECKED(cudnnSetReduceTensorDescriptor, how.get(), reduction_kind(op),
                dtype == DType::Float64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT, CUDNN_PROPAGATE_NAN,
                op.starts_with("Arg") ? CUDNN_REDUCE_TENSOR_FLATTENED_INDICES : CUDNN_REDUCE_TENSOR_NO_INDICES,
                CUDNN_32BIT_INDICES);
  size_t index_bytes = 0;
  size_t workspace_bytes = 0;
  CUDNN_CHECKED(cudnnGetReductionIndicesSize, handle(), how.get(), x.descriptor(), y.descriptor(), &index_bytes);
  CUDNN_CHECKED(cudnnGetReductionWorkspaceSize, handle(), how.get(), x.descriptor(), y.descriptor(), &workspace_bytes);
  const Scratch indices(index_bytes);
  const Scratch workspace(workspace_bytes);
  CUDNN_CHECKED(cudnnReduceTensor, handle(), how.get(), indices.data(), indices.size(), workspace.data(),
                workspace.size(), one(dtype), x.descriptor(), x.data(), zero(dtype), y.descriptor(), y.data());
}

}  // namespace

void pool(const Call& call) {
  const Tensor& given = call.input(0);
  const Window w = read_pool(call);
  const Dims pooled = joined(part(given.dims(), 0, 2), w.output);
  if (product(pooled) == 0 || has_own_kernel(call, w)) return;
  const DType dtype = real_type(given);
  const Operand x(dtype, padded_to(given.dims(), 4, 1));
  const Operand y(dtype, padded_to(pooled, 4, 1));
  const auto window = CUDNN_DESCRIPTOR(Pooling);
  const std::vector<int> kernel = narrowed(padded_to(w.kernel, 2, 1));
  CUDNN_CHECKED(cudnnSetPoolingNdDescriptor, window.get(), pooling_mode(call), CUDNN_PROPAGATE_NAN,
                static_cast<int>(kernel.size()), kernel.data(), narrowed(padded_to(w.pads_begin, 2, 0)).data(),
                narrowed(padded_to(w.strides, 2, 1)).data());
  CUDNN_CHECKED(cudnnPoolingForward, handle(), window.get(), one(dtype), x.descriptor(), x.data(), zero(dtype),
                y.descriptor(), y.data());
}

void reduction(const Call& call) {
  const Tensor& given = call.input(0);
  Dims reduced = given.dims();
  for (const int64_t axis : read_reduced_axes(call)) {
    provider_requires(reduced[axis] > 0 || call.flag("keepdims", true),
                      "refuses to reduce an empty axis when keepdims is 0");
    reduced[axis] = 1;
  }
  if (given.count() == 0 || has_own_kernel(call, given, reduced)) return;
  reduce_tensor(call.op(), real_type(given), given.dims(), reduced);
}

// Products go to cuBLAS. Only an axis that one operand has to itself is summed as ReduceSum does.
void einsum(const Call& call) {
  const std::vector<Tensor> operands = call.inputs();
  if (std::ranges::any_of(operands, [](const Tensor& x) { return x.count() == 0; })) return;
  for (const auto& [before, after] : lone_sums(call.string_or("equation", ""), operands)) {
    if (before.size() > CUDNN_DIM_MAX || reduces_matrix(before, after)) continue;
    reduce_tensor("ReduceSum", real_type(operands[0]), before, after);
  }
}

}  // namespace onnxvet::cuda::probes
