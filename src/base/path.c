#include "base/path.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define MOST_LINKS 40 /* as the kernel has it */
#define FOLDER_FLAGS (O_PATH | O_DIRECTORY | O_CLOEXEC)

struct walk {
	const char *root;
	bool confined;
	bool stops_at_proc_link;
	char rest[PATH_MAX]; /* what is still to follow */
	int links;
	struct path_end *end;
};

static int refuse(int cause)
{
	errno = cause;
	return -1;
}

/* Takes over folder, which is -1 if it could not be opened. */
static int enter(struct walk *walk, int folder)
{
	if (folder < 0)
		return -1;
	path_end_close(walk->end);
	walk->end->folder = folder;
	return 0;
}

static bool is_at_root(const struct walk *walk)
{
	struct stat root, here;

	if (stat(walk->root, &root) < 0)
		return true;
	if (fstat(walk->end->folder, &here) < 0)
		return true;
	return root.st_dev == here.st_dev && root.st_ino == here.st_ino;
}

static int take_name(struct walk *walk)
{
	const char *name = walk->rest + strspn(walk->rest, "/");
	size_t length = strcspn(name, "/");

	if (length > NAME_MAX)
		return refuse(ENAMETOOLONG);
	memcpy(walk->end->name, name, length);
	walk->end->name[length] = '\0';
	memmove(walk->rest, name + length, strlen(name + length) + 1);
	bool climbs = same_text(walk->end->name, "..");

	if (!length || (climbs && walk->confined && is_at_root(walk)))
		memcpy(walk->end->name, ".", sizeof("."));
	return 0;
}

static bool is_in_proc(int fd)
{
	struct statfs system;

	return fstatfs(fd, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

static int follow_link(struct walk *walk, int link, uid_t owner)
{
	char target[PATH_MAX];

	if (!walk->confined && geteuid() == 0 && owner != 0) {
		walk->end->planted = true;
		return refuse(EACCES);
	}
	walk->links++;
	if (walk->links > MOST_LINKS)
		return refuse(ELOOP);
	/* The text of a link such as /proc/PID/root does not say where it leads. */
	if (!walk->confined && *walk->rest && is_in_proc(link))
		return enter(walk, openat(walk->end->folder, walk->end->name, FOLDER_FLAGS));
	if (walk->stops_at_proc_link && is_in_proc(link)) {
		walk->end->is_proc_link = true;
		return 1;
	}
	ssize_t length = readlinkat(link, "", target, sizeof(target));
	size_t rest_size = strlen(walk->rest) + 1;

	if (length < 0)
		return -1;
	if ((size_t)length + rest_size > sizeof(walk->rest))
		return refuse(ENAMETOOLONG);
	memmove(walk->rest + length, walk->rest, rest_size);
	memcpy(walk->rest, target, (size_t)length);
	if (*walk->rest == '/')
		return enter(walk, open(walk->root, FOLDER_FLAGS));
	return 0;
}

/* 1 at the end of the path, 0 while more is to follow. */
static int step(struct walk *walk)
{
	struct stat found;

	if (take_name(walk) < 0)
		return -1;
	bool is_last = !*walk->rest;
	auto_close int fd =
		openat(walk->end->folder, walk->end->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0)
		return is_last && errno == ENOENT ? 1 : -1;
	if (fstat(fd, &found) < 0)
		return -1;
	if (S_ISLNK(found.st_mode))
		return follow_link(walk, fd, found.st_uid);
	if (is_last)
		return 1;
	return enter(walk, fcntl(fd, F_DUPFD_CLOEXEC, 0));
}

static int follow(struct walk *walk, const char *start, const char *path)
{
	*walk->end = (struct path_end){.folder = -1};
	if (strlen(path) >= sizeof(walk->rest))
		return refuse(ENAMETOOLONG);
	memcpy(walk->rest, path, strlen(path) + 1);
	int status = enter(walk, open(start, FOLDER_FLAGS));

	while (status == 0)
		status = step(walk);
	return MIN(status, 0);
}

int path_follow_trusted(const char *path, struct path_end *end)
{
	struct walk walk = {.root = "/", .end = end};

	return follow(&walk, *path == '/' ? "/" : ".", path);
}

int path_follow_to_read(const char *path, struct path_end *end)
{
	struct walk walk = {.root = "/", .stops_at_proc_link = true, .end = end};

	return follow(&walk, *path == '/' ? "/" : ".", path);
}

int path_follow_within(const char *root, const char *path, struct path_end *end)
{
	struct walk walk = {.root = root, .confined = true, .end = end};

	return follow(&walk, root, path);
}

bool path_is_within(const char *path, const char *folder)
{
	if (!starts_with(path, folder))
		return false;
	char next = path[strlen(folder)];

	return next == '\0' || next == '/';
}

void path_end_close(struct path_end *end)
{
	cleanup_close(&end->folder);
	end->folder = -1;
}
