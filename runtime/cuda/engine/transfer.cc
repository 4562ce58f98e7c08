#include "runtime/cuda/engine/transfer.h"

namespace onnxvet::cuda {

Value upload(const runtime::Datum& datum) {
  if (datum.kind != ir::Kind::Sequence) {
    return datum.tensors.empty() ? Value::none() : Value(Tensor::varying(datum.tensors[0]));
  }
  std::vector<Tensor> items;
  items.reserve(datum.tensors.size());
  for (const ir::Tensor& tensor : datum.tensors) items.push_back(Tensor::varying(tensor));
  return items;
}

runtime::Datum download(const Value& value) {
  if (value.kind == Value::Kind::Tensor) return {.tensors = {value.tensor.to_host()}};
  runtime::Datum datum{.kind = value.kind == Value::Kind::Sequence ? ir::Kind::Sequence : ir::Kind::Optional};
  for (const Tensor& item : value.items) datum.tensors.push_back(item.to_host());
  return datum;
}

}  // namespace onnxvet::cuda
