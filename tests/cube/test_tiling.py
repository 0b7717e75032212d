"""The plans of the Matmul tiling classes."""

import subprocess
import sys
from types import SimpleNamespace

import pytest
from support.cube_bench import parts
from support.workbench import seeded

pytestmark = pytest.mark.host_only

FIELDS = "usedCoreNum singleCoreM singleCoreN singleCoreK baseM baseN baseK"
FIELDS += " depthA1 depthB1 stepM stepN stepKa stepKb dbL0A dbL0B"
PROGRAM = r"""
#include "tiling/tiling_api.h"
using namespace matmul_tiling;
int main(int, char** words) {
  const auto given = [words](int i) { return std::atoi(words[i + 1]); };
  const DataType types[] = {{}, DataType::DT_INT8, DataType::DT_FLOAT16, {}, DataType::DT_FLOAT};
  MultiCoreMatmulTiling tiling;
  tiling.SetOrgShape(given(0), given(1), given(2)), tiling.SetDim(given(3));
  tiling.SetAType(TPosition(given(7)), CubeFormat::ND, types[given(4)]);
  tiling.SetBType(TPosition::GM, CubeFormat::ND, types[given(4)]);
  tiling.SetCType(TPosition::GM, CubeFormat::ND, DataType::DT_FLOAT);
  tiling.EnableMultiCoreSplitK(given(8));
  TCubeTiling t;
  SysTilingTempBufSize sizes;
  if (tiling.SetFixSplit(given(5), given(6)) != 0 || tiling.GetTiling(t) != 0) return 1;
  MultiCoreMatmulGetTmpBufSizeV2(t, sizes);
  for (int field : {sizes.l1Size, FIELDS}) std::cout << field << ' ';
}
""".replace("FIELDS", ", ".join(f"t.{name}" for name in FIELDS.split()))
TSCM = 13


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiling")
    (folder / "plan.cpp").write_text(PROGRAM)
    command = [sys.executable, "-m", "ascendrt", "cc", "-O0", "plan.cpp", "-o", "plan"]
    subprocess.run(command, cwd=folder, check=True)

    def make(m, n, k, cores, size=2, tile=(-1, -1), place=0, split_k=0):
        given = map(str, (m, n, k, cores, size, *tile, place, split_k))
        found = map(int, subprocess.check_output([folder / "plan", *given]).split())
        return SimpleNamespace(**dict(zip(["l1", *FIELDS.split()], found, strict=True)))

    return make


def test_a_plan_covers_the_product_and_fits_the_chip(plan):
    rng = seeded("plans")
    for _ in range(30):
        m, n, k = (2 ** rng.uniform(0, 13, 3)).astype(int)
        cores, size = rng.integers(1, 49), rng.choice([1, 2, 4])
        t = plan(m, n, k, cores, size)
        assert parts(m, t.singleCoreM) * parts(n, t.singleCoreN) == t.usedCoreNum <= cores
        assert t.singleCoreK == k
        assert t.baseM % 16 == t.baseN % 16 == t.baseK % max(16, 32 // size) == 0
        a, b = t.baseM * t.baseK * size, t.baseK * t.baseN * size
        assert max(a * t.dbL0A, b * t.dbL0B, t.baseM * t.baseN * 2) <= 64 << 10
        assert {t.depthA1 / (t.stepM * t.stepKa), t.depthB1 / (t.stepN * t.stepKb)} <= {1, 2}
        assert t.depthA1 * a + t.depthB1 * b == t.l1 <= 512 << 10


@pytest.mark.parametrize(("k", "cores", "share"), [(1280, 20, 64), (1120, 14, 80), (1000, 1, 1000)])
def test_k_is_shared_out_without_a_tail(plan, k, cores, share):
    t = plan(16, 16, k, 24, split_k=1)
    assert (t.usedCoreNum, t.singleCoreK) == (cores, share)


@pytest.mark.parametrize(
    ("shape", "options", "share"),
    [
        pytest.param((384, 384), {}, (192, 384), id="rows first"),
        pytest.param((768, 64), {"tile": (64, 32)}, (768, 32), id="one column of fixed tiles"),
        pytest.param((768, 128), {"tile": (64, 32)}, (384, 128), id="else the least to read"),
        pytest.param((768, 64), {"place": TSCM}, (768, 32), id="an operand in L1 stays whole"),
    ],
)
def test_how_two_cores_share_a_product(plan, shape, options, share):
    t = plan(*shape, 96, 2, **options)
    assert (t.singleCoreM, t.singleCoreN) == share
