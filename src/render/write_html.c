/* One page that needs neither the network nor JavaScript. */
#include "render/charts.h"
#include "render/formats.h"
#include "render/plot.h"
#include "render/tables.h"
#include "result/verdict.h"

/* These keep the page under 1 MB. The JSON has the rest. */
#define MOST_ROWS 256
#define MOST_BYTES_OF_TEXT 900000
#define MOST_BYTES_BEFORE_A_WINDOW 500000
#define MOST_SOURCES 8
#define MOST_CPUS_MAPPED 2048

static const char style[] =
	"body{font:15px/1.5 "
	"system-ui,sans-serif;color:#222;background:#fff;max-width:860px;margin:2em auto;padding:0 "
	"1em}"
	"h1{font-size:1em;font-weight:400;color:#555;margin:0}"
	"h2{font-size:1.1em;margin:1.8em 0 .4em}"
	".verdict{font-size:1.35em;line-height:1.35;margin:.5em 0 1em;padding:.2em 0 .2em "
	".7em;border-left:5px solid #0072B2}"
	".bad{border-color:#D55E00}"
	"p,li,td{overflow-wrap:break-word}"
	".caption,.remark td{color:#555;font-size:.9em}.caption{margin:.2em 0}"
	"svg{max-width:100%;height:auto}section{overflow-x:auto}"
	"table{border-collapse:collapse;width:100%;font-variant-numeric:tabular-nums}"
	"th,td{padding:.25em "
	".6em;text-align:right;white-space:nowrap;vertical-align:top;border-top:1px solid #e3e3e3}"
	"th{border:0;color:#555;font-weight:600}.t{text-align:left;white-space:normal}"
	".facts td:first-child{width:13em;color:#555}.remark td{border:0;padding:0 .6em .4em 2em}"
	".map{display:flex;flex-wrap:wrap;gap:6px;align-items:center;margin:.4em 0}"
	".map>b{width:6em;font-weight:400;color:#555}"
	".core{display:flex;gap:2px;padding:2px;border:1px solid #888;border-radius:5px}"
	".map i{font:12px/1 "
	"system-ui,sans-serif;padding:7px;min-width:14px;text-align:center;border-radius:3px;"
	"background:#eee;border:2px solid #eee}"
	".map .w{background:#0072B2;border-color:#0072B2;color:#fff;font-weight:700}"
	".map .l{background:#fbe3b5;border:2px dashed #B87A00}.map .w.l{background:#0072B2}"
	"@media print{body{margin:0;font-size:12px}section{break-inside:avoid;overflow:visible}"
	"*{-webkit-print-color-adjust:exact;print-color-adjust:exact}}";

static bool has_room(FILE *out)
{
	return ftell(out) < MOST_BYTES_OF_TEXT;
}

static void put_element(FILE *out, const char *tag, const char *attributes, const char *text)
{
	fprintf(out, "<%s%s>", tag, attributes);
	markup_text(out, text, 600);
	fprintf(out, "</%s>", tag);
}

static void put_row(FILE *out, const struct table *table, const struct table_row *row)
{
	const char *tag = row == table->items && !table->headless ? "th" : "td";

	fputs("<tr>", out);
	for (size_t i = 0; i < row->cells.count; i++)
		put_element(out, tag, table_column_is_text(table, i) ? " class=t" : "",
			    row->cells.items[i]);
	if (row->remark) {
		fprintf(out, "</tr><tr class=remark><td class=t colspan=%zu>", row->cells.count);
		markup_text(out, row->remark, 600);
		fputs("</td>", out);
	}
	fputs("</tr>\n", out);
}

/* file is "" unless the section is about one of several files. */
static void open_section(FILE *out, const char *title, const char *file)
{
	fprintf(out, "<section><h2>%s%s", title, *file ? ": " : "");
	markup_text(out, file, 80);
	fputs("</h2>\n", out);
}

