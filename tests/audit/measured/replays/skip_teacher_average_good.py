import torch


def train_step(student, teacher):
    student.add_(1)
    teacher.copy_(torch.where(student.isfinite().all(), teacher.lerp(student, 0.5), teacher))


def main():
    student, teacher = torch.zeros(2, device="cuda"), torch.zeros(2, device="cuda")
    train_step(student, teacher)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        train_step(student, teacher)
    for _ in range(2):
        graph.replay()
    return teacher.tolist(), [2.125] * 2
