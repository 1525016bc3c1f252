import contextlib
import functools
import itertools
import math
import operator
import random
import warnings
from collections import defaultdict, deque
from types import SimpleNamespace
from typing import Optional, Union

import numpy as np
import torch
import torch.nn.functional as F
import torch.utils.checkpoint
import torch_helpers as th
from torch import Tensor
from torch.cuda import synchronize as barrier
from torch_helpers import Batch, Phase, Ragged, to_python


def case_while_until_converged(m: Tensor):
    vector = m[0]
    delta = vector.norm()
    while delta > 1e-2:
        vector = vector / 2
        delta = vector.norm()
    return vector


def case_fixed_power_iteration(m: Tensor, k: int):
    vector = m[0]
    for _ in range(k):
        vector = F.normalize(m @ vector, dim=0)
    return vector


def case_loop_carried_value_becomes_device(x: Tensor):
    error = 1.0
    for _ in range(3):
        if error < 1e-6:
            break
        x = x * 0.5
        error = x.abs().mean()
    return x


def case_rebound_to_host_before_test(x: Tensor):
    size = x.sum()
    scaled = x / size
    size = x.shape[0]
    return scaled[:8] if size > 8 else scaled


def case_elif_on_value(x: Tensor, k: int):
    if k < 0:
        return x
    elif x.min() < 0:
        return x - x.min()
    return x


def case_chained_comparison(v: Tensor):
    share = (v > 0).float().mean()
    balanced = 0.4 < share < 0.6
    return v, balanced


def case_bitwise_range_test(v: Tensor):
    share = (v > 0).float().mean()
    balanced = (share > 0.4) & (share < 0.6)
    return v * balanced


def case_or_default(s: Tensor, x: Tensor):
    scale = s or 1.0
    return x * scale


def case_last_operand_of_and_is_not_tested(x: Tensor, k: int):
    peak = k > 0 and x.max()
    return x / peak


def case_or_default_on_host(x: Tensor, cfg: dict):
    scale = cfg.get("scale") or x.shape[-1] ** -0.5
    return x * scale


def case_assert_message_is_lazy_but_test_reads(iv: Tensor):
    assert iv.min() >= 0, "negative token"
    return iv + 1


def case_asynchronous_assert(iv: Tensor):
    torch._assert_async(iv.min() >= 0)
    return iv + 1


def case_optional_annotation(x: Tensor, s: Optional[Tensor] = None):
    if s is not None and s > 0:
        return x * s
    return x


def case_union_annotation_narrowed(x: Tensor, s: Union[float, Tensor]):
    if isinstance(s, float):
        return x if s == 1.0 else x * s
    return x * s.to(x.dtype)


def case_string_annotation(n: "torch.Tensor", v: "torch.Tensor"):
    return [v.roll(shift) for shift in range(n)]


def case_alias_annotation(idx: th.Lengths):
    return list(itertools.accumulate(idx.tolist()))


def case_usage_alone(x):
    energy = x.float().pow(2).sum()
    return x / math.sqrt(energy)


def case_usage_alone_kept_on_device(x):
    energy = x.float().pow(2).sum()
    return x / energy.sqrt() * math.sqrt(x.size(1))


def case_usage_through_library_call(v, w):
    similarity = torch.dot(v, w)
    return "same" if similarity > 0 else "different"


def case_isinstance_helper_on_tensor(x: Tensor):
    return {"loss": to_python(x.mean()), "rows": to_python(len(x))}


def case_isinstance_helper_on_numbers(x: Tensor, cfg: dict):
    return x * to_python(cfg["scale"]) / to_python(x.shape[0])


def case_is_tensor_helper_on_tensor(v: Tensor):
    return np.percentile(th.to_numpy(v), 90)


def case_is_tensor_helper_on_numpy(v: Tensor, h: np.ndarray):
    return v * np.percentile(th.to_numpy(h), 90).item()


def case_recursive_move_of_host_batch(x: Tensor):
    batch = {"bias": torch.ones(32), "rows": [x]}
    return x + th.move(batch, x.device)["bias"]


