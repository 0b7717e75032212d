// The memory of graphs' temporaries, which are the blocks allocated for a capturing stream.
//
// A dropped temporary goes back to its allocator as pending on the pool's timeline, which no
// stream runs and which completes when the pool's last graph is destroyed. Until then the memory
// keeps its pages, and only captures into this pool can take it.
#pragma once

#include <memory>

#include "runtime/graph.h"

namespace ascendrt {

class CachingAllocator;
class GraphPool;

std::shared_ptr<GraphPool> create_graph_pool();

// Begins a capture whose temporaries come from `pool`, or from a pool of its own if that is null.
Status begin_capture(Stream& stream, std::shared_ptr<GraphPool> pool, Ref<Graph>* graph);

// For the allocator. Leaves `memory` null if the stream is in no capture that has a pool.
Status allocate_temporary(CachingAllocator& allocator, size_t size, Stream& stream,
                          Allocation** memory);

}  // namespace ascendrt