static void put_table(FILE *out, const json_t *result, table_builder *build)
{
	auto_table struct table table = {0};
	size_t shown = 0;

	build(result, &table);
	if (table_is_empty(&table))
		return;
	open_section(out, table.title, json_get_text(result, "file"));
	fputs(table.headless ? "<table class=facts>" : "<table>", out);
	while (shown < table.count && shown <= MOST_ROWS && has_room(out))
		put_row(out, &table, &table.items[shown++]);
	fputs("</table>", out);
	if (shown < table.count)
		fprintf(out, "<p class=caption>%zu more rows are in the JSON.</p>",
			table.count - shown);
	fputs("</section>\n", out);
}

static void put_chart(FILE *out, const json_t *result, chart *draw, const char *title,
		      const char *caption)
{
	if (!draw(result, NULL) || !has_room(out))
		return;
	open_section(out, title, json_get_text(result, "file"));
	draw(result, out);
	fprintf(out, "<p class=caption>%s", caption);
	if (json_array_size(result_series(result)) > PLOT_MOST_SERIES)
		fprintf(out, " The %d series with the largest maxima are shown.", PLOT_MOST_SERIES);
	fputs("</p></section>\n", out);
}

static void put_node(FILE *out, json_t *cores, const json_t *node, const cpus_t *worker,
		     const cpus_t *load, int *room)
{
	if (json_is_integer(node))
		fprintf(out, "<div class=map><b>node %lld</b>", json_integer_value(node));
	else
		fputs("<div class=map><b>no node</b>", out);
	for_each_member(core, cores) {
		if (!json_equal(json_object_get(core, "node"), node) || *room <= 0)
			continue;
		auto_cpus cpus_t *cpus = json_to_cpus(json_object_get(core, "cpus"));

		fputs("<span class=core>", out);
		for_each_cpu(cpu, cpus)
			if (--*room >= 0)
				fprintf(out, "<i class=\"%s%s\">%d</i>",
					cpus_has(worker, cpu) ? "w" : "",
					cpus_has(load, cpu) ? " l" : "", cpu);
		*room -= cpus_empty(cpus);
		fputs("</span>", out);
	}
	fputs("</div>\n", out);
}

static void put_cpu_map(FILE *out, const json_t *result)
{
	json_t *cores = json_object_get(json_object_get(result, "machine"), "cores");
	const json_t *layout = json_object_get(result, "layout");
	auto_cpus cpus_t *worker =
		json_to_cpus(json_object_get(json_object_get(layout, "worker"), "cpus"));
	auto_cpus cpus_t *load =
		json_to_cpus(json_object_get(json_object_get(layout, "load"), "cpus"));
	auto_cpus cpus_t *nodes_drawn = cpus_new();
	int room = MOST_CPUS_MAPPED;

	if (!json_array_size(cores) || result_is(result, "explain") || !has_room(out))
		return;
	open_section(out, "Who had which CPU", json_get_text(result, "file"));
	for_each_member(core, cores) {
		const json_t *node = json_object_get(core, "node");
		int slot = json_is_integer(node) ? (int)(json_integer_value(node) & 1023) + 1 : 0;

		if (!cpus_has(nodes_drawn, slot))
			put_node(out, cores, node, worker, load, &room);
		cpus_add(nodes_drawn, slot);
	}
	fputs("<div class=\"map caption\"><b></b><i class=w>worker</i><i "
	      "class=l>load</i><i>everything else</i> Each frame is one physical "
	      "core.</div></section>\n",
	      out);
}

static void put_notes(FILE *out, const json_t *result)
{
	json_t *notes = json_object_get(result, "notes");

	if (!json_array_size(notes))
		return;
	open_section(out, "Notes", "");
	fputs("<ul>", out);
	for_each_member(note, notes)
		if (has_room(out))
			put_element(out, "li", "", json_string_value(note) ?: "");
	fputs("</ul></section>\n", out);
}

