#include "render/html/page.h"

#include "base/alloc.h"
#include "base/text.h"
#include "render/markup.h"
#include "result/kind.h"
#include "result/label.h"

/* The rest of the megabyte is for the row or note that crosses this line, and for the ending. */
#define MOST_BYTES 900000

bool page_has_room(struct page *page, size_t bytes)
{
	bool has_room = ftell(page->out) + (long)bytes < MOST_BYTES;

	if (!has_room)
		page->is_cut = true;
	return has_room;
}

void page_element(const struct page *page, const char *tag, const char *attributes,
		  const char *text)
{
	fprintf(page->out, "<%s%s>", tag, attributes);
	markup_text(page->out, text, LONGEST_PROSE);
	fprintf(page->out, "</%s>", tag);
}

bool page_open_section(struct page *page, const char *title, const json_t *result)
{
	if (!page_has_room(page, 0))
		return false;
	fputs("<section><h2>", page->out);
	markup_text(page->out, title, LONGEST_NAME);
	if (result != page->palette.report) {
		fputs(": ", page->out);
		page_element(page, "bdi", "", file_label(result));
	}
	fputs("</h2>\n", page->out);
	return true;
}

void page_close_section(const struct page *page)
{
	fputs("</section>\n", page->out);
}

/* A plot in the HTML page. It is drawn for a wide screen and for a narrow one; the style picks. */

/* Windows come early in the page, and must leave this much for the plots and tables after them. */
#define BYTES_AFTER_WINDOWS 400000
#define MOST_FRAMES 96

/* NULL if the chart has nothing to draw. */
static char *draw_svg(const struct page *page, const json_t *result, const struct chart *chart,
		      double width)
{
	struct canvas canvas;

	canvas_open(&canvas, width);
	bool has_drawn = chart->draw(&canvas, &page->palette, result);
	auto_free char *svg = canvas_close(&canvas, chart->title);

	return has_drawn ? TAKE(svg) : NULL;
}

static char *draw_figure(const struct page *page, const json_t *result, const struct chart *chart)
{
	auto_free char *wide = draw_svg(page, result, chart, CANVAS_WIDE);

	if (!wide)
		return NULL;
	auto_free char *narrow = draw_svg(page, result, chart, CANVAS_NARROW);

	return must_format("<figure><div class=wide>%s</div><div class=narrow>%s</div></figure>\n",
			   wide, narrow);
}

static void put_section(struct page *page, const json_t *result, const struct chart *chart,
			const char *figures)
{
	if (!page_open_section(page, chart->title, result))
		return;
	fputs(figures, page->out);
	page_element(page, "p", " class=caption", chart->caption);
	page_close_section(page);
}

void page_chart(struct page *page, const json_t *result, const struct chart *chart)
{
	auto_free char *figure = draw_figure(page, result, chart);

	if (figure && page_has_room(page, strlen(figure)))
		put_section(page, result, chart, figure);
}

static void put_stack(FILE *out, const char *heading, json_t *frames, bool is_open)
{
	if (!json_array_size(frames))
		return;
	fprintf(out, "<details%s><summary>", is_open ? " open" : "");
	markup_text(out, heading, LONGEST_NAME);
	fputs("</summary><ol>", out);
	for_each_member(frame, frames) {
		if (frame_index >= MOST_FRAMES || !json_is_string(frame))
			continue;
		fputs("<li>", out);
		markup_text(out, json_string_value(frame), LONGEST_NAME);
	}
	fputs("</ol></details>\n", out);
}

/* owner has the stacks, and thread the name. */
static void put_stacks(FILE *out, const json_t *owner, const json_t *thread, const char *role,
		       bool is_open)
{
	auto_free char *name = thread_label(thread);
	auto_free char *user = must_format("Stack of %s%s", role, name);

	fputs("<div>", out);
	put_stack(out, user, json_object_get(owner, "stack"), is_open);
	put_stack(out, "In the kernel", json_object_get(owner, "kernel_stack"), is_open);
	fputs("</div>", out);
}

