import contextlib
import functools
import itertools
import json
import math
import operator
import statistics
from collections import deque
from types import SimpleNamespace
from typing import Optional

import cupy
import cupy as cp
import cupy_helpers as ch
import cupyx
import cupyx.scipy.ndimage as ndi
import numpy as np
from cupy import linalg as la
from cupy.cuda import runtime
from cupy.typing import NDArray
from cupy_helpers import Grid, Particles, to_host
from cupyx.scipy import fft, signal, special


def case_jacobi_until_converged(v: cp.ndarray):
    residual = math.inf
    while residual > 0.05:
        update = -0.5 * v
        v = v + update
        residual = cp.abs(update).max()
    return v


def case_jacobi_fixed_sweeps(x: cp.ndarray, cfg: dict):
    for _ in range(cfg["steps"]):
        x[1:-1] = 0.5 * (x[2:] + x[:-2])
    return x


def case_check_every_other_sweep(v: cp.ndarray):
    for sweep in range(4):
        v = ch.box_blur(v)
        if sweep % 2 and v.std() < 1e-3:
            break
    return v


def case_allclose_tested(v: cp.ndarray, w: cp.ndarray):
    return v if cp.allclose(v, w) else w


def case_allclose_kept(v: cp.ndarray, w: cp.ndarray):
    return cp.where(cp.allclose(v, w), v, w)


def case_rebound_to_host(v: cp.ndarray, h: np.ndarray):
    data = v
    doubled = data * 2
    data = h
    return doubled * data.max().item()


def case_rebound_to_device(v: cp.ndarray, h: np.ndarray):
    data = h
    level = data.mean().item()
    data = v - level
    return data.max().item()


def case_branch_may_pick_device(v: cp.ndarray, h: np.ndarray, k: int):
    source = v if k > 2 else h
    return float(source.sum())


def case_chained_comparison(s: cp.ndarray):
    return -1 <= s <= 1


def case_identity_test(v: cp.ndarray, s: Optional[cp.ndarray] = None):
    return v if s is None else v - s


def case_optional_truth_test(v: cp.ndarray, s: Optional[cp.ndarray] = None):
    return v - s if s else v


def case_string_annotation(idx: "cupy.ndarray"):
    return set(idx.tolist())


def case_typing_alias(v: NDArray[cp.float32]):
    return math.log10(v.var())


def case_project_alias(x: ch.Image):
    return x.tobytes()


def case_usage_through_library_call(v, w):
    distance = cp.hypot(v, w).sum()
    return "%.2f" % distance


def case_usage_of_get(v):
    return cp.square(v).get().sum()


def case_dictionary_get(v, cfg):
    return cp.square(v) * cfg.get("scale", 1.0)


def case_numpy_dispatches_to_cupy(v: cp.ndarray):
    return np.tanh(v) / np.sum(np.abs(v))


def case_numpy_result_is_still_on_device(v: cp.ndarray):
    level = np.mean(np.abs(v))
    return v / level if level > 0 else v


def case_numpy_dispatches_a_read(iv: cp.ndarray):
    return np.bincount(iv)


def case_isinstance_helper_on_device(v: cp.ndarray):
    return to_host(v).mean()


def case_isinstance_helper_on_host(v: cp.ndarray, h: np.ndarray):
    return v * to_host(h).mean()


def case_hasattr_helper_on_device(v: cp.ndarray):
    return ch.duck_to_host(v * 2)


def case_hasattr_helper_on_host(v: cp.ndarray, h: np.ndarray):
    return v * ch.duck_to_host(h * 2)[0]


def case_upload_helper_on_host(v: cp.ndarray, h: np.ndarray):
    return v + ch.to_device(h)


def case_upload_helper_on_device(v: cp.ndarray, iv: cp.ndarray):
    return v + ch.to_device(iv)


def case_upload_helper_on_number(v: cp.ndarray):
    return v + ch.to_device(0.5)


