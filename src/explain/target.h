/* The program that explain follows: processes, a cgroup by some name, or a command that it starts.
 */
#pragma once

#include "base/json.h"
#include "machine/tasks.h"
#include "spec/spec.h"
#include "worker/launch.h"

struct target {
	struct {
		struct task_id *items; /* each stands for its descendants too */
		size_t count;
	} processes; /* none for a cgroup */
	char *name;
	char *unit, *container, *vm, *partition; /* at most one */
	char *cgroup;				 /* of any but a partition */
	struct spec spec;			 /* in force, for a partition */
	char *const *argv;			 /* if it is a command */
	struct launch launch;
	bool is_for_log; /* set by the caller: a unit need not be running, and the name stays */
	char *hosted;	 /* the containers that ran when its engine was last asked */
	bool is_held;	 /* a command that waits to be released */
	bool has_ended, was_ended_by_us;
	int status; /* of a command that ended by itself */
};

/* Call it for each process. */
int target_add_process(struct target *target, pid_t pid, struct error *error);
int target_find_unit(struct target *target, const char *name, struct error *error);
int target_find_container(struct target *target, const char *name, struct error *error);
/* Its vCPUs. */
int target_find_vm(struct target *target, const char *name, struct error *error);
int target_find_partition(struct target *target, const char *name, struct error *error);
/* The command waits just before its exec. */
int target_prepare_command(struct target *target, const struct launch_request *request,
			   struct error *error);
/* Lets a command run. For any other target it does nothing. */
int target_release(struct target *target, struct error *error);

/* Appends its threads. */
void target_threads(const struct target *target, struct pids *tids);
/* For one that has no thread: a restart may have given it another cgroup. This is slow. */
void target_find_again(struct target *target);
/* Looks, and sets has_ended. A cgroup never ends, as it may fill again. */
bool target_check_end(struct target *target);
/* Takes its last name. Collects a command's status, or ends it if it still runs. */
void target_finish(struct target *target);

json_t *target_json(const struct target *target);
/* Says how it ended, if that bears on the result. */
void target_note_end(const struct target *target, struct strings *notes);
/*
 * The command that would try it isolated on so many cores, once that has passed a dry run. threads
 * is a list of patterns, or NULL. The caller frees it. NULL, with a clause that says why there is
 * none.
 */
char *target_suggest_isolating(const struct target *target, const char *threads, int cores,
			       struct error *error);
void target_free(struct target *target);
