# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Models' files, types and reports, which depend on no driver."""

import errno
import json
import os
import subprocess
import zipfile
from pathlib import Path

import numpy as np

import ane
from ane._graph import field
from support import ANECTL, PREFIX, values
from test_models import Near, X, answer, layer

NO_ENGINE = {name: value for name, value in os.environ.items() if name != "ANE_SIM"}


class Compiled(Near):
    def setUp(self):
        super().setUp()
        layer().write("net.onnx")
        ane.compile("net.onnx").write("net.anem")
        np.save("x.npy", X)

    def failure(self, path="net.anem"):
        return self.refusal("run", path, "-i", "x.npy", "-o", "y.npy")

    def repacked(self, change=lambda manifest: None, text=None, method=zipfile.ZIP_STORED):
        """By another writer, in the reverse order."""
        with zipfile.ZipFile("net.anem") as old, zipfile.ZipFile("new.anem", "w", method) as new:
            manifest = json.loads(old.read("manifest.json"))
            change(manifest)
            for name in reversed(old.namelist()):
                new.writestr(name, old.read(name) if name.endswith(".hwx")
                             else text or json.dumps(manifest, indent=1))
        return "new.anem"


class Files(Compiled):
    def test_a_file_of_version_1_opens_for_ever(self):
        """Never make this file again: it is layer(), compiled for m1 when the format was new."""
        path = Path(__file__).with_name("stored") / "version1.anem"
        self.assertNear(ane.Device.simulate().load(path)(X)[0], answer(X))
        self.assertIn("product", ane.Model(path).layers[0].nodes)

    def test_it_is_a_stored_zip_of_programs_and_the_same_each_time(self):
        self.anectl("compile", "net.onnx", "-o", "again.anem")
        self.assertEqual(Path("again.anem").read_bytes(), Path("net.anem").read_bytes())
        with zipfile.ZipFile("net.anem") as archive:
            self.assertEqual({each.compress_type for each in archive.infolist()}, {0})
            self.assertEqual(archive.namelist(), ["manifest.json", "program-0000.hwx"])
            self.assertEqual(ane.Program.parse(archive.read("program-0000.hwx")).tasks,
                             ane.Model.read("net.anem").work.tasks)

    def test_it_passes_through_pipes_and_other_archivers(self):
        piped = subprocess.check_output([ANECTL, "compile", "net.onnx", "-o", "-"])
        subprocess.run([ANECTL, "run", "/dev/stdin", "-i", "x.npy", "-o", "y.npy"], input=piped,
                       check=True)
        self.assertNear(np.load("y.npy"), answer(X))
        self.assertNear(ane.Device.open().load(self.repacked())(X)[0], answer(X))
        self.assertSays(self.failure(self.repacked(method=zipfile.ZIP_DEFLATED)), "zip -0")

    def test_a_later_version_is_named(self):
        later = self.repacked(text='{"format": "anem", "version": 2}')
        self.assertSays(self.failure(later), "version 2", "update ane")

    def test_a_hostile_manifest_is_refused(self):
        def layout(**changes):
            return lambda manifest: manifest["outputs"][0]["layout"].update(changes)

        for change, words in [(layout(offset=2**30), "output 'y'"), (layout(offset=-2), "'offset'"),
                              (layout(offset=1.5), "'offset'"), (layout(buffer=2**32), "'buffer'"),
                              (layout(strides=[]), "'strides'"),
                              (lambda manifest: manifest.pop("runs"), "lacks 'runs'"),
                              (lambda manifest: manifest.update(programs=2), "counts 2")]:
            self.assertSays(self.failure(self.repacked(change)), "damaged", words)
        self.assertSays(self.failure(self.repacked(text="[" * 10**6)), "limit")

    def test_damage_is_an_error(self):
        whole = Path("net.anem").read_bytes()
        Path("short.anem").write_bytes(whole[:-30])
        self.assertSays(self.failure("short.anem"), "truncated")
        with zipfile.ZipFile("net.anem") as archive:
            weights = ane.Program.parse(archive.read("program-0000.hwx")).read_constants()
        hurt = bytearray(whole)
        hurt[whole.index(weights.tobytes()) + 100] ^= 1
        Path("hurt.anem").write_bytes(hurt)
        self.assertSays(self.failure("hurt.anem"), "checksum")

    def test_each_kind_of_file_says_what_to_do_with_it(self):
        self.assertSays(self.failure("net.onnx"), "anectl compile")
        with self.assertFails(errno.ENOEXEC, "an .anem model", "Device.load()"):
            ane.Program.read("net.anem")

    def test_arrays_as_people_save_them(self):
        for saved in X.astype(np.float64), np.asfortranarray(X), X.astype(">f2"), X[None]:
            np.save("x.npy", saved)
            self.anectl("run", "net.anem", "-i", "x.npy", "-o", "y.npy")
            self.assertNear(np.load("y.npy"), answer(X))
        for saved, words in [(X.transpose(0, 2, 1), "transpose"), (X * 1e9, "beyond"),
                             (np.where(X > 2, np.nan, X), "NaN")]:
            np.save("x.npy", saved)
            self.assertSays(self.failure(), "input 'x'", words)


