import torch


class BasePruningMethod:
    @classmethod
    def apply(cls, module, name, *args, importance_scores=None, **kwargs):
        method = cls(*args, **kwargs)
        method._tensor_name = name
        whole = getattr(module, name)
        module.register_parameter(name + "_orig", whole)
        module.register_buffer(name + "_mask", method.compute_mask(whole, default_mask=torch.ones_like(whole)))
        module.register_forward_pre_hook(method)
        return method

    def __call__(self, module, inputs):
        self.apply_mask(module)

    def apply_mask(self, module):
        return getattr(module, self._tensor_name + "_orig") * getattr(module, self._tensor_name + "_mask")