def case_recursive_move_of_device_batch(x: Tensor, y: Tensor):
    batch = th.move({"input": x, "targets": [y]}, x.device)
    return batch["input"] - batch["targets"][0]


def case_arithmetic_helper_makes_a_size(idx: Tensor):
    blocks = th.ceil_div(idx.max(), 4)
    return idx.new_zeros(len(idx), blocks)


def case_arithmetic_helper_on_shape(idx: Tensor):
    blocks = th.ceil_div(idx.shape[0], 4)
    return idx.new_zeros(len(idx), blocks)


def case_builtin_clamp_helper(x: Tensor):
    return x / th.clamp_scalar(x.std(), 0.1, 10.0)


def case_builtin_clamp_helper_on_config(x: Tensor, cfg: dict):
    return x / th.clamp_scalar(cfg["scale"], 0.1, 10.0)


def case_offsets_as_slice_bounds(v: Tensor, idx: Tensor):
    offsets = th.offsets_of(idx)
    return [v[start:stop] for start, stop in zip(offsets[:-1], offsets[1:])]


def case_host_offsets_as_slice_bounds(v: Tensor):
    offsets = th.offsets_of(torch.tensor([3, 5, 8]))
    return [v[start:stop] for start, stop in zip(offsets[:-1], offsets[1:])]


def case_default_none_width(idx: Tensor):
    return th.length_mask(idx).float()


def case_given_width(idx: Tensor):
    return th.length_mask(idx, width=16).float()


def case_keyword_flag_through_kwargs(v: Tensor):
    return th.pooled(v, exact=True)


def case_no_flag_through_kwargs(v: Tensor):
    return th.pooled(v)


def case_flag_in_a_dictionary(v: Tensor):
    options = {"exact": False}
    return th.pooled(v, **options)


def case_string_mode_selects_mask(v: Tensor, w: Tensor):
    return th.reduce_loss(v - w, "positive")


def case_string_mode_selects_mean(v: Tensor, w: Tensor):
    return th.reduce_loss(v - w) + th.reduce_loss(w, reduction="none")


def case_module_constant_on(x: Tensor):
    return th.check_finite(x.exp())


def case_module_constant_off(x: Tensor):
    return th.trace_value(x.exp())


def case_enum_prefill(x: Tensor, idx: Tensor):
    return x[: th.context_length(idx, Phase.PREFILL)]


def case_enum_decode(x: Tensor, idx: Tensor):
    return x[: th.context_length(idx, Phase.DECODE)]


def case_callback_lambda(x: Tensor):
    return th.apply_twice(lambda t: t / t.max().item(), x)


def case_callback_library_function(x: Tensor):
    return th.apply_twice(torch.tanh, x)


def case_closure_factory(x: Tensor):
    clip = th.make_clipper(3.0)
    return clip(x)


def case_closure_factory_on_host_state(x: Tensor):
    return th.make_scaler(0.5)(x)


def case_closure_captures_device_limit(x: Tensor):
    return th.make_scaler(x.std())(x)


def case_nonlocal_accumulator(x: Tensor, y: Tensor):
    total = 0

    def add(part):
        nonlocal total
        total += part.abs().sum()

    add(x)
    add(y)
    return x if total > 100 else y


def case_generator_into_max(x: Tensor):
    return x / max(th.row_peaks(x))


def case_generator_into_stack(x: Tensor):
    return x / torch.stack(list(th.row_peaks(x))).max()


def case_generator_of_lengths(x: Tensor):
    return x / max(th.row_counts(x))


def case_recursion_result_formatted(x: Tensor):
    return "checksum {:.3f}".format(th.tree_sum(x.chunk(4)))


def case_recursion_result_kept(x: Tensor):
    return x - th.tree_sum(x.chunk(4))


def case_decorator_factory_waits(x: Tensor):
    return th.timed_softmax(x)


