/*
 * The tables of a spec's keys. Parsing, storing, loading, copying and freeing all follow from a
 * key's row. In every function, object is the struct that the table describes.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"

enum key_type {
	KEY_FLAG,	 /* bool */
	KEY_INTEGER,	 /* int64_t */
	KEY_TEXT,	 /* char *, or NULL */
	KEY_WORDS,	 /* struct strings */
	KEY_CPU_SET,	 /* cpus_t *, or NULL */
	KEY_TASK,	 /* struct task_id */
	KEY_SCOPE,	 /* enum isolation */
	KEY_MEMORY_MODE, /* bool, true for bind */
	KEY_HOME,	 /* enum home_kind */
	KEY_OBJECTS,	 /* a list of structs that have a table of their own */
};

struct key {
	const char *name;   /* in a spec file; NULL for a field that only quietcore fills in */
	const char *stored; /* in the journal's JSON, where it may never change */
	size_t offset;
	enum key_type type;

	/* The rest is optional. */
	bool needs_machine_scope;
	bool takes_patterns;   /* for other programs' names, in which ; and # start no comment */
	bool omits_unset;      /* from the JSON, rather than store null */
	int64_t unset;	       /* an integer that was not given; stored as null, unless it is 0 */
	int64_t least, most;   /* of an integer */
	const char *stored_in; /* the JSON object that holds it, if not the section's own */
	const struct keys *of_items; /* of KEY_OBJECTS */
	/* For text that needs more than its type's parser. It may set other fields too. */
	int (*parse)(void *object, const char *text, struct error *error);
};

/* The keys of one kind of section. */
struct keys {
	const struct key *items;
	size_t count;
	size_t object_size;
};

extern const struct keys machine_keys;	 /* of struct machine_options */
extern const struct keys partition_keys; /* of struct partition, without its machine */
extern const struct keys rule_keys;	 /* of struct rule */

/* In any letter case. NULL if there is none. */
const struct key *keys_find(const struct keys *keys, const char *name);
/* The same, with an error that lists the keys. */
const struct key *keys_require(const struct keys *keys, const char *name, struct error *error);
/* The first key that needs machine scope and asks for something, or NULL. */
const struct key *keys_beyond_own_scope(const struct keys *keys, const void *object);

/* Gives a zeroed object the values of a section with no keys. */
void keys_preset(const struct keys *keys, void *object);
/* Sets one key from a user's text, which may be an option's. The error does not name the key. */
int keys_parse(const struct keys *keys, void *object, const char *name, const char *text,
	       struct error *error);
/* Adds every field to json. */
void keys_store(const struct keys *keys, const void *object, json_t *json);
/* Fills a zeroed object. json may be anything, and lack whatever older versions did not store. */
void keys_load(const struct keys *keys, void *object, const json_t *json);
/* After an object was copied by assignment, gives the copy memory of its own. */
void keys_unshare(const struct keys *keys, void *object);
void keys_free(const struct keys *keys, void *object);

/* A count such as "3", or a share such as "25%". The other of the two becomes 0. */
int cores_parse(const char *text, int64_t *count, int64_t *percent, struct error *error);
/* Adds each word of a list with commas once, without the blanks around it. */
int words_parse(const char *text, struct strings *words, struct error *error);
/* Refuses a pattern that is too long to match the name of any program's thread. */
int patterns_check_length(const struct strings *patterns, struct error *error);
