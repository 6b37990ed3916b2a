/* The pools of huge pages of the default size, one for each node. */
#pragma once

#include "base/common.h"

/* 0 if the kernel has none. */
int64_t huge_page_bytes(void);
/* The file that holds the size of a node's pool. */
char *huge_pool_path(int node);
/* Pages that a pool has given up, but that a program still uses. path is that same file. */
int64_t huge_pool_surplus(const char *path);
/* What a node can spare for more of them, and still run; or UNAVAILABLE. */
int64_t huge_pool_room_bytes(int node);