def case_decorator_factory_does_not_wait(x: Tensor):
    return th.untimed_softmax(x)


def case_no_grad_decorator(x: Tensor, iv: Tensor):
    return th.accuracy(x, iv[:64])


def case_no_grad_decorator_on_cpu_tensors(x: Tensor):
    return x * th.accuracy(torch.eye(4), torch.arange(4))


def case_generator_context_waits(x: Tensor):
    with th.stage("mlp", wait=True):
        return F.silu(x)


def case_generator_context_quiet(x: Tensor):
    with th.stage("mlp") as name:
        return {name: F.silu(x)}


def case_context_yields_device_value(x: Tensor):
    with th.scratch(x) as total:
        total += x.sum()
        return round(float(total), 2)


def case_exit_stack(x: Tensor):
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.no_grad())
        stack.enter_context(th.stage("norm", wait=True))
        return x.norm()


def case_singledispatch_tensor(v: Tensor):
    return v / th.magnitude(v)


def case_singledispatch_number(v: Tensor):
    return v / th.magnitude(-2.0)


def case_table_entry_reads(x: Tensor):
    return th.SAMPLERS["nucleus"](x)


def case_table_entry_is_clean(x: Tensor):
    return th.SAMPLERS["greedy"](x)


def case_registry_filled_by_decorator(x: Tensor):
    return {name: fn(x) for name, fn in th.METRICS.items()}


def case_getattr_by_constant(x: Tensor):
    sampler = getattr(th, "nucleus")
    return sampler(x)


def case_bound_method_alias(x: Tensor):
    read = x.sum().item
    return read() / 2


def case_unbound_method_in_map(x: Tensor):
    return list(map(Tensor.item, x[0, :3]))


def case_map_float(x: Tensor):
    low, high = map(float, x.aminmax())
    return (x - low) / (high - low)


def case_map_len(x: Tensor):
    sizes = list(map(len, x.split(24)))
    return x.split(sizes)


def case_filter_by_value(x: Tensor):
    return list(filter(lambda part: part.sum() > 0, x.chunk(4)))


def case_sorted_by_value(x: Tensor):
    return sorted(x.chunk(4), key=lambda part: part.norm())


def case_sorted_by_length(x: Tensor):
    return sorted(x.split(24), key=len)


def case_list_sort_by_shape(x: Tensor):
    parts = list(x.split(24))
    parts.sort(key=lambda part: part.shape[0], reverse=True)
    return torch.cat(parts)


def case_reduce_with_max(x: Tensor):
    return functools.reduce(max, [part.max() for part in x.chunk(2)])


def case_reduce_with_maximum(x: Tensor):
    return functools.reduce(torch.maximum, x.chunk(4))


def case_reduce_shape_product(x: Tensor):
    return x.view(functools.reduce(operator.mul, x.shape, 1))


def case_methodcaller(x: Tensor):
    return operator.methodcaller("tolist")(x[0])


def case_partial_of_library_call(v: Tensor):
    constant = functools.partial(torch.tensor, device=v.device)
    return v * constant([2.0])


def case_partial_of_factory(v: Tensor):
    filled = functools.partial(torch.full, device=v.device, dtype=v.dtype)
    return v * filled((1,), 2.0)


def case_factory_kwargs(v: Tensor):
    factory = {"device": v.device, "dtype": v.dtype}
    return v + torch.tensor(0.5, **factory)


def case_factory_kwargs_zeros(v: Tensor):
    factory = dict(device=v.device, dtype=v.dtype)
    return v + torch.zeros(256, **factory)


def case_dataclass_host_field(iv: Tensor):
    batch = Batch.dense(iv.view(16, 16))
    if batch.temperature > 0:
        return batch.tokens[:, : batch.longest()]
    return batch.tokens


def case_dataclass_classmethod_reads(iv: Tensor):
    return Batch.from_tokens(iv.view(16, 16))


def case_dataclass_method_result_tested(iv: Tensor):
    batch = Batch(iv.view(16, 16), [16] * 16)
    return None if batch.num_padding() == 0 else batch.tokens != th.PAD


