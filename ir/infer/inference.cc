#include "ir/infer/inference.h"

#include <algorithm>
#include <set>

#include "ir/infer/engine.h"

namespace onnxvet::ir {
namespace {

bool depends_on_inputs_only(const Dim& dim) {
  const std::vector<const Symbol*> symbols = symbols_of(dim);
  return std::all_of(symbols.begin(), symbols.end(), [](const Symbol* symbol) {
    return symbol->is_input_axis() || symbol->source == Symbol::Source::InputElement;
  });
}

}  // namespace

struct Inference::State {
  Engine engine;
};

Inference::Inference(const Model& model, InferenceOptions options)
    : state_(std::make_unique<State>(Engine(model, std::move(options)))) {}

Inference::~Inference() = default;

void Inference::infer_model() { state_->engine.infer_model(); }

bool Inference::infer(Node& node) { return state_->engine.infer_node(node, state_->engine.scope_of(node)); }

void Inference::inherit(const Value& old, Value& replacement) {
  // What holds only where a branch runs is not true of a value outside it.
  if (&replacement.graph() != &old.graph() && replacement.graph().contains(old.graph())) return;
  Engine& engine = state_->engine;
  const bool certain = old.producer() && engine.scope_of(*old.producer()).certain;
  if (const Tensor* tensor = replacement.constant()) {
    // The constant's own facts are complete, but they tell what the old value's symbols are.
    Facts facts = old.facts;
    replacement.facts = facts_of(*tensor);
    engine.merge(facts, replacement.facts, UINT64_MAX, certain);
    return;
  }
  Facts best = old.facts;
  engine.merge(best, std::move(replacement.facts), UINT64_MAX, certain);
  replacement.facts = std::move(best);
}

bool Inference::take_news() { return state_->engine.solver().take_news(); }

const std::vector<Contradiction>& Inference::contradictions() const { return state_->engine.contradictions(); }

SizeRequirements find_size_requirements(const Model& model, InferenceOptions options) {
  Engine engine(model, std::move(options));
  SizeRequirements result;
  std::set<std::tuple<Requirement::Relation, Fingerprint, Fingerprint>> seen;
  for (Requirement& requirement : engine.list_requirements()) {
    if (!depends_on_inputs_only(requirement.left) || !depends_on_inputs_only(requirement.right)) continue;
    if (!seen.emplace(requirement.relation, fingerprint(requirement.left), fingerprint(requirement.right)).second) {
      continue;
    }
    result.requirements.push_back(std::move(requirement));
  }
  engine.infer_model();
  result.axes = engine.input_axes();
  return result;
}

}  // namespace onnxvet::ir
