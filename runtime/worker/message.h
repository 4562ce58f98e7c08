#pragma once

#include <unordered_map>

#include "ir/io/io.h"
#include "runtime/backend.h"
#include "runtime/worker/channel.h"

// What the library and its worker say to each other. A large tensor is never in a message: it is a range of a file
// that comes along, its own mapped file or else an anonymous one.
namespace onnxvet::runtime::worker {

// The worker's end of the socket.
inline constexpr int kSocketDescriptor = 3;
// The exit status of a worker of another version, and of the loader when a library is missing.
inline constexpr int kCannotStart = 127;

// A request begins with one of these and a session number, and its reply with whether it succeeded.
enum class Request : uint8_t { Device, Open, Run, Time, Close, Load, TimeAgain, TimeFirstRun };

class Writer {
 public:
  Writer& number(uint64_t value);
  Writer& real(double value);
  Writer& string(std::string_view value);
  Writer& model(const ir::Model& value);
  Writer& saved_model(const SavedModel& value);
  Writer& options(const SessionOptions& value);
  Writer& feeds(const Feeds& value);
  Writer& expectations(const Expectations& value);
  Writer& failure(const Failure& value);
  Writer& result(const RunResult& value);
  Writer& timing(const Timing& value);

  const std::string& body() const { return body_; }
  // They stay open while this object lives.
  const std::vector<int>& files() const { return files_; }

 private:
  void bytes(const Bytes& value);
  void datum(const Datum& value);
  void strings_by_name(const std::map<std::string, std::string>& value);
  void tensor(const ir::Tensor& value);
  // The location is the file's index.
  std::optional<ir::ExternalData> place(const Bytes& bytes);
  FileRange spill(const Bytes& bytes);

  std::string body_;
  std::vector<int> files_;
  std::unordered_map<int, size_t> file_indices_;
  std::vector<Bytes> kept_;
  Descriptor spill_;
  uint64_t spill_size_ = 0;
  std::map<std::pair<const void*, size_t>, uint64_t> spilled_;
};

// Throws Error if the message is malformed.
class Reader {
 public:
  // A file that this process has mapped already is not mapped again, so the same weight has the same address.
  explicit Reader(Packet packet);

  uint64_t number();
  double real();
  std::string string();
  ir::Model model();
  SavedModel saved_model();
  SessionOptions options();
  Feeds feeds();
  Expectations expectations();
  Failure failure();
  RunResult result();
  Timing timing();

 private:
  Bytes bytes();
  Datum datum();
  std::map<std::string, std::string> strings_by_name();
  ir::Tensor tensor();
  std::string_view take(size_t size);
  const Bytes& file(const std::string& location) const;

  std::string body_;
  size_t position_ = 0;
  std::vector<Bytes> files_;
};

}  // namespace onnxvet::runtime::worker
