#include "runtime/worker/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

namespace onnxvet::runtime::worker {
namespace {

// Linux takes at most 253 files in one call. Each batch rides on one byte of its own.
constexpr size_t kFilesPerBatch = 250;
constexpr int64_t kLongestPollMs = 60'000;

struct Header {
  uint64_t body_size;
  uint64_t file_count;
};

struct alignas(cmsghdr) Control {
  std::array<char, CMSG_SPACE(kFilesPerBatch * sizeof(int))> bytes{};
};

bool should_retry() { return errno == EINTR || errno == EAGAIN; }

}  // namespace

bool Channel::wait(short event, Deadline deadline) {
  while (true) {
    int64_t left = kLongestPollMs;
    if (deadline)
      left = std::chrono::ceil<std::chrono::milliseconds>(*deadline - std::chrono::steady_clock::now()).count();
    pollfd watched{socket_.get(), event, 0};
    const int ready = poll(&watched, 1, static_cast<int>(std::clamp<int64_t>(left, 0, kLongestPollMs)));
    if (ready > 0) return true;
    if (left <= 0 || (ready < 0 && !should_retry())) return false;
  }
}

bool Channel::write(const void* data, size_t size, const int* files, size_t file_count, Deadline deadline) {
  iovec rest{const_cast<void*>(data), size};
  Control control;
  msghdr message{.msg_iov = &rest, .msg_iovlen = 1};
  if (file_count > 0) {
    message.msg_control = control.bytes.data();
    message.msg_controllen = CMSG_SPACE(file_count * sizeof(int));
    cmsghdr* rights = CMSG_FIRSTHDR(&message);
    rights->cmsg_len = CMSG_LEN(file_count * sizeof(int));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), files, file_count * sizeof(int));
  }
  while (rest.iov_len > 0) {
    const ssize_t sent = sendmsg(socket_.get(), &message, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && (!should_retry() || !wait(POLLOUT, deadline))) return false;
    if (sent > 0) rest = {static_cast<char*>(rest.iov_base) + sent, rest.iov_len - static_cast<size_t>(sent)};
  }
  return true;
}

bool Channel::read(void* data, size_t size, std::vector<Descriptor>& files, Deadline deadline) {
  iovec rest{data, size};
  while (rest.iov_len > 0) {
    Control control;
    msghdr message{.msg_iov = &rest, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    const ssize_t received = recvmsg(socket_.get(), &message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
    if (received < 0 && should_retry() && wait(POLLIN, deadline)) continue;
    if (received <= 0) return false;
    rest = {static_cast<char*>(rest.iov_base) + received, rest.iov_len - static_cast<size_t>(received)};
    const cmsghdr* rights = CMSG_FIRSTHDR(&message);
    for (size_t at = 0; rights && CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
      int file = -1;
      std::memcpy(&file, CMSG_DATA(rights) + at, sizeof file);
      files.emplace_back(file);
    }
  }
  return true;
}

bool Channel::send(const std::string& body, const std::vector<int>& files, Deadline deadline) {
  const Header header{body.size(), files.size()};
  if (!write(&header, sizeof header, nullptr, 0, deadline)) return false;
  for (size_t at = 0; at < files.size(); at += kFilesPerBatch) {
    if (!write("", 1, &files[at], std::min(kFilesPerBatch, files.size() - at), deadline)) return false;
  }
  return write(body.data(), body.size(), nullptr, 0, deadline);
}

std::optional<Packet> Channel::receive(Deadline deadline) {
  Header header{};
  Packet packet;
  if (!read(&header, sizeof header, packet.files, deadline)) return std::nullopt;
  for (size_t at = 0; at < header.file_count; at += kFilesPerBatch) {
    char carrier = 0;
    if (!read(&carrier, 1, packet.files, deadline)) return std::nullopt;
  }
  packet.body.resize(header.body_size);
  if (!read(packet.body.data(), packet.body.size(), packet.files, deadline)) return std::nullopt;
  return packet;
}

}  // namespace onnxvet::runtime::worker