/* Only the first window has its stacks unfolded. */
static char *with_stacks(const char *figure, const json_t *window, bool is_first)
{
	const json_t *holder = json_object_get(window, "holder");
	char *text;
	size_t size;
	FILE *out = must(open_memstream(&text, &size));

	fputs(figure, out);
	if (json_object_get(window, "stack")) {
		fputs("<div class=stacks>", out);
		put_stacks(out, window, json_array_get(json_object_get(window, "lanes"), 0), "",
			   is_first);
		if (holder)
			put_stacks(out, holder, holder, "the holder, ", is_first);
		fputs("</div>\n", out);
	}
	must_close_memory(out);
	return text;
}

void page_windows(struct page *page, const json_t *result)
{
	/* A source's windows follow the report's own plots and tables. */
	size_t bytes = result == page->palette.report ? BYTES_AFTER_WINDOWS : 0;
	auto_strings struct strings figures = {0};

	for_each_member(window, json_object_get(result, "windows")) {
		auto_free char *picture = draw_figure(page, window, &chart_thread_timelines);

		if (!picture)
			continue;
		auto_free char *figure = with_stacks(picture, window, window_index == 0);

		bytes += strlen(figure);
		if (!page_has_room(page, bytes))
			break;
		*LIST_ADD(&figures) = TAKE(figure);
	}
	if (!figures.count)
		return;
	auto_free char *all = strings_join(&figures, "");

	put_section(page, result, &chart_thread_timelines, all);
}

/* The machine's CPUs in the HTML page, by node and core, marked with who had each. */

#define MOST_CPUS 2048
#define MOST_NODES 1024

struct map {
	struct page *page;
	const cpus_t *worker, *load;
	int room; /* for so many more CPUs */
};

static cpus_t *cpus_of_role(const json_t *result, const char *role)
{
	const json_t *layout = json_object_get(result, "layout");
	const json_t *partition = json_object_get(layout, role);

	return json_to_cpus(json_object_get(partition, "cpus"));
}

static bool has_room(struct map *map)
{
	return map->room > 0 && page_has_room(map->page, 0);
}

static void put_core(struct map *map, const json_t *core)
{
	auto_cpus cpus_t *cpus = json_to_cpus(json_object_get(core, "cpus"));
	FILE *out = map->page->out;

	fputs("<span class=core>", out);
	for_each_cpu(cpu, cpus) {
		if (!has_room(map))
			break;
		fprintf(out, "<i class=\"%s%s\">%d</i>", cpus_has(map->worker, cpu) ? "w" : "",
			cpus_has(map->load, cpu) ? " l" : "", cpu);
		map->room--;
	}
	fputs("</span>", out);
}

/* -1 for a core that is in none. */
static json_int_t node_of(const json_t *core)
{
	const json_t *node = json_object_get(core, "node");

	if (!json_is_integer(node))
		return -1;
	return json_integer_value(node);
}

static void put_node(struct map *map, json_t *cores, json_int_t node)
{
	FILE *out = map->page->out;

	if (node >= 0)
		fprintf(out, "<div class=map><span class=node>node %lld</span>", node);
	else
		fputs("<div class=map><span class=node>no node</span>", out);
	for_each_member(core, cores)
		if (node_of(core) == node && has_room(map))
			put_core(map, core);
	fputs("</div>\n", out);
}

void page_cpu_map(struct page *page, const json_t *result)
{
	const json_t *machine = json_object_get(result, "machine");
	json_t *cores = json_object_get(machine, "cores");
	auto_cpus cpus_t *worker = cpus_of_role(result, "worker");
	auto_cpus cpus_t *load = cpus_of_role(result, "load");
	struct map map = {page, worker, load, MOST_CPUS};
	bool is_drawn[MOST_NODES + 1] = {0}; /* the first is for no node */

	if (!json_array_size(cores) || kind_of(result).hides_cpu_map)
		return;
	if (!page_open_section(page, "Who had which CPU", result))
		return;
	for_each_member(core, cores) {
		json_int_t node = node_of(core);

		if (node < -1 || node >= MOST_NODES)
			continue;
		if (!is_drawn[node + 1] && has_room(&map))
			put_node(&map, cores, node);
		is_drawn[node + 1] = true;
	}
	fputs("<div class=\"map caption\"><i class=w>worker</i><i class=l>load</i>"
	      "<i>everything else</i> Each frame is one physical core.</div>",
	      page->out);
	page_close_section(page);
}