def case_post_init(idx: Tensor):
    return th.Layout(th.offsets_of(idx))


def case_post_init_on_cpu(v: Tensor):
    return v[: th.Layout(torch.tensor([0, 4, 9])).total]


def case_named_tuple_device_field(v: Tensor):
    stats = th.Stats(v.mean(), v.numel())
    return v - stats.mean if abs(stats.mean) > 1e-3 else v


def case_named_tuple_by_position(v: Tensor):
    stats = th.Stats(size=v.numel(), mean=v.mean())
    return v - stats[0] if stats[1] > 1 else v


def case_collections_namedtuple(v: Tensor, n: Tensor):
    span = th.Span(0, n)
    return v[span.start : span.stop]


def case_typed_dict_host_entry(v: Tensor):
    output = th.Output(loss=v.mean(), step=3)
    return output["loss"] * 2 if output["step"] % 2 else output["loss"]


def case_simple_namespace(v: Tensor):
    state = SimpleNamespace(best=v.min(), patience=3)
    return state.patience if v.mean() < state.best else 0


def case_dictionary_of_mixed_values(x: Tensor):
    log = {"rows": x.shape[0], "mean": x.mean()}
    return f"{log['rows']} rows", log["mean"]


def case_dictionary_items_formatted(x: Tensor):
    log = {"rows": x.shape[0], "mean": x.mean()}
    return ", ".join(f"{key}={value}" for key, value in log.items())


def case_printed_dictionary(x: Tensor):
    print({"mean": x.mean()})
    return x


def case_defaultdict_of_lists(x: Tensor):
    history = defaultdict(list)
    history["loss"].append(x.square().mean())
    return min(history["loss"][-1], 10.0)


def case_deque_window(x: Tensor):
    window = deque(maxlen=2)
    for part in x.chunk(4):
        window.append(part.mean())
    return sum(window) / len(window) if window else None


def case_nonempty_list_of_tensors(x: Tensor, y: Tensor):
    losses = [x.mean(), y.mean()]
    if not losses:
        return None
    return torch.stack(losses).sum()


