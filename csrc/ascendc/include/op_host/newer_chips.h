// Types of the newer chips' tiling library, which headers for all chips mention. They have no
// functions, so code that would use the library does not compile.
#pragma once

namespace Ops::Base {

class ElewiseBaseTiling;
struct EleBaseTilingData {};
struct EleBaseTilingData16B {};
struct EleBaseTilingDataV2 {};

}  // namespace Ops::Base