def case_array_module_on_device(v: cp.ndarray):
    return ch.support(v)


def case_array_module_on_host(v: cp.ndarray, h: np.ndarray):
    return v[: len(ch.support(h))]


def case_array_module_without_reads(v: cp.ndarray, h: np.ndarray):
    return ch.standardize(v) + ch.standardize(h)[0]


def case_module_as_argument(v: cp.ndarray):
    return ch.levels(v, xp=cp)


def case_module_as_default(v: cp.ndarray, h: np.ndarray):
    return v * ch.levels(h).size


def case_helper_makes_a_bound(v: cp.ndarray, mask: cp.ndarray):
    return v[: ch.next_multiple(mask.sum(), 8)]


def case_helper_pads_a_shape(v: cp.ndarray):
    return cp.pad(v, (0, ch.next_multiple(v.size, 48) - v.size))


def case_helper_tests_divisor(v: cp.ndarray):
    return ch.safe_divide(v, v.sum())


def case_helper_tests_host_divisor(v: cp.ndarray):
    return ch.safe_divide(v.sum(), len(v))


def case_returned_pair_compared(x: cp.ndarray):
    low, high = ch.extent(x)
    return x if low == high else (x - low) / (high - low)


def case_returned_pair_in_linspace(x: cp.ndarray):
    return cp.linspace(*ch.extent(x), 16)


def case_returned_pair_in_clip(x: cp.ndarray, y: cp.ndarray):
    return cp.clip(y, *ch.extent(x))


def case_default_bounds(x: cp.ndarray):
    return ch.rescale(x)


def case_given_bounds(x: cp.ndarray):
    return ch.rescale(x, (-1.0, 1.0))


def case_given_device_bounds(x: cp.ndarray):
    return ch.rescale(x, bounds=ch.extent(x))


def case_method_name_through_kwargs(v: cp.ndarray):
    return ch.binarize(v, method="mode")


def case_default_method_through_kwargs(v: cp.ndarray):
    return ch.binarize(v).astype(cp.uint8)


def case_helper_returns_mask(v: cp.ndarray, w: cp.ndarray):
    return w[ch.binarize(v)]


def case_module_constant_on(x: cp.ndarray):
    return ch.validated(cp.exp(x))


def case_module_constant_off(x: cp.ndarray):
    return ch.traced(cp.exp(x))


def case_enum_trim(v: cp.ndarray):
    return ch.finish(v, ch.Border.TRIM)


def case_enum_wrap(v: cp.ndarray):
    return ch.finish(v, ch.Border.WRAP)


def case_callback_result_tested(v: cp.ndarray):
    return ch.iterate(ch.box_blur, v, lambda state, count: state.ptp() < 0.1)


def case_callback_counts(v: cp.ndarray):
    return ch.iterate(ch.box_blur, v, lambda state, count: count == 1)


def case_closure_over_device_level(v: cp.ndarray):
    return ch.make_gate(v.std())(v)


def case_closure_over_number(v: cp.ndarray):
    return ch.make_gate(0.25)(v)


def case_closure_sees_later_binding(v: cp.ndarray):
    level = 0.0

    def label():
        return f"level {level}"

    level = v.mean()
    return label()


def case_lambda_never_called(v: cp.ndarray):
    spectrum = cp.abs(cp.fft.fft(v))
    return spectrum, lambda: spectrum.get()


def case_generator_into_any(v: cp.ndarray):
    return any(mean > 0.5 for mean in ch.block_means(v, 64))


def case_generator_into_sum(v: cp.ndarray):
    return sum(ch.block_means(v, 64)) / 4


def case_generator_of_host_bounds(v: cp.ndarray):
    return [v[start:stop].sum() for start, stop in ch.block_bounds(v, 100)]


def case_next_of_generator(v: cp.ndarray):
    return complex(next(ch.block_means(v, 64)))


