// Seeded, bounded fuzzing of what the host device parses: settings, argument blocks, binaries.

#include <dlfcn.h>
#include <elf.h>

#include <algorithm>
#include <iterator>
#include <map>

#include "host_support.h"

namespace {

class Random {
 public:
  uint64_t below(uint64_t limit) {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return (state_ >> 24) % limit;
  }

 private:
  uint64_t state_ = 2024;
};

// The first word is where to write, the second a patched address to read from.
void copy_patched_byte(const void* arguments) {
  const auto* addresses = static_cast<uint8_t* const*>(arguments);
  *addresses[0] = *addresses[1];
}

std::vector<uint8_t> read_host_library() {
  Dl_info library = {};
  EXPECT(dladdr(aclrtGetSocName(), &library) != 0);
  FILE* file = fopen(library.dli_fname, "rb");
  std::vector<uint8_t> bytes(size_t{64} << 20);
  bytes.resize(fread(bytes.data(), 1, bytes.size(), file));
  fclose(file);
  return bytes;
}

}  // namespace

void fuzz_settings() {
  const char* names[] = {"ASCENDRT_HOST_DEVICES", "ASCENDRT_HOST_MEMORY", "ASCENDRT_HOST_SOC",
                         "ASCEND_RT_VISIBLE_DEVICES"};
  const char* pieces[] = {"0", "1", "64",  "99999999999999999999", " ",  ",",    ".",
                          "-", "G", "miB", "ascend910b",           "%s", "\xff", "\t"};
  Random random;
  int accepted = 0;
  for (int i = 0; i < 4000; ++i) {
    const char* name = names[i % std::size(names)];
    std::string value;
    for (uint64_t n = random.below(5); n > 0; --n) value += pieces[random.below(std::size(pieces))];
    setenv(name, value.c_str(), 1);
    uint32_t devices = 0;
    if (aclrtGetDeviceCount(&devices) == ACL_SUCCESS) {
      EXPECT(devices >= 1 && devices <= 64);
      ++accepted;
    } else {
      EXPECT(error_text_has(name));
    }
    unsetenv(name);
  }
  EXPECT(accepted > 500 && accepted < 3500);
}

TEST(fuzz_argument_blocks) {
  static const AscendrtKernel described = {"patched", copy_patched_byte, nullptr, 0, 16, 0, 0, 0};
  void* function = nullptr;
  OK(ascendrtKernelRegister(ASCENDRT_KERNEL_ABI_VERSION, &described, &function));
  const Stream stream;
  const Words result;
  Random random;
  for (int i = 0; i < 3000; ++i) {
    const auto size = static_cast<uint32_t>(25 + random.below(300));
    std::vector<uint8_t> block(size);
    for (uint8_t& byte : block) byte = static_cast<uint8_t>(random.below(256));
    memcpy(block.data(), static_cast<const void*>(&result.data), 8);
    const auto offset = [&] {
      return static_cast<uint32_t>(random.below(8) == 0 ? UINT32_MAX - random.below(16)
                                                        : 16 + random.below(size - 8));
    };
    aclrtPlaceHolderInfo patches[] = {{8, offset()}, {offset(), offset()}};
    const bool fits = patches[0].dataOffset < size && patches[1].dataOffset < size &&
                      patches[1].addrOffset <= size - 8;
    EXPECT_EQ(
        aclrtLaunchKernelWithHostArgs(function, 1, stream, nullptr, block.data(), size, patches, 2),
        fits ? ACL_SUCCESS : ACL_ERROR_RT_PARAM_INVALID);
    OK(finish(stream));
    if (fits) EXPECT_EQ(result.get(), block[patches[0].dataOffset]);
  }
}

