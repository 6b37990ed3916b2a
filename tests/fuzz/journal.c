/* The journal's parser, and what is made of its records. */
#include "cpuset/partition.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_partition struct partition partition = {0};
	struct records records;
	struct error error;

	if (records_parse((const char *)data, size, &records, &error) == 0)
		partition_from_records(&partition, &records);
	if (records.whole_bytes > size)
		abort();
	records_free(&records);
	return 0;
}
