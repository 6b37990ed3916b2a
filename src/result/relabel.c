#include "result/relabel.h"

#include "base/alloc.h"
#include "result/label.h"

/* renamed holds each new label under the old one. */
static void rename_in(json_t *list, const char *key, const json_t *renamed)
{
	for_each_member(item, list) {
		json_t *label = json_object_get(renamed, json_get_text(item, key));

		if (label)
			json_object_set(item, key, label);
	}
}

void result_set_label(json_t *result, const char *label)
{
	auto_json *renamed = json_object();

	json_put(result, "label", json_text(label));
	if (result_is(result, "report"))
		return;
	for_each_member(series, result_series(result)) {
		auto_free char *old = series_label(series);
		auto_free char *own = series_own_label(series);
		auto_free char *both = must_format("%s: %s", label, own);
		json_t *new = json_text(series_is_named_after_file(result) ? label : both);

		json_object_set(renamed, old, new);
		json_put(series, "label", new);
	}
	for_each_member(metric, metrics_of(result)) {
		auto_free char *own = series_own_label(metric);

		json_put(metric, "label", json_printf("%s: %s", label, own));
	}
	rename_in(json_object_get(result, "limits"), "series", renamed);
	rename_in(json_object_get(result, "changes"), "before", renamed);
	rename_in(json_object_get(result, "changes"), "after", renamed);
}

void report_nest_labels(json_t *report, const char *outer)
{
	for_each_member(series, result_series(report)) {
		auto_free char *inner = series_label(series);

		json_put(series, "label", json_printf("%s: %s", outer, inner));
	}
}