def case_recursion_levels_read(x: cp.ndarray):
    return [level.mean().item() for level in ch.pyramid(x, 2)]


def case_recursion_level_shapes(x: cp.ndarray):
    return [level for level in ch.pyramid(x, 2) if min(level.shape) > 8]


def case_decorator_factory_waits(v: cp.ndarray):
    return ch.timed_spectrum(v)


def case_decorator_factory_records(v: cp.ndarray):
    return ch.marked_spectrum(v)


def case_decorator_downloads(x: cp.ndarray):
    return ch.thumbnail(x)


def case_decorator_guards(x: cp.ndarray):
    return x, ch.describe(x)


def case_class_decorator(v: cp.ndarray):
    return ch.count_positive(v)


def case_class_decorator_on_host(v: cp.ndarray, h: np.ndarray):
    return v / ch.count_positive(h)


def case_cached_host_helper(v: cp.ndarray):
    return fft.rfft(v, ch.fft_length(v.size + 5))


def case_context_drains(x: cp.ndarray):
    with ch.section("gamma", drain=True):
        return cp.abs(x) ** 0.45


def case_context_is_quiet(x: cp.ndarray):
    with ch.section("gamma"), contextlib.nullcontext():
        return cp.abs(x) ** 0.45


def case_context_yields_stream(x: cp.ndarray):
    with ch.section("gamma") as stream:
        x *= 2
        stream.synchronize()
    return x


def case_exit_stack_callback(x: cp.ndarray):
    with contextlib.ExitStack() as stack:
        stack.callback(cp.cuda.get_current_stream().synchronize)
        return x + 1


def case_table_entry_masks(v: cp.ndarray):
    return ch.FILTERS["despike"](v)


def case_table_entry_is_clean(v: cp.ndarray):
    return ch.FILTERS.get("blur")(v)


def case_every_table_entry(v: cp.ndarray):
    for apply in ch.FILTERS.values():
        v = apply(v)
    return v


def case_getattr_of_library(v: cp.ndarray):
    return getattr(cp, "nanmax")(v)


def case_getattr_of_array(v: cp.ndarray):
    return [getattr(v, name)() for name in ("min", "max", "mean")]


def case_function_alias(mask: cp.ndarray):
    find = cp.argwhere
    return find(mask)


def case_local_import(v: cp.ndarray):
    from cupy import asnumpy

    return asnumpy(v[:4])


def case_shadowed_builtin(v: cp.ndarray):
    from cupy import max, min

    return (v - min(v)) / (max(v) - min(v))


def case_map_int(idx: cp.ndarray):
    return tuple(map(int, idx[:2]))


def case_map_ufunc(x: cp.ndarray, y: cp.ndarray):
    return list(map(cp.sqrt, map(abs, (x, y))))


def case_max_by_value(x: cp.ndarray):
    return max(cp.split(x, 4), key=cp.var)


def case_max_by_size(x: cp.ndarray):
    return max(cp.array_split(x, 5), key=operator.attrgetter("size"))


def case_sorted_values(v: cp.ndarray):
    return sorted(v[:3])[1]


def case_reduce_add(x: cp.ndarray):
    return functools.reduce(operator.add, cp.split(x, 4))


def case_itertools_product_of_offsets(x: cp.ndarray):
    total = cp.zeros_like(x)
    for dy, dx in itertools.product((-1, 0, 1), repeat=2):
        if dy or dx:
            total += cp.roll(x, (dy, dx), axis=(0, 1))
    return total


def case_takewhile(v: cp.ndarray):
    return list(itertools.takewhile(lambda mean: mean < 5, ch.block_means(v, 128)))


def case_statistics_mean(v: cp.ndarray):
    return statistics.fmean(ch.block_means(v, 128))


def case_partial_fixes_range(v: cp.ndarray):
    count = functools.partial(cp.histogram, bins=8, range=(-1, 1))
    return count(v)[0]