class Commands(Compiled):
    def test_with_no_engine_the_target_is_m1_with_a_note(self):
        if Path("/dev/accel").exists():
            self.skipTest("this machine may have an engine")
        result = self.execute(ANECTL, "compile", "net.onnx", "-o", "net.anem", env=NO_ENGINE)
        self.assertSays(result.stderr, "note", "m1")
        self.assertEqual(self.report("inspect", "net.anem")["generation"], "h13")
        self.anectl("compile", "net.onnx", "-o", "net.anem", "--target", "m2", env=NO_ENGINE)
        self.assertEqual(self.report("inspect", "net.anem")["generation"], "h14")

    def test_a_shape_fixes_a_dynamic_axis(self):
        layer("batch").write("net.onnx")
        self.assertSays(self.refusal("compile", "net.onnx", "-o", "net.anem"), "'x'")
        self.anectl("compile", "--shape", "x=3x5x32", "net.onnx", "-o", "net.anem")
        self.assertEqual(self.report("inspect", "net.anem")["outputs"],
                         [{"name": "y", "type": "float32", "shape": [3, 5, 24]}])

    def test_the_output_may_not_replace_external_weights(self):
        Path("w.bin").write_bytes(bytes(4))
        location = field(1, "location") + field(2, "w.bin")
        tensor = field(1, 1) + field(2, 1) + field(8, "w") + field(13, location) + field(14, 1)
        Path("net.onnx").write_bytes(bytes(layer()) + field(7, field(5, tensor)))
        self.assertSays(self.refusal("compile", "net.onnx", "-o", "./w.bin", status=2), "weights")

    def test_wrong_usage(self):
        for words in [[], ["-o", "net.onnx"], ["-o", "new", "--target", "m3"],
                      *(["-o", "new", "--shape", shape] for shape in ("x", "x=2x", "x=0", "2x5"))]:
            self.refusal("compile", "net.onnx", *words, status=2)

    def test_inspect_gives_nodes_work_and_evidence(self):
        report, model = self.report("inspect", "net.anem"), ane.Model.read("net.anem")
        work = report["work"]
        self.assertEqual(work["least_multiply_adds"], 2 * 5 * 32 * 24)
        self.assertEqual({work["tasks"], sum(work["tasks_by_evidence"].values()), model.work.tasks},
                         {sum(len(program["tasks"]) for program in report["programs"])})
        self.assertLess(0, report["estimate_ns"]["fast"], report["estimate_ns"]["slow"])
        self.assertEqual([each["nodes"] for each in report["layers"]],
                         [list(each.nodes) for each in model.layers])
        self.assertSays(self.anectl("inspect", "net.anem"), "product", "2x5x24", "not measured")

    def test_bench(self):
        self.assertEqual(self.report("bench", "net.anem", "-n", 3, "-i", "x.npy")["runs"], 3)

    def test_only_a_program_that_compiles_links_the_compiler(self):
        def exported(name):
            library = next(PREFIX.glob(f"lib*/**/{name}"))
            table = self.execute("nm", "-DC", "--defined-only", library).stdout
            return {line.split(maxsplit=2)[2].split("(")[0] for line in table.splitlines()}

        runtime, compiler = exported("libane.so"), exported("libane-compiler.so")
        self.assertIn("ane::compile", compiler - runtime)
        self.assertIn("ane::Model::read", runtime - compiler)
        self.assertEqual([name for name in runtime | compiler
                          if "compiler::" in name or name == "ane::assemble"], [])


class Python(Near):
    def test_bytes_in_and_rounded_bytes_out(self):
        graph = ane.Graph()
        pixels = graph.node("Cast", graph.input("pixels", (1, 3, 9, 10), np.uint8), to=1)
        graph.output(graph.node("QuantizeLinear", pixels, 0.5, np.int8(-100)), "codes")
        graph.output(graph.node("Cast", graph.node("Neg", pixels), to=10), "halves")
        image = np.arange(270).astype(np.uint8).reshape(1, 3, 9, 10)
        network = ane.Device.open().load(ane.compile(graph))
        codes, halves = network(image)
        self.assertSame(codes, np.minimum(2 * image.astype(int) - 100, 127).astype(np.int8))
        self.assertSame(halves, -image.astype(np.float16))
        self.assertRaisesRegex(ValueError, "'pixels'.*0 to 255", network, image + 0.5)

    def test_an_overflow_names_its_layer_though_the_answer_looks_right(self):
        graph = ane.Graph()
        large = graph.node("Mul", graph.input("a", (4, 64)), graph.input("b", (4, 64)), name="big")
        graph.output(graph.node("Sigmoid", large), "y")
        with self.assertFails(errno.EOVERFLOW, "'big'"):
            ane.Device.open().load(ane.compile(graph))(np.full((4, 64), 1e3), np.full((4, 64), 1e3))

    def test_progress_can_stop_a_compile(self):
        def stop(done):
            raise KeyError(0 <= done <= 1)

        self.assertRaisesRegex(KeyError, "True", ane.compile, layer(), progress=stop)

    def test_a_graph_takes_every_kind_of_attribute(self):
        graph, x = ane.Graph(), values((2, 6), 1).astype(np.float32)
        left, right = graph.nodes("Split", 2, graph.input("x", x.shape), axis=-1, num_outputs=2)
        half = graph.node("Constant", value=np.array([0.5], np.float32))
        left = graph.node("Mul", graph.node("LeakyRelu", left, alpha=0.25), half)
        right = graph.node("Pad", graph.node("Clip", right, None, 4.0), [0] * 4, mode="constant")
        graph.output(graph.node("Transpose", graph.node("Add", left, right), perm=[1, 0]), "y")
        expected = np.maximum(x[:, :3], x[:, :3] / 4) / 2 + np.minimum(x[:, 3:], 4)
        self.assertNear(ane.Device.open().load(ane.compile(graph))(x)[0], expected.T)
