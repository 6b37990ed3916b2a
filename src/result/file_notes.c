#include "result/file_notes.h"

#include "base/alloc.h"

#define MOST_FILES_NAMED 3

void file_notes_add(struct file_notes *gathered, const char *file, const char *note)
{
	if (!gathered->files_by_note)
		gathered->files_by_note = must(json_object());
	if (!json_object_get(gathered->files_by_note, note))
		json_put(gathered->files_by_note, note, json_object());
	json_put(json_object_get(gathered->files_by_note, note), file, json_true());
}

static char *name_files(json_t *files)
{
	auto_notes struct notes names = {0};
	const char *file;
	json_t *unused;

	json_object_foreach(files, file, unused)
		if (names.count < MOST_FILES_NAMED)
			notes_add(&names, "%s", file);
	auto_free char *named = notes_join(&names, ", ");
	size_t unnamed = json_object_size(files) - names.count;

	if (unnamed)
		return must_format("%s and %zu more", named, unnamed);
	return must_copy(named);
}

void file_notes_move(struct file_notes *gathered, json_t *result)
{
	const char *note;
	json_t *files;

	json_object_foreach(gathered->files_by_note, note, files) {
		auto_free char *names = name_files(files);

		json_push(json_object_get(result, "notes"), json_printf("%s: %s", names, note));
	}
	json_decref(gathered->files_by_note);
	gathered->files_by_note = NULL;
}
