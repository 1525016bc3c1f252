import cupy as cp


class Plan:
    def __init__(self, signal, stream):
        self.out = cp.zeros(4)
        scratch = cp.zeros(4)
        self.workspace = [scratch]
        self.enqueue(signal, scratch)
        stream.begin_capture()
        self.enqueue(signal, scratch)
        self.graph = stream.end_capture()

    def enqueue(self, signal, scratch):
        cp.multiply(signal, 3.0, out=scratch)
        cp.add(scratch, signal, out=self.out)


def main():
    pool = cp.cuda.MemoryPool()
    with cp.cuda.using_allocator(pool.malloc), cp.cuda.Stream(non_blocking=True) as stream:
        signal = cp.ones(4)
        plan = Plan(signal, stream)
        baseline = cp.full(4, 7.0)
        plan.graph.launch(stream)
        return plan.out.get().tolist() + baseline.get().tolist(), [4.0] * 4 + [7.0] * 4
