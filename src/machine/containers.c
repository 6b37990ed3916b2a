#include "machine/containers.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/id_set.h"
#include "base/process.h"
#include "base/text.h"
#include "base/units.h"
#include "machine/systemd_units.h"

#include <ctype.h>

#define LONGEST_NAME 200
#define ID_LENGTH 64
#define SHORT_ID_LENGTH 12
#define HEX_DIGITS "0123456789abcdef"
#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
#define ENGINE_PATIENCE_NS (10 * NS_PER_S)

static const struct engine {
	const char *program;
	/* What stands before a container's id in its cgroup, by each way of managing those. */
	const char *marks[2];
} engines[] = {
	{"podman", {"libpod-", "libpod-payload-"}},
	{"docker", {"docker-", "docker/"}},
};

#define for_each_engine(engine)                                                                    \
	for (const struct engine *(engine) = engines; (engine) < engines + COUNT_OF(engines);      \
	     (engine)++)

/* Gives NULL, and leaves *name alone, unless that begins with an engine's. */
static const struct engine *take_engine(const char **name)
{
	for_each_engine(engine)
	{
		size_t length = strlen(engine->program);

		if (starts_with(*name, engine->program) && (*name)[length] == ':') {
			*name += length + 1;
			return engine;
		}
	}
	return NULL;
}

int container_check_name(const char *name, struct error *error)
{
	const char *bare = name;

	take_engine(&bare);
	if (isalnum((unsigned char)*bare) && !bare[strspn(bare, NAME_BYTES)] &&
	    strlen(bare) <= LONGEST_NAME)
		return 0;
	return fail_input(error,
			  "'%.80s' is not the name of one container. 'podman ps' and 'docker ps' "
			  "list those.",
			  name);
}

int vm_check_name(const char *name, struct error *error)
{
	if (*name && !strchr(name, '/') && strlen(name) <= LONGEST_NAME)
		return 0;
	return fail_input(error,
			  "'%.80s' is not the name of a virtual machine. 'virsh list' has those.",
			  name);
}

/* Where the id of one of the engine's containers stands in a cgroup's path, or NULL. */
static const char *find_id(const struct engine *engine, const char *cgroup)
{
	for (size_t i = 0; i < COUNT_OF(engine->marks); i++) {
		const char *mark = engine->marks[i];

		for (const char *id = cgroup; (id = strstr(id, mark));) {
			id += strlen(mark);
			if (strspn(id, HEX_DIGITS) == ID_LENGTH)
				return id;
		}
	}
	return NULL;
}

bool cgroup_is_hosted(const char *cgroup)
{
	for_each_engine(engine) if (find_id(engine, cgroup)) return true;
	return ends_with(cgroup, "/emulator");
}

/* Root's engines do not know a user's own containers, and the reverse. */
static bool is_ours_to_ask(const struct engine *engine, const char *cgroup)
{
	if (geteuid() == 0)
		return !starts_with(cgroup, "user.slice/");
	return same_text(engine->program, "docker") || starts_with(cgroup, "user.slice/");
}

/* Gives the container's id in *id, or NULL if the engine has none of that name. */
static int ask(const struct engine *engine, const char *name, char **id, struct error *error)
{
	const char *argv[] = {engine->program,	   "container", "inspect", "--format",
			      "{{.Id}} {{.Name}}", "--",	name,	   NULL};
	auto_free char *said = NULL;
	int status = command_output(argv, ENGINE_PATIENCE_NS, &said, error);

	if (status < 0)
		return -1;
	if (status > 0 && strcasestr(said, "no such"))
		return 0;
	auto_free char *copy = must_copy(said);

	for_each_line(line, copy) {
		if (status > 0 || strspn(line, HEX_DIGITS) != ID_LENGTH)
			continue;
		const char *its_name = line + ID_LENGTH + strspn(line + ID_LENGTH, " /");

		/* An engine takes any start of an id, so "db" could be some other container. */
		if (same_text(its_name, name) ||
		    (strlen(name) >= SHORT_ID_LENGTH && starts_with(line, name)))
			*id = must(strndup(line, ID_LENGTH));
		return 0;
	}
	return fail(error, "%s could not say which container is %s: %.300s", engine->program, name,
		    text_trim(said));
}

