"""Tests of the class. `test_fx_class.py` runs them in the interpreter that has torch, which need not have pytest."""

import importlib.util
import sys
import unittest
from pathlib import Path
from random import Random

ROOT = Path(__file__).parents[2]
ENGINE = importlib.util.spec_from_file_location("anyorder_guest", ROOT / "harness" / "guest" / "__init__.py")
sys.modules["anyorder_guest"] = importlib.util.module_from_spec(ENGINE)
ENGINE.loader.exec_module(sys.modules["anyorder_guest"])
sys.path.insert(0, str(ROOT / "fuzz" / "targets" / "fx"))

import torch  # noqa: E402
from guest import corpus  # noqa: E402
from guest.dialect import Fx  # noqa: E402

from anyorder_guest import Arranger, Declined  # noqa: E402

FX = Fx()
FX.configure({}, [])
aten = torch.ops.aten
START = "x = placeholder(tensor(torch.float32, (4, 4)))\ny = placeholder(tensor(torch.float32, (4, 4), seed=1))\n"
STATE = "attribute('state', tensor(torch.float32, (4, 4)))\ns = get_attr('state')\n"


def program(lines):
    return FX.parse(START + lines.replace("; ", "\n"))


def listed(original, presentation):
    FX.present(copy := FX.copy(original), Arranger(presentation))
    return copy


def verdict(before, after):
    return FX.compare(FX.copy(before), after, Random(1))


def can_swap(lines):
    """Whether any listing has `b` before `a`."""
    orders = ([node.name for node in listed(program(lines), seed).graph.nodes] for seed in range(-1, 12))
    return any(order.index("b") < order.index("a") for order in orders)


class Generator(unittest.TestCase):
    def test_programs_print_parse_and_mean_the_same_in_every_listing(self):
        operators, moved = set(), 0
        for seed in range(200):
            text = FX.print(FX.generate(Random(seed)))
            original = FX.parse(text)
            self.assertEqual(FX.print(original), text)
            operators |= {name.rpartition(".")[0] for name in FX.summary(original) if name.startswith("aten.")}
            other = FX.print(listed(original, seed - 1))
            moved += other != text
            self.assertEqual(FX.print(FX.parse(other)), other)
            self.assertIsNone(verdict(original, FX.parse(other)), other)
        self.assertGreater(len(operators), 75)
        self.assertGreater(moved, 180)


class Listings(unittest.TestCase):
    def test_what_must_keep_its_order(self):
        for lines in [
            "a = aten.neg.default(x); b = aten.add_.Tensor(x, 1)",
            "v = aten.t.default(x); a = aten.add_.Tensor(v, 1); b = aten.neg.default(x)",
            "v = aten.reshape.default(x, [16]); a = aten.zero_.default(x); b = aten.neg.default(v)",
            "v = aten.unbind.int(x, 0); w = operator.getitem(v, 0); a = aten.zero_.default(w); b = aten.neg.default(x)",
            "a = aten.neg.default(x); b = aten.add.out(y, y, out=x)",
            "a = aten.select.int(x, 0, 1); b = aten.t_.default(x)",
            "a = aten.rand_like.default(x); b = aten.rand_like.default(y)",
            STATE + "t = get_attr('state'); a = aten.neg.default(s); b = aten.zero_.default(t)",
            "a = torch.neg(x); b = call_method('add_', x, 1)",
            "a = torch.neg(x); b = operator.iadd(x, y)",
            "a = torch.neg(x); b = torch.nn.functional.relu(x, inplace=True)",
            "a = torch.neg(x); b = torch._C._set_grad_enabled(False)",
            "a = torch.rand_like(x); b = torch.nn.functional.dropout(y)",
        ]:
            with self.subTest(lines):
                self.assertFalse(can_swap(lines + "; return (a, b)"))

    def test_what_may_move(self):
        for lines in [
            "a = aten.neg.default(x); b = aten.add_.Tensor(y, 1)",
            "a = aten.t.default(x); b = aten.add_.Tensor(x, 1)",
            "a = aten.rand_like.default(x); b = aten.dropout.default(y, 0.5, False)",
            "a = torch.neg(x); b = call_method('relu', x)",
        ]:
            with self.subTest(lines):
                self.assertTrue(can_swap(lines + "; return (a, b)"))

    def test_users_have_an_order_of_their_own(self):
        original = program("a = aten.neg.default(x); b = aten.add.Tensor(a, x); return (b, x)")
        self.assertIn("users(x, [output, b, a])", FX.print(listed(original, -1)))


