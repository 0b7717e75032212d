"""A kernel computes the same whatever stands beside it, and the reader never changes a program."""

import cProfile
import pstats

import numpy as np
import pytest

import ascendrt as art

pytestmark = pytest.mark.host_only

HELPERS = r"""
#include <utility>
template <typename T> struct Op { __aicore__ int Compute() { return 1; } };
using OpHalf = Op<half>;
template <> __aicore__ inline int OpHalf::Compute() { return 2; }

template <typename U> struct Sat { U v; __aicore__ operator U() const { return v; } };
using Sat8 = Sat<int8_t>;
__aicore__ inline int Clamp(int s) { return s > 127 ? 127 : s; }
__aicore__ Sat8 operator+(Sat8 a, Sat8 b) { return {int8_t(Clamp(a.v + b.v))}; }

struct Fixed { int v; __aicore__ operator int() const { return v; } };
template <typename U, typename = decltype(U::v)>
__aicore__ inline int operator*(U a, U b) { return (a.v * b.v) >> 4; }

constexpr int operator""_k(unsigned long long n) { return n * 1024; }

struct Three { int item[3]; };
__aicore__ const int* begin(const Three& t) { return t.item; }
__aicore__ const int* end(const Three& t) { return t.item + 3; }

struct Two { int a = 1, b = 2; };
template <> struct std::tuple_size<Two> { static constexpr int value = 2; };
template <size_t I> struct std::tuple_element<I, Two> { using type = int; };
template <size_t I> int get(const Two& two) { return I ? two.a : two.b; }

template <int N> __aicore__ void Unused(int* p) {
#pragma GCC unroll 4
  for (int i = 0; i < N; ++i) p[i] = 0;
}
const char* doc = R"(
# comment {
  foo(
)";
"""
BODY = """(__gm__ int32_t* out, bool = 1 < 2, bool = 1 > 2) {
  out[0] = Op<T>().Compute();
  out[1] = Sat<int8_t>{100} + Sat<int8_t>{100};
  out[2] = Fixed{16} * Fixed{16};
  out[3] = 2_k;
  for (int item : Three{{1, 2, 3}}) out[4] += item;
  auto [first, second] = Two();
  out[5] = 10 * first + second;
}
"""
PLAIN = f"{HELPERS} using T = half; __global__ __aicore__ void k{BODY}"
FRAMEWORK = """
#include <framework/tensor.h>
using namespace fw;
struct Runner { Tensor x; };
Stream& operator<<(Stream& stream, const Runner& runner) { return stream << runner.x; }
int operator-(Fixed a, Fixed b) { return fw::subtract(a.v, b.v); }
template <int N> void host_loop(Tensor x) {
#pragma GCC unroll 4
  for (int i = 0; i < N; ++i) k<<<1, nullptr, x.stream()>>>(x.data());
}
"""


@pytest.mark.parametrize(
    ("source", "name"),
    [
        (PLAIN, "k"),
        (f"{HELPERS} template <typename T> __global__ __aicore__ void k{BODY}", "k<half>"),
        (PLAIN + "int main() { k<<<1, nullptr, nullptr>>>(nullptr); }", "k"),
        (PLAIN + FRAMEWORK, "k"),
    ],
    ids=["plain", "template", "beside main", "beside code that cannot compile"],
)
def test_code_that_is_used_without_being_named(device, stream, source, name):
    out = device.zeros(6, np.int32)
    with device.compile(source) as module:
        module.kernel(name).launch(stream, 1, out, True, False)
        assert out.numpy().tolist() == [2, 127, 16, 2048, 6, 21]


KERNEL = "\n__global__ __aicore__ void k(__gm__ int32_t* out) { *out = %s; }\n"


@pytest.mark.parametrize(
    "assertion",
    [
        'static_assert(sizeof(int) == 3, "too wide");',
        'void unused(Lost) {}\nstruct Unused { static_assert(sizeof(int) == 3, "too wide"); };',
    ],
)
def test_a_false_assertion_fails_beside_host_code(device, assertion):
    with pytest.raises(art.CompileError, match="too wide"):
        device.compile(assertion + KERNEL % 1 + "int main() {}")


def test_an_operator_that_cannot_compile_is_not_replaced_by_a_conversion(device):
    operator = """struct F { int v; operator int() const { return v; } };
    int operator+(F a, F b) { return lost(a, b); }"""
    with pytest.raises(art.CompileError, match=r"lost"):
        device.compile(operator + KERNEL % "F{1} + F{2}" + "int main() {}")


def test_what_a_kernel_shares_with_host_code_stays(device, stream):
    source = """__global__ __aicore__ void k(__gm__ int32_t* out);
    int table[1];
    struct Filler { Filler() { table[0] = 50; } };
    static Filler filler;
    template <typename T> struct Op { static constexpr int kTile = 1; };
    template <> struct Op<int> {
      static constexpr int kTile = 3;
      void launch() { k<<<1, nullptr, nullptr>>>(nullptr); }
    };"""
    out = device.zeros(1, np.int32)
    with device.compile(source + KERNEL % "table[0] + Op<int>::kTile") as module:
        module.kernel("k").launch(stream, 1, out)
        assert out.numpy()[0] == 53


def test_the_initialisers_of_host_code_do_not_run(device, tmp_path):
    source = f'#include <stdio.h>\nFILE* log_file = fopen("{tmp_path}/log", "w");'
    device.compile(source + KERNEL % 1 + "int main() { fclose(log_file); }").close()
    assert not (tmp_path / "log").exists()


def test_nesting_has_a_limit(device):
    def source(depth):
        constant = f"constexpr int N = {'(' * depth}1{')' * depth};"
        return constant + KERNEL % "TILING_KEY_IS(N)"

    with device.compile(source(256)) as module:
        assert module.kernels == ("k",)
    with pytest.raises(art.CompileError, match=r"<source>:1: .*nested more than 256 deep"):
        device.compile(source(257))


def test_the_readers_work_is_linear_in_the_kernels(device, tmp_path, monkeypatch):
    monkeypatch.setenv("ASCENDRT_CACHE_DIR", str(tmp_path))

    def calls(count):
        text = "".join(f"template <int N> __global__ void k{i}() {{}}\n" for i in range(count))
        with cProfile.Profile() as profile:
            device.compile(text).close()
        return pstats.Stats(profile).total_calls

    many = calls(600)
    assert many < 15 * calls(60)
