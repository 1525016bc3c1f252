import torch


class Pool:
    def __init__(self, size):
        self.streams, self.used = [torch.cuda.Stream() for _ in range(size)], []

    def run(self, index, function, x):
        stream = self.streams[index % len(self.streams)]
        stream.wait_stream(torch.cuda.current_stream())  # here
        with torch.cuda.stream(stream):
            result = function(x)  # here
        self.used = [stream]  # here
        return result

    def join(self):
        while self.used:
            torch.cuda.current_stream().wait_stream(self.used.pop())


def both(pool, x):
    results = [pool.run(index, function, x) for index, function in enumerate((torch.neg, torch.square))]
    pool.join()
    return results


def main():
    pool, x = Pool(2), torch.full((2,), 3.0, device="cuda")
    both(pool, x)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = both(pool, x)
    graph.replay()
    return [each[0].item() for each in results], [-3.0, 9.0]
