/* Commands for the user to paste into a shell. */
#pragma once

/* A new string that a shell reads as that one word, and that is inert on a terminal. */
char *shell_word(const char *word);
