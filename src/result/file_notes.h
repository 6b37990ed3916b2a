/* Gathers the notes of several files, so that one which they share is said once. */
#pragma once

#include "base/json.h"

struct file_notes {
	json_t *files_by_note;
};

void file_notes_add(struct file_notes *gathered, const char *file, const char *note);
/* Adds each note to the result, after the names of its files, and frees what was gathered. */
void file_notes_move(struct file_notes *gathered, json_t *result);