class Oracle(unittest.TestCase):
    def test_it_notices(self):
        write = "a = aten.add_.Tensor(s, 1); "
        for before, after, message in [
            ("a = aten.neg.default(x); return (a,)", "a = aten.abs.default(x); return (a,)", "output 0 of call 1"),
            ("a = aten.gt.Tensor(x, y); return (a,)", "a = aten.ge.Tensor(x, y); return (a,)", "True in place of"),
            ("return (x,)", "a = aten._to_copy.default(x, dtype=torch.float64); return (a,)", "is torch.float64"),
            ("return (x,)", "a = aten.unsqueeze.default(x, 0); return (a,)", "has the shape [1, 4, 4]"),
            ("return (x,)", "return (x, y)", "2 outputs in place of 1"),
            ("a = aten.neg.default(x); return (a,)", "a = aten.neg_.default(x); return (a,)", "input 0 after"),
            (STATE + write + "return (a,)", STATE + "a = aten.add.Tensor(s, 1); return (a,)", "output 0 of call 2"),
            (STATE + write + "return (x,)", STATE + "return (x,)", "buffer state"),
            ("return (x,)", "a = aten.div.Tensor(x, 0); b = aten.mul.Tensor(a, 0); return (b,)", "has nan"),
            ("return (x,)", "a = aten.view.default(x, [3]); return (a,)", "can no longer be run"),
        ]:
            with self.subTest(after):
                self.assertIn(message, verdict(program(before), program(after))["message"])

    def test_a_correct_output_excuses_only_its_own_other_listings(self):
        read, write, draw = (
            "a = aten.neg.default(x); ",
            "b = aten.add_.Tensor(x, 1); ",
            " = aten.rand_like.default(y); ",
        )
        for first, second in [(read, write), ("a" + draw, "b" + draw)]:
            with self.subTest(first):
                before = program(first + second + "return (a, b)")
                self.assertIsNone(verdict(before, program(first + second + "return (a, b)")))
                self.assertEqual(verdict(before, program(second + first + "return (a, b)"))["kind"], "wrong")

    def test_a_correct_output_does_not_excuse_a_module_with_other_code(self):
        before, stale = (program("a = aten.neg.default(x); return (a,)") for _ in range(2))
        self.assertIsNone(verdict(before, FX.copy(before)))
        [node] = stale.operations
        node.target = aten.abs.default
        stale.module.real_recompile()
        node.target = aten.neg.default
        self.assertEqual(verdict(before, stale)["kind"], "wrong")

    def test_operands_that_share_a_storage_are_a_trait(self):
        for view, is_shared in [("t", True), ("neg", False)]:
            graph = program(f"a = aten.{view}.default(x); b = aten.add.Tensor(x, a); return (b,)")
            self.assertEqual("has two operands that share a storage" in FX.traits(graph, graph), is_shared)

    def test_rounding_is_no_fault_even_where_a_comparison_makes_much_of_it(self):
        end = "c = aten.mul.Tensor(b, 49); d = aten.ge.Tensor(c, x); return (d,)"
        before, after = (
            program(each + end) for each in ("b = aten.div.Tensor(x, 41); ", "b = aten.div.Tensor(x, 49); ")
        )
        self.assertIsNotNone(verdict(before, after))
        end = end.replace("49", "41")
        before = program("b = aten.div.Tensor(x, 41); " + end)
        after = program("a = aten.div.Tensor(x, 41); b = aten.mul.Tensor(a, 1.0000002); " + end)
        inputs = [torch.arange(-8.0, 8.0).reshape(4, 4) / 2] * 2
        self.assertFalse(FX.copy(before).module(*inputs)[0].equal(FX.copy(after).module(*inputs)[0]))
        self.assertIsNone(verdict(before, after))

    def test_rounding_in_the_first_call_does_not_hide_a_fault_in_the_next(self):
        start = STATE + "a = aten.div.Tensor(x, 41); "
        end = "c = aten.sub.Tensor(b, a); w = aten.add_.Tensor(s, 1); return (c, w)"
        before = program(start + "b = aten.mul.Tensor(a, 1.0); " + end)
        rounded = start + "b = aten.mul.Tensor(a, 1.0000002); " + end
        self.assertTrue(program(rounded).module(*[torch.ones(4, 4)] * 2)[0].any())
        self.assertIsNone(verdict(before, program(rounded)))
        self.assertIn("output 1 of call 2", verdict(before, program(rounded.replace("add_", "add")))["message"])

    def test_a_wrong_pass_is_noticed_whatever_it_takes_changes_and_returns(self):
        def flip_weight(module):
            module.state.copy_(module.state.flip(0))

        def swap_operands(module):
            module(*[torch.ones(4, 4)] * 2)
            for node in module.graph.find_nodes(op="call_function", target=aten.sub.Tensor):
                node.args = node.args[::-1]

        def negate_exported_state(exported: torch.export.ExportedProgram):
            exported.state_dict["state"].neg_()

        def negate_in_graph(graph):
            next(node for node in graph.nodes if node.target is aten.sub.Tensor).target = aten.add.Tensor

        def negate_in_signature(exported):
            [name] = exported.graph_signature.buffers
            exported.state_dict[name].neg_()

        def negate_by_key(exported):
            exported.state_dict["state"].neg_()

        def negate_all_values(exported):
            for tensor in exported.state_dict.values():
                tensor.neg_()

        def negate_state_of_module(module):
            module.state_dict()["state"].neg_()

        def negating_backend(module, example_inputs):
            module(*example_inputs)
            return lambda *inputs: [-each for each in module(*inputs)]

        original = program(STATE + "a = aten.sub.Tensor(x, s); return (a,)")
        passes = flip_weight, swap_operands, negate_exported_state, negate_in_graph, negate_in_signature
        for function in (*passes, negate_by_key, negate_all_values, negate_state_of_module, negating_backend):
            with self.subTest(function.__name__):
                output = FX.as_pass(function)(FX.copy(original))
                self.assertNotEqual(FX.print(output), FX.print(original))
                self.assertEqual(verdict(original, output)["kind"], "wrong")

    def test_a_missing_member_of_anything_but_the_module_is_a_crash(self):
        def asks_a_node(module):
            return next(iter(module.graph.nodes)).graph_signature

        with self.assertRaises(AttributeError):
            FX.as_pass(asks_a_node)(program(START + "return (x,)"))

    def test_an_exported_program_computes_the_same(self):
        def untouched(exported: torch.export.ExportedProgram):
            self.assertIsInstance(exported, torch.export.ExportedProgram)

        for seed in range(15):
            original = FX.generate(Random(seed))
            self.assertIsNone(verdict(original, FX.as_pass(untouched)(FX.copy(original))))


