/* What the HTML page holds, in order. It needs neither the network nor JavaScript. */
#include "base/alloc.h"
#include "base/units.h"
#include "render/formats.h"
#include "render/html/page.h"
#include "render/markup.h"
#include "render/short_names.h"
#include "result/verdict/verdict.h"

/* The user's title; or else the kind of result, with its label if it has one. */
static char *title_of(const json_t *result)
{
	const char *title = json_get_text(result, "title");
	const char *kind = json_get_text(result, "kind");
	const char *label = file_label(result);

	if (*title)
		return must_copy(title);
	if (*label)
		return must_format("quietcore %s: %s", kind, label);
	return must_format("quietcore %s", kind);
}

static void put_fact(const struct page *page, const char *lead, const char *text)
{
	if (!*text)
		return;
	fprintf(page->out, "%s<bdi>", lead);
	markup_text(page->out, text, LONGEST_NAME);
	fputs("</bdi>", page->out);
}

/* What was measured, where and when, for someone who was sent the page. */
static void put_byline(const struct page *page, const json_t *result)
{
	const json_t *machine = json_object_get(result, "machine");
	json_t *sources = json_object_get(result, "sources");

	put_fact(page, "<p class=caption>quietcore ", json_get_text(result, "kind"));
	put_fact(page, " &middot; ", file_label(result));
	for_each_member(source, sources)
		if (source_index < MOST_SOURCES)
			put_fact(page, source_index ? ", " : " of ", file_label(source));
	if (json_array_size(sources) > MOST_SOURCES)
		fprintf(page->out, " and %zu more", json_array_size(sources) - MOST_SOURCES);
	put_fact(page, " &middot; isolation: ", json_get_text(result, "isolation"));
	put_fact(page, " &middot; ", json_get_text(machine, "cpu_model"));
	put_fact(page, " &middot; ", json_get_text(result, "created"));
	fputs("</p>\n", page->out);
}

static void put_opening(const struct page *page, const json_t *result)
{
	auto_free char *title = title_of(result);
	const char *look = result_is_bad(result) ? " class=\"verdict bad\"" : " class=verdict";

	fputs("<!DOCTYPE html>\n<html lang=en><head><meta charset=utf-8>"
	      "<meta name=viewport content=\"width=device-width,initial-scale=1\">",
	      page->out);
	page_element(page, "title", "", title);
	fprintf(page->out, "\n<style>\n%s</style></head><body>\n", page_style);
	page_element(page, "h1", " dir=auto", title);
	page_element(page, "p", look, json_get_text(result, "verdict"));
	put_byline(page, result);
}

/* A list and not a table, as its sentences must be read whole on a narrow screen. */
static void put_advice(struct page *page, const json_t *result)
{
	json_t *all = json_object_get(result, "advice");

	if (!json_array_size(all))
		return;
	if (!page_open_section(page, "What to do, worst first", result))
		return;
	fputs("<ol>", page->out);
	for_each_member(advice, all) {
		const char *command = json_get_text(advice, "command");
		auto_free char *loss = must_format(
			"%s (%.0f%%) went to %s. ",
			DURATION_TEXT(json_get_number(advice, "lost_ns")),
			100 * json_get_number(advice, "share"), json_get_text(advice, "fault"));

		if (!page_has_room(page, 0))
			break;
		fputs("<li>", page->out);
		page_element(page, "strong", "", loss);
		markup_text(page->out, json_get_text(advice, "remedy"), LONGEST_PROSE);
		if (*command)
			page_element(page, "code", "", command);
		fputs("</li>\n", page->out);
	}
	fputs("</ol>", page->out);
	page_close_section(page);
}

static void put_notes(struct page *page, const json_t *result)
{
	json_t *notes = json_object_get(result, "notes");

	if (!json_array_size(notes))
		return;
	if (!page_open_section(page, "Notes", result))
		return;
	fputs("<ul>", page->out);
	for_each_member(note, notes)
		if (json_is_string(note) && page_has_room(page, 0))
			page_element(page, "li", "", json_string_value(note));
	fputs("</ul>", page->out);
	page_close_section(page);
}

/* What only one kind of result has. Each file of a report has its own. */
static void put_findings(struct page *page, const json_t *result)
{
	page_table(page, result, table_of_kind);
	page_table(page, result, table_of_commands);
	page_table(page, result, table_of_tunes);
	page_chart(page, result, &chart_recovery);
	page_table(page, result, table_of_cost);
	page_chart(page, result, &chart_sweep);
	page_table(page, result, table_of_sweep);
	put_advice(page, result);
	page_chart(page, result, &chart_overview);
	page_table(page, result, table_of_freezes);
	page_table(page, result, table_of_latest);
	page_windows(page, result);
	page_table(page, result, table_of_spikes);
	page_table(page, result, table_of_program_causes);
	page_table(page, result, table_of_quotas);
}

static void put_series(struct page *page, const json_t *result)
{
	static table_builder *const tables[] = {
		table_of_latency, table_of_changes,	  table_of_differences,
		table_of_time,	  table_of_thread_counts, table_of_scheduling,
		table_of_load,	  table_of_trials,	  table_of_stalls,
		table_of_causes,  table_of_worst_stalls,  table_of_activity};

	page_chart(page, result, &chart_timeline);
	page_chart(page, result, &chart_percentiles);
	for (size_t i = 0; i < COUNT_OF(tables); i++)
		page_table(page, result, tables[i]);
}

static void put_circumstances(struct page *page, const json_t *result)
{
	page_cpu_map(page, result);
	page_table(page, result, table_of_program);
	page_table(page, result, table_of_settings);
	page_table(page, result, table_of_machine);
}

static void put_sources(struct page *page, json_t *sources)
{
	for_each_member(source, sources) {
		if (source_index == MOST_SOURCES) {
			page->is_cut = true;
			return;
		}
		page_chart(page, source, &chart_ratios);
		put_findings(page, source);
		put_circumstances(page, source);
	}
}

void write_html(const json_t *saved, FILE *out)
{
	auto_json *result = result_with_bounded_labels(saved);
	struct page page = {.out = out, .palette = palette_of(result)};
	json_t *sources = json_object_get(result, "sources");

	put_opening(&page, result);
	/* The verdict rests on these three. */
	page_chart(&page, result, &chart_ratios);
	page_table(&page, result, table_of_limits);
	page_table(&page, result, table_of_intervals);
	page_table(&page, result, table_of_metrics);
	put_findings(&page, result);
	put_series(&page, result);
	put_notes(&page, result);
	if (sources)
		put_sources(&page, sources);
	else
		put_circumstances(&page, result);
	if (page.is_cut)
		page_element(
			&page, "p", " class=caption",
			"Some parts were left out to keep this page small. The JSON has them.");
	fputs("</body></html>\n", out);
}