def case_partial_leaves_range(v: cp.ndarray):
    count = functools.partial(cp.histogram, bins=8)
    return count(v)[0]


def case_property_feeds_builtin(v: cp.ndarray):
    return v * Grid(v).stable_step()


def case_property_stays_on_device(v: cp.ndarray):
    grid = Grid(v, spacing=0.2)
    return v * grid.device_step() if grid.cells > 1 else v


def case_post_init_validates(v: cp.ndarray):
    return ch.Weights(cp.abs(v))


def case_named_tuple_device_field(v: cp.ndarray):
    fit = ch.Fit(la.norm(v), 3)
    return fit.residual < 1e-3 or fit.iterations > 10


def case_named_tuple_host_field(v: cp.ndarray):
    residual, iterations = ch.Fit(la.norm(v), 3)
    return residual / iterations if iterations else residual


def case_simple_namespace_host_field(v: cp.ndarray):
    state = SimpleNamespace(field=v, time=0.0)
    while state.time < 0.25:
        state.field = ch.box_blur(state.field)
        state.time += 0.1
    return state.field


def case_time_becomes_device(v: cp.ndarray):
    state = SimpleNamespace(field=v, time=0.0)
    while state.time < 0.025:
        state.time += Grid(state.field).device_step()
    return state.field


def case_dunder_len(v: cp.ndarray):
    return len(Particles(v))


def case_dunder_getitem_with_slice(v: cp.ndarray):
    return Particles(v)[:8]


def case_dunder_getitem_with_mask(v: cp.ndarray):
    particles = Particles(v)
    return particles[particles.alive]


def case_dunder_contains(v: cp.ndarray):
    return 0.0 in Particles(v)


def case_dunder_eq_tested(v: cp.ndarray, w: cp.ndarray):
    return 1 if Particles(v) == Particles(w) else 0


def case_dunder_iadd_and_str(v: cp.ndarray):
    particles = Particles(v)
    particles += 0.1
    return particles.positions, str(particles)


def case_mask_field(v: cp.ndarray):
    particles = Particles(v)
    particles.compact()
    return particles.positions


def case_mask_field_in_where(v: cp.ndarray):
    particles = Particles(v)
    particles.freeze()
    return Particles.kinetic(particles.positions)


def case_classmethod_uploads():
    return Particles.from_list([0.1, 0.2])


def case_ring_with_device_head(x: cp.ndarray, n: cp.ndarray):
    ring = ch.Ring(n)
    ring.push(x[0])
    return ring.slots


def case_ring_sliced_by_device_head(x: cp.ndarray, n: cp.ndarray):
    ring = ch.Ring(n)
    ring.push(x[0])
    return ring.filled()


def case_ring_sliced_by_host_head(x: cp.ndarray):
    ring = ch.Ring(0)
    ring.push(x[0])
    return ring.filled()


def case_user_get_set_and_tolist(v: cp.ndarray):
    registry = ch.Registry()
    registry.set("signal", v)
    return registry.get("signal") * len(registry.tolist())


def case_value_out_of_user_container(v: cp.ndarray):
    registry = ch.Registry()
    registry.set("total", v.sum())
    return int(registry.get("total"))


def case_override_counts(v: cp.ndarray):
    return ch.FixedSolver().solve(v)


def case_override_measures(v: cp.ndarray):
    return ch.AdaptiveSolver(1e-3).solve(v)


def case_override_through_super(v: cp.ndarray):
    return ch.PatientSolver().solve(v)


def case_mixin_method(v: cp.ndarray):
    return ch.ReportingSolver().report(v)


def case_mixin_method_unused(v: cp.ndarray):
    return ch.ReportingSolver().solve(v)


def case_pipeline_of_clean_stages(v: cp.ndarray):
    return ch.Pipeline(ch.box_blur, cp.tanh).then(ch.standardize)(v)


def case_pipeline_with_appended_stage(v: cp.ndarray):
    return ch.Pipeline(ch.box_blur).then(ch.despike)(v)


