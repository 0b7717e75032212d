#include "host/device/settings.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <string_view>

#include "host/base/call.h"

namespace ascendrt::host {

Settings fixed_settings;

namespace {

constexpr uint64_t kGiB = uint64_t{1} << 30;
constexpr uint64_t kMaxMemory = 1024 * kGiB;
constexpr uint64_t k310PMemory = 24'000'000'000;

constexpr Family k910 = {2201, 192 << 10, 1984, 65536, 8192, int64_t{1} << 32, true, true};
constexpr Family k310P = {2002, 256 << 10, 1024, 1023, 1024, 547 * kSecond / 254, false, false};

constexpr Chip kChips[] = {
    {"Ascend910B1", &k910, 24, 48, 192, 64 * kGiB},
    {"Ascend910B2", &k910, 24, 48, 192, 64 * kGiB},
    {"Ascend910B2C", &k910, 24, 48, 192, 64 * kGiB},
    {"Ascend910B3", &k910, 20, 40, 192, 64 * kGiB},
    {"Ascend910B4", &k910, 20, 40, 96, 32 * kGiB},
    {"Ascend910B4-1", &k910, 20, 40, 168, 32 * kGiB},
    {"Ascend910_9391", &k910, 24, 48, 192, 64 * kGiB},
    {"Ascend910_9392", &k910, 24, 48, 192, 64 * kGiB},
    {"Ascend910_9381", &k910, 24, 48, 192, 64 * kGiB},
    {"Ascend910_9382", &k910, 24, 48, 192, 64 * kGiB},
    {"Ascend910_9372", &k910, 20, 40, 192, 64 * kGiB},
    {"Ascend910_9362", &k910, 20, 40, 168, 64 * kGiB},
    {"Ascend910_9363", &k910, 20, 40, 168, 32 * kGiB},
    {"Ascend310P1", &k310P, 10, 8, 16, k310PMemory},
    {"Ascend310P3", &k310P, 8, 7, 16, k310PMemory},
    {"Ascend310P5", &k310P, 8, 7, 16, k310PMemory},
    {"Ascend310P7", &k310P, 8, 7, 16, k310PMemory},
};

std::atomic<bool> is_fixed{false};

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n\v\f";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

bool same_letters(std::string_view a, std::string_view b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](unsigned char x, unsigned char y) { return tolower(x) == tolower(y); });
}

struct Variable {
  explicit Variable(const char* variable) : name(variable) {
    if (const char* text = getenv(name)) value = trimmed(text);
  }
  [[noreturn]] void refuse(const std::string& good) const {
    fail(kInvalid, "%s is \"%.*s\", but must be %s", name, static_cast<int>(value.size()),
         value.data(), good.c_str());
  }
  const char* name;
  std::string_view value;  // empty counts as not set
};

// Takes the digits at the start of `text`. Gives -1 if there are none, or far too many.
int64_t take_number(std::string_view& text) {
  int64_t number = -1;
  for (; !text.empty() && text[0] >= '0' && text[0] <= '9'; text.remove_prefix(1)) {
    if (number > static_cast<int64_t>(kMaxMemory)) return -1;
    number = (number < 0 ? 0 : number * 10) + (text[0] - '0');
  }
  return number;
}

int64_t whole_number(std::string_view text) {
  const int64_t number = take_number(text);
  return text.empty() ? number : -1;
}

const Chip* read_chip() {
  const Variable variable("ASCENDRT_HOST_SOC");
  if (variable.value.empty()) return &kChips[0];
  std::string names;
  for (const Chip& chip : kChips) {
    if (same_letters(variable.value, chip.name)) return &chip;
    names.append(names.empty() ? "one of " : ", ").append(chip.name);
  }
  variable.refuse(names);
}

