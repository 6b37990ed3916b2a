#include "cpuset/systemd.h"

#include "base/alloc.h"
#include "base/units.h"

#include <systemd/sd-bus.h>

#define SERVICE "org.freedesktop.systemd1"
#define MANAGER_PATH "/org/freedesktop/systemd1"
#define MANAGER "org.freedesktop.systemd1.Manager"
#define UNIT "org.freedesktop.systemd1.Unit"
/* Longer than systemd gives a service to stop and to start. */
#define PATIENCE_NS (200 * NS_PER_S)

struct call {
	const char *method;
	const char *unit;
	sd_bus *bus;
	sd_bus_message *request;
	sd_bus_message *reply;
	sd_bus_error failure;
	int status; /* of the first libsystemd call that failed; the rest are then skipped */
	const char *job;
	char *job_result;
};

static void call_free(struct call *call)
{
	sd_bus_message_unref(call->request);
	sd_bus_message_unref(call->reply);
	sd_bus_error_free(&call->failure);
	sd_bus_close_unref(call->bus);
	free(call->job_result);
}
#define auto_call CLEANUP(call_free)

#define TRY(call, expression)                                                                      \
	do {                                                                                       \
		if ((call)->status >= 0)                                                           \
			(call)->status = (expression);                                             \
	} while (0)

static void begin(struct call *call, const char *method, const char *unit)
{
	auto_free char *address = NULL;

	if (geteuid() == 0)
		address = must_copy("unix:path=/run/systemd/private");
	else
		address = must_format("unix:path=/run/user/%u/systemd/private", geteuid());
	*call = (struct call){.method = method, .unit = unit};
	TRY(call, sd_bus_new(&call->bus));
	TRY(call, sd_bus_set_address(call->bus, address));
	TRY(call, sd_bus_start(call->bus));
	TRY(call, sd_bus_message_new_method_call(call->bus, &call->request, SERVICE, MANAGER_PATH,
						 MANAGER, method));
	if (unit)
		TRY(call, sd_bus_message_append(call->request, "s", unit));
}

static int check(const struct call *call, struct error *error)
{
	const char *cause = call->failure.message;

	if (call->status >= 0)
		return 0;
	error_set(error, false, 0, "systemd's %s failed", call->method);
	if (call->unit)
		error_append(error, " for %s", call->unit);
	return fail_append(error, " (%s).", cause ? cause : strerror(-call->status));
}

static void send_request(struct call *call)
{
	TRY(call, sd_bus_call(call->bus, call->request, PATIENCE_NS / NS_PER_US, &call->failure,
			      &call->reply));
}

static int note_job_end(sd_bus_message *signal, void *context, sd_bus_error *unused)
{
	struct call *call = context;
	const char *path;
	const char *result;

	(void)unused;
	if (sd_bus_message_read(signal, "uoss", NULL, &path, NULL, &result) < 0)
		return 0;
	if (same_text(path, call->job))
		call->job_result = must_copy(result);
	return 0;
}

/* Signals that arrive before the reply wait in the queue, so none is missed. */
static int run_job(struct call *call, struct error *error)
{
	int64_t deadline = monotonic_ns() + PATIENCE_NS;

	TRY(call, sd_bus_match_signal(call->bus, NULL, NULL, MANAGER_PATH, MANAGER, "JobRemoved",
				      note_job_end, call));
	send_request(call);
	TRY(call, sd_bus_message_read(call->reply, "o", &call->job));
	while (call->status >= 0 && !call->job_result) {
		TRY(call, sd_bus_process(call->bus, NULL));
		if (call->status == 0)
			call->status = sd_bus_wait(call->bus, NS_PER_S / NS_PER_US);
		if (call->status == -EINTR)
			call->status = 0;
		if (monotonic_ns() > deadline)
			call->status = -ETIMEDOUT;
	}
	if (check(call, error) < 0)
		return -1;
	if (same_text(call->job_result, "done") || same_text(call->job_result, "skipped"))
		return 0;
	return fail(error, "systemd's %s for %s ended as '%s'; 'systemctl status' says why.",
		    call->method, call->unit, call->job_result);
}

