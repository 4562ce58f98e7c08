#include "runtime/worker/message.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <cstring>
#include <mutex>
#include <tuple>

#include "support/error.h"

namespace onnxvet::runtime::worker {
namespace {

constexpr size_t kLargestInline = 4096;
constexpr uint64_t kAlignment = 64;

[[noreturn]] void out_of_memory(size_t size) {
  throw BackendError(
      {Failure::Kind::OutOfMemory, text("cannot share {} with the worker: {}", size_text(size), std::strerror(errno))});
}

Bytes map_once(Descriptor file) {
  static std::mutex mutex;
  static std::map<std::tuple<dev_t, ino_t, off_t>, std::weak_ptr<const Bytes>> mapped;
  struct stat status{};
  if (fstat(file.get(), &status) != 0) fail("cannot read shared tensors: {}", std::strerror(errno));

  const std::scoped_lock lock(mutex);
  auto& slot = mapped[{status.st_dev, status.st_ino, status.st_size}];
  std::shared_ptr<const Bytes> whole = slot.lock();
  if (!whole) slot = whole = std::make_shared<const Bytes>(Bytes::map_descriptor(file.release(), "shared tensors"));
  return {whole, whole->data(), whole->size(), whole->file()};
}

}  // namespace

Writer& Writer::number(uint64_t value) {
  body_.append(reinterpret_cast<const char*>(&value), sizeof value);
  return *this;
}

Writer& Writer::real(double value) { return number(std::bit_cast<uint64_t>(value)); }

Writer& Writer::string(std::string_view value) {
  number(value.size());
  body_ += value;
  return *this;
}

FileRange Writer::spill(const Bytes& bytes) {
  if (spill_.get() < 0) spill_ = Descriptor(memfd_create("onnxvet-tensors", MFD_CLOEXEC));
  if (spill_.get() < 0) out_of_memory(bytes.size());
  const auto [slot, is_new] = spilled_.try_emplace({bytes.data(), bytes.size()}, spill_size_);
  for (size_t done = 0; is_new && done < bytes.size();) {
    const ssize_t written =
        pwrite(spill_.get(), bytes.data() + done, bytes.size() - done, static_cast<off_t>(slot->second + done));
    if (written < 0 && errno != EINTR) out_of_memory(bytes.size());
    if (written > 0) done += static_cast<size_t>(written);
  }
  if (is_new) spill_size_ += (bytes.size() + kAlignment - 1) / kAlignment * kAlignment;
  return {spill_.get(), slot->second};
}

std::optional<ir::ExternalData> Writer::place(const Bytes& bytes) {
  if (bytes.size() <= kLargestInline) return std::nullopt;
  const FileRange range = bytes.file() ? *bytes.file() : spill(bytes);
  const auto [slot, is_new] = file_indices_.try_emplace(range.descriptor, files_.size());
  if (is_new) files_.push_back(range.descriptor);
  if (is_new && bytes.file()) kept_.push_back(bytes);
  return ir::ExternalData{std::to_string(slot->second), range.offset, bytes.size()};
}

Writer& Writer::model(const ir::Model& value) {
  return string(ir::encode_model(value, [this](const ir::Tensor& weight) { return place(weight.bytes()); }));
}

Writer& Writer::saved_model(const SavedModel& value) {
  const auto* path = std::get_if<std::string>(&value);
  number(path != nullptr);
  if (path) return string(*path);
  bytes(std::get<Bytes>(value));
  return *this;
}

void Writer::bytes(const Bytes& value) {
  if (const auto placed = place(value)) {
    string(placed->location).number(placed->offset).number(value.size());
  } else {
    string("").string(value.view());
  }
}

void Writer::tensor(const ir::Tensor& value) {
  number(static_cast<uint64_t>(value.dtype())).number(value.dims().size());
  for (const int64_t size : value.dims()) number(static_cast<uint64_t>(size));
  if (value.dtype() == ir::DType::String) {
    for (const std::string& element : value.strings()) string(element);
  } else {
    bytes(value.bytes());
  }
}

void Writer::datum(const Datum& value) {
  number(static_cast<uint64_t>(value.kind)).number(value.tensors.size());
  for (const ir::Tensor& member : value.tensors) tensor(member);
}

void Writer::strings_by_name(const std::map<std::string, std::string>& value) {
  number(value.size());
  for (const auto& [name, content] : value) string(name).string(content);
}

Writer& Writer::options(const SessionOptions& value) {
  number(value.probe).number(value.cpu_fallback).number(value.tf32).number(value.optimize).number(value.time_copies);
  string(value.provider);
  strings_by_name(value.settings.provider_options);
  strings_by_name(value.settings.session_config);
  return string(value.settings.graph_optimization_level);
}

Writer& Writer::feeds(const Feeds& value) {
  number(value.size());
  for (const auto& [name, fed] : value) string(name).datum(fed);
  return *this;
}

Writer& Writer::expectations(const Expectations& value) {
  number(value.size());
  for (const auto& [output, expected] : value) {
    number(output).tensor(expected.values);
    real(expected.magnitude).real(expected.tolerance);
  }
  return *this;
}

Writer& Writer::failure(const Failure& value) {
  number(static_cast<uint64_t>(value.kind)).string(value.message).string(value.node).string(value.op);
  string(value.call).string(value.status).string(value.shapes).string(value.signal);
  return number(static_cast<uint64_t>(value.gpu_shortage))
      .number(value.spoils_gpu)
      .number(static_cast<uint64_t>(value.newest_ir_version));
}

Writer& Writer::result(const RunResult& value) {
  number(value.outputs.size());
  for (const Datum& output : value.outputs) datum(output);
  number(value.probe_failures.size());
  for (const Failure& probe : value.probe_failures) failure(probe);
  number(value.nodes_on_cpu.size());
  for (const std::string& node : value.nodes_on_cpu) string(node);
  number(value.met.size());
  for (const auto& [output, error] : value.met) number(output).real(error);
  return *this;
}

Writer& Writer::timing(const Timing& value) {
  real(value.median_ms).number(value.node_ms.size());
  for (const auto& [node, milliseconds] : value.node_ms) string(node).real(milliseconds);
  return *this;
}

Reader::Reader(Packet packet) : body_(std::move(packet.body)) {
  for (Descriptor& descriptor : packet.files) files_.push_back(map_once(std::move(descriptor)));
}

std::string_view Reader::take(size_t size) {
  if (size > body_.size() - position_) fail("a message between onnxvet and its worker is cut short");
  position_ += size;
  return std::string_view(body_).substr(position_ - size, size);
}

uint64_t Reader::number() {
  uint64_t value = 0;
  std::memcpy(&value, take(sizeof value).data(), sizeof value);
  return value;
}

double Reader::real() { return std::bit_cast<double>(number()); }

std::string Reader::string() { return std::string(take(number())); }

const Bytes& Reader::file(const std::string& location) const {
  const size_t index = std::strtoull(location.c_str(), nullptr, 10);
  if (index >= files_.size()) fail("too many open files to share the weights with the worker; raise `ulimit -n`");
  return files_[index];
}

ir::Model Reader::model() {
  return ir::decode_model(Bytes::from_string(string()), [this](const std::string& location) { return file(location); });
}

SavedModel Reader::saved_model() { return number() != 0 ? SavedModel(string()) : SavedModel(bytes()); }

Bytes Reader::bytes() {
  const std::string location = string();
  if (location.empty()) {
    const std::string_view content = take(number());
    return Bytes::copy_of(content.data(), content.size());
  }
  const uint64_t offset = number();
  return file(location).slice(offset, number());
}

ir::Tensor Reader::tensor() {
  const auto dtype = static_cast<ir::DType>(number());
  ir::Ints dims(number());
  for (int64_t& size : dims) size = static_cast<int64_t>(number());
  if (dtype == ir::DType::String) {
    std::vector<std::string> strings(static_cast<size_t>(ir::element_count(dims).value_or(0)));
    for (std::string& element : strings) element = string();
    return {std::move(dims), std::move(strings)};
  }
  return {dtype, std::move(dims), bytes()};
}

Datum Reader::datum() {
  Datum value{static_cast<ir::Kind>(number())};
  for (uint64_t left = number(); left > 0; --left) value.tensors.push_back(tensor());
  return value;
}

std::map<std::string, std::string> Reader::strings_by_name() {
  std::map<std::string, std::string> value;
  for (uint64_t left = number(); left > 0; --left) {
    std::string name = string();
    value.emplace(std::move(name), string());
  }
  return value;
}

SessionOptions Reader::options() {
  return {.probe = number() != 0,
          .cpu_fallback = number() != 0,
          .tf32 = number() != 0,
          .optimize = number() != 0,
          .time_copies = number() != 0,
          .provider = string(),
          .settings = {strings_by_name(), strings_by_name(), string()}};
}

Feeds Reader::feeds() {
  Feeds value;
  for (uint64_t left = number(); left > 0; --left) {
    std::string name = string();
    value.emplace(std::move(name), datum());
  }
  return value;
}

Expectations Reader::expectations() {
  Expectations value;
  for (uint64_t left = number(); left > 0; --left) {
    const size_t output = number();
    value.emplace(output, Expectation{tensor(), real(), real()});
  }
  return value;
}

Failure Reader::failure() {
  return {.kind = static_cast<Failure::Kind>(number()),
          .message = string(),
          .node = string(),
          .op = string(),
          .call = string(),
          .status = string(),
          .shapes = string(),
          .signal = string(),
          .gpu_shortage = static_cast<Failure::GpuShortage>(number()),
          .spoils_gpu = number() != 0,
          .newest_ir_version = static_cast<int64_t>(number())};
}

RunResult Reader::result() {
  RunResult value;
  for (uint64_t left = number(); left > 0; --left) value.outputs.push_back(datum());
  for (uint64_t left = number(); left > 0; --left) value.probe_failures.push_back(failure());
  for (uint64_t left = number(); left > 0; --left) value.nodes_on_cpu.push_back(string());
  for (uint64_t left = number(); left > 0; --left) {
    const size_t output = number();
    value.met.emplace(output, real());
  }
  return value;
}

Timing Reader::timing() {
  Timing value{real()};
  for (uint64_t left = number(); left > 0; --left) {
    std::string node = string();
    value.node_ms.emplace_back(std::move(node), real());
  }
  return value;
}

}  // namespace onnxvet::runtime::worker
