#include "commands/reduce/memory.h"

#include "commands/reduce/excerpt.h"
#include "ir/copy.h"
#include "validate/executors.h"
#include "validate/fragments.h"

namespace onnxvet::commands {
namespace {

std::optional<ir::Tensor> tensor_of(const runtime::Datum& datum) {
  return datum.kind == ir::Kind::Tensor ? std::optional(datum.tensors.front()) : std::nullopt;
}

}  // namespace

Memory::Memory(const ir::Model& model, const runtime::Feeds& feeds, const RunOptions& options)
    : model_(model), feeds_(feeds), executor_(validate::start_executor(runtime::BackendKind::OrtCpu, options)) {}

std::optional<ir::Tensor> Memory::recall(const ir::Value& value) {
  const auto found = known_.find(&value);
  return found != known_.end() ? found->second : known_[&value] = compute(value);
}

std::optional<ir::Tensor> Memory::compute(const ir::Value& value) const {
  if (value.graph().parent()) return std::nullopt;
  if (!value.producer()) return feeds_.contains(value.name) ? tensor_of(feeds_.at(value.name)) : std::nullopt;
  const ir::Value* wanted = &value;
  const ir::Model part = ir::extract(model_, ancestors_of(value), {&wanted, 1});
  try {
    return tensor_of(validate::Runner(executor_, part).run(validate::feeds_of(part, feeds_)).outputs.front());
  } catch (const runtime::BackendError&) {
    return std::nullopt;
  }
}

}  // namespace onnxvet::commands