def case_stream_field_waits(v: cp.ndarray):
    return ch.Queue(blocking=True).submit(cp.cumsum, v)


def case_stream_field_does_not_wait(v: cp.ndarray):
    return ch.Queue(blocking=False).submit(cp.cumsum, v)


def case_global_object_host_and_device_fields(x: cp.ndarray):
    return ch.CALIBRATION.apply(x)


def case_global_object_uploads(x: cp.ndarray):
    return ch.CALIBRATION.apply_fresh(x)


def case_global_object_tested(x: cp.ndarray):
    return x if ch.CALIBRATION.is_flat() else ch.CALIBRATION.apply(x)


def case_global_host_taps(v: cp.ndarray):
    return sum(float(tap) * cp.roll(v, lag) for lag, tap in enumerate(ch.HOST_TAPS) if tap > 0)


def case_global_device_taps(v: cp.ndarray):
    return sum(tap * cp.roll(v, lag) for lag, tap in enumerate(ch.DEVICE_TAPS) if tap > 0)


def case_elementwise_kernel(v: cp.ndarray, w: cp.ndarray):
    return ch.squared_error(v, w).mean()


def case_reduction_kernel_result_read(v: cp.ndarray):
    return v / float(ch.l1_norm(v))


def case_fused_result_tested(v: cp.ndarray, w: cp.ndarray):
    assert ch.fused_energy(v, w) > 0
    return v


def case_raw_kernel_with_host_arguments(v: cp.ndarray):
    ch.scale_kernel((1,), (v.size,), (v, cp.float32(0.5), np.int32(v.size)))
    return v


def case_raw_kernel_argument_read(v: cp.ndarray, n: cp.ndarray):
    ch.scale_kernel((1,), (256,), (v, cp.float32(0.5), np.int32(n.item())))
    return v


def case_raw_kernel_grid_from_device(v: cp.ndarray, n: cp.ndarray):
    ch.scale_kernel((1,), (math.ceil(n / 2),), (v, cp.float32(0.5), np.int32(2)))
    return v


def case_guard_wrapper(v: cp.ndarray):
    if not ch.capturing():
        cp.testing.assert_array_less(v, 2)
    return v + 1


def case_guard_in_try(v: cp.ndarray):
    return v.get() if ch.can_wait() else v


def case_guard_inside_helper(v: cp.ndarray):
    out = v * 2
    ch.wait_unless_capturing()
    return out


def case_guard_by_de_morgan(v: cp.ndarray, k: int):
    if not (ch.capturing() or k < 2):
        print(v[:k])
    return v * k


def case_guard_compared_with_false(v: cp.ndarray):
    if cp.cuda.get_current_stream().is_capturing() is False:
        runtime.deviceSynchronize()
    return v + 1


def case_guard_breaks_loop(v: cp.ndarray):
    for _ in range(3):
        v = ch.box_blur(v)
        if ch.capturing():
            break
        if v.std() < 0.1:
            break
    return v


def case_guard_only_logs(v: cp.ndarray):
    if ch.capturing():
        ch.logger.debug("capturing")
    return v[v > 0]


def case_guard_with_extra_condition(v: cp.ndarray, k: int):
    if ch.capturing() and k > 8:
        return v
    return cp.unique(v)


def case_guard_passed_to_constructor(v: cp.ndarray):
    return ch.Queue(blocking=not ch.capturing()).submit(cp.cumsum, v)


def case_guard_selects_function(v: cp.ndarray):
    clean = ch.box_blur if ch.capturing() else ch.despike
    return clean(v)


def case_raw_stream_wait(v: cp.ndarray):
    v += 1
    runtime.streamSynchronize(cp.cuda.get_current_stream().ptr)
    return v


def case_device_of_array_waits(v: cp.ndarray):
    v += 1
    v.device.synchronize()
    return v


def case_device_context(v: cp.ndarray):
    with v.device:
        return v * cp.cuda.Device().id


