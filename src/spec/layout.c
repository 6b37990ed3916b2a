#include "spec/layout.h"

void layout_of(const struct spec *spec, const struct partition *worker,
	       const struct partition *load, struct layout *layout)
{
	*layout = (struct layout){
		.worker = cpus_copy(worker->cpus),
		.load = cpus_copy(load ? load->cpus : spec->housekeeping),
		.housekeeping = cpus_copy(spec->housekeeping),
	};
}

void layout_free(struct layout *layout)
{
	hwloc_bitmap_free(layout->worker);
	hwloc_bitmap_free(layout->load);
	hwloc_bitmap_free(layout->housekeeping);
	*layout = (struct layout){0};
}
