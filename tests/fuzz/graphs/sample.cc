#include "tests/fuzz/graphs/sample.h"

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "ir/copy.h"
#include "ir/infer/inference.h"
#include "ir/schema/schema.h"
#include "onnxvet/error.h"
#include "tests/passes/case_file.h"

namespace onnxvet::fuzz {
namespace {

constexpr int64_t kMostInputElements = 200'000;
constexpr int kExtraRuns = 3;

bool is_small_tensor(const Value* input) {
  if (!input->declared || input->declared->kind != ir::Kind::Tensor || !ir::is_numeric(input->declared->dtype))
    return false;
  Ints dims;
  for (const auto& dim : input->declared->shape.value_or(std::vector<ir::DeclaredDim>())) {
    dims.push_back(dim.is_fixed() ? dim.size.value_or(0) : 4);
  }
  return ir::element_count(dims).value_or(INT64_MAX) <= kMostInputElements;
}

void add_case(const testing::RuleCase& one, std::vector<Sample>& corpus) {
  if (one.directives.contains("fails")) return;
  ir::Model model = one.model();
  ir::settle_old_initializers(model);
  if (!std::ranges::all_of(model.graph->inputs(), is_small_tensor)) return;
  std::vector<runtime::Feeds> runs = one.feeds(model);
  corpus.push_back({one.file + ": " + one.name, std::move(model), std::move(runs)});
}

std::vector<std::string> text_models_in(const std::string& folder) {
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == ".onnxtxt") paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

Sample lone_input(Dice& dice) {
  Sample sample{.ancestor = "random operators", .runs = {{}, {}}};
  sample.model.ir_version = 10;
  sample.model.set_opset({}, dice.pick<int64_t>({11, 12, 13, 14, 17, 18, 20, 21, 23}));
  const DType dtype = dice.one_in(6) ? DType::Int64 : DType::Float32;
  std::vector<ir::DeclaredDim> shape(dice.between(1, 4));
  std::vector<Ints> dims(sample.runs.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool dynamic = dice.one_in(3);
    shape[axis] = dynamic ? ir::DeclaredDim{.name = "d" + std::to_string(axis)} : ir::DeclaredDim{dice.between(1, 4)};
    for (Ints& run : dims)
      run.push_back(dynamic ? dice.between(dice.one_in(8) ? 0 : 1, 5) : shape[axis].size.value_or(0));
  }
  ir::Graph& graph = *sample.model.graph;
  graph.name = "g";
  graph.add_output(graph.add_input("x", ir::Declaration{ir::Kind::Tensor, dtype, shape}));
  for (size_t i = 0; i < dims.size(); ++i) sample.runs[i]["x"].tensors = {dice.tensor(dtype, dims[i])};
  return sample;
}

void grow_output(const Workbench& bench) {
  const size_t index = bench.dice.between(0, std::ssize(bench.graph().outputs()) - 1);
  Value* output = bench.graph().outputs()[index];
  if (output->shape() && ir::is_numeric(output->dtype()))
    bench.graph().set_output(index, add_any_operator(bench, output));
}

// One more run, at other sizes. Axes of one name are mostly equal, but that is only a claim.
void add_run(Sample& sample, Dice& dice) {
  runtime::Feeds feeds = sample.runs.front();
  std::map<std::string, int64_t> sizes;
  for (const Value* input : sample.model.graph->required_inputs()) {
    const auto shape = input->declared.value_or(ir::Declaration()).shape.value_or(std::vector<ir::DeclaredDim>());
    Tensor& fed = feeds.at(input->name).tensors.front();
    for (size_t axis = 0; axis < std::min(shape.size(), fed.dims().size()); ++axis) {
      if (shape[axis].is_fixed()) continue;
      const int64_t own = dice.pick({0, 1, 1, 1, 2, 3, 4, 5, 6, 8});
      const int64_t shared = sizes.try_emplace(shape[axis].name, own).first->second;
      fed = resized(fed, axis, dice.one_in(5) ? own : shared);
    }
  }
  if (!sizes.empty()) sample.runs.push_back(std::move(feeds));
}

// What the file said about inner values and outputs no longer holds.
void forget_claims(ir::Graph& main) {
  ir::for_each_node(main, [](const Node& node) {
    for (Value* output : node.outputs()) {
      if (output) output->declared.reset();
    }
  });
}

}  // namespace

Ints Dice::permutation(int64_t count) {
  Ints order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int64_t i = count - 1; i > 0; --i) std::swap(order[i], order[between(0, i)]);
  return order;
}

