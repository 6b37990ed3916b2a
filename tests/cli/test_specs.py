"""Bad spec files, and checks that change nothing."""
import os

from cli.plain import LAST, PlainCase

EIGHT = dict(os.environ, HWLOC_SYNTHETIC="pack:2 [numa] core:2 pu:2")


class Specs(PlainCase):
    def test_a_bad_file_is_exit_2_with_its_line(self):
        for text, phrases in [
                ("[partition a]\ncore = 1\n", ["line 2", "Did you mean cores?"]),
                ("[partition a]\ncpus = 2-3\n[partition b]\ncpus = 3\n", ["line 4", "overlap"]),
                ("[partition a]\ncpus = 0-7\n", ["line 2", "housekeeping"]),
                ("[partition a]\n".encode("utf-16"), ["line 1", "UTF-8"]),
                ("".join(f"[partition p{i}]\n" for i in range(1025)), ["line 1025", "at most"]),
                ("\n" * (2 << 20), ["larger than"])]:
            self.write("bad.conf", text)
            for words in (["apply", "--dry-run"], ["status", "--config"]):
                self.refused([*words, "bad.conf"], "bad.conf: ", *phrases, env=EIGHT)
        self.refused(["apply", "--dry-run", "absent.conf"], "absent.conf", "No such file")

    def test_a_name_in_a_message_is_inert(self):
        self.write("bad.conf", "[partition \x1b[2J]\n")
        message = self.quietcore("apply", "--dry-run", "bad.conf", status=2).stderr
        self.assertIn("\\x1b[2J", message)

    def test_nothing_being_up_does_not_match_a_file(self):
        self.write("own.conf", f"[machine]\nscope = own\n[partition a]\ncpus = {LAST}\n")
        status = self.json("status", "--config", "own.conf", status=3)
        self.assertEqual((status["matches"], status["partitions"]), (False, []))

    def test_a_plan_of_a_file_and_of_a_share(self):
        self.write("shares.conf", "[partition a]\ncores = 25%\n[partition b]\ncores = 50%\n")
        plan = self.json("plan", "--config", "shares.conf", env=EIGHT)
        self.assertEqual([part["cpus"] for part in plan["partitions"]], [[2, 3], [4, 5, 6, 7]])
        plan = self.json("plan", "--cores", "75%", env=EIGHT)
        self.assertEqual(plan["worker"]["cpus"], list(range(2, 8)))
        self.refused(["plan", "--config", "shares.conf", "--cores", "1"], "either --config")

    def test_adopt_takes_one_program_and_a_priority_only_with_a_pin(self):
        self.refused(["adopt", "--dry-run", "--vm", "a", "--container", "b"], "one process id")
        self.refused(["adopt", "--dry-run", "--container", "b", "--fifo", "5"], "--pin")

    def test_a_plan_can_do_without_a_load(self):
        plan = self.json("plan", "--load-cpus", "none", env=EIGHT)
        self.assertEqual((plan["load"], plan["housekeeping"]["cpus"]), (None, list(range(6))))