static int find_with(const struct engine *engine, const char *name, const struct strings *cgroups,
		     char **found, struct error *error)
{
	auto_free char *id = NULL;
	bool has_asked = false;

	/* Parents come first, so that the container's topmost cgroup is found. */
	for_each_item(cgroup, cgroups) {
		const char *its_id = find_id(engine, *cgroup);

		if (!its_id || !is_ours_to_ask(engine, *cgroup))
			continue;
		if (!has_asked && ask(engine, name, &id, error) < 0)
			return -1;
		has_asked = true;
		if (id && starts_with(its_id, id)) {
			*found = must_copy(*cgroup);
			break;
		}
	}
	return 0;
}

int container_find(const char *name, char **cgroup, struct error *error)
{
	const struct engine *only = take_engine(&name);
	auto_strings struct strings cgroups = {0};
	auto_free char *first = NULL;
	int status = 0;

	*cgroup = NULL;
	running_cgroups(cgroup_is_hosted, &cgroups);
	for_each_engine(engine)
	{
		auto_free char *found = NULL;

		if ((!only || only == engine) &&
		    find_with(engine, name, &cgroups, &found, error) < 0)
			status = -1;
		if (found && first)
			return fail_input(error,
					  "both Podman and Docker run a container named %s. Write "
					  "podman:%s or docker:%s.",
					  name, name, name);
		if (found)
			first = TAKE(found);
	}
	*cgroup = TAKE(first);
	return *cgroup ? 0 : status;
}

bool container_has_company(const char *its_cgroup)
{
	auto_strings struct strings cgroups = {0};

	running_cgroups(cgroup_is_hosted, &cgroups);
	for_each_item(cgroup, &cgroups)
		if (!cgroup_is_within(*cgroup, its_cgroup) && !ends_with(*cgroup, "/emulator"))
			return true;
	return false;
}

char *container_service(const char *name)
{
	const struct engine *engine = take_engine(&name);

	if (engine && !same_text(engine->program, "podman"))
		return NULL;
	if (starts_with(name, "systemd-"))
		name += strlen("systemd-");
	if (ends_with(name, ".service") || ends_with(name, ".container"))
		return must_format("%.*s.service", (int)(strrchr(name, '.') - name), name);
	return must_format("%s.service", name);
}

/* Until then libvirt is still pinning its vCPUs, and would fail on CPUs that we have set aside. */
static bool is_starting(const char *name)
{
	auto_free char *state = file_read(VM_STATE_FOLDER "/%s.xml", name);

	if (!state)
		return errno == ENOENT;
	const char *status = strstr(state, "<domstatus ");

	return !status || starts_with(status, "<domstatus state='paused' reason='starting up'") ||
	       starts_with(status, "<domstatus state='shutoff'");
}

char *vm_find(const char *name)
{
	int64_t pid;

	if (!file_read_number(&pid, VM_STATE_FOLDER "/%s.pid", name) || pid <= 0 ||
	    pid > INT32_MAX || is_starting(name))
		return NULL;
	auto_free char *cgroup = cgroup_of_task((pid_t)pid);
	char *emulator = cgroup ? strstr(cgroup, "/emulator") : NULL;

	if (!emulator)
		return NULL;
	*emulator = '\0';
	return TAKE(cgroup);
}

void vm_list_vcpus(const struct hierarchy *hierarchy, const char *cgroup, struct strings *vcpus)
{
	auto_free char *path = must_format("%s/%s", hierarchy->mount, cgroup);
	auto_closedir DIR *folder = opendir(path);
	auto_id_set struct id_set numbers = {0};
	struct error ignored;
	int64_t number;

	for (const struct dirent *entry; (entry = next_dirent(folder));)
		if (starts_with(entry->d_name, "vcpu") &&
		    parse_integer(entry->d_name + strlen("vcpu"), 0, UINT16_MAX, &number,
				  &ignored) == 0)
			id_set_add(&numbers, (int)number);
	for_each_id(id, &numbers)
		*LIST_ADD(vcpus) = must_format("%s/vcpu%d", cgroup, id);
}

/* libvirt writes that file itself, in one layout. At boot it is not there to be asked. */
int vm_defined_vcpus(const char *name)
{
	auto_free char *definition = file_read("/etc/libvirt/qemu/%s.xml", name);
	const char *element = definition ? strstr(definition, "\n  <vcpu ") : NULL;
	const char *end = element ? strchr(element, '>') : NULL;

	if (!end)
		return 0;
	const char *current = strstr(element, " current='");
	const char *count = current && current < end ? strchr(current, '\'') : end;

	return (int)MIN(MAX(strtol(count + 1, NULL, 10), 0), UINT16_MAX);
}
