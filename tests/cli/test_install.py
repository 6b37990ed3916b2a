"""The staged install, the examples against it, and the tarball."""
import os
import re

from cli.plain import PlainCase
from support import BUILD, ROOT

EXAMPLES = ROOT / "docs/examples"


class Install(PlainCase):
    def make(self, *words, cwd=ROOT):
        return self.call("make", "-s", *words, cwd=cwd, env=dict(os.environ, MAKEFLAGS=""))

    def test_without_scdoc_only_the_man_pages_are_skipped(self):
        def installed(name, *words):
            stage = self.folder / name
            said = self.make("install", f"BUILD={BUILD}", f"DESTDIR={stage}", *words).stdout
            return said, {path.name for path in stage.rglob("*") if not path.is_dir()}
        said, everything = installed("with")
        self.assertNotIn("Skipped", said)
        said, the_rest = installed("without", "SCDOC=no-such-scdoc")
        self.assertIn("Skipped the man pages, as no-such-scdoc is not installed.", said)
        self.assertEqual(everything - the_rest,
                         {"quietcore.1", "libquietcore.3", "quietcore.conf.5"})
        self.assertLessEqual({"quietcore", "quietcore.conf"}, the_rest)

    def test_the_example_spec_is_valid(self):
        example = (EXAMPLES / "quietcore.conf").read_text()
        status = self.json("status", "--config", self.write("spec", example), status=3)
        self.assertIn("nothing is set up", str(status))

    def test_the_examples_build_against_a_staged_install(self):
        stage = self.folder / "stage"
        where = [f"BUILD={BUILD}", f"DESTDIR={stage}", "PREFIX=/opt/q"]
        self.make("install", *where)
        prefix = stage / "opt/q"
        env = dict(os.environ, PKG_CONFIG_PATH=str(prefix / "lib/pkgconfig"),
                   PKG_CONFIG_SYSROOT_DIR=str(stage), LD_LIBRARY_PATH=str(prefix / "lib"))
        flags = self.call("pkg-config", "--cflags", "--libs", "--static", "quietcore",
                          env=env).stdout.split()
        strict = ["-Wall", "-Wextra", "-Werror"]
        self.call("c++", *strict, "-x", "c++", EXAMPLES / "pin_to_core.c", *flags, "-o", "pin")
        self.assertRegex(self.call("./pin", env=env).stdout,
                         r"isolation: affinity\n0 migrations\n(\d+) of \1 pages on node")
        clash = self.write("clash.c", "int file_read, error_set, series_totals;")
        static = [flag.replace("-lquietcore", "-l:libquietcore.a") for flag in flags]
        self.call("cc", *strict, EXAMPLES / "control_loop.c", clash, *static, "-o", "loop")
        self.call("./loop", "loop.json")
        self.assertRegex(self.call(prefix / "bin/quietcore", "report", "loop.json").stdout,
                         r"control loop +1,000 ")

        self.assertIn("ExecStart=/opt/q/bin/quietcore keep ",
                      (prefix / "lib/systemd/system/quietcore.service").read_text())
        self.make("uninstall", *where)
        self.assertEqual([path for path in stage.rglob("*") if not path.is_dir()], [])

    def test_the_library_exports_its_header_and_neither_prints_nor_exits(self):
        library = BUILD / "libquietcore.so"
        declared = set(re.findall(r"(qc_\w+)\(", (ROOT / "include/quietcore.h").read_text()))
        manual = (ROOT / "docs/man/libquietcore.3.scd").read_text().replace("\\", "")
        self.assertEqual([name for name in declared if name not in manual], [])
        symbols = self.call("nm", "-D", library).stdout
        self.assertEqual(set(re.findall(r" T (\w+)@@QUIETCORE_1", symbols)), declared)
        self.assertNotRegex(symbols, r" U (_?exit|abort|stderr|stdout|puts|perror|cgroup_\w+)\b")
        dynamic = self.call("readelf", "-d", library).stdout
        self.assertIn("[libquietcore.so.1]", dynamic)
        self.assertNotIn("libcgroup", dynamic)

    def test_the_program_is_hardened(self):
        headers = self.call("readelf", "-dlWs", BUILD / "quietcore").stdout
        for sign in ("BIND_NOW", "GNU_RELRO", "PIE", "__stack_chk_fail"):
            self.assertIn(sign, headers)

    def test_the_tarball_builds(self):
        self.make("dist", f"BUILD={self.folder}")
        tarball = next(self.folder.glob("quietcore-*.tar.gz"))
        self.call("tar", "-xf", tarball)
        tree = self.folder / tarball.name.removesuffix(".tar.gz")
        self.make(f"-j{os.cpu_count()}", "BUILD=build", "CFLAGS=-O0", cwd=tree)
        self.assertIn("worker", self.call(tree / "build/quietcore", "plan").stdout)
