#include "target/ort/load_time_fusions.h"

#include <algorithm>

namespace onnxvet::target {
namespace {

using ir::Node;
using ir::Value;
using Path = std::initializer_list<std::string_view>;

bool reads(const Node* node, std::string_view op) {
  return node && std::any_of(node->inputs().begin(), node->inputs().end(),
                             [op](const Value* input) { return input && input->produced_by(op); });
}

// The last of the producers `path`, each reached through the first input of the one before.
const Node* walk_back(const Value* value, Path path) {
  const Node* node = nullptr;
  for (const std::string_view op : path) {
    node = value ? value->produced_by(op) : nullptr;
    if (!node) return nullptr;
    value = node->input(0);
  }
  return node;
}

// The last of the readers `path`, each the only one.
const Node* walk_on(const Node* node, Path path) {
  for (const std::string_view op : path) {
    node = node && node->output() ? node->output()->sole_user() : nullptr;
    if (!node || !node->is(op)) return nullptr;
  }
  return node;
}

// (1 - Cast(Unsqueeze(Unsqueeze(mask)))) * large
bool is_inverted_mask(const Value* mask) {
  const Node* inversion = walk_back(mask, {"Mul", "Sub"});
  return inversion && (walk_back(inversion->input(1), {"Cast", "Unsqueeze", "Unsqueeze"}) ||
                       walk_back(inversion->input(1), {"Unsqueeze", "Unsqueeze"}));
}

bool masks_bert_scores(const Node* add) {
  const Node* product = add && add->is("Add") ? walk_back(add->input(0), {"Div", "MatMul"}) : nullptr;
  return product && is_inverted_mask(add->input(1)) &&
         walk_back(product->input(0), {"Transpose", "Reshape", "Add", "MatMul"}) &&
         walk_back(product->input(1), {"Transpose", "Reshape", "Add", "MatMul"});
}

bool scale_completes_formula(const Value& x) {
  if (const Node* quotient = x.produced_by("Div")) return reads(quotient, "Sqrt");
  const Node* product = x.produced_by("Mul");
  return product && std::any_of(product->inputs().begin(), product->inputs().end(), [](const Value* factor) {
           const Node* sum = factor ? factor->produced_by("Add") : nullptr;
           return reads(sum, "Erf") || reads(sum, "Tanh");
         });
}

bool is_bert_scores(const Node& product) { return masks_bert_scores(walk_on(&product, {"Div", "Add"})); }

bool is_bert_projection(const Node& product) {
  const Node* reader = walk_on(&product, {"Add", "Reshape", "Transpose", "MatMul"});
  return reader && (is_bert_scores(*reader) || masks_bert_scores(walk_back(reader->input(0), {"Softmax", "Add"})));
}

bool is_bert_mask(const Node& unsqueeze) {
  const Node* scale = walk_on(&unsqueeze, {"Cast", "Sub", "Mul"});
  if (!scale) scale = walk_on(&unsqueeze, {"Sub", "Mul"});
  const Value* mask = scale ? scale->output() : nullptr;
  return mask && !mask->uses().empty() && masks_bert_scores(mask->uses().front().node);
}

// The MatMul of query and key, a MatMul that projects to query, key or value, or the second Unsqueeze of the mask.
bool is_part_of_bert_attention(const Node& node) {
  return is_bert_scores(node) || is_bert_projection(node) || is_bert_mask(node);
}

}  // namespace

LoadTimeFusions ort_load_time_fusions() { return {is_part_of_bert_attention, scale_completes_formula}; }

}  // namespace onnxvet::target
