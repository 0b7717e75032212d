// What every source of an operator's op_host folder is compiled with. The vendor's headers bring
// these parts of the C++ library along, and operators rely on that. Other builds get nothing here.
#pragma once

#ifdef ASCENDRT_OP_HOST

#include <algorithm>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <functional>
#include <iostream>
#include <list>
#include <memory>
#include <mutex>
#include <numeric>
#include <set>
#include <sstream>
#include <unordered_map>
#include <unordered_set>

#include "ascendrt/op_host/tiling_record.h"

using std::map, std::string, std::vector;

#define ASCENDRT_AFTER_OP_HOST_PRELUDE
#define FMK_FUNC_HOST_VISIBILITY
#define FMK_FUNC_DEV_VISIBILITY

#endif
