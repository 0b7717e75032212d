// Runs the host device's C++ tests, or those whose names start with the argument.

#include <unistd.h>

#include "host_support.h"

// Before any device is opened, while the settings can still change.
void fuzz_settings();

std::vector<Test>& all_tests() {
  static std::vector<Test> tests;
  return tests;
}

void expect_equal(long long got, long long wanted, const char* what, const char* file, int line) {
  if (got == wanted) return;
  const char* text = aclGetRecentErrMsg();
  fprintf(stderr, "%s:%d: %s is %lld, not %lld\n%s", file, line, what, got, wanted,
          text != nullptr ? text : "");
  _exit(EXIT_FAILURE);
}

int main(int count, char** arguments) {
  const char* prefix = count > 1 ? arguments[1] : "";
  fuzz_settings();
  for (const Test& test : all_tests()) {
    if (strncmp(test.name, prefix, strlen(prefix)) != 0) continue;
    printf("%s\n", test.name);
    fflush(stdout);
    OK(aclrtSetDevice(0));
    aclGetRecentErrMsg();
    test.run();
    OK(aclrtResetDeviceForce(0));
  }
  return EXIT_SUCCESS;
}
