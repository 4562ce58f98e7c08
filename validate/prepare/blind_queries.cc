#include "validate/prepare/blind_queries.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "ir/copy.h"
#include "ir/ops/operands.h"
#include "validate/prepare/inserter.h"

namespace onnxvet::validate {
namespace {

using ir::Attention;

bool is_masked_attention(const ir::Node& node) {
  return node.is("Attention") && node.output() && (node.input(Attention::kMask) || node.input(Attention::kKeyLengths));
}

// One Attention with the tensors that it had.
class Sight {
 public:
  Sight(const ir::Node& node, const runtime::Feeds& values)
      : node_(node),
        values_(values),
        output_(tensor_of(node.output())->dims()),
        mask_(tensor_of(node.input(Attention::kMask))),
        lengths_(tensor_of(node.input(Attention::kKeyLengths))) {
    const ir::Tensor* past = tensor_of(node.input(Attention::kPastKey));
    past_ = past ? past->dims()[2] : 0;
    const ir::Ints& key = tensor_of(node.input(Attention::kKey))->dims();
    keys_ = past_ + key[key.size() - 2];
  }

  // Of the output's shape: [batch, head, query, width] or [batch, query, head * width]. Nothing if no query is blind.
  std::optional<ir::Tensor> rows_that_see() const {
    const bool by_head = output_.size() == 4;
    const int64_t heads = by_head ? output_[1] : node_.int_or("q_num_heads", 1);
    const int64_t queries = output_[by_head ? 2 : 1];
    const int64_t width = by_head ? output_[3] : output_[2] / heads;
    ir::Ints seeing;
    for (int64_t row = 0; row < output_[0] * heads * queries; ++row) {
      const int64_t head = by_head ? row / queries % heads : row % heads;
      const int64_t query = by_head ? row % queries : row / heads % queries;
      seeing.insert(seeing.end(), width, sees_a_key(row / (heads * queries), head, query));
    }
    if (std::ranges::count(seeing, 0) == 0) return std::nullopt;
    return ir::Tensor::from_ints(ir::DType::Bool, output_, seeing);
  }

 private:
  const ir::Tensor* tensor_of(const ir::Value* value) const {
    if (!value) return nullptr;
    return values_.contains(value->name) ? &values_.at(value->name).tensors.front() : value->initializer();
  }

  bool sees_a_key(int64_t batch, int64_t head, int64_t query) const {
    int64_t end = keys_;
    if (lengths_) end = std::min(end, lengths_->int_at(batch));
    if (node_.int_or("is_causal", 0) != 0) end = std::min(end, past_ + query + 1);
    if (!mask_) return end > 0;
    ir::Ints dims = mask_->dims();
    dims.insert(dims.begin(), 4 - std::min<size_t>(dims.size(), 4), 1);
    const int64_t row = ((batch % dims[0] * dims[1] + head % dims[1]) * dims[2] + query % dims[2]) * dims[3];
    for (int64_t key = 0; key < std::min(end, dims[3]); ++key) {
      if (mask_->at(row + key) != (mask_->dtype() == ir::DType::Bool ? 0 : -INFINITY)) return true;
    }
    return false;
  }

  const ir::Node& node_;
  const runtime::Feeds& values_;
  ir::Ints output_;
  const ir::Tensor* mask_;
  const ir::Tensor* lengths_;
  int64_t past_ = 0;
  int64_t keys_ = 0;
};

}  // namespace

std::optional<ir::Model> with_blind_queries_zeroed(const Executor& executor, const ir::Model& model,
                                                   const runtime::Feeds& feeds) {
  std::set<std::string> wanted;
  for (const ir::Node& node : *model.graph) {
    if (!is_masked_attention(node)) continue;
    wanted.insert(node.output()->name);
    for (const ir::Value* input : node.inputs()) {
      if (input) wanted.insert(input->name);
    }
  }
  if (wanted.empty()) return std::nullopt;
  runtime::Feeds values =
      observe(executor, model, feeds, [&](const ir::Value& value) { return wanted.contains(value.name); });
  values.insert(feeds.begin(), feeds.end());

  ir::Model zeroed = ir::copy_model(model);
  std::vector<std::pair<ir::Value*, ir::Tensor>> blind;
  for (const ir::Node& node : *zeroed.graph) {
    if (!is_masked_attention(node)) continue;
    if (std::optional<ir::Tensor> seeing = Sight(node, values).rows_that_see())
      blind.emplace_back(node.output(), *seeing);
  }
  for (const auto& [output, seeing] : blind) {
    const ir::Tensor zero = ir::Tensor::scalar(values.at(output->name).tensors.front().dtype(), 0);
    interpose(*output, [&](Inserter& in) { return in.add("Where", {in.constant(seeing), output, in.constant(zero)}); });
  }
  return blind.empty() ? std::nullopt : std::optional(std::move(zeroed));
}

}  // namespace onnxvet::validate
