#include "spec/words.h"

#include "base/alloc.h"
#include "base/text.h"

static int check_word(const char *word, struct error *error)
{
	auto_free char *printable = must(text_printable(word));

	if (!*word)
		return fail_input(error, "an item is missing. Remove the extra comma.");
	if (!same_text(word, printable))
		return fail_input(error,
				  "'%.80s' holds a control character, or is not UTF-8. "
				  "Remove it, or match it with ?.",
				  printable);
	return 0;
}

int words_parse(const char *text, struct notes *words, struct error *error)
{
	auto_free char *copy = must_copy(text);

	for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
		word = text_trim(word);
		if (check_word(word, error) < 0)
			return -1;
		notes_add(words, "%s", word);
	}
	return 0;
}