Tensor Dice::tensor(DType dtype, const Ints& dims) {
  std::vector<double> values(ir::element_count(dims).value_or(0));
  const int64_t lowest = ir::is_unsigned(dtype) || dtype == DType::Bool ? 0 : -3;
  for (double& value : values) {
    value = ir::is_float(dtype) ? real(-2, 2) : static_cast<double>(between(lowest, dtype == DType::Bool ? 1 : 3));
  }
  return Tensor::from_doubles(dtype, dims, values);
}

Tensor resized(const Tensor& tensor, size_t axis, int64_t size) {
  Ints dims = tensor.dims();
  dims[axis] = size;
  std::vector<double> elements(ir::element_count(dims).value_or(0));
  for (int64_t i = 0; tensor.count() > 0 && i < std::ssize(elements); ++i) elements[i] = tensor.at(i % tensor.count());
  return Tensor::from_doubles(tensor.dtype(), dims, elements);
}

Sample Sample::copy() const { return {ancestor, ir::copy_model(model), runs}; }

Value* Workbench::add(const std::string& op, const Values& inputs, ir::Attributes attributes) const {
  Node& node = graph().add_node(op, inputs);
  node.attributes = std::move(attributes);
  return node.add_output(new_name());
}

Value* Workbench::add_with_axes(const std::string& op, Value* data, const Ints& axes, ir::Attributes attributes) const {
  const ir::OperatorSchema* schema = ir::find_schema(op, opset());
  if (!schema || !schema->attribute("axes")) return add(op, {data, ints(axes)}, std::move(attributes));
  attributes.push_back({"axes", axes});
  return add(op, {data}, std::move(attributes));
}

std::vector<Sample> read_corpus(const std::vector<std::string>& folders) {
  std::vector<Sample> corpus;
  for (const testing::RuleCase& one : testing::read_cases(testing::case_folder())) add_case(one, corpus);
  for (const std::string& folder : folders) {
    for (const std::string& path : text_models_in(folder)) {
      const std::string source(Bytes::map_file(path).view());
      const size_t header = source.starts_with('<') ? 0 : source.find("\n<");  // after the comments
      add_case({.file = std::filesystem::path(folder).filename(),
                .name = std::filesystem::path(path).stem(),
                .source = source.substr(header)},
               corpus);
    }
  }
  return corpus;
}

Sample generate(const std::vector<Sample>& corpus, Dice& dice) {
  const bool from_nothing = dice.one_in(4);
  Sample sample = from_nothing ? lone_input(dice) : dice.pick(corpus).copy();
  int names = 0;
  const Workbench bench{sample, dice, corpus, names};
  const int64_t grown = from_nothing ? dice.between(2, 7) : 0;
  const int64_t steps = grown + dice.between(from_nothing ? 0 : 1, 4);
  for (int64_t step = 0; step < steps; ++step) {
    ir::Inference inference(sample.model);
    inference.infer_model();
    if (step < grown || dice.one_in(6)) {
      grow_output(bench);
    } else if (dice.one_in(2)) {
      mutate_node(bench);
    } else {
      mutate_structure(bench);
    }
    bench.graph().sort();
    forget_claims(bench.graph());
  }
  for (int more = 0; more < kExtraRuns; ++more) add_run(sample, dice);
  return sample;
}

}  // namespace onnxvet::fuzz
