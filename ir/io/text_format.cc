#include <onnx/defs/parser.h>
#include <onnx/defs/printer.h>

#include <cstring>
#include <sstream>

#include "ir/io/io.h"
#include "ir/io/limits.h"
#include "support/error.h"

namespace onnxvet::ir {
namespace {

// ONNX's parser recurses without a limit. A quoted string or a comment may hold any bracket.
void require_shallow(std::string_view source) {
  int depth = 0;
  char closer = 0;
  for (size_t i = 0; i < source.size(); ++i) {
    const char letter = source[i];
    if (closer != 0) {
      if (letter == '\\' && closer == '"') ++i;
      if (letter == closer) closer = 0;
    } else if (letter == '"' || letter == '#') {
      closer = letter == '#' ? '\n' : '"';
    } else if (letter == '(' || letter == '{' || letter == '[' || letter == '<') {
      if (++depth > kMaxTextNesting) fail("its brackets are nested deeper than the limit of {}", kMaxTextNesting);
    } else if (letter == ')' || letter == '}' || letter == ']' || (letter == '>' && i > 0 && source[i - 1] != '=')) {
      depth = std::max(0, depth - 1);
    }
  }
}

std::string one_line(std::string message) {
  constexpr size_t kLongest = 300;
  for (char& letter : message) letter = letter == '\n' || letter == '\r' ? ' ' : letter;
  if (message.size() > kLongest) message.replace(kLongest / 2, message.size() - kLongest, " ... ");
  return message;
}

// ONNX's printer writes `...` for the raw bytes of most integer types, but knows them as lists of numbers.
void spell_out(onnx::TensorProto& proto) {
  const auto dtype = static_cast<DType>(proto.data_type());
  const bool is_whole = (is_integer(dtype) || dtype == DType::Bool) && bits_of(dtype) >= 8;
  if (!proto.has_raw_data() || dtype == DType::Int64 || !is_whole) return;
  const auto size = static_cast<size_t>(size_of(dtype));
  for (size_t at = 0; at < proto.raw_data().size(); at += size) {
    uint64_t bits = 0;
    std::memcpy(&bits, proto.raw_data().data() + at, size);
    if (dtype == DType::UInt32 || dtype == DType::UInt64) {
      proto.add_uint64_data(bits);
    } else {
      const int sign = dtype == DType::Int8 ? 0x80 : dtype == DType::Int16 ? 0x8000 : 0;
      proto.add_int32_data((static_cast<int32_t>(bits) ^ sign) - sign);
    }
  }
  proto.clear_raw_data();
}

void spell_out(onnx::GraphProto& graph);

void spell_out(onnx::NodeProto& node) {
  for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
    if (attribute.has_t()) spell_out(*attribute.mutable_t());
    if (attribute.has_g()) spell_out(*attribute.mutable_g());
  }
}

void spell_out(onnx::GraphProto& graph) {
  for (onnx::TensorProto& tensor : *graph.mutable_initializer()) spell_out(tensor);
  for (onnx::NodeProto& node : *graph.mutable_node()) spell_out(node);
}

}  // namespace

Model parse_model(std::string_view onnx_text) {
  require_shallow(onnx_text);
  const std::string source(onnx_text);
  onnx::ModelProto proto;
  std::string problem;
  try {
    onnx::OnnxParser parser(source);
    if (const auto status = parser.Parse(proto); !status.IsOK()) problem = status.ErrorMessage();
  } catch (const std::exception& error) {  // a number out of range, say
    problem = error.what();
  }
  if (!problem.empty()) fail("it is not valid ONNX text: {}", one_line(problem));
  return decode_model(Bytes::from_string(proto.SerializeAsString()));
}

std::string print_model(const Model& model) {
  onnx::ModelProto proto;
  if (encoded_size(model) > kMaxProtobufSize || !proto.ParseFromString(encode_model(model))) {
    fail("the model is too large for ONNX text");
  }
  spell_out(*proto.mutable_graph());
  for (onnx::FunctionProto& function : *proto.mutable_functions()) {
    for (onnx::NodeProto& node : *function.mutable_node()) spell_out(node);
  }
  std::ostringstream out;
  out.precision(std::numeric_limits<double>::max_digits10);
  out << proto;
  return std::move(out).str();
}

}  // namespace onnxvet::ir
