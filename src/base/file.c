#include "base/file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/stat.h>

#define FORMAT_PATH(path, format)                                                                  \
	do {                                                                                       \
		va_list arguments;                                                                 \
		va_start(arguments, format);                                                       \
		vsnprintf(path, sizeof(path), format, arguments);                                  \
		va_end(arguments);                                                                 \
	} while (0)

char *file_slurp(int fd, size_t limit, size_t *size)
{
	auto_free char *text = NULL;
	size_t capacity = 0;

	for (*size = 0; *size <= limit;) {
		if (*size + 1 >= capacity) {
			capacity = MAX(2 * capacity, 4096);
			char *grown = realloc(text, capacity);

			if (!grown)
				return NULL;
			text = grown;
		}
		ssize_t got = read(fd, text + *size, capacity - *size - 1);

		if (got < 0 && errno != EINTR)
			return NULL;
		if (got == 0) {
			text[*size] = '\0';
			return TAKE(text);
		}
		*size += (size_t)MAX(got, 0);
	}
	errno = EFBIG;
	return NULL;
}

static char *read_text(const char *path)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t size = 0;
	char *text = fd < 0 ? NULL : file_slurp(fd, SSIZE_MAX, &size);

	if (text && size && text[size - 1] == '\n')
		text[size - 1] = '\0';
	return text;
}

char *file_read(const char *format, ...)
{
	char path[PATH_MAX];

	FORMAT_PATH(path, format);
	return read_text(path);
}

bool file_read_number(int64_t *number, const char *format, ...)
{
	char path[PATH_MAX], *end;

	FORMAT_PATH(path, format);
	auto_free char *text = read_text(path);

	if (!text)
		return false;
	*number = strtoll(text, &end, 10);
	return end != text;
}

bool file_exists(const char *format, ...)
{
	char path[PATH_MAX];

	FORMAT_PATH(path, format);
	return access(path, F_OK) == 0;
}

int file_write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t wrote = write(fd, (const char *)data + done, size - done);

		if (wrote < 0 && errno != EINTR)
			return -1;
		done += (size_t)MAX(wrote, 0);
	}
	return 0;
}

struct replacement {
	char target[PATH_MAX];
	char temporary[PATH_MAX + 32];
};

/* Opens a new file beside path's target, with its mode and, if allowed, its owner. */
static int open_replacement(const char *path, struct replacement *names, struct error *error)
{
	struct stat old;
	bool exists = stat(path, &old) == 0;
	int fd = -1;

	if (exists && !S_ISREG(old.st_mode))
		return fail_input(error, "cannot write %s: it is not a regular file.", path);
	if (exists ? access(path, W_OK) < 0 || !realpath(path, names->target) : errno != ENOENT)
		return fail_input_errno(error, "cannot write %s", path);
	if (!exists)
		snprintf(names->target, sizeof(names->target), "%s", path);
	const char *slash = strrchr(names->target, '/');
	int folder_length = slash ? (int)(slash - names->target) + 1 : 0;

	for (int attempt = 0; fd < 0 && attempt < 100; attempt++) {
		snprintf(names->temporary, sizeof(names->temporary), "%.*s.quietcore-%d-%d",
			 folder_length, names->target, getpid(), attempt);
		fd = open(names->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
		if (fd < 0 && errno != EEXIST)
			break;
	}
	if (fd < 0)
		return fail_input_errno(error, "cannot write %s", path);
	if (exists) {
		bool same_owner = fchown(fd, old.st_uid, old.st_gid) == 0;

		fchmod(fd, old.st_mode & (same_owner ? 0777 : 0666));
	}
	return fd;
}

int file_check_replace(const char *path, struct error *error)
{
	struct replacement names;
	auto_close int fd = open_replacement(path, &names, error);

	if (fd < 0)
		return -1;
	unlink(names.temporary);
	return 0;
}

int file_replace(const char *path, const void *data, size_t size, struct error *error)
{
	struct replacement names;
	auto_close int fd = open_replacement(path, &names, error);

	if (fd < 0)
		return -1;
	if (file_write_all(fd, data, size) == 0 && fsync(fd) == 0 &&
	    rename(names.temporary, names.target) == 0)
		return 0;
	int cause = errno;

	unlink(names.temporary);
	errno = cause;
	return fail_errno(error, "cannot write %s", path);
}
