// Shares the rows out among the cores, as many at a time as fit the unified buffer.
#include <algorithm>

#include "log/log.h"
#include "register/op_impl_registry.h"
#include "register/tilingdata_base.h"
#include "tiling/tiling_api.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(RowSoftmaxTilingData)
TILING_DATA_FIELD_DEF(uint64_t, rows);
TILING_DATA_FIELD_DEF(uint32_t, width);
TILING_DATA_FIELD_DEF(uint32_t, rowsPerTile);
TILING_DATA_FIELD_DEF(uint32_t, scratchBytes);
TILING_DATA_FIELD_DEF(float, scale);
TILING_DATA_FIELD_DEF_STRUCT(SoftMaxTiling, softmax);
END_TILING_DATA_DEF;

REGISTER_TILING_DATA_CLASS(RowSoftmax, RowSoftmaxTilingData)

static ge::graphStatus Tile(gert::TilingContext* context) {
  const gert::Shape& shape = context->GetInputShape(0)->GetStorageShape();
  OP_CHECK_IF(shape.IsScalar() || shape.GetShapeSize() == 0, OP_LOGE(context, "x has no rows"),
              return ge::GRAPH_FAILED);
  const int64_t width = shape.GetDim(shape.GetDimNum() - 1);
  const int64_t rows = shape.GetShapeSize() / width;
  const int64_t bytes = ge::GetSizeByDataType(context->GetInputDesc(0)->GetDataType());
  const int64_t rowBytes = (width * bytes + 31) / 32 * 32;
  const uint32_t scratch =
      AscendC::GetSoftMaxMinTmpSize(ge::Shape({1, rowBytes / bytes}), bytes, false);

  const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
  uint64_t unifiedBytes = 0;
  platform.GetCoreMemSize(platform_ascendc::CoreMemType::UB, unifiedBytes);
  const int64_t fitting = (static_cast<int64_t>(unifiedBytes) - scratch) / (2 * rowBytes);
  OP_CHECK_IF(fitting < 1, OP_LOGE(context, "a row of %ld elements does not fit", width),
              return ge::GRAPH_FAILED);
  const int64_t cores = platform.GetCoreNumAiv();
  const int64_t rowsPerTile = std::min(fitting, (rows + cores - 1) / cores);

  RowSoftmaxTilingData tiling;
  tiling.set_rows(rows);
  tiling.set_width(width);
  tiling.set_rowsPerTile(rowsPerTile);
  tiling.set_scratchBytes(scratch);
  tiling.set_scale(*context->GetAttrs()->GetFloat(0));
  AscendC::SoftMaxTilingFunc(ge::Shape({rowsPerTile, rowBytes / bytes}), bytes, scratch,
                             tiling.softmax);
  gert::TilingData* raw = context->GetRawTilingData();
  tiling.SaveToBuffer(raw->GetData(), raw->GetCapacity());
  raw->SetDataSize(tiling.GetDataSize());

  context->SetBlockDim(std::min(cores, (rows + rowsPerTile - 1) / rowsPerTile));
  context->SetTilingKey(tiling.get_scale() == 1 ? 1 : 2);
  context->GetWorkspaceSizes(1)[0] = 0;
  return ge::GRAPH_SUCCESS;
}

IMPL_OP_OPTILING(RowSoftmax).Tiling(Tile);

}  // namespace optiling
