"""The end of a repro, after the program and the pipeline's definitions."""

import contextlib
import importlib
import multiprocessing
import resource
import sys
import traceback
from typing import Any

import holes as hole
import torch


if hole.is_local:

    def observe(fn: Any, inputs: Any) -> Any:
        """At the model's ends rounding hides the error, so stridefuzz measures the step itself."""
        sys.path.append(hole.own_package)
        stridefuzz = importlib.import_module("stridefuzz")
        hole.stridefuzz_harness.reset()
        checks = stridefuzz.local_errors(lambda: hole.stridefuzz_harness.call(fn, inputs))
        measures = [(check["phase"], x) for check in checks for x in check["measures"]]
        if not measures or any(x["exemption"] and not x["name"] for _, x in measures):
            raise RuntimeError("not all of it could be measured")
        own = [x for phase, x in measures if (phase, x["level"], x["name"]) == hole.place]
        return max([0, *(x[hole.metric] for x in own if x[hole.metric] > 4 * x[hole.its_noise])])

else:

    def observe(fn: Any, inputs: Any) -> Any:
        if hole.has_harness:
            hole.stridefuzz_harness.reset()
            if hole.shows_structure:
                y: Any = hole.stridefuzz_harness.structure(fn, inputs)
            elif hole.one_output:
                y = hole.stridefuzz_harness.call(fn, inputs)[0]
            else:
                y = hole.stridefuzz_harness.call(fn, inputs)
        elif hole.is_case_file and hole.one_output:
            y = next(y for y in torch.utils._pytree.tree_flatten(fn(*inputs))[0] if y is not None)
        elif hole.is_case_file:
            y = [y for y in torch.utils._pytree.tree_flatten(fn(*inputs))[0] if y is not None]
        elif hole.uses_result:
            y = fn(*inputs)
        else:
            fn(*inputs)
        if hole.seeds_tangents:
            torch.manual_seed(0)
        if hole.backward and hole.all_have_tangents:
            grads = torch.autograd.grad(y, hole.sources, hole.tangents, **hole.grad_options)
        elif hole.backward:
            roots, tangents = zip(*[p for p in zip(y, hole.make_tangents(*y)) if p[1] is not None])
            grads = torch.autograd.grad(roots, hole.sources, tangents, **hole.grad_options)
        if hole.on_gpu and hole.raises:
            torch.cuda.synchronize()  # a kernel's error comes late
        return hole.observed