// The host library is a real shared object but no kernel binary, so nothing here may load.
TEST(fuzz_binaries) {
  std::vector<uint8_t> image = read_host_library();
  void* binary = nullptr;
  EXPECT_EQ(aclrtBinaryLoadFromData(image.data(), image.size(), nullptr, &binary),
            ACL_ERROR_RT_PARAM_INVALID);
  EXPECT(error_text_has("not a kernel binary"));
  Elf64_Ehdr header;
  memcpy(&header, image.data(), sizeof header);
  Random random;
  for (int i = 0; i < 300; ++i) {
    const size_t tables[] = {random.below(sizeof header), random.below(8192),
                             header.e_shoff + random.below(header.e_shnum * sizeof(Elf64_Shdr))};
    uint8_t& byte = image[tables[i % 3]];
    const uint8_t before = byte;
    byte = static_cast<uint8_t>(random.below(256));
    const size_t size = i % 10 == 0 ? random.below(image.size()) : image.size();
    EXPECT_EQ(aclrtBinaryLoadFromData(image.data(), size, nullptr, &binary),
              ACL_ERROR_RT_PARAM_INVALID);
    byte = before;
  }
}

TEST(fuzz_handles) {
  const Stream stream;
  const Event event;
  const Words word;
  Random random;
  for (int i = 0; i < 2000; ++i) {
    // Near a live handle, but of another generation.
    const auto near = reinterpret_cast<uintptr_t>(i % 2 == 0 ? stream.handle : event.handle);
    void* wild = reinterpret_cast<void*>(near ^ random.below(1 << 8) << 47 ^ uintptr_t{1} << 46 ^
                                         random.below(1 << (i % 24)));
    for (const int code :
         {aclrtSynchronizeStream(wild), aclrtDestroyStream(wild), aclrtRecordEvent(wild, stream),
          aclrtDestroyEvent(wild), aclrtDestroyNotify(wild), aclmdlRIExecuteAsync(wild, stream),
          aclrtFreePhysical(wild), aclrtBinaryUnLoad(wild), launch(wild, stream, word.data),
          aclrtKernelArgsFinalize(wild), rtResetLaunchArgs(wild), aclrtDestroyBinary(wild)}) {
      EXPECT_EQ(code, ACL_ERROR_RT_INVALID_HANDLE);
    }
  }
}

// Live allocations never overlap, keep their contents, and all come back.
TEST(fuzz_allocations) {
  size_t free_before = 0;
  size_t total = 0;
  OK(aclrtGetMemInfo(ACL_HBM_MEM, &free_before, &total));
  std::map<uint8_t*, size_t> live;
  const auto free_one = [&](auto entry) {
    EXPECT_EQ(entry->first[0] + entry->first[entry->second - 1], 2 * (entry->second % 251));
    OK(aclrtFree(entry->first));
    EXPECT_EQ(aclrtMemset(entry->first, 1, 0, 1), ACL_ERROR_RT_PARAM_INVALID);
    live.erase(entry);
  };
  Random random;
  for (int i = 0; i < 4000; ++i) {
    if (!live.empty() && random.below(5) < (i < 2000 ? 1U : 3U)) {
      free_one(std::next(live.begin(), static_cast<long>(random.below(live.size()))));
      continue;
    }
    const size_t size = 1 + random.below(size_t{1} << (8 + random.below(12)));
    uint8_t* begin = nullptr;
    OK(aclrtMalloc(reinterpret_cast<void**>(&begin), size, ACL_MEM_MALLOC_HUGE_FIRST));
    const auto entry = live.emplace(begin, size).first;
    EXPECT(std::next(entry) == live.end() || begin + size <= std::next(entry)->first);
    EXPECT(entry == live.begin() || std::prev(entry)->first + std::prev(entry)->second <= begin);
    begin[0] = begin[size - 1] = size % 251;
  }
  while (!live.empty()) free_one(live.begin());
  size_t free_after = 0;
  OK(aclrtGetMemInfo(ACL_HBM_MEM, &free_after, &total));
  EXPECT_EQ(free_after, free_before);
}
