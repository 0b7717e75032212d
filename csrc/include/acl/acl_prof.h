// CANN's profiler, which the host device does not have. Programs that use it build, and each call
// answers "not supported": with 207000, a null pointer or 0.
#pragma once

#include "acl/acl.h"

#define ACL_PROF_ACL_API 0x0001ULL
#define ACL_PROF_TASK_TIME 0x0002ULL
#define ACL_PROF_AICORE_METRICS 0x0004ULL
#define ACL_PROF_AICPU 0x0008ULL
#define ACL_PROF_L2CACHE 0x0010ULL
#define ACL_PROF_HCCL_TRACE 0x0020ULL
#define ACL_PROF_TRAINING_TRACE 0x0040ULL
#define ACL_PROF_MSPROFTX 0x0080ULL
#define ACL_PROF_RUNTIME_API 0x0100ULL
#define ACL_PROF_GE_API_L0 0x0200ULL
#define ACL_PROF_TASK_TIME_L0 0x0800ULL
#define ACL_PROF_TASK_MEMORY 0x1000ULL
#define ACL_PROF_GE_API_L1 0x01000000ULL
#define ACL_PROF_TASK_TIME_L2 0x2000ULL
#define ACL_PROF_OP_ATTR 0x4000ULL
#define ACL_PROF_TASK_TIME_L3 0x8000ULL
#define ACL_PROF_API_STATS 0x400000000ULL
#define ACL_PROF_AICORE_SHAPE 0x800000000ULL
#define ACL_PROF_MAX_OP_NAME_LEN 257
#define ACL_PROF_MAX_OP_TYPE_LEN 65

typedef enum {
  ACL_AICORE_ARITHMETIC_UTILIZATION = 0,
  ACL_AICORE_PIPE_UTILIZATION = 1,
  ACL_AICORE_MEMORY_BANDWIDTH = 2,
  ACL_AICORE_L0B_AND_WIDTH = 3,
  ACL_AICORE_RESOURCE_CONFLICT_RATIO = 4,
  ACL_AICORE_MEMORY_UB = 5,
  ACL_AICORE_L2_CACHE = 6,
  ACL_AICORE_PIPE_EXECUTE_UTILIZATION = 7,
  ACL_AICORE_MEMORY_ACCESS = 8,
  ACL_AICORE_NONE = 0xFF
} aclprofAicoreMetrics;

typedef enum { ACL_STEP_START = 0, ACL_STEP_END = 1 } aclprofStepTag;

typedef enum {
  ACL_PROF_ARGS_MIN = 0,
  ACL_PROF_STORAGE_LIMIT = 1,
  ACL_PROF_SYS_HARDWARE_MEM_FREQ = 3,
  ACL_PROF_LLC_MODE = 4,
  ACL_PROF_SYS_IO_FREQ = 5,
  ACL_PROF_SYS_INTERCONNECTION_FREQ = 6,
  ACL_PROF_DVPP_FREQ = 7,
  ACL_PROF_HOST_SYS = 8,
  ACL_PROF_HOST_SYS_USAGE = 9,
  ACL_PROF_HOST_SYS_USAGE_FREQ = 10,
  ACL_PROF_LOW_POWER_FREQ = 11,
  ACL_PROF_SYS_MEM_SERVICEFLOW = 12,
  ACL_PROF_SYS_CPU_FREQ = 13,
  ACL_PROF_OPTYPE = 14,
  ACL_PROF_NTS_METRICS = 15,
  ACL_PROF_PATH = 16,
  ACL_PROF_ARGS_MAX = 17
} aclprofConfigType;

typedef struct aclprofConfig aclprofConfig;
typedef struct aclprofAicoreEvents aclprofAicoreEvents;
typedef struct aclprofSubscribeConfig aclprofSubscribeConfig;
typedef struct aclprofStepInfo aclprofStepInfo;

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define ASCENDRT_REFUSED(call) \
  static inline aclError call { return ACL_ERROR_RT_FEATURE_NOT_SUPPORT; }
#define ASCENDRT_NOTHING(result, call) \
  static inline result call { return (result)0; }