static int run_unit_job(const char *method, const char *unit, struct error *error)
{
	auto_call struct call call;

	begin(&call, method, unit);
	TRY(&call, sd_bus_message_append(call.request, "s", "replace"));
	return run_job(&call, error);
}

int systemd_start(const char *unit, struct error *error)
{
	return run_unit_job("StartUnit", unit, error);
}

int systemd_stop(const char *unit, struct error *error)
{
	return run_unit_job("StopUnit", unit, error);
}

int systemd_restart(const char *unit, struct error *error)
{
	return run_unit_job("TryRestartUnit", unit, error);
}

static int call_plainly(const char *method, const char *unit, struct error *error)
{
	auto_call struct call call;

	begin(&call, method, unit);
	send_request(&call);
	return check(&call, error);
}

int systemd_reload(struct error *error)
{
	if (call_plainly("Reload", NULL, error) < 0)
		return -1;
	/*
	 * systemd replies before it watches memory pressure again, which starts a kernel thread
	 * that may run anywhere. By its next reply that thread exists, and so can be narrowed.
	 */
	return call_plainly("GetUnit", "init.scope", error);
}

int systemd_allow(const char *unit, const char *property, const cpus_t *set, struct error *error)
{
	size_t size = (size_t)(hwloc_bitmap_last(set) + 8) / 8;
	auto_free uint8_t *mask = must_alloc(size, 1);
	auto_call struct call call;

	for_each_cpu(number, set)
		mask[number / 8] |= (uint8_t)(1 << number % 8);
	begin(&call, "SetUnitProperties", unit);
	TRY(&call, sd_bus_message_append(call.request, "b", true));
	TRY(&call, sd_bus_message_open_container(call.request, 'a', "(sv)"));
	TRY(&call, sd_bus_message_open_container(call.request, 'r', "sv"));
	TRY(&call, sd_bus_message_append(call.request, "s", property));
	TRY(&call, sd_bus_message_open_container(call.request, 'v', "ay"));
	TRY(&call, sd_bus_message_append_array(call.request, 'y', mask, size));
	for (int depth = 0; depth < 3; depth++)
		TRY(&call, sd_bus_message_close_container(call.request));
	send_request(&call);
	return check(&call, error);
}

int systemd_enter_scope(const char *scope, const char *slice, struct error *error)
{
	auto_call struct call call;

	begin(&call, "StartTransientUnit", scope);
	TRY(&call, sd_bus_message_append(call.request, "s", "fail"));
	TRY(&call, sd_bus_message_open_container(call.request, 'a', "(sv)"));
	TRY(&call, sd_bus_message_append(call.request, "(sv)", "PIDs", "au", 1, getpid()));
	TRY(&call,
	    sd_bus_message_append(call.request, "(sv)", "CollectMode", "s", "inactive-or-failed"));
	if (slice)
		TRY(&call, sd_bus_message_append(call.request, "(sv)", "Slice", "s", slice));
	TRY(&call, sd_bus_message_close_container(call.request));
	TRY(&call, sd_bus_message_append(call.request, "a(sa(sv))", 0));
	return run_job(&call, error);
}

char *systemd_unit_id(const char *unit, struct error *error)
{
	auto_free char *load_state = NULL;
	auto_free char *id = NULL;
	const char *path = NULL;
	auto_call struct call call;

	begin(&call, "LoadUnit", unit);
	send_request(&call);
	TRY(&call, sd_bus_message_read(call.reply, "o", &path));
	TRY(&call, sd_bus_get_property_string(call.bus, SERVICE, path, UNIT, "LoadState",
					      &call.failure, &load_state));
	TRY(&call,
	    sd_bus_get_property_string(call.bus, SERVICE, path, UNIT, "Id", &call.failure, &id));
	if (check(&call, error) < 0)
		return NULL;
	if (!same_text(load_state, "not-found"))
		return TAKE(id);
	error_set(error, true, 0, "there is no unit %s. 'systemctl list-unit-files' lists them.",
		  unit);
	return NULL;
}