class Passes(unittest.TestCase):
    def test_each_is_right_on_a_plain_graph(self):
        lines = START + (
            "k = aten.ones.default([4]); m = aten.mul.Tensor(x, k); a = aten.clone.default(m); b = aten.sin.default(a);"
            "c = aten.sin.default(a); dead = aten.neg.default(y); d = aten.add.Tensor(b, c); return (d,)"
        )
        for name, function in FX.passes().items():
            with self.subTest(name):
                programs = [FX.parse(f"seed({seed})\n{lines}") for seed in range(5)]
                outputs = [(each, function(FX.copy(each))) for each in programs]
                self.assertTrue(any(FX.print(before) != FX.print(after) for before, after in outputs))
                for before, after in outputs:
                    FX.validate(after)
                    self.assertIsNone(verdict(before, after))

    def test_those_for_functional_graphs_decline_a_write(self):
        original = program("a = aten.neg.default(x); b = aten.relu_.default(a); return (b,)")
        for name in ("reinplace", "inductor_post_grad", "inductor_joint", "min_cut"):
            with self.subTest(name), self.assertRaises(Declined):
                FX.passes()[name](FX.copy(original))

    def test_made_up_arguments_do_not_follow_the_listing(self):
        for seed in range(30):
            original = FX.generate(Random(seed))
            other = FX.parse(FX.print(listed(original, seed + 1)))
            for name in ("split_module", "partitioner", "replace_pattern"):
                self.assertEqual(next(FX.hints(other, name, {})), next(FX.hints(original, name, {})))

    def test_a_misspelt_option_is_refused(self):
        with self.assertRaisesRegex(LookupError, "the options of split_module are keep_original_order"):
            FX.configure({"split_module.keep_order": "True"}, [])


class Files(unittest.TestCase):
    def test_an_archive_comes_as_it_is_and_in_functional_form_without_its_weights(self):
        layers = torch.nn.Linear(4, 4), torch.nn.ReLU(inplace=True)
        torch.export.save(torch.export.export(torch.nn.Sequential(*layers), (torch.randn(2, 4),)), "my model.pt2")
        plain, functional = FX.read("my model.pt2")
        text = FX.print(plain["program"])
        self.assertIn("aten.relu_.default", text)
        self.assertNotIn("values=", text)
        self.assertIn("aten.relu.default", functional["text"])
        self.assertNotIn("aten.relu_.default", functional["text"])

    def test_an_example_of_all_ones_is_varied(self):
        examples = torch.ones(8), torch.ones(8, dtype=torch.int64)
        traced = torch.fx.symbolic_trace(lambda x, mask: aten.mul.Tensor(x, mask))
        [call] = corpus.from_dynamo(None, traced, examples)
        original = FX.parse(FX.save(call.graph))
        for wrong in ("return (x,)", "a = aten.abs.default(x); b = aten.mul.Tensor(a, y); return (b,)"):
            self.assertIsNotNone(verdict(original, program(wrong)))

    def test_text_is_read_as_editors_save_it(self):
        Path("saved.fx").write_bytes(
            b"\xef\xbb\xbf" + (START + "\n# caf\u00e9\nreturn (x,)").replace("\n", "\r\n").encode()
        )
        [example] = FX.read("saved.fx")
        self.assertEqual(FX.print(example["program"]), FX.print(program("return (x,)")))

    def test_bad_text_is_refused_with_its_line(self):
        for line in ("a = aten.neg.default(z)", "import os", "a = aten.neg.default(open('f'))", "users(x, [y])"):
            with self.subTest(line), self.assertRaisesRegex(ValueError, "^line 3: "):
                program(line + "; return (x,)")


if __name__ == "__main__":
    unittest.main()