def case_side_stream_joined(v: cp.ndarray):
    main, side = cp.cuda.get_current_stream(), cp.cuda.Stream(non_blocking=True)
    side.wait_event(main.record())
    with side:
        v *= 0.5
    main.wait_event(side.record())
    return v


def case_events_in_a_list(x: cp.ndarray):
    events = []
    for part in cp.split(x, 2):
        part *= 0.5
        events.append(cp.cuda.get_current_stream().record())
    return all(event.done for event in events)


def case_pinned_result_buffer(v: cp.ndarray):
    out = cupyx.empty_like_pinned(v)
    v.get(out=out)
    return out


def case_dictionary_serialised(x: cp.ndarray):
    return json.dumps({"shape": x.shape, "dtype": str(x.dtype), "bytes": int(x.nbytes)})


def case_dictionary_values_converted(x: cp.ndarray):
    stats = dict(mean=x.mean(), std=x.std())
    return json.dumps({name: float(value) for name, value in stats.items()})


def case_list_printed(x: cp.ndarray):
    print([x.min(), x.max()])


def case_deque_of_residuals(v: cp.ndarray):
    recent = deque(maxlen=2)
    for _ in range(2):
        v = ch.box_blur(v)
        recent.append(v.var())
    return "falling" if recent[-1] < recent[0] else "rising"


def case_list_of_scalars_stacked(x: cp.ndarray):
    means = [part.mean() for part in cp.split(x, 4)]
    return cp.array(means) if means else None


def case_list_of_numbers_uploaded(x: cp.ndarray):
    weights = [0.5**level for level in range(32)]
    return x * cp.array(weights)


def case_shape_uploaded(x: cp.ndarray):
    centre = cp.asarray(x.shape) / 2
    return centre


