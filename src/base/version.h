/* The versions of the program and of its JSON. */
#pragma once

#define QUIETCORE_VERSION "2.0.0"
/* The "schema" of every JSON document. Adding a field does not change it. */
#define JSON_SCHEMA 1
