#include "trace/waits.h"

#include <fnmatch.h>

#define MOST_PATTERNS 6

/* The first row with a function anywhere on the stack wins. */
static const struct reason {
	enum cause cause;
	const char *name;
	const char *functions[MOST_PATTERNS];
} reasons[] = {
	{CAUSE_FAULT, "compaction", {"try_to_compact_pages", "compact_zone*"}},
	{CAUSE_FAULT, "reclaim", {"*try_to_free_*pages", "*mem_cgroup_handle_over_high"}},
	{CAUSE_IO, "dirty page limit", {"balance_dirty_pages*"}},
	{CAUSE_FAULT, "major", {"filemap_fault", "do_swap_page", "shmem_swapin*"}},
	{CAUSE_IO, "fsync", {"*fsync*", "*fdatasync", "*_sync_file*", "*sys_msync", "*sys_sync*"}},
	{CAUSE_IO, "file system journal", {"jbd2_*", "wait_transaction_*", "xlog_*"}},
	{CAUSE_IO, "kernel lock", {"rwsem_down_*", "__mutex_lock*", "rt_mutex_slowlock*"}},
	{CAUSE_FAULT, "minor", {"handle_mm_fault"}},
	{CAUSE_IO, "read", {"vfs_read*", "do_readv", "*sys_pread*", "filemap_read"}},
	{CAUSE_IO, "write", {"vfs_write*", "do_writev", "*sys_pwrite*"}},
	{CAUSE_IO, "vfork", {"kernel_clone"}},
};

/* What every wait has on top, and so says nothing of this one. */
static const char *const plumbing[MOST_PATTERNS] = {
	"*bpf_*", "*trace*", "*schedule*", "*wait_for_co*", "*bit_wait*", "*wait*_bit*",
};

static bool matches_any(const char *const *patterns, const char *function)
{
	for (size_t i = 0; i < MOST_PATTERNS && patterns[i]; i++)
		if (fnmatch(patterns[i], function, 0) == 0)
			return true;
	return false;
}

static const struct reason *find_reason(const struct symbols *symbols, const uint64_t *stack,
					size_t depth)
{
	for (const struct reason *reason = reasons; reason < reasons + COUNT_OF(reasons); reason++)
		for (size_t i = 0; i < depth; i++)
			if (matches_any(reason->functions, symbols_name(symbols, stack[i])))
				return reason;
	return NULL;
}

/* What lies above the scheduler is the tracer's own, whatever it is named. */
static const char *innermost_function(const struct symbols *symbols, const uint64_t *stack,
				      size_t depth)
{
	bool is_below_scheduler = false;

	for (size_t i = 0; i < depth; i++) {
		const char *function = symbols_name(symbols, stack[i]);

		is_below_scheduler |= strstr(function, "schedule") != NULL;
		if (is_below_scheduler && !matches_any(plumbing, function))
			return function;
	}
	return UNNAMED_WAIT;
}

struct culprit wait_describe(const struct symbols *symbols, const uint64_t *stack, size_t depth)
{
	const struct reason *reason = find_reason(symbols, stack, depth);

	if (reason)
		return (struct culprit){.cause = reason->cause, .name = reason->name};
	return (struct culprit){.cause = CAUSE_IO,
				.name = innermost_function(symbols, stack, depth)};
}