def case_shape_in_numpy(x: cp.ndarray):
    centre = (np.asarray(x.shape) // 2).tolist()
    return x[centre[0], centre[1]] / int(np.prod(x.shape))


def case_host_buffer_takes_device_value(x: cp.ndarray):
    energy = np.empty(2)
    for step in range(2):
        energy[step] = (x * x).sum()
    return energy


def case_device_buffer_takes_device_value(x: cp.ndarray):
    energy = cp.empty(2)
    for step in range(2):
        energy[step] = (x * x).sum()
    return energy


def case_peak_by_scalar_index(v: cp.ndarray, w: cp.ndarray):
    return w[cp.abs(v).argmax()]


def case_window_around_peak(v: cp.ndarray):
    peak = cp.abs(v).argmax()
    return v[peak : peak + 4]


def case_window_by_offsets(v: cp.ndarray):
    peak = cp.abs(v).argmax()
    return v[(peak + cp.arange(4)) % v.size]


def case_slice_object(v: cp.ndarray, n: cp.ndarray):
    window = slice(None, n)
    return v[window]


def case_peak_coordinates(x: cp.ndarray):
    return cp.unravel_index(x.argmax(), x.shape)


def case_peak_coordinates_by_divmod(x: cp.ndarray):
    row, column = divmod(x.argmax(), x.shape[1])
    return x[row, column]


def case_channels_by_list(x: cp.ndarray):
    return x[:, [2, 1, 0]]


def case_channels_by_slice(x: cp.ndarray):
    return x[:, 2::-1]


def case_numpy_permutation(v: cp.ndarray):
    return v[np.random.default_rng(0).permutation(v.size)]


def case_nan_replaced_by_mask(x: cp.ndarray):
    x[cp.isnan(x)] = 0
    return x


def case_nan_replaced_by_copyto(x: cp.ndarray):
    cp.copyto(x, 0, where=cp.isnan(x))
    return x


def case_mask_from_zeros(v: cp.ndarray, idx: cp.ndarray):
    chosen = cp.zeros(v.shape, dtype=bool)
    chosen[idx] = True
    return v[chosen]


def case_mask_from_astype(v: cp.ndarray, iv: cp.ndarray):
    return v[iv.astype(cp.bool_)]


def case_mask_parameter(v: cp.ndarray, mask: cp.ndarray):
    return v[mask].mean()


def case_mask_as_lookup_index(v: cp.ndarray):
    return v[(v > 0).astype(cp.int32)]


def case_mask_cumsum_as_index(v: cp.ndarray, mask: cp.ndarray):
    return v[cp.cumsum(mask) - 1]


def case_row_mask(x: cp.ndarray):
    return x[(x > 0).any(axis=1), :]


def case_top_k_by_argsort(v: cp.ndarray, k: int):
    return v[cp.argsort(-v)[:k]]


def case_top_k_by_argpartition(v: cp.ndarray, k: int):
    return v[cp.argpartition(-v, k)[:k]]


def case_counts_by_add_at(iv: cp.ndarray):
    counts = cp.zeros(16, dtype=cp.int32)
    cp.add.at(counts, iv, 1)
    return counts


def case_projection_by_matmul(x: cp.ndarray, m: cp.ndarray):
    return cp.tanh(x @ m)


def case_projection_by_broadcasting(x: cp.ndarray, m: cp.ndarray):
    return cp.tanh((x[:, :, None] * m).sum(axis=1))


def case_gram_matrix_by_dot(x: cp.ndarray):
    centred = x - x.mean(axis=0)
    return centred.T.dot(centred)


def case_inner_product_of_raveled(x: cp.ndarray, y: cp.ndarray):
    return cp.dot(x.ravel(), y.ravel())


def case_host_matmul(v: cp.ndarray):
    rotation = np.eye(2) @ np.array([[0.0, -1.0], [1.0, 0.0]])
    return v * np.linalg.det(rotation)


def case_normal_equations(m: cp.ndarray, v: cp.ndarray):
    return la.solve(m, v[:32])


def case_noise_from_curand(v: cp.ndarray):
    return v + 0.1 * cp.random.standard_normal(v.shape)


def case_gain_from_numpy_random(v: cp.ndarray):
    return v * np.random.uniform(0.9, 1.1)


def case_spectral_derivative(v: cp.ndarray):
    wavenumbers = 2j * cp.pi * cp.fft.rfftfreq(v.size)
    return cp.fft.irfft(wavenumbers * cp.fft.rfft(v), n=v.size)


def case_window_from_numpy(v: cp.ndarray):
    return cp.fft.rfft(v * cp.asarray(np.hanning(v.size)))


def case_window_from_cupy(v: cp.ndarray):
    return cp.fft.rfft(v * cp.hanning(v.size))


def case_connected_components(x: cp.ndarray):
    labels, count = ndi.label(x > 0.5)
    return labels, count


def case_local_maxima(x: cp.ndarray):
    return (ndi.maximum_filter(x, footprint=None, size=3) == x).sum()


def case_unsharp_mask(x: cp.ndarray):
    return 2 * x - ndi.gaussian_filter(x, sigma=1.5)


def case_matched_filter(v: cp.ndarray, w: cp.ndarray):
    return special.expit(signal.fftconvolve(v, w[:16][::-1], mode="same"))


def case_scipy_result_tested(v: cp.ndarray):
    return "tail" if special.ndtr(v.mean()) > 0.99 else "body"


def case_error_message_with_metadata(x: cp.ndarray, y: cp.ndarray):
    if x.shape != y.shape or x.dtype != y.dtype or not x.flags.c_contiguous:
        raise ValueError(f"cannot add {x.shape} to {y.shape}")
    return x + y


def case_read_in_else_of_loop(v: cp.ndarray):
    for size in (3, 5):
        if v.size % size == 0:
            break
    else:
        return v.sum().get()
    return v


def case_constant_false_branch(v: cp.ndarray):
    debug = False
    if debug:
        print(v)
    return -v