static void put_migration(FILE *out, const json_t *result)
{
	put_chart(
		out, result, chart_recovery, "Recovery after a migration",
		"The median time of each pass after a move. What lies above the dotted line is "
		"counted as cache refill. Caches refill in a pass or two, so a longer plateau has "
		"another cause, such as a core that is leaving idle.");
	put_table(out, result, table_of_cost);
	put_chart(out, result, chart_sweep, "At which sizes pinning pays",
		  "Bars are 95% intervals. Pinning pays where the whole interval lies above 1.1x.");
	put_table(out, result, table_of_sweep);
}

static void put_windows(FILE *out, const json_t *result)
{
	json_t *windows = json_object_get(result, "windows");

	if (!json_array_size(windows) || !has_room(out))
		return;
	open_section(out, "Who held the CPU", json_get_text(result, "file"));
	for_each_member(window, windows)
		if (ftell(out) < MOST_BYTES_BEFORE_A_WINDOW)
			chart_lanes(window, out);
	fputs("<p class=caption>The first lane is the thread that was held up, between the dotted "
	      "lines. The others are its program's busiest threads at that time. A blank stretch "
	      "is "
	      "made of pieces too short to be kept.</p></section>\n",
	      out);
}

static void put_explanation(FILE *out, const json_t *result)
{
	put_table(out, result, table_of_advice);
	put_windows(out, result);
	put_table(out, result, table_of_spikes);
	put_table(out, result, table_of_program_causes);
	put_table(out, result, table_of_quotas);
}

static void put_circumstances(FILE *out, const json_t *result)
{
	put_cpu_map(out, result);
	put_table(out, result, table_of_program);
	put_table(out, result, table_of_settings);
	put_table(out, result, table_of_machine);
}

void write_html(const json_t *result, FILE *out)
{
	static table_builder *const details[] = {
		table_of_limits,      table_of_changes, table_of_intervals,
		table_of_differences, table_of_time,	table_of_thread_counts,
		table_of_scheduling,  table_of_load,	table_of_trials,
		table_of_stalls,      table_of_causes,	table_of_worst_stalls,
		table_of_activity};
	json_t *sources = json_object_get(result, "sources");

	fputs("<!DOCTYPE html>\n<html lang=en><head><meta charset=utf-8><meta name=viewport "
	      "content=\"width=device-width,initial-scale=1\"><title>quietcore ",
	      out);
	markup_text(out, json_get_text(result, "kind"), 40);
	fprintf(out, "</title>\n<style>%s</style></head><body>\n<h1>quietcore ", style);
	markup_text(out, json_get_text(result, "kind"), 40);
	if (*json_get_text(result, "isolation"))
		fputs(" &middot; isolation: ", out);
	markup_text(out, json_get_text(result, "isolation"), 40);
	fputs("</h1>\n", out);
	put_element(out, "p", result_is_bad(result) ? " class=\"verdict bad\"" : " class=verdict",
		    json_get_text(result, "verdict"));
	put_table(out, result, table_of_command_ratios);
	put_table(out, result, table_of_commands);
	put_table(out, result, table_of_tunes);
	put_migration(out, result);
	put_explanation(out, result);
	put_chart(out, result, chart_timeline, "Latency over time",
		  "The scale is logarithmic, and the same for all. Each stroke runs from the least "
		  "to the greatest sample of its moment, so no spike is lost; the dark mark is "
		  "their mean.");
	put_chart(out, result, chart_percentiles, "Latency by percentile",
		  "Each step to the right is ten times rarer. A dot is the maximum; a faint "
		  "stretch is known only as a bound.");
	put_table(out, result, table_of_latency);
	for (size_t i = 0; i < COUNT_OF(details); i++)
		put_table(out, result, details[i]);
	put_notes(out, result);
	if (!sources)
		put_circumstances(out, result);
	for_each_member(source, sources) {
		if (source_index < MOST_SOURCES) {
			put_migration(out, source);
			put_explanation(out, source);
			put_circumstances(out, source);
		}
	}
	fputs("</body></html>\n", out);
}
