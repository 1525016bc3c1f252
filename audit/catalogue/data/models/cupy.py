import _tracing


class ElementwiseKernel:
    def __init__(self, in_params, out_params, *args, **kwargs):
        self._inputs = len(in_params.split(","))

    def __call__(self, *args, stream=None, **kwargs):
        if stream is not None:
            with stream:
                return self(*args, **kwargs)
        inputs, outputs = args[: self._inputs], (*args[self._inputs :], *filter(_is_given, [kwargs.get("out")]))
        if not outputs:
            return _tracing.result_like(inputs)
        _tracing.launch(outputs, inputs)
        return outputs[0] if len(outputs) == 1 else outputs


def _is_given(value):
    return value is not None


ReductionKernel = ElementwiseKernel


class RawKernel(_tracing.Kernel):
    def __init__(self, code=None, name=None, *args, **kwargs):
        self._source, self._name = code, name

    def __call__(self, grid=None, block=None, args=(), *rest, stream=None, **kwargs):
        if stream is not None:
            with stream:
                return self(grid, block, args, *rest, **kwargs)
        written, read = _tracing.sort_kernel_arguments(self._source, self._name, args) or ((), args)
        _tracing.launch(written, grid, block, rest, kwargs, read)
        return None


class RawModule:
    def __init__(self, *args, code=None, **kwargs):
        self._source = code

    def get_function(self, name):
        return RawKernel(self._source, name)

    def __getattr__(self, name):
        return _tracing.unknown()