/* A table in the HTML page. It scrolls by itself, so that the page never scrolls sideways. */

#define MOST_ROWS 256
/* A longer table gets a box of its own height, lest it push all else far down. */
#define MOST_ROWS_UNBOXED 24
/* In columns. Longer text is wrapped. */
#define LONGEST_UNWRAPPED 24

/* The label of each plotted series, by colour. It is NULL where another series has it too. */
struct keys {
	char *labels[CANVAS_COLOURS];
};

static void keys_free(struct keys *keys)
{
	for (size_t colour = 0; colour < CANVAS_COLOURS; colour++)
		free(keys->labels[colour]);
}

static char *printable_label(const json_t *series)
{
	auto_free char *label = series_label(series);

	return must(text_printable(label));
}

static struct keys keys_of(const struct palette *palette)
{
	struct keys keys = {0};

	for (size_t colour = 0; colour < palette->count; colour++)
		keys.labels[colour] = printable_label(palette->items[colour]);
	for_each_member(series, result_series(palette->report)) {
		auto_free char *label = printable_label(series);

		for (size_t colour = 0; colour < palette->count; colour++)
			if (series != palette->items[colour] &&
			    same_text(label, keys.labels[colour]))
				free(TAKE(keys.labels[colour]));
	}
	return keys;
}

/* A dot in the colour that the plots give to the series of this name. */
static void put_key(const struct page *page, const struct keys *keys, const char *text)
{
	for (size_t colour = 0; colour < CANVAS_COLOURS; colour++)
		if (same_text(keys->labels[colour], text))
			fprintf(page->out, "<span class=key style=\"background:%s\"></span>",
				canvas_colour(colour));
}

static const char *cell_class(const struct table *table, size_t column, const char *text)
{
	if (!table_column_is_text(table, column))
		return "";
	return text_width(text) > LONGEST_UNWRAPPED ? " class=p" : " class=t";
}

static void put_row(const struct page *page, const struct keys *keys, const struct table *table,
		    const struct table_row *row)
{
	bool is_header = row == table->items && !table->headless;
	const char *tag = is_header ? "th" : "td";

	fputs("<tr>", page->out);
	for (size_t column = 0; column < row->cells.count; column++) {
		const char *text = row->cells.items[column];

		fprintf(page->out, "<%s%s>", tag, cell_class(table, column, text));
		if (column == 0 && !is_header)
			put_key(page, keys, text);
		markup_text(page->out, text, LONGEST_PROSE);
		fprintf(page->out, "</%s>", tag);
	}
	fputs("</tr>\n", page->out);
	if (!row->remark)
		return;
	fprintf(page->out, "<tr class=remark><td class=p colspan=%zu>", row->cells.count);
	page_element(page, "div", "", row->remark);
	fputs("</td></tr>\n", page->out);
}

void page_table(struct page *page, const json_t *result, table_builder *build)
{
	auto_table struct table table = {0};
	size_t shown = 0;

	build(result, &table);
	if (table_is_empty(&table))
		return;
	if (!page_open_section(page, table.title, result))
		return;
	CLEANUP(keys_free) struct keys keys = keys_of(&page->palette);
	size_t header_rows = table.headless ? 0 : 1;
	size_t wanted = MIN(table.count, header_rows + MOST_ROWS);
	bool is_long = table.count > header_rows + MOST_ROWS_UNBOXED;

	/* tabindex lets a keyboard scroll it. */
	fprintf(page->out, "<div class=\"scroll%s\" tabindex=0><table%s>\n", is_long ? " long" : "",
		table.headless ? " class=facts" : "");
	while (shown < wanted && page_has_room(page, 0))
		put_row(page, &keys, &table, &table.items[shown++]);
	fputs("</table></div>\n", page->out);
	if (shown < table.count)
		fprintf(page->out, "<p class=caption>%zu more rows are in the JSON.</p>",
			table.count - shown);
	else if (is_long)
		fprintf(page->out, "<p class=caption>The table has %zu rows.</p>",
			table.count - header_rows);
	page_close_section(page);
}