ASCENDRT_REFUSED(aclprofInit(const char* profilerResultPath, size_t length))
ASCENDRT_REFUSED(aclprofFinalize(void))
ASCENDRT_REFUSED(aclprofStart(const aclprofConfig* profilerConfig))
ASCENDRT_NOTHING(aclprofConfig*, aclprofCreateConfig(uint32_t* deviceIdList, uint32_t deviceNums,
                                                     aclprofAicoreMetrics aicoreMetrics,
                                                     const aclprofAicoreEvents* aicoreEvents,
                                                     uint64_t dataTypeConfig))
ASCENDRT_REFUSED(aclprofDestroyConfig(const aclprofConfig* profilerConfig))
ASCENDRT_REFUSED(aclprofStop(const aclprofConfig* profilerConfig))
ASCENDRT_REFUSED(aclprofSetConfig(aclprofConfigType configType, const char* config,
                                  size_t configLength))
ASCENDRT_REFUSED(aclprofModelSubscribe(uint32_t modelId,
                                       const aclprofSubscribeConfig* profSubscribeConfig))
ASCENDRT_REFUSED(aclprofModelUnSubscribe(uint32_t modelId))
ASCENDRT_NOTHING(aclprofSubscribeConfig*,
                 aclprofCreateSubscribeConfig(int8_t timeInfoSwitch,
                                              aclprofAicoreMetrics aicoreMetrics, void* fd))
ASCENDRT_REFUSED(aclprofDestroySubscribeConfig(const aclprofSubscribeConfig* profSubscribeConfig))
ASCENDRT_REFUSED(aclprofGetOpDescSize(size_t* opDescSize))
ASCENDRT_REFUSED(aclprofGetOpNum(const void* opInfo, size_t opInfoLen, uint32_t* opNumber))
ASCENDRT_REFUSED(aclprofGetOpTypeLen(const void* opInfo, size_t opInfoLen, uint32_t index,
                                     size_t* opTypeLen))
ASCENDRT_REFUSED(aclprofGetOpType(const void* opInfo, size_t opInfoLen, uint32_t index,
                                  char* opType, size_t opTypeLen))
ASCENDRT_REFUSED(aclprofGetOpNameLen(const void* opInfo, size_t opInfoLen, uint32_t index,
                                     size_t* opNameLen))
ASCENDRT_REFUSED(aclprofGetOpName(const void* opInfo, size_t opInfoLen, uint32_t index,
                                  char* opName, size_t opNameLen))
ASCENDRT_NOTHING(uint64_t, aclprofGetOpStart(const void* opInfo, size_t opInfoLen, uint32_t index))
ASCENDRT_NOTHING(uint64_t, aclprofGetOpEnd(const void* opInfo, size_t opInfoLen, uint32_t index))
ASCENDRT_NOTHING(uint64_t,
                 aclprofGetOpDuration(const void* opInfo, size_t opInfoLen, uint32_t index))
ASCENDRT_NOTHING(size_t, aclprofGetModelId(const void* opInfo, size_t opInfoLen, uint32_t index))
ASCENDRT_REFUSED(aclprofGetStepTimestamp(aclprofStepInfo* stepInfo, aclprofStepTag tag,
                                         aclrtStream stream))
ASCENDRT_NOTHING(aclprofStepInfo*, aclprofCreateStepInfo(void))
static inline void aclprofDestroyStepInfo(aclprofStepInfo* stepinfo) {}
ASCENDRT_NOTHING(void*, aclprofCreateStamp(void))
static inline void aclprofDestroyStamp(void* stamp) {}
ASCENDRT_REFUSED(aclprofPush(void* stamp))
ASCENDRT_REFUSED(aclprofPop(void))
ASCENDRT_REFUSED(aclprofRangeStart(void* stamp, uint32_t* rangeId))
ASCENDRT_REFUSED(aclprofRangeStop(uint32_t rangeId))
ASCENDRT_REFUSED(aclprofSetStampTraceMessage(void* stamp, const char* msg, uint32_t msgLen))
ASCENDRT_REFUSED(aclprofMark(void* stamp))
ASCENDRT_REFUSED(aclprofMarkEx(const char* msg, size_t msgLen, aclrtStream stream))
ASCENDRT_NOTHING(uint64_t, aclprofStr2Id(const char* message))
ASCENDRT_REFUSED(aclprofRangePop(void))

#undef ASCENDRT_NOTHING
#undef ASCENDRT_REFUSED
#pragma GCC diagnostic pop