// The bytes in one K, KB, KiB, M and so on, all powers of 1024. Gives 0 for anything else.
uint64_t unit_bytes(std::string_view unit) {
  if (unit.empty() || same_letters(unit, "b")) return 1;
  const char letter = static_cast<char>(tolower(static_cast<unsigned char>(unit[0])));
  const size_t power = std::string_view("kmgt").find(letter);
  unit.remove_prefix(1);
  const bool known = unit.empty() || same_letters(unit, "b") || same_letters(unit, "ib");
  return known && power != std::string_view::npos ? uint64_t{1024} << (10 * power) : 0;
}

uint64_t read_memory(const Chip& chip) {
  const Variable variable("ASCENDRT_HOST_MEMORY");
  if (variable.value.empty()) return chip.memory;
  std::string_view text = variable.value;
  auto amount = static_cast<double>(take_number(text));
  if (amount >= 0 && !text.empty() && text[0] == '.') {
    text.remove_prefix(1);
    const size_t before = text.size();
    auto fraction = static_cast<double>(take_number(text));
    for (size_t digits = before - text.size(); digits > 0; --digits) fraction /= 10;
    amount = fraction < 0 ? -1 : amount + fraction;
  }
  const double bytes = amount * static_cast<double>(unit_bytes(trimmed(text)));
  if (bytes < 1 || bytes > static_cast<double>(kMaxMemory)) {
    variable.refuse("a size above 0 and up to 1T, written like 16G, 64MiB or 1048576 (bytes)");
  }
  return static_cast<uint64_t>(bytes);
}

int read_installed_devices() {
  const Variable variable("ASCENDRT_HOST_DEVICES");
  if (variable.value.empty()) return 2;
  const int64_t count = whole_number(variable.value);
  if (count < 1 || count > kMaxDevices) {
    variable.refuse(format("a whole number from 1 to %d", kMaxDevices));
  }
  return static_cast<int>(count);
}

bool is_one_of(std::string_view value, std::initializer_list<std::string_view> words) {
  return std::any_of(words.begin(), words.end(),
                     [value](std::string_view word) { return same_letters(value, word); });
}

Variable check_variable() { return Variable("ASCENDRT_CHECK"); }

void refuse_bad_check_switch() {
  const Variable variable = check_variable();
  if (checker_is_asked_for() || is_one_of(variable.value, {"", "0", "false", "off", "no"})) return;
  variable.refuse("one of 1, 0, true, false, on, off, yes, no");
}

// The list ends at its first entry that is not a device. One that does not ascend shows none.
void choose_visible(Settings& chosen, int installed) {
  std::string_view list = Variable("ASCEND_RT_VISIBLE_DEVICES").value;
  int& count = chosen.device_count;
  if (list.empty()) {
    for (; count < installed; ++count) chosen.physical[count] = static_cast<uint8_t>(count);
  }
  while (!list.empty()) {
    const size_t comma = list.find(',');
    const int64_t id = whole_number(trimmed(list.substr(0, comma)));
    if (id < 0 || id >= installed) return;
    if (count > 0 && id <= chosen.physical[count - 1]) {
      count = 0;
      return;
    }
    chosen.physical[count++] = static_cast<uint8_t>(id);
    list.remove_prefix(comma == std::string_view::npos ? list.size() : comma + 1);
  }
}

}  // namespace

bool checker_is_asked_for() {
  return is_one_of(check_variable().value, {"1", "true", "on", "yes"});
}

const Chip* chip_named(const char* name) {
  for (const Chip& chip : kChips) {
    if (std::string_view(name) == chip.name) return &chip;
  }
  return nullptr;
}

Settings read_settings() {
  if (is_fixed.load(kAcquire)) return fixed_settings;
  refuse_bad_check_switch();
  Settings chosen = {};
  chosen.chip = read_chip();
  chosen.memory = read_memory(*chosen.chip);
  choose_visible(chosen, read_installed_devices());
  return chosen;
}

void fix_settings(const Settings& chosen) {
  if (is_fixed.load(kRelaxed)) return;
  fixed_settings = chosen;
  is_fixed.store(true, kRelease);
}

}  // namespace ascendrt::host
