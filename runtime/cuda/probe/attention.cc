#include "runtime/cuda/libraries/graph.h"
#include "runtime/cuda/probe/sequences.h"

// On Hopper and later, the provider gives half-precision attention to cuDNN where the node's options allow it.
namespace onnxvet::cuda::probes {
namespace {

// The first cuDNN that takes attention as one operation.
#define ONNXVET_CUDNN_WITH_ATTENTION 91301

struct Sizes {
  int64_t batch, query_heads, key_heads, queries, keys, key_width, value_width;
};

int64_t heads_in(const Call& call, std::string_view attribute) {
  const int64_t heads = call.int_or(attribute, 0);
  require(heads > 0, "the number of heads is missing");
  return heads;
}

// [batch, heads, sequence, width], also of a tensor that is [batch, sequence, heads * width].
Dims by_head(const Call& call, size_t input, std::string_view attribute) {
  const Tensor& x = call.input(input);
  if (x.rank() == 4) return x.dims();
  const int64_t heads = heads_in(call, attribute);
  return {x.dim(0), heads, x.dim(1), x.dim(2) / heads};
}

Sizes sizes_of(const Dims& q, const Dims& k, const Dims& v) { return {q[0], q[1], k[1], q[2], k[2], q[3], v[3]}; }

bool is_absent_or_lengths(const Call& call, size_t mask) {
  return !call.has(mask) || call.input(mask).dims() == Dims{call.input(0).dim(0)};
}

// Only one step of decoding, from a cache that is kept outside the node.
std::optional<Sizes> standard_sizes(const Call& call) {
  if (!call.has(6) || call.has(3) || call.has(4) || call.output_count() > 3 || call.float_or("softcap", 0) != 0)
    return std::nullopt;
  const Sizes sizes =
      sizes_of(by_head(call, 0, "q_num_heads"), by_head(call, 1, "kv_num_heads"), by_head(call, 2, "kv_num_heads"));
  return sizes.queries == 1 ? std::optional(sizes) : std::nullopt;
}

std::optional<Sizes> projecting_sizes(const Call& call) {
  if (!is_absent_or_lengths(call, 3) || call.has(4) || call.output_count() > 1) return std::nullopt;
  const Tensor& x = call.input(0);
  const int64_t heads = heads_in(call, "num_heads");
  const Dims widths = call.ints_or("qkv_hidden_sizes", Dims(3, call.input(1).dim(1) / 3));
  require(widths.size() == 3, "qkv_hidden_sizes must have three numbers");
  return Sizes{x.dim(0), heads, heads, x.dim(1), x.dim(1), widths[0] / heads, widths[2] / heads};
}

std::optional<Sizes> multi_head_sizes(const Call& call) {
  const bool is_packed = !call.has(1) || !call.has(2);
  if (is_packed || !is_absent_or_lengths(call, 4) || call.has(8) || call.output_count() > 3) return std::nullopt;
  Sizes sizes = sizes_of(by_head(call, 0, "num_heads"), by_head(call, 1, "num_heads"), by_head(call, 2, "num_heads"));
  if (call.has(6)) sizes.keys += call.input(6).dim(2);
  // cuDNN takes no bias beside a diagonal that ends at the last key.
  if (call.flag("unidirectional") && call.has(5) && sizes.queries != sizes.keys) return std::nullopt;
  return sizes;
}

std::optional<Sizes> grouped_sizes(const Call& call) {
  const bool is_plain = call.float_or("softcap", 0) == 0 && call.int_or("local_window_size", -1) == -1 &&
                        call.int_or("smooth_softmax", 0) != 1 && !call.has(10) && !call.has(11);
  if (!is_plain) return std::nullopt;
  const Tensor& q = call.input(0);
  const int64_t heads = heads_in(call, "num_heads");
  const int64_t key_heads = heads_in(call, "kv_num_heads");
  const int64_t width = q.dim(2) / (call.has(1) ? heads : heads + (2 * key_heads));
  const int64_t keys = std::max(call.input(6).only_int(), call.has(3) ? call.input(3).dim(2) : 0);
  return Sizes{q.dim(0), heads, key_heads, q.dim(1), keys, width, width};
}

std::optional<Sizes> read_sizes(const Call& call) {
  if (call.op() == "MultiHeadAttention") return multi_head_sizes(call);
  if (call.op() == "GroupQueryAttention") return grouped_sizes(call);
  return call.node().domain.empty() ? standard_sizes(call) : projecting_sizes(call);
}

// For any others, the provider has kernels of its own.
bool suits_cudnn(const Sizes& s) {
  const auto suits = [](int64_t width) { return width > 0 && width <= 256 && width % 8 == 0; };
  return suits(s.key_width) && suits(s.value_width) &&
         std::min({s.batch, s.query_heads, s.key_heads, s.queries, s.keys}) > 0 && s.query_heads % s.key_heads == 0;
}

void ask_for_an_engine([[maybe_unused]] DType dtype, [[maybe_unused]] const Sizes& s) {
#if CUDNN_VERSION >= ONNXVET_CUDNN_WITH_ATTENTION
  if (CUDNN_FUNCTION(cudnnGetVersion)() < ONNXVET_CUDNN_WITH_ATTENTION) return;
  const auto tensor = [&](int64_t id, int64_t heads, int64_t length, int64_t width) {
    const Dims strides = {length * heads * width, width, heads * width, 1};
    return cudnn::describe_tensor(dtype, {s.batch, heads, length, width}, strides, id).finalize();
  };
  const bool by_value = true;
  const Dims ones(4, 1);
  cudnn::Descriptor operation(CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR);
  operation.set(CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC, tensor('q', s.query_heads, s.queries, s.key_width))
      .set(CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC, tensor('k', s.key_heads, s.keys, s.key_width))
      .set(CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC, tensor('v', s.key_heads, s.keys, s.value_width))
      .set(CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC, tensor('o', s.query_heads, s.queries, s.value_width))
      .set(CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC,
           cudnn::describe_tensor(DType::Float32, ones, ones, 's')
               .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, &by_value)
               .finalize())
      .finalize();
  // The plan is not built: that compiles a kernel, which takes longer than all the rest of a verdict.
  if (cudnn::suggested_engines(cudnn::graph_of(operation), CUDNN_HEUR_MODE_A).empty()) {
    throw cudnn::Refusal("cudnnBackendFinalize", CUDNN_STATUS_NOT_SUPPORTED);
  }
#endif
}

}  // namespace

void attention(const Call& call) {
  const DType dtype = call.input(0).dtype();
  if (dtype != DType::Float16 && dtype != DType::BFloat16) return;
  const std::optional<Sizes> sizes = read_sizes(call);
  if (sizes && suits_cudnn(*sizes) && device::generation() >= 9) ask_for_an_engine(dtype, *sizes);
}

}  // namespace onnxvet::cuda::probes
