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

    def staged(self, target):
        self.make(target, f"BUILD={BUILD}", f"DESTDIR={self.folder / 'stage'}", "PREFIX=/opt/q")
        return self.folder / "stage/opt/q"

    def static_flags(self, prefix):
        env = dict(os.environ, PKG_CONFIG_PATH=str(prefix / "lib/pkgconfig"),
                   PKG_CONFIG_SYSROOT_DIR=str(self.folder / "stage"))
        return self.call("pkg-config", "--cflags", "--libs", "--static", "quietcore",
                         env=env).stdout.split()

    def test_a_program_links_fully_statically(self):
        flags = self.static_flags(self.staged("install"))
        for name in ("pin_to_core", "control_loop"):
            self.call("cc", "-static", EXAMPLES / f"{name}.c", *flags, "-o", name)
            self.assertNotIn("NEEDED", self.call("readelf", "-d", name).stdout)
        self.assertRegex(self.call("./pin_to_core").stdout, r"(\d+) of \1 pages on node")
        self.call("./control_loop", "loop.json")
        result = self.json("report", "loop.json")
        self.assertEqual(result["series"][0]["samples"], 1000)
        self.assertTrue(result["machine"]["cores"])

    def test_a_partly_static_program_keeps_the_real_libudev(self):
        flags = self.static_flags(self.staged("install"))
        program = self.write("main.c", "void *udev_new(void); int main() { return !udev_new(); }")
        self.call("cc", program, *flags, "-l:libudev.so.1", "-o", "main")
        self.call("./main", env=dict(os.environ, LD_LIBRARY_PATH="stage/opt/q/lib"))

    def test_the_examples_build_against_a_staged_install(self):
        stage = self.folder / "stage"
        prefix = self.staged("install")
        env = dict(os.environ, LD_LIBRARY_PATH=str(prefix / "lib"))
        flags = self.static_flags(prefix)
        strict = ["-Wall", "-Wextra", "-Werror"]
        self.call("c++", *strict, "-x", "c++", EXAMPLES / "pin_to_core.c", *flags, "-o", "pin")
        self.assertRegex(self.call("./pin", env=env).stdout,
                         r"isolation: affinity\n0 migrations\n(\d+) of \1 pages on node")
        clash = self.write("clash.c", "int file_read, error_set, series_totals;")
        static = ["-l:libquietcore.a" if flag == "-lquietcore" else flag for flag in flags]
        self.call("cc", *strict, EXAMPLES / "control_loop.c", clash, *static, "-o", "loop")
        self.call("./loop", "loop.json")
        self.assertRegex(self.call(prefix / "bin/quietcore", "report", "loop.json").stdout,
                         r"control loop +1,000 ")

        self.assertIn("ExecStart=/opt/q/bin/quietcore keep ",
                      (prefix / "lib/systemd/system/quietcore.service").read_text())
        self.staged("uninstall")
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