if hole.has_baseline:

    def widened(x: Any) -> Any:
        if not torch.is_tensor(x):
            return x
        is_inexact = x.is_floating_point() or x.is_complex()
        dtype = torch.promote_types(x.dtype, torch.float64) if is_inexact else x.dtype
        return x.to(dtype, copy=True, memory_format=torch.contiguous_format)

    def in_float64(inputs: Any) -> Any:
        if hole.backward:
            # The results go back to their own dtypes, so that they get the same tangents.
            usual = hole.program(*(x.clone() if torch.is_tensor(x) else x for x in inputs))

            def wide(*inputs: Any) -> Any:
                if hole.one_output:
                    return hole.program(*map(widened, inputs)).to(usual.dtype)
                else:
                    results = hole.program(*map(widened, inputs))
                    return [y.to(like.dtype) for y, like in zip(results, usual)]

            return observe(wide, inputs)
        elif hole.shares_storage:
            storages: Any = {}

            def with_storage(x: Any) -> Any:
                storage = x.untyped_storage()
                whole = widened(x.as_strided([storage.nbytes() // x.element_size()], [1], 0))
                whole = storages.setdefault(storage.data_ptr(), whole)
                return whole.as_strided(x.shape, x.stride(), x.storage_offset())

            twins = [with_storage(x) if torch.is_tensor(x) else x for x in inputs]
            return observe(hole.program, twins)
        else:
            return observe(hole.program, list(map(widened, inputs)))

    def differ(actual: Any, expected: Any, baseline: Any) -> Any:
        try:
            torch.testing.assert_close(actual, expected, equal_nan=True)
            return False
        except AssertionError as error:
            print(error)
        # Whichever side is nearer to float64 shows how much of that rounding explains.
        errors = [float((y - baseline).abs().nan_to_num(0, 0).max()) for y in (actual, expected)]
        eps = torch.finfo(expected.dtype).eps
        rounding = max(8 * eps, 1e-5 if eps > 1e-10 else 1e-7)
        return not torch.allclose(actual, expected, rounding, rounding + 8 * min(errors), True)


if hole.is_test:
    # PyTorch's own needs the packages of its tests.
    has_own = importlib.util.find_spec("expecttest") is not None
    tests: Any = importlib.import_module(
        "torch.testing._internal.common_utils" if has_own else "unittest"
    )

    class TestRegression(tests.TestCase):
        def test_that_it_agrees_with_eager(self) -> None:
            for hole.variables in hole.bindings:
                if hole.accepts:
                    with self.assertRaises((RuntimeError, IndexError, TypeError, ValueError)):
                        hole.run_pipeline()
                elif hole.ends_process:
                    with contextlib.suppress(RuntimeError):  # an error is a fix too
                        hole.run_pipeline()
                else:
                    expected = observe(hole.program, hole.inputs)
                    hole.run_pipeline()
                    if hole.wrong_values:
                        torch.testing.assert_close(hole.actual, expected, **hole.tolerance)
                    else:
                        self.assertEqual(hole.actual, expected)

    if __name__ == "__main__":
        tests.run_tests() if has_own else tests.main()

elif hole.is_local:
    if __name__ == "__main__":
        try:
            for hole.variables in hole.bindings:
                hole.run_pipeline()
                print(hole.label, "off by", hole.actual)
                if hole.actual > hole.most:
                    sys.exit(hole.verdict)
        except Exception:
            traceback.print_exc()
            sys.exit(hole.cannot_tell)

elif hole.ends_process:

    def run() -> None:
        if hole.exhausts_memory:
            resource.setrlimit(resource.RLIMIT_DATA, (hole.memory_mb << 20, hole.memory_mb << 20))
            for inputs in hole.make_inputs():
                hole.run_pipeline()
                print(hole.actual)
        else:
            with contextlib.suppress(Exception):  # an error would be a fix
                for inputs in hole.make_inputs():
                    hole.run_pipeline()
                    print(hole.actual)
        if hole.on_gpu:
            torch.cuda.synchronize()  # it raises if a kernel has killed the context

    if __name__ == "__main__":
        child = multiprocessing.get_context(hole.start_method).Process(target=run)
        child.start()
        child.join(hole.timeout)
        outcome = "hangs" if child.is_alive() else f"exit code {child.exitcode}"
        child.kill()
        print(hole.label, outcome)
        if outcome != "exit code 0":
            sys.exit(hole.verdict)
elif hole.accepts:
    if __name__ == "__main__":
        for hole.variables in hole.bindings:
            try:
                print(hole.eager_label, observe(hole.program, hole.inputs))
                continue
            except Exception as error:
                print(hole.eager_label, f"raises {error!r}")
            with contextlib.suppress(Exception):  # an error would be a fix
                hole.run_pipeline()
                print(hole.label, hole.actual)
                sys.exit(hole.verdict)
else:
    if __name__ == "__main__":
        if hole.on_gpu and hole.wrong_values:
            torch.backends.cudnn.allow_tf32 = False  # its rounding depends on the layout
        if hole.compiler_raises:
            torch._dynamo.config.suppress_errors = False
        try:
            for hole.variables in hole.bindings:
                if hole.has_baseline:
                    baseline = in_float64(hole.inputs)
                expected = observe(hole.program, hole.inputs)
                if hole.raises:
                    try:
                        hole.run_pipeline()
                    except Exception as error:
                        if hole.is_simulated:
                            cause = getattr(error, "inner_exception", error)
                            if type(cause).__name__ == "SimulatorLimit":
                                raise
                        traceback.print_exc()
                        actual: Any = f"raises {type(error).__name__}"
                else:
                    hole.run_pipeline()
                print(hole.eager_label, expected)
                print(hole.label, actual)
                if hole.has_baseline:
                    print("float64:", baseline)
                    if differ(actual, expected, baseline):
                        sys.exit(hole.verdict)
                elif hole.wrong_values and hole.is_integer:
                    if not torch.equal(actual, expected):
                        sys.exit(hole.verdict)
                elif hole.wrong_values:
                    if not torch.allclose(actual, expected, **hole.tolerance):
                        sys.exit(hole.verdict)
                else:
                    if actual != expected:
                        sys.exit(hole.verdict)
        except Exception:
            traceback.print_exc()
            sys.exit(hole.cannot_tell)  # another failure: git bisect skips this build
