"""Jobs that share out a partition's cores among themselves, without root."""
import json
import os
import select
import signal

from guest import judge
from guest.engines import EngineCase
from guest.machine import only_slices
from support import PROGRAM, ROOT, is_running

AS_TESTER = ["setpriv", "--reuid=1000", "--regid=1000", "--clear-groups", "env",
             "XDG_RUNTIME_DIR=/run/user/1000", PROGRAM]
ONE_CORE = ["--in", "ci", "--cores", "1"]
CORES = [{4, 5}, {6, 7}]


@only_slices
class Jobs(EngineCase):
    def setUp(self):
        super().setUp()
        self.systemctl("start", "user@1000.service")
        self.undo.append(lambda: self.systemctl("stop", "user@1000.service"))
        self.quietcore("apply", "--restart", ROOT / "docs/examples/ci.conf")

    def job(self, *options):
        """Its command starts a grandchild, says that one's pid, and waits for its input to end."""
        return self.start(*AS_TESTER, "run", *(options or ONE_CORE), "--quiet", "--", "sh", "-c",
                          "setsid sleep 999 >&- 2>&- & echo $!; read line; exit 7")

    def started(self, job):
        job.pid_inside = int(job.stdout.readline() or self.fail(job.stderr.read()))
        return os.sched_getaffinity(job.pid_inside)

    def waiting(self, *options):
        job = self.job(*options)
        self.assertIn("waiting for", job.stderr.readline())
        return job

    def assert_waits(self, job):
        self.assertEqual(select.select([job.stdout], [], [], 1)[0], [])

    def test_each_has_a_core_and_the_others_wait_their_turn(self):
        first, second = self.job(), self.job()
        cores = [self.started(first), self.started(second)]
        self.assertCountEqual(cores, CORES)
        large, small = self.waiting("--in", "ci", "--cores", "2"), self.waiting()
        first.stdin.close()
        self.assertEqual(first.wait(), 7)
        self.assertFalse(is_running(first.pid_inside))
        self.assert_waits(small)
        second.kill()
        self.assertEqual(self.started(large), {4, 5, 6, 7})
        self.assertFalse(is_running(second.pid_inside))
        self.assert_waits(small)
        large.terminate()
        self.assertIn(self.started(small), CORES)

    def test_one_that_waits_can_be_ended_or_stopped(self):
        holder = self.job("--in", "ci", "--cores", "2")
        self.started(holder)
        ended, stopped, last = self.waiting(), self.waiting(), self.waiting()
        ended.terminate()
        self.assertEqual(ended.wait(), -signal.SIGTERM)
        stopped.send_signal(signal.SIGSTOP)
        holder.kill()
        self.assertIn(self.started(last), CORES)
        self.assertIn("only 2 cores", self.call(*AS_TESTER, "run", "--in", "ci", "--cores", 3,
                                                "true", status=125).stderr)

    def test_measure_and_compare_take_the_core_that_is_free(self):
        taken = self.started(self.job())
        for words in (["measure", "work", "--duration", "50ms"], ["compare", "--runs", 2, "true"]):
            result = json.loads(self.call(*AS_TESTER, *words, *ONE_CORE, "--json").stdout)
            self.assertEqual(set(result["layout"]["worker"]["cpus"]), {4, 5, 6, 7} - taken)
        self.started(self.job())
        measure = self.start(*AS_TESTER, "measure", "work", "--duration", "50ms", *ONE_CORE)
        self.assertIn("waiting for 1 free core of partition ci", measure.stderr.readline())

    def test_the_sleeping_user_manager_disturbs_nobody(self):
        done = self.call(*AS_TESTER, "measure", "work", "--duration", "50ms", "--in", "ci",
                         "--cores", 2)
        self.assertNotIn("in use", done.stdout + done.stderr)

    def test_its_user_sees_that_the_spec_holds(self):
        self.call(*AS_TESTER, "status", "--config", ROOT / "docs/examples/ci.conf")

    def test_jobs_inside_a_job_share_out_its_cores(self):
        inner = f"{PROGRAM} run --quiet --in ci --cores"
        show = "sh -c 'grep Cpus_allowed_list /proc/self/status; sleep 3'"
        said = self.call(*AS_TESTER, "run", "--in", "ci", "--cores", 2, "--", "sh", "-c",
                         f"{inner} 1 -- {show} & {inner} 1 -- {show}; wait").stdout
        self.assertCountEqual(map(judge.cpu_set, said.split()[1::2]), CORES)
        said = self.call(*AS_TESTER, "run", *ONE_CORE, "--", "sh", "-c", f"{inner} 2 true",
                         status=125).stderr
        self.assertIn("this job's part of partition ci has only 1 core", said)

    def test_a_command_that_takes_runs_place_holds_its_core(self):
        first = self.job(*ONE_CORE, "--exec")
        self.assertNotEqual(self.started(first), self.started(self.job()))
        self.addCleanup(os.kill, first.pid_inside, signal.SIGKILL)
        third = self.waiting()
        first.kill()
        self.assertIn(self.started(third), CORES)

    def test_a_runner_inside_the_partition_keeps_to_its_jobs_core(self):
        job = self.start(PROGRAM, "run", "--in", "ci", "--exec", "--", *AS_TESTER, "run", *ONE_CORE,
                         "--", "sh", "-c", "echo $$; read line")
        core = self.started(job)
        self.assertIn(core, CORES)
        self.assertEqual(os.sched_getaffinity(job.pid), core)
        self.assertNotIn("user@", judge.read(f"/proc/{job.pid_inside}/cgroup"))
