#include "runtime/cuda/probe/probe.h"

#include <map>

#include "ir/graph.h"
#include "runtime/cuda/probe/sequences.h"
#include "support/text.h"
#include "target/ort_cuda/declined.h"

namespace onnxvet::cuda {
namespace {

using runtime::Failure;
using Sequence = void (*)(const Call&);

Sequence sequence_for(std::string_view name) {
  static const std::map<std::string_view, Sequence> sequences = {
      {"ArgMax", probes::reduction},
      {"ArgMin", probes::reduction},
      {"Attention", probes::attention},
      {"AveragePool", probes::pool},
      {"BatchNormalization", probes::batch_normalization},
      {"Conv", probes::conv},
      {"ConvTranspose", probes::conv_transpose},
      {"Einsum", probes::einsum},
      {"GlobalAveragePool", probes::pool},
      {"GlobalMaxPool", probes::pool},
      {"GRU", probes::recurrence},
      {"InstanceNormalization", probes::instance_normalization},
      {"LRN", probes::lrn},
      {"LSTM", probes::recurrence},
      {"MaxPool", probes::pool},
      {"RNN", probes::recurrence},
      {"com.microsoft.Attention", probes::attention},
      {"com.microsoft.BiasSoftmax", probes::bias_softmax},
      {"com.microsoft.ConvTransposeWithDynamicPads", probes::conv_transpose},
      {"com.microsoft.FusedConv", probes::fused_conv},
      {"com.microsoft.GroupQueryAttention", probes::attention},
      {"com.microsoft.MultiHeadAttention", probes::attention},
      {"com.microsoft.NhwcConv", probes::channels_last_conv},
  };
  if (name.starts_with("Reduce")) return probes::reduction;
  const auto found = sequences.find(name);
  return found == sequences.end() ? nullptr : found->second;
}

// All that a call sequence depends on.
std::string signature(const Call& call) {
  std::string key =
      text("{}.{} {} {} {}", call.node().domain, call.op(), call.opset(), call.output_count(), call.tf32());
  for (const ir::Attribute& attribute : call.node().attributes) {
    const std::string& name = attribute.name;
    key += text(" {}={},{},{},{},{}", name, call.int_or(name, 0), call.float_or(name, 0), call.string_or(name, ""),
                list_text(call.ints_or(name)), join(call.strings(name), "+"));
  }
  for (size_t i = 0; i < call.input_count(); ++i) {
    const Tensor x = call.optional(i);
    key += x ? text(" {}{}", ir::name_of(x.dtype()), list_text(x.dims())) : " -";
    if (i > 0 && (x.dtype() == DType::Int64 || (x.dtype() == DType::Int32 && x.count() == 1)))
      key += list_text(x.ints());
  }
  return key;
}

std::optional<Failure> try_sequence(Sequence sequence, const Call& call) {
  try {
    sequence(call);
  } catch (const cudnn::Refusal& refusal) {
    Failure failure = refusal.failure;
    failure.kind = Failure::Kind::Probe;
    return failure;
  } catch (const probes::ProviderRefusal& refusal) {
    return Failure{.kind = Failure::Kind::Probe, .message = text("ONNX Runtime's CUDA provider {}", refusal.what())};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Failure> probe(const Call& call) {
  const ir::Node& node = call.node();
  const Sequence sequence = sequence_for(node.qualified_op());
  if (!sequence) return std::nullopt;
  const target::Signature types{node.qualified_op(), call.opset(), {{{call.input(0).dtype()}}}};
  if (target::why_cuda_declines(node, types, target::newest_release())) return std::nullopt;
  static std::map<std::string, std::optional<Failure>> known;
  std::string key = signature(call);
  if (const auto found = known.find(key); found != known.end()) return found->second;
  return known[std::move(key)] = try_sequence(sequence, call);
}

bool is_probed(std::string_view name) { return sequence_for(name) != nullptr; }

}  // namespace onnxvet::cuda