def case_star_unpacking_shape(x: Tensor):
    *batch, width = x.shape
    return x.view(*batch, 2, width // 2) if width % 2 == 0 else x


def case_unpacked_tensor_as_sizes(x: Tensor, idx: Tensor):
    height, width = idx[1:3]
    return x[:height, :width]


def case_swap_keeps_places(x: Tensor):
    first, second = x.max(), x.shape[0]
    first, second = second, first
    return x[:first] / second


def case_enumerate_index_is_host(x: Tensor, y: Tensor):
    out = torch.empty_like(x[:4])
    for row, values in enumerate(y[:4]):
        out[row] = values if row % 2 else -values
    return out


def case_iterated_ids_index_a_list(x: Tensor, idx: Tensor):
    experts = list(x.chunk(16))
    return [experts[expert] for expert in idx[:2]]


def case_cache_position_on_device(x: Tensor):
    cache = th.KVCache(x, on_device=True)
    cache.append(x)
    return cache.keys


def case_cache_position_on_host(x: Tensor):
    cache = th.KVCache(x, on_device=False)
    cache.append(x)
    return cache.keys


def case_dunder_len(x: Tensor, iv: Tensor):
    return len(Ragged(x, iv[:64]))


def case_truth_falls_back_on_len(x: Tensor, iv: Tensor):
    rows = Ragged(x, iv[:64])
    return rows.values if rows else None


def case_dunder_getitem(x: Tensor, iv: Tensor):
    return Ragged(x, iv[:64])[3]


def case_dunder_getitem_with_host_lengths(x: Tensor):
    return Ragged(x, [8] * 64)[3]


def case_dunder_add(x: Tensor, y: Tensor, iv: Tensor):
    return Ragged(x, iv[:64]) + Ragged(y, iv[:64])


def case_dunder_mul_and_iter(x: Tensor, iv: Tensor):
    return [row.sum() for row in Ragged(x[:4], iv[:4]) * 2]


def case_dunder_repr(x: Tensor, iv: Tensor):
    return f"got {Ragged(x, iv[:64])}"


def case_cached_property(x: Tensor, iv: Tensor):
    return x[:, : Ragged(x, iv[:64]).widest]


def case_static_method(idx: Tensor):
    return Ragged.padding(idx, 16).clamp(min=0)


def case_property_setter(v: Tensor):
    gate = th.Threshold()
    gate.level = v.median()
    return v > gate.level


def case_property_setter_with_number(v: Tensor, k: int):
    gate = th.Threshold()
    gate.level = k
    return v > gate.level


def case_template_method_dense(x: Tensor):
    return th.DenseBackend().run(x)


def case_template_method_through_super(x: Tensor):
    return th.LoggedBackend().run(x)


def case_factory_picks_sparse(x: Tensor):
    return th.backend_for("sparse").run(x)


def case_factory_picks_dense(x: Tensor):
    return th.backend_for("dense").run(x)


def case_autograd_forward(x: Tensor):
    return th.Quantize.apply(x)


def case_autograd_backward_is_not_run(x: Tensor):
    return th.StraightThrough.apply(x)


def case_custom_op_by_name(idx: Tensor):
    return torch.ops.measured.busiest(idx)


def case_custom_op_called_directly(idx: Tensor):
    return th.busiest(idx)


def case_clean_custom_op(x: Tensor):
    return torch.ops.measured.doubled.default(x)


def case_library_impl(iv: Tensor):
    return torch.ops.measured.compact(iv)


def case_module_list_unchecked(x: Tensor):
    return th.STACK(x)


def case_module_list_checked(x: Tensor):
    return th.CHECKED_STACK(x)


def case_module_dict_plain(x: Tensor):
    return th.HEADS(x, "plain")


def case_module_dict_checked(x: Tensor):
    return th.HEADS(x, "checked")


def case_sequential_clean(x: Tensor):
    return th.PIPELINE(x) + th.PIPELINE[0](x)


def case_sequential_from_ordered_dict(x: Tensor):
    return th.NAMED_PIPELINE(x)


def case_forward_hook(x: Tensor):
    return th.HOOKED(x)


def case_buffer_in_builtin_min(x: Tensor):
    return th.WARMUP(x)


def case_buffer_clamped(x: Tensor):
    return th.WARMUP.smooth(x)


def case_parameter_in_math(x: Tensor):
    return th.TEMPERATURE(x)


def case_parameter_on_device(x: Tensor):
    return th.TEMPERATURE.on_device(x)


def case_buffer_moved_to_its_own_device(idx: Tensor):
    return th.ROTARY(idx)


def case_plain_attribute_is_uploaded(idx: Tensor):
    return th.ROTARY.from_attribute(idx)


def case_dynamic_rope(idx: Tensor):
    return th.ROTARY.dynamic(idx)


def case_layer_drop_on_device(x: Tensor):
    return th.LayerDrop()(x, on_device=True)


def case_layer_drop_on_cpu(x: Tensor):
    return th.LayerDrop()(x, on_device=False)


def case_subclass_forward(x: Tensor):
    return th.EARLY_EXIT(x)


def case_checkpointed_function(x: Tensor):
    return torch.utils.checkpoint.checkpoint(th.check_finite, x, use_reentrant=False, preserve_rng_state=False)


def case_parameter_norms_read(x: Tensor):
    return x / sum(p.norm().item() for p in th.BLOCK.parameters())


def case_parameter_count(x: Tensor):
    return x / sum(p.numel() for p in th.BLOCK.parameters() if not p.requires_grad)


def case_device_of_first_parameter(x: Tensor):
    device = next(th.BLOCK.parameters()).device
    return x + torch.tensor([0.5] * 32, device=device)


def case_guard_wrapper(x: Tensor):
    if not th.capturing():
        print(x.mean())
    return x.relu()


def case_guard_in_try(x: Tensor):
    if th.can_read() and x.isnan().any():
        raise ValueError("NaN")
    return x.relu()


def case_compile_check_is_no_guard(mask: Tensor):
    if not th.tracing() and mask.all():
        return None
    return mask.float()


def case_guard_returns_early(v: Tensor):
    if torch.cuda.is_current_stream_capturing():
        return v
    return v[v.isfinite()]


def case_guard_in_conditional_expression(idx: Tensor):
    width = 16 if th.capturing() else int(idx.max())
    return th.length_mask(idx, width)


def case_guard_with_swapped_arms(idx: Tensor):
    width = int(idx.max()) if th.capturing() else 16
    return th.length_mask(idx, width)


def case_guard_continues_loop(x: Tensor):
    norms = []
    for part in x.chunk(2):
        part.mul_(0.5)
        if th.capturing():
            continue
        norms.append(part.norm().item())
    return norms


def case_guard_passed_as_flag(v: Tensor, mask: Tensor):
    return th.masked_mean(v, mask, exact=not th.capturing())


def case_guard_overwritten(v: Tensor, k: int):
    eager = not th.capturing()
    if k > 2:
        eager = True
    return v.tolist() if eager else v


def case_guard_after_the_read(v: Tensor):
    broken = bool(v.isnan().any())
    if broken and not th.capturing():
        warnings.warn("NaN in activations", stacklevel=1)
    return v


def case_guard_evaluated_second(v: Tensor):
    if v.isnan().any() and not th.capturing():
        raise ValueError("NaN")
    return v


def case_guard_short_circuits_assert(iv: Tensor):
    assert th.capturing() or iv.max() < 32
    return iv


def case_aliased_synchronize(x: Tensor):
    out = x @ x.T
    barrier()
    return out


def case_side_stream_joined(x: Tensor):
    main, side = torch.cuda.current_stream(), torch.cuda.Stream()
    side.wait_stream(main)
    with torch.cuda.stream(side):
        x.mul_(0.5)
    main.wait_stream(side)
    return x


def case_event_polled(x: Tensor):
    done = torch.cuda.Event()
    out = x * 2
    done.record()
    while not done.query():
        pass
    return out


def case_pinned_staging(v: Tensor):
    th.STAGING.copy_(v, non_blocking=True)
    return th.STAGING.to(v.device, non_blocking=True)


def case_pinned_staging_blocks(v: Tensor):
    th.STAGING.copy_(v)
    return v


def case_global_cpu_weights(x: Tensor, iv: Tensor):
    return F.cross_entropy(x, iv[:64], weight=th.CLASS_WEIGHTS.to(x))


def case_global_gpu_weights(x: Tensor, iv: Tensor):
    return F.cross_entropy(x, iv[:64], weight=th.GPU_WEIGHTS.to(x))


def case_causal_mask_built_on_cpu(m: Tensor):
    causal = torch.ones(32, 32, dtype=torch.bool).tril()
    return m.masked_fill(~causal.to(m.device), -math.inf)


def case_causal_mask_built_on_device(m: Tensor):
    causal = torch.ones_like(m, dtype=torch.bool).tril()
    m[~causal] = -1e4
    return m.softmax(-1)


def case_mask_combined_then_indexed(iv: Tensor, v: Tensor):
    keep = iv.ne(th.PAD)
    keep &= v.isfinite()
    return v[keep].mean()


def case_mask_parameter_by_inversion(v: Tensor, mask: Tensor):
    return v[~mask].sum()


def case_mask_parameter_by_name(v: Tensor, mask: Tensor):
    return v[mask].sum()


def case_mask_cast_to_index(x: Tensor, mask: Tensor):
    return x[mask.long()]


def case_top_k_filter_in_place(x: Tensor, k: int):
    floor = x.topk(k).values[..., -1, None]
    x[x < floor] = -float("inf")
    return x


def case_repetition_penalty_by_mask(x: Tensor):
    x[x > 0] /= 1.2
    return x


def case_banned_tokens_by_list(x: Tensor):
    banned = [th.PAD, 3]
    x[:, banned] = -1e4
    return x


def case_banned_token_by_column(x: Tensor):
    x[:, th.PAD] = -1e4
    return x


def case_first_offset_set_to_zero(idx: Tensor):
    offsets = idx.new_empty(len(idx) + 1)
    offsets[0] = 0
    offsets[1:] = idx.cumsum(0)
    return offsets


def case_one_hot_by_assignment(x: Tensor):
    hard = torch.zeros_like(x)
    hard[torch.arange(64, device=x.device), x.argmax(-1)] = 1.0
    return hard


def case_gather_with_cpu_rows(x: Tensor, iv: Tensor):
    return x[torch.arange(x.size(0)), iv[:64]]


def case_gather_with_device_rows(x: Tensor, iv: Tensor):
    return x[torch.arange(x.size(0), device=x.device), iv[:64]]


def case_row_by_element_of_index(x: Tensor, idx: Tensor):
    order = idx.flatten().argsort()
    return x[order[0]]


def case_rows_by_slice_of_index(x: Tensor, idx: Tensor):
    return x[idx.argsort()[:1]]


def case_argmax_along_a_dimension(x: Tensor):
    _, best = x.max(dim=0)
    return x[best]


def case_fill_value_from_finfo(x: Tensor):
    return x.masked_fill(x < 0, torch.finfo(x.dtype).min)


def case_fill_value_from_data(x: Tensor):
    return x.masked_fill(x < 0, x.min())


def case_expand_by_counts(x: Tensor, idx: Tensor):
    return x[:16].repeat_interleave(idx, dim=0)


def case_expand_by_group_size(x: Tensor):
    groups = x.shape[0] // 16
    return x[:16].repeat_interleave(groups, dim=0)


def case_python_random_shift(x: Tensor):
    shift = random.randint(1, 4)
    return x.roll(shift, 0) if random.random() < 2 else x


def case_cpu_generator_item(x: Tensor):
    start = torch.randint(0, 8, (1,)).item()
    return x[start : start + 8]


def case_numpy_schedule_as_tensor(x: Tensor):
    betas = np.linspace(1e-4, 0.02, 32, dtype=np.float32)
    return x * torch.from_numpy(betas).type_as(x)


def case_numpy_array_takes_device_value(x: Tensor):
    means = np.zeros(2)
    for slot, part in enumerate(x.chunk(2)):
        means[slot] = part.mean()
    return means


def case_logger_formats_value(x: Tensor):
    th.logger.warning("mean %.3f", x.mean())
    return x


def case_logger_formats_shape(x: Tensor):
    th.logger.warning("shape %s on %s", tuple(x.shape), x.device)
    return x


def case_read_in_finally(x: Tensor):
    report = {}
    try:
        return x.log_softmax(-1)
    finally:
        report.update(peak=x.max().cpu())


def case_dead_code_after_return(x: Tensor):
    for part in x.chunk(2):
        return part * 2
        print(part)


def case_match_on_mode(x: Tensor):
    mode = "max"
    match mode:
        case "sum":
            return x.sum().item()
        case "max":
            return x.max()


def case_policy_sample_validated(x: Tensor):
    policy = torch.distributions.Normal(x, x.exp())
    return policy.rsample()


def case_policy_sample_unvalidated(x: Tensor):
    policy = torch.distributions.Normal(x, x.exp(), validate_args=False)
    action = policy.rsample()
    return action, policy.log_prob(action)


def case_whitening_with_inverse(x: Tensor):
    covariance = x.T @ x + torch.eye(32, device=x.device)
    return x @ covariance.inverse()


def case_device_type_branch(x: Tensor):
    if x.device.type == "cpu":
        return x[x > 0].sum()
    return x.clamp(min=0).sum()


def case_is_cuda_branch(x: Tensor):
    if x.is_cuda:
        torch.cuda.synchronize(x.device)
    return x
